import type { Need } from '../appliers/kind.ts'
import type { ApplyPolicy } from '../appliers/policy.ts'
import type { Api } from '../cluster/api.ts'
import type { ApplierPair } from '../fleet/applier.ts'
import type { ClusterState, Declared } from '../fleet/state.ts'
import type { TargetFacts } from '../fleet/workspace.ts'
import type { FieldPath } from '../manifest/field-path.ts'
import { at } from '../manifest/json.ts'
import { type KubeObject, type ObjectRef, refOf } from '../manifest/object.ts'
import type { TargetName, UntouchedReason } from '../plan/codes.ts'
import type { DraftField } from '../plan/draft.ts'
import type { Finding } from '../plan/finding.ts'
import type { Cause } from '../plan/plan.ts'
import type { Cluster } from '../roots/clusters.ts'

/** An object of the head, with what the base made of it. */
export interface ObjectPair {
  pair: ApplierPair
  base: Declared | undefined
  head: Declared
}

/** A finding about one object, and the field that it is about. */
export interface ObjectFinding extends Finding {
  path?: FieldPath | undefined
  /** It is about an object that seems unchanged, which matters only under `--all`. */
  onlyInDriftReport?: boolean
  /** Though only a warning, it means that the object is not applied. */
  refuses?: boolean
  /** What a throwaway cluster holds against the object, without secrets. */
  objections?: readonly string[] | undefined
}

/** What applying one object would do. With neither an action nor a reason, nothing happens. */
export interface ApplyResult {
  action?: 'created' | 'drifted' | undefined
  cause?: Cause
  fields?: DraftField[]
  /** The update is refused, and force deletes the object and makes it again. */
  recreates?: boolean
  untouched?: UntouchedReason | undefined
  findings?: ObjectFinding[]
}

/** An applier that may prune objects. The cluster may hold one that Git does not know. */
export interface Owner {
  object: KubeObject
  policy: ApplyPolicy
  pair: ApplierPair | undefined
}

/** An object that an applier has applied, and may prune. */
export interface InventoryItem {
  /** With tokens where Git has them. */
  ref: ObjectRef
  apiVersion: string
  declared: Declared | undefined
  /**
   * Undefined if it is gone. Without `live`, Git has to tell how it is, and `finding` may say why.
   */
  current(): Promise<{ live?: KubeObject; finding?: Finding } | undefined>
  /** Why the server would not let its owner delete it. */
  deletionRefusal?(): Promise<Finding | undefined>
}

/** What the head of one cluster is compared with. */
export interface Target {
  readonly name: TargetName
  /** It holds what really runs, so it needs no base to compare with. */
  readonly isLive: boolean
  /** The live cluster, if that runs this entry point's Flux. */
  readonly liveApi?: Api | undefined
  /** What lands on a destination that it does not reach is compared through Git. */
  reaches(destination: string | undefined): boolean
  isSuspended(pair: ApplierPair): Promise<boolean>
  /** A verdict for each object, in their order. They all land on one destination. */
  apply(objects: readonly ObjectPair[], state: ClusterState): Promise<ApplyResult[]>
  inventory(owner: Owner, state: ClusterState): Promise<InventoryItem[]>
  /** Whether an API server has judged an object. Absent if that holds for all that it reaches. */
  validates?(declared: Declared): boolean
  /** Whether the real cluster has an object. Undefined where that cannot be told. */
  has?(apiVersion: string, ref: ObjectRef): Promise<boolean | undefined>
}

/** Gives each cluster of the repository its target. */
export interface Targets {
  facts(cluster: Cluster): TargetFacts
  /** Asked while the cluster is expanded, never afterwards. */
  needs(state: ClusterState): Need[]
  /** Git's target, with a finding that says why, if the cluster has no other. */
  open(cluster: Cluster): Promise<{ target: Target; findings: Finding[] }>
}

export const isValidated = (declared: Declared, target: Target): boolean =>
  target.validates?.(declared) ?? (target.isLive && target.reaches(declared.applier.destination))

/** Pairs an object with its base: that of the same applier, or else that of its former owner. */
export function pairWithBase(state: ClusterState, pair: ApplierPair, head: Declared): ObjectPair {
  const earlier = state.owners('base', head.applier.destination, refOf(head.object))
  return { pair, head, base: earlier.find(({ applier }) => applier.key === pair.key) ?? earlier[0] }
}

export const isRefused = ({ findings = [] }: ApplyResult): boolean =>
  findings.some(({ level, refuses }) => level === 'errors' || refuses)

/**
 * An applier's old spec may meet the new files, so force holds if it is on in any state on the way.
 */
export function isForced({ pair, head }: ObjectPair, live: KubeObject | undefined): boolean {
  return [head.applier, ...pair.mixed].some(({ policy }) => policy.apply.forces(head.object, live))
}

/** Its controller removes all that the applier has made, and starts afresh. */
export function isReinstalled({ base, head }: ApplierPair): boolean {
  const [before, after] = [base?.result?.installation, head?.result?.installation]
  return before !== undefined && after !== undefined && before !== after
}

/** Whether an uninstall removes the object that the head would otherwise update. */
export function isUninstalled({ pair, base }: ObjectPair): boolean {
  return (
    base?.applier.key === pair.key &&
    !base.applier.policy.prune.whyKept(base.applied, 'owner-deleted', undefined)
  )
}

/** The object is gone by the time that the head is applied, so none of its fields is immutable. */
export function isMadeAnew(objects: ObjectPair): boolean {
  const { isShortLived, isReplaced } = objects.head.applied
  return (
    isShortLived === true ||
    isReplaced === true ||
    (isReinstalled(objects.pair) && isUninstalled(objects))
  )
}

const SHORT_LIFE_SECONDS = 3600

/**
 * A finished Job that Kubernetes deletes is made afresh. Only a Kustomization brings it back in
 * between.
 */
export function mayHaveExpired({ base, head }: ObjectPair): boolean {
  const seconds =
    base?.object.kind === 'Job' ? at(base.object, 'spec', 'ttlSecondsAfterFinished') : undefined
  return (
    typeof seconds === 'number' &&
    (seconds <= SHORT_LIFE_SECONDS || head.applier.policy.trigger === 'change')
  )
}
