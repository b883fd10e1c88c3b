import { type ApplierPair, hasFailed, whereIs } from '../fleet/applier.ts'
import type { ClusterState } from '../fleet/state.ts'
import { groupBy } from '../lib/collections.ts'
import { refOf } from '../manifest/object.ts'
import { type Finding, uncheckedFinding } from '../plan/finding.ts'
import { changesImmutableField, GIT_TARGET, judgeByGit } from '../targets/git.ts'
import {
  type ApplyResult,
  isMadeAnew,
  isRefused,
  isReinstalled,
  isUninstalled,
  mayHaveExpired,
  type ObjectPair,
  pairWithBase,
  type Target,
} from '../targets/target.ts'
import type { SubjectFinding } from './entry.ts'
import { isProtectedByOperator } from './operator-objects.ts'
import { withoutSkipMarker } from './skip-markers.ts'

export interface Judged extends ObjectPair {
  verdict: ApplyResult
}

/** The target's answers for the affected appliers, as if nothing held any applier up. */
export interface Verdicts {
  /** By the applier's key. An applier that cannot be compared has no entry. */
  judged: ReadonlyMap<string, readonly Judged[]>
  suspended: ReadonlySet<string>
  /** The appliers whose refused upgrade makes them remove all their objects and start afresh. */
  remediated: ReadonlySet<string>
  findings: readonly Finding[]
}

/** A refusal that is only a warning is a guess, which must not hide what the applier deletes. */
export const isSurelyRefused = ({ findings = [] }: ApplyResult): boolean =>
  findings.some(({ level }) => level === 'errors')

export const startsAfresh = ({ remediated }: Verdicts, pair: ApplierPair): boolean =>
  remediated.has(pair.key) || isReinstalled(pair)

export const targetFor = (target: Target, destination: string | undefined): Target =>
  target.reaches(destination) ? target : GIT_TARGET

/** An applier whose base is unknown is not compared, because every object would seem new. */
function isComparable({ base, head }: ApplierPair, target: Target): boolean {
  if (!head || hasFailed(head)) return false
  const isBaseUnknown = base?.result?.failures.some(({ level }) => level === 'unchecked') ?? false
  return (
    !isBaseUnknown ||
    (targetFor(target, head.destination).isLive && head.policy.trigger === 'interval')
  )
}

/** Whether another applier has the object both before and after the change. */
function isHeldByOther(state: ClusterState, { pair, base, head }: ObjectPair): boolean {
  const owners = state.owners('head', head.applier.destination, refOf(head.object))
  return (
    base?.applier.key !== pair.key &&
    owners.some(({ applier }) => applier.key === base?.applier.key)
  )
}

/** The result for an object, where that is known without asking the target. */
function verdictBeforehand(
  state: ClusterState,
  objects: ObjectPair,
  isSuspended: boolean,
): ApplyResult | undefined {
  if (isSuspended) return judgeByGit(objects).action ? { untouched: 'suspended' } : {}
  if (isProtectedByOperator(state, objects.head))
    return judgeByGit(objects).action ? { untouched: 'ssa-ignore' } : {}
  const { refusal, refusalToAdopt } = objects.head.applied
  if (refusalToAdopt && isHeldByOther(state, objects)) return { findings: [refusalToAdopt] }
  if (!refusal) return objects.head.applied.hasUnknownData ? judgeByGit(objects) : undefined
  return refusal.level === 'errors' || judgeByGit(objects).action ? { findings: [refusal] } : {}
}

async function askTargets(
  objects: readonly ObjectPair[],
  state: ClusterState,
  target: Target,
): Promise<Map<ObjectPair, ApplyResult>> {
  const verdicts = new Map<ObjectPair, ApplyResult>()
  // Destinations are asked in turn, since each may start a cluster of its own.
  for (const [destination, landing] of groupBy(objects, ({ head }) => head.applier.destination)) {
    const asked = targetFor(target, destination)
    const answers = await asked.apply(landing, state)
    for (const [index, each] of landing.entries()) {
      const answer = answers[index] ?? {}
      verdicts.set(each, asked.isLive ? answer : withoutSkipMarker(each, answer))
    }
  }
  return verdicts
}

