import { type Applier, type ApplierPair, latestOf, sourceOf, whereIs } from '../fleet/applier.ts'
import type { ClusterState } from '../fleet/state.ts'
import { runsAfter } from '../fleet/visit.ts'
import { sortBy, uniqueBy } from '../lib/collections.ts'
import { refOf } from '../manifest/object.ts'
import { warning } from '../plan/finding.ts'
import { judgeByGit } from '../targets/git.ts'
import { pairWithBase } from '../targets/target.ts'
import { type Entry, joinOutcomes, type Outcome, type SubjectFinding, subjectOf } from './entry.ts'
import type { Progress, ProgressOf } from './progress.ts'
import { restartsPods } from './risks.ts'
import type { Judged, Verdicts } from './verdicts.ts'

function outcomeOf(
  { pair, base, head, verdict }: Judged,
  { status, isRace }: Progress,
): Partial<Outcome> {
  const subject = subjectOf(pair, base, head)
  const { action, cause = 'change', fields = [], untouched } = verdict
  if (status === 'suspended')
    return action || untouched ? { untouched: [{ subject, reason: untouched ?? 'suspended' }] } : {}
  // If the reconcile before a suspension is refused, nothing is left failing, so that is no error.
  const findings = verdict.findings?.map((finding): SubjectFinding => {
    const isPassing = head.applier.isLastRun && finding.level === 'errors'
    return { ...finding, subject, level: isPassing ? 'warnings' : finding.level }
  })
  if (untouched) return { findings, untouched: [{ subject, reason: untouched }] }
  const isReplaced = base !== undefined && head.applied.isReplaced === true
  if (!action && !isReplaced) return { findings }
  // A name that holds a variable keeps its identity in the plan. When the variable's value changes,
  // the cluster sees another object.
  const isRenamed = base !== undefined && base.object.metadata.name !== head.object.metadata.name
  const entry: Entry = {
    ...subject,
    action: action ?? 'drifted',
    cause,
    fields,
    recreates: verdict.recreates || isRenamed || isReplaced,
    blocked: status !== 'runs',
    race: isRace,
  }
  return { findings, entries: [entry] }
}

/** The changes of mixed states that last, because no later state overwrites or prunes them. */
function lastingMixedEntries(state: ClusterState, pair: ApplierPair, progress: Progress): Entry[] {
  const { status, mixed, isMixedCertain } = progress
  const later = latestOf(pair)
  const headRuns = pair.head !== undefined && (status === 'runs' || status === 'doubtful')
  return mixed.flatMap((applier) =>
    state.objectsOf(applier).flatMap((declared): Entry[] => {
      const declarers = state.owners('head', applier.destination, refOf(declared.object))
      const isOverwritten = declarers.some((owner) => owner.applier.key !== pair.key || headRuns)
      const occasion = pair.head ? 'removed' : 'owner-deleted'
      const isPruned =
        (headRuns || !pair.head) &&
        !later.policy.prune.whyKept(declared.applied, occasion, undefined)
      const objects = pairWithBase(state, pair, declared)
      const { action, fields = [] } =
        isOverwritten || isPruned ? { action: undefined } : judgeByGit(objects)
      if (!action) return []
      return [
        {
          ...subjectOf(pair, objects.base, declared),
          action,
          cause: 'change',
          fields,
          race: !isMixedCertain || applier.mix?.spec === 'head',
        },
      ]
    }),
  )
}

function holdFindings(
  { base, head }: ApplierPair,
  { status, heldBy }: Progress,
  hasChanges: boolean,
): SubjectFinding[] {
  if (!head) return []
  if (heldBy && heldBy !== head && hasChanges) {
    const [why, remedy] =
      status === 'suspended' ? ['is suspended', 'Resume'] : ['already fails', 'Fix']
    const message = `It waits for ${heldBy.name}, which ${why}, so Flux does not apply this change until that ends.`
    return [
      warning('held-up', message, {
        ...whereIs(head, 'dependsOn'),
        remedy: `${remedy} ${heldBy.name}.`,
      }),
    ]
  }
  if (!base?.policy.suspended || status === 'suspended' || status === 'unreached') return []
  const message = 'It is resumed, so everything that changed while it was suspended is applied too.'
  return [
    warning('resumed', message, {
      ...whereIs(head),
      remedy: 'Plan against the cluster to see that.',
    }),
  ]
}

