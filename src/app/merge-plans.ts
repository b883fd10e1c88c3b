import { groupBy, sortBy, uniqueBy } from '../lib/collections.ts'
import type { Fate, TargetName } from '../plan/codes.ts'
import type { ClusterSummary, FileFate, Plan, ValidationSummary } from '../plan/plan.ts'

// A job that plans one cluster does not know what the others make of a file.
const FATES_BY_WEIGHT: Fate[] = ['planned', 'unknown', 'no-effect', 'unread']
const TARGETS_BY_WEIGHT: TargetName[] = ['cluster', 'kind', 'sandbox', 'git']

const plannedIn = (plan: Plan): ClusterSummary[] => plan.clusters.filter(({ planned }) => planned)

const distinct = (texts: string[]): string[] => [...new Set(texts)].sort()

/** Where plans overlap, the first in this order speaks, whatever order their files came in. */
function bestInformedFirst(plans: readonly Plan[]): Plan[] {
  const targetRank = (plan: Plan): number =>
    TARGETS_BY_WEIGHT.indexOf(plannedIn(plan)[0]?.target ?? 'git')
  return sortBy(plans, (plan) => JSON.stringify(plan)).sort(
    (a, b) => targetRank(a) - targetRank(b) || plannedIn(b).length - plannedIn(a).length,
  )
}

function mergeClusters(plans: Plan[]): ClusterSummary[] {
  const byPath = groupBy(
    plans.flatMap((plan) => plan.clusters),
    (cluster) => cluster.path,
  )
  return [...byPath.values()].map((all) => ({
    ...((all.find((cluster) => cluster.planned) ?? all[0]) as ClusterSummary),
    affected: all.some((cluster) => cluster.affected),
  }))
}

function mergeFiles(plans: Plan[]): FileFate[] {
  const files = plans.flatMap((plan) => plan.files)
  const weightiestFirst = FATES_BY_WEIGHT.flatMap((fate) =>
    files.filter((file) => file.fate === fate),
  )
  return sortBy(
    uniqueBy(weightiestFirst, ({ path }) => path),
    ({ path }) => path,
  )
}

/** Adds a figure up, and counts a cluster that several plans cover only once. */
function total(
  plans: Plan[],
  ofPlan: (plan: Plan) => number | undefined,
  ofCluster?: (cluster: ClusterSummary) => number | undefined,
): number {
  const counted = new Set<string>()
  let sum = 0
  for (const plan of plans) {
    const clusters = plannedIn(plan)
    const repeated = clusters.filter(({ path }) => counted.has(path))
    if (repeated.length > 0 && repeated.length === clusters.length) continue
    sum += repeated.reduce((rest, cluster) => rest - (ofCluster?.(cluster) ?? 0), ofPlan(plan) ?? 0)
    for (const { path } of clusters) counted.add(path)
  }
  return Math.max(0, sum)
}

function mergeValidation(plans: Plan[]): ValidationSummary | undefined {
  const validated = plans.filter((plan) => plan.validation)
  if (validated.length === 0) return undefined
  const summaries = plans.flatMap((plan) => plan.validation ?? [])
  return {
    objects: total(validated, (plan) => plan.validation?.objects),
    notValidated: distinct(summaries.flatMap((summary) => summary.notValidated)),
    unavailable: summaries.find((summary) => summary.unavailable)?.unavailable,
    policiesNotEvaluated:
      total(validated, (plan) => plan.validation?.policiesNotEvaluated) || undefined,
  }
}

/** Joins the plans of a matrix. The result does not depend on their order. */
export function mergePlans(unordered: readonly Plan[]): Plan {
  const plans = bestInformedFirst(unordered)
  // A run that failed before it knew its revisions still has an error to tell.
  const first = (plans.find((plan) => plan.head !== '') ?? plans[0]) as Plan
  const stat = (name: keyof NonNullable<ClusterSummary['counts']>): number =>
    total(
      plans,
      ({ stats }) => stats[name],
      ({ counts }) => counts?.[name],
    )
  const ifAny = <T>(lists: (T[] | undefined)[], merge: (all: T[]) => T[]): T[] | undefined =>
    lists.some(Boolean) ? merge(lists.flatMap((list) => list ?? [])) : undefined
  return {
    ...first,
    helm: plans.some((plan) => plan.helm === false) ? false : first.helm,
    fleet: plans.find((plan) => plan.fleet)?.fleet,
    only: ifAny(
      plans.map((plan) => plan.only),
      distinct,
    ),
    clusters: mergeClusters(plans),
    changes: plans.flatMap((plan) => plan.changes),
    untouched: plans.flatMap((plan) => plan.untouched),
    errors: plans.flatMap((plan) => plan.errors),
    warnings: plans.flatMap((plan) => plan.warnings),
    unchecked: plans.flatMap((plan) => plan.unchecked),
    files: mergeFiles(plans),
    images: ifAny(
      plans.map((plan) => plan.images),
      distinct,
    ),
    validation: mergeValidation(plans),
    verification: ifAny(
      plans.map((plan) => plan.verification),
      (entries) =>
        sortBy(
          uniqueBy(entries, (entry) => JSON.stringify(entry)),
          ({ cluster, id }) => `${cluster}\0${id}`,
        ),
    ),
    stats: {
      kustomizations: stat('kustomizations'),
      affected: stat('affected'),
      builds: plans.reduce((sum, plan) => sum + plan.stats.builds, 0),
      ignoredFields: stat('ignoredFields'),
      noiseFields: stat('noiseFields'),
      hiddenFindings: total(plans, ({ stats }) => stats.hiddenFindings) || undefined,
    },
  }
}
