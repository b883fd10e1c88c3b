import type { FieldPath } from '../manifest/field-path.ts'
import type { Reference } from '../manifest/flux.ts'
import type { Json, JsonMap } from '../manifest/json.ts'
import type { KubeObject } from '../manifest/object.ts'
import type { UntouchedReason } from '../plan/codes.ts'
import type { Finding } from '../plan/finding.ts'
import type { AppliedObject } from './applied-object.ts'

/** How an applier's controller applies and prunes. */
export interface ApplyPolicy {
  suspended: boolean
  /** The remote cluster that the objects land on. Undefined for the applier's own cluster. */
  destination: string | undefined
  /** The appliers that must be ready first. */
  dependsOn: readonly Reference[]
  /**
   * With `interval`, the controller applies every object again and again, which reverts drift.
   * With `change`, the controller acts only when the applier's inputs change.
   */
  trigger: 'interval' | 'change'
  apply: ApplyRules
  prune: PruneRules
  advice: Advice
}

/** How objects are sent to the API server. */
export interface ApplyRules {
  serviceAccount: string | undefined
  fieldManager: string
  ownerLabels: JsonMap
  /** Rules, shaped like `spec.ignore`, for the fields that the controller leaves to others. */
  ignore: readonly Json[]
  /** Prefixes of the field managers whose fields are taken over, and removed if Git lacks them. */
  absorbs(desired: KubeObject, live: KubeObject): readonly string[]
  /** Adopting an object removes the owner labels of its former applier. */
  replacesOwnerLabels: boolean
  /** Built-in kinds pass through their Go types, which silently drop unknown fields. */
  dropsUnknownFields: boolean
  /** Objects are sent as patches, from which the server drops the unknown fields of any kind. */
  appliesClientSide?: boolean
  /** Nothing shows that the apply is server-side, so what only that method refuses is a guess. */
  isMethodAssumed?: boolean
  /** Fields that an earlier client-side apply wrote are removed, which no dry-run shows. */
  removesFormerFields?: boolean
  /** Any live string of the applier's objects may hold a secret. */
  readsSecrets: boolean
  /** The namespace of the objects that name none, where that is known without rendering. */
  installNamespace?: string | undefined
  /** A Namespace that the controller creates although nothing renders it. */
  createsNamespace?: string | undefined
  /** Each stage is dry-run whole before any of it is applied. Absent if nothing is dry-run. */
  stageOf?(object: KubeObject): number
  /** Whether an object whose update is refused is deleted and created again. */
  forces(desired: KubeObject, live: KubeObject | undefined): boolean
  /** `existing` is the cluster's copy. `isLive` is false if the base revision stands in for it. */
  whySkipped(
    applied: AppliedObject,
    existing: KubeObject | undefined,
    isLive: boolean,
  ): UntouchedReason | undefined
  /** Whether a difference is only counted, and not shown. */
  isNoise?(
    difference: { path: FieldPath; before: Json | undefined; after: Json | undefined },
    object: KubeObject,
  ): boolean
}

/**
 * `removed`: the applier no longer renders the object. `owner-deleted`: the applier itself goes.
 */
export type Occasion = 'removed' | 'owner-deleted'

/** When objects are deleted. */
export interface PruneRules {
  /** The status lists what was applied, and only objects with the owner labels are pruned. */
  hasInventory: boolean
  /** After a refused apply, the controller deletes all of the objects and installs them again. */
  reinstallsOnRefusal: boolean
  /** Why an object is not pruned. Without `live`, Git alone decides. */
  whyKept(
    applied: AppliedObject,
    occasion: Occasion,
    live: KubeObject | undefined,
  ): UntouchedReason | undefined
  /** Explains the deletion of an object that Git seems to protect. */
  whyNotKept?(applied: AppliedObject): Finding | undefined
}

/** The remedies that differ between kinds of applier. */
export interface Advice {
  /** Undefined if objects without a namespace get a default one. */
  missingNamespaceRemedy: string | undefined
  immutableRemedy: string
  /** How to protect an object from pruning, as a phrase: "annotate it with …". */
  howToKeep: string
  /** How to change the spec and the files without one arriving too early, as a sentence. */
  howToChangeBoth: string
}
