import type { FileTree, TreeFile } from '../files/tree.ts'
import { groupBy } from '../lib/collections.ts'
import { readCache, writeCache } from '../net/cache.ts'
import { isOfCheckout } from './build-cache.ts'
import type { Role } from './inputs.ts'

// What each build reads, kept between runs. It holds paths, digests and answers, and nothing of
// what a file or a spec says.

/** The bundler puts a digest of flux-plan's own source here, since another may walk otherwise. */
declare const SOURCE_DIGEST: string

/** A file that a build reads, by its path in the tree. */
export interface Read {
  path: string
  file: TreeFile
  role: Role
}

export interface WalkSummary {
  /** A digest of the request. */
  request: string
  /** The key of the inputs. */
  key: string
  reads: readonly Read[]
  /** See `BuildOutline.answers`. */
  answers: ReadonlyMap<string, boolean>
}

type KeptWalk = Pick<WalkSummary, 'request' | 'key'> & {
  reads: [path: string, id: string, role: Role][]
  answers: [string, boolean][]
}

/** The cache's one entry for all trees that have the same paths. */
export class KeptWalks {
  readonly #key: string
  readonly #text: string
  readonly #byRequest: Map<string, KeptWalk[]>

  constructor(layout: string) {
    this.#key = `walks ${SOURCE_DIGEST} ${layout}`
    this.#text = readCache(this.#key)?.toString() ?? '[]'
    this.#byRequest = groupBy(JSON.parse(this.#text) as KeptWalk[], ({ request }) => request)
  }

  /** A walk for this request that read only files whose content the tree still has. */
  find(request: string, tree: FileTree): WalkSummary | undefined {
    const found = this.#byRequest
      .get(request)
      ?.find(({ reads }) => reads.every(([path, id]) => tree.files.get(path)?.id === id))
    if (!found) return undefined
    const reads = found.reads.map(([path, , role]) => ({
      path,
      role,
      file: tree.files.get(path) as TreeFile,
    }))
    return { ...found, reads, answers: new Map(found.answers) }
  }

  /** Replaces the entry. The files of another repository may be private, and are left out. */
  save(walks: readonly WalkSummary[]): void {
    const kept = walks
      .filter(({ reads }) => reads.length > 0 && reads.every(({ file }) => isOfCheckout(file)))
      .map(
        ({ request, key, reads, answers }): KeptWalk => ({
          request,
          key,
          reads: reads.map(({ path, file, role }) => [path, file.id, role]),
          answers: [...answers],
        }),
      )
    const text = JSON.stringify(kept)
    if (kept.length > 0 && text !== this.#text) writeCache(this.#key, Buffer.from(text), 'shared')
  }
}
