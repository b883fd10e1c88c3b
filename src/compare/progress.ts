import {
  type Applier,
  type ApplierPair,
  dependenciesOf,
  hasErrors,
  hasFailed,
  sourceOf,
} from '../fleet/applier.ts'
import { reservedNameFinding } from '../fleet/reserved-names.ts'
import type { ClusterState } from '../fleet/state.ts'
import { isEqual } from '../manifest/json.ts'
import { groupKindOf, isBuiltInGroup, isKnownClusterScoped } from '../manifest/kinds.ts'
import { groupOf, keyOf, namespaceOf, refOf } from '../manifest/object.ts'
import { changesImmutableField, judgeByGit } from '../targets/git.ts'
import { isRefused } from '../targets/target.ts'
import { pairWithBase, type Verdicts } from './verdicts.ts'

/**
 * How far an applier gets with its head.
 * - `runs`: it applies and prunes.
 * - `doubtful`: something may hold it up. All its changes are listed, as blocked.
 * - `stopped`: it fails, or waits for what fails. It prunes nothing, and its other changes are blocked.
 * - `suspended`: it does nothing, or waits for what does nothing.
 * - `unreached`: its new spec is never applied.
 */
export type Status = 'runs' | 'doubtful' | 'stopped' | 'suspended' | 'unreached'

export interface Progress {
  status: Status
  /** The dependency that holds it up, for a reason that this change did not bring. */
  heldBy?: Applier | undefined
  /** The mixed states that would be applied and pruned. */
  mixed: readonly Applier[]
  /** No order of the controllers passes the mixed states by. */
  isMixedCertain: boolean
  /** Its head runs only if it, or the parent that brings its change, gets one more run before it is suspended. */
  isRace: boolean
}

export type ProgressOf = (key: string) => Progress

type Hold = Pick<Progress, 'status' | 'heldBy'>

const FREE: Hold = { status: 'runs' }
const UNHINDERED: Progress = { ...FREE, mixed: [], isMixedCertain: false, isRace: false }
const SEVERITY: readonly Status[] = ['runs', 'doubtful', 'stopped', 'suspended', 'unreached']

const worstOf = (holds: readonly Hold[]): Hold =>
  holds.reduce(
    (worst, hold) =>
      SEVERITY.indexOf(hold.status) > SEVERITY.indexOf(worst.status) ? hold : worst,
    FREE,
  )

const hasNewSpec = ({ base, head }: ApplierPair): boolean =>
  !isEqual(base?.object.spec, head?.object.spec)
const fileIdsOf = (applier: Applier | undefined): string[] =>
  applier?.inputs.files.map(({ file }) => file.id) ?? []

/** Whether variables or values bring its change, and not files alone. */
const comesFromObjects = ({ base, head, mixed }: ApplierPair): boolean =>
  mixed.length > 0 || isEqual(fileIdsOf(base), fileIdsOf(head))

const unreadParts = (applier: Applier | undefined): number => applier?.result?.unread.length ?? 0

