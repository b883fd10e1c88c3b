import { groupBy } from '../lib/collections.ts'
import type { Change, Plan, Problem, Untouched } from '../plan/plan.ts'
import { plural } from '../plan/verdict.ts'
import { changesOf, type Diff, sharedLines } from './fold-diffs.ts'
import type { RepeatedFinding } from './fold-findings.ts'
import { hasDiff, type Loss, losesData } from './fold-losses.ts'
import type { ProblemGroup } from './groups.ts'
import { linesPhrase } from './lines.ts'
import { countByKind, ownersOf } from './objects.ts'
import { joined, namesOf, type Phrase } from './phrase.ts'
import type { VersionRow } from './version-bumps.ts'
import {
  BLOCKED,
  clustersAmong,
  clustersOf,
  countedClusters,
  inClusters,
  LATER,
  NAMED_CLUSTERS,
  notePart,
  reasonName,
  riskName,
} from './wording.ts'

const NAMED_IN_LINE = 3

function appliers(changes: Change[], applierOf: (change: Change) => string | undefined): Phrase {
  const owners = new Set(changes.flatMap((change) => applierOf(change) ?? []))
  const destinations = namesOf(
    changes.flatMap(({ destination }) => destination ?? []),
    NAMED_IN_LINE,
  )
  return joined([
    owners.size === 1 ? namesOf(owners) : [],
    destinations.length > 0 ? ['on ', ...destinations] : [],
  ])
}

/** The lines to look at, and who applies the objects. The title already names a chart. */
export function diffContext(plan: Plan, diff: Diff, mostLines?: number): Phrase {
  const changes = changesOf(diff)
  const applierOf = (change: Change): string | undefined =>
    ownersOf(change).at(change.release ? -2 : -1)
  return joined([
    countedClusters(plan, clustersAmong(changes)),
    linesPhrase(sharedLines(diff), mostLines),
    appliers(changes, applierOf),
  ])
}

const FATE_WORDS: Record<Loss['fate'], string> = {
  deleted: 'deleted',
  recreated: 'deleted and then made again',
  'at-risk': 'put at risk',
}

/** The risks that the list of destructive changes does not tell by itself. */
export const otherRisks = ({ risks }: Change): string[] =>
  risks.filter((risk) => risk !== 'data-loss' && risk !== 'recreate')

export function lossTitle(plan: Plan, { fate, root, others, changes }: Loss): Phrase {
  const { race, blocked, later } = changes[0] as Change
  const ids = others.map(({ id }) => id)
  const certainVerb = root || new Set(ids).size === 1 ? 'is' : 'are'
  const what: Phrase = [
    root ? { name: root.id } : countByKind(ids),
    ` ${race ? 'may be' : certainVerb} ${FATE_WORDS[fate]}`,
  ]
  const along = root && others.length > 0 ? [`, and with it ${countByKind(ids)}`] : []
  const where = inClusters(plan, clustersAmong(changes), NAMED_CLUSTERS)
  const risks = new Set(changes.flatMap((change) => (hasDiff(change) ? [] : otherRisks(change))))
  return joined([
    [...what, ...where, ...along],
    root && losesData(root) && !others.some(losesData) ? DATA_LOSS : [],
    ...[...risks].map((risk) => [notePart(riskName(risk))]),
    race ? [{ strong: 'only in some orders' }] : [],
    later ? [{ strong: LATER }] : [],
    blocked ? [{ strong: BLOCKED }] : [],
  ])
}

export const DATA_LOSS: Phrase = ['💥 ', { strong: 'data loss' }]

/** Each cluster's own line, where they differ: restoring one line saves only that cluster. */
export function lossLines({ causes }: Loss): Phrase {
  const phrases = causes.map(({ lines, clusters }): Phrase => {
    const where = causes.length > 1 && lines.length > 0 ? [' in ', ...namesOf(clusters)] : []
    return [...linesPhrase(lines), ...where]
  })
  return joined(phrases, '; ')
}

