import * as z from 'zod/mini'
import { FATES, TARGETS, VERIFICATION_STATES } from './codes.ts'

declare const masked: unique symbol

/**
 * Only `secrets/` makes one of these, so a plan, and with it every renderer, has no secret to leak.
 */
export type Safe<T> = T & { readonly [masked]: true }

export type PlanValue =
  null | boolean | number | string | PlanValue[] | { [key: string]: PlanValue }

/**
 * The format only ever gains fields, so a reader keeps those that it does not know. The types leave
 * them out.
 */
const record = <Shape extends z.core.$ZodLooseShape>(shape: Shape) =>
  z.looseObject(shape) as unknown as z.ZodMiniObject<Shape>

const text = z.string()
const maybeText = z.optional(text)
const flag = z.optional(z.boolean())
const count = z.int().check(z.nonnegative())
const cause = z.enum(['change', 'existing-drift'])
const value = z.optional(z.unknown() as z.ZodMiniType<PlanValue>)
const revision = text.check(z.regex(/^([0-9a-f]{40}|[0-9a-f]{64})?$/))

const location = record({
  file: text,
  line: z.optional(z.int().check(z.positive())),
  /** Set where the line exists only at the base revision. */
  side: z.optional(z.literal('base')),
  /** Set where the file is in the plan's `fleet`, and not in this repository. */
  inFleet: flag,
})
const source = z.optional(location)

/** Where in the fleet something is. */
const place = {
  cluster: maybeText,
  kustomization: maybeText,
  /** The HelmRelease, as `namespace/name`, that renders the object. */
  release: maybeText,
  /** The kubeconfig reference of the remote cluster that the object lands on. */
  destination: maybeText,
  id: maybeText,
}
const objectPlace = { ...place, cluster: text, kustomization: text, id: text }

const fieldChange = record({
  path: text,
  before: value,
  after: value,
  masked: flag,
  /** What is masked is the same on both sides, so only the readable part changed. */
  sameSecret: flag,
  cause,
  source,
})

const change = record({
  ...objectPlace,
  action: z.enum(['created', 'drifted', 'deleted']),
  apiVersion: text,
  cause,
  source,
  /** For a deletion that leaves `source` as it is: the removed line that brings it about. */
  removedAt: source,
  /** The nmanifest template; `source` is then the config that uses it. */
  template: maybeText,
  /** Open-ended, so that a plan from a later release still reads. */
  risks: z._default(z.array(text), []),
  fields: z._default(z.array(fieldChange), []),
  manifest: value,
  /** Something that comes first fails or waits, so Flux may not get to this one. */
  blocked: flag,
  /** Only some of the orders in which the controllers can run bring it about. */
  race: flag,
  /** The change arrives only when a tag or an artifact is released. */
  later: flag,
  hook: maybeText,
  /** The id of the generated object whose place this one takes; `fields` then compares the two. */
  replaces: maybeText,
  replacedBy: maybeText,
  /** The ids of its owners, from the root to the one that applies it. */
  appliedBy: z.optional(z.array(text)),
  /**
   * For a HelmRelease or a source, the name of the chart or artifact that its version belongs to.
   */
  chart: maybeText,
  /** For what a release renders, the id of the source that the chart comes from. */
  chartSource: maybeText,
  /** For what a release renders: files of this repository that make up the chart have changed. */
  chartEdited: flag,
  /** For a source that holds a chart, the versions in Chart.yaml, where these differ. */
  chartVersions: z.optional(record({ from: text, to: text })),
  /** The ids of the changed appliers that take variables, values or inputs from the object. */
  feeds: z.optional(z.array(text)),
})
const untouched = record({ ...objectPlace, reason: text })
const problem = record({
  ...place,
  code: text,
  message: text,
  source,
  /** The change brings this warning, although its code usually tells of the base. */
  new: flag,
  /** The number, from 1, of the configuration's rule that gave it its level. */
  rule: z.optional(count),
})
const cluster = record({
  path: text,
  affected: z.boolean(),
  planned: z.boolean(),
  target: z.enum(TARGETS),
  /** The ref that the cluster follows, such as `branch main` or `semver 1.x`. */
  follows: maybeText,
  /** False if the cluster follows a ref that this merge does not move. */
  reached: flag,
  /**
   * True for a directory that is planned as plain kustomize, since nothing shows what applies it.
   */
  plain: flag,
  /** This cluster's part of `stats`. */
  counts: z.optional(
    record({ kustomizations: count, affected: count, ignoredFields: count, noiseFields: count }),
  ),
})
const file = record({ path: text, fate: z.enum(FATES) })

