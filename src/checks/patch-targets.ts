/** The patches of an applier, and whether each may select an object. In doubt, a patch does. */
import { documentsOf, joinInside, parentOf, type TreeFile } from '../files/tree.ts'
import { type Applier, renderedBy } from '../fleet/applier.ts'
import { at, isMap, type Json, listAt, type Pointer, textAt, withValue } from '../manifest/json.ts'
import { isKubeObject, type KubeObject, namespaceOf } from '../manifest/object.ts'
import { pointersMatching } from '../manifest/pointer-pattern.ts'
import { matchesSelector, SelectorError } from '../manifest/selector.ts'

export interface TargetedPatch {
  /** The kustomization file that lists the patch. Undefined for one in the applier's spec. */
  file: TreeFile | undefined
  /** The entry's place in that file, or in the applier. */
  pointer: Pointer
  entry: Json
  target: Json
}

const IN_SPEC = ['spec.patches.*', 'spec.postRenderers.*.kustomize.patches.*']
const IN_FILE = 'patches|patchesJson6902.*'

const filesWithRole = ({ inputs }: Applier, wanted: string): TreeFile[] =>
  inputs.files.flatMap(({ file, role }) => (role === wanted ? file : []))

export const kustomizationIn = (file: TreeFile): Json => documentsOf(file)[0] ?? null

export function patchesIn(root: Json, file: TreeFile | undefined): TargetedPatch[] {
  return (file ? [IN_FILE] : IN_SPEC)
    .flatMap((pattern) => pointersMatching(root, [], pattern))
    .map((pointer) => ({ file, pointer, entry: at(root, ...pointer) ?? null }))
    .map((patch) => ({ ...patch, target: at(patch.entry, 'target') ?? null }))
    .filter(({ target }) => isMap(target))
}

/** A patch without a target is left out, since kustomize fails if its object is missing. */
export function patchesOf(applier: Applier): TargetedPatch[] {
  return [
    ...patchesIn(applier.object, undefined),
    ...filesWithRole(applier, 'kustomization').flatMap((file) =>
      patchesIn(kustomizationIn(file), file),
    ),
  ]
}

function generatedBy(kustomization: Json): KubeObject[] {
  const sections = { ConfigMap: 'configMapGenerator', Secret: 'secretGenerator' }
  return Object.entries(sections).flatMap(([kind, section]) =>
    listAt(kustomization, section).map((generator) => ({
      apiVersion: 'v1',
      kind,
      metadata: { name: textAt(generator, 'name') ?? '', namespace: at(generator, 'namespace') },
    })),
  )
}

/** The objects of a build as its files declare them, before any of them is renamed or moved. */
export function declaredIn(applier: Applier): KubeObject[] {
  return [
    ...filesWithRole(applier, 'manifest').flatMap(documentsOf).filter(isKubeObject),
    ...filesWithRole(applier, 'kustomization').map(kustomizationIn).flatMap(generatedBy),
  ]
}

/** Flux adds the patches of a spec to the kustomization at the applier's path. */
function holderOf(applier: Applier, { file }: TargetedPatch): TreeFile | undefined {
  const path = joinInside(applier.kind.describe(applier.inputs).path)
  const isAtPath = ({ repoPath = '' }: TreeFile): boolean => parentOf(repoPath) === path
  return file ?? filesWithRole(applier, 'kustomization').find(isAtPath)
}

const addsAffix = (settings: Json | undefined): boolean =>
  Boolean(at(settings, 'namePrefix') ?? at(settings, 'nameSuffix'))

/** Such steps may make or rename objects in ways that the files do not show. */
const usesPlugins = (kustomization: Json): boolean =>
  ['generators', 'transformers', 'helmCharts'].some((key) => listAt(kustomization, key).length > 0)

export function selects(target: Json, object: KubeObject): boolean {
  try {
    return matchesSelector(target, object)
  } catch (error) {
    if (error instanceof SelectorError) return true
    throw error
  }
}

export const without = (target: Json, ...fields: string[]): Json =>
  fields.reduce((rest, field) => withValue(rest, [field], undefined), target)

/**
 * kustomize applies a file's patches before that file's namespace and affixes, and matches an
 * object by its first or its current name (api/resmap/reswrangler.go, Select).
 */
export function maySelectAnything(applier: Applier, patch: TargetedPatch): boolean {
  const holder = holderOf(applier, patch)
  const files = filesWithRole(applier, 'kustomization')
  const others = files.filter((file) => file !== holder).map(kustomizationIn)
  if (files.map(kustomizationIn).some(usesPlugins)) return true

  const rendered = renderedBy(applier).map(({ object }) => object)
  const isAffixedLater = [applier.object.spec, holder && kustomizationIn(holder)].some(addsAffix)
  // The objects of a chart or a remote base are known only as they come out.
  if (!applier.inputs.isLocal || filesWithRole(applier, 'manifest').length === 0) {
    const isDeleting = textAt(patch.entry, 'patch')?.includes('$patch') ?? true
    const loose = without(patch.target, 'namespace', ...(isAffixedLater ? ['name'] : []))
    if (isDeleting || rendered.some((object) => selects(loose, object))) return true
  }

  const namespaces = others.flatMap((kustomization) => textAt(kustomization, 'namespace') ?? [])
  const target = without(patch.target, ...(others.some(addsAffix) ? ['name'] : []))
  const inAnyNamespace = (object: KubeObject, own: string[]): KubeObject[] =>
    [...own, ...namespaces].map((name) => withValue(object, ['metadata', 'namespace'], name))
  const declared = declaredIn(applier).flatMap((object) =>
    inAnyNamespace(object, [namespaceOf(object) ?? 'default']),
  )
  // An earlier patch may have renamed or labelled an object.
  const patched = isAffixedLater ? [] : rendered.flatMap((object) => inAnyNamespace(object, ['']))
  const byName = without(target, 'labelSelector', 'annotationSelector')
  const byLabels = without(target, 'name', 'namespace')
  const candidates = [...declared, ...patched]
  return (
    candidates.some((object) => selects(byName, object)) &&
    [...declared, ...rendered].some((object) => selects(byLabels, object))
  )
}
