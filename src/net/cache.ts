import { mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { sha256 } from '../lib/hash.ts'
import { homeDirectory } from '../system/temp-dirs.ts'

export function cacheDirectory(): string {
  const { FLUX_PLAN_CACHE, XDG_CACHE_HOME } = process.env
  return FLUX_PLAN_CACHE || join(XDG_CACHE_HOME || join(homeDirectory(), '.cache'), 'flux-plan')
}

/** Another run may read the cache at any moment, so a file appears whole or not at all. */
export function writeAtomically(path: string, content: Buffer | string, mode = 0o600): void {
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 })
  const partial = `${path}.${process.pid}.partial`
  writeFileSync(partial, content, { mode })
  renameSync(partial, path)
}

const blobPath = (digest: string): string => join(cacheDirectory(), 'sha256', digest)
const pinPath = (name: string): string => join(cacheDirectory(), 'pins', sha256(name))

function readBlob(digest: string): Buffer | undefined {
  try {
    const content = /^[0-9a-f]{64}$/.test(digest) ? readFileSync(blobPath(digest)) : undefined
    return content && sha256(content) === digest ? content : undefined
  } catch {
    return undefined
  }
}

function store(path: string, content: Buffer | string): void {
  try {
    writeAtomically(path, content)
  } catch {
    // A read-only or full cache only costs time.
  }
}

/** Content by its SHA-256. A damaged entry is downloaded again. */
export async function cachedByDigest(
  digest: string | undefined,
  download: () => Promise<Buffer>,
): Promise<Buffer> {
  const known = digest === undefined ? undefined : readBlob(digest)
  if (known) return known
  const content = await download()
  store(blobPath(sha256(content)), content)
  return content
}

/** Content by a name that can never mean anything else, such as a URL with a commit id. */
export async function cachedByPin(name: string, download: () => Promise<Buffer>): Promise<Buffer> {
  let digest: string | undefined
  try {
    digest = readFileSync(pinPath(name), 'utf8')
  } catch {
    // Not downloaded yet.
  }
  const content = await cachedByDigest(digest, download)
  store(pinPath(name), sha256(content))
  return content
}
