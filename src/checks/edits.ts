import type { Entry, Outcome, SubjectFinding } from '../compare/entry.ts'
import { type ApplierPair, hasFailed, isPartial, lineageOf } from '../fleet/applier.ts'
import type { ClusterState, Declared } from '../fleet/state.ts'
import { groupBy } from '../lib/collections.ts'
import { indexBy } from '../lib/index-by.ts'
import { cached } from '../lib/memo.ts'
import { isEqual } from '../manifest/json.ts'
import { refOf } from '../manifest/object.ts'
import type { ObjectPair } from '../targets/target.ts'

const edits = new WeakMap<ClusterState, ObjectPair[]>()

/** Where the base does not build, nothing shows what is new. */
export function hasKnownBase(state: ClusterState, { base, head }: ApplierPair): boolean {
  const ancestors = lineageOf(head).map(({ key }) => state.appliers.get(key)?.base)
  return !ancestors.some(hasFailed) && !isPartial(base)
}

/** Whether an applier will act, and both of its revisions were rendered in full. */
export function isJudgeable(state: ClusterState, pair: ApplierPair): boolean {
  const { head } = pair
  if (!head?.result || head.policy.suspended) return false
  return !hasFailed(head) && !isPartial(head) && hasKnownBase(state, pair)
}

/** The objects that the change adds or alters, and that their appliers will apply. */
export function editsIn(state: ClusterState): ObjectPair[] {
  const ofPair = (pair: ApplierPair): ObjectPair[] =>
    state.objectsOf(pair.head).flatMap((head) => {
      const { applier, applied, object } = head
      const owners = state.owners('base', applier.destination, refOf(object))
      const base = owners.find((owner) => owner.applier.key === pair.key) ?? owners[0]
      const isApplied =
        !applied.refusal && !applier.policy.apply.whySkipped(applied, base?.object, false)
      return isApplied && !isEqual(base?.object, object) ? [{ pair, base, head }] : []
    })
  return cached(edits, state, () =>
    state.affected
      .filter((pair) => !pair.head?.policy.suspended && hasKnownBase(state, pair))
      .flatMap(ofPair),
  )
}

const entries = new WeakMap<Outcome, Map<Declared | undefined, Entry[]>>()
const findings = new WeakMap<Outcome, Map<Declared | undefined, SubjectFinding[]>>()

export function entryOf(outcome: Outcome, declared: Declared): Entry | undefined {
  const index = () => indexBy(outcome.entries, ({ base, head }) => [base, head])
  return cached(entries, outcome, index).get(declared)?.[0]
}

export function findingsAbout(outcome: Outcome, declared: Declared): SubjectFinding[] {
  const index = () => groupBy(outcome.findings, ({ subject }) => subject?.head)
  return cached(findings, outcome, index).get(declared) ?? []
}

/** The objects of affected appliers that the head no longer declares anywhere. */
export function removalsIn(state: ClusterState): Declared[] {
  return state.affected
    .flatMap(({ base }) => state.objectsOf(base))
    .filter(
      ({ applier, object }) =>
        state.owners('head', applier.destination, refOf(object)).length === 0,
    )
}

/**
 * A plain overlay shows one part of a cluster, and a remote cluster may have its own repository.
 */
export const seesWholeCluster = ({ cluster }: ClusterState, { applier }: Declared): boolean =>
  cluster.flavour === 'flux' && applier.destination === undefined

/** A server has refused the object already, and that says more than a check can. */
export const hasError = (outcome: Outcome, declared: Declared): boolean =>
  findingsAbout(outcome, declared).some(({ level }) => level === 'errors')
