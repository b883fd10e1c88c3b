import http, { type IncomingHttpHeaders } from 'node:http'
import https, { type RequestOptions } from 'node:https'
import type { LookupFunction } from 'node:net'
import { createSecureContext } from 'node:tls'
import { cached, once } from '../lib/memo.ts'
import { LimitError, messageOf, systemCodeOf } from '../system/errors.ts'
import { inMiB, LIMITS, processSeconds, requestSeconds } from '../system/limits.ts'
import { checkHost, RefusedAddress, resolveAllowed } from './address-guard.ts'
import { trustedCertificates } from './certificates.ts'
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
const LONGEST_WAIT_SECONDS = 60
const CREDENTIAL_HEADERS = /^(authorization|cookie|x-amz-.*)$/i

/** The server, or a proxy before it, cannot answer just now. */
export const isBusy = ({ status }: Reply): boolean => [429, 502, 503, 504].includes(status)

/** The wait that a server asks for, as a number of seconds or as a date. */
export function retryAfterSeconds({ headers }: Reply): number | undefined {
  const text = headers['retry-after'] ?? ''
  const seconds = /^\d+$/.test(text) ? Number(text) : (Date.parse(text) - Date.now()) / 1000
  return Number.isNaN(seconds) ? undefined : Math.max(0, seconds)
}

/** The rule for one download. It gives up at once where the waits would pass their limit. */
function downloadRetries(): RetryRule<Reply> {
  const briefly = (attempt: number): number | undefined => (attempt < 3 ? 0.2 * attempt : undefined)
  let waited = 0
  return {
    attempts: 5,
    afterResult(reply, attempt) {
      if (!isBusy(reply)) return undefined
      const seconds =
        retryAfterSeconds(reply) ?? (reply.status === 429 ? 0.25 * 2 ** attempt : briefly(attempt))
      waited += seconds ?? 0
      return waited > LONGEST_WAIT_SECONDS ? undefined : seconds
    },
    afterError: (error, attempt) =>
      systemCodeOf(error) === 'ECONNRESET' ? briefly(attempt) : undefined,
  }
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

// The check runs on the very addresses that are dialled, so a second DNS answer cannot slip past
// it.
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

const secureContext = once(() => createSecureContext({ ca: trustedCertificates() }))
/** Each origin keeps its connections open, through a proxy too. */
const agents = new Map<string, Promise<http.Agent>>()

async function sendGuarded(url: URL, { method, headers, body }: DownloadRequest): Promise<Reply> {
  if (url.protocol !== 'https:' && url.protocol !== 'http:')
    throw new RefusedAddress(`${url.protocol} addresses are never fetched`)
  checkHost(url.hostname)
  const proxy = proxyFor(url)
  const agent = await cached(agents, `${url.origin} ${proxy}`, () =>
    createAgent(url, proxy, url.protocol === 'https:' ? { secureContext: secureContext() } : {}),
  )
  const options = {
    agent,
    ...(proxy ? {} : { lookup: guardedLookup }),
    method,
    headers: { 'user-agent': 'flux-plan', ...headers },
  }
  return retrying(downloadRetries(), () => send(url, options, body))
}

/** The body of a POST is a login, so it stays behind too. */
function withoutLogin({ method, headers = {} }: DownloadRequest): DownloadRequest {
  const kept = Object.entries(headers).filter(([name]) => !CREDENTIAL_HEADERS.test(name))
  return { method: method === 'POST' ? 'GET' : method, headers: Object.fromEntries(kept) }
}

async function follow(address: string | URL, request: DownloadRequest): Promise<Reply> {
  if (!URL.canParse(String(address))) throw new RefusedAddress('it is not a valid URL')
  const first = new URL(address)
  let url = first
  for (let hop = 0; hop <= REDIRECTS; hop++) {
    const reply = await sendGuarded(
      url,
      url.origin === first.origin ? request : withoutLogin(request),
    )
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

/**
 * Fetches an address that a pull request may have chosen. Credentials never follow a redirect to
 * another origin.
 */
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