/**
 * Dependents on the same source wait for a revision that a suspended Kustomization never applies.
 */
function suspensionFindings(
  state: ClusterState,
  { key, base, head }: ApplierPair,
): SubjectFinding[] {
  if (!base || !head || base.policy.suspended || !(head.policy.suspended || head.isLastRun))
    return []
  const heads = [...state.appliers.values()].flatMap((pair) => pair.head ?? [])
  const isHeld = (other: Applier): boolean =>
    !other.policy.suspended &&
    !other.isLastRun &&
    runsAfter(other, key, (each) => state.appliers.get(each)?.head)
  const [first, ...rest] = sourceOf(head) ? heads.filter(isHeld) : []
  if (!first) return []
  const held =
    rest.length > 0
      ? `${first.name} and ${rest.length} more, which depend`
      : `${first.name}, which depends`
  const message = `Suspending it also keeps new commits from ${held} on it.`
  return [
    warning('held-up', message, {
      ...whereIs(head, 'suspend'),
      remedy: 'Resume it soon, or drop that dependsOn.',
    }),
  ]
}

function outcomeOfApplier(
  state: ClusterState,
  pair: ApplierPair,
  judged: readonly Judged[] | undefined,
  progress: Progress,
): Outcome {
  const ofHead = joinOutcomes(
    progress.status === 'unreached' ? [] : (judged ?? []).map((each) => outcomeOf(each, progress)),
  )
  const hasChanges =
    ofHead.entries.length + ofHead.untouched.length > 0 || pair.base?.result !== pair.head?.result
  const findings = judged
    ? [...holdFindings(pair, progress, hasChanges), ...suspensionFindings(state, pair)]
    : []
  return joinOutcomes([{ entries: lastingMixedEntries(state, pair, progress), findings }, ofHead])
}

/**
 * Noise is counted and not shown. If noise alone restarts pods, the restart is marked on the
 * applier's own entry. Where the applier has no entry, the noise is shown after all.
 */
function withoutNoise(
  state: ClusterState,
  entries: readonly Entry[],
): { entries: Entry[]; noiseFields: number } {
  const identityOf = ({ destination, ref }: Entry): string => state.identity(destination, ref)
  const listed = new Set(entries.map(identityOf))
  const restarting = new Set<string>()
  let noiseFields = 0
  const shown = entries.flatMap((entry): Entry[] => {
    const { head, action, recreates } = entry
    const isNoise = head?.applier.policy.apply.isNoise
    if (!head || !isNoise || action !== 'drifted') return [entry]
    const fields = entry.fields.filter((field) => !isNoise(field, head.object))
    const restarts = restartsPods(entry.ref.kind, entry.fields)
    const owner = state.identity(head.applier.home, refOf(head.applier.object))
    const isOnlyNoise = fields.length === 0 && !recreates
    if (isOnlyNoise && restarts && !listed.has(owner)) return [entry]
    noiseFields += entry.fields.length - fields.length
    if (isOnlyNoise && restarts) restarting.add(owner)
    return isOnlyNoise ? [] : [{ ...entry, fields, restarts }]
  })
  return {
    entries: shown.map((entry) =>
      restarting.has(identityOf(entry)) ? { ...entry, restarts: true } : entry,
    ),
    noiseFields,
  }
}

/** What the appliers create and update. */
export function applies(
  state: ClusterState,
  verdicts: Verdicts,
  progressOf: ProgressOf,
): Outcome & { noiseFields: number } {
  const outcome = joinOutcomes(
    state.affected.map((pair) =>
      outcomeOfApplier(state, pair, verdicts.judged.get(pair.key), progressOf(pair.key)),
    ),
  )
  // An object with two owners is listed once, under the owner whose manifest the change edits.
  const ranked = sortBy(
    outcome.entries,
    ({ cause, blocked, pair }) => `${cause === 'change' ? 0 : 1}${blocked ? 1 : 0}${pair?.key}`,
  )
  const { entries, noiseFields } = withoutNoise(
    state,
    uniqueBy(ranked, ({ destination, ref }) => state.identity(destination, ref)),
  )
  const upgrades = state.affected.filter(({ key, base }) => base && verdicts.judged.has(key))
  const blanked = upgrades.reduce((sum, { head }) => sum + (head?.result?.noiseFields ?? 0), 0)
  return { ...outcome, entries, noiseFields: noiseFields + blanked }
}
