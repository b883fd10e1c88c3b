import type { Risk, UntouchedReason } from '../plan/codes.ts'
import type { Change, Place, Plan } from '../plan/plan.ts'
import { namesOf, type Part, type Phrase } from './phrase.ts'

export const NAMED_CLUSTERS = 4

const RISK_NAMES: Record<Risk, string> = {
  'data-loss': 'data loss',
  recreate: 'deleted and made again',
  restart: 'pods restart',
  'wider-rbac': 'wider RBAC',
  'public-exposure': 'new public exposure',
  'scale-to-zero': 'scales to zero',
  privileges: 'more privileges',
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

/** A saved plan may hold names that this release does not know. */
const nameIn = (names: Record<string, string>, key: string): string =>
  Object.hasOwn(names, key) ? (names[key] as string) : key

export const reasonName = (reason: string): string => nameIn(REASON_NAMES, reason)

export const riskName = (risk: string): string => nameIn(RISK_NAMES, risk)

export const LATER = 'when released'

/** Its risks, and whatever else a reader must know before the diff. */
export function notesOn(change: Change): string[] {
  return [
    ...change.risks.map(riskName),
    ...(change.race ? ['only in some orders'] : []),
    ...(change.later ? [LATER] : []),
    ...(change.hook ? [`hook: ${change.hook}`] : []),
    ...(change.blocked ? ['blocked'] : []),
  ]
}

/** A note may hold a repository's text, such as the name of a hook. Plain words cannot be markup. */
export const isOrdinary = (note: string): boolean => /^[a-zA-Z\d ,]+$/.test(note)

export const notePart = (note: string): Part =>
  isOrdinary(note) ? { strong: note } : { name: note }

export const RACE_EXPLAINED =
  "Only in some orders: Flux's controllers run in no fixed order, so chance decides. Expect it to happen."

export const DRIFT_TITLE = 'Drift: where the cluster differs from Git'

export const BLOCKED_EXPLAINED =
  'Flux may not get to what is blocked: something that comes first fails or waits.'

export function placeParts({ kustomization, release, destination }: Place): string[] {
  return [
    kustomization,
    release && `HelmRelease ${release}`,
    destination && `on ${destination}`,
  ].filter((part) => typeof part === 'string')
}

/** Nothing where there is only one cluster. */
export function clustersOf(
  { clusters: all }: Pick<Plan, 'clusters'>,
  paths: readonly string[],
): Phrase {
  const named = new Set(paths)
  if (all.every(({ path }) => named.has(path)) && all.length === named.size)
    return all.length > 1 ? ['every cluster'] : []
  return namesOf(named, NAMED_CLUSTERS)
}

export function inClusters(plan: Plan, paths: readonly string[]): Phrase {
  const clusters = clustersOf(plan, paths)
  return clusters.length > 0 ? [' in ', ...clusters] : []
}
