import type { AppliedObject } from '../appliers/applied-object.ts'
import {
  type Applier,
  type ApplierPair,
  hasFailed,
  isPartial,
  latestOf,
  lineageOf,
  sourceOf,
} from '../fleet/applier.ts'
import type { ClusterState } from '../fleet/state.ts'
import { keyOf, refOf } from '../manifest/object.ts'
import { uncheckedFinding } from '../plan/finding.ts'
import { type InventoryItem, isRefused, type Owner } from '../targets/target.ts'
import type { Deletion, PruneContext, Pruned } from './deletion.ts'
import { type Ownership, ownershipOf, type Subject, subjectOf } from './entry.ts'
import { fateOf, type Reconcile } from './object-fate.ts'
import { startsAfresh, targetFor } from './verdicts.ts'

const LEFT_OUT = uncheckedFinding(
  'source-unknown',
  'Nothing that was read builds it any more. It is deleted unless a part that was left out builds it.',
  { remedy: 'Plan with that part to be sure.' },
)
const SUSPENDED: Reconcile['rules'] = { whyKept: () => 'suspended' }

/** A mixed state may add or remove an object's protecting marker before the last reconcile. */
function withMarkersOnTheWay(
  { state, progressOf }: PruneContext,
  { pair, base }: Subject,
  reconciles: Reconcile[],
): Reconcile[] {
  const last = reconciles.at(-1)
  if (!pair || !base || !last) return reconciles
  const isKept = (applied: AppliedObject): boolean =>
    last.rules.whyKept(applied, last.occasion, undefined) !== undefined
  const remarked = progressOf(pair.key).mixed.flatMap((mixed) =>
    state
      .objectsOf(mixed)
      .filter(({ object }) => keyOf(refOf(object)) === keyOf(refOf(base.object)))
      .filter(({ applied }) => !mixed.policy.apply.whySkipped(applied, base.object, false))
      .filter(({ applied }) => isKept(applied) !== isKept(base.applied)),
  )
  return [
    ...reconciles.slice(0, -1),
    ...remarked.map(({ applied }) => ({ ...last, isCertain: false, finds: applied })),
    last,
  ]
}

async function prune(
  context: PruneContext,
  owner: Owner,
  ownership: Ownership,
  reconcilesOf: (item: InventoryItem) => Reconcile[] | Pruned,
): Promise<Pruned[]> {
  const inventory = await targetFor(context.target, ownership.destination).inventory(
    owner,
    context.state,
  )
  return Promise.all(
    inventory.map((item) => {
      const subject = {
        ...ownership,
        ref: item.ref,
        apiVersion: item.apiVersion,
        base: item.declared,
        head: undefined,
      }
      const reconciles = reconcilesOf(item)
      if (Array.isArray(reconciles))
        return fateOf(context, subject, item, withMarkersOnTheWay(context, subject, reconciles))
      return { findings: reconciles.findings?.map((finding) => ({ ...finding, subject })) }
    }),
  )
}

/** The reconcile of the head, if the applier gets as far as pruning. */
function headReconcile(
  { verdicts, progressOf }: PruneContext,
  { key, base, head }: ApplierPair,
): Reconcile | undefined {
  // A removed applier prunes when its parent deletes it (see pruneDeleted). A removed root has no
  // parent, so its objects are pruned here.
  if (!head)
    return base && !base.parent
      ? { rules: base.policy.prune, occasion: 'removed', isCertain: true }
      : undefined
  const { status, isRace } = progressOf(key)
  if (!verdicts.judged.has(key) || status === 'stopped' || status === 'unreached') return undefined
  return {
    rules: status === 'suspended' ? SUSPENDED : head.policy.prune,
    occasion: 'removed',
    isCertain: !isRace,
    blocked: status === 'doubtful',
    hazard: head.isLastRun ? { type: 'old-spec', applier: head } : undefined,
  }
}

/**
 * The uninstall before a release is installed afresh, which runs even if the install then fails.
 */
