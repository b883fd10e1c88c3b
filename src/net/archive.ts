import { once } from 'node:events'
import { posix } from 'node:path'
import { createGunzip } from 'node:zlib'
import type { ReadEntry } from 'tar'
import { LimitError } from '../system/errors.ts'
import { inMiB, LIMITS, MIB } from '../system/limits.ts'

export class ArchiveError extends Error {}

/** Deflate cannot shrink data by more than this factor. */
const BEST_COMPRESSION = 1032
const FILE_TYPES = ['File', 'OldFile', 'ContiguousFile']

const isGzip = (bytes: Buffer): boolean => bytes[0] === 0x1f && bytes[1] === 0x8b

/** A name from an archive or a bucket as a path that stays inside its folder. */
export function containedPath(name: string): string {
  const path = posix.normalize(name)
  if (posix.isAbsolute(path) || path === '..' || path.startsWith('../') || path.includes('\0')) {
    throw new ArchiveError(`its entry ${name} lies outside its folder`)
  }
  return path
}

/** Streams an archive, and stops at the first limit. Without `onFile`, nothing is kept. */
async function readEntries(archive: Buffer, onFile?: (entry: ReadEntry) => void): Promise<void> {
  const { Parser } = await import('tar/parse')
  const counts = { bytes: 0, files: 0, others: 0 }
  const filter = (_: string, entry: object): boolean => {
    const isFile = FILE_TYPES.includes((entry as ReadEntry).type)
    counts[isFile ? 'files' : 'others']++
    return isFile && onFile !== undefined
  }
  const parser = new Parser({ strict: true, zstd: false, brotli: false, filter })
  if (onFile) parser.on('entry', onFile)
  let isPastEnd = false
  parser.on('eof', () => {
    isPastEnd = true
  })
  const inflated = createGunzip({ chunkSize: MIB }).end(archive)
  const ended = once(parser, 'end')
  ended.catch((error: Error) => inflated.destroy(error))
  for await (const chunk of inflated as AsyncIterable<Buffer>) {
    // The parser would inflate a second layer by itself, past the size limit.
    if (counts.bytes === 0 && isGzip(chunk)) throw new ArchiveError('it is compressed twice')
    counts.bytes += chunk.length
    if (counts.bytes > LIMITS.archiveBytes)
      throw new LimitError(
        `An archive unpacks to more than ${inMiB(LIMITS.archiveBytes)}. Publish a smaller one.`,
      )
    // The parser would gather all that follows the archive's end, in quadratic time.
    if (!isPastEnd) parser.write(chunk)
    if (Math.max(counts.files, counts.others) > LIMITS.archiveFiles)
      throw new LimitError(
        `An archive holds more than ${LIMITS.archiveFiles} files or folders. Publish a smaller one.`,
      )
  }
  parser.end()
  await ended
}

/**
 * The regular files of a tar.gz, in memory. Links and devices are dropped, and nothing touches the
 * disk.
 */
export async function unpack(archive: Buffer): Promise<Map<string, Buffer>> {
  if (!isGzip(archive)) throw new ArchiveError('it is not a gzip-compressed tar archive')
  const entries: { name: string; chunks: Buffer[] }[] = []
  try {
    // An archive that may be too large is measured first, so that refusing it takes little memory.
    if (archive.length * BEST_COMPRESSION > LIMITS.archiveBytes) await readEntries(archive)
    await readEntries(archive, (entry) => {
      const chunks: Buffer[] = []
      entries.push({ name: entry.path, chunks })
      entry.on('data', (chunk: Buffer) => chunks.push(chunk))
    })
  } catch (error) {
    if (error instanceof LimitError || error instanceof ArchiveError) throw error
    throw new ArchiveError('it is damaged or cut short')
  }
  return new Map(entries.map(({ name, chunks }) => [containedPath(name), Buffer.concat(chunks)]))
}
