import type { Capabilities } from '../appliers/helm-release/template.ts'
import type { BuiltObject } from '../appliers/kustomization/post-build.ts'
import type { LiveFacts, Unit } from '../fleet/applier.ts'
import type { UnitPair } from '../fleet/expand.ts'
import type { Cluster } from '../fleet/roots/clusters.ts'
import type { FieldPath } from '../manifest/field-path.ts'
import type { KubeObject, ObjectRef } from '../manifest/object.ts'
import type { TargetName, UntouchedReason } from '../plan/codes.ts'
import type { DraftField } from '../plan/draft.ts'
import type { Finding } from '../plan/finding.ts'
import type { Cause } from '../plan/plan.ts'

/** An object as one Kustomization builds it. `object` has no namespace if its kind has none. */
export interface Declared {
  unit: Unit
  built: BuiltObject
  object: KubeObject
}

/** An object of the head, with what the base made of it. */
export interface Candidate {
  pair: UnitPair
  base: Declared | undefined
  head: Declared
}

/** A finding about one object, and the field that it is about. */
export interface Remark {
  finding: Finding
  path?: FieldPath | undefined
  /** It is about an object that seems unchanged, which matters only under `--all`. */
  onlyInDriftReport?: boolean
}

/** What applying one object would do. With neither an action nor a reason, nothing happens. */
export interface Verdict {
  action?: 'created' | 'drifted' | undefined
  cause?: Cause
  fields?: DraftField[]
  recreates?: boolean
  untouched?: UntouchedReason | undefined
  remarks?: Remark[]
}

/** An object that a Kustomization has applied, and may prune. */
export interface Held {
  /** With tokens where Git has them. */
  ref: ObjectRef
  apiVersion: string
  declared: Declared | undefined
  /** Its present state, or undefined if it is gone. `remark` says why that is only a guess. */
  current(): Promise<{ object: KubeObject; remark?: Finding } | undefined>
}

/** What the rest of the change brings, which an object may depend on. */
export interface Surroundings {
  /** The objects of all built Kustomizations and rendered charts that land on the same cluster. */
  base: KubeObject[]
  head: KubeObject[]
  /** What changed charts render, for a target that can validate it. */
  rendered: Candidate[]
  /** The change holds something that could not be read, and that may bring a Namespace or a definition. */
  hasUnreadParts: boolean
  /** Definitions from the charts of unchanged releases. They are rendered only if asked for. */
  chartDefinitions(): Promise<KubeObject[]>
}

export interface Judgement {
  verdicts: Verdict[]
  /** For each entry of `rendered`. */
  renderedRemarks?: Remark[][]
}

/** What the head is compared with. */
export interface Target {
  readonly name: TargetName
  capabilities(): Promise<Partial<Capabilities>>
  /** Undefined where the target does not know. */
  isClusterScoped(object: KubeObject): Promise<boolean | undefined>
  /** Names that the cluster has for generated objects whose hash depends on a plaintext. */
  liveNames(pair: UnitPair): Promise<ReadonlyMap<string, string>>
  isSuspended(pair: UnitPair): Promise<boolean>
  judge(candidates: Candidate[], surroundings: Surroundings): Promise<Judgement>
  /** `declared` is what the base builds for it, and `wanted` what the head does. */
  holdings(owner: KubeObject, pair: UnitPair | undefined, declared: Declared[], wanted: Declared[]): Promise<Held[]>
}

/** Gives each cluster of the repository its target. */
export interface Targets {
  /** Undefined, with a finding that says why, if the cluster has to be compared through Git. */
  open(cluster: Cluster, findings: Finding[]): Promise<Target | undefined>
  liveFacts?(cluster: Cluster): LiveFacts
}