export function lossContext(plan: Plan, loss: Loss): Phrase {
  const { root, others, changes } = loss
  return joined([
    countedClusters(plan, clustersAmong(changes)),
    lossLines(loss),
    appliers(root ? [root] : others, (change) => ownersOf(change).at(-1)),
  ])
}

/** The line that collapses existing faults already says what they are. */
export function messageOf({ code, message }: Problem): string {
  return code === 'existing-fault'
    ? message.replace(/^Already so before this change: /, '')
    : message
}

export const subjectOf = ({ id, kustomization }: Problem): string | undefined => id ?? kustomization

/** The subject, unless the message names it anyway. */
export function leadOf(problem: Problem): string | undefined {
  const subject = subjectOf(problem)
  return problem.message.split(/[.,;:]?(?:\s|$)/).includes(subject ?? '') ? undefined : subject
}

/** Its file, cluster and owners, without what its subject already says. */
export function findingContext(plan: Plan, { problem, clusters }: ProblemGroup): Phrase {
  const { source, id, kustomization, release, destination, rule } = problem
  const isRelease = id === `HelmRelease/${release}`
  return joined([
    source ? [{ source }] : [],
    clustersOf(plan, clusters),
    id && kustomization && !id.endsWith(`/${kustomization}`) ? [{ name: kustomization }] : [],
    release && !isRelease ? [{ name: `HelmRelease ${release}` }] : [],
    destination ? ['on ', { name: destination }] : [],
    rule ? [`by rule ${rule}`] : [],
    [{ code: problem.code }],
  ])
}

/** Another place with the same message. */
export function repeatPhrase(
  plan: Pick<Plan, 'clusters'>,
  { problem, clusters, ownWords }: RepeatedFinding['others'][number],
): Phrase {
  const subject = subjectOf(problem)
  const { source, destination } = problem
  const words = ownWords.filter((word) => word !== subject && word !== source?.file)
  return joined([
    subject ? [{ name: subject }] : [],
    namesOf(words),
    source ? [{ source }] : [],
    clustersOf(plan, clusters),
    destination ? ['on ', { name: destination }] : [],
  ])
}

export const likewise = ({ others }: RepeatedFinding): string =>
  `Likewise for ${others.length} more`

export function existingFaultsTitle(faults: readonly Problem[]): Phrase {
  return [`${plural(faults.length, 'fault')} that the base already has`]
}

export function randomValuesTitle(warnings: readonly Problem[]): Phrase {
  const subjects = namesOf(
    warnings.flatMap((warning) => subjectOf(warning) ?? []),
    NAMED_IN_LINE,
  )
  return [
    'Every upgrade makes new random values',
    ...(subjects.length > 0 ? [' in ', ...subjects] : []),
  ]
}

/** One line for each reason, with the objects that it holds for in the same clusters. */
export function untouchedLines(plan: Plan): { phrase: Phrase; clusters: string[] }[] {
  const objects = groupBy(plan.untouched, ({ reason, id }) => JSON.stringify([reason, id]))
  const alike = groupBy(objects.values(), (same) =>
    JSON.stringify([same[0]?.reason, clustersAmong(same)]),
  )
  return [...alike.values()].map((sets) => {
    const all = sets.flat()
    const clusters = clustersAmong(all)
    const phrase = [
      ...namesOf(all.map(({ id }) => id)),
      ...inClusters(plan, clusters),
      ': ',
      { message: reasonName((all[0] as Untouched).reason) },
    ]
    return { phrase, clusters }
  })
}

export function unknownFilesPhrase(files: readonly string[], most?: number): Phrase {
  return ['Something that could not be planned may read ', ...namesOf(files, most), '.']
}

export function versionSubject({ of, names, objects }: VersionRow, most: number): Phrase {
  const what = namesOf(names, most)
  if (of === 'image' || of === 'upgrade') return what
  const holders = plural(objects, of === 'chart' ? 'release' : 'source')
  return [...what, ` (${objects > 1 ? holders : of})`]
}

export function stepNote({ step }: VersionRow): Phrase {
  if (step === 'major') return [' ⚠️ ', { strong: 'major version' }]
  return step === 'downgrade' ? [' ⚠️ ', { strong: 'downgrade' }] : []
}
