import { isDefined } from '../lib/collections.ts'
import type { Level } from '../plan/finding.ts'
import type { Change, Plan, SourceLocation } from '../plan/plan.ts'
import { isDestructive, isOwn } from '../plan/verdict.ts'
import { foldLosses, losesData } from '../report/fold-losses.ts'
import { groupProblems } from '../report/groups.ts'
import { namesOf, plainText } from '../report/phrase.ts'

/** Something to say at a line, as an annotation or a review comment. */
export interface Note {
  level: Level | 'destructive'
  /** The finding's code. */
  code?: string
  subject: string | undefined
  message: string
  clusters: string[]
  /** The lines to try, the best first. */
  sources: SourceLocation[]
}

const NAMED_OBJECTS = 10

/** A line of the fleet's repository is not in this pull request. */
const ownLines = (sources: (SourceLocation | undefined)[]): SourceLocation[] =>
  sources.filter(isDefined).filter(({ inFleet }) => !inFleet)

const sourcesOf = ({ fields, removedAt, source }: Change): SourceLocation[] =>
  ownLines([...fields.map((field) => field.source), removedAt, source])

/** About one object in all its clusters, and the objects that it takes along. */
function lossNote(change: Change, along: Change[], clusters: string[]): Note {
  const again = change.action === 'deleted' ? '' : ' and create it anew'
  const names = plainText(
    namesOf(
      along.map(({ id }) => id),
      NAMED_OBJECTS,
    ),
  )
  const sentences = [
    `Flux ${change.race ? 'may' : 'will'} delete this object${again}.`,
    ...(names ? [`The same goes for ${names}.`] : []),
    ...([change, ...along].some(losesData) ? [`${names ? 'Their' : 'Its'} data may be lost.`] : []),
  ]
  const sources = [change, ...along].flatMap(sourcesOf)
  return {
    level: 'destructive',
    subject: change.id,
    message: sentences.join(' '),
    clusters,
    sources,
  }
}

/**
 * One note for an owner with all that it takes along, and one for each other object. Losses of data
 * come first.
 */
function lossNotes(plan: Plan): Note[] {
  return foldLosses(plan.changes.filter(isOwn).filter(isDestructive)).flatMap(
    ({ root, others, changes }) => {
      const clusters = [...new Set(changes.map(({ cluster }) => cluster))]
      return root
        ? [lossNote(root, others, clusters)]
        : others.map((change) => lossNote(change, [], clusters))
    },
  )
}

export function notesOf(plan: Plan): Note[] {
  const problems = (level: Level): Note[] =>
    groupProblems(plan[level]).map(({ problem, clusters }) => ({
      level,
      code: problem.code,
      subject: problem.id ?? problem.kustomization,
      message: problem.message,
      clusters,
      sources: ownLines([problem.source]),
    }))
  return [
    ...problems('errors'),
    ...lossNotes(plan),
    ...problems('warnings'),
    ...problems('unchecked'),
  ]
}

/** After the merge only what Flux did matters, and no longer what the plan foresaw. */
export function verificationNotes({ verification = [] }: Plan): Note[] {
  return verification
    .filter(({ state }) => state !== 'applied')
    .map(({ cluster, id, state, message, source }) => ({
      level: state === 'failed' || state === 'differs' ? 'errors' : 'warnings',
      subject: id,
      message: `${state} in ${cluster}: ${message}`,
      clusters: [cluster],
      sources: ownLines([source]),
    }))
}
