import { posix } from 'node:path'
import { joinInside, parentOf } from '../files/tree.ts'
import { evaluate, namesIn, parseTemplate, SubstitutionError } from '../manifest/envsubst.ts'
import { isKustomization, variableRefsOf } from '../manifest/flux.ts'
import { at, listAt, mapAt, textAt, textsAt, withValue } from '../manifest/json.ts'
import { type KubeObject, namespaceOf } from '../manifest/object.ts'
import { mayBeBootstrapped } from './candidates.ts'
import { FLUX_SYSTEM, type FluxEntry } from './entry-point.ts'
import { followsBranch, impliedRoot } from './implied-root.ts'
import { findInstances, instanceRoot, syncPathOf } from './instances.ts'
import {
  directoriesMatching,
  hasPlaceholder,
  isWhollyUnknown,
  relativeTo,
  specPathOf,
} from './paths.ts'
import { Preview, type PreviewedObject } from './preview.ts'
import { objectsWhere, type Survey, sourceOf } from './survey.ts'

/** A Kustomization without a source is a patch. One with a kubeConfig is a hub's child. */
export function mayBeRoot({ object }: PreviewedObject): boolean {
  return (
    isKustomization(object) && sourceOf(object).name !== '' && !at(object, 'spec', 'kubeConfig')
  )
}

/** Whether `flux bootstrap`, or a tool that imitates it, may have written the Kustomization. */
export function isBootstrapped({ object, file }: PreviewedObject): boolean {
  return object.metadata.name === FLUX_SYSTEM || posix.basename(file) === 'gotk-sync.yaml'
}

export function declaredEntry(survey: Survey, declared: PreviewedObject): FluxEntry {
  const { object, file } = declared
  const sourceRoot = survey.sourceRootOf(declared)
  const path = joinInside(sourceRoot, specPathOf(object))
  const kustomization = withValue(
    object,
    ['metadata', 'namespace'],
    namespaceOf(object) ?? FLUX_SYSTEM,
  )
  const source = survey.findSource(
    sourceOf(object),
    [file],
    survey.tree.hasDirectory(path) ? path : undefined,
  )
  return { path, flavour: 'flux', sourceRoot, kustomization, source, declaredIn: file }
}

/**
 * The path of a Kustomization with its own variables filled in, from its spec or from a ConfigMap
 * that the directory builds. Undefined if a variable has no value there.
 */
function filledPath(
  survey: Survey,
  kustomization: KubeObject,
  directory: string,
): string | undefined {
  const variables = new Map<string, unknown>()
  for (const { name } of variableRefsOf(kustomization)) {
    const isNamed = (object: KubeObject): boolean =>
      object.kind === 'ConfigMap' && object.metadata.name === name
    const preview = new Preview(survey.graph, (file) =>
      objectsWhere(file, (text) => text.includes(name)).filter(isNamed),
    )
    for (const { object } of preview.of(directory))
      for (const [key, value] of Object.entries(mapAt(object, 'data'))) variables.set(key, value)
  }
  for (const [key, value] of Object.entries(
    mapAt(kustomization, 'spec', 'postBuild', 'substitute'),
  ))
    variables.set(key, value)
  try {
    const pieces = parseTemplate(specPathOf(kustomization))
    if (!pieces.flatMap(namesIn).every((name) => variables.has(name))) return undefined
    return joinInside(
      pieces.map((piece) => evaluate(piece, (name) => String(variables.get(name)), 'off')).join(''),
    )
  } catch (error) {
    if (error instanceof SubstitutionError) return undefined
    throw error
  }
}

/** Whether a directory fills the placeholder in the path of a shared root with its own path. */
function isCompletedBy(
  survey: Survey,
  template: KubeObject,
  sourceRoot: string,
  directory: string,
): boolean {
  const path = specPathOf(template)
  if (!directoriesMatching(survey.tree, joinInside(sourceRoot, path)).includes(directory))
    return false
  const filled = filledPath(survey, template, directory)
  if (filled !== undefined && !hasPlaceholder(filled))
    return joinInside(sourceRoot, filled) === directory
  // A path that is only a variable fits every directory, so nothing but its value counts.
  if (isWhollyUnknown(path)) return false
  const { replacements } = survey.graph.listing(directory)
  const mayBeFilled = variableRefsOf(template).length > 0 || replacements.length > 0
  return mayBeFilled && survey.graph.isTop(directory)
}

