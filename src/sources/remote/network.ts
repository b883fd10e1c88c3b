import type { Revisions } from '../../git/revisions.ts'
import { once } from '../../lib/memo.ts'
import type { CacheFolder } from '../../net/cache.ts'
import { unknowable } from '../../plan/finding.ts'
import type { Vault } from '../../secrets/vault.ts'
import { withoutCredentials } from '../location.ts'
import type { Downloads } from './downloads.ts'
import { KnownHosts } from './known-hosts.ts'
import { leftOut } from './offline.ts'

/** The one door to everything outside the checkout. The code behind it loads on first use. */
export class Network {
  readonly originUrl: () => Promise<string | undefined>
  #opened: Downloads | undefined
  readonly #downloads: () => Promise<Downloads>
  readonly #offline: boolean
  readonly #vault: Vault

  constructor({ git, trees }: Revisions, vault: Vault, offline: boolean) {
    this.originUrl = async () => git.origin.url
    this.#downloads = once(async () => {
      const { Downloads } = await import('./downloads.ts')
      this.#opened = new Downloads(new KnownHosts(trees.base, this.originUrl), git, offline)
      return this.#opened
    })
    this.#offline = offline
    this.#vault = vault
  }

  /** Where to keep what is made from anything that this run has fetched so far. */
  get cacheFolder(): CacheFolder {
    return this.#opened?.mayHaveLoggedIn ? 'private' : 'shared'
  }

  #checkAddress(what: string, location: string): void {
    const name = withoutCredentials(what)
    if (this.#vault.hasTokens(location)) {
      throw unknowable(
        'unknown-value',
        `${name} is not fetched: its address holds a secret or unknown value.`,
        {
          remedy: 'Pass a non-secret variable with --var, or map the source with --source.',
        },
      )
    }
  }

  /**
   * `location` is everything that decides what is fetched; none of it may come from a secret or an
   * unknown variable.
   */
  async open(what: string, location = what): Promise<Downloads> {
    this.#checkAddress(what, location)
    if (this.#offline) throw leftOut(what)
    return this.#downloads()
  }

  /** The same for a GitRepository. It works offline too, where the checkout has the revision. */
  async openGit(what: string, location: string): Promise<Pick<Downloads, 'git'>> {
    this.#checkAddress(what, location)
    return this.#downloads()
  }
}
