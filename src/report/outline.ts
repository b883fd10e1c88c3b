import { sortBy } from '../lib/collections.ts'
import type { Verdict } from '../plan/codes.ts'
import type { Plan, Problem } from '../plan/plan.ts'
import { whyNotRoutine } from '../plan/routine.ts'
import { isNewWarning, isOwn, verdictOf } from '../plan/verdict.ts'
import { type Diff, foldDiffs } from './fold-diffs.ts'
import { foldFindings, type RepeatedFinding } from './fold-findings.ts'
import { foldLosses, hasDiff, type Loss } from './fold-losses.ts'
import { groupChanges } from './groups.ts'
import { headingOf, isDriftReport, verdictPhrase } from './headline.ts'
import type { Heading, Phrase } from './phrase.ts'
import { scopeNotes } from './scope.ts'
import { type VersionRow, versionRows } from './version-bumps.ts'

/** A plan folded by cause. Text, Markdown and HTML each print the outline in their own way. */
export interface Outline {
  verdict: Verdict
  heading: Heading
  /** Sentences that stand next to the heading. */
  notes: Phrase[]
  /** Drift is all that the plan found. */
  isDriftReport: boolean
  errors: RepeatedFinding[]
  unchecked: RepeatedFinding[]
  /** Changed files of unknown fate that no finding names. */
  unknownFiles: string[]
  losses: Loss[]
  warnings: RepeatedFinding[]
  versions: VersionRow[]
  diffs: Diff[]
  existingDrift: Diff[]
  existingFaults: Problem[]
  randomValues: Problem[]
}

function notRoutine(plan: Plan): Phrase[] {
  const obstacle = whyNotRoutine(plan)
  if (!obstacle) return []
  const { id, path, why } = obstacle
  const field: Phrase = path ? [{ name: path }, ' in '] : []
  return [['Not routine because of ', ...field, { name: id }, ': ', { message: `${why}.` }]]
}

export function outlineOf(plan: Plan): Outline {
  const verdict = verdictOf(plan)
  const own = plan.changes.filter(isOwn)
  const versions = versionRows(own)
  const isStanding = (problem: Problem): boolean =>
    !isNewWarning(problem) && /^(existing-fault|random-values)$/.test(problem.code)
  const withCode = (wanted: string): Problem[] =>
    plan.warnings.filter((problem) => isStanding(problem) && problem.code === wanted)
  const warnings = plan.warnings.filter((problem) => !isStanding(problem))
  const namedFiles = new Set([...plan.errors, ...plan.unchecked].map(({ source }) => source?.file))
  return {
    verdict,
    heading: headingOf(plan, verdict, versions),
    notes: [
      ...(plan.verification
        ? [['The plan: ', ...verdictPhrase(plan, verdict, versions), '.']]
        : []),
      ...(verdict === 'review' && !plan.verification ? notRoutine(plan) : []),
      ...scopeNotes(plan),
    ],
    isDriftReport: isDriftReport(plan),
    errors: foldFindings(plan.errors),
    unchecked: foldFindings(plan.unchecked),
    unknownFiles: plan.files
      .filter(({ fate, path }) => fate === 'unknown' && !namedFiles.has(path))
      .map(({ path }) => path),
    losses: foldLosses(own),
    // These two codes explain the losses, which stand right above them.
    warnings: foldFindings(
      sortBy(warnings, ({ code }) => (/^(ordering-hazard|object-moved)$/.test(code) ? '0' : '1')),
    ),
    versions,
    diffs: foldDiffs(groupChanges(own.filter(hasDiff))),
    existingDrift: foldDiffs(groupChanges(plan.changes.filter((change) => !isOwn(change)))),
    existingFaults: withCode('existing-fault'),
    randomValues: withCode('random-values'),
  }
}
