import { join } from 'node:path'
import { UserError } from '../system/errors.ts'
import { lastLine } from '../system/process.ts'
import { Git, type GitConfig } from './repository.ts'

export interface OriginLogin {
  serverUrl: string
  token: string
}

const DEPTHS = [100, 10_000]

/** Reads from a checkout's origin what a shallow clone lacks. It fetches into temporary repositories, never the checkout. */
export class History {
  readonly #git: Git
  readonly #login: OriginLogin

  constructor(git: Git, login: OriginLogin) {
    this.#git = git
    this.#login = login
  }

  /** At depth 1 `HEAD^` does not resolve, but the commit object still names its parents. */
  async parentsOf(commit: string): Promise<string[]> {
    const [header = ''] = (await this.#git.text(['cat-file', 'commit', commit])).split('\n\n')
    return [...header.matchAll(/^parent (\w+)$/gm)].map((match) => match[1] as string)
  }

  async #credentials(): Promise<GitConfig> {
    const persisted = await this.#git.configMatching('^(http\\..*extraheader|core\\.sshcommand|credential\\..*helper)$')
    if (persisted.some(([key]) => key.endsWith('extraheader')) || !this.#login.token) return persisted
    const basic = Buffer.from(`x-access-token:${this.#login.token}`).toString('base64')
    return [...persisted, [`http.${this.#login.serverUrl}/.extraheader`, `AUTHORIZATION: basic ${basic}`]]
  }

  async #fetch(commits: string[], depth: number): Promise<Git> {
    const remedy = 'Give the job "contents: read", or check out with "fetch-depth: 0".'
    const origin = await this.#git.tryText(['remote', 'get-url', 'origin'])
    if (!origin)
      throw new UserError(`The base commit is not in the checkout, which has no origin to fetch it from. ${remedy}`)
    const store = await Git.temporary(commits[0]?.length === 64 ? 'sha256' : 'sha1')
    const args = ['fetch', '--quiet', '--no-tags', `--depth=${depth}`, '--end-of-options', origin, ...commits]
    const result = await store.run(args, { config: await this.#credentials() })
    if (!result.ok)
      throw new UserError(
        `The commit ${commits.join(' or ')} could not be fetched: ${lastLine(result.stderr)}. ${remedy}`,
      )
    this.#git.borrowObjects(join(store.directory, 'objects'))
    return store
  }

  async ensure(commit: string): Promise<string> {
    if (!(await this.#git.commitOf(commit))) await this.#fetch([commit], 1)
    return commit
  }

  /** The commit that a branch or other revision names, here or at the origin. */
  async resolve(revision: string): Promise<string> {
    const local = (await this.#git.commitOf(revision)) ?? (await this.#git.commitOf(`origin/${revision}`))
    return (
      local ?? (await this.#fetch([revision.replace(/^origin\//, '')], 1)).text(['rev-parse', 'FETCH_HEAD^{commit}'])
    )
  }

  /** Falls back to the base itself where the two share no history within reach. */
  async mergeBase(base: string, head: string): Promise<string> {
    let found = await this.#git.tryText(['merge-base', base, head])
    for (const depth of DEPTHS) {
      found ??= await this.#fetch([base, head], depth).then(
        (store) => store.tryText(['merge-base', base, head]),
        () => undefined,
      )
    }
    return found ?? this.ensure(base)
  }
}
