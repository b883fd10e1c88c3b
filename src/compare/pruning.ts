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
import { keyOf, refOf } from '../manifest/object.ts'
import { uncheckedFinding } from '../plan/finding.ts'
import { type InventoryItem, isRefused, type Owner } from '../targets/target.ts'
import { type Ownership, ownershipOf, type Subject, subjectOf } from './entry.ts'
import {
  type Deletion,
  fateOf,
  type Hazard,
  type PruneContext,
  type Pruned,
  type Reconcile,
} from './object-fate.ts'
import { startsAfresh, targetFor } from './verdicts.ts'

const LEFT_OUT = uncheckedFinding(
  'source-unknown',
  'Nothing that was read builds it any more. It is deleted unless a part that was left out builds it.',
  { remedy: 'Plan with that part to be sure.' },
)
const SUSPENDED: Reconcile['policy'] = { prune: { whyKept: () => 'suspended' } }

/** A mixed state may add or remove an object's protecting marker just before the last run looks at it. */
function withMarkersOnTheWay(
  { state, progressOf }: PruneContext,
  { pair, base }: Subject,
  runs: Reconcile[],
): Reconcile[] {
  const last = runs.at(-1)
  if (!pair || !base || !last) return runs
  const isKept = (applied: AppliedObject): boolean =>
    last.policy.prune.whyKept(applied, last.occasion, undefined) !== undefined
  const remarked = progressOf(pair.key).mixed.flatMap((mixed) =>
    state
      .objectsOf(mixed)
      .filter(({ object }) => keyOf(refOf(object)) === keyOf(refOf(base.object)))
      .filter(({ applied }) => !mixed.policy.apply.whySkipped(applied, base.object, false))
      .filter(({ applied }) => isKept(applied) !== isKept(base.applied)),
  )
  return [
    ...runs.slice(0, -1),
    ...remarked.map(({ applied }) => ({ ...last, isCertain: false, finds: applied })),
    last,
  ]
}

async function prune(
  context: PruneContext,
  owner: Owner,
  ownership: Ownership,
  runsOf: (held: InventoryItem) => Reconcile[] | Pruned,
): Promise<Pruned[]> {
  const inventory = await targetFor(context.target, ownership.destination).inventory(
    owner,
    context.state,
  )
  return Promise.all(
    inventory.map((held) => {
      const subject = {
        ...ownership,
        ref: held.ref,
        apiVersion: held.apiVersion,
        base: held.declared,
        head: undefined,
      }
      const runs = runsOf(held)
      if (Array.isArray(runs))
        return fateOf(context, subject, held, withMarkersOnTheWay(context, subject, runs))
      return { findings: runs.findings?.map((finding) => ({ ...finding, subject })) }
    }),
  )
}

/** The run by the head, if it gets as far as pruning. */
function headRun(
  { verdicts, progressOf }: PruneContext,
  { key, base, head }: ApplierPair,
): Reconcile | undefined {
  // A removed applier prunes when its parent deletes it (see pruneDeleted). A root has no parent, so it is pruned here.
  if (!head)
    return base && !base.parent
      ? { policy: base.policy, occasion: 'removed', isCertain: true }
      : undefined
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
function reinstallRun(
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
    policy: head.policy,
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
    new Set(
      state
        .objectsOf(applier)
        .map(({ object }) => state.identity(latest.destination, refOf(object))),
    )
  const { mixed, isMixedCertain } = progressOf(pair.key)
  const mixedRuns = mixed.map((applier) => {
    const origin = lineageOf(applier).findLast(({ isHandedDown }) => !isHandedDown) ?? applier
    const hazard: Hazard = {
      type: hazardOfMix(origin),
      applier: latestOf(state.appliers.get(origin.key) ?? pair),
    }
    const run: Reconcile = {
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
    const isLeftOut =
      isPartial(head) &&
      (!held.declared || base?.result?.unread.length !== head?.result?.unread.length)
    if (last && isLeftOut) return { findings: held.declared ? [LEFT_OUT] : [] }
    const before = mixedRuns.filter(({ keeps }) => !keeps.has(identity)).map(({ run }) => run)
    const isIntended =
      last &&
      held.declared &&
      !last.policy.prune.whyKept(held.declared.applied, last.occasion, undefined)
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
  const run: Reconcile = {
    policy: owner.policy,
    occasion: 'owner-deleted',
    isCertain: !race,
    blocked,
    hazard,
    follows: deletion,
  }
  return prune(context, owner, ownership, () => [run])
}
