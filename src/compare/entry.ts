import { type Applier, type ApplierPair, lineageOf, placeOf } from '../fleet/applier.ts'
import type { Declared } from '../fleet/state.ts'
import { type ObjectRef, refOf } from '../manifest/object.ts'
import type { UntouchedReason } from '../plan/codes.ts'
import type { DraftField } from '../plan/draft.ts'
import type { Action, Cause } from '../plan/plan.ts'
import type { ObjectFinding } from '../targets/target.ts'

/** Who applies an object, as the plan names it. */
export interface Ownership {
  /** Undefined for an applier that only the live cluster has. */
  pair: ApplierPair | undefined
  kustomization: string
  release?: string | undefined
  destination: string | undefined
  appliedBy: string[]
}

/** The object that an entry is about. */
export interface Subject extends Ownership {
  ref: ObjectRef
  apiVersion: string
  base: Declared | undefined
  head: Declared | undefined
}

/** What happens to one object. */
export interface Entry extends Subject {
  action: Action
  cause: Cause
  fields: DraftField[]
  recreates?: boolean | undefined
  /** Pods restart for a field that is hidden as noise. */
  restarts?: boolean | undefined
  blocked?: boolean | undefined
  race?: boolean | undefined
  /** The deletion that causes this deletion. */
  follows?: Entry | undefined
  /** For a deleted applier: whether data is deleted too. Undefined if its objects are unknown. */
  takesData?: boolean | undefined
  /** For an applier that stays: installing it afresh deletes objects that hold data. */
  dropsData?: boolean | undefined
}

/** A finding with a subject is placed at that object. Any other carries its own place. */
export type SubjectFinding = ObjectFinding & { subject?: Subject }

/** What a step of comparing found. */
export interface Outcome {
  entries: readonly Entry[]
  untouched: readonly { subject: Subject; reason: UntouchedReason }[]
  findings: readonly SubjectFinding[]
}

export function joinOutcomes(outcomes: readonly Partial<Outcome>[]): Outcome {
  return {
    entries: outcomes.flatMap(({ entries = [] }) => entries),
    untouched: outcomes.flatMap(({ untouched = [] }) => untouched),
    findings: outcomes.flatMap(({ findings = [] }) => findings),
  }
}

export function ownershipOf(pair: ApplierPair | undefined, applier: Applier): Ownership {
  const appliedBy = lineageOf(applier).map(({ id }) => id)
  return { pair, ...placeOf(applier), destination: applier.destination, appliedBy }
}

export function subjectOf(
  pair: ApplierPair | undefined,
  base: Declared | undefined,
  head: Declared | undefined,
): Subject {
  const { applier, object } = (head ?? base) as Declared
  return {
    ...ownershipOf(pair, applier),
    ref: refOf(object),
    apiVersion: object.apiVersion,
    base,
    head,
  }
}
