import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { UserError } from '../system/errors.ts'
import type { Checkout } from './checkout.ts'
import { branchNamedBy } from './revisions.ts'

const DEPTHS = [100, 10_000]

/** Finds the commits to compare, also where a shallow clone lacks them. */
export class History {
  readonly #git: Checkout

  constructor(git: Checkout) {
    this.#git = git
  }

  /** At depth 1 `HEAD^` does not resolve, but the commit object still names its parents. */
  async parentsOf(commit: string): Promise<string[]> {
    const [header = ''] = (await this.#git.text(['cat-file', 'commit', commit])).split('\n\n')
    return [...header.matchAll(/^parent (\w+)$/gm)].map((match) => match[1] as string)
  }

  async ensure(commit: string): Promise<string> {
    if (!(await this.#git.commitOf(commit))) await this.#git.fetchCommits([commit], 1)
    return commit
  }

  /**
   * The commit that a revision names, here or at the origin, and its branch if it is one. Without a
   * revision, the origin's default branch.
   */
  async tipOf(revision: string | undefined): Promise<{ commit: string; branch?: string }> {
    for (const name of revision === undefined ? [] : [revision, `origin/${revision}`]) {
      const commit = await this.#git.commitOf(name)
      if (commit) return { commit, branch: await branchNamedBy(this.#git, name) }
    }
    const name = revision?.replace(/^origin\//, '') ?? 'HEAD'
    const store = await this.#git.fetchCommits([name], 1)
    const fetched = readFileSync(join(store.directory, 'FETCH_HEAD'), 'utf8')
    return {
      commit: await store.text(['rev-parse', 'FETCH_HEAD^{commit}']),
      branch: fetched.includes(`\tbranch '${name}' of `) ? name : undefined,
    }
  }

  async resolve(revision: string): Promise<string> {
    return (await this.tipOf(revision)).commit
  }

  /**
   * For a commit that a branch already holds: where it forked from that branch, if a merge commit
   * brought it there, and otherwise its first parent.
   */
  async beforeMerge(commit: string, tip: string): Promise<string | undefined> {
    const since = async (flag: string): Promise<string[]> =>
      (await this.#git.tryText(['rev-list', flag, `${commit}..${tip}`]))?.match(/\w+/g) ?? []
    const descendants = new Set(await since('--ancestry-path'))
    const first = (await since('--first-parent')).findLast((each) => descendants.has(each))
    const [before = commit] = first ? await this.parentsOf(first) : []
    if (before !== commit) return this.mergeBase(before, commit)
    const [parent] = await this.parentsOf(commit)
    return parent && this.ensure(parent)
  }

  /** Where a commit's history ends in this clone. The origin has those, even if not the commit. */
  async #cutOff(commit: string): Promise<string[]> {
    const roots = await this.#git.tryText(['rev-list', '--max-parents=0', commit])
    return roots?.split('\n') ?? [commit]
  }

  /** The merge base, where this clone shows it. A test merge names the base as a parent. */
  async knownMergeBase(base: string, head: string): Promise<string | undefined> {
    const found = await this.#git.tryText(['merge-base', base, head])
    if (found) return found
    const areBothHere = (await this.#git.commitOf(base)) && (await this.#git.commitOf(head))
    return areBothHere && (await this.parentsOf(head)).includes(base) ? base : undefined
  }

  /** Comparing with the base's tip instead would blame the change for other people's commits. */
  async mergeBase(base: string, head: string): Promise<string> {
    const local = await this.knownMergeBase(base, head)
    if (local) return local
    const wanted = new Set([...(await this.#cutOff(base)), ...(await this.#cutOff(head))])
    for (const depth of DEPTHS) {
      const store = await this.#git.fetchCommits([...wanted], depth, 'The merge base')
      const env = { GIT_ALTERNATE_OBJECT_DIRECTORIES: this.#git.objectDirectories }
      const found = await store.run(['merge-base', base, head], { env })
      if (found.ok) return found.stdout.toString().trim()
    }
    throw new UserError(
      `${base.slice(0, 7)} and ${head.slice(0, 7)} have no merge base within ${DEPTHS.at(-1)} commits. Check the base, or clone with the whole history.`,
    )
  }
}
