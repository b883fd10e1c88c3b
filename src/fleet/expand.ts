import type { Need, Query, ServerFacts } from '../appliers/kind.ts'
import { isDefined, uniqueBy } from '../lib/collections.ts'
import { once } from '../lib/memo.ts'
import { bothSides, onBothSides, SIDES, type Sides } from '../lib/sides.ts'
import { failed } from '../plan/finding.ts'
import type { Cluster } from '../roots/clusters.ts'
import { locationOf } from '../sources/location.ts'
import { allowInterruption } from '../system/interruptible.ts'
import { reasonsFor, whatChanged } from './affected.ts'
import { type Applier, type ApplierPair, isPartial, latestOf } from './applier.ts'
import { whatIsAtStake } from './at-stake.ts'
import { reasonsFromFix } from './fixed-parent.ts'
import { LiveAnswers } from './live-answers.ts'
import { Pass } from './pass.ts'
import { initialRoot, originLocation, type Root, refineRoot } from './root.ts'
import { type ClusterState, finishState } from './state.ts'
import { belongsToFleet } from './tenant.ts'
import { type Depth, render } from './visit.ts'
import type { TargetFacts, Workspace } from './workspace.ts'

type NeedsOf = (state: ClusterState) => readonly Need[] | Promise<readonly Need[]>

const PASSES = 100

