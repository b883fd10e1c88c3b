import type { Risk, TargetName, UntouchedReason } from '../plan/codes.ts'
import type { Action, Change, Place, Plan, SourceLocation } from '../plan/plan.ts'
import { countOf, isOwn, plural } from '../plan/verdict.ts'

export const ACTIONS: readonly Action[] = ['created', 'drifted', 'deleted']

const RISK_NAMES: Record<Risk, string> = {
  'data-loss': 'data loss',
  recreate: 'deleted and recreated',
  restart: 'pods restart',
  'wider-rbac': 'wider RBAC',
  'public-exposure': 'new public exposure',
  'scale-to-zero': 'scales to zero',
}

const REASON_NAMES: Record<UntouchedReason, string> = {
  'prune-disabled': 'pruning is disabled for it',
  'prune-off': 'its Kustomization does not prune',
  orphaned: 'its Kustomization leaves it behind',
  suspended: 'reconciliation is suspended',
  'reconcile-disabled': 'reconciliation is disabled for it',
  'ssa-ignore': 'its apply policy is Ignore',
  'if-not-present': 'it is created once and never updated',
  ignored: 'spec.ignore covers what changed',
  'other-owner': 'another Kustomization owns it',
  'helm-keep': 'Helm is told to keep it',
  'helm-crd-policy': "the release's CRD policy leaves it",
  'helm-hook': 'Helm does not delete hooks',
}

const TARGET_NAMES: Record<TargetName, string> = {
  git: 'the base revision',
  cluster: 'the live cluster',
  sandbox: 'a sandbox API server',
  kind: 'a kind cluster',
}

/** A saved plan may hold names that this release does not know. */
const nameIn = (names: Record<string, string>, key: string): string =>
  Object.hasOwn(names, key) ? (names[key] as string) : key

export const reasonName = (reason: string): string => nameIn(REASON_NAMES, reason)

/** Its risks, and whatever else a reader must know before the diff. */
export function notesOn(change: Change): string[] {
  return [
    ...change.risks.map((risk) => nameIn(RISK_NAMES, risk)),
    ...(change.hook ? [`hook: ${change.hook}`] : []),
    ...(change.blocked ? ['blocked by an error'] : []),
  ]
}

export function locationText({ file, line }: SourceLocation): string {
  return line ? `${file}:${line}` : file
}

export function placeParts({ kustomization, release, destination }: Place): string[] {
  return [kustomization, release && `HelmRelease ${release}`, destination && `on ${destination}`].filter(
    (part) => typeof part === 'string',
  )
}

/** A plan with errors or unchecked items never reads as a plain "no changes". */
export function headline(plan: Plan): string {
  const own = plan.changes.filter(isOwn)
  const drift = plan.changes.length - own.length
  const counts = ACTIONS.map((action) => `${countOf(own, action)} ${action}`).join(', ')
  const isIncomplete = plan.errors.length + plan.unchecked.length > 0
  const none = isIncomplete ? ['the plan is incomplete'] : [drift > 0 ? 'Nothing from this change' : 'No changes']
  const parts = [
    ...(plan.errors.length > 0 ? [plural(plan.errors.length, 'error')] : []),
    ...(own.length > 0 ? [counts] : []),
    ...(plan.unchecked.length > 0 ? [`${plan.unchecked.length} unchecked`] : []),
    ...(own.length > 0 ? [] : none),
    ...(drift > 0 ? [`${plural(drift, 'object')} with existing drift`] : []),
  ]
  return parts.join(' · ')
}

export function comparedWith({ clusters }: Plan): string {
  const planned = clusters.filter((cluster) => cluster.planned)
  const affected = planned.filter((cluster) => cluster.affected)
  const targets = [...new Set((affected.length > 0 ? affected : planned).map(({ target }) => TARGET_NAMES[target]))]
  return targets.length === 0 ? 'Nothing was compared' : `Compared with ${targets.join(' and ')}`
}

/** The figures of a plan's last line. */
export function footnotes({ stats, untouched, changes }: Plan): string[] {
  const masked = changes.flatMap((change) => change.fields).filter((field) => field.masked).length
  const counts: [number, string][] = [
    [masked, `${plural(masked, 'secret field')} masked`],
    [stats.ignoredFields, `${plural(stats.ignoredFields, 'field')} hidden by ignore rules`],
    [stats.noiseFields, `${plural(stats.noiseFields, 'random or chart-version field')} hidden`],
    [untouched.length, `${plural(untouched.length, 'object')} left alone`],
    [stats.kustomizations, `${stats.affected} of ${plural(stats.kustomizations, 'Kustomization')} affected`],
  ]
  return counts.filter(([count]) => count > 0).map(([, text]) => text)
}
