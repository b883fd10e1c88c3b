import type { AppliedObject } from '../appliers/applied-object.ts'
import type { Occasion, PruneRules } from '../appliers/policy.ts'
import { hasFailed } from '../fleet/applier.ts'
import type { KubeObject } from '../manifest/object.ts'
import type { UntouchedReason } from '../plan/codes.ts'
import { errorFinding, type Finding, warning } from '../plan/finding.ts'
import type { InventoryItem } from '../targets/target.ts'
import type { Deletion, Hazard, PruneContext, Pruned } from './deletion.ts'
import type { Subject } from './entry.ts'
import { unlessAdopted } from './moves.ts'
import { isProtectedByOperator } from './operator-objects.ts'

/** One reconcile in which an applier no longer wants an object, and prunes it unless it is kept. */
export interface Reconcile {
  rules: Pick<PruneRules, 'whyKept' | 'whyNotKept'>
  occasion: Occasion
  /** The reconcile happens in every order that the controllers can take. */
  isCertain: boolean
  blocked?: boolean | undefined
  hazard?: Hazard | undefined
  follows?: Deletion
  /** The object as a mixed state has left it, whatever the cluster holds now. */
  finds?: AppliedObject
}

type PruneDecision =
  | { keptFor: UntouchedReason }
  | { deletedBy: Reconcile; isRace: boolean; mayGetMarkerFirst: boolean }

/** The API server's admission plugin NamespaceLifecycle protects these. */
const UNDELETABLE_NAMESPACES = new Set(['default', 'kube-system', 'kube-public'])

const MAY_BE_ORPHANED = warning(
  'ordering-hazard',
  'This change also marks the object to be kept. If that marker reaches the cluster first, the object is not deleted but kept, and orphaned: nothing owns it any more.',
  {
    remedy:
      'To keep the object for certain, merge the marker alone first. To delete it, leave the marker out.',
  },
)

/** Finds the last reconcile that can delete the object. */
function decide(
  reconciles: readonly Reconcile[],
  applied: AppliedObject,
  live: KubeObject | undefined,
): PruneDecision {
  const reasons = reconciles.map(({ rules, occasion, finds }) =>
    finds ? rules.whyKept(finds, occasion, undefined) : rules.whyKept(applied, occasion, live),
  )
  // An object that one reconcile spares leaves the inventory, so no later reconcile deletes it.
  const firstCertain = reconciles.findIndex(({ isCertain }) => isCertain)
  const reachable = firstCertain < 0 ? reconciles : reconciles.slice(0, firstCertain + 1)
  const index = reachable.findLastIndex((_, each) => !reasons[each])
  const deletedBy = reachable[index]
  if (!deletedBy) return { keptFor: reasons.findLast(Boolean) as UntouchedReason }
  const mayBeSparedEarlier = reasons.slice(0, index).some(Boolean)
  const mayGetMarkerFirst = reconciles
    .slice(0, index)
    .some(({ finds }, each) => finds && reasons[each])
  return { deletedBy, isRace: !deletedBy.isCertain || mayBeSparedEarlier, mayGetMarkerFirst }
}

const isStillDeclared = ({ state }: PruneContext, { destination, ref }: Subject): boolean =>
  state.owners('head', destination, ref).length > 0

function asKept(context: PruneContext, subject: Subject, reason: UntouchedReason): Pruned {
  const hasOtherOwner = isStillDeclared(context, subject) && reason !== 'suspended'
  return hasOtherOwner ? {} : { untouched: [{ subject, reason }] }
}

export const isUndeletable = ({ ref }: Subject): boolean =>
  ref.kind === 'Namespace' && ref.group === '' && UNDELETABLE_NAMESPACES.has(ref.name)

async function whyNotDeletable(
  subject: Subject,
  item: InventoryItem,
): Promise<Finding | undefined> {
  if (!isUndeletable(subject)) return item.deletionRefusal?.()
  const howToKeep =
    item.declared?.applier.policy.advice.howToKeep ??
    `disable pruning in ${subject.appliedBy.at(-1)}`
  return errorFinding(
    'deletion-refused',
    'The API server never deletes this Namespace, so pruning fails and its owner stays unready.',
    { remedy: `Keep the manifest, or first ${howToKeep}.` },
  )
}

/** What becomes of one object of an inventory, in the worst of the reconciles that may prune it. */
export async function fateOf(
  context: PruneContext,
  subject: Subject,
  item: InventoryItem,
  reconciles: readonly Reconcile[],
): Promise<Pruned> {
  const found = reconciles.length > 0 ? await item.current() : undefined
  if (!found) return {}
  const { declared, apiVersion, ref } = item
  const outline = { apiVersion, kind: ref.kind, metadata: { name: ref.name } }
  const current = found.live ?? declared?.object ?? outline
  const applied = declared?.applied ?? { object: current }

  const decision = decide(reconciles, applied, found.live)
  if (declared && isProtectedByOperator(context.state, declared))
    return asKept(context, subject, 'prune-disabled')
  if ('keptFor' in decision) return asKept(context, subject, decision.keptFor)
  const refusal = await whyNotDeletable(subject, item)
  if (refusal) return { findings: [{ ...refusal, subject }] }

  const { rules, blocked, follows, hazard } = decision.deletedBy
  const isDoneByChange = declared !== undefined || hasFailed(subject.pair?.base)
  const deletion = unlessAdopted(context, {
    ...subject,
    action: 'deleted',
    cause: follows?.cause ?? (isDoneByChange ? 'change' : 'existing-drift'),
    fields: [],
    current,
    race: decision.isRace,
    blocked,
    follows,
    hazard,
  })
  if (!deletion) return {}
  const explanation = found.finding ?? (found.live ? undefined : rules.whyNotKept?.(applied))
  const mayBeOrphaned = decision.mayGetMarkerFirst && !isStillDeclared(context, subject)
  const findings = [explanation ?? [], mayBeOrphaned ? MAY_BE_ORPHANED : []].flat()
  return { deletions: [deletion], findings: findings.map((finding) => ({ ...finding, subject })) }
}
