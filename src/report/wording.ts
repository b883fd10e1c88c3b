import type { Risk, TargetName, UntouchedReason } from '../plan/codes.ts'
import type { Change, Place, Plan } from '../plan/plan.ts'
import { isOwn, plural } from '../plan/verdict.ts'
import { joined, namesOf, type Part, type Phrase } from './phrase.ts'

export const NAMED_CLUSTERS = 4

const RISK_NAMES: Record<Risk, string> = {
  'data-loss': 'data loss',
  recreate: 'deleted and made again',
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

export const riskName = (risk: string): string => nameIn(RISK_NAMES, risk)

/** Its risks, and whatever else a reader must know before the diff. */
export function notesOn(change: Change): string[] {
  return [
    ...change.risks.map(riskName),
    ...(change.race ? ['only in some orders'] : []),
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

export function comparedWith({ clusters }: Plan): string {
  const planned = clusters.filter((cluster) => cluster.planned)
  const affected = planned.filter((cluster) => cluster.affected)
  const targets = [
    ...new Set(
      (affected.length > 0 ? affected : planned).map(({ target }) => TARGET_NAMES[target]),
    ),
  ]
  return targets.length === 0 ? 'Nothing was compared' : `Compared with ${targets.join(' and ')}`
}

/** Whether something is created or altered that only an API server could have refused. */
export function lacksValidation({ clusters, changes }: Plan): boolean {
  const onGit = new Set(clusters.filter(({ target }) => target === 'git').map(({ path }) => path))
  return changes.some(
    (change) => isOwn(change) && change.action !== 'deleted' && onGit.has(change.cluster),
  )
}

/** The figures of a plan's last line. */
export function footnotes({ stats, untouched, changes, files, clusters, helm }: Plan): string[] {
  const masked = changes.flatMap((change) => change.fields).filter((field) => field.masked).length
  const idle = files.filter(({ fate }) => fate === 'no-effect' || fate === 'unread').length
  const hidden = stats.hiddenFindings ?? 0
  const affected = clusters.filter((cluster) => cluster.affected && cluster.planned).length
  const counts: [number, string][] = [
    [masked, `${plural(masked, 'secret field')} masked`],
    [stats.ignoredFields, `${plural(stats.ignoredFields, 'field')} hidden by ignore rules`],
    [hidden, `${plural(hidden, 'finding')} hidden by rules`],
    [stats.noiseFields, `${plural(stats.noiseFields, 'random or chart-version field')} hidden`],
    [untouched.length, `${plural(untouched.length, 'object')} left alone`],
    [idle, `${plural(idle, 'changed file')} without effect`],
    [clusters.length - 1, `${affected} of ${plural(clusters.length, 'cluster')} affected`],
    [
      stats.kustomizations,
      `${stats.affected} of ${plural(stats.kustomizations, 'Kustomization')} affected`,
    ],
  ]
  const notes = counts.filter(([count]) => count > 0).map(([, text]) => text)
  return helm === false ? ['charts not rendered', ...notes] : notes
}

export function pendingConfig({ config }: Plan): Phrase {
  if (!config?.pending?.length) return []
  return [
    'The edits to ',
    ...namesOf(config.pending, 6),
    ' in ',
    { name: config.file },
    ' take effect after the merge.',
  ]
}

function revisionsOf({ base, head, pullRequestHead, uncommitted }: Plan): Phrase {
  if (!head) return []
  const edits = uncommitted ? ' with uncommitted edits' : ''
  return [
    { name: (pullRequestHead ?? head).slice(0, 7) },
    `${edits} against `,
    { name: base.slice(0, 7) },
  ]
}

/** What was compared with what, and what the report leaves out. */
export function aboutPlan(plan: Plan): Phrase {
  const validation = lacksValidation(plan)
    ? [', not validated by an API server (', { name: 'target: sandbox' }, ' does that)']
    : []
  return joined([
    [comparedWith(plan), ...validation],
    revisionsOf(plan),
    ...footnotes(plan).map((note) => [note]),
  ])
}
