import { posix } from 'node:path'
import { findEnvironments } from '../../appliers/nmanifest/layout.ts'
import {
  ancestorsOf,
  documentsOf,
  type FileTree,
  isWithin,
  isYamlPath,
  joinInside,
  parentOf,
  type TreeFile,
  textOf,
} from '../../files/tree.ts'
import { uniqueBy } from '../../lib/collections.ts'
import { isKustomization, KUSTOMIZE_GROUP, OPERATOR_GROUP, SOURCE_GROUP, sourceRefOf } from '../../manifest/flux.ts'
import { at, type Json, type JsonMap, mapAt, textAt, textsAt, withValue } from '../../manifest/json.ts'
import { isKind, isKubeObject, type KubeObject, namespaceOf } from '../../manifest/object.ts'
import { tryParseYaml } from '../../manifest/yaml.ts'
import { LimitError } from '../../system/errors.ts'

/** Where the planning of one cluster starts, at one revision. */
export interface EntryPoint {
  /** From the repository's root. */
  path: string
  flavour: 'flux' | 'kustomize' | 'nmanifest'
  /** The directory of the repository that the root's source holds. */
  sourceRoot: string
  /** Declared or implied. For the other flavours it only says "prune". */
  kustomization: KubeObject
  source?: KubeObject | undefined
  /** The spec of the FluxInstance that makes the root. */
  instance?: JsonMap
  declaredIn?: string
}

const FLUX = 'flux-system'
export const KUSTOMIZATION_FILE = /(^|\/)(kustomization\.ya?ml|Kustomization)$/

function rootKustomization(path: string, name = FLUX, namespace = FLUX, kind = 'GitRepository'): KubeObject {
  return {
    apiVersion: `${KUSTOMIZE_GROUP}/v1`,
    kind: 'Kustomization',
    metadata: { name, namespace },
    spec: { interval: '10m', path, prune: true, sourceRef: { kind, name } },
  }
}

export function impliedEntry(path: string, flavour: EntryPoint['flavour']): EntryPoint {
  return { path, flavour, sourceRoot: '', kustomization: rootKustomization(`./${path}`) }
}

/** A published artifact may be rooted in a directory of the repository, such as `kubernetes/`. */
function declaredEntry(
  tree: FileTree,
  declaredIn: string,
  kustomization: KubeObject,
  source: KubeObject | undefined,
): EntryPoint {
  const path = joinInside(textAt(kustomization, 'spec', 'path') ?? '')
  const sourceRoot = ['', ...ancestorsOf(declaredIn)].find((root) => tree.hasDirectory(joinInside(root, path))) ?? ''
  return { path: joinInside(sourceRoot, path), flavour: 'flux', sourceRoot, kustomization, source, declaredIn }
}

function fromInstance(tree: FileTree, file: string, instance: JsonMap, namespace = FLUX): EntryPoint[] {
  const [kind = 'GitRepository', name = namespace, url, ref, path = ''] = ['kind', 'name', 'url', 'ref', 'path'].map(
    (field) => textAt(instance, 'sync', field),
  )
  if (!url) return []
  const spec =
    kind === 'Bucket'
      ? { endpoint: url, bucketName: ref }
      : { url, ref: kind === 'OCIRepository' ? { tag: ref } : { name: ref ?? 'refs/heads/main' } }
  const source = { apiVersion: `${SOURCE_GROUP}/v1`, kind, metadata: { name, namespace }, spec }
  const serviceAccount = at(instance, 'cluster', 'multitenant') === true ? 'kustomize-controller' : undefined
  const root = withValue(rootKustomization(path, name, namespace, kind), ['spec', 'serviceAccountName'], serviceAccount)
  return [{ ...declaredEntry(tree, file, root, source), instance }]
}

function fromDocument(tree: FileTree, file: string, document: Json, siblings: KubeObject[]): EntryPoint[] {
  if (!isKubeObject(document)) return fromInstance(tree, file, mapAt(document, 'instance'))
  const namespace = namespaceOf(document) ?? FLUX
  if (isKind(document, OPERATOR_GROUP, 'FluxInstance'))
    return fromInstance(tree, file, mapAt(document, 'spec'), namespace)
  if (document.kind === 'HelmRelease')
    return fromInstance(
      tree,
      file,
      mapAt(document, 'spec', 'values', 'instance'),
      textAt(document, 'spec', 'targetNamespace') ?? namespace,
    )
  if (document.kind === 'ConfigMap')
    return fromInstance(
      tree,
      file,
      mapAt(tryParseYaml(textAt(document, 'data', 'values.yaml') ?? '')[0], 'instance'),
      namespace,
    )
  const isRoot =
    isKustomization(document) && (document.metadata.name === FLUX || posix.basename(file) === 'gotk-sync.yaml')
  // One without a source is a patch of the root, and one with a kubeConfig belongs to a hub.
  if (
    !isRoot ||
    !at(document, 'spec', 'sourceRef') ||
    at(document, 'spec', 'kubeConfig') ||
    textAt(document, 'spec', 'path')?.includes('${')
  )
    return []
  const root = withValue(document, ['metadata', 'namespace'], namespace)
  const { kind, name } = sourceRefOf(root)
  return [
    declaredEntry(
      tree,
      file,
      root,
      siblings.find((other) => other.kind === kind && other.metadata.name === name),
    ),
  ]
}

