import { startSandbox } from '../cluster/sandbox.ts'
import type { ThrowawayApi, ThrowawayOptions } from '../cluster/throwaway.ts'
import type { Vault } from '../secrets/vault.ts'
import { ScratchCluster } from './scratch-cluster.ts'

export type ServerKind = 'sandbox' | 'kind'

/** The one throwaway cluster of a plan. A second is started only if the first cannot be emptied. */
export class SharedServer {
  readonly #kind: ServerKind
  readonly #options: ThrowawayOptions
  readonly #vault: Vault
  readonly #abort = new AbortController()
  #cluster: Promise<ScratchCluster> | undefined
  #isUsed = false

  constructor(kind: ServerKind, options: ThrowawayOptions, vault: Vault) {
    this.#kind = kind
    this.#options = options
    this.#vault = vault
  }

  async #launch(): Promise<ThrowawayApi> {
    if (this.#kind === 'sandbox') return startSandbox(this.#options, this.#abort.signal)
    return (await import('../cluster/kind.ts')).startKind(this.#options)
  }

  /** Starts the cluster in the background. A failure shows when the cluster is asked for. */
  start(): Promise<ScratchCluster> {
    if (!this.#cluster) {
      this.#cluster = this.#launch().then((api) => new ScratchCluster(api, this.#vault))
      this.#cluster.catch(() => {})
    }
    return this.#cluster
  }

  /** The cluster with nothing in it. Each caller must have finished before the next one asks. */
  async empty(): Promise<ScratchCluster> {
    const cluster = await this.start()
    const isEmpty = !this.#isUsed || (await cluster.clear().catch(() => false))
    this.#isUsed = true
    if (isEmpty) return cluster
    await cluster.api.remove()
    this.#cluster = undefined
    return this.start()
  }

  async stop(): Promise<void> {
    this.#abort.abort()
    const removed = this.#cluster?.then(
      ({ api }) => api.remove(),
      () => {},
    )
    // A plan that did not need the sandbox after all does not wait for its download.
    if (this.#isUsed || this.#kind === 'kind') await removed
  }
}
