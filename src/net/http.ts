import http, { type IncomingHttpHeaders, type RequestOptions } from 'node:http'
import https from 'node:https'
import type { LookupFunction } from 'node:net'
import { LimitError, messageOf, systemCodeOf } from '../system/errors.ts'
import { inMiB, LIMITS, processSeconds, requestSeconds } from '../system/limits.ts'
import { checkHost, isLoopback, RefusedAddress, resolveAllowed } from './address-guard.ts'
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
      systemCodeOf(cause) === 'ECONNRESET' ? 'the connection was cut short' : messageOf(cause) || systemCodeOf(cause),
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
  afterError: (error, attempt) => (systemCodeOf(error) === 'ECONNRESET' ? 0.2 * attempt : undefined),
}

/** One request and its whole answer, bounded in silence, total time and size. */
export function send(url: URL, options: RequestOptions, body?: string): Promise<Reply> {
  return new Promise((resolve, reject) => {
    const fail = (error: unknown): void => {
      clearTimeout(deadline)
      reject(error instanceof RefusedAddress || error instanceof LimitError ? error : new NetworkError(error))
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
            fail(new LimitError(`${url.host} sent more than ${inMiB(LIMITS.downloadBytes)}. Publish a smaller file.`))
          else chunks.push(chunk)
        })
        response.on('error', fail)
        response.on('end', () => {
          clearTimeout(deadline)
          resolve({ status: response.statusCode ?? 0, headers: response.headers, body: Buffer.concat(chunks) })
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

/** The proxy that the usual variables name for a URL. */
export function proxyFor(url: URL): string | undefined {
  const variable = (name: string): string | undefined => process.env[name] || process.env[name.toUpperCase()]
  const exempt = (variable('no_proxy') ?? '')
    .split(/[\s,]+/)
    .map((entry) => entry.replace(/^\*?\./, ''))
    .some((entry) => entry === '*' || entry === url.host || (entry !== '' && `.${url.hostname}`.endsWith(`.${entry}`)))
  return exempt || isLoopback(url.hostname)
    ? undefined
    : variable(url.protocol === 'https:' ? 'https_proxy' : 'http_proxy')
}

export async function createAgent(
  url: URL,
  proxy: string | undefined,
  tls: https.AgentOptions = {},
): Promise<http.Agent> {
  const options = { ...tls, keepAlive: true }
  const secure = url.protocol === 'https:'
  if (!proxy) return secure ? new https.Agent(options) : new http.Agent(options)
  if (proxy.startsWith('socks'))
    return new (await import('socks-proxy-agent')).SocksProxyAgent(proxy, { keepAlive: true })
  const { HttpProxyAgent, HttpsProxyAgent } = await import('hpagent')
  return new (secure ? HttpsProxyAgent : HttpProxyAgent)({ ...options, proxy })
}

// The check runs on the very addresses that are dialled, so a second DNS answer cannot slip past it.
const guardedLookup: LookupFunction = (host, options, done) => {
  resolveAllowed(host).then(
    (addresses) =>
      options.all ? done(null, addresses) : done(null, addresses[0]?.address ?? '', addresses[0]?.family),
    (error: NodeJS.ErrnoException) => done(error, ''),
  )
}

async function sendGuarded(url: URL, headers: Record<string, string>, body?: string): Promise<Reply> {
  if (url.protocol !== 'https:' && url.protocol !== 'http:')
    throw new RefusedAddress(`${url.protocol} addresses are never fetched`)
  checkHost(url.hostname)
  const proxy = proxyFor(url)
  const route = proxy ? { agent: await createAgent(url, proxy) } : { lookup: guardedLookup }
  const options = {
    ...route,
    method: body === undefined ? 'GET' : 'POST',
    headers: { 'user-agent': 'flux-plan', ...headers },
  }
  return retrying(DOWNLOAD_RETRIES, () => send(url, options, body))
}

/** Fetches an address that a pull request may have chosen. Headers and body never follow a redirect to another origin. */
export async function download(
  address: string | URL,
  headers: Record<string, string> = {},
  body?: string,
): Promise<Reply> {
  if (!URL.canParse(String(address))) throw new RefusedAddress('it is not a valid URL')
  const first = new URL(address)
  let url = first
  for (let hop = 0; hop <= REDIRECTS; hop++) {
    const sameOrigin = url.origin === first.origin
    const reply = await sendGuarded(url, sameOrigin ? headers : {}, sameOrigin ? body : undefined)
    const { location } = reply.headers
    if (![301, 302, 303, 307, 308].includes(reply.status) || !location || !URL.canParse(location, url.href))
      return reply
    url = new URL(location, url)
  }
  throw new NetworkError('too many redirects')
}
