import { groupBy } from '../lib/collections.ts'
import { changesSecret } from '../plan/bumps.ts'
import { kindOf, nameOf } from '../plan/ids.ts'
import type { Action, Change, Plan } from '../plan/plan.ts'
import { isDangerous, isOwn, plural } from '../plan/verdict.ts'
import { type Block, isCrd } from './blocks.ts'
import { countObjects, type Diff, outliersAmong } from './fold-diffs.ts'
import type { ChangeGroup } from './groups.ts'
import { countByKind } from './objects.ts'
import { joined, namesOf, type Phrase } from './phrase.ts'
import { inClusters, isOrdinary, notePart, notesOn } from './wording.ts'

const MOST_NOTES = 8
const LONGEST_VALUE = 32
// More objects than this are counted in a title, and listed below it.
const NAMED_IN_TITLE = 2
const POD_SPEC = /^spec\.template\.spec\./
const PATH_STEP = /\.?[^.[]+|\[[^\]]*\]/g
const LOSS_RISKS = ['data-loss', 'recreate']

export const actionOf = ({ members: [{ change }] }: Diff): Action =>
  change.replaces ? 'drifted' : change.action

const clustersIn = (groups: readonly ChangeGroup[]): string[] => [
  ...new Set(groups.flatMap(({ clusters }) => clusters)),
]

/** The notes that belong to this diff, for each member that has any. */
function notesByMember({ members, noted }: Diff): Map<ChangeGroup, string[]> {
  const notes = new Map(
    noted.map((group) => [group, [...secretNote(group.change), ...untoldNotes(group.change)]]),
  )
  for (const group of outliersAmong(members))
    notes.set(group, [
      ...(notes.get(group) ?? []),
      `differs from ${plural(group.differsFrom ?? 0, 'other cluster')}`,
    ])
  return notes
}

/** The list of destructive changes tells what is lost, so its diff does not say so again. */
function untoldNotes(change: Change): string[] {
  if (!isOwn(change) || !isDangerous(change)) return notesOn(change)
  return notesOn({
    ...change,
    race: false,
    risks: change.risks.filter((risk) => !LOSS_RISKS.includes(risk)),
  })
}

function secretNote({ id, fields }: Change): string[] {
  return kindOf(id) === 'Secret' && fields.some(changesSecret) ? ['secret changed'] : []
}

/** With a count where a note holds for only some of the objects or clusters. */
export function notesOfDiff(diff: Diff): string[] {
  const { members, differsFrom } = diff
  const pairs = [...notesByMember(diff)].flatMap(([group, notes]) =>
    notes.map((note) => ({ note, group })),
  )
  const [objects, clusters] = [countObjects(members), clustersIn(members).length]
  const notes = [...groupBy(pairs, ({ note }) => note)].map(([note, held]) => {
    const holders = held.map(({ group }) => group)
    if (countObjects(holders) < objects) return `${note} for ${countObjects(holders)} of them`
    const where = clustersIn(holders).length
    return where < clusters ? `${note} in ${plural(where, 'cluster')}` : note
  })
  return [
    ...notes.slice(0, MOST_NOTES),
    ...(differsFrom ? [`differs from ${plural(differsFrom, 'other')}`] : []),
  ]
}

/** Such as `2 → 3`, where one short line takes the place of another. */
function shortEdit({ field, lines }: Block): string | undefined {
  if (Array.isArray(field?.after)) return undefined
  const edited = lines.filter(({ mark }) => mark !== ' ')
  if (edited.map(({ mark }) => mark).join('') !== '-+') return undefined
  const [before = '', after = ''] = edited.map(({ text }) => text.trim())
  if (before === after || Math.max(before.length, after.length) > LONGEST_VALUE) return undefined
  const [key = ''] = /^[^:]+: /.exec(before) ?? []
  return `${before} → ${after.startsWith(key) ? after.slice(key.length) : after}`
}

/** The deepest path that holds all of these, if it says more than `spec` does. */
function commonParent(paths: string[]): string | undefined {
  const [first = [], ...others] = paths.map((path) => path.match(PATH_STEP)?.slice(0, -1) ?? [])
  const fork = first.findIndex((step, index) => others.some((steps) => steps[index] !== step))
  const common = fork < 0 ? first : first.slice(0, fork)
  return common.length > 1 ? common.join('').replace(POD_SPEC, '') : undefined
}

