import { XMLParser } from 'fast-xml-parser'
import { percentEncode } from '../../lib/escapes.ts'
import { at, type Json, listAt, textAt } from '../../manifest/json.ts'
import { LimitError } from '../../system/errors.ts'
import { inMiB, LIMITS } from '../../system/limits.ts'
import { unreachable } from './failures.ts'
import { readAllPages } from './pages.ts'

// A key stays the text that it is, spaces and all. MinIO writes a quote as a numeric entity.
const OPTIONS = {
  parseTagValue: false,
  trimValues: false,
  htmlEntities: true,
  removeNSPrefix: true,
  jPath: false,
  isArray: (name: string) => name === 'Contents',
}
const WHOLE = new XMLParser(OPTIONS)
const WITHOUT_ENTRIES = new XMLParser({ ...OPTIONS, stopNodes: ['ListBucketResult.Contents'] })

export interface ListedObject {
  key: string
  size: number
}

/** Null for anything that is not one whole XML document. */
export function parseXml(body: Buffer, parser = WHOLE): Json {
  try {
    return parser.parse(body.toString(), parser === WHOLE)
  } catch {
    return null
  }
}

function objectsOf(body: Buffer): ListedObject[] {
  const page = at(parseXml(body), 'ListBucketResult')
  const objects = listAt(page, 'Contents').map((entry) => ({
    key: textAt(entry, 'Key') ?? '',
    size: Number(textAt(entry, 'Size')),
  }))
  // Anything else would read as an empty bucket, and so as the deletion of everything.
  if (page === undefined || objects.some(({ key, size }) => !key || !(size >= 0)))
    throw unreachable('The bucket', 'the answer is not an S3 listing')
  return objects
}

/** Parsing the entries is slow, so it waits until the listing is known to end. */
export async function listObjects(
  read: (path: string) => Promise<Buffer>,
  prefix: string,
): Promise<ListedObject[]> {
  const remedy = 'Narrow it with spec.prefix.'
  const bodies: Buffer[] = []
  await readAllPages('The bucket', remedy, async (token) => {
    const continuation = token ? `&continuation-token=${percentEncode(token)}` : ''
    const body = await read(`?list-type=2&prefix=${percentEncode(prefix)}${continuation}`)
    bodies.push(body)
    if (bodies.reduce((sum, { length }) => sum + length, 0) > LIMITS.downloadBytes)
      throw new LimitError(`The listing is larger than ${inMiB(LIMITS.downloadBytes)}. ${remedy}`)
    const page = at(parseXml(body, WITHOUT_ENTRIES), 'ListBucketResult')
    if (page === undefined) throw unreachable('The bucket', 'the answer is not an S3 listing')
    const next = textAt(page, 'NextContinuationToken')?.trim() || undefined
    if (textAt(page, 'IsTruncated')?.trim() === 'true' && !next)
      throw unreachable('The bucket', 'its listing is cut short')
    return { entries: listAt(page, 'Contents'), next }
  })
  const objects: ListedObject[] = []
  let bytes = 0
  for (const body of bodies)
    for (const object of objectsOf(body)) {
      bytes += object.size
      if (bytes > LIMITS.archiveBytes)
        throw new LimitError(`The bucket holds more than ${inMiB(LIMITS.archiveBytes)}. ${remedy}`)
      if (!object.key.endsWith('/')) objects.push(object)
    }
  return objects
}
