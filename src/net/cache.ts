import { createCipheriv, createDecipheriv, createHmac, randomBytes } from 'node:crypto'
import {
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  utimesSync,
  writeFileSync,
} from 'node:fs'
import { dirname, join } from 'node:path'
import { onExit } from '../system/cleanup.ts'
import { MIB } from '../system/limits.ts'
import { takesShortcuts } from '../system/shortcuts.ts'
import { homeDirectory } from '../system/temp-dirs.ts'

// What is kept between runs. An entry is sealed with its own key, which is stored nowhere. So a
// damaged or misplaced entry is never used, and only a reader who knows the key can open an entry.

/** The action saves the `shared` folder, which a fork's pull request can then read. */
export type CacheFolder = 'shared' | 'private'

const FOLDERS: readonly CacheFolder[] = ['shared', 'private']
const FOLDER_BYTES = 256 * MIB
const UNUSED_MILLISECONDS = 14 * 24 * 3600 * 1000
const CIPHER = 'aes-256-gcm'
const NONCE_BYTES = 12
const HEADER_BYTES = NONCE_BYTES + 16

export function cacheDirectory(): string {
  const { FLUX_PLAN_CACHE, XDG_CACHE_HOME } = process.env
  return FLUX_PLAN_CACHE || join(XDG_CACHE_HOME || join(homeDirectory(), '.cache'), 'flux-plan')
}

export const pathOfCacheFolder = (folder: CacheFolder): string => join(cacheDirectory(), folder)

/** Another run may read the cache at any moment, so a file appears whole or not at all. */
export function writeAtomically(path: string, content: Buffer | string, mode = 0o600): void {
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 })
  // Containers that share a cache may have equal process ids.
  const partial = `${path}.${randomBytes(6).toString('hex')}.partial`
  writeFileSync(partial, content, { mode })
  renameSync(partial, path)
}

const derive = (key: string, purpose: 'name' | 'seal'): Buffer =>
  createHmac('sha256', purpose).update(key).digest()

function seal(key: string, content: Buffer): Buffer {
  const nonce = randomBytes(NONCE_BYTES)
  const cipher = createCipheriv(CIPHER, derive(key, 'seal'), nonce)
  const body = [cipher.update(content), cipher.final()]
  return Buffer.concat([nonce, cipher.getAuthTag(), ...body])
}

/** Throws unless these are the very bytes that `seal` made with this key. */
function unseal(key: string, sealed: Buffer): Buffer {
  const nonce = sealed.subarray(0, NONCE_BYTES)
  const decipher = createDecipheriv(CIPHER, derive(key, 'seal'), nonce, { authTagLength: 16 })
  decipher.setAuthTag(sealed.subarray(NONCE_BYTES, HEADER_BYTES))
  const content = decipher.update(sealed.subarray(HEADER_BYTES))
  decipher.final()
  return content
}

/** A read-only, full or damaged cache only costs time. */
function attempt<T>(work: () => T): T | undefined {
  try {
    return work()
  } catch {
    return undefined
  }
}

/** Removes the entries that were used longest ago, until the folder is within its limits. */
export function trimCacheFolder(path: string): void {
  const entries = readdirSync(path).flatMap((name) => {
    const stats = statSync(join(path, name), { throwIfNoEntry: false })
    return stats ? [{ name, size: stats.size, usedAt: stats.mtimeMs }] : []
  })
  let bytes = 0
  for (const { name, size, usedAt } of entries.sort((a, b) => b.usedAt - a.usedAt)) {
    bytes += size
    if (bytes > FOLDER_BYTES || Date.now() - usedAt > UNUSED_MILLISECONDS)
      rmSync(join(path, name), { force: true, recursive: true })
  }
}

const foldersToTrim = new Set<string>()

export function readCache(key: string): Buffer | undefined {
  if (!takesShortcuts()) return undefined
  const name = derive(key, 'name').toString('hex')
  for (const folder of FOLDERS) {
    const path = join(pathOfCacheFolder(folder), name)
    const content = attempt(() => unseal(key, readFileSync(path)))
    if (!content) continue
    attempt(() => utimesSync(path, new Date(), new Date()))
    return content
  }
  return undefined
}

/** The caller has checked that the content is what the key stands for. */
export function writeCache(key: string, content: Buffer, folder: CacheFolder): void {
  if (!takesShortcuts()) return
  const path = pathOfCacheFolder(folder)
  const name = derive(key, 'name').toString('hex')
  attempt(() => writeAtomically(join(path, name), seal(key, content)))
  if (!foldersToTrim.has(path)) onExit(() => trimCacheFolder(path))
  foldersToTrim.add(path)
}

export interface Cacheable {
  content: Buffer
  /** Undefined for content that must not be kept. */
  folder: CacheFolder | undefined
}

/** Content by a key that can never mean anything else, such as a digest. */
export async function throughCache(key: string, make: () => Promise<Cacheable>): Promise<Buffer> {
  const known = readCache(key)
  if (known) return known
  const { content, folder } = await make()
  if (folder) writeCache(key, content, folder)
  return content
}
