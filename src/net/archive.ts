import { posix } from 'node:path'
import { gunzipSync } from 'node:zlib'
import { LimitError, systemCodeOf } from '../system/errors.ts'
import { inMiB, LIMITS } from '../system/limits.ts'

export class ArchiveError extends Error {}

function inflate(archive: Buffer): Buffer {
  if (archive[0] !== 0x1f || archive[1] !== 0x8b)
    throw new ArchiveError('it is not a gzip-compressed tar archive')
  try {
    return gunzipSync(archive, { maxOutputLength: LIMITS.archiveBytes })
  } catch (error) {
    if (systemCodeOf(error) === 'ERR_BUFFER_TOO_LARGE')
      throw new LimitError(
        `An archive unpacks to more than ${inMiB(LIMITS.archiveBytes)}. Publish a smaller one.`,
      )
    throw new ArchiveError('it is damaged or cut short')
  }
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
  const tarball = inflate(archive)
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
