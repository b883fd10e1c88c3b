// What keeps an applier from applying the head: a fault of its own, a dependency, or its parent.
// The rules are those of kustomize-controller's internal/controller/kustomization_controller.go.
import {
  type Applier,
  type ApplierPair,
  applierKey,
  dependenciesOf,
  hasErrors,
  sourceOf,
} from '../fleet/applier.ts'
import type { ClusterState } from '../fleet/state.ts'
import { isEqual } from '../manifest/json.ts'
import { groupOf, keyOf, refOf } from '../manifest/object.ts'
import { isRefused } from '../targets/target.ts'
import { isSurelyRefused, type Verdicts } from './verdicts.ts'

/**
 * How far an applier gets with the head, from best to worst.
 * - `runs`: the applier applies and prunes.
 * - `doubtful`: something may hold the applier up. All of its changes are listed, as blocked.
 * - `stopped`: the applier or a dependency fails. Nothing is pruned, and other changes are blocked.
 * - `suspended`: the applier is suspended, or waits for a suspended dependency.
 * - `unreached`: the parent never applies the applier's new spec.
 */
const STATUSES = ['runs', 'doubtful', 'stopped', 'suspended', 'unreached'] as const
export type Status = (typeof STATUSES)[number]

export interface Hold {
  status: Status
  /** The applier that is the cause, where this change did not bring that cause about. */
  heldBy?: Applier | undefined
}

export interface HoldContext {
  state: ClusterState
  verdicts: Verdicts
  /** source-controller refuses the new revision, so no applier gets it. */
  isSourceRefused: boolean
  /** The worst hold on another applier. */
  holdOf(key: string): Hold
}

export const FREE: Hold = { status: 'runs' }
const DOUBTFUL: Hold = { status: 'doubtful' }
const STOPPED: Hold = { status: 'stopped' }
const UNREACHED: Hold = { status: 'unreached' }

export function worstOf(holds: readonly Hold[]): Hold {
  const severity = ({ status }: Hold): number => STATUSES.indexOf(status)
  return holds.reduce((worst, hold) => (severity(hold) > severity(worst) ? hold : worst), FREE)
}

export const hasNewSpec = ({ base, head }: ApplierPair): boolean =>
  !isEqual(base?.object.spec, head?.object.spec)

const fileIdsOf = (applier: Applier | undefined): string[] =>
  applier?.inputs.files.map(({ file }) => file.id) ?? []

/** Whether variables or values bring the applier's change, and not files alone. */
export const changesThroughObjects = ({ base, head, mixed }: ApplierPair): boolean =>
  mixed.length > 0 || isEqual(fileIdsOf(base), fileIdsOf(head))

export function ownHold(context: HoldContext, { key, head, reasons }: ApplierPair): Hold {
  const { verdicts, isSourceRefused } = context
  if (isSourceRefused) return STOPPED
  if (verdicts.suspended.has(key) || head?.policy.suspended) return { status: 'suspended' }
  const results = verdicts.judged.get(key)?.map(({ verdict }) => verdict) ?? []
  if (results.some(isSurelyRefused)) return STOPPED
  if (!hasErrors(head)) return results.some(isRefused) ? DOUBTFUL : FREE
  const isAffected = reasons.length > 0
  // A fault that the base already had may have been fixed by hand, or may be flux-plan's mistake.
  return isAffected ? STOPPED : { status: 'doubtful', heldBy: head }
}

/** A new dependency that Git surely lacks blocks the new spec. The old spec may still run. */
function holdByMissingDependency({ state }: HoldContext, dependent: Applier, key: string): Hold {
  const isNew = !dependenciesOf(state.appliers.get(dependent.key)?.base).includes(key)
  const { home, object, policy } = dependent
  const reference = policy.dependsOn.find((each) => applierKey(home, each) === key)
  if (!isNew || !reference) return FREE
  const presence = state.find('head', home, { ...reference, group: groupOf(object.apiVersion) })
  return presence.is === 'absent' ? DOUBTFUL : FREE
}

/**
 * A suspended dependency stays ready, but never applies the new revision. Only dependents on the
 * same source wait for that revision (checkDependencies).
 */
function holdBySuspension(dependent: Applier, { base, head }: ApplierPair, hold: Hold): Hold {
  const source = sourceOf(dependent)
  if (!head || source === undefined || source !== sourceOf(head)) return FREE
  const isNewlySuspended = head.policy.suspended && base && !base.policy.suspended
  return isNewlySuspended ? DOUBTFUL : { status: 'suspended', heldBy: hold.heldBy ?? head }
}

function holdByDependency(context: HoldContext, dependent: Applier, key: string): Hold {
  const dependency = context.state.appliers.get(key)
  if (!dependency) return holdByMissingDependency(context, dependent, key)
  if (!dependency.head || dependency.head.isLastRun) return DOUBTFUL
  const { status, heldBy } = context.holdOf(key)
  if (status === 'suspended') return holdBySuspension(dependent, dependency, { status, heldBy })
  if (status === 'unreached') return FREE
  // A dependency that fails by its new spec may first be ready by its old spec for a moment.
  const mayBeReadyFirst = status === 'stopped' && dependency.base && hasNewSpec(dependency)
  return { status: mayBeReadyFirst ? 'doubtful' : status, heldBy }
}

export function holdByDependencies(context: HoldContext, applier: Applier | undefined): Hold {
  if (!applier) return FREE
  return worstOf(dependenciesOf(applier).map((key) => holdByDependency(context, applier, key)))
}

/** A child keeps running by the spec that it has, so a parent holds up only new specs and data. */
export function holdByParent(context: HoldContext, pair: ApplierPair): Hold {
  const { head, reasons } = pair
  if (!head?.parent) return FREE
  const { status } = context.holdOf(head.parent.key)
  if (!hasNewSpec(pair)) {
    const waitsForData =
      reasons.length > 0 && changesThroughObjects(pair) && !context.state.workspace.all
    return status === 'stopped' && waitsForData ? DOUBTFUL : FREE
  }
  const declaration = context.verdicts.judged
    .get(head.parent.key)
    ?.find((each) => keyOf(refOf(each.head.object)) === keyOf(refOf(head.object)))
  const isNotApplied =
    declaration && (declaration.verdict.untouched || isSurelyRefused(declaration.verdict))
  return isNotApplied || status === 'suspended' ? UNREACHED : { status }
}
