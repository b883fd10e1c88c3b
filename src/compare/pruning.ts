import type { ApplyPolicy, Occasion } from '../appliers/kind.ts'
import {
  type Applier,
  type ApplierPair,
  hasFailed,
  isPartial,
  latestOf,
  lineageOf,
  sourceOf,
} from '../fleet/applier.ts'
import type { ClusterState, Declared } from '../fleet/state.ts'
import { runsAfter } from '../fleet/visit.ts'
import { isNamespace, type KubeObject, refOf } from '../manifest/object.ts'
import type { UntouchedReason } from '../plan/codes.ts'
import { errorFinding, uncheckedFinding } from '../plan/finding.ts'
import { type Held, isRefused, type Owner, type Target } from '../targets/target.ts'
import { type Entry, type Outcome, type Ownership, ownershipOf, type Subject, subjectOf } from './entry.ts'
import type { ProgressOf } from './progress.ts'
import { startsAfresh, targetFor, type Verdicts } from './verdicts.ts'

/** Why an object is deleted although the two ends of the change do not call for it. */
export type Hazard =
  | { type: 'old-spec' | 'old-files' | 'providers' | 'remediation'; applier: Applier }
  | { type: 'move'; from: Applier; to: Applier }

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
interface Run {
  policy: Pick<ApplyPolicy, 'whyKept' | 'whyNotKept'>
  occasion: Occasion
  /** It happens whatever the order of the controllers. */
  isCertain: boolean
  blocked?: boolean | undefined
  hazard?: Hazard | undefined
  follows?: Deletion
}

const UNDELETABLE_NAMESPACES = new Set(['default', 'kube-system', 'kube-public'])
const UNDELETABLE = errorFinding(
  'deletion-refused',
  'The API server never deletes this Namespace, so pruning fails and its owner stays unready.',
)
const LEFT_OUT = uncheckedFinding(
  'source-unknown',
  'Nothing that was read builds it any more. It is deleted unless a part that was left out builds it.',
  { remedy: 'Plan with that part to be sure.' },
)
const SUSPENDED: Run['policy'] = { whyKept: () => 'suspended' }

/** The other applier that has the object after the change, and puts its own labels on it. */
function takerOf({ state, progressOf }: PruneContext, { pair, destination, ref }: Subject): Declared | undefined {
  return state.owners('head', destination, ref).find(({ applier, applied, object }) => {
    const isRunning = ['runs', 'doubtful'].includes(progressOf(applier.key).status)
    return applier.key !== pair?.key && isRunning && !applier.policy.whySkipped(applied, object, false)
  })
}

/** A release that has taken an object over does not notice when the other one deletes it, so it may stay deleted. */
export const isBetweenReleases = (hazard: Hazard | undefined): boolean =>
  hazard?.type === 'move' &&
  !hazard.from.policy.correctsDrift &&
  !hazard.to.policy.correctsDrift &&
  // Under the same release name, the new one finds itself uninstalled and installs again.
  hazard.from.result?.installation !== hazard.to.result?.installation

/** The old owner spares an object only if the new one has relabelled it first. Helm does not look at those labels. */
function asMove(context: PruneContext, deletion: Deletion, giver: Applier, taker: Declared): Pruned {
  const { state } = context
  const at = (side: 'base' | 'head') => (key: string) => state.appliers.get(key)?.[side]
  const sparesAdopted = giver.policy.hasInventory && taker.applier.policy.correctsDrift
  if (sparesAdopted && !deletion.follows && runsAfter(giver, taker.applier.key, at('base'))) return {}
  // A parent applies before it prunes, so it has relabelled the object by the time that it deletes its child.
  const isAbsorbed = deletion.follows?.pair?.key === taker.applier.key && !deletion.follows.hazard
  if (sparesAdopted && isAbsorbed && context.progressOf(giver.key).mixed.length === 0) return {}
  const isGiverFirst = !sparesAdopted || (!deletion.follows && runsAfter(taker.applier, giver.key, at('head')))
  const hazard: Hazard = { type: 'move', from: giver, to: taker.applier }
  return { deletions: [{ ...deletion, race: deletion.race || !isGiverFirst || isBetweenReleases(hazard), hazard }] }
}