/**
 * Adds the refusals that were found before comparing, unless the target itself refuses the object.
 * An object with an error is not also listed as a change.
 */
function withForeseen(verdict: ApplyResult, foreseen: readonly SubjectFinding[]): ApplyResult {
  if (foreseen.length === 0 || isRefused(verdict) || verdict.untouched) return verdict
  if (foreseen.some(({ level }) => level === 'errors')) return { findings: [...foreseen] }
  return { ...verdict, findings: [...(verdict.findings ?? []), ...foreseen] }
}

/** Helm remediates only these failures. An unknown kind, for example, fails before any apply. */
const FAILS_WHILE_APPLYING: readonly string[] = [
  'immutable-field',
  'dry-run-rejected',
  'forbidden',
  'missing-namespace',
]

function isRemediated({ base, head }: ApplierPair, judged: readonly Judged[]): boolean {
  if (!base || !head?.policy.prune.reinstallsOnRefusal) return false
  const isRefusedByServer = ({ verdict }: Judged): boolean =>
    verdict.findings?.some(
      ({ level, code }) => level === 'errors' && FAILS_WHILE_APPLYING.includes(code),
    ) ?? false
  const willBeRefused = (each: Judged): boolean =>
    each.verdict.action === 'drifted' &&
    changesImmutableField(each) &&
    !isMadeAnew(each) &&
    !mayHaveExpired(each)
  return judged.some((each) => isRefusedByServer(each) || willBeRefused(each))
}

/** Once the old object is gone, none of its fields is immutable. */
function afterReinstall(judged: Judged): Judged {
  const findings = judged.verdict.findings?.filter(({ code }) => code !== 'immutable-field')
  const isAccepted = isUninstalled(judged) && isRefused(judged.verdict) && !isRefused({ findings })
  return isAccepted ? { ...judged, verdict: { ...judgeByGit(judged), findings } } : judged
}

function remoteClusterFindings({ head }: ApplierPair, target: Target): Finding[] {
  if (!head || target.reaches(head.destination)) return []
  const message = `It applies to the remote cluster ${head.destination}, and was compared through Git.`
  return [
    uncheckedFinding('remote-cluster', message, {
      ...whereIs(head),
      remedy: 'The sandbox target can validate it.',
    }),
  ]
}

export async function judge(
  state: ClusterState,
  target: Target,
  foreseen: readonly SubjectFinding[],
): Promise<Verdicts> {
  const pairs = state.affected.filter((pair) => isComparable(pair, target))
  const areSuspended = await Promise.all(
    pairs.map((pair) => targetFor(target, pair.head?.home).isSuspended(pair)),
  )
  const suspended = new Set(pairs.filter((_, index) => areSuspended[index]).map(({ key }) => key))
  const all = pairs.flatMap((pair) =>
    state.objectsOf(pair.head).map((head) => pairWithBase(state, pair, head)),
  )
  const known = new Map(
    all.map((objects) => [
      objects,
      verdictBeforehand(state, objects, suspended.has(objects.pair.key)),
    ]),
  )
  const answers = await askTargets(
    all.filter((objects) => !known.get(objects)),
    state,
    target,
  )

  const foreseenOf = groupBy(foreseen, ({ subject }) => subject?.head)
  const verdictOf = (objects: ObjectPair): ApplyResult =>
    known.get(objects) ??
    withForeseen(answers.get(objects) ?? {}, foreseenOf.get(objects.head) ?? [])

  const byApplier = groupBy(
    all.map((objects): Judged => ({ ...objects, verdict: verdictOf(objects) })),
    ({ pair }) => pair.key,
  )
  const remediated = new Set(
    pairs.filter((pair) => isRemediated(pair, byApplier.get(pair.key) ?? [])).map(({ key }) => key),
  )
  const judgedOf = (key: string): Judged[] =>
    (byApplier.get(key) ?? []).map((each) => (remediated.has(key) ? afterReinstall(each) : each))
  return {
    judged: new Map(pairs.map(({ key }) => [key, judgedOf(key)])),
    suspended,
    remediated,
    findings: pairs.flatMap((pair) => remoteClusterFindings(pair, target)),
  }
}
