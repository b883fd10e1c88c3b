import { setTimeout as sleep } from 'node:timers/promises'
import type { Api } from '../cluster/api.ts'
import { type ApplierPair, latestOf } from '../fleet/applier.ts'
import { ClusterError } from '../system/errors.ts'
import type { ApplierState, WatchContext } from './applier-state.ts'
import { isInOwnCluster } from './expectations.ts'
import { LiveReader } from './reader.ts'
import { Round } from './round.ts'

/** One cluster, and what is known so far of the appliers that the change affects in it. */
export class ClusterWatch {
  readonly context: WatchContext
  /** Undefined until the cluster has answered once. */
  states: Map<ApplierPair, ApplierState> | undefined
  /** Why the last look failed, if it did. */
  lostConnection: string | undefined
  readonly #connect: () => Promise<Api | undefined>
  #api: Api | undefined
  #differed = false

  /** `connect` gives undefined if no server belongs to the cluster. */
  constructor(context: WatchContext, connect: () => Promise<Api | undefined>) {
    this.context = context
    this.#connect = connect
  }

  async #lookWith(api: Api): Promise<Map<ApplierPair, ApplierState>> {
    const { expected, ancestry } = this.context
    // The change may bring new definitions.
    api.forgetDiscovery()
    await ancestry.forgetFailures()
    const reader = new LiveReader(api, expected.state.workspace.vault)
    const round = new Round({ ...this.context, reader })
    const isWatched = (pair: ApplierPair): boolean => isInOwnCluster(latestOf(pair))
    const states = new Map<ApplierPair, ApplierState>()
    for (const pair of expected.affected.filter(isWatched))
      states.set(pair, await round.stateOf(pair))
    for (const pair of expected.dependents.filter(isWatched)) {
      const ofDependent = await round.stateOf(pair)
      if (ofDependent.isHeldByDependency) states.set(pair, ofDependent)
    }
    return states
  }

  async look(): Promise<void> {
    this.#differed = this.#has(({ state }) => state === 'differs')
    try {
      this.#api ??= await this.#connect()
      this.states = this.#api ? await this.#lookWith(this.#api) : new Map()
      this.lostConnection = undefined
    } catch (error) {
      if (!(error instanceof ClusterError)) throw error
      // A client that has failed stays so.
      this.#api = undefined
      this.lostConnection = error.message
    }
  }

  #has(test: (state: ApplierState) => boolean): boolean {
    return [...(this.states?.values() ?? [])].some(test)
  }

  get hasStalled(): boolean {
    return this.#has(({ isStalled = false }) => isStalled)
  }

  /** A difference is looked at twice, since the objects and the status are not read at once. */
  mayChangeWithin(seconds: number): boolean {
    const mayChange = ({ state, retrySeconds = Infinity }: ApplierState): boolean =>
      state === 'pending' || retrySeconds < seconds || (state === 'differs' && !this.#differed)
    return this.lostConnection !== undefined || this.states === undefined || this.#has(mayChange)
  }
}

const LONGEST_PAUSE_SECONDS = 5

/** Looks at the clusters again and again, until all have answered, one stalls, or time is up. */
export async function watchClusters(
  watches: readonly ClusterWatch[],
  waitSeconds: number,
  onLook: () => void,
): Promise<void> {
  const deadline = performance.now() + waitSeconds * 1000
  let open = watches
  for (let pause = 0.5; open.length > 0; pause = Math.min(pause * 1.5, LONGEST_PAUSE_SECONDS)) {
    await Promise.all(open.map((watch) => watch.look()))
    onLook()
    const secondsLeft = (deadline - performance.now()) / 1000
    if (secondsLeft <= 0 || watches.some(({ hasStalled }) => hasStalled)) return
    open = open.filter((watch) => watch.mayChangeWithin(secondsLeft))
    if (open.length > 0) await sleep(Math.min(pause, secondsLeft) * 1000)
  }
}
