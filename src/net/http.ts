import http, { type IncomingHttpHeaders } from 'node:http'
import https, { type RequestOptions } from 'node:https'
import type { LookupFunction } from 'node:net'
import { LimitError, messageOf, systemCodeOf } from '../system/errors.ts'
import { inMiB, LIMITS, processSeconds, requestSeconds } from '../system/limits.ts'
import { checkHost, RefusedAddress, resolveAllowed } from './address-guard.ts'
import { createAgent, proxyFor } from './proxy.ts'
import { type RetryRule, retrying } from './retry.ts'

export interface Reply {
  status: number
  headers: IncomingHttpHeaders
  body: Buffer
}

/** No complete answer arrived. */
export class NetworkError extends Error {
  readonly code: string | undefined

  constructor(cause: unknown) {
    super(
      systemCodeOf(cause) === 'ECONNRESET'
        ? 'the connection was cut short'
        : messageOf(cause) || systemCodeOf(cause),
    )
    this.code = systemCodeOf(cause)
  }
}

const REDIRECTS = 10

/** The server, or a proxy before it, cannot answer just now. */
export const isBusy = ({ status }: Reply): boolean => [429, 502, 503, 504].includes(status)

const DOWNLOAD_RETRIES: RetryRule<Reply> = {
  attempts: 3,
  afterResult: (reply, attempt) => (isBusy(reply) ? 0.2 * attempt : undefined),
  afterError: (error, attempt) =>
    systemCodeOf(error) === 'ECONNRESET' ? 0.2 * attempt : undefined,
}

/** One request and its whole answer, bounded in silence, total time and size. */
export function send(url: URL, options: RequestOptions, body?: string): Promise<Reply> {
  return new Promise((resolve, reject) => {
    const fail = (error: unknown): void => {
      clearTimeout(deadline)
      reject(
        error instanceof RefusedAddress || error instanceof LimitError
          ? error
          : new NetworkError(error),
      )
      request.destroy()
    }
    const request = (url.protocol === 'https:' ? https : http).request(
      url,
      { ...options, timeout: requestSeconds() * 1000 },
      (response) => {
        const chunks: Buffer[] = []
        let size = 0
        response.on('data', (chunk: Buffer) => {
          size += chunk.length
          if (size > LIMITS.downloadBytes)
            fail(
              new LimitError(
                `${url.host} sent more than ${inMiB(LIMITS.downloadBytes)}. Publish a smaller file.`,
              ),
            )
          else chunks.push(chunk)
        })
        response.on('error', fail)
        response.on('end', () => {
          clearTimeout(deadline)
          resolve({
            status: response.statusCode ?? 0,
            headers: response.headers,
            body: Buffer.concat(chunks),
          })
        })
      },
    )
    const deadline = setTimeout(
      () => fail(new Error(`the answer took more than ${processSeconds()} s`)),
      processSeconds() * 1000,
    )
    request.on('timeout', () => fail(new Error(`no answer in ${requestSeconds()} s`)))
    request.on('error', fail)
    request.end(body)
  })
}

// The check runs on the very addresses that are dialled, so a second DNS answer cannot slip past it.
const guardedLookup: LookupFunction = (host, options, done) => {
  resolveAllowed(host).then(
    (addresses) =>
      options.all
        ? done(null, addresses)
        : done(null, addresses[0]?.address ?? '', addresses[0]?.family),
    (error: NodeJS.ErrnoException) => done(error, ''),
  )
}

interface DownloadRequest {
  method: 'GET' | 'HEAD' | 'POST'
  headers?: Record<string, string>
  body?: string | undefined
}

async function sendGuarded(url: URL, { method, headers, body }: DownloadRequest): Promise<Reply> {
  if (url.protocol !== 'https:' && url.protocol !== 'http:')
    throw new RefusedAddress(`${url.protocol} addresses are never fetched`)
  checkHost(url.hostname)
  const proxy = proxyFor(url)
  const route = proxy ? { agent: await createAgent(url, proxy) } : { lookup: guardedLookup }
  const options = { ...route, method, headers: { 'user-agent': 'flux-plan', ...headers } }
  return retrying(DOWNLOAD_RETRIES, () => send(url, options, body))
}

async function follow(address: string | URL, request: DownloadRequest): Promise<Reply> {
  if (!URL.canParse(String(address))) throw new RefusedAddress('it is not a valid URL')
  const first = new URL(address)
  let url = first
  for (let hop = 0; hop <= REDIRECTS; hop++) {
    const method = request.method === 'HEAD' ? 'HEAD' : 'GET'
    const reply = await sendGuarded(url, url.origin === first.origin ? request : { method })
    const { location } = reply.headers
    if (
      ![301, 302, 303, 307, 308].includes(reply.status) ||
      !location ||
      !URL.canParse(location, url.href)
    )
      return reply
    url = new URL(location, url)
  }
  throw new NetworkError('too many redirects')
}

/** Fetches an address that a pull request may have chosen. Headers and body never follow a redirect to another origin. */
export function download(
  address: string | URL,
  headers: Record<string, string> = {},
  body?: string,
): Promise<Reply> {
  return follow(address, { method: body === undefined ? 'GET' : 'POST', headers, body })
}

export function downloadHeaders(
  address: string | URL,
  headers: Record<string, string>,
): Promise<Reply> {
  return follow(address, { method: 'HEAD', headers })
}
