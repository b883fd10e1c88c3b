import { startSandbox } from '../cluster/sandbox.ts'
import type { ThrowawayOptions } from '../cluster/throwaway.ts'
import type { Vault } from '../secrets/vault.ts'
import { ScratchCluster } from './scratch-cluster.ts'

export type ServerKind = 'sandbox' | 'kind'

interface Launch {
  cluster: Promise<ScratchCluster>
  checksPermissions: boolean
  abort: AbortController
  isUsed: boolean
}

/**
 * The one throwaway cluster of a plan. Another is started only if the first cannot be emptied, or
 * turns out to need RBAC.
 */
export class SharedServer {
  readonly #kind: ServerKind
  readonly #options: ThrowawayOptions
  readonly #vault: Vault
  #launch: Launch | undefined

  constructor(kind: ServerKind, options: ThrowawayOptions, vault: Vault) {
    this.#kind = kind
    this.#options = options
    this.#vault = vault
  }

  /** Starts the cluster in the background. A failure shows when the cluster is asked for. */
  start(needsRbac: boolean): Launch {
    if (this.#launch && (this.#launch.checksPermissions || !needsRbac)) return this.#launch
    void this.stop()
    const checksPermissions = needsRbac || this.#kind === 'kind'
    const abort = new AbortController()
    const started =
      this.#kind === 'sandbox'
        ? startSandbox(this.#options, { checksPermissions, signal: abort.signal })
        : import('../cluster/kind.ts').then(({ startKind }) => startKind(this.#options))
    const cluster = started.then((api) => new ScratchCluster(api, this.#vault))
    cluster.catch(() => {})
    this.#launch = { cluster, checksPermissions, abort, isUsed: false }
    return this.#launch
  }

  /** The cluster with nothing in it. Each caller must have finished before the next one asks. */
  async empty(needsRbac: boolean): Promise<ScratchCluster> {
    const launch = this.start(needsRbac)
    const cluster = await launch.cluster
    const isEmpty = !launch.isUsed || (await cluster.clear().catch(() => false))
    launch.isUsed = true
    if (isEmpty) return cluster
    await this.stop()
    return this.empty(needsRbac)
  }

  async stop(): Promise<void> {
    const launch = this.#launch
    this.#launch = undefined
    launch?.abort.abort()
    const removed = launch?.cluster.then(
      ({ api }) => api.remove(),
      () => {},
    )
    // A plan that did not need the sandbox after all does not wait for its download.
    if (launch?.isUsed || this.#kind === 'kind') await removed
  }
}