/** What a collapsed diff holds, so that it need not be opened. */
function gistOf({ blocks, isOnlyBumps }: Diff): Phrase {
  const crd = blocks.find((block) => block.crd)?.crd
  if (crd) {
    const { breaking, harmless } = crd.gist
    return joined(
      [
        breaking.map((text) => [notePart(text)]),
        harmless.map((text) => [isOrdinary(text) ? text : { name: text }]),
      ].flat(),
      ', ',
    )
  }
  const ofFields = blocks.filter(({ field }) => field)
  const [only] = ofFields
  if (!only?.heading || isOnlyBumps) return []
  if (ofFields.length > 1) {
    const parent = commonParent(ofFields.map(({ heading = '' }) => heading))
    return [plural(ofFields.length, 'field'), ...(parent ? [' in ', { name: parent }] : [])]
  }
  const path = { name: only.heading.replace(POD_SPEC, '').replace(/ \(secret changed\)$/, '') }
  const edit = shortEdit(only)
  if (edit) return [path, ': ', { name: edit }]
  if (only.field?.masked) return [path]
  if (only.field?.before === undefined) return [path, ' added']
  return only.field.after === undefined ? [path, ' removed'] : [path]
}

function subjectOf({ members }: Diff): Phrase {
  const ids = members.map(({ change }) => change.id)
  const count = countObjects(members)
  if (count > NAMED_IN_TITLE) return [countByKind(ids)]
  return members.every(({ change }) => isCrd(change))
    ? [count > 1 ? 'CRDs ' : 'CRD ', ...namesOf(ids.map(nameOf))]
    : namesOf(ids)
}

export interface DiffLook {
  isOpen: boolean
  /** The heading above it names its clusters. */
  isPlaced?: boolean
}

/** The clusters of several diffs, if all have the same. */
export function commonPlace(plan: Plan, diffs: readonly Diff[]): Phrase {
  const places = diffs.map(({ members }) => clustersIn(members).sort())
  return diffs.length > 1 && new Set(places.map(String)).size === 1
    ? inClusters(plan, places[0] ?? [])
    : []
}

export function diffTitle(plan: Plan, diff: Diff, { isOpen, isPlaced }: DiffLook): Phrase {
  const { members } = diff
  const { id, replaces, action, release } = members[0].change
  const what: Phrase = replaces
    ? [{ name: replaces }, ' renamed to ', { name: nameOf(id) }]
    : [...subjectOf(diff), ` ${action}`]
  const isOfOneChart =
    release !== undefined && members.every(({ change }) => change.release === release)
  const notes = notesOfDiff(diff).map((note) => [
    ...(note.startsWith('differs from') ? ['⚠️ '] : []),
    notePart(note),
  ])
  return joined([
    [...what, ...(isPlaced ? [] : inClusters(plan, clustersIn(members)))],
    isOfOneChart ? ['from the chart of ', { name: release }] : [],
    isOpen ? [] : gistOf(diff),
    ...notes,
  ])
}

/** Each object of a shared diff, with what sets it apart from the rest. */
export function memberPhrases(plan: Plan, diff: Diff): Phrase[] {
  const { members } = diff
  const allClusters = clustersIn(members).length
  const byMember = notesByMember(diff)
  const notes = members.map((group) => byMember.get(group)?.join(', ') ?? '')
  const areAlike = new Set(notes).size === 1
  return members.map(({ change, clusters }, index) => {
    const note = areAlike ? undefined : notes[index]
    const where = clusters.length < allClusters ? inClusters(plan, clusters) : []
    return [{ name: change.id }, ...where, ...(note ? [' (', notePart(note), ')'] : [])]
  })
}

/** Whether the title leaves out something that a list of the objects would tell. */
export function needsMemberList(diff: Diff): boolean {
  const count = countObjects(diff.members)
  if (count > NAMED_IN_TITLE) return true
  const byMember = notesByMember(diff)
  const traits = diff.members.map((group) =>
    JSON.stringify([group.clusters, byMember.get(group) ?? []]),
  )
  return count > 1 && new Set(traits).size > 1
}
