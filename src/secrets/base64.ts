import { constants, gunzipSync } from 'node:zlib'
import { LIMITS } from '../system/limits.ts'

// V8 keeps a frame for each repeat of `{40,}` or of a group, and overflows on a few million.
export const BASE64_TEXT = /^[A-Za-z0-9+/\s]{40}[A-Za-z0-9+/\s]*[=\s]{0,4}$/
export const BASE64_RUN =
  /(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{40}[A-Za-z0-9+/]*(?:\s+[A-Za-z0-9+/]{4}[A-Za-z0-9+/]*){0,250000}/g
const GZIP_IN_BASE64 = /^\s*H4sI/

/** The text that some base64 holds, also in a gzip file. */
export function fromBase64(text: string): string {
  const bytes = Buffer.from(text, 'base64')
  if (!GZIP_IN_BASE64.test(text)) return bytes.toString()
  try {
    const limits = { maxOutputLength: LIMITS.searchedGzipBytes }
    return gunzipSync(bytes, { ...limits, finishFlush: constants.Z_SYNC_FLUSH }).toString()
  } catch {
    // The file is broken, or too large to search.
    return ''
  }
}
