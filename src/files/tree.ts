import { posix } from 'node:path'
import { sortBy } from '../lib/collections.ts'
import { sha256 } from '../lib/hash.ts'
import { cached, once } from '../lib/memo.ts'
import type { Json } from '../manifest/json.ts'
import { flattenLists } from '../manifest/object.ts'
import { decodeText, tryParseYaml } from '../manifest/yaml.ts'
import type { Failure } from '../plan/finding.ts'
import { LimitError } from '../system/errors.ts'

export interface TreeFile {
  /** Equal for equal content. */
  readonly id: string
  /** The file's path in this repository, if the file comes from there. */
  readonly repoPath?: string | undefined
  read(): Buffer
}

/** A folder whose content lives elsewhere and has not been read. */
export interface Gap {
  path: string
  /** Changes when the content may. */
  id: string
  reason: Failure
}

export interface TreeOptions {
  gaps?: readonly Gap[]
  /** Files that Flux does not get, each with the reason, for error messages. */
  dropped?: ReadonlyMap<string, string>
  /** The commit of each submodule. */
  submodules?: ReadonlyMap<string, string>
  /** Directories that are there even if no file is left in them. */
  directories?: readonly string[]
}

export const isYamlPath = (path: string): boolean => /\.ya?ml$/.test(path)

export function isWithin(path: string, directory: string): boolean {
  return directory === '' || path === directory || path.startsWith(`${directory}/`)
}

export function parentOf(path: string): string {
  return path.slice(0, Math.max(0, path.lastIndexOf('/')))
}

/** Nearest first, ending with the root. */
export function ancestorsOf(path: string): string[] {
  return path === '' ? [] : [parentOf(path), ...ancestorsOf(parentOf(path))]
}

// Most paths need nothing else removed, and a general join is slow.
const EMPTY_STEPS = /^(\.?\/)+|(?<=\/)\.\//g
const NOT_NORMAL = /(^|\/)\.{0,2}(\/|$)/

/**
 * Joins paths inside a tree, whose root is ''. As in Flux's `spec.path`, `..` stops at the root.
 */
export function joinInside(...parts: string[]): string {
  const joined = parts.join('/').replace(EMPTY_STEPS, '')
  return NOT_NORMAL.test(joined) ? posix.join('/', joined).replace(/^\/|\/$/g, '') : joined
}

/** The regular files and the directories of a revision or an artifact. */
export class FileTree {
  readonly files: ReadonlyMap<string, TreeFile>
  readonly gaps: readonly Gap[]
  readonly dropped: ReadonlyMap<string, string>
  readonly submodules: ReadonlyMap<string, string>
  readonly directories: readonly string[]

  constructor(files: Iterable<readonly [string, TreeFile]>, options: TreeOptions = {}) {
    this.files = new Map(files)
    this.gaps = options.gaps ?? []
    this.dropped = options.dropped ?? new Map()
    this.submodules = options.submodules ?? new Map()
    this.directories = options.directories ?? []
  }

  readonly #directories = once(() => {
    const directories = new Map(['', ...this.directories].map((path) => [path, new Set<string>()]))
    for (const entry of [...this.files.keys(), ...this.directories]) {
      for (let path = entry; path !== ''; path = parentOf(path)) {
        const siblings = cached(directories, parentOf(path), () => new Set<string>())
        if (siblings.has(path)) break
        siblings.add(path)
      }
    }
    return directories
  })

  hasDirectory(path: string): boolean {
    return this.#directories().has(path)
  }

  /** The paths directly inside a directory, in lexical order. */
  children(directory: string): string[] {
    return [...(this.#directories().get(directory) ?? [])].sort()
  }

  /** The paths of all files below a directory. */
  filesUnder(directory: string): string[] {
    return this.children(directory).flatMap((path) =>
      this.files.has(path) ? [path] : this.filesUnder(path),
    )
  }

  subtree(directory: string): FileTree {
    if (directory === '') return this
    const inside = <T>(entries: Iterable<readonly [string, T]>): [string, T][] =>
      [...entries]
        .filter(([path]) => path.startsWith(`${directory}/`))
        .map(([path, value]) => [path.slice(directory.length + 1), value])
    const gaps = this.gaps.flatMap((gap) => {
      if (isWithin(directory, gap.path)) return [{ ...gap, path: '' }]
      return isWithin(gap.path, directory)
        ? [{ ...gap, path: gap.path.slice(directory.length + 1) }]
        : []
    })
    return new FileTree(inside(this.files), {
      gaps,
      dropped: new Map(inside(this.dropped)),
      submodules: new Map(inside(this.submodules)),
      directories: inside(this.directories.map((path) => [path, path])).map(([path]) => path),
    })
  }

  /** This tree with another placed in one of its directories. */
  withMounted(directory: string, other: FileTree): FileTree {
    const files = [...other.files].map(
      ([path, file]) => [joinInside(directory, path), file] as const,
    )
    const gaps = other.gaps.map((gap) => ({ ...gap, path: joinInside(directory, gap.path) }))
    const directories = [
      ...this.directories,
      ...other.directories.map((path) => joinInside(directory, path)),
    ]
    return new FileTree([...this.files, ...files], {
      ...this,
      gaps: [...this.gaps, ...gaps],
      directories,
    })
  }

  /**
   * Without the files for which there is a reason to drop them. Flux archives a directory as an
   * entry of its own, so one that loses all its files stays, empty, if `keepsDirectory` says so.
   */
  without(
    reasonFor: (path: string) => string | undefined,
    keepsDirectory: (path: string) => boolean = () => false,
  ): FileTree {
    const dropped = new Map(this.dropped)
    const kept = [...this.files].filter(([path]) => {
      const reason = reasonFor(path)
      if (reason) dropped.set(path, reason)
      return !reason
    })
    const thinned = new Set([...this.directories, ...[...dropped.keys()].map(parentOf)])
    const directories = new Set([...thinned].flatMap((path) => [path, ...ancestorsOf(path)]))
    return new FileTree(kept, {
      ...this,
      dropped,
      directories: [...directories].filter(keepsDirectory),
    })
  }
}

export function gapTree(id: string, reason: Failure): FileTree {
  return new FileTree([], { gaps: [{ path: '', id, reason }] })
}

export function memoryFile(content: Buffer | string, repoPath?: string): TreeFile {
  const bytes = typeof content === 'string' ? Buffer.from(content) : content
  return { id: sha256(bytes), repoPath, read: () => bytes }
}

export function memoryTree(contents: Iterable<readonly [string, Buffer]>): FileTree {
  return new FileTree([...contents].map(([path, content]) => [path, memoryFile(content)]))
}

export function digestOf(files: Iterable<readonly [string, { id: string }]>): string {
  return sha256(
    JSON.stringify(sortBy(files, ([path]) => path).map(([path, file]) => [path, file.id])),
  )
}

const texts = new WeakMap<TreeFile, string>()
const documents = new WeakMap<TreeFile, Json[]>()

/**
 * Whether reading the file throws a LimitError. Only the build that needs the file reports that.
 */
export function isTooLarge(file: TreeFile): boolean {
  try {
    file.read()
    return false
  } catch (error) {
    if (error instanceof LimitError) return true
    throw error
  }
}

export function textOf(file: TreeFile): string {
  return cached(texts, file, () => decodeText(file.read()))
}

/**
 * What a file declares, for discovery. One that does not parse declares nothing; its build reports
 * that.
 */
export function documentsOf(file: TreeFile): Json[] {
  return cached(documents, file, () =>
    isTooLarge(file) ? [] : flattenLists(tryParseYaml(textOf(file))),
  )
}