function uninstallReconcile(
  { verdicts, progressOf }: PruneContext,
  pair: ApplierPair,
): Reconcile | undefined {
  const { key, head } = pair
  const { status, isRace } = progressOf(key)
  if (!head || !startsAfresh(verdicts, pair) || status === 'suspended' || status === 'unreached')
    return undefined
  const installFails =
    hasFailed(head) || verdicts.judged.get(key)?.some(({ verdict }) => isRefused(verdict))
  const isRemediated = verdicts.remediated.has(key)
  return {
    rules: head.policy.prune,
    occasion: 'owner-deleted',
    isCertain: !isRace,
    blocked: status !== 'runs' && !isRemediated && !installFails,
    hazard: isRemediated ? { type: 'remediation', applier: head } : undefined,
  }
}

function hazardOfMix(mixed: Applier): 'old-spec' | 'old-files' | 'providers' {
  if (mixed.policy.trigger === 'change') return 'old-spec'
  if (sourceOf(mixed) === undefined) return 'providers'
  return mixed.mix?.spec === 'head' ? 'old-files' : 'old-spec'
}

function identitiesOf(state: ClusterState, pair: ApplierPair, applier?: Applier): Set<string> {
  const { destination } = latestOf(pair)
  const objects = state.objectsOf(applier)
  return new Set(objects.map(({ object }) => state.identity(destination, refOf(object))))
}

/**
 * The reconciles of an applier's mixed states, each with the identities of the objects it keeps.
 */
function mixedReconciles(
  { state, progressOf }: PruneContext,
  pair: ApplierPair,
): { reconcile: Reconcile; keeps: Set<string> }[] {
  const { mixed, isMixedCertain } = progressOf(pair.key)
  return mixed.map((applier) => {
    const origin = lineageOf(applier).findLast(({ isHandedDown }) => !isHandedDown) ?? applier
    const reconcile: Reconcile = {
      rules: applier.policy.prune,
      occasion: 'removed',
      isCertain: isMixedCertain && applier.mix?.spec === 'base',
      hazard: {
        type: hazardOfMix(origin),
        applier: latestOf(state.appliers.get(origin.key) ?? pair),
      },
    }
    return { reconcile, keeps: identitiesOf(state, pair, applier) }
  })
}

/** What an affected applier prunes, on any way from the base to the head. */
export async function pruneAffected(context: PruneContext, pair: ApplierPair): Promise<Pruned[]> {
  const { state } = context
  const { base, head } = pair
  const latest = latestOf(pair)
  // With another kubeConfig, the objects stay behind in the old cluster.
  if (base && base.destination !== latest.destination) {
    const subjects = state.objectsOf(base).map((declared) => subjectOf(pair, declared, undefined))
    return [{ untouched: subjects.map((subject) => ({ subject, reason: 'orphaned' })) }]
  }
  const onTheWay = mixedReconciles(context, pair)
  const uninstall = uninstallReconcile(context, pair)
  const byHead = uninstall ? undefined : headReconcile(context, pair)
  if (!uninstall && !byHead && onTheWay.length === 0) return []
  const inHead = identitiesOf(state, pair, head)
  const hasOtherGaps = base?.result?.unread.length !== head?.result?.unread.length

  return prune(context, { ...latest, pair }, ownershipOf(pair, latest), ({ ref, declared }) => {
    const identity = state.identity(latest.destination, ref)
    const last = uninstall ?? (inHead.has(identity) ? undefined : byHead)
    const mayBeInUnreadPart = isPartial(head) && (!declared || hasOtherGaps)
    if (last && mayBeInUnreadPart) return { findings: declared ? [LEFT_OUT] : [] }
    // An early deletion is no hazard if the head deletes the object anyway, or Git never had it.
    const isIntended =
      !declared || (last && !last.rules.whyKept(declared.applied, last.occasion, undefined))
    const earlier = onTheWay
      .filter(({ keeps }) => !keeps.has(identity))
      .map(({ reconcile }) => (isIntended ? { ...reconcile, hazard: undefined } : reconcile))
    return last ? [...earlier, last] : earlier
  })
}

/** What is deleted along with an applier. The spec that the applier has in the cluster decides. */
export function pruneDeleted(
  context: PruneContext,
  deletion: Deletion,
  owner: Owner,
  ownership: Ownership,
): Promise<Pruned[]> {
  const { race, blocked, hazard } = deletion
  const reconcile: Reconcile = {
    rules: owner.policy.prune,
    occasion: 'owner-deleted',
    isCertain: !race,
    blocked,
    hazard,
    follows: deletion,
  }
  return prune(context, owner, ownership, () => [reconcile])
}
