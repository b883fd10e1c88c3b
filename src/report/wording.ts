import type { Risk, UntouchedReason } from '../plan/codes.ts'
import type { Change, Place, Plan } from '../plan/plan.ts'
import { plural } from '../plan/verdict.ts'
import { namesOf, type Part, type Phrase } from './phrase.ts'

export const NAMED_CLUSTERS = 4
const NAMED_EXCEPTIONS = 2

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

export const BLOCKED = 'blocked'
export const LATER = 'when released'

/** Its risks, and whatever else a reader must know before the diff. */
export function notesOn(change: Change): string[] {
  return [
    ...change.risks.map(riskName),
    ...(change.race ? ['only in some orders'] : []),
    ...(change.later ? [LATER] : []),
    ...(change.hook ? [`hook: ${change.hook}`] : []),
    ...(change.blocked ? [BLOCKED] : []),
  ]
}

/** A note may hold a repository's text, such as a hook's name. Plain words cannot be markup. */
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

/**
 * Names every cluster, directly or by exception. With more names than `most` it gives a count, and
 * the caller names the clusters nearby. Empty where the plan has only one cluster.
 */
export function clustersOf(
  { clusters: all }: Pick<Plan, 'clusters'>,
  paths: readonly string[],
  most = Infinity,
): Phrase {
  const named = new Set(paths)
  const others = all.filter(({ path }) => !named.has(path))
  const areAllKnown = all.length - others.length === named.size
  if (areAllKnown && others.length === 0) return all.length > 1 ? ['every cluster'] : []
  const hasFewExceptions = others.length <= NAMED_EXCEPTIONS && others.every((it) => it.planned)
  if (areAllKnown && named.size > NAMED_CLUSTERS && hasFewExceptions)
    return ['every cluster but ', ...namesOf(others.map(({ path }) => path))]
  return named.size > most ? [plural(named.size, 'cluster')] : namesOf(named)
}

export function inClusters(plan: Plan, paths: readonly string[], most?: number): Phrase {
  const clusters = clustersOf(plan, paths, most)
  return clusters.length > 0 ? [' in ', ...clusters] : []
}

/** The names that a title only counts. */
export function countedClusters(plan: Plan, paths: readonly string[]): Phrase {
  const all = clustersOf(plan, paths)
  return all.length > clustersOf(plan, paths, NAMED_CLUSTERS).length ? ['in ', ...all] : []
}

export const clustersAmong = (entries: readonly { cluster?: string | undefined }[]): string[] => [
  ...new Set(entries.flatMap(({ cluster }) => cluster ?? [])),
]
