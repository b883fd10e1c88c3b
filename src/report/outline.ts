import { sortBy } from '../lib/collections.ts'
import type { Verdict } from '../plan/codes.ts'
import type { Change, Plan, Problem } from '../plan/plan.ts'
import { isDangerous, isOwn, verdictOf } from '../plan/verdict.ts'
import { type Diff, foldDiffs } from './fold-diffs.ts'
import { foldFindings, type RepeatedFinding } from './fold-findings.ts'
import { foldLosses, type Loss } from './fold-losses.ts'
import { groupChanges } from './groups.ts'
import { headingOf, isDriftReport, verdictPhrase } from './headline.ts'
import type { Heading, Phrase } from './phrase.ts'
import { scopeNotes } from './scope.ts'
import { type VersionRow, versionRows } from './version-bumps.ts'

/** A plan folded by cause. Text, Markdown and HTML print this, each in its own way. */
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

export function outlineOf(plan: Plan): Outline {
  const verdict = verdictOf(plan)
  const own = plan.changes.filter(isOwn)
  const versions = versionRows(own)
  const withCode = (wanted: string): Problem[] =>
    plan.warnings.filter(({ code }) => code === wanted)
  const warnings = plan.warnings.filter(
    ({ code }) => code !== 'existing-fault' && code !== 'random-values',
  )
  const namedFiles = new Set([...plan.errors, ...plan.unchecked].map(({ source }) => source?.file))
  const hasDiff = (change: Change): boolean =>
    !isDangerous(change) || change.action === 'created' || change.fields.length > 0
  return {
    verdict,
    heading: headingOf(plan, verdict, versions),
    notes: [
      ...(plan.verification
        ? [['The plan: ', ...verdictPhrase(plan, verdict, versions), '.']]
        : []),
      ...scopeNotes(plan),
    ],
    isDriftReport: isDriftReport(plan),
    errors: foldFindings(plan.errors),
    unchecked: foldFindings(plan.unchecked),
    unknownFiles: plan.files
      .filter(({ fate, path }) => fate === 'unknown' && !namedFiles.has(path))
      .map(({ path }) => path),
    losses: foldLosses(own),
    // These explain the losses, which stand right above them.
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
