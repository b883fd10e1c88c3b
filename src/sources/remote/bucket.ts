import { AwsV4Signer } from 'aws4fetch'
import pLimit from 'p-limit'
import { FileTree, memoryFile, memoryTree } from '../../files/tree.ts'
import { percentEncode } from '../../lib/escapes.ts'
import { at, textAt } from '../../manifest/json.ts'
import type { KubeObject } from '../../manifest/object.ts'
import { RefusedAddress } from '../../net/address-guard.ts'
import { containedPath } from '../../net/archive.ts'
import { download, type Reply } from '../../net/http.ts'
import { unknowable } from '../../plan/finding.ts'
import { LimitError } from '../../system/errors.ts'
import { inMiB, LIMITS } from '../../system/limits.ts'
import { applyBucketIgnoreRules } from '../sourceignore.ts'
import { bodyOf, unreachable } from './failures.ts'

const PARALLEL_DOWNLOADS = 16
const AMAZON_S3 = /^s3([.-][a-z]{2}(-[a-z]+)+-\d)?\.amazonaws\.com$/
const ENTITIES: Record<string, string> = { amp: '&', lt: '<', gt: '>', quot: '"', apos: "'" }

function elements(xml: string, name: string): string[] {
  return [...xml.matchAll(new RegExp(`<${name}>([^<]*)</${name}>`, 'g'))].map(([, text = '']) =>
    text.replace(/&(#x?)?(\w+);/g, (whole, numeric: string | undefined, code: string) =>
      numeric
        ? String.fromCodePoint(Number.parseInt(code, numeric === '#x' ? 16 : 10))
        : (ENTITIES[code] ?? whole),
    ),
  )
}

function bucketUrl(source: KubeObject, region: string): URL {
  const endpoint = textAt(source, 'spec', 'endpoint') ?? ''
  const host = endpoint === 's3.amazonaws.com' ? `s3.${region}.amazonaws.com` : endpoint
  const address = `${at(source, 'spec', 'insecure') === true ? 'http' : 'https'}://${host}/${percentEncode(textAt(source, 'spec', 'bucketName') ?? '')}/`
  if (!/^[\w.:[\]-]+$/.test(host) || !URL.canParse(address))
    throw new RefusedAddress('its endpoint is not of the form host[:port]')
  return new URL(address)
}

/** AWS variables name no host, so they go only to Amazon S3, to the endpoint that they configure, or to one that the base uses. */
function mayAuthenticate(url: URL, baseUsesEndpoint: boolean): boolean {
  const configured = process.env.AWS_ENDPOINT_URL_S3 || process.env.AWS_ENDPOINT_URL || ''
  return (
    baseUsesEndpoint ||
    (url.protocol === 'https:' && AMAZON_S3.test(url.host)) ||
    (URL.canParse(configured) && new URL(configured).origin === url.origin)
  )
}

/** The region that a refusal names: Amazon S3 gives it in a header, and MinIO in the body. */
function regionIn({ status, headers, body }: Reply): string | undefined {
  if (status === 200) return undefined
  const region =
    headers['x-amz-bucket-region']?.toString() ?? elements(body.toString(), 'Region')[0]
  return region && /^[\w-]+$/.test(region) ? region : undefined
}

function createReader(
  source: KubeObject,
  baseUsesEndpoint: boolean,
): (path: string) => Promise<Buffer> {
  const {
    AWS_ACCESS_KEY_ID: accessKeyId,
    AWS_SECRET_ACCESS_KEY: secretAccessKey,
    AWS_SESSION_TOKEN: sessionToken,
    AWS_REGION,
  } = process.env
  const declaredRegion = textAt(source, 'spec', 'region')
  let region = declaredRegion || AWS_REGION || 'us-east-1'
  const isTrusted = (): boolean => mayAuthenticate(bucketUrl(source, region), baseUsesEndpoint)
  const cache = new Map<string, ArrayBuffer>()

  async function get(path: string): Promise<Reply> {
    const url = bucketUrl(source, region).href + path
    if (!isTrusted() || !accessKeyId || !secretAccessKey) return download(url)
    const signer = new AwsV4Signer({
      url,
      accessKeyId,
      secretAccessKey,
      sessionToken,
      service: 's3',
      region,
      cache,
    })
    return download(url, Object.fromEntries((await signer.sign()).headers))
  }

  return async (path) => {
    let reply = await get(path)
    // Flux looks the region up only if the source names none.
    const actualRegion = declaredRegion ? undefined : regionIn(reply)
    if (actualRegion && actualRegion !== region) {
      region = actualRegion
      reply = await get(path)
    }
    const remedy = isTrusted()
      ? 'Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY on the runner, or map the source with --source'
      : 'Credentials are not sent to an endpoint that the base revision does not use; name it in AWS_ENDPOINT_URL, or map the source with --source'
    return bodyOf(reply, `The bucket ${bucketUrl(source, region).href}`, remedy)
  }
}

async function listKeys(
  read: (path: string) => Promise<Buffer>,
  prefix: string,
): Promise<string[]> {
  const keys: string[] = []
  let bytes = 0
  let next: string | undefined
  do {
    const page = (
      await read(
        `?list-type=2&prefix=${percentEncode(prefix)}${next ? `&continuation-token=${percentEncode(next)}` : ''}`,
      )
    ).toString()
    // Anything else would read as an empty bucket, and so as the deletion of everything.
    if (!page.includes('</ListBucketResult>'))
      throw unreachable('The bucket', 'the answer is not an S3 listing')
    const listed = elements(page, 'Key')
    keys.push(...listed)
    bytes += elements(page, 'Size').reduce((sum, size) => sum + Number(size), 0)
    if (keys.length > LIMITS.archiveFiles || bytes > LIMITS.archiveBytes) {
      throw new LimitError(
        `The bucket holds more than ${LIMITS.archiveFiles} files or ${inMiB(LIMITS.archiveBytes)}. Narrow it with spec.prefix.`,
      )
    }
    const previous = next
    next = elements(page, 'NextContinuationToken')[0] || undefined
    if (elements(page, 'IsTruncated')[0] === 'true' && (!next || next === previous))
      throw unreachable('The bucket', 'its listing is cut short')
  } while (next)
  return keys.filter((key) => !key.endsWith('/'))
}

/** The content of an S3-compatible bucket, without what its ignore rules exclude. */
export async function fetchBucket(
  source: KubeObject,
  baseUsesEndpoint: boolean,
): Promise<FileTree> {
  const provider = textAt(source, 'spec', 'provider') ?? 'generic'
  if (provider !== 'generic' && provider !== 'aws') {
    throw unknowable('unsupported', `Buckets of the provider ${provider} are not fetched.`, {
      remedy: 'Download the bucket first and map it with --source.',
    })
  }
  const read = createReader(source, baseUsesEndpoint)
  const readKey = (key: string): Promise<Buffer> =>
    read(key.split('/').map(percentEncode).join('/'))
  const keys = new Map(
    (await listKeys(read, textAt(source, 'spec', 'prefix') ?? '')).map((key) => [
      containedPath(key),
      key,
    ]),
  )
  // The top .sourceignore counts even where the prefix leaves it out, and is read first so that ignored keys are never downloaded.
  const rules = memoryFile(
    await readKey('.sourceignore').catch((error: unknown) =>
      keys.has('.sourceignore') ? Promise.reject(error) : '',
    ),
  )
  const listing = new FileTree([...keys.keys(), '.sourceignore'].map((path) => [path, rules]))
  const kept = [
    ...applyBucketIgnoreRules(listing, textAt(source, 'spec', 'ignore')).files.keys(),
  ].filter((path) => keys.has(path))
  const limit = pLimit(PARALLEL_DOWNLOADS)
  return memoryTree(
    await Promise.all(
      kept.map((path) =>
        limit(async () => [path, await readKey(keys.get(path) as string)] as const),
      ),
    ),
  )
}