/** The YAML files whose text passes a quick test. One too large to read is left to the build that needs it. */
export function yamlFilesWhere(tree: FileTree, test: (text: string, path: string) => boolean): [string, TreeFile][] {
  return [...tree.files].filter(([path, file]) => {
    try {
      return isYamlPath(path) && test(textOf(file), path)
    } catch (error) {
      if (error instanceof LimitError) return false
      throw error
    }
  })
}

function mayDeclareRoot(text: string, path: string): boolean {
  if (path.endsWith('gotk-sync.yaml') || (/\bsync["']?:/.test(text) && /FluxInstance|\binstance["']?:/.test(text)))
    return true
  // Nearly every Kustomization names flux-system as its source; only another mention is worth parsing for.
  return (
    text.includes(`${KUSTOMIZE_GROUP}/v`) &&
    /\bname["']?:\s*(&\S+\s+)?["']?flux-system/.test(text.replace(/sourceRef:\s+kind: \w+\s+name: flux-system/g, ''))
  )
}

function declaredRoots(tree: FileTree): EntryPoint[] {
  const entries = yamlFilesWhere(tree, mayDeclareRoot).flatMap(([path, file]) => {
    const documents = documentsOf(file)
    const found = documents.flatMap((document) => fromDocument(tree, path, document, documents.filter(isKubeObject)))
    const isPlaceholder = found.length === 0 && `/${path}`.endsWith(`/${FLUX}/gotk-sync.yaml`)
    return isPlaceholder ? [{ ...impliedEntry(parentOf(parentOf(path)), 'flux'), declaredIn: path }] : found
  })
  // Of two declarations of one path, a Kustomization says more than an instance, and that more than a placeholder.
  const rank = (entry: EntryPoint): number => (entry.source === undefined ? 2 : entry.instance ? 1 : 0)
  return entries.sort((a, b) => rank(a) - rank(b))
}

function fluxKustomizations(tree: FileTree): { file: string; object: KubeObject }[] {
  return yamlFilesWhere(tree, (text) => text.includes(`${KUSTOMIZE_GROUP}/v`)).flatMap(([file, content]) =>
    documentsOf(content)
      .filter(isKubeObject)
      .filter(isKustomization)
      .map((object) => ({ file, object })),
  )
}

export const usesFlux = (tree: FileTree): boolean =>
  declaredRoots(tree).length > 0 || fluxKustomizations(tree).length > 0

/** Each kustomization that no other includes. */
function topOverlays(tree: FileTree): string[] {
  const all = [...tree.files]
    .filter(([path]) => KUSTOMIZATION_FILE.test(path))
    .map(([path, file]) => ({ directory: parentOf(path), content: documentsOf(file)[0] }))
  const fields = ['resources', 'bases', 'components', 'generators', 'transformers']
  const included = new Set(
    all.flatMap(({ directory, content }) =>
      fields.flatMap((field) => textsAt(content, field)).map((entry) => joinInside(directory, entry)),
    ),
  )
  return all
    .filter(({ directory, content }) => !included.has(directory) && textAt(content, 'kind') !== 'Component')
    .map(({ directory }) => directory)
}

/** The overlays of a repository without Flux, or else the directories of `clusters/` that nothing else points at. */
function undeclaredRoots(tree: FileTree): EntryPoint[] {
  const kustomizations = fluxKustomizations(tree)
  if (kustomizations.length === 0) return topOverlays(tree).map((path) => impliedEntry(path, 'kustomize'))
  const referenced = new Set(kustomizations.map(({ object }) => joinInside(textAt(object, 'spec', 'path') ?? '')))
  return tree
    .children('clusters')
    .filter(
      (path) =>
        tree.hasDirectory(path) && !referenced.has(path) && kustomizations.some(({ file }) => isWithin(file, path)),
    )
    .map((path) => impliedEntry(path, 'flux'))
}

/** Several may name one path; the first of them counts. */
export function findEntryPoints(tree: FileTree): EntryPoint[] {
  const declared = declaredRoots(tree)
  const environments = findEnvironments(tree).map((path) => impliedEntry(path, 'nmanifest'))
  return uniqueBy(
    [...(declared.length > 0 ? declared : undeclaredRoots(tree)), ...environments],
    (entry) => `${entry.path}\0${entry.declaredIn}`,
  )
}
