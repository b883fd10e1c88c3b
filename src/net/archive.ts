import { posix } from 'node:path'
import { createGunzip, gunzipSync } from 'node:zlib'
import { LimitError } from '../system/errors.ts'
import { inMiB, LIMITS, MIB } from '../system/limits.ts'

export class ArchiveError extends Error {}

/** Deflate cannot shrink data by more than this factor. */
const BEST_COMPRESSION = 1032

/** Counts without keeping anything, so that refusing an archive takes little memory. */
async function isTooLarge(archive: Buffer): Promise<boolean> {
  if (archive.length * BEST_COMPRESSION <= LIMITS.archiveBytes) return false
  let size = 0
  for await (const chunk of createGunzip({ chunkSize: MIB }).end(archive)) {
    size += (chunk as Buffer).length
    if (size > LIMITS.archiveBytes) return true
  }
  return false
}

async function inflate(archive: Buffer): Promise<Buffer> {
  if (archive[0] !== 0x1f || archive[1] !== 0x8b)
    throw new ArchiveError('it is not a gzip-compressed tar archive')
  try {
    if (!(await isTooLarge(archive))) return gunzipSync(archive)
  } catch {
    throw new ArchiveError('it is damaged or cut short')
  }
  throw new LimitError(
    `An archive unpacks to more than ${inMiB(LIMITS.archiveBytes)}. Publish a smaller one.`,
  )
}

/** A name from an archive or a bucket as a path that stays inside its folder. */
export function containedPath(name: string): string {
  const path = posix.normalize(name)
  if (posix.isAbsolute(path) || path === '..' || path.startsWith('../') || path.includes('\0')) {
    throw new ArchiveError(`its entry ${name} lies outside its folder`)
  }
  return path
}

/**
 * The regular files of a tar.gz, in memory. Links and devices are dropped, and nothing touches the
 * disk.
 */
export async function unpack(archive: Buffer): Promise<Map<string, Buffer>> {
  const { Parser } = await import('tar/parse')
  const tarball = await inflate(archive)
  // The parser would inflate a second layer by itself, past the size limit.
  if (tarball[0] === 0x1f && tarball[1] === 0x8b) throw new ArchiveError('it is compressed twice')
  const entries: { name: string; chunks: Buffer[] }[] = []
  await new Promise<void>((resolve, reject) => {
    const parser = new Parser({ strict: true, zstd: false, brotli: false })
    parser.on('entry', (entry) => {
      if (
        entries.length > LIMITS.archiveFiles ||
        !['File', 'OldFile', 'ContiguousFile'].includes(entry.type)
      )
        return entry.resume()
      const chunks: Buffer[] = []
      entries.push({ name: entry.path, chunks })
      return entry.on('data', (chunk: Buffer) => chunks.push(chunk))
    })
    parser.on('error', () => reject(new ArchiveError('it is damaged or cut short')))
    parser.on('end', resolve)
    parser.end(tarball)
  })
  if (entries.length > LIMITS.archiveFiles)
    throw new LimitError(
      `An archive holds more than ${LIMITS.archiveFiles} files. Publish a smaller one.`,
    )
  return new Map(entries.map(({ name, chunks }) => [containedPath(name), Buffer.concat(chunks)]))
}