/** What becomes of one object, given the runs that may prune it. The worst of them counts. */
async function fateOf(context: PruneContext, subject: Subject, held: Held, runs: readonly Run[]): Promise<Pruned> {
  const found = runs.length > 0 ? await held.current() : undefined
  if (!found) return {}
  const { declared, apiVersion, ref } = held
  const current = found.live ?? declared?.object ?? { apiVersion, kind: ref.kind, metadata: { name: ref.name } }
  const applied = declared?.applied ?? { object: current }
  const reasons = runs.map(({ policy, occasion }) => policy.whyKept(applied, occasion, found.live))
  // An object that one run spares leaves the inventory, so no later run deletes it.
  const firstCertain = runs.findIndex(({ isCertain }) => isCertain)
  const possible = runs.filter((_, index) => !reasons[index] && (firstCertain < 0 || index <= firstCertain))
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
          remedy: `Keep the manifest, or first ${declared?.applier.policy.howToKeep ?? `disable pruning in ${owner}`}.`,
        }
      : await held.deletionRefusal?.()
  if (refusal) return { findings: [{ ...refusal, subject }] }

  const explanation = found.finding ?? (found.live ? undefined : run.policy.whyNotKept?.(applied))
  const deletion: Deletion = {
    ...subject,
    action: 'deleted',
    cause: run.follows?.cause ?? (declared || hasFailed(subject.pair?.base) ? 'change' : 'existing-drift'),
    fields: [],
    current,
    race: !run.isCertain || reasons.slice(0, runs.indexOf(run)).some(Boolean),
    blocked: run.blocked,
    follows: run.follows,
    hazard: run.hazard,
  }
  const taker = declared && takerOf(context, subject)
  const pruned = taker ? asMove(context, deletion, declared.applier, taker) : { deletions: [deletion] }
  return { ...pruned, findings: explanation && pruned.deletions ? [{ ...explanation, subject }] : [] }
}

async function prune(
  context: PruneContext,
  owner: Owner,
  ownership: Ownership,
  runsOf: (held: Held) => Run[] | Pruned,
): Promise<Pruned[]> {
  const inventory = await targetFor(context.target, ownership.destination).inventory(owner, context.state)
  return Promise.all(
    inventory.map((held) => {
      const subject = { ...ownership, ref: held.ref, apiVersion: held.apiVersion, base: held.declared, head: undefined }
      const runs = runsOf(held)
      if (Array.isArray(runs)) return fateOf(context, subject, held, runs)
      return { findings: runs.findings?.map((finding) => ({ ...finding, subject })) }
    }),
  )
}

/** The run by the head, if it gets as far as pruning. */
function headRun({ verdicts, progressOf }: PruneContext, { key, base, head }: ApplierPair): Run | undefined {
  // A removed applier prunes when its parent deletes it (see pruneDeleted). A root has no parent, so it is pruned here.
  if (!head) return base && !base.parent ? { policy: base.policy, occasion: 'removed', isCertain: true } : undefined
  const { status, isRace } = progressOf(key)
  if (!verdicts.judged.has(key) || status === 'stopped' || status === 'unreached') return undefined
  return {
    policy: status === 'suspended' ? SUSPENDED : head.policy,
    occasion: 'removed',
    isCertain: !isRace,
    blocked: status === 'doubtful',
    hazard: head.isLastRun ? { type: 'old-spec', applier: head } : undefined,
  }
}

