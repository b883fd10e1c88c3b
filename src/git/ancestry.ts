import { join } from 'node:path'
import { cached, once } from '../lib/memo.ts'
import type { Sides } from '../lib/sides.ts'
import { UserError } from '../system/errors.ts'
import { temporaryDirectory } from '../system/temp-dirs.ts'
import type { Checkout } from './checkout.ts'
import type { Git } from './repository.ts'

const FETCHED_DEPTH = 200
const MOST_SQUASH_CANDIDATES = 50

/** Tells how a commit that a cluster reports stands to the base and the head of a plan. */
export class Ancestry {
  readonly #git: Checkout
  readonly #commits: Sides<string>
  readonly #offline: boolean
  readonly #histories = new Map<string, Promise<Git | undefined>>()
  readonly #includes = new Map<string, Promise<boolean>>()
  readonly #paths = new Map<string, Promise<string[]>>()

  constructor(git: Checkout, commits: Sides<string>, offline: boolean) {
    this.#git = git
    this.#commits = commits
    this.#offline = offline
  }

  /** A repository that holds the commit with its recent history, fetched if need be. */
  #historyOf(commit: string): Promise<Git | undefined> {
    return cached(this.#histories, commit, async () => {
      const local = (await this.#git.commitOf(commit)) ? this.#git : undefined
      if (this.#offline || (local && !this.#git.layout.isShallow)) return local
      // The origin has the base, but may never have seen the head.
      const wanted = [...new Set([commit, this.#commits.base])]
      return this.#git.fetchCommits(wanted, FETCHED_DEPTH).catch((error: unknown) => {
        if (!(error instanceof UserError)) throw error
        return local
      })
    })
  }

  async isKnown(commit: string): Promise<boolean> {
    return commit === this.#commits.base || (await this.#historyOf(commit)) !== undefined
  }

  /** Lets the next question fetch a commit again whose fetch has failed. */
  async forgetFailures(): Promise<void> {
    for (const [commit, history] of this.#histories) {
      if (await history) continue
      this.#histories.delete(commit)
      this.#includes.delete(commit)
    }
  }

  async #isAncestor(older: string, newer: string, history: Git | undefined): Promise<boolean> {
    return (await history?.tryText(['merge-base', '--is-ancestor', older, newer])) !== undefined
  }

  async isBeforeBase(commit: string): Promise<boolean> {
    const { base } = this.#commits
    return commit !== base && this.#isAncestor(commit, base, await this.#historyOf(commit))
  }

  /** The paths that differ between a known commit and the base. */
  pathsChangedSince(commit: string): Promise<string[]> {
    const { base } = this.#commits
    return cached(this.#paths, commit, async () => {
      const args = ['diff-tree', '-r', '-z', '--name-only', '--no-renames', commit, base]
      return (await this.#git.text(args)).split('\0').filter(Boolean)
    })
  }

  readonly #patch = once(async () => {
    const { base, head } = this.#commits
    const args = ['diff-tree', '-p', '--binary', '--no-renames', '--unified=1', base, head]
    return (await this.#git.run(args)).stdout.toString()
  })

  /** Whether the change can be taken back out of the commit, which shows that the commit has it. */
  async #holdsPatch(commit: string, index: string): Promise<boolean> {
    const env = { GIT_INDEX_FILE: index }
    const options = { env, config: [['core.splitIndex', 'false']] as const }
    if (!(await this.#git.run(['read-tree', commit], options)).ok) return false
    const check = ['apply', '--cached', '--reverse', '--check']
    return (await this.#git.run(check, { ...options, input: await this.#patch() })).ok
  }

  /** A squash or a rebase makes new commits, so only their content shows the change. */
  async #holdsRewrittenHead(commit: string, history: Git): Promise<boolean> {
    const { base } = this.#commits
    if (commit === base || !(await this.#isAncestor(base, commit, history))) return false
    const limit = `--max-count=${MOST_SQUASH_CANDIDATES}`
    const since = await history.text(['rev-list', '--first-parent', limit, `${base}..${commit}`])
    const index = join(temporaryDirectory('index'), 'index')
    for (const candidate of since.split('\n'))
      if (await this.#holdsPatch(candidate, index)) return true
    return false
  }

  /** Whether a commit is the head, a later one, or one into which the head was squashed. */
  includesHead(commit: string): Promise<boolean> {
    const { head } = this.#commits
    return cached(this.#includes, commit, async () => {
      if (commit === head) return true
      const history = commit === this.#commits.base ? undefined : await this.#historyOf(commit)
      if (!history) return false
      return (
        (await this.#isAncestor(head, commit, history)) || this.#holdsRewrittenHead(commit, history)
      )
    })
  }

  /** When the head was committed, in milliseconds. Flux cannot have acted on it earlier. */
  readonly headTime = once(async () => {
    const args = ['log', '--max-count=1', '--no-show-signature', '--format=%ct']
    return 1000 * Number(await this.#git.text([...args, this.#commits.head]))
  })
}