const validation = record({
  /** How many objects an API server judged. */
  objects: count,
  /** The ids of the objects whose kind has no definition. */
  notValidated: z.array(text),
  /** Why no API server could be started. */
  unavailable: maybeText,
  /** How many policies of Kyverno and Gatekeeper were not evaluated. */
  policiesNotEvaluated: z.optional(count),
})

const verification = record({
  cluster: text,
  id: text,
  state: z.enum(VERIFICATION_STATES),
  message: text,
  /** The line that is likely to blame for a failure. */
  source,
})

const fleet = record({
  /** The directory or the address, without credentials. */
  name: text,
  /** The web address of the repository, for links to its lines. */
  url: maybeText,
  commit: z.optional(revision),
})

const stats = record({
  kustomizations: count,
  affected: count,
  builds: count,
  /** Fields hidden by `--ignore`. */
  ignoredFields: z._default(count, 0),
  /** Random, time-dependent and chart-version fields left out of Helm diffs. */
  noiseFields: z._default(count, 0),
  /** Warnings and unchecked items that rules switched off. */
  hiddenFindings: z.optional(count),
})

const config = record({
  file: text,
  failOn: z.optional(z.array(text)),
  acknowledgeLabel: maybeText,
  /** The keys that this change edits, which take effect only after the merge. */
  pending: z.optional(z.array(text)),
})

export const planSchema = record({
  schemaVersion: z.literal(1),
  /** Written with the JSON, and never relied on when reading it: ask `verdictOf`. */
  verdict: maybeText,
  base: revision,
  head: revision,
  /** The head is that commit plus uncommitted edits. */
  uncommitted: flag,
  /** The pull request's own head commit, where `head` is its test merge. */
  pullRequestHead: z.optional(revision),
  /** The number of the pull request that it was made for. */
  pullRequest: z.optional(count),
  config: z.optional(config),
  /** False if charts were not rendered. */
  helm: flag,
  /** The repository that holds the clusters, where that is not this one. */
  fleet: z.optional(fleet),
  /** The names that `--only` limits the plan to. */
  only: z.optional(z.array(text)),
  clusters: z.array(cluster),
  changes: z.array(change),
  untouched: z.array(untouched),
  errors: z.array(problem),
  warnings: z.array(problem),
  unchecked: z.array(problem),
  /** What becomes of each changed file that a build could read. */
  files: z._default(z.array(file), []),
  /** The images that the change newly names. */
  images: z.optional(z.array(text)),
  validation: z.optional(validation),
  verification: z.optional(z.array(verification)),
  stats,
})

export type SourceLocation = z.output<typeof location>
export type Place = z.output<z.ZodMiniObject<typeof place>>
export type FieldChange = z.output<typeof fieldChange>
export type ChangeData = z.output<typeof change>
export type UntouchedData = z.output<typeof untouched>
export type ProblemData = z.output<typeof problem>
export type ClusterSummary = z.output<typeof cluster>
export type FileFate = z.output<typeof file>
export type ValidationSummary = z.output<typeof validation>
export type Verification = z.output<typeof verification>
export type Action = ChangeData['action']
export type Cause = ChangeData['cause']

export type Change = Safe<ChangeData>
export type Untouched = Safe<UntouchedData>
export type Problem = Safe<ProblemData>

interface MaskedLists {
  changes: Change[]
  untouched: Untouched[]
  errors: Problem[]
  warnings: Problem[]
  unchecked: Problem[]
}

export type Plan = Omit<z.output<typeof planSchema>, keyof MaskedLists> & MaskedLists

export function emptyPlan(base: string, head: string): Plan {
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
    files: [],
    stats: { kustomizations: 0, affected: 0, builds: 0, ignoredFields: 0, noiseFields: 0 },
  }
}
