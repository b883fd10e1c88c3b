import { setTimeout as sleep } from 'node:timers/promises'
import { getOctokit } from '@actions/github'
import { cached } from '../lib/memo.ts'
import { messageOf } from '../system/errors.ts'
import { requestSeconds } from '../system/limits.ts'
import type { WorkflowEvent } from './event.ts'

export class GitHubError extends Error {
  /** 0 if no answer came. */
  readonly status: number

  constructor(message: string, status: number) {
    super(message)
    this.status = status
  }
}

export interface Authored {
  id: number
  body?: string | null
  user?: { login: string; type?: string } | null
}

type Method = 'GET' | 'POST' | 'PATCH' | 'DELETE'
type Headers = Record<string, string | number | undefined>

const ATTEMPTS = 4
const LONGEST_WAIT_SECONDS = 120
const DEFAULT_BOT = 'github-actions[bot]'

/** How long GitHub wants us to wait, if this refusal is a rate limit and not a missing permission. */
function rateLimitSeconds(status: number, headers: Headers, message: string, attempt: number): number | undefined {
  if (status !== 403 && status !== 429) return undefined
  if (headers['retry-after'] !== undefined) return Number(headers['retry-after'])
  if (String(headers['x-ratelimit-remaining']) === '0')
    return Math.max(1, Number(headers['x-ratelimit-reset']) - Date.now() / 1000)
  return status === 429 || /rate limit/i.test(message) ? 60 * attempt : undefined
}

export class GitHub {
  readonly #octokit: ReturnType<typeof getOctokit>
  readonly #event: WorkflowEvent
  readonly #logins = new Map<string, Promise<string | undefined>>()

  constructor(token: string, event: WorkflowEvent) {
    const silent = (): void => {}
    this.#octokit = getOctokit(token, {
      baseUrl: event.apiUrl,
      userAgent: 'flux-plan',
      log: { debug: silent, info: silent, warn: silent, error: silent },
    })
    this.#event = event
  }

  /** A POST that got no clear answer may have gone through, so it is repeated only if `findResult` finds nothing. */
  async #send<T>(
    method: Method,
    url: string,
    data?: object,
    findResult?: () => Promise<T | undefined>,
  ): Promise<{ data: T; headers: Headers }> {
    for (let attempt = 1; ; attempt++) {
      try {
        return await this.#octokit.request({
          method,
          url,
          data,
          request: { signal: AbortSignal.timeout(requestSeconds() * 1000) },
        })
      } catch (error) {
        const { response } = error as { response?: { status: number; headers: Headers } }
        const status = response?.status ?? 0
        const wait = rateLimitSeconds(status, response?.headers ?? {}, messageOf(error), attempt)
        const isUnclear = status === 0 || status >= 500
        const mayRepeat =
          wait === undefined
            ? isUnclear && (method !== 'POST' || findResult !== undefined)
            : wait <= LONGEST_WAIT_SECONDS
        if (attempt === ATTEMPTS || !mayRepeat)
          throw new GitHubError(messageOf(error).replace(/ - https:\S+$/, ''), wait === undefined ? status : 429)
        await sleep((wait ?? attempt / 2) * 1000)
        const result = isUnclear ? await findResult?.() : undefined
        if (result !== undefined) return { data: result, headers: {} }
      }
    }
  }

  #url(path: string): string {
    return `/repos/${this.#event.repository}/${path}`
  }

  async request<T>(method: Method, path: string, data?: object, findResult?: () => Promise<T | undefined>): Promise<T> {
    return (await this.#send(method, this.#url(path), data, findResult)).data
  }

  async list<T>(path: string): Promise<T[]> {
    const items: T[] = []
    const separator = path.includes('?') ? '&' : '?'
    for (let page = 1, hasMore = true; hasMore; page++) {
      const { data, headers } = await this.#send<T[]>('GET', this.#url(`${path}${separator}per_page=100&page=${page}`))
      items.push(...data)
      hasMore = data.length > 0 && /rel="next"/.test(String(headers.link))
    }
    return items
  }

  #ask<T>(
    method: Method,
    url: string,
    read: (answer: T) => string | undefined,
    data?: object,
  ): Promise<string | undefined> {
    return cached(this.#logins, url, () =>
      this.#send<T>(method, url, data).then(
        (reply) => read(reply.data),
        () => undefined,
      ),
    )
  }

  /** Anyone can paste a marker, so the author must be this token too. An App's token can only name itself through GraphQL. */
  async isOwn({ user }: Authored): Promise<boolean> {
    const person = await this.#ask<{ login?: string }>('GET', '/user', (answer) => answer.login)
    if (person || !user || user.login === DEFAULT_BOT) return user?.login === (person ?? DEFAULT_BOT)
    if (user.type !== 'Bot') return false
    const endpoint = `${this.#event.apiUrl.replace(/\/v3$/, '')}/graphql`
    const app = await this.#ask<{ data?: { viewer?: { login?: string } } }>(
      'POST',
      endpoint,
      (answer) => answer.data?.viewer?.login,
      { query: '{ viewer { login } }' },
    )
    return app !== undefined && user.login.replace('[bot]', '') === app.replace('[bot]', '')
  }

  async ownAmong<T extends Authored>(items: T[], marker: string): Promise<T[]> {
    const marked = items.filter(({ body }) => body?.startsWith(marker))
    const isOwn = await Promise.all(marked.map((item) => this.isOwn(item)))
    return marked.filter((_, index) => isOwn[index])
  }
}
