import type { Api } from '../cluster/api.ts'
import type { Comparison } from '../compare/compare.ts'
import {
  type Applier,
  type ApplierPair,
  awaitedBy,
  hasErrors,
  sourceOf,
  whereIs,
} from '../fleet/applier.ts'
import type { ClusterState } from '../fleet/state.ts'
import { Ancestry } from '../git/ancestry.ts'
import { uniqueBy } from '../lib/collections.ts'
import { isSuspended } from '../manifest/flux.ts'
import { at } from '../manifest/json.ts'
import { idOf, type KubeObject, refOf } from '../manifest/object.ts'
import { type Finding, warning } from '../plan/finding.ts'
import { readsAnyOf, sourceIdOf, sourcesFollowingCheckout } from './checkout-sources.ts'
import { isInOwnCluster } from './expectations.ts'
import { describeFailure, describeSourceFailure } from './messages.ts'
import { LiveReader } from './reader.ts'
import { appliedCommit, readinessOf, WAITS_FOR_DEPENDENCY } from './status.ts'

/** Something that is wrong with an applier in the cluster. */
interface Trouble {
  finding: Finding
  holdsItself: boolean
  /** A suspended applier stays ready, so it holds up only dependents on the same source. */
  holdsDependents: 'all' | 'same-source' | 'none'
}

interface LiveApplier {
  pair: ApplierPair
  applier: Applier
  live: KubeObject
}

/** After these failures Flux has applied the objects all the same. */
const FAILS_AFTER_APPLYING = ['HealthCheckFailed', 'PruneFailed']

const ORDINARY_WAIT_MILLISECONDS = 5 * 60_000

class LiveInspection {
  readonly #state: ClusterState
  readonly #reader: LiveReader
  readonly #ancestry: Ancestry
  readonly #checkoutSources: ReadonlySet<string | undefined>

  constructor(state: ClusterState, api: Api) {
    const { vault, revisions, offline } = state.workspace
    this.#state = state
    this.#reader = new LiveReader(api, vault)
    this.#ancestry = new Ancestry(revisions.git, revisions.commits, offline)
    this.#checkoutSources = sourcesFollowingCheckout(state)
  }