/**
 * Whether a directory's replacement sets the path of a shared root. The path as written must name
 * a sibling of the directory that does not exist, such as `./sites/name`.
 */
function isPathReplaced(survey: Survey, path: string, directory: string): boolean {
  if (survey.tree.hasDirectory(path) || parentOf(path) !== parentOf(directory)) return false
  const { replacements } = survey.graph.listing(directory)
  const targets = replacements.flatMap((replacement) => listAt(replacement, 'targets'))
  return targets.some((target) => textsAt(target, 'fieldPaths').includes('spec.path'))
}

/**
 * Whether a Kustomization with an empty path means the top of this repository. Most mean the top
 * of another repository, so this takes a bootstrap's name, or a kustomization file at the top.
 */
function mayBuildRepositoryRoot(survey: Survey, declared: PreviewedObject): boolean {
  if (isBootstrapped(declared)) return true
  const { source } = declaredEntry(survey, declared)
  const isOwn = source ? followsBranch(source) : sourceOf(declared.object).kind === 'GitRepository'
  return isOwn && survey.graph.listing('').file !== undefined
}

/** The Kustomizations that a directory builds and that apply that same directory. */
export function selfBuildingRootsAt(survey: Survey, directory: string): FluxEntry[] {
  return survey
    .kustomizationsIn(directory)
    .filter(mayBeRoot)
    .flatMap((declared) => {
      const { object, file } = declared
      const sourceRoot = survey.sourceRootOf(declared)
      const path = joinInside(sourceRoot, specPathOf(object))
      const isOwnPath = hasPlaceholder(path)
        ? isCompletedBy(survey, object, sourceRoot, directory)
        : path === directory || isPathReplaced(survey, path, directory)
      if (!isOwnPath || (directory === '' && !mayBuildRepositoryRoot(survey, declared))) return []
      const completed = withValue(
        object,
        ['spec', 'path'],
        `./${relativeTo(sourceRoot, directory)}`,
      )
      return [declaredEntry(survey, { object: path === directory ? object : completed, file })]
    })
}

export function bootstrappedRoots(survey: Survey): FluxEntry[] {
  return survey
    .completed(mayBeBootstrapped(survey))
    .filter((declared) => mayBeRoot(declared) && isBootstrapped(declared))
    .map((declared) => declaredEntry(survey, declared))
}

/** The roots of the instances with a URL or a path. An installer may give the other of the two. */
export function instanceRoots(survey: Survey): FluxEntry[] {
  return findInstances(survey)
    .filter(({ spec }) => textAt(spec, 'sync', 'url') ?? textAt(spec, 'sync', 'path'))
    .map((instance) => {
      const root = instanceRoot(instance, textAt(instance.spec, 'sync', 'path') ?? '')
      const sourceRoot = survey.sourceRootOf({ object: root.kustomization, file: instance.file })
      const path = joinInside(sourceRoot, syncPathOf(instance))
      return { ...root, path, flavour: 'flux', sourceRoot, declaredIn: instance.file }
    })
}

/** The roots that `flux bootstrap` will write into an empty `flux-system/gotk-sync.yaml`. */
export function placeholderRoots(survey: Survey): FluxEntry[] {
  const isEmpty = (path: string): boolean => !survey.preview.inFile(path).some(mayBeRoot)
  return survey
    .manifestPaths()
    .filter((path) => `/${path}`.endsWith(`/${FLUX_SYSTEM}/gotk-sync.yaml`) && isEmpty(path))
    .map((path) => ({ ...impliedRoot(survey, parentOf(parentOf(path))), declaredIn: path }))
}
