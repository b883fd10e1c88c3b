import {
  ancestorsOf,
  type FileTree,
  isWithin,
  joinInside,
  parentOf,
  type TreeFile,
  textOf,
} from '../files/tree.ts'
import { generateKustomization, kustomizationFilesIn } from '../kustomize/flux-edits.ts'
import { KUSTOMIZATION_NAMES, readKustomization } from '../kustomize/kustomization-file.ts'
import { cached, once } from '../lib/memo.ts'
import { type JsonMap, textsAt } from '../manifest/json.ts'
import { asFailure } from '../plan/finding.ts'
import { LimitError } from '../system/errors.ts'
import { nameOf } from './paths.ts'

/** What the kustomization of one directory lists, as far as it is in the tree. */
export interface Listing {
  /** Undefined where Flux generates the kustomization. */
  file: string | undefined
  kustomization: JsonMap
  files: string[]
  directories: string[]
  components: string[]
  /** What `generators` and `transformers` name. */
  plugins: string[]
}

const kustomizations = new WeakMap<TreeFile, JsonMap>()

function tryReadKustomization(path: string, file: TreeFile): JsonMap {
  return cached(kustomizations, file, () => {
    try {
      return readKustomization(path, file, true)
    } catch (error) {
      // The build that needs the file reports its fault.
      asFailure(error)
      return {}
    }
  })
}

/** The text of a file. One too large to read counts as empty, and is left to the build that needs it. */
export function readableText(file: TreeFile): string {
  try {
    return textOf(file)
  } catch (error) {
    if (error instanceof LimitError) return ''
    throw error
  }
}

/** Which directories of a tree include which, read from their kustomization files. */
export class Directories {
  readonly tree: FileTree
  readonly #listings = new Map<string, Listing>()
  readonly #listers = new Map<string, string[]>()

  constructor(tree: FileTree) {
    this.tree = tree
  }

  /** The text of each kustomization file, by its directory. */
  readonly kustomized = once(() => {
    const files = [...this.tree.files].filter(([path]) =>
      KUSTOMIZATION_NAMES.includes(nameOf(path)),
    )
    return new Map(files.map(([path, file]) => [parentOf(path), readableText(file)]))
  })

  /** Only these can list anything outside their own directory. */
  readonly #climbing = once(() => [...this.kustomized()].filter(([, text]) => text.includes('..')))

  /** The directories whose kustomization file lists a file or a directory. Few of them are parsed to know it. */
  listersOf(path: string): string[] {
    return cached(this.#listers, path, () => {
      const name = nameOf(path)
      const above = ancestorsOf(path).filter((directory) =>
        this.kustomized().get(directory)?.includes(name),
      )
      const elsewhere = this.#climbing().filter(
        ([directory, text]) => isWithin(directory, path) || text.includes(name),
      )
      return [...new Set([...above, ...elsewhere.map(([directory]) => directory)])].filter(
        (directory) => {
          const { files, directories, components, plugins } = this.listing(directory)
          return [files, directories, components, plugins].some((entries) => entries.includes(path))
        },
      )
    })
  }

  /** The directories whose kustomization leads to a file, at any depth. */
  includersOf(file: string): string[] {
    const found = new Set(this.listersOf(file))
    for (const directory of found) for (const outer of this.listersOf(directory)) found.add(outer)
    return [...found]
  }

  isTop(directory: string): boolean {
    return (
      this.listersOf(directory).length === 0 &&
      this.listing(directory).kustomization.kind !== 'Component'
    )
  }

  /** Each kustomization that no other includes. */
  tops(): string[] {
    return [...this.kustomized().keys()].filter((directory) => this.isTop(directory))
  }

  listing(directory: string): Listing {
    return cached(this.#listings, directory, () => {
      const { tree } = this
      const [path] = kustomizationFilesIn(tree, directory)
      const file = tree.files.get(path ?? '')
      const kustomization =
        path && file ? tryReadKustomization(path, file) : generateKustomization(tree, directory)
      const pathsIn = (field: string): string[] =>
        textsAt(kustomization, field).map((entry) => joinInside(directory, entry))
      const resources = [...pathsIn('resources'), ...pathsIn('bases')]
      return {
        file: path,
        kustomization,
        files: resources.filter((entry) => tree.files.has(entry)),
        directories: resources.filter((entry) => tree.hasDirectory(entry)),
        components: pathsIn('components').filter((entry) => tree.hasDirectory(entry)),
        plugins: [...pathsIn('generators'), ...pathsIn('transformers')],
      }
    })
  }

  /** These directories, and all that their builds descend into. */
  included(starts: Iterable<string>): Set<string> {
    const found = new Set(starts)
    for (const directory of found) {
      const { directories, components } = this.listing(directory)
      for (const inner of [...directories, ...components]) found.add(inner)
    }
    return found
  }

  /** The resource files that the builds of these directories read. */
  resourceFiles(starts: Iterable<string>): Set<string> {
    return new Set([...this.included(starts)].flatMap((directory) => this.listing(directory).files))
  }
}
