import { type Applier, lineageOf, placeOf } from '../fleet/applier.ts'
import { isSuspended } from '../manifest/flux.ts'
import { textAt } from '../manifest/json.ts'
import { idOf, refOf } from '../manifest/object.ts'
import type { Plan } from '../plan/plan.ts'
import {
  type ApplierState,
  held,
  type Look,
  type ObservedApplier,
  pending,
  shortCommit,
} from './applier-state.ts'
import { describeSourceFailure } from './messages.ts'
import {
  appliedCommit,
  attemptedCommit,
  commitOfArtifact,
  hasTriedArtifact,
  readinessOf,
  WAITS_FOR_DEPENDENCY,
} from './status.ts'

// Which revision an applier's status speaks of. The reasons and messages are those of Reconcile in
// kustomization_controller.go and of reconcileRelease in helmrelease_controller.go.

/** With these reasons, the controller has failed before it noted the revision. */
const FAILS_EARLY = ['ArtifactFailed', 'AccessDenied', 'ValuesError']
const SOURCE_REASONS = ['SourceNotReady', 'ArtifactFailed']
const SOURCE_IS_BUSY = /retrying in|has not been reconciled|in progress|does not have an artifact/i

/** The commit that the applier's Ready condition speaks of, where one is named. */
export function answeredCommit({ expected }: Look, observed: ObservedApplier): string | undefined {
  const { applier, live, readiness, source } = observed
  if (!expected.followsCheckout(applier)) return undefined
  const attempted = attemptedCommit(live, source)
  if (readiness.is === 'ready') return appliedCommit(live) ?? attempted
  if (attempted && !FAILS_EARLY.includes(readiness.reason)) return attempted
  const fetchedAt = Date.parse(textAt(source, 'status', 'artifact', 'lastUpdateTime') ?? '')
  const isAboutArtifact = readiness.isStalled || readiness.since >= fetchedAt
  return (isAboutArtifact ? commitOfArtifact(source) : undefined) ?? attempted
}

/** Where no commit is named, the source's own status has to show that the applier is up to date. */
function lagsBehindSource({ live, readiness, source }: ObservedApplier): boolean {
  if (!source?.status) return false
  if (readinessOf(source).is === 'unanswered') return true
  return readiness.is === 'ready' && !hasTriedArtifact(live, source)
}

/** Undefined if the applier's Ready condition is about the head or something later. */
export async function whyUnanswered(
  look: Look,
  observed: ObservedApplier,
): Promise<string | undefined> {
  const { is, reason, message } = observed.readiness
  if (reason === WAITS_FOR_DEPENDENCY) return 'It waits for a dependency.'
  const commit = answeredCommit(look, observed)
  if (commit && !(await look.ancestry.includesHead(commit))) {
    const isKnown = await look.ancestry.isKnown(commit)
    const lacks = isKnown ? 'lacks this change' : 'is neither in this clone nor at its origin'
    return `Flux is at ${shortCommit(commit)}, which ${lacks}.`
  }
  if (is === 'unanswered') return 'Flux has not finished reconciling it.'
  const saysSourceIsBusy = SOURCE_REASONS.includes(reason) && SOURCE_IS_BUSY.test(message)
  if (saysSourceIsBusy || (!commit && lagsBehindSource(observed))) return 'It waits for its source.'
  return undefined
}

/** A source that is suspended or fails keeps its old artifact, so its appliers may stay ready. */
export async function holdBySource(
  look: Look,
  observed: ObservedApplier,
  isAnswered: boolean,
): Promise<ApplierState | undefined> {
  const { applier, source, readiness } = observed
  if (!source || (isAnswered && answeredCommit(look, observed))) return undefined
  const { expected, ancestry } = look
  const id = idOf(refOf(source))
  const commit = expected.followsCheckout(applier) ? commitOfArtifact(source) : undefined
  const isBehind = commit !== undefined && !(await ancestry.includesHead(commit))
  const edited = expected.prerequisitesOf(applier).filter(({ isData }) => !isData)
  const needsArtifact = isBehind || edited.some((each) => each.id === id)
  if (isSuspended(source)) return needsArtifact ? held(`Its source ${id} is suspended.`) : undefined

  const ofSource = readinessOf(source)
  const matters = edited.length > 0 || !isAnswered || readiness.is === 'failing'
  if (ofSource.is !== 'failing' || !matters) return undefined
  const message = `Its source ${id} fails. ${describeSourceFailure(ofSource, applier)}`
  if (isBehind) return pending(message)
  return { state: 'failed', message, isStalled: ofSource.isStalled, retrySeconds: 0 }
}

/** Whether a later plan changes all of these objects, or cannot tell what the applier does. */
function explains(later: Plan, cluster: string, applier: Applier, ids: readonly string[]): boolean {
  const { kustomization } = placeOf(applier)
  const isUnknown = [...later.errors, ...later.unchecked].some(
    (problem) => problem.cluster === cluster && problem.kustomization === kustomization,
  )
  const touched = new Set(
    [...later.changes, ...later.untouched]
      .filter((entry) => entry.cluster === cluster)
      .map(({ id }) => id),
  )
  return isUnknown || ids.every((id) => touched.has(id))
}

/** The commit after the head that explains why these objects of an applier are not as planned. */
export async function overtakingCommit(
  look: Look,
  applier: Applier,
  ids: readonly string[],
): Promise<string | undefined> {
  const { expected, ancestry, reader, planAfterHead } = look
  const { cluster, workspace } = expected.state
  for (const each of [...lineageOf(applier).reverse(), ...expected.feedersOf(applier)]) {
    const live = expected.followsCheckout(each) && (await reader.copyOf(each.object))
    if (typeof live !== 'object') continue
    const commit = attemptedCommit(live, await reader.sourceOf(live)) ?? appliedCommit(live)
    if (!commit || commit === workspace.revisions.commits.head) continue
    if (!(await ancestry.includesHead(commit))) continue
    if (explains(await planAfterHead(commit), cluster.path, applier, ids)) return commit
  }
  return undefined
}
