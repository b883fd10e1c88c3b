import { groupBy, uniqueBy } from '../lib/collections.ts'
import type { Change, Plan, Problem, SourceLocation, Untouched } from '../plan/plan.ts'
import { plural } from '../plan/verdict.ts'
import { countObjects, type Diff } from './fold-diffs.ts'
import type { RepeatedFinding } from './fold-findings.ts'
import { type Loss, losesData } from './fold-losses.ts'
import type { ProblemGroup } from './groups.ts'
import { countByKind, ownersOf } from './objects.ts'
import { joined, listOf, locationText, namesOf, type Phrase } from './phrase.ts'
import type { VersionRow } from './version-bumps.ts'
import { clustersOf, inClusters, LATER, reasonName } from './wording.ts'

const NAMED_IN_LINE = 3

/** The lines that bring a diff about. None where many objects have a file each, since any few would be arbitrary. */
export function sourcesOf({ fields, members }: Diff): SourceLocation[] {
  const ofFields = fields.flatMap(({ source }) => source ?? [])
  const ofObjects = members.flatMap(({ change }) => change.source ?? [])
  const templates = members.flatMap(({ change }) =>
    change.template ? { file: change.template } : [],
  )
  const sources = uniqueBy(
    [...(ofFields.length > 0 ? ofFields : ofObjects), ...templates],
    locationText,
  )
  const files = new Set(sources.map(({ file }) => file))
  return files.size > NAMED_IN_LINE && countObjects(members) > NAMED_IN_LINE ? [] : sources
}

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

/** The lines to look at, and who applies it. The title already names a chart. */
export function diffContext(diff: Diff): Phrase {
  const sources = sourcesOf(diff).map((source) => [{ source }])
  const changes = diff.members.map(({ change }) => change)
  const applierOf = (change: Change): string | undefined =>
    ownersOf(change).at(change.release ? -2 : -1)
  return joined([listOf(sources, NAMED_IN_LINE), appliers(changes, applierOf)])
}

const FATE_WORDS: Record<Loss['fate'], string> = {
  deleted: 'deleted',
  recreated: 'deleted and then made again',
  'at-risk': 'put at risk',
}

export function lossTitle(plan: Plan, { fate, root, others, changes }: Loss): Phrase {
  const { race, blocked, later } = changes[0] as Change
  const ids = others.map(({ id }) => id)
  const certainVerb = root || new Set(ids).size === 1 ? 'is' : 'are'
  const what: Phrase = [
    root ? { name: root.id } : countByKind(ids),
    ` ${race ? 'may be' : certainVerb} ${FATE_WORDS[fate]}`,
  ]
  const along = root && others.length > 0 ? [`, and with it ${countByKind(ids)}`] : []
  const where = inClusters(
    plan,
    changes.map(({ cluster }) => cluster),
  )
  return joined([
    [...what, ...where, ...along],
    root && losesData(root) && !others.some(losesData) ? DATA_LOSS : [],
    race ? [{ strong: 'only in some orders' }] : [],
    later ? [{ strong: LATER }] : [],
    blocked ? [{ strong: 'blocked' }] : [],
  ])
}

export const DATA_LOSS: Phrase = ['💥 ', { strong: 'data loss' }]

export function lossContext({ source, root, others }: Loss): Phrase {
  return joined([
    source ? [{ source }] : [],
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
export function untouchedPhrases(plan: Plan): Phrase[] {
  const objects = [
    ...groupBy(plan.untouched, ({ reason, id }) => JSON.stringify([reason, id])).values(),
  ]
  const clustersOfObject = (same: Untouched[]): string[] => [
    ...new Set(same.map(({ cluster }) => cluster)),
  ]
  const alike = groupBy(objects, (same) =>
    JSON.stringify([same[0]?.reason, clustersOfObject(same)]),
  )
  return [...alike.values()].map((sets) => {
    const all = sets.flat()
    return [
      ...namesOf(all.map(({ id }) => id)),
      ...inClusters(plan, clustersOfObject(all)),
      ': ',
      { message: reasonName((all[0] as Untouched).reason) },
    ]
  })
}

export function unknownFilesPhrase(files: readonly string[], most?: number): Phrase {
  return ['Something that could not be planned may read ', ...namesOf(files, most), '.']
}

export function versionSubject({ of, names, objects }: VersionRow, most: number): Phrase {
  const what = namesOf(names, most)
  if (of === 'image') return what
  const holders = plural(objects, of === 'chart' ? 'release' : 'source')
  return [...what, ` (${objects > 1 ? holders : of})`]
}

export function stepNote({ step }: VersionRow): Phrase {
  if (step === 'major') return [' ⚠️ ', { strong: 'major version' }]
  return step === 'downgrade' ? [' ⚠️ ', { strong: 'downgrade' }] : []
}