/** Works out what holds each applier up: itself, its parent, or what it depends on. */
export function progressIn(state: ClusterState, verdicts: Verdicts): ProgressOf {
  const { revisions, fluxVersion } = state.workspace
  const known = new Map<string, Progress>()
  const isSourceRefused =
    reservedNameFinding(state.cluster, revisions, fluxVersion)?.level === 'errors'

  function ownHold({ key, head, reasons }: ApplierPair): Hold {
    if (isSourceRefused) return { status: 'stopped' }
    if (verdicts.suspended.has(key) || head?.policy.suspended) return { status: 'suspended' }
    if (verdicts.judged.get(key)?.some(({ verdict }) => isRefused(verdict)))
      return { status: 'stopped' }
    if (!hasErrors(head)) return FREE
    // A fault that the base already had may be mended by hand, or may be ours.
    return reasons.length > 0 ? { status: 'stopped' } : { status: 'doubtful', heldBy: head }
  }

  /** A new dependency that Git surely lacks. The old spec may still apply the new files. */
  function isMisnamed({ key, home, object }: Applier, dependency: string): boolean {
    const isNew = !dependenciesOf(state.appliers.get(key)?.base).includes(dependency)
    return isNew && state.isComplete('head', home, { kind: object.kind })
  }

  function holdByDependency(dependent: Applier, key: string): Hold {
    const pair = state.appliers.get(key)
    if (!pair) return isMisnamed(dependent, key) ? { status: 'doubtful' } : FREE
    if (!pair.head || pair.head.isLastRun) return { status: 'doubtful' }
    const { status, heldBy } = progressOf(key)
    if (status === 'suspended') {
      // It stays ready, but never applies the new revision, and dependents on the same source wait for that.
      if (sourceOf(dependent) === undefined || sourceOf(dependent) !== sourceOf(pair.head))
        return FREE
      const isNewlySuspended =
        pair.head.policy.suspended && pair.base && !pair.base.policy.suspended
      return isNewlySuspended ? { status: 'doubtful' } : { status, heldBy: heldBy ?? pair.head }
    }
    if (status === 'unreached') return FREE
    // By its old spec it may still be ready for a moment.
    return {
      status: status === 'stopped' && pair.base && hasNewSpec(pair) ? 'doubtful' : status,
      heldBy,
    }
  }

  function holdByDependencies(applier: Applier | undefined): Hold {
    return worstOf(dependenciesOf(applier).map((key) => holdByDependency(applier as Applier, key)))
  }

  /** A child goes on by the spec that it has, so its parent holds up only what comes with a new spec or new data. */
  function holdByParent(pair: ApplierPair): Hold {
    const { head } = pair
    if (!head?.parent) return FREE
    const own = verdicts.judged
      .get(head.parent.key)
      ?.find((each) => keyOf(refOf(each.head.object)) === keyOf(refOf(head.object)))
    const { status } = progressOf(head.parent.key)
    if (!hasNewSpec(pair)) {
      const isParentHeld = status === 'stopped' && pair.reasons.length > 0
      return isParentHeld && comesFromObjects(pair) && !state.workspace.all
        ? { status: 'doubtful' }
        : FREE
    }
    if (own && (own.verdict.untouched || isRefused(own.verdict))) return { status: 'unreached' }
    return { status: status === 'suspended' ? 'unreached' : status }
  }

  /** One that is refused prunes nothing, and is harmless. */
  function isApplied(pair: ApplierPair, mixed: Applier): boolean {
    const { parent, isHandedDown } = mixed
    if (hasFailed(mixed) || mixed.policy.suspended) return false
    // What it seems to lack may be in the part that is not known.
    if (unreadParts(mixed) > unreadParts(pair.base)) return false
    if (parent && isHandedDown && !progressOf(parent.key).mixed.includes(parent)) return false
    const judged = verdicts.judged.get(pair.key) ?? []
    const refused = new Set(
      judged
        .filter(({ verdict }) => isRefused(verdict))
        .map(({ head }) => keyOf(refOf(head.object))),
    )
    const namespaced = new Set(
      [pair.base, pair.head]
        .flatMap((applier) => state.objectsOf(applier))
        .flatMap(({ object }) => (namespaceOf(object) ? [groupKindOf(object)] : [])),
    )
    return state.objectsOf(mixed).every((declared) => {
      const { object, applied } = declared
      const objects = pairWithBase(state, pair, declared)
      if (applied.refusal?.level === 'errors') return false
      if (!judgeByGit(objects).action) return true
      const needsNamespace =
        namespaced.has(groupKindOf(object)) ||
        (isBuiltInGroup(groupOf(object.apiVersion)) && !isKnownClusterScoped(object))
      if (needsNamespace && !namespaceOf(object)) return false
      if (changesImmutableField(objects))
        return mixed.policy.apply.forces(object, objects.base?.object)
      return !refused.has(keyOf(refOf(object)))
    })
  }

  function work(pair: ApplierPair): Progress {
    const [own, byParent] = [ownHold(pair), holdByParent(pair)]
    const [before, after] = [holdByDependencies(pair.base), holdByDependencies(pair.head)]
    const hold = worstOf([own, byParent, after])
    const isOldSpecHeld =
      isSourceRefused ||
      ['stopped', 'suspended'].includes(before.status) ||
      (verdicts.suspended.has(pair.key) && !pair.head?.policy.suspended)
    const isHeld = ({ mix }: Applier): boolean =>
      mix?.spec === 'head'
        ? hold.status === 'unreached' || hold.status === 'suspended'
        : isOldSpecHeld
    const mixed = pair.mixed.filter((each) => !isHeld(each) && isApplied(pair, each))
    const isRoot = pair.base !== undefined && !pair.base.parent
    const staysMixed = byParent.status === 'stopped' || byParent.status === 'unreached'
    const { head } = pair
    const isParentsRace = head?.parent !== undefined && progressOf(head.parent.key).isRace
    const isRace =
      head?.isLastRun || (isParentsRace && (hasNewSpec(pair) || comesFromObjects(pair)))
    return { ...hold, mixed, isMixedCertain: isRoot || staysMixed, isRace }
  }

  function progressOf(key: string): Progress {
    const pair = state.appliers.get(key)
    if (pair && !known.has(key)) {
      // Appliers that wait for each other are reported by a check.
      known.set(key, UNHINDERED)
      known.set(key, work(pair))
    }
    return known.get(key) ?? UNHINDERED
  }

  return progressOf
}
