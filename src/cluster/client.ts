import type { Agent } from 'node:http'
import pLimit from 'p-limit'
import { at, type Json, textAt } from '../manifest/json.ts'
import { parseJson, toFlowYaml } from '../manifest/yaml.ts'
import { isBusy, NetworkError, type Reply, retryAfterSeconds, send } from '../net/http.ts'
import { type RetryRule, retrying } from '../net/retry.ts'
import { ClusterError } from '../system/errors.ts'

export interface Credentials {
  agent: Agent
  headers: Record<string, string>
  /** The headers of the identity that the kubeconfig itself impersonates. */
  impersonation?: Record<string, string | string[]>
}

export interface Answer {
  status: number
  body: Json
  /** The texts of the server's `Warning` headers. */
  warnings: string[]
}

export interface ApiRequest {
  method?: 'GET' | 'PATCH' | 'DELETE'
  contentType?: string
  body?: Json
  /** The user to impersonate. */
  as?: string | undefined
  accept?: string
}

const PARALLEL_REQUESTS = 16
const ATTEMPTS = 6
const LONGEST_WAIT_SECONDS = 10
const LOST_CONNECTION = /^(ECONNRESET|EPIPE|ECONNREFUSED)$/

const backoffSeconds = (attempt: number): number => 0.05 * 2 ** attempt

const RETRIES: RetryRule<Reply> = {
  attempts: ATTEMPTS,
  afterResult(reply, attempt) {
    if (!isBusy(reply)) return undefined
    return Math.min(retryAfterSeconds(reply) || backoffSeconds(attempt), LONGEST_WAIT_SECONDS)
  },
  afterError: (error, attempt) =>
    error instanceof NetworkError && LOST_CONNECTION.test(error.code ?? '')
      ? backoffSeconds(attempt)
      : undefined,
}

/**
 * An object, a list, or a page of discovery. Anything else would pass for an empty one, and hide a
 * deletion.
 */
function isKubernetesAnswer(body: Json): boolean {
  const kind = textAt(body, 'kind') ?? ''
  if (
    kind &&
    kind !== 'Status' &&
    (textAt(body, 'metadata', 'name') || at(body, 'items') !== undefined)
  )
    return true
  return ['groupVersion', 'versions', 'groups', 'gitVersion'].some(
    (field) => at(body, field) !== undefined,
  )
}

function bodyOf({ body }: Reply): Json {
  try {
    return parseJson(body.toString())
  } catch {
    return { message: body.toString().slice(0, 200).trim() }
  }
}

/** Node joins repeated headers with commas, so each warning is found by its code and its quotes. */
function warningsOf({ headers }: Reply): string[] {
  const quoted = String(headers.warning ?? '').matchAll(/299 - "((?:\\.|[^"\\])*)"/g)
  return [...quoted].map(([, text = '']) => text.replace(/\\(.)/g, '$1'))
}

/**
 * Raw requests over kept-alive connections. The client library's object API silently drops fields.
 */
export class ApiClient {
  readonly server: string
  readonly #authenticate: () => Promise<Credentials>
  readonly #limit = pLimit(PARALLEL_REQUESTS)
  #credentials: Promise<Credentials> | undefined
  #failure: ClusterError | undefined

  constructor(server: string, authenticate: () => Promise<Credentials>) {
    this.server = server.replace(/\/+$/, '')
    this.#authenticate = authenticate
  }

  #fail(problem: string): ClusterError {
    this.#failure ??= new ClusterError(`The API server ${new URL(this.server).host} ${problem}`)
    return this.#failure
  }

  async #send(
    path: string,
    { method = 'GET', contentType, body, as, accept = 'application/json' }: ApiRequest,
    credentials: Credentials,
  ): Promise<Reply> {
    const headers = {
      ...credentials.headers,
      accept,
      'user-agent': 'flux-plan',
      ...(contentType && { 'content-type': contentType }),
      // The kubeconfig's groups must not be added to those of an applier's service account.
      ...(as ? { 'Impersonate-User': as } : credentials.impersonation),
    }
    const text = body === undefined ? undefined : toFlowYaml(body)
    return send(new URL(this.server + path), { method, headers, agent: credentials.agent }, text)
  }

  async #sendLoggedIn(path: string, request: ApiRequest, mayRenew = true): Promise<Reply> {
    if (this.#failure) throw this.#failure
    // One shared login: parallel first calls would each run an exec plugin.
    this.#credentials ??= this.#authenticate()
    const used = this.#credentials
    const reply = await this.#send(path, request, await used)
    if (reply.status !== 401) return reply
    if (!mayRenew) throw this.#fail('refuses the credentials (401). Renew those in the kubeconfig.')
    if (this.#credentials === used) this.#credentials = undefined
    return this.#sendLoggedIn(path, request, false)
  }

  async #sendWithRetries(path: string, request: ApiRequest): Promise<Reply> {
    const reply = await retrying(RETRIES, () => this.#sendLoggedIn(path, request)).catch(
      (error: unknown) => {
        if (!(error instanceof NetworkError)) throw error
        throw this.#fail(
          `cannot be reached: ${error.message}. Check the kubeconfig and the network.`,
        )
      },
    )
    if (isBusy(reply))
      throw this.#fail(`kept answering ${reply.status}. Run again when it has recovered.`)
    return reply
  }

  async request(path: string, request: ApiRequest = {}): Promise<Answer> {
    const reply = await this.#limit(() => this.#sendWithRetries(path, request))
    const body = bodyOf(reply)
    const isDeletion = request.method === 'DELETE' && textAt(body, 'kind') === 'Status'
    if (reply.status < 300 && !isDeletion && !isKubernetesAnswer(body))
      throw this.#fail('does not answer like Kubernetes. Check its address in the kubeconfig.')
    return { status: reply.status, body, warnings: warningsOf(reply) }
  }

  /**
   * An answer that is neither success, "not found" nor "forbidden" must not pass for any of them.
   */
  async read(path: string, accept?: string): Promise<Json | 'forbidden' | undefined> {
    const { status, body } = await this.request(path, { accept })
    if (status === 200) return body
    if (status === 403) return 'forbidden'
    // A proxy's own "not found" would make every object seem gone.
    if (
      status === 404 &&
      (textAt(body, 'kind') === 'Status' ||
        (path.startsWith('/apis/') && textAt(body, 'message') === '404 page not found'))
    )
      return undefined
    throw this.#fail(`answered a read with ${status}. Run again when it has recovered.`)
  }

  async isReady(): Promise<boolean> {
    return (await this.#sendWithRetries('/readyz', {})).status === 200
  }

  async close(): Promise<void> {
    const credentials = await this.#credentials?.catch(() => undefined)
    credentials?.agent.destroy()
  }
}
