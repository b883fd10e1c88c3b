import { posix } from 'node:path'
import { LimitError, UserError } from '../system/errors.ts'
import { inMiB, LIMITS, MIB } from '../system/limits.ts'

export interface BlobEntry {
  id: string
  path: string
  /** Undefined while the clone lacks the content. */
  size: number | undefined
}

export interface BlobSource {
  /** The output of `git cat-file --batch`. */
  read(ids: string[]): Buffer
  /** Gets content that the clone lacks, and gives its sizes. */
  fetch(entries: BlobEntry[]): Map<string, number>
}

const MANIFEST = /(\.ya?ml|(^|\/)(Kustomization|\.sourceignore))$/
const MANIFEST_BATCH_BYTES = 64 * MIB
// Files other than manifests may never be needed, so fewer are read ahead, and no large ones.
const OTHER_BATCH_BYTES = 8 * MIB
const OTHER_FILE_BYTES = MIB
const OTHERS_PER_FETCH = 1000

const isRelated = (a: string, b: string): boolean =>
  posix.dirname(a) === posix.dirname(b) || posix.extname(a) === posix.extname(b)

function sharedPrefixLength(a: string, b: string): number {
  let length = 0
  while (length < a.length && a[length] === b[length]) length++
  return length
}

/**
 * Reads the content of files when it is first asked for, along with what is likely to be asked for
 * next.
 */
export class Blobs {
  readonly #source: BlobSource
  readonly #unread = new Map<string, BlobEntry>()
  readonly #contents = new Map<string, Buffer>()

  constructor(source: BlobSource) {
    this.#source = source
  }

  add(entry: BlobEntry): void {
    if (!this.#contents.has(entry.id) && !this.#unread.has(entry.id))
      this.#unread.set(entry.id, entry)
  }

  read(id: string, path: string): Buffer {
    const entry = this.#unread.get(id)
    if (entry) this.#load(entry, path)
    return this.#contents.get(id) as Buffer
  }

  /**
   * Discovery looks at every manifest. After any other file, the likeliest reads are its relatives
   * and then its neighbours.
   */
  #companions(id: string, path: string): BlobEntry[] {
    const isManifest = MANIFEST.test(path)
    const others = [...this.#unread.values()].filter(
      (entry) => entry.id !== id && MANIFEST.test(entry.path) === isManifest,
    )
    if (isManifest) return others
    const nearestFirst = others
      .map((entry) => ({ entry, nearness: sharedPrefixLength(entry.path, path) }))
      .sort((a, b) => b.nearness - a.nearness)
      .map(({ entry }) => entry)
    const relatives = nearestFirst
      .filter((entry) => isRelated(entry.path, path))
      .slice(0, OTHERS_PER_FETCH)
    return [...new Set([...relatives, ...nearestFirst.filter(({ size }) => size !== undefined)])]
  }

  #load(wanted: BlobEntry, path: string): void {
    const companions = this.#companions(wanted.id, path)
    if (wanted.size === undefined) {
      const absent = [wanted, ...companions.filter(({ size }) => size === undefined)]
      const sizes = this.#source.fetch(absent)
      for (const entry of absent) entry.size = sizes.get(entry.id)
    }
    if ((wanted.size ?? 0) > LIMITS.fileBytes)
      throw new LimitError(
        `${path} is larger than ${inMiB(LIMITS.fileBytes)}. Split it, or leave it out with .sourceignore.`,
      )
    const isManifest = MANIFEST.test(path)
    const largest = isManifest ? LIMITS.fileBytes : OTHER_FILE_BYTES
    let room = isManifest ? MANIFEST_BATCH_BYTES : OTHER_BATCH_BYTES
    const ids = [wanted.id]
    for (const { id, size } of companions) {
      if (size === undefined || size > Math.min(largest, room)) continue
      room -= size
      ids.push(id)
    }
    this.#readBatch(ids)
  }

  #readBatch(ids: string[]): void {
    const output = this.#source.read(ids)
    let offset = 0
    for (const id of ids) {
      const start = output.indexOf(10, offset) + 1
      const size = Number(output.toString('latin1', offset, start).split(' ')[2])
      if (Number.isNaN(size))
        throw new UserError(`The Git object ${id} is missing. Fetch or clone the repository again.`)
      this.#contents.set(id, output.subarray(start, start + size))
      this.#unread.delete(id)
      offset = start + size + 1
    }
  }
}
