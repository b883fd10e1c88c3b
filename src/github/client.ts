import { getOctokit } from '@actions/github'
import * as z from 'zod/mini'
import { once } from '../lib/memo.ts'
import { retrying } from '../net/retry.ts'
import { messageOf } from '../system/errors.ts'
import { requestSeconds } from '../system/limits.ts'
import type { WorkflowEvent } from './event.ts'
import * as replies from './replies.ts'

type HttpMethod = 'GET' | 'POST' | 'PATCH' | 'DELETE'
type Headers = Record<string, string | number | undefined>
type Octokit = ReturnType<typeof getOctokit>

export class GitHubError extends Error {
  /** 0 if no usable answer came. */
  readonly status: number
  readonly headers: Headers

  constructor(message: string, status = 0, headers: Headers = {}) {
    super(message)
    this.status = status
    this.headers = headers
  }

  get isRateLimit(): boolean {
    const hasLimitHeader =
      'retry-after' in this.headers || String(this.headers['x-ratelimit-remaining']) === '0'
    return (
      this.status === 429 ||
      (this.status === 403 && (hasLimitHeader || /rate limit/i.test(this.message)))
    )
  }

  /** The token may not do this. GitHub answers 404 for what a token may not even see. */
  get isRefusal(): boolean {
    return [401, 403, 404].includes(this.status) && !this.isRateLimit
  }

  /** The request may or may not have taken effect. */
  get isUnclear(): boolean {
    return this.status === 0 || this.status >= 500
  }
}

export interface Request<T> {
  reply: z.ZodMiniType<T>
  data?: object
  /**
   * For a POST that must not take effect twice: what an earlier attempt made, if it went through.
   */
  findResult?: () => Promise<T | undefined>
}

const ATTEMPTS = 4
const LONGEST_WAIT_SECONDS = 120
const DEFAULT_BOT = 'github-actions[bot]'
/** The id of the user behind a job's token on Gitea and Forgejo. No account can have it. */
const GITEA_ACTIONS_USER = -2
const MOST_PAGES = 100

function checkPage(page: number): void {
  if (page > MOST_PAGES) throw new GitHubError(`the list has more than ${MOST_PAGES} pages`)
}

function rateLimitSeconds({ headers }: GitHubError, attempt: number): number {
  if (headers['retry-after'] !== undefined) return Number(headers['retry-after'])
  if (String(headers['x-ratelimit-remaining']) !== '0') return 60 * attempt
  return Math.max(1, Number(headers['x-ratelimit-reset']) - Date.now() / 1000)
}

function secondsBeforeRetry(error: unknown, attempt: number): number | undefined {
  if (!(error instanceof GitHubError)) return undefined
  if (!error.isRateLimit) return error.isUnclear ? attempt / 2 : undefined
  const seconds = rateLimitSeconds(error, attempt)
  return seconds <= LONGEST_WAIT_SECONDS ? seconds : undefined
}

/** For a `catch`: undefined if the error is of the expected kind. */
export const unless =
  (isExpected: (error: GitHubError) => boolean) =>
  (error: unknown): undefined => {
    if (error instanceof GitHubError && isExpected(error)) return undefined
    throw error
  }

export const isGone = (error: GitHubError): boolean => error.status === 404

export class GitHub {
  readonly #octokit: Octokit
  readonly #event: WorkflowEvent

