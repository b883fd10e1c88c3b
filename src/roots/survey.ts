import { readableText } from '../files/readable-text.ts'
import {
  ancestorsOf,
  documentsOf,
  type FileTree,
  isYamlPath,
  joinInside,
  type TreeFile,
} from '../files/tree.ts'
import { graphOf, type KustomizationGraph } from '../kustomize/graph.ts'
import { cached, once } from '../lib/memo.ts'
import {
  isKustomization,
  KUSTOMIZE_GROUP,
  type Reference,
  SOURCE_GROUP,
  sourceRefOf,
} from '../manifest/flux.ts'
import { type Json, mapAt, textAt } from '../manifest/json.ts'
import { groupOf, idOf, isKubeObject, type KubeObject, namespaceOf } from '../manifest/object.ts'
import { FLUX_SYSTEM } from './entry-point.ts'
import { directoriesMatching, specPathOf } from './paths.ts'
import { Preview, type PreviewedObject } from './preview.ts'

/** The directories of this repository that `--source` names, by `Kind/namespace/name`. */
export type SourceDirectories = ReadonlyMap<string, string>

/** Whether `kubectl get` printed the object. Nobody writes a `uid` or a `status` by hand. */
function isDump(object: Json): boolean {
  return (
    textAt(object, 'metadata', 'uid') !== undefined ||
    Object.keys(mapAt(object, 'status')).length > 0
  )
}

/** The objects of a file, which is parsed only if its text passes a quick test. */
export function objectsWhere(file: TreeFile, mayHold: (text: string) => boolean): KubeObject[] {
  const documents = mayHold(readableText(file)) ? documentsOf(file) : []
  return documents.filter(isKubeObject).filter((object) => !isDump(object))
}

const mayHaveKey = (text: string, key: string): boolean =>
  [':', '"', "'"].some((end) => text.includes(key + end))

export const mayHoldInstance = (text: string): boolean =>
  text.includes('FluxInstance') ||
  (mayHaveKey(text, 'instance') && (mayHaveKey(text, 'sync') || mayHaveKey(text, 'distribution')))

// The `/v` leaves out Flux's own definitions, which name these groups and are slow to parse.
const mayLeadToDirectories = (text: string): boolean =>
  text.includes(`${KUSTOMIZE_GROUP}/v`) ||
  text.includes('source.extensions.fluxcd.io/v') ||
  mayHoldInstance(text)

const picked = new WeakMap<TreeFile, KubeObject[]>()

function pickFluxObjects(file: TreeFile): KubeObject[] {
  return cached(picked, file, () => objectsWhere(file, mayLeadToDirectories))
}

/** Most kustomizations mention JSON only as their schema, in a comment. */
const mayListJson = (text: string): boolean =>
  text.split('\n').some((line) => line.includes('.json') && !line.trimStart().startsWith('#'))

/** The source of a Kustomization that may not have been given its namespace yet. */
export function sourceOf(kustomization: KubeObject): Reference {
  const reference = sourceRefOf(kustomization)
  return { ...reference, namespace: reference.namespace || FLUX_SYSTEM }
}

/** The Flux objects of a revision and the directories that build them, known without a build. */
export class Survey {
  readonly tree: FileTree
  readonly graph: KustomizationGraph
  readonly preview: Preview
  readonly sourceDirectories: SourceDirectories
  /** The URL that the checkout was cloned from. */
  readonly origin: () => string | undefined
  readonly #sourcePreviews = new Map<string, Preview>()

  constructor(
    tree: FileTree,
    sourceDirectories: SourceDirectories = new Map(),
    origin: Survey['origin'] = () => undefined,
  ) {
    this.tree = tree
    this.graph = graphOf(tree)
    this.preview = new Preview(this.graph, pickFluxObjects)
    this.sourceDirectories = sourceDirectories
    this.origin = origin
  }

  /** Flux finds YAML files by itself, and JSON only where a kustomization lists it. */
  readonly manifestPaths = once(() => {
    const listers = [...this.graph.texts()].filter(([, text]) => mayListJson(text))
    const listed = listers.flatMap(([directory]) => this.graph.listing(directory).files)
    return [
      ...[...this.tree.files.keys()].filter(isYamlPath),
      ...new Set(listed.filter((path) => !isYamlPath(path))),
    ]
  })