/** Renders the affected appliers of one cluster, and as few others as it takes to judge them. */
class Expansion {
  #roots: Partial<Sides<Root>> = {}
  #passes: Partial<Sides<Pass>> = {}
  #pairs = new Map<string, ApplierPair>()
  readonly #cluster: Cluster
  readonly #workspace: Workspace
  readonly #facts: TargetFacts
  readonly #depths = new Map<string, Depth>()
  /** The reasons for which a check or a mixed state makes an applier affected, by its key. */
  readonly #givenReasons = new Map<string, string>()
  readonly #live: LiveAnswers
  readonly #originLocation = once(async () =>
    this.#cluster.flavour === 'flux' ? originLocation(this.#workspace) : undefined,
  )

  constructor(cluster: Cluster, workspace: Workspace, facts: TargetFacts) {
    this.#cluster = cluster
    this.#workspace = workspace
    this.#facts = facts
    this.#live = new LiveAnswers(facts)
  }

  get #affected(): ApplierPair[] {
    return [...this.#pairs.values()].filter(({ reasons }) => reasons.length > 0)
  }

  async #ownLocations(): Promise<string[]> {
    const locations = Object.values(this.#roots)
      .filter(isDefined)
      .map(({ source }) => (source ? locationOf(source) : this.#originLocation()))
    return (await Promise.all(locations)).filter(isDefined)
  }

  async #server(destination: string | undefined): Promise<ServerFacts> {
    const given = this.#workspace.server
    const known = (destination === undefined && (await this.#facts.server?.())) || {}
    return {
      ...known,
      kubernetesVersion: given.kubernetesVersion ?? known.kubernetesVersion,
      apiVersions: [...(known.apiVersions ?? []), ...(given.apiVersions ?? [])],
    }
  }

  /** Walks both revisions until two passes in a row give the same result. */
  async #settle(): Promise<Sides<Pass>> {
    const seen: string[] = []
    while (seen.length < PASSES) {
      const shared = {
        workspace: this.#workspace,
        ownLocations: await this.#ownLocations(),
        depths: this.#depths,
        isRunning: this.#live.isRunning,
        liveObjects: this.#live.objects,
        liveVersion: this.#live.fluxVersion,
        server: (destination: string | undefined) => this.#server(destination),
        latest: () => this.#passes,
      }
      const passes = await onBothSides((side) =>
        new Pass({ ...shared, side, root: this.#roots[side] }).run(),
      )
      await allowInterruption()
      this.#passes = passes
      this.#roots = bothSides((side) => {
        const [root, [applier]] = [this.#roots[side], passes[side].appliers.values()]
        return root && refineRoot(root, applier)
      })
      const signature = SIDES.map((side) => passes[side].signature()).join('\n\n')
      if (signature === seen.at(-1)) return passes
      if (seen.includes(signature)) break
      seen.push(signature)
    }
    throw failed(
      'dependency-cycle',
      'The Kustomizations never settle: one of them builds a source or a variable that undoes its own build.',
      { remedy: 'Break that loop.' },
    )
  }

  #reasonsFor(key: string, base: Applier | undefined, head: Applier | undefined): string[] {
    const { all, revisions } = this.#workspace
    const candidates = [
      reasonsFor(base, head),
      reasonsFromFix(base, head, revisions),
      [this.#givenReasons.get(key)].filter(isDefined),
    ]
    const isPlannedAnyway = all && !belongsToFleet(latestOf({ base, head }), this.#workspace)
    const forced = isPlannedAnyway ? ['--all is set'] : []
    return candidates.find((reasons) => reasons.length > 0) ?? forced
  }

  #pairUp(passes: Sides<Pass>): void {
    const keys = new Set([...passes.head.appliers.keys(), ...passes.base.appliers.keys()])
    const pairOf = (key: string): ApplierPair => {
      const { base, head } = bothSides((side) => passes[side].appliers.get(key))
      return { key, base, head, mixed: [], reasons: this.#reasonsFor(key, base, head) }
    }
    this.#pairs = new Map([...keys].map((key) => [key, pairOf(key)]))
  }

  /** True if a mixed state reaches an applier that was not affected so far. */
  async #addMixedStates(headPass: Pass): Promise<boolean> {
    const own = this.#affected.map(({ base, head }) =>
      base && !head?.isLastRun ? headPass.mixedStates(base, head) : [],
    )
    const reached: Need[] = []
    for (let level = (await Promise.all(own)).flat(); level.length > 0; ) {
      const states = await Promise.all(level.map((state) => render(state, 'fetch')))
      for (const state of states) {
        const pair = this.#pairs.get(state.key) as ApplierPair
        this.#pairs.set(pair.key, { ...pair, mixed: [...pair.mixed, state] })
        reached.push({
          applier: pair.key,
          reason: 'its parent may give it another spec on the way',
        })
      }
      level = (await Promise.all(states.map((state) => headPass.statesHandedDown(state)))).flat()
    }
    return this.#meet(reached)
  }

  /** Marks appliers to be rendered to a depth. Returns true if any is not yet rendered so far. */
  #deepen(pairs: Iterable<ApplierPair | undefined>, depth: NonNullable<Depth>): boolean {
    const isDone = (applier: Applier | undefined): boolean => {
      if (!applier?.result) return !applier
      // A release looks for unused values only at the depth `fetch`.
      return depth === 'local' || (!isPartial(applier) && applier.outlook.cost === 'local')
    }
    let isWider = false
    for (const pair of pairs) {
      const current = pair && this.#depths.get(pair.key)
      if (!pair || current === 'fetch' || current === depth) continue
      this.#depths.set(pair.key, depth)
      isWider ||= !isDone(pair.base) || !isDone(pair.head)
    }
    return isWider
  }

  /** Marks the appliers that pass a test, except those that cost a download to render. */
  #renderWhere(test: (applier: Applier) => boolean): boolean {
    const passes = (applier: Applier | undefined): boolean =>
      applier !== undefined && !applier.result && applier.outlook.cost === 'local' && test(applier)
    const chosen = [...this.#pairs.values()].filter(
      ({ base, head }) => passes(head) || (base?.inputs.key !== head?.inputs.key && passes(base)),
    )
    return this.#deepen(chosen, 'local')
  }

  /** Marks the appliers that may yield any of the objects. */
  #search(wanted: readonly Query[]): boolean {
    const byKey = new Map(
      wanted.map((each) => [[each.kind, each.name, each.mentions].join('/'), each]),
    )
    if (byKey.size === 0) return false
    const kinds = uniqueBy(byKey.values(), ({ kind }) => kind).map(({ kind }) => kind)
    return this.#renderWhere(({ outlook }) => {
      const held = new Set(kinds.filter((each) => outlook.mayYield({ kind: each })))
      return (
        held.size > 0 &&
        [...byKey.values()].some((each) => held.has(each.kind) && outlook.mayYield(each))
      )
    })
  }

  /** Marks whatever the needs ask for. Returns true if another pass is needed. */
  #meet(needs: readonly Need[]): boolean {
    const named = needs.filter((need) => 'applier' in need)
    const affecting = named.filter(
      ({ applier, reason }) => reason && this.#pairs.get(applier)?.reasons.length === 0,
    )
    for (const { applier, reason = '' } of affecting) this.#givenReasons.set(applier, reason)
    const isDeepened = this.#deepen(
      named.map(({ applier }) => this.#pairs.get(applier)),
      'fetch',
    )
    return (
      this.#search(needs.filter((need) => 'kind' in need)) || isDeepened || affecting.length > 0
    )
  }

  /** The sources and data that appliers name, and that no pass has found. */
  #missing(passes: Sides<Pass>): Query[] {
    const appliers = SIDES.flatMap((side) => [...passes[side].appliers.values()])
    const isNeeded = ({ key, result }: Applier): boolean =>
      result !== undefined || this.#depths.has(key)
    return [
      ...SIDES.flatMap((side) => [...passes[side].lookup.missingSources.values()]),
      ...appliers
        .filter(isNeeded)
        .flatMap(({ inputs, result }) => [...inputs.missing, ...(result?.missing ?? [])]),
    ]
  }

  /** Also looks for what the affected appliers name, so that one further pass can render both. */
  #renderAffected(passes: Sides<Pass>): boolean {
    const isDeepened = this.#deepen(this.#affected, 'fetch')
    return this.#search(this.#missing(passes)) || isDeepened
  }

  /** Renders the appliers whose children, not known yet, may read something that changed. */
  #findReaders({ base, head }: Sides<Pass>): boolean {
    const { changedPaths } = this.#workspace.revisions
    if (changedPaths.length === 0) return false
    const changed = whatChanged({ base: base.lookup.index, head: head.lookup.index }, changedPaths)
    return this.#renderWhere(({ outlook }) => outlook.mayRead(changed))
  }

  #findWhatIsAtStake(): boolean {
    const { objects, appliers, isEverything } = whatIsAtStake(this.#pairs)
    const isWider = isEverything && this.#renderWhere(() => true)
    return this.#meet([...objects, ...appliers.map((applier) => ({ applier }))]) || isWider
  }

  /**
   * Asks for more to be rendered or read, and returns true if there was anything. The steps stop at
   * the first that finds work, since the next pass may make the later steps needless.
   */
  async #widen(passes: Sides<Pass>): Promise<boolean> {
    const pairs = [...this.#pairs.values()]
    const knowsFluxVersion = this.#workspace.fluxVersion || this.#roots.head?.fluxVersion
    const steps = [
      // Sources come first: until they are found, an applier may only seem affected.
      () => this.#search(this.#missing(passes)),
      () => this.#live.askWhoRuns(pairs),
      () => this.#renderAffected(passes),
      () => this.#live.askForReferences(pairs, !knowsFluxVersion),
      () => this.#findReaders(passes),
      () => this.#addMixedStates(passes.head),
      () => this.#findWhatIsAtStake(),
    ]
    for (const step of steps) if (await step()) return true
    return false
  }

  async run(needsOf: NeedsOf): Promise<ClusterState> {
    const [cluster, workspace] = [this.#cluster, this.#workspace]
    this.#roots = await onBothSides(
      async (side) => cluster.entries[side] && initialRoot(cluster.entries[side], workspace),
    )
    for (;;) {
      const passes = await this.#settle()
      this.#pairUp(passes)
      if (await this.#widen(passes)) continue
      const expanded = {
        cluster,
        roots: this.#roots,
        appliers: this.#pairs,
        cycles: passes.head.cycles,
      }
      const state = await finishState(expanded, workspace, this.#facts)
      await allowInterruption()
      if (!this.#meet(await needsOf(state))) return state
    }
  }
}

/** `needsOf` is called again after its needs are rendered, until it asks for nothing new. */
export function expandCluster(
  cluster: Cluster,
  workspace: Workspace,
  facts: TargetFacts = {},
  needsOf: NeedsOf = () => [],
): Promise<ClusterState> {
  return new Expansion(cluster, workspace, facts).run(needsOf)
}
