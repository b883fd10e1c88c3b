import { gunzipSync, gzipSync } from 'node:zlib'
import { type CacheFolder, readCache, writeCache } from '../net/cache.ts'

/**
 * What a program prints, kept between runs. The key holds the program's version and all that the
 * program is given. A failure is never kept, and neither is text for which `folderFor` names no
 * folder.
 */
export async function cachedOutput<Fault>(
  key: string,
  runProgram: () => Promise<string | Fault>,
  folderFor: (output: string) => CacheFolder | undefined,
): Promise<string | Fault> {
  const known = readCache(key)
  if (known) return gunzipSync(known).toString()
  const output = await runProgram()
  if (typeof output !== 'string') return output
  const folder = folderFor(output)
  if (folder) writeCache(key, gzipSync(output, { level: 1 }), folder)
  return output
}
