import { type Dirent, lstatSync, readdirSync, readFileSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { compilePathGlob } from '../lib/glob.ts'
import { decodeText } from '../manifest/yaml.ts'
import { errorFinding, type Finding } from '../plan/finding.ts'
import { inStableOrder } from '../plan/order.ts'
import type { Plan } from '../plan/plan.ts'
import { planSchema } from '../plan/plan.ts'
import { withFindings } from '../secrets/own-errors.ts'
import { UserError } from '../system/errors.ts'
import { inMiB, LIMITS } from '../system/limits.ts'
import { mergePlans } from './merge-plans.ts'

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
  // The plan was masked when it was made. Its text is still untrusted, as every report assumes.
  return issue
    ? fail(`${issue.path.join('.') || 'its top level'} is missing or has the wrong form`)
    : (result.data as unknown as Plan)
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
  const merged = mergePlans(plans)
  return inStableOrder(withFindings(merged, gapsIn(merged, plans)))
}
