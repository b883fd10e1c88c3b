import type { Comparison } from '../compare/compare.ts'
import type { Entry } from '../compare/entry.ts'
import {
  type Applier,
  type ApplierPair,
  applierKey,
  dependenciesOf,
  latestOf,
} from '../fleet/applier.ts'
import type { ClusterState, Declared } from '../fleet/state.ts'
import { groupBy } from '../lib/collections.ts'
import { bothSides, type Sides } from '../lib/sides.ts'
import { referenceIn, variableRefsOf } from '../manifest/flux.ts'
import { fluxReferencesOf } from '../manifest/flux-references.ts'
import { at, isEqual, listAt } from '../manifest/json.ts'
import { idOf } from '../manifest/object.ts'
import { declaredById, sourceIdOf, sourcesFollowingCheckout } from './checkout-sources.ts'

/** An object that an applier needs, and that the change edits: its own, a source, or its values. */
export interface Prerequisite {
  id: string
  base: Declared | undefined
  head: Declared
  /** A ConfigMap or Secret, which Flux may read again only at the applier's next interval. */
  isData: boolean
}

/** Whether the cluster may be asked for an applier. An overlay is no object of a cluster. */
export const isInOwnCluster = ({ home, object }: Applier): boolean =>
  home === undefined && object.apiVersion !== ''

/** Helm deletes most hooks, and Kubernetes deletes a Job that has a time to live. */
const isShortLived = ({ applied, object }: Declared): boolean =>
  applied.hook !== undefined || at(object, 'spec', 'ttlSecondsAfterFinished') !== undefined

function inputIdsOf({ object }: Applier): string[] {
  // An optional reference is read too, but fluxReferencesOf leaves it out.
  const optional = [
    ...variableRefsOf(object),
    ...listAt(object, 'spec', 'valuesFrom').map((each) => referenceIn(object, each)),
  ]
  const required = fluxReferencesOf(object).filter(({ role }) => role !== 'dependsOn')
  return [...new Set([...required.map(({ ref }) => ref), ...optional].map(idOf))]
}

/** What a plan leads us to expect of one cluster once Flux has applied the head. */
export class Expectations {
  readonly state: ClusterState
  readonly #checkoutSources: ReadonlySet<string | undefined>
  readonly #comparison: Comparison
  readonly #deletions: Map<string, Entry>
  readonly #declared: Sides<Map<string, Declared>>
  readonly #entries: Map<string | undefined, Entry[]>

  readonly #unreleased: ReadonlySet<string>

  /** `unreleased` holds the ids of the appliers whose change waits for a tag, not for the merge. */
  constructor(state: ClusterState, comparison: Comparison, unreleased: ReadonlySet<string>) {
    this.#unreleased = unreleased
    this.state = state
    this.#checkoutSources = sourcesFollowingCheckout(state)
    this.#comparison = comparison
    this.#declared = bothSides((side) => declaredById(state, side))
    const deletions = comparison.entries.filter(({ action }) => action === 'deleted')
    this.#deletions = new Map(
      deletions.map((each) => [applierKey(each.destination, each.ref), each]),
    )
    this.#entries = groupBy(
      comparison.entries.filter((entry) => this.#isCertain(entry)),
      ({ pair }) => pair?.key,
    )
  }

  /** An object that the head declares may come back after its deletion. */
  #isCertain({ race, action, head, destination, ref }: Entry): boolean {
    if (race) return false
    if (action === 'deleted') return this.state.owners('head', destination, ref).length === 0
    return head !== undefined && !isShortLived(head)
  }

  /** Whether the applier's source moves with the checkout's branch. */
  followsCheckout(applier: Applier): boolean {
    return this.#checkoutSources.has(sourceIdOf(applier))
  }

  /** The changes that an applier makes in every order that the controllers can take. */
  entriesOf({ key }: ApplierPair): readonly Entry[] {
    return this.#entries.get(key) ?? []
  }

  /** The entry by which the plan deletes an applier, for certain or not. */
  deletionOf({ key }: ApplierPair): Entry | undefined {
    return this.#deletions.get(key)
  }

  /** Whether the plan says that a suspension keeps edits from the applier's objects. */
  hasSuspendedEdits({ key }: ApplierPair): boolean {
    return this.#comparison.untouched.some(
      ({ subject, reason }) => reason === 'suspended' && subject.pair?.key === key,
    )
  }

  /** Whether the change does nothing to an applier but suspend it. */
  isOnlySuspended(pair: ApplierPair): boolean {
    const hasEdits = this.#comparison.entries.some((entry) => entry.pair?.key === pair.key)
    const suspends = pair.head?.policy.suspended === true || pair.head?.isLastRun === true
    return suspends && !hasEdits && !this.hasSuspendedEdits(pair)
  }

  /** The appliers that put the sources, variables or values of this one into the cluster. */
  feedersOf(applier: Applier): Applier[] {
    return inputIdsOf(applier).flatMap((id) => this.#declared.head.get(id)?.applier ?? [])
  }

  prerequisitesOf(applier: Applier): Prerequisite[] {
    return [applier.id, ...inputIdsOf(applier)].flatMap((id) => {
      const [base, head] = [this.#declared.base.get(id), this.#declared.head.get(id)]
      if (!head || head.applier.key === applier.key || isEqual(base?.object, head.object)) return []
      return [{ id, base, head, isData: /^(ConfigMap|Secret)\//.test(id) }]
    })
  }

  /** The appliers that the change affects, or that lose or gain objects by it. */
  get affected(): ApplierPair[] {
    return [...this.state.appliers.values()]
      .filter((pair) => pair.reasons.length > 0 || this.deletionOf(pair) !== undefined)
      .filter((pair) => !this.#unreleased.has(latestOf(pair).id))
  }

  /** The other appliers that wait for an affected one, and so stop if it does. */
  get dependents(): ApplierPair[] {
    const pairs = [...this.state.appliers.values()]
    const affected = new Set(this.affected.map(({ key }) => key))
    const reached = new Set(affected)
    for (const key of reached)
      for (const pair of pairs) if (dependenciesOf(pair.head).includes(key)) reached.add(pair.key)
    return pairs.filter(({ key }) => reached.has(key) && !affected.has(key))
  }
}
