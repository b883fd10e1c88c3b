import { groupBy } from '../lib/collections.ts'
import type { Verdict } from '../plan/codes.ts'
import { kindOf, nameOf } from '../plan/ids.ts'
import type { Action, Change, Plan } from '../plan/plan.ts'
import { countOf, isNewWarning, isOwn, plural, verdictOf } from '../plan/verdict.ts'
import { shortened } from './escape.ts'
import { losesData } from './fold-losses.ts'
import { countByKind } from './objects.ts'
import { type Heading, joined, listOf, namesOf, type Phrase, plainText } from './phrase.ts'
import { verificationHeading } from './verification.ts'
import { isBigStep, type VersionRow, versionRows } from './version-bumps.ts'
import { LATER } from './wording.ts'

export const ACTIONS: readonly Action[] = ['created', 'drifted', 'deleted']

const VERDICT_ICONS: Record<Verdict, string> = {
  error: '❌',
  destructive: '🔴',
  incomplete: '❔',
  none: '✅',
  routine: '🟢',
  review: '🟡',
}

const DRIFT_ICON = '🟠'
const NAMED_BUMPS = 2
const LONGEST_WORD = 40

const short = (text: string): string => shortened(text, LONGEST_WORD)

function bumpPhrase({ of, names, from, to, step, objects }: VersionRow): Phrase {
  const shortNames = names.map((name) => short(nameOf(name)))
  const move = `${short(from)} → ${short(to)}`
  const spread =
    of !== 'image' && of !== 'upgrade' && names.length === 1 && objects > 1
      ? [` in ${objects} places`]
      : []
  if (step === 'digest') return ['a new digest of ', ...namesOf(shortNames, 2), ...spread]
  if (names.length > 1) return [{ name: move }, ' for ', ...namesOf(shortNames, 2)]
  return [{ name: `${shortNames[0]} ${move}` }, ...spread]
}

export function restarts(own: readonly Change[]): Phrase {
  const ids = new Set(own.filter(({ risks }) => risks.includes('restart')).map(({ id }) => id))
  if (ids.size === 0) return []
  const byKind = [...groupBy(ids, kindOf).values()]
  const counts =
    byKind.length > 2 ? plural(ids.size, 'workload') : byKind.map(countByKind).join(' and ')
  return [`${counts} ${ids.size === 1 ? 'restarts' : 'restart'}`]
}

function routineParts(plan: Plan, own: readonly Change[], rows: VersionRow[]): Phrase[] {
  const setByHand = rows.filter(({ isRendered }) => !isRendered)
  const bumps = listOf((setByHand.length > 0 ? setByHand : rows).map(bumpPhrase), NAMED_BUMPS)
  const clusters = [...new Set(own.map(({ cluster }) => cluster))]
  const where =
    clusters.length === 1 ? { name: short(clusters[0] ?? '') } : plural(clusters.length, 'cluster')
  return [['Routine'], plan.clusters.length > 1 ? [...bumps, ' in ', where] : bumps, restarts(own)]
}

function leadOf(plan: Plan, verdict: Verdict, own: readonly Change[]): string {
  const warnings = plan.warnings.filter(isNewWarning).length
  if (verdict === 'error') return plural(plan.errors.length, 'error')
  if (verdict === 'destructive')
    return own.some(losesData) ? 'Destructive, with data loss' : 'Destructive'
  if (verdict === 'incomplete') return 'Incomplete'
  if (verdict === 'none') return 'No changes'
  return own.length > 0
    ? 'Needs review'
    : `No changes, but ${plural(warnings, 'warning')} to review`
}

/** A single big step is named, and several are counted. */
function bigSteps(rows: VersionRow[], wanted: VersionRow['step'], noun: string): Phrase {
  const [first, ...others] = rows.filter(({ step }) => step === wanted)
  if (!first) return []
  return others.length === 0
    ? [`${noun} `, ...bumpPhrase(first)]
    : [plural(others.length + 1, noun)]
}

function upgrades(rows: VersionRow[]): Phrase {
  const small = rows.filter((row) => row.of === 'upgrade' && !isBigStep(row))
  return small.length > 0 ? ['upgrades ', ...listOf(small.map(bumpPhrase), NAMED_BUMPS + 1)] : []
}

function uncheckedPart({ unchecked, files }: Plan): Phrase {
  const count = unchecked.length || files.filter(({ fate }) => fate === 'unknown').length
  return count > 0 ? [`${count} unchecked`] : []
}

function countedParts(
  plan: Plan,
  verdict: Verdict,
  own: readonly Change[],
  rows: VersionRow[],
): Phrase[] {
  return [
    [leadOf(plan, verdict, own)],
    verdict === 'error' && own.some(losesData) ? ['data loss'] : [],
    upgrades(rows),
    bigSteps(rows, 'major', 'major version'),
    bigSteps(rows, 'downgrade', 'downgrade'),
    own.length > 0 ? [ACTIONS.map((action) => `${countOf(own, action)} ${action}`).join(', ')] : [],
    uncheckedPart(plan),
    verdict === 'error' && own.length === 0 ? ['the plan is incomplete'] : [],
  ]
}

/** Drift is all that the plan found, so the report leads with the drift. */
export function isDriftReport({ changes, errors }: Plan): boolean {
  return changes.length > 0 && errors.length === 0 && !changes.some(isOwn)
}

function driftParts(plan: Plan): Phrase[] {
  const warnings = plan.warnings.filter(isNewWarning).length
  const hasChange = plan.base !== plan.head || plan.uncommitted
  return [
    [`Drift in ${plural(plan.changes.length, 'object')}`],
    hasChange ? ['nothing from this change'] : [],
    warnings > 0 ? [`${plural(warnings, 'warning')} to review`] : [],
    uncheckedPart(plan),
  ]
}

function laterPart(own: readonly Change[]): Phrase {
  const later = own.filter((change) => change.later).length
  if (later === 0) return []
  return [later === own.length ? LATER : `${plural(later, 'change')} ${LATER}`]
}

/** The verdict in words. A plan with errors or anything unknown never reads as "no changes". */
export function verdictPhrase(plan: Plan, verdict: Verdict, rows: VersionRow[]): Phrase {
  if (isDriftReport(plan)) return joined(driftParts(plan))
  const own = plan.changes.filter(isOwn)
  const drift = plan.changes.length - own.length
  const parts =
    verdict === 'routine' ? routineParts(plan, own, rows) : countedParts(plan, verdict, own, rows)
  return joined([
    ...parts,
    laterPart(own),
    drift > 0 ? [`${plural(drift, 'object')} with existing drift`] : [],
  ])
}

/** After the merge, what Flux did matters more than the plan's verdict. */
export function headingOf(plan: Plan, verdict: Verdict, rows: VersionRow[]): Heading {
  if (plan.verification) return verificationHeading(plan)
  const icon = isDriftReport(plan) ? DRIFT_ICON : VERDICT_ICONS[verdict]
  return { icon, phrase: verdictPhrase(plan, verdict, rows) }
}

export function headline(plan: Plan): string {
  return plainText(headingOf(plan, verdictOf(plan), versionRows(plan.changes.filter(isOwn))).phrase)
}
