import type { Agent } from 'node:http'
import { setTimeout as sleep } from 'node:timers/promises'
import pLimit from 'p-limit'
import { type Json, textAt } from '../manifest/json.ts'
import { parseJson, toFlowYaml } from '../manifest/yaml.ts'
import { NetworkError, type Reply, send } from '../net/http.ts'

/** The cluster as a whole cannot be used. Nothing that it said before may be trusted to be complete. */
export class ClusterError extends Error {}

export interface Credentials {
  agent: Agent
  headers: Record<string, string>
}

export interface Answer {
  status: number
  body: Json
}

export interface ApiRequest {
  method?: 'GET' | 'PATCH'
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

/** Raw requests over kept-alive connections. The client library's object API silently drops fields. */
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
      ...(as && { 'Impersonate-User': as }),
    }
    const text = body === undefined ? undefined : toFlowYaml(body)
    return send(new URL(this.server + path), { method, headers, agent: credentials.agent }, text)
  }

  async #sendWithRetries(path: string, request: ApiRequest): Promise<Reply> {
    let renewed = false
    for (let attempt = 1; ; attempt++) {
      if (this.#failure) throw this.#failure
      // One shared login: parallel first calls would each run an exec plugin.
      this.#credentials ??= this.#authenticate()
      const used = this.#credentials
      let seconds = 0.05 * 2 ** attempt
      try {
        const reply = await this.#send(path, request, await used)
        if (reply.status === 401 && renewed)
          throw this.#fail('refuses the credentials (401). Renew those in the kubeconfig.')
        if (reply.status !== 401 && ![429, 502, 503, 504].includes(reply.status)) return reply
        if (reply.status === 401 && this.#credentials === used) this.#credentials = undefined
        renewed ||= reply.status === 401
        if (attempt === ATTEMPTS) throw this.#fail(`kept answering ${reply.status}. Run again when it has recovered.`)
        seconds = Math.min(Number(reply.headers['retry-after']) || seconds, LONGEST_WAIT_SECONDS)
      } catch (error) {
        if (!(error instanceof NetworkError)) throw error
        if (attempt === ATTEMPTS || !LOST_CONNECTION.test(error.code ?? ''))
          throw this.#fail(`cannot be reached: ${error.message}. Check the kubeconfig and the network.`)
      }
      await sleep(seconds * 1000)
    }
  }

  async request(path: string, request: ApiRequest = {}): Promise<Answer> {
    const { status, body } = await this.#limit(() => this.#sendWithRetries(path, request))
    try {
      return { status, body: parseJson(body.toString()) }
    } catch {
      if (status < 300) throw this.#fail('does not answer like Kubernetes. Check its address in the kubeconfig.')
      return { status, body: { message: body.toString().slice(0, 200).trim() } }
    }
  }

  /** An answer that is neither success, "not found" nor "forbidden" must not pass for any of them. */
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