/** The uninstall that comes before a release is installed afresh. It does not wait to see whether the install works. */
function reinstallRun({ verdicts, progressOf }: PruneContext, pair: ApplierPair): Run | undefined {
  const { key, head } = pair
  const { status, isRace } = progressOf(key)
  if (!head || !startsAfresh(verdicts, pair) || status === 'suspended' || status === 'unreached') return undefined
  const installFails = hasFailed(head) || verdicts.judged.get(key)?.some(({ verdict }) => isRefused(verdict))
  const isRemediated = verdicts.remediated.has(key)
  return {
    policy: head.policy,
    occasion: 'owner-deleted',
    isCertain: !isRace,
    blocked: status !== 'runs' && !isRemediated && !installFails,
    hazard: isRemediated ? { type: 'remediation', applier: head } : undefined,
  }
}

function hazardOfMix(mixed: Applier): 'old-spec' | 'old-files' | 'providers' {
  if (!mixed.policy.correctsDrift) return 'old-spec'
  if (sourceOf(mixed) === undefined) return 'providers'
  return mixed.mix?.spec === 'head' ? 'old-files' : 'old-spec'
}

/** What an affected applier prunes, on any way from the base to the head. */
export async function pruneAffected(context: PruneContext, pair: ApplierPair): Promise<Pruned[]> {
  const { state, progressOf } = context
  const { base, head } = pair
  const latest = latestOf(pair)
  // With another kubeConfig, the objects stay behind in the old cluster.
  if (base && base.destination !== latest.destination) {
    const subjects = state.objectsOf(base).map((declared) => subjectOf(pair, declared, undefined))
    return [{ untouched: subjects.map((subject) => ({ subject, reason: 'orphaned' })) }]
  }
  const identitiesOf = (applier: Applier | undefined): Set<string> =>
    new Set(state.objectsOf(applier).map(({ object }) => state.identity(latest.destination, refOf(object))))
  const { mixed, isMixedCertain } = progressOf(pair.key)
  const mixedRuns = mixed.map((applier) => {
    const origin = lineageOf(applier).findLast(({ isHandedDown }) => !isHandedDown) ?? applier
    const hazard: Hazard = { type: hazardOfMix(origin), applier: latestOf(state.appliers.get(origin.key) ?? pair) }
    const run: Run = {
      policy: applier.policy,
      occasion: 'removed',
      isCertain: isMixedCertain && applier.mix?.spec === 'base',
      hazard,
    }
    return { run, keeps: identitiesOf(applier) }
  })
  const reinstall = reinstallRun(context, pair)
  const byHead = reinstall ? undefined : headRun(context, pair)
  if (!reinstall && !byHead && mixedRuns.length === 0) return []
  const inHead = identitiesOf(head)

  return prune(context, { ...latest, pair }, ownershipOf(pair, latest), (held) => {
    const identity = state.identity(latest.destination, held.ref)
    const last = reinstall ?? (inHead.has(identity) ? undefined : byHead)
    const isLeftOut = isPartial(head) && (!held.declared || base?.result?.unread.length !== head?.result?.unread.length)
    if (last && isLeftOut) return { findings: held.declared ? [LEFT_OUT] : [] }
    const before = mixedRuns.filter(({ keeps }) => !keeps.has(identity)).map(({ run }) => run)
    const isIntended = last && held.declared && !last.policy.whyKept(held.declared.applied, last.occasion, undefined)
    return [
      ...before.map((run) => (isIntended || !held.declared ? { ...run, hazard: undefined } : run)),
      ...(last ? [last] : []),
    ]
  })
}

/** What an applier takes along when it is itself deleted. Its spec in the cluster decides. */
export function pruneDeleted(
  context: PruneContext,
  deletion: Deletion,
  owner: Owner,
  ownership: Ownership,
): Promise<Pruned[]> {
  const { race, blocked, hazard } = deletion
  const run: Run = {
    policy: owner.policy,
    occasion: 'owner-deleted',
    isCertain: !race,
    blocked,
    hazard,
    follows: deletion,
  }
  return prune(context, owner, ownership, () => [run])
}
