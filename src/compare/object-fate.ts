import type { AppliedObject } from '../appliers/applied-object.ts'
import type { Occasion, PruneRules } from '../appliers/policy.ts'
import { type Applier, hasFailed } from '../fleet/applier.ts'
import type { ClusterState, Declared } from '../fleet/state.ts'
import { runsAfter } from '../fleet/visit.ts'
import { isNamespace, type KubeObject } from '../manifest/object.ts'
import type { UntouchedReason } from '../plan/codes.ts'
import { errorFinding } from '../plan/finding.ts'
import type { InventoryItem, Target } from '../targets/target.ts'
import type { Entry, Outcome, Subject } from './entry.ts'
import type { ProgressOf } from './progress.ts'
import type { Verdicts } from './verdicts.ts'

/** Why an object is deleted although the two ends of the change do not call for it. */
export type Hazard =
  | { type: 'old-spec' | 'old-files' | 'providers' | 'remediation'; applier: Applier }
  | { type: 'move'; from: Applier; to: Applier; wasShared: boolean }

/** An object is deleted, for good or only for a while. */
export interface Deletion extends Entry {
  /** As it is in the cluster, as far as that is known. */
  current: KubeObject
  follows?: Deletion | undefined
  hazard?: Hazard | undefined
}

export interface Pruned extends Partial<Omit<Outcome, 'entries'>> {
  deletions?: Deletion[]
}

export interface PruneContext {
  state: ClusterState
  target: Target
  verdicts: Verdicts
  progressOf: ProgressOf
}

/** One reconciliation in which an applier no longer wants an object, and prunes it unless its policy keeps it. */
export interface Reconcile {
  policy: { prune: Pick<PruneRules, 'whyKept' | 'whyNotKept'> }
  occasion: Occasion
  /** It happens whatever the order of the controllers. */
  isCertain: boolean
  blocked?: boolean | undefined
  hazard?: Hazard | undefined
  follows?: Deletion
  /** The object as a mixed state has left it, whatever the cluster holds now. */
  finds?: AppliedObject
}

const UNDELETABLE_NAMESPACES = new Set(['default', 'kube-system', 'kube-public'])
const UNDELETABLE = errorFinding(
  'deletion-refused',
  'The API server never deletes this Namespace, so pruning fails and its owner stays unready.',
)

/** The other applier that has the object after the change, and puts its own labels on it. */
function takerOf(
  { state, progressOf }: PruneContext,
  { pair, destination, ref }: Subject,
): Declared | undefined {
  return state.owners('head', destination, ref).find(({ applier, applied, object }) => {
    const isRunning = ['runs', 'doubtful'].includes(progressOf(applier.key).status)
    return (
      applier.key !== pair?.key &&
      isRunning &&
      !applier.policy.apply.whySkipped(applied, object, false)
    )
  })
}

/** A release that has taken an object over does not notice when the other one deletes it, so it may stay deleted. */
export const isBetweenReleases = (hazard: Hazard | undefined): boolean =>
  hazard?.type === 'move' &&
  hazard.from.policy.trigger === 'change' &&
  hazard.to.policy.trigger === 'change' &&
  // Under the same release name, the new one finds itself uninstalled and installs again.
  hazard.from.result?.installation !== hazard.to.result?.installation

/** The old owner spares an object only if the new one has relabelled it first. Helm does not look at those labels. */
function asMove(
  context: PruneContext,
  deletion: Deletion,
  giver: Applier,
  taker: Declared,
): Pruned {
  const { state } = context
  const at = (side: 'base' | 'head') => (key: string) => state.appliers.get(key)?.[side]
  const sparesAdopted =
    giver.policy.prune.hasInventory && taker.applier.policy.apply.replacesOwnerLabels
  if (sparesAdopted && !deletion.follows && runsAfter(giver, taker.applier.key, at('base')))
    return {}
  // A parent applies before it prunes, so it has relabelled the object by the time that it deletes its child.
  const isAbsorbed = deletion.follows?.pair?.key === taker.applier.key && !deletion.follows.hazard
  if (sparesAdopted && isAbsorbed && context.progressOf(giver.key).mixed.length === 0) return {}
  const isGiverFirst =
    !sparesAdopted || (!deletion.follows && runsAfter(taker.applier, giver.key, at('head')))
  const former = state.owners('base', deletion.destination, deletion.ref)
  const wasShared = former.some(({ applier }) => applier.key === taker.applier.key)
  const hazard: Hazard = { type: 'move', from: giver, to: taker.applier, wasShared }
  return {
    deletions: [
      { ...deletion, race: deletion.race || !isGiverFirst || isBetweenReleases(hazard), hazard },
    ],
  }
}

/** What becomes of one object, given the runs that may prune it. The worst of them counts. */
export async function fateOf(
  context: PruneContext,
  subject: Subject,
  held: InventoryItem,
  runs: readonly Reconcile[],
): Promise<Pruned> {
  const found = runs.length > 0 ? await held.current() : undefined
  if (!found) return {}
  const { declared, apiVersion, ref } = held
  const current = found.live ??
    declared?.object ?? { apiVersion, kind: ref.kind, metadata: { name: ref.name } }
  const applied = declared?.applied ?? { object: current }
  const reasons = runs.map(({ policy, occasion, finds }) =>
    finds
      ? policy.prune.whyKept(finds, occasion, undefined)
      : policy.prune.whyKept(applied, occasion, found.live),
  )
  // An object that one run spares leaves the inventory, so no later run deletes it.
  const firstCertain = runs.findIndex(({ isCertain }) => isCertain)
  const possible = runs.filter(
    (_, index) => !reasons[index] && (firstCertain < 0 || index <= firstCertain),
  )
  const run = possible.at(-1)
  const isStillDeclared = context.state.owners('head', subject.destination, ref).length > 0
  if (!run) {
    const reason = reasons.findLast(Boolean) as UntouchedReason
    return isStillDeclared && reason !== 'suspended' ? {} : { untouched: [{ subject, reason }] }
  }

  const owner = subject.appliedBy.at(-1)
  const refusal =
    isNamespace(current) && UNDELETABLE_NAMESPACES.has(ref.name)
      ? {
          ...UNDELETABLE,
          remedy: `Keep the manifest, or first ${declared?.applier.policy.advice.howToKeep ?? `disable pruning in ${owner}`}.`,
        }
      : await held.deletionRefusal?.()
  if (refusal) return { findings: [{ ...refusal, subject }] }

  const explanation =
    found.finding ?? (found.live ? undefined : run.policy.prune.whyNotKept?.(applied))
  const deletion: Deletion = {
    ...subject,
    action: 'deleted',
    cause:
      run.follows?.cause ??
      (declared || hasFailed(subject.pair?.base) ? 'change' : 'existing-drift'),
    fields: [],
    current,
    race: !run.isCertain || reasons.slice(0, runs.indexOf(run)).some(Boolean),
    blocked: run.blocked,
    follows: run.follows,
    hazard: run.hazard,
  }
  const taker = declared && takerOf(context, subject)
  const pruned = taker
    ? asMove(context, deletion, declared.applier, taker)
    : { deletions: [deletion] }
  return {
    ...pruned,
    findings: explanation && pruned.deletions ? [{ ...explanation, subject }] : [],
  }
}