  /** The manifests whose text passes a quick test. */
  filesWhere(test: (text: string, path: string) => boolean): string[] {
    return this.manifestPaths().filter((path) => test(this.textAt(path), path))
  }

  textAt(path: string): string {
    return readableText(this.tree.files.get(path))
  }

  /** The files that may hold a Flux Kustomization. */
  readonly kustomizationFiles = once(() =>
    this.filesWhere((text) => text.includes(`${KUSTOMIZE_GROUP}/v`)),
  )

  /**
   * The objects of some files, with the namespaces and patches of each outermost kustomization
   * that includes them. A file that no kustomization includes gives its objects as written.
   */
  completed(files: readonly string[]): PreviewedObject[] {
    return files.flatMap((path) => {
      if (this.preview.inFile(path).length === 0) return []
      const includers = this.graph.includersOf(path)
      if (includers.length === 0) return this.preview.inFile(path)
      const tops = includers.filter((directory) => this.graph.isTop(directory))
      return tops
        .flatMap((directory) => this.preview.of(directory))
        .filter(({ file }) => file === path)
    })
  }

  kustomizationsIn(directory: string): PreviewedObject[] {
    return this.preview.of(directory).filter(({ object }) => isKustomization(object))
  }

  /**
   * Whether the directory declares one Kustomization twice, as a folder of several clusters does.
   */
  hasDuplicates(directory: string): boolean {
    const names = this.kustomizationsIn(directory).map(
      ({ object }) => `${namespaceOf(object)}/${object.metadata.name}`,
    )
    return new Set(names).size < names.length
  }

  mappedDirectory(kustomization: KubeObject): string | undefined {
    return this.sourceDirectories.get(idOf(sourceOf(kustomization)))
  }

  /**
   * The directory of the repository that a Kustomization's `spec.path` counts from. A pipeline may
   * publish only one directory, such as `kubernetes/`, as the source.
   */
  sourceRootOf({ object, file }: PreviewedObject): string {
    const holdsPath = (root: string): boolean =>
      directoriesMatching(this.tree, joinInside(root, specPathOf(object))).length > 0
    const mapped = this.mappedDirectory(object)
    if (mapped !== undefined) return mapped
    if (specPathOf(object) === '') return this.#rootOfArtifact(object, file) ?? ''
    return holdsPath('') ? '' : (ancestorsOf(file).find(holdsPath) ?? '')
  }

  /**
   * The directory that is published as the artifact whose top a Kustomization builds. An empty path
   * fits any directory, so the paths of the other Kustomizations of that source have to tell.
   */
  #rootOfArtifact(kustomization: KubeObject, file: string): string | undefined {
    const source = sourceOf(kustomization)
    if (source.kind === 'GitRepository') return undefined
    return [...ancestorsOf(file), ...this.graph.includersOf(file)].find((directory) => {
      const built = directory === '' ? [] : this.kustomizationsIn(directory)
      const countsFromDirectory = (other: PreviewedObject): boolean =>
        idOf(sourceOf(other.object)) === idOf(source) &&
        specPathOf(other.object) !== '' &&
        this.sourceRootOf(other) === directory
      return built.some((each) => each.file === file) && built.some(countsFromDirectory)
    })
  }

  /** The declaration of a source, from the given files or else from the build of a directory. */
  findSource(
    { kind, name }: Reference,
    files: readonly string[],
    directory?: string,
  ): KubeObject | undefined {
    const preview = cached(this.#sourcePreviews, `${kind}/${name}`, () => {
      const mayHold = (text: string): boolean =>
        text.includes(`${SOURCE_GROUP}/v`) && text.includes(kind) && text.includes(name)
      const isWanted = (object: KubeObject): boolean =>
        groupOf(object.apiVersion) === SOURCE_GROUP &&
        object.kind === kind &&
        object.metadata.name === name
      return new Preview(this.graph, (file) => objectsWhere(file, mayHold).filter(isWanted))
    })
    const [written] = files.flatMap((file) => preview.inFile(file))
    return (written ?? (directory === undefined ? undefined : preview.of(directory)[0]))?.object
  }
}
