import { posix } from 'node:path'
import { type FileTree, isWithin, joinInside, type TreeFile, textOf } from '../files/tree.ts'
import { sha256 } from '../lib/hash.ts'
import { Failure, failed, unknowable } from '../plan/finding.ts'
import type { SourceLocation } from '../plan/plan.ts'
import { withoutCredentials } from '../sources/location.ts'
import { isRemoteAddress } from '../sources/remote/base-address.ts'
import type { Inputs, Remotes } from './inputs.ts'

/** A path in the source or in a remote base. `mount` is the tree's folder in the workspace. */
export interface MountedPath {
  mount: string
  tree: FileTree
  path: string
}

/** A directory whose kustomization is being read, and the file that its entries are written in. */
export interface Reader extends MountedPath {
  file: TreeFile | undefined
}

export const workspacePath = ({ mount, path }: MountedPath): string => joinInside(mount, path)

export function relativeEntry(from: MountedPath, to: MountedPath): string {
  return `./${posix.relative(`/${workspacePath(from)}`, `/${workspacePath(to)}`)}`
}

/** A broken inline patch is taken for a path. No message repeats it, as it may hold secrets. */
const isInlineText = (entry: string): boolean => /\n|: |":/.test(entry)

const nameOf = (entry: string): string =>
  isInlineText(entry) ? 'An inline entry' : withoutCredentials(entry)

export function lineOfEntry({ file }: Reader, entry: string): SourceLocation | undefined {
  const [start = ''] = entry.trim().split('\n')
  const index = file
    ? textOf(file)
        .split('\n')
        .findIndex((line) => line.includes(start))
    : -1
  return file?.repoPath && index >= 0 ? { file: file.repoPath, line: index + 1 } : undefined
}

/** Refuses a path outside the source, which kustomize could read here and Flux could not. */
export function checkInside(reader: Reader, entry: string): string {
  const path = posix.join(reader.path, entry).replace(/\/$/, '')
  if (entry.startsWith('/') || path === '..' || path.startsWith('../')) {
    const message = `${nameOf(entry)} lies outside the source, where Flux cannot read.`
    throw failed('outside-source', message, {
      remedy: 'Move the file into the repository and use a relative path.',
      source: lineOfEntry(reader, entry),
    })
  }
  return path === '.' ? '' : path
}

export function whyMissing(tree: FileTree, path: string): string {
  const dropped = [...tree.dropped].find(
    ([other]) => isWithin(path, other) || isWithin(other, path),
  )
  if (dropped) return `is not in the source, because ${dropped[1]}`
  const isSubmodule = [...tree.submodules.keys()].some((submodule) => isWithin(path, submodule))
  return isSubmodule
    ? 'is in a submodule, which is empty without spec.recurseSubmodules'
    : 'does not exist'
}

/** Turns the entries of kustomization files into paths, and notes what is remote or unread. */
export class PathResolver {
  readonly #inputs: Inputs
  readonly #remotes: Remotes
  readonly #allowsRemotes: boolean

  constructor(inputs: Inputs, remotes: Remotes, allowsRemotes: boolean) {
    this.#inputs = inputs
    this.#remotes = remotes
    this.#allowsRemotes = allowsRemotes
  }

  /** Whether unread content may lie at this path or, for a scan, anywhere below it. */
  touchesGap({ tree, path }: MountedPath, scans = false): boolean {
    const touched = tree.gaps.filter(
      (gap) => isWithin(path, gap.path) || (scans && isWithin(gap.path, path)),
    )
    this.#inputs.gaps.push(...touched.filter((gap) => !this.#inputs.gaps.includes(gap)))
    return touched.length > 0
  }

  #remote(reader: Reader, entry: string): MountedPath | undefined {
    const source = lineOfEntry(reader, entry)
    if (/^(git::)?file:/i.test(entry))
      throw failed(
        'outside-source',
        `${nameOf(entry)} lies outside the source, where Flux cannot read.`,
        {
          remedy: 'Use a relative path.',
          source,
        },
      )
    const remote = this.#remotes.get(entry)
    if (remote !== undefined && !(remote instanceof Failure)) {
      if (!this.#allowsRemotes && !remote.tree.files.has(remote.path)) {
        throw failed(
          'build-failed',
          `${nameOf(entry)} is a remote base, and the controller runs with --no-remote-bases.`,
          { remedy: 'Use a Flux source for it.', source },
        )
      }
      return { mount: `remote-${sha256(entry).slice(0, 12)}`, ...remote }
    }
    const located = remote && new Failure({ ...remote.finding, source })
    if (located?.finding.level === 'errors') throw located
    this.#inputs.missingRemotes.set(entry, located)
    return undefined
  }

  /** Undefined for an entry that has to be left out. */
  resolve(reader: Reader, entry: string): MountedPath | undefined {
    if (
      isRemoteAddress(entry) &&
      !isInlineText(entry) &&
      !reader.tree.files.has(joinInside(reader.path, entry))
    )
      return this.#remote(reader, entry)
    const spot = { mount: reader.mount, tree: reader.tree, path: checkInside(reader, entry) }
    const isUnread = this.touchesGap(spot)
    if (spot.tree.files.has(spot.path) || spot.tree.hasDirectory(spot.path)) return spot
    if (isUnread) return undefined
    if (isInlineText(entry))
      throw failed(
        'invalid-yaml',
        'An entry of the kustomization is neither a path nor valid YAML.',
        {
          remedy: 'Fix its text, or move it to a file.',
          source: lineOfEntry(reader, entry),
        },
      )
    const message = `${spot.path} ${whyMissing(spot.tree, spot.path)}.`
    throw failed('path-not-found', message, {
      remedy: `Add it, or remove the entry ${entry}.`,
      source: lineOfEntry(reader, entry),
    })
  }

  unsupported(reader: Reader, entry: string, what: string): Failure {
    return unknowable(
      'unsupported',
      `${nameOf(entry)} ${what}, so what it reads cannot be checked.`,
      {
        remedy: 'List plain configuration files instead.',
        source: lineOfEntry(reader, entry),
      },
    )
  }
}
