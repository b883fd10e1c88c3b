import { once } from '../lib/memo.ts'
import type { Git, GitConfig, GitOptions } from './repository.ts'

/** A workflow's token, and what it is for. */
export interface JobLogin {
  serverUrl: string
  /** `owner/name` */
  repository: string
  token: string
}

/** Where and how a repository is fetched. */
export interface Remote extends GitOptions {
  address: string
}

const TRANSPORT_SETTING = /^(http\.|url\.|credential\.|core\.sshcommand$)/

/** How a temporary repository reaches the checkout's origin. The checkout itself never fetches. */
export class Origin {
  readonly #login: JobLogin | undefined
  readonly #settings: () => ReturnType<Git['settings']>

  constructor(checkout: Git, login: JobLogin | undefined) {
    this.#settings = once(() => checkout.settings())
    this.#login = login
  }

  get url(): string | undefined {
    return this.#settings().find(({ key }) => key === 'remote.origin.url')?.value
  }

  get isPartial(): boolean {
    return this.#settings().some(({ key }) =>
      /^(remote\..*\.promisor|extensions\.partialclone)$/.test(key),
    )
  }

  /** The job's token stands in where actions/checkout has left no credentials. */
  #tokenConfig(): GitConfig {
    const hasHeader = this.#settings().some(
      ({ key, value }) => key.endsWith('.extraheader') && /^authorization:/i.test(value),
    )
    if (!this.#login?.token || hasHeader) return []
    const { serverUrl, repository, token } = this.#login
    const basic = Buffer.from(`x-access-token:${token}`).toString('base64')
    const header = [`http.${serverUrl}/.extraheader`, `AUTHORIZATION: basic ${basic}`] as const
    const url = this.url ?? ''
    const isOverSsh = url.endsWith(`@${new URL(serverUrl).hostname}:${repository}.git`)
    const hasKey =
      process.env.GIT_SSH_COMMAND || this.#settings().some(({ key }) => key === 'core.sshcommand')
    return isOverSsh && !hasKey
      ? [header, [`url.${serverUrl}/${repository}.insteadOf`, url]]
      : [header]
  }

  /** Undefined if the checkout has no origin. */
  get remote(): Remote | undefined {
    if (!this.url) return undefined
    // Global and system settings apply to every repository already. Copying one would send its
    // header twice.
    const own = this.#settings().filter(
      ({ scope, key }) => /^(local|worktree)$/.test(scope) && TRANSPORT_SETTING.test(key),
    )
    return {
      address: this.url,
      config: [...own.map(({ key, value }) => [key, value] as const), ...this.#tokenConfig()],
    }
  }
}
