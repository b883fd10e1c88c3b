import { basename } from 'node:path/posix'
import { readableText } from '../files/readable-text.ts'
import {
  ancestorsOf,
  documentsOf,
  type FileTree,
  isWithin,
  isYamlPath,
  joinInside,
  parentOf,
  type TreeFile,
} from '../files/tree.ts'
import { cached, once } from '../lib/memo.ts'
import {
  at,
  isMap,
  type Json,
  type JsonMap,
  listAt,
  scalarsOf,
  textAt,
  textsAt,
} from '../manifest/json.ts'
import { YamlError } from '../manifest/yaml.ts'
import { asFailure } from '../plan/finding.ts'
import {
  conformKustomization,
  invalidYaml,
  KUSTOMIZATION_NAMES,
  parseFile,
} from './kustomization-file.ts'
import { inlinePatch, type RoughPatch } from './rough-patches.ts'

export const isKustomizationFile = (path: string): boolean =>
  KUSTOMIZATION_NAMES.includes(basename(path))

/** The kustomization files of a directory. Kustomize refuses a directory that has several. */
export function kustomizationFilesIn(tree: FileTree, directory: string): string[] {
  return KUSTOMIZATION_NAMES.map((name) => joinInside(directory, name)).filter((path) =>
    tree.files.has(path),
  )
}

/** What Flux writes for a directory without a kustomization (pkg/kustomize, `scanManifests`). */
function generateKustomization(tree: FileTree, root: string): JsonMap {
  const scan = (directory: string): string[] =>
    tree.children(directory).flatMap((path) => {
      if (tree.files.has(path)) return isYamlPath(path) ? [path] : []
      return kustomizationFilesIn(tree, path).length > 0 ? [path] : scan(path)
    })
  const resources = scan(root).map((path) => `./${path.slice(root === '' ? 0 : root.length + 1)}`)
  return resources.length > 0 ? { resources } : { namespace: '_placeholder' }
}

const parsedFiles = new WeakMap<TreeFile, Json>()

/**
 * The kustomization of a directory: its own, or else the one that Flux generates. Flux reads the
 * file at `spec.path` leniently, and kustomize reads all others strictly.
 */
export function readKustomization(tree: FileTree, directory: string, lenient: boolean): JsonMap {
  const [path = ''] = kustomizationFilesIn(tree, directory)
  const file = tree.files.get(path)
  if (!file) return generateKustomization(tree, directory)
  const document = cached(parsedFiles, file, () => parseFile(path, file, true)[0] ?? {})
  if (!isMap(document))
    throw invalidYaml(new YamlError('a kustomization must be a map of fields', 1), path, file)
  return conformKustomization(document, lenient)
}

/** What the kustomization of a directory lists. Paths count from the top of the tree. */
export interface Listing {
  /** The kustomization file. Undefined where Flux generates the kustomization. */
  file: string | undefined
  isComponent: boolean
  namespace: string | undefined
  /** The files and the directories among its resources. */
  files: string[]
  directories: string[]
  /** The resources that are not in the tree, such as remote bases, as they are written. */
  otherResources: string[]
  components: string[]
  /** The paths that `generators` and `transformers` name. */
  plugins: string[]
  patches: RoughPatch[]
  patchFiles: string[]
  replacements: Json[]
  /** The files that any field names, such as those of a ConfigMap generator. */
  namedFiles(): string[]
}

function patchEntriesOf(kustomization: JsonMap, isFile: (entry: string) => boolean): Json[] {
  return [
    ...textsAt(kustomization, 'patchesStrategicMerge').map((entry) =>
      isFile(entry) ? { path: entry } : { patch: entry },
    ),
    ...listAt(kustomization, 'patches'),
    ...listAt(kustomization, 'patchesJson6902'),
  ]
}

