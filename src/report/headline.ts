import { groupBy } from '../lib/collections.ts'
import type { Verdict } from '../plan/codes.ts'
import { kindOf, nameOf } from '../plan/ids.ts'
import type { Action, Change, Plan } from '../plan/plan.ts'
import { countOf, isIncomplete, isNewWarning, isOwn, plural, verdictOf } from '../plan/verdict.ts'
import { shortened } from './escape.ts'
import { losesData } from './fold-losses.ts'
import { countByKind } from './objects.ts'
import { joined, listOf, namesOf, type Phrase, plainText } from './phrase.ts'
import { type VersionRow, versionRows } from './version-bumps.ts'

export const ACTIONS: readonly Action[] = ['created', 'drifted', 'deleted']

export const VERDICT_ICONS: Record<Verdict, string> = {
  error: '❌',
  destructive: '🔴',
  incomplete: '❔',
  none: '✅',
  routine: '🟢',
  review: '🟡',
}

const NAMED_BUMPS = 2
const LONGEST_WORD = 40

const short = (text: string): string => shortened(text, LONGEST_WORD)

function bumpPhrase({ of, names, from, to, step, objects }: VersionRow): Phrase {
  const shortNames = names.map((name) => short(nameOf(name)))
  const move = `${short(from)} → ${short(to)}`
  const spread =
    of !== 'image' && names.length === 1 && objects > 1 ? [` in ${objects} places`] : []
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
  const nothing = plan.changes.length > 0 ? 'Nothing from this change' : 'No changes'
  if (verdict === 'error') return plural(plan.errors.length, 'error')
  if (verdict === 'destructive')
    return own.some(losesData) ? 'Destructive, with data loss' : 'Destructive'
  if (verdict === 'incomplete') return 'Incomplete'
  if (verdict === 'none') return nothing
  return own.length > 0
    ? 'Needs review'
    : `${nothing}, but ${plural(warnings, 'warning')} to review`
}

/** One is named, and several are counted. */
function bigSteps(rows: VersionRow[], wanted: VersionRow['step'], noun: string): Phrase {
  const [first, ...others] = rows.filter(({ step }) => step === wanted)
  if (!first) return []
  return others.length === 0
    ? [`${noun} `, ...bumpPhrase(first)]
    : [plural(others.length + 1, noun)]
}

function countedParts(
  plan: Plan,
  verdict: Verdict,
  own: readonly Change[],
  rows: VersionRow[],
): Phrase[] {
  const unchecked =
    plan.unchecked.length || plan.files.filter(({ fate }) => fate === 'unknown').length
  return [
    [leadOf(plan, verdict, own)],
    bigSteps(rows, 'major', 'major version'),
    bigSteps(rows, 'downgrade', 'downgrade'),
    own.length > 0 ? [ACTIONS.map((action) => `${countOf(own, action)} ${action}`).join(', ')] : [],
    isIncomplete(plan) ? [`${unchecked} unchecked`] : [],
    verdict === 'error' && own.length === 0 ? ['the plan is incomplete'] : [],
  ]
}

/** The verdict in words. A plan with errors or with anything unknown never reads as "no changes". */
export function headlinePhrase(plan: Plan, verdict: Verdict, rows: VersionRow[]): Phrase {
  const own = plan.changes.filter(isOwn)
  const drift = plan.changes.length - own.length
  const parts =
    verdict === 'routine' ? routineParts(plan, own, rows) : countedParts(plan, verdict, own, rows)
  return joined([...parts, drift > 0 ? [`${plural(drift, 'object')} with existing drift`] : []])
}

export function headline(plan: Plan): string {
  return plainText(headlinePhrase(plan, verdictOf(plan), versionRows(plan.changes.filter(isOwn))))
}