  constructor(token: string, event: WorkflowEvent) {
    const silent = (): void => {}
    this.#octokit = getOctokit(token, {
      baseUrl: event.apiUrl,
      userAgent: 'flux-plan',
      log: { debug: silent, info: silent, warn: silent, error: silent },
    })
    this.#event = event
  }

  get isGitea(): boolean {
    return this.#event.isGitea
  }

  async #sendOnce<T>(
    method: HttpMethod,
    url: string,
    { reply, data }: Request<T>,
  ): Promise<{ data: T; headers: Headers }> {
    const signal = AbortSignal.timeout(requestSeconds() * 1000)
    const response = await this.#octokit
      .request({ method, url, data, request: { signal } })
      .catch((error: unknown) => {
        const { status, headers } =
          (error as { response?: { status: number; headers: Headers } }).response ?? {}
        throw new GitHubError(messageOf(error).replace(/ - https:\S+$/, ''), status, headers)
      })
    // Octokit passes on a body that is cut short, or a proxy's page, as text.
    const parsed = reply.safeParse(response.data)
    if (!parsed.success)
      throw new GitHubError("GitHub's reply was cut short, or was not the expected JSON")
    return { data: parsed.data, headers: response.headers }
  }

  #send<T>(
    method: HttpMethod,
    url: string,
    request: Request<T>,
  ): Promise<{ data: T; headers: Headers }> {
    return retrying({ attempts: ATTEMPTS, afterError: secondsBeforeRetry }, async (attempt) => {
      const result = attempt > 1 ? await request.findResult?.() : undefined
      return result === undefined
        ? this.#sendOnce(method, url, request)
        : { data: result, headers: {} }
    })
  }

  #url(path: string): string {
    return `/repos/${this.#event.repository}/${path}`
  }

  async request<T>(method: HttpMethod, path: string, request: Request<T>): Promise<T> {
    return (await this.#send(method, this.#url(path), request)).data
  }

  /** A resource that another run has removed first is no error. */
  async remove(path: string, reply: z.ZodMiniType = replies.noContent): Promise<void> {
    await this.request('DELETE', path, { reply }).catch(unless(isGone))
  }

  list<T>(path: string, item: z.ZodMiniType<T>): Promise<T[]> {
    let page = 0
    const readPage = ({ url }: { url: string }) => {
      checkPage(++page)
      return this.#send('GET', url, { reply: z.array(item) })
    }
    // Given a function in the place of a route, paginate reads each page through it.
    const route = Object.assign(readPage, { endpoint: this.#octokit.request.endpoint })
    const paginate = this.#octokit.paginate as (route: unknown, parameters: object) => Promise<T[]>
    return paginate(route, { url: this.#url(path), per_page: 100 })
  }

  /** For those lists of Gitea that send no link to their next page. An empty one is null. */
  async listByPages<T>(path: string, item: z.ZodMiniType<T>): Promise<T[]> {
    const items: T[] = []
    for (let page = 1; ; page++) {
      checkPage(page)
      const reply = z.nullable(z.array(item))
      const more = await this.request('GET', `${path}?limit=50&page=${page}`, { reply })
      if (!more?.length) return items
      items.push(...more)
    }
  }

  /** GitHub refuses this question unless the token is a person's. */
  readonly #person = once(() =>
    this.#send('GET', '/user', { reply: replies.user }).then(
      ({ data }) => data.login,
      unless((error) => error.isRefusal),
    ),
  )

  /** An App's token can only name itself through GraphQL. */
  readonly #app = once(() => {
    const endpoint = `${this.#event.apiUrl.replace(/\/v3$/, '')}/graphql`
    return this.#send('POST', endpoint, {
      reply: replies.viewer,
      data: { query: '{ viewer { login } }' },
    }).then(
      ({ data }) => data.data.viewer.login,
      unless((error) => error.isRefusal),
    )
  })

  /** Anyone can paste a marker, so the author must be this token too. */
  async #isOwn({ user }: replies.Comment): Promise<boolean> {
    const person = await this.#person()
    if (this.isGitea) return person ? user?.login === person : user?.id === GITEA_ACTIONS_USER
    if (person || !user || user.login === DEFAULT_BOT)
      return user?.login === (person ?? DEFAULT_BOT)
    if (user.type !== 'Bot') return false
    return user.login.replace('[bot]', '') === (await this.#app())?.replace('[bot]', '')
  }

  async ownAmong(comments: replies.Comment[], marker: string): Promise<replies.Comment[]> {
    const marked = comments.filter(({ body }) => body?.startsWith(marker))
    const isOwn = await Promise.all(marked.map((comment) => this.#isOwn(comment)))
    return marked.filter((_, index) => isOwn[index])
  }
}