function toListing(tree: FileTree, directory: string, kustomization: JsonMap): Listing {
  const pathOf = (entry: string): string => joinInside(directory, entry)
  const isFile = (entry: string): boolean => tree.files.has(pathOf(entry))
  const isDirectory = (entry: string): boolean => tree.hasDirectory(pathOf(entry))
  const entriesIn = (...fields: string[]): string[] =>
    fields.flatMap((field) => textsAt(kustomization, field))
  const toPatch = (entry: Json): RoughPatch => {
    const file = tree.files.get(pathOf(textAt(entry, 'path') ?? ''))
    if (!file) return inlinePatch(entry)
    return {
      target: at(entry, 'target'),
      documents: () => (readableText(file) ? documentsOf(file) : []),
    }
  }
  const resources = entriesIn('resources', 'bases')
  const patches = patchEntriesOf(kustomization, isFile)
  return {
    file: kustomizationFilesIn(tree, directory)[0],
    isComponent: kustomization.kind === 'Component',
    namespace: textAt(kustomization, 'namespace'),
    files: resources.filter(isFile).map(pathOf),
    directories: resources.filter(isDirectory).map(pathOf),
    otherResources: resources.filter((entry) => !isFile(entry) && !isDirectory(entry)),
    components: entriesIn('components').filter(isDirectory).map(pathOf),
    plugins: entriesIn('generators', 'transformers').map(pathOf),
    patches: patches.map(toPatch),
    patchFiles: patches.flatMap((entry) => textAt(entry, 'path') ?? []).map(pathOf),
    replacements: listAt(kustomization, 'replacements'),
    namedFiles: once(() =>
      scalarsOf(kustomization)
        // A generator may write a file as `key=path`.
        .flatMap((value) => [String(value), String(value).replace(/^[^=]*=/, '')])
        .filter(isFile)
        .map(pathOf),
    ),
  }
}

/**
 * Which directories of a tree include which, by their kustomization files. The graph never fails:
 * a kustomization that cannot be read lists nothing, and the build that needs it reports the fault.
 */
export class KustomizationGraph {
  readonly tree: FileTree
  readonly #listings = new Map<string, Listing>()
  readonly #listers = new Map<string, string[]>()

  constructor(tree: FileTree) {
    this.tree = tree
  }

  /** The text of each kustomization file, by its directory. Text only chooses what to parse. */
  readonly texts = once(() => {
    const files = [...this.tree.files].filter(([path]) => isKustomizationFile(path))
    return new Map(files.map(([path, file]) => [parentOf(path), readableText(file)]))
  })

  /** The kustomizations that may list a path outside their own directory. */
  readonly #climbing = once(() => [...this.texts()].filter(([, text]) => text.includes('..')))

  #tryRead(directory: string): JsonMap {
    try {
      return readKustomization(this.tree, directory, true)
    } catch (error) {
      asFailure(error)
      return {}
    }
  }

  listing(directory: string): Listing {
    return cached(this.#listings, directory, () =>
      toListing(this.tree, directory, this.#tryRead(directory)),
    )
  }

  /** The directories whose kustomization file may name a path, judged by its text. */
  #mayName(path: string): string[] {
    const name = basename(path)
    const above = ancestorsOf(path).filter((each) => this.texts().get(each)?.includes(name))
    const elsewhere = this.#climbing().filter(
      ([directory, text]) => isWithin(directory, path) || text.includes(name),
    )
    return [...new Set([...above, ...elsewhere.map(([directory]) => directory)])]
  }

  /** The directories whose kustomization file lists a path as a resource, component or plugin. */
  listersOf(path: string): string[] {
    return cached(this.#listers, path, () =>
      this.#mayName(path).filter((directory) => {
        const { files, directories, components, plugins } = this.listing(directory)
        return [files, directories, components, plugins].some((paths) => paths.includes(path))
      }),
    )
  }

  /** The directories whose kustomization file names a file in any field. */
  namersOf(file: string): string[] {
    return this.#mayName(file).filter((each) => this.listing(each).namedFiles().includes(file))
  }

  /** The directories whose kustomization file leads to a file, at any depth. */
  includersOf(file: string): string[] {
    const found = new Set(this.listersOf(file))
    for (const directory of found) for (const outer of this.listersOf(directory)) found.add(outer)
    return [...found]
  }

  /** Whether a directory can be built by itself, and no kustomization file includes it. */
  isTop(directory: string): boolean {
    return this.listersOf(directory).length === 0 && !this.listing(directory).isComponent
  }

  tops(): string[] {
    return [...this.texts().keys()].filter((directory) => this.isTop(directory))
  }

  /** The given directories, and all that their builds descend into. */
  included(starts: Iterable<string>): Set<string> {
    const found = new Set(starts)
    for (const directory of found) {
      const { directories, components } = this.listing(directory)
      for (const inner of [...directories, ...components]) found.add(inner)
    }
    return found
  }

  /** The resource files that the builds of the given directories read. */
  resourceFiles(starts: Iterable<string>): Set<string> {
    return new Set([...this.included(starts)].flatMap((directory) => this.listing(directory).files))
  }
}

const graphs = new WeakMap<FileTree, KustomizationGraph>()

export const graphOf = (tree: FileTree): KustomizationGraph =>
  cached(graphs, tree, () => new KustomizationGraph(tree))
