import type { Applier, ApplierPair } from '../fleet/applier.ts'
import { reservedNameFinding } from '../fleet/reserved-names.ts'
import type { ClusterState } from '../fleet/state.ts'
import {
  changesThroughObjects,
  FREE,
  type Hold,
  type HoldContext,
  hasNewSpec,
  holdByDependencies,
  holdByParent,
  ownHold,
  worstOf,
} from './holds.ts'
import { isApplied } from './mixed-states.ts'
import type { Verdicts } from './verdicts.ts'

/** How far one applier gets on the way from the base to the head. */
export interface Progress extends Hold {
  /** The mixed states that would be applied and pruned. */
  mixed: readonly Applier[]
  /** The mixed states are applied in every order that the controllers can take. */
  isMixedCertain: boolean
  /** The head is applied only if the applier, or its parent, reconciles before it is suspended. */
  isRace: boolean
}

export type ProgressOf = (key: string) => Progress

interface ProgressContext extends HoldContext {
  holdOf: ProgressOf
}

const UNHINDERED: Progress = { ...FREE, mixed: [], isMixedCertain: false, isRace: false }

/** Whether the spec that the cluster already has is kept from running on the new revision. */
function isOldSpecHeld(context: ProgressContext, { key, base, head }: ApplierPair): boolean {
  const { status } = holdByDependencies(context, base)
  const isSuspendedByHand = context.verdicts.suspended.has(key) && !head?.policy.suspended
  return context.isSourceRefused || isSuspendedByHand || ['stopped', 'suspended'].includes(status)
}

function appliedMixedStates(context: ProgressContext, pair: ApplierPair, hold: Hold): Applier[] {
  const isHeld = {
    base: isOldSpecHeld(context, pair),
    head: hold.status === 'unreached' || hold.status === 'suspended',
  }
  const isWithheldByParent = ({ parent, isHandedDown }: Applier): boolean =>
    parent !== undefined &&
    isHandedDown === true &&
    !context.holdOf(parent.key).mixed.includes(parent)
  return pair.mixed
    .filter((mixed) => !isHeld[mixed.mix?.spec ?? 'base'] && !isWithheldByParent(mixed))
    .filter((mixed) => isApplied(context.state, context.verdicts, pair, mixed))
}

function dependsOnRace(context: ProgressContext, pair: ApplierPair): boolean {
  const { head } = pair
  if (head?.isLastRun) return true
  const isParentInRace = head?.parent !== undefined && context.holdOf(head.parent.key).isRace
  return isParentInRace && (hasNewSpec(pair) || changesThroughObjects(pair))
}

function progressOfPair(context: ProgressContext, pair: ApplierPair): Progress {
  const byParent = holdByParent(context, pair)
  const hold = worstOf([ownHold(context, pair), byParent, holdByDependencies(context, pair.head)])
  // A root gets its new spec only by running its old one on the new files.
  const isRoot = pair.base !== undefined && !pair.base.parent
  const keepsOldSpec = byParent.status === 'stopped' || byParent.status === 'unreached'
  return {
    ...hold,
    mixed: appliedMixedStates(context, pair, hold),
    isMixedCertain: isRoot || keepsOldSpec,
    isRace: dependsOnRace(context, pair),
  }
}

/** Works out the progress of each applier of a cluster, when it is first asked for. */
export function progressIn(state: ClusterState, verdicts: Verdicts): ProgressOf {
  const { revisions, fluxVersion } = state.workspace
  const reservedName = reservedNameFinding(state.cluster, revisions, fluxVersion)
  const isSourceRefused = reservedName?.level === 'errors'
  const known = new Map<string, Progress>()

  function progressOf(key: string): Progress {
    const pair = state.appliers.get(key)
    if (pair && !known.has(key)) {
      // The first entry ends the recursion between appliers that wait for each other.
      known.set(key, UNHINDERED)
      known.set(key, progressOfPair({ state, verdicts, isSourceRefused, holdOf: progressOf }, pair))
    }
    return known.get(key) ?? UNHINDERED
  }
  return progressOf
}
