import { AwsV4Signer } from 'aws4fetch'
import pLimit from 'p-limit'
import { FileTree, memoryFile, memoryTree } from '../../files/tree.ts'
import { percentEncode } from '../../lib/escapes.ts'
import { at, textAt } from '../../manifest/json.ts'
import type { KubeObject } from '../../manifest/object.ts'
import { RefusedAddress } from '../../net/address-guard.ts'
import { containedPath } from '../../net/archive.ts'
import { download, type Reply } from '../../net/http.ts'
import { Failure, unknowable } from '../../plan/finding.ts'
import { applyBucketIgnoreRules } from '../sourceignore.ts'
import { type ListedObject, listObjects, parseXml } from './bucket-listing.ts'
import { bodyOf, unreachable } from './failures.ts'

const PARALLEL_DOWNLOADS = 16
const AMAZON_S3 = /^s3([.-][a-z]{2}(-[a-z]+)+-\d)?\.amazonaws\.com$/

function bucketUrl(source: KubeObject, region: string): URL {
  const endpoint = textAt(source, 'spec', 'endpoint') ?? ''
  const host = endpoint === 's3.amazonaws.com' ? `s3.${region}.amazonaws.com` : endpoint
  const address = `${at(source, 'spec', 'insecure') === true ? 'http' : 'https'}://${host}/${percentEncode(textAt(source, 'spec', 'bucketName') ?? '')}/`
  if (!/^[\w.:[\]-]+$/.test(host) || !URL.canParse(address))
    throw new RefusedAddress('its endpoint is not of the form host[:port]')
  return new URL(address)
}

/**
 * AWS variables name no host, so they go only to Amazon S3, to the endpoint that they configure, or
 * to one that the base uses.
 */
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
    headers['x-amz-bucket-region']?.toString() ?? textAt(parseXml(body), 'Error', 'Region')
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

function nothingIfMissing(error: unknown): undefined {
  if (error instanceof Failure && error.finding.code === 'version-not-found') return undefined
  throw error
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
  const readKey = (key: string): Promise<Buffer | undefined> =>
    read(key.split('/').map(percentEncode).join('/')).catch(nothingIfMissing)
  const readListed = async ({ key, size }: ListedObject): Promise<Buffer> => {
    const content = await readKey(key)
    if (content?.length === size) return content
    const found = content ? `has ${content.length} bytes` : 'is missing'
    throw unreachable(
      `The object ${key}`,
      `it is listed with ${size} bytes, but ${found}`,
      'Run again',
    )
  }
  const prefix = textAt(source, 'spec', 'prefix') ?? ''
  const listed = await listObjects(read, prefix)
  const objects = new Map(listed.map((object) => [containedPath(object.key), object]))
  // The top .sourceignore counts even where the prefix leaves it out. It is read first, so that
  // ignored keys are never downloaded.
  const listedRules = objects.get('.sourceignore')
  const rules = listedRules
    ? await readListed(listedRules)
    : prefix && (await readKey('.sourceignore'))
  const rulesFile = memoryFile(rules ?? '')
  const listing = new FileTree(
    [...objects.keys(), '.sourceignore'].map((path) => [path, rulesFile]),
  )
  const { files } = applyBucketIgnoreRules(listing, textAt(source, 'spec', 'ignore'))
  const kept = [...objects].filter(([path]) => files.has(path))
  return memoryTree(
    await pLimit(PARALLEL_DOWNLOADS).map(
      kept,
      async ([path, object]) => [path, await readListed(object)] as const,
    ),
  )
}
