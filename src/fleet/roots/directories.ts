import { type FileTree, joinInside, parentOf, type TreeFile, textOf } from '../../files/tree.ts'
import { generateKustomization, kustomizationFilesIn } from '../../kustomize/flux-edits.ts'
import { KUSTOMIZATION_NAMES, readKustomization } from '../../kustomize/kustomization-file.ts'
import { cached, once } from '../../lib/memo.ts'
import { type JsonMap, textsAt } from '../../manifest/json.ts'
import { asFailure } from '../../plan/finding.ts'
import { LimitError } from '../../system/errors.ts'

/** What the kustomization of one directory lists, as far as it is in the tree. */
export interface Listing {
  /** Undefined where Flux generates the kustomization. */
  file: string | undefined
  kustomization: JsonMap
  files: string[]
  directories: string[]
  components: string[]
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

  constructor(tree: FileTree) {
    this.tree = tree
  }

  /** Those with a kustomization file. */
  readonly #kustomized = once(() => {
    const files = [...this.tree.files.keys()].filter((path) =>
      KUSTOMIZATION_NAMES.includes(path.slice(path.lastIndexOf('/') + 1)),
    )
    return [...new Set(files.map(parentOf))]
  })

  /** The files and directories that some kustomization file lists. */
  readonly listed = once(() => {
    const entries = this.#kustomized().flatMap((directory) => {
      const { kustomization, files, directories, components } = this.listing(directory)
      const plugins = [...textsAt(kustomization, 'generators'), ...textsAt(kustomization, 'transformers')]
      return [...files, ...directories, ...components, ...plugins.map((entry) => joinInside(directory, entry))]
    })
    return new Set(entries)
  })

  /** Each kustomization that no other includes. */
  readonly tops = once(() =>
    this.#kustomized().filter(
      (directory) => !this.listed().has(directory) && this.listing(directory).kustomization.kind !== 'Component',
    ),
  )

  listing(directory: string): Listing {
    return cached(this.#listings, directory, () => {
      const { tree } = this
      const [path] = kustomizationFilesIn(tree, directory)
      const file = tree.files.get(path ?? '')
      const kustomization = path && file ? tryReadKustomization(path, file) : generateKustomization(tree, directory)
      const pathsIn = (field: string): string[] =>
        textsAt(kustomization, field).map((entry) => joinInside(directory, entry))
      const resources = [...pathsIn('resources'), ...pathsIn('bases')]
      return {
        file: path,
        kustomization,
        files: resources.filter((entry) => tree.files.has(entry)),
        directories: resources.filter((entry) => tree.hasDirectory(entry)),
        components: pathsIn('components').filter((entry) => tree.hasDirectory(entry)),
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