  /** What Git says of an object's suspension, on one side. Undefined if Git is silent. */
  #suspensionInGit(side: 'base' | 'head', object: KubeObject): unknown {
    const [declared] = this.#state.owners(side, undefined, refOf(object))
    return at(declared?.object, 'spec', 'suspend')
  }

  #isSuspendedByHand(object: KubeObject): boolean {
    return (
      this.#suspensionInGit('head', object) === undefined &&
      this.#suspensionInGit('base', object) !== true
    )
  }

  #suspension({ pair, applier, live }: LiveApplier): Trouble | undefined {
    if (!applier.kind.policy(live, applier.settings).suspended) return undefined
    if (pair.base?.policy.suspended || applier.policy.suspended) return undefined
    if (!this.#isSuspendedByHand(applier.object)) return undefined
    const message =
      'It is suspended in the cluster, though not in Git. Flux applies nothing for it, so its objects may have drifted.'
    const details = { ...whereIs(applier), remedy: 'Resume it with "flux resume".' }
    const finding = warning('suspended-in-cluster', message, details)
    return { finding, holdsItself: true, holdsDependents: 'same-source' }
  }

  #missedSuspension({ applier, live }: LiveApplier): Trouble | undefined {
    const isSuspendedInGit = (['base', 'head'] as const).every(
      (side) => this.#suspensionInGit(side, applier.object) === true,
    )
    if (!isSuspendedInGit || isSuspended(live)) return undefined
    const message =
      'Git suspends it, but that suspension has not reached the cluster, so Flux still acts on it.'
    const details = { ...whereIs(applier, 'suspend'), remedy: 'Stop it with "flux suspend".' }
    const finding = warning('behind', message, details)
    return { finding, holdsItself: false, holdsDependents: 'none' }
  }

  #failure({ pair, applier, live }: LiveApplier): Trouble | undefined {
    const readiness = readinessOf(live)
    if (readiness.is !== 'failing' || applier.policy.suspended) return undefined
    const waits = readiness.reason === WAITS_FOR_DEPENDENCY
    // After each commit, dependents wait for a while. A dependency that fails has its own warning.
    const isOrdinaryWait =
      readiness.message.includes('revision is not up to date') ||
      (readiness.message.includes('is not ready') &&
        Date.now() - readiness.since < ORDINARY_WAIT_MILLISECONDS)
    if (waits && isOrdinaryWait) return undefined
    const why = describeFailure(readiness, pair.base ?? applier, live, this.#state.workspace.vault)
    const message = `It is not ready in the cluster. ${why}`
    const isFixed = hasErrors(pair.base) && !hasErrors(applier)
    const triesAgain =
      isFixed ||
      FAILS_AFTER_APPLYING.includes(readiness.reason) ||
      (applier.policy.trigger === 'change' && !waits)
    return {
      finding: warning('not-ready', message, whereIs(applier)),
      holdsItself: !triesAgain,
      holdsDependents: isFixed ? 'none' : 'all',
    }
  }

  async #sourceTrouble({ applier, live }: LiveApplier): Promise<Trouble | undefined> {
    const source = await this.#reader.sourceOf(live)
    if (!source) return undefined
    const id = idOf(refOf(source))
    // A release can still be upgraded with the chart that it has.
    const holds = { holdsItself: this.#followsCheckout(applier), holdsDependents: 'none' } as const
    if (isSuspended(source) && this.#isSuspendedByHand(source)) {
      const message = 'It is suspended in the cluster, though not in Git, so it fetches nothing.'
      const remedy = 'Resume it with "flux resume source".'
      return { finding: warning('suspended-in-cluster', message, { id, remedy }), ...holds }
    }
    const readiness = readinessOf(source)
    if (readiness.is !== 'failing' || isSuspended(source)) return undefined
    const message = `It is not ready in the cluster. ${describeSourceFailure(readiness, applier)}`
    return { finding: warning('not-ready', message, { id }), ...holds }
  }

  #followsCheckout(applier: Applier): boolean {
    return this.#checkoutSources.has(sourceIdOf(applier))
  }

  /** Outside a drift report, lagging matters only if the missing commits concern the applier. */
  async #lag({ pair, applier, live }: LiveApplier): Promise<Trouble | undefined> {
    const commit = appliedCommit(live)
    if (!commit || !pair.base || pair.base.policy.suspended || !this.#followsCheckout(applier))
      return undefined
    const { all } = this.#state.workspace
    const isKnown = await this.#ancestry.isKnown(commit)
    const isBehind =
      isKnown &&
      (await this.#ancestry.isBeforeBase(commit)) &&
      (all || readsAnyOf(pair.base, await this.#ancestry.pathsChangedSince(commit)))
    if (!isBehind && (isKnown || !all)) return undefined
    const which = isKnown ? 'is older than the base' : 'is neither in this clone nor at its origin'
    const message = `Flux last applied ${commit.slice(0, 7)}, which ${which}.`
    const remedy = 'If that lasts, look at its source with "flux get sources all".'
    const finding = warning('behind', message, { ...whereIs(applier), remedy })
    return { finding, holdsItself: true, holdsDependents: 'none' }
  }

  async troubleOf(pair: ApplierPair): Promise<Trouble | undefined> {
    const applier = pair.head
    if (!applier || !isInOwnCluster(applier)) return undefined
    const live = await this.#reader.copyOf(applier.object)
    if (typeof live !== 'object') return undefined
    const found = { pair, applier, live }
    return (
      this.#suspension(found) ??
      this.#missedSuspension(found) ??
      this.#failure(found) ??
      (await this.#sourceTrouble(found)) ??
      this.#lag(found)
    )
  }
}

/**
 * Warns of appliers that Flux does not run as Git says, and marks the changes that they hold up.
 */
export async function withLiveState(
  state: ClusterState,
  comparison: Comparison,
  api: Api,
): Promise<Comparison> {
  const headOf = (key: string): Applier | undefined => state.appliers.get(key)?.head
  const affected = state.affected.flatMap(({ head }) => head ?? [])
  const keys = new Set([...affected.map(({ key }) => key), ...awaitedBy(affected, headOf)])
  const inspection = new LiveInspection(state, api)
  const troubles = new Map<string, Trouble | undefined>()
  await Promise.all(
    [...keys].map(async (key) => {
      const pair = state.appliers.get(key)
      troubles.set(key, pair && (await inspection.troubleOf(pair)))
    }),
  )

  const holdsUp = (key: string, dependent: Applier): boolean => {
    const [holds, dependency] = [troubles.get(key)?.holdsDependents, headOf(key)]
    const source = dependency && sourceOf(dependency)
    return (
      holds === 'all' || (holds === 'same-source' && !!source && source === sourceOf(dependent))
    )
  }
  const edited = new Set(comparison.entries.map(({ ref }) => idOf(ref)))
  const isHeld = (applier: Applier | undefined): boolean => {
    if (!applier) return false
    return (
      troubles.get(applier.key)?.holdsItself === true ||
      [...awaitedBy([applier], headOf)].some((key) => holdsUp(key, applier)) ||
      (edited.has(applier.id) && isHeld(applier.parent))
    )
  }
  const held = new Set(affected.filter(isHeld).map(({ key }) => key))
  const findings = [...keys].flatMap((key) => troubles.get(key)?.finding ?? [])
  return {
    ...comparison,
    entries: comparison.entries.map((entry) =>
      held.has(entry.pair?.key ?? '') ? { ...entry, blocked: true } : entry,
    ),
    findings: [...comparison.findings, ...uniqueBy(findings, (each) => JSON.stringify(each))],
  }
}
