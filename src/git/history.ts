import type { Checkout } from './checkout.ts'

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

  /** The commit that a branch or other revision names, here or at the origin. */
  async resolve(revision: string): Promise<string> {
    const local =
      (await this.#git.commitOf(revision)) ?? (await this.#git.commitOf(`origin/${revision}`))
    return (
      local ??
      (await this.#git.fetchCommits([revision.replace(/^origin\//, '')], 1)).text([
        'rev-parse',
        'FETCH_HEAD^{commit}',
      ])
    )
  }

  /** Falls back to the base itself where the two share no history within reach. */
  async mergeBase(base: string, head: string): Promise<string> {
    let found = await this.#git.tryText(['merge-base', base, head])
    for (const depth of DEPTHS) {
      found ??= await this.#git.fetchCommits([base, head], depth).then(
        (store) => store.tryText(['merge-base', base, head]),
        () => undefined,
      )
    }
    return found ?? this.ensure(base)
  }
}
