import { type Dirent, lstatSync, readdirSync, readFileSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { groupBy, sortBy, uniqueBy } from '../lib/collections.ts'
import { compilePathGlob } from '../lib/glob.ts'
import { decodeText } from '../manifest/yaml.ts'
import type { Fate } from '../plan/codes.ts'
import { errorFinding, type Finding } from '../plan/finding.ts'
import { inStableOrder } from '../plan/order.ts'
import type { ClusterSummary, FileFate, Plan } from '../plan/plan.ts'
import { planSchema } from '../plan/plan.ts'
import { withFindings } from '../secrets/own-errors.ts'
import { UserError } from '../system/errors.ts'
import { inMiB, LIMITS } from '../system/limits.ts'

/** An artifact from a fork may hold links, which are never followed. */
function filesBelow(directory: string): string[] {
  const filesIn = (entry: Dirent): string[] => {
    const path = join(directory, entry.name)
    if (entry.isDirectory()) return filesBelow(path)
    return entry.isFile() ? [path] : []
  }
  return readdirSync(directory, { withFileTypes: true }).flatMap(filesIn).sort()
}

function expand(pattern: string): string[] {
  const entry = lstatSync(pattern, { throwIfNoEntry: false })
  if (entry?.isDirectory()) return filesBelow(pattern).filter((path) => path.endsWith('.json'))
  if (entry) return pattern.startsWith('/dev/') || entry.isFile() ? [pattern] : []
  const segments = join(pattern).split('/')
  const firstGlob = segments.findIndex((segment) => /[*?[]/.test(segment))
  const root = segments.slice(0, firstGlob).join('/') || '.'
  if (firstGlob < 0 || !statSync(root, { throwIfNoEntry: false })?.isDirectory()) return []
  const matchedLengths = compilePathGlob(segments)
  return filesBelow(root).filter((path) =>
    matchedLengths(path.split('/')).includes(path.split('/').length),
  )
}

function readPlan(path: string): Plan {
  const fail = (problem: string): never => {
    throw new UserError(
      `${path} is not a flux-plan plan: ${problem}. Save one with "flux-plan diff --format json".`,
    )
  }
  if (statSync(path).size > LIMITS.savedPlanBytes)
    fail(`it is larger than ${inMiB(LIMITS.savedPlanBytes)}`)
  let depth = 0
  let content: unknown
  const text = decodeText(readFileSync(path))
  try {
    content = JSON.parse(text)
  } catch {
    fail('it is not valid JSON')
  }
  for (const [token] of text.matchAll(/"[^"\\]*(?:\\.[^"\\]*)*"|[[\]{}]/g)) {
    if (token === '[' || token === '{') depth++
    if (token === ']' || token === '}') depth--
    if (depth > 2 * LIMITS.yamlDepth) fail('it nests too deeply')
  }
  const result = planSchema.safeParse(content)
  const [issue] = result.error?.issues ?? []
  if (issue?.path[0] === 'schemaVersion')
    fail('its schemaVersion is not 1, so it may need a newer flux-plan')
  // The plan was masked when it was made. What it holds is still untrusted text, as every report assumes.
  return issue
    ? fail(`${issue.path.join('.') || 'its top level'} is missing or has the wrong form`)
    : (result.data as unknown as Plan)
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

// A job that plans one cluster does not know what the others make of a file.
const FATES_BY_WEIGHT: Fate[] = ['planned', 'unknown', 'no-effect', 'unread']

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

function gapsIn(merged: Plan, plans: Plan[]): Finding[] {
  const findings = merged.clusters
    .filter(({ affected, planned }) => affected && !planned)
    .map(({ path }) =>
      errorFinding(
        'cluster-not-planned',
        `The cluster ${path} is affected, but no saved plan covers it.`,
        {
          cluster: path,
          remedy: 'Check that its job ran and saved its plan.',
        },
      ),
    )
  if (
    plans.every(({ base, head }) => head === '' || (base === merged.base && head === merged.head))
  )
    return findings
  const remedy = 'Run all jobs of the matrix again.'
  return [
    ...findings,
    errorFinding('plan-mismatch', 'The saved plans are for different revisions.', { remedy }),
  ]
}

/** Reads files, directories or globs of saved plans as one plan. */
export function mergeSavedPlans(patterns: readonly string[]): Plan {
  const paths = patterns.flatMap((pattern) => {
    const found = expand(pattern)
    if (found.length === 0)
      throw new UserError(
        `No saved plan was found at ${pattern}. Check that the job that makes it ran, and that its artifact was downloaded.`,
      )
    return found
  })
  const plans = [...new Set(paths)].map(readPlan)
  // A run that failed before it knew its revisions still has an error to tell.
  const first = (plans.find((plan) => plan.head !== '') ?? plans[0]) as Plan
  const total = (name: keyof Plan['stats']): number =>
    plans.reduce((sum, plan) => sum + (plan.stats[name] ?? 0), 0)
  const all = <Name extends 'changes' | 'untouched' | 'errors' | 'warnings' | 'unchecked'>(
    name: Name,
  ): Plan[Name] => plans.flatMap((plan): unknown[] => plan[name]) as Plan[Name]
  const merged: Plan = {
    ...first,
    clusters: mergeClusters(plans),
    changes: all('changes'),
    untouched: all('untouched'),
    errors: all('errors'),
    warnings: all('warnings'),
    unchecked: all('unchecked'),
    files: mergeFiles(plans),
    stats: {
      kustomizations: total('kustomizations'),
      affected: total('affected'),
      builds: total('builds'),
      ignoredFields: total('ignoredFields'),
      noiseFields: total('noiseFields'),
      hiddenFindings: total('hiddenFindings') || undefined,
    },
  }
  return inStableOrder(withFindings(merged, gapsIn(merged, plans)))
}
