import type { TargetName } from './codes.ts'

declare const masked: unique symbol

/** Only `secrets/` makes one of these, so a plan, and with it every renderer, has no secret to leak. */
export type Safe<T> = T & { readonly [masked]: true }

export type PlanValue = null | boolean | number | string | PlanValue[] | { [key: string]: PlanValue }

export type Action = 'created' | 'drifted' | 'deleted'
export type Cause = 'change' | 'existing-drift'

export interface SourceLocation {
  file: string
  line?: number
  /** Set where the line exists only at the base revision. */
  side?: 'base'
}

export interface FieldChange {
  path: string
  before?: PlanValue
  after?: PlanValue
  masked?: boolean
  cause: Cause
  source?: SourceLocation
}

/** Where in the fleet something is. */
export interface Place {
  cluster?: string
  kustomization?: string
  /** The HelmRelease, as `namespace/name`, that renders the object. */
  release?: string
  /** The kubeconfig reference of the remote cluster that the object lands on. */
  destination?: string
  id?: string
}

export interface ChangeData extends Place {
  cluster: string
  kustomization: string
  id: string
  action: Action
  apiVersion: string
  cause: Cause
  source?: SourceLocation
  /** For a deletion that leaves `source` as it is: the removed line that brings it about. */
  removedAt?: SourceLocation
  /** The nmanifest template; `source` is then the config that uses it. */
  template?: string
  /** Open-ended, so that a plan from a later release still reads. */
  risks: string[]
  fields: FieldChange[]
  manifest?: PlanValue
  /** Another object of the Kustomization is refused, so Flux may not get to this one. */
  blocked?: boolean
  hook?: string
  /** The id of the generated object whose place this one takes; `fields` then compares the two. */
  replaces?: string
  replacedBy?: string
}

export interface UntouchedData extends Place {
  cluster: string
  kustomization: string
  id: string
  reason: string
}

export interface ProblemData extends Place {
  code: string
  message: string
  source?: SourceLocation
}

export type Change = Safe<ChangeData>
export type Untouched = Safe<UntouchedData>
export type Problem = Safe<ProblemData>

export interface ClusterSummary {
  path: string
  affected: boolean
  planned: boolean
  target: TargetName
}

export interface Stats {
  kustomizations: number
  affected: number
  builds: number
  /** Fields hidden by `--ignore`. */
  ignoredFields: number
  /** Random, time-dependent and chart-version fields left out of Helm diffs. */
  noiseFields: number
}

export interface Plan {
  schemaVersion: 1
  base: string
  head: string
  /** The head is that commit plus uncommitted edits. */
  uncommitted?: boolean
  /** The pull request's own head commit, where `head` is its test merge. */
  pullRequestHead?: string
  clusters: ClusterSummary[]
  changes: Change[]
  untouched: Untouched[]
  errors: Problem[]
  warnings: Problem[]
  unchecked: Problem[]
  stats: Stats
}

export function emptyPlan(base: string, head: string): Plan {
  const stats = { kustomizations: 0, affected: 0, builds: 0, ignoredFields: 0, noiseFields: 0 }
  return {
    schemaVersion: 1,
    base,
    head,
    clusters: [],
    changes: [],
    untouched: [],
    errors: [],
    warnings: [],
    unchecked: [],
    stats,
  }
}
