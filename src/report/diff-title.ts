import { groupBy } from '../lib/collections.ts'
import { changesSecret } from '../plan/bumps.ts'
import { kindOf, nameOf } from '../plan/ids.ts'
import type { Action, Change, Plan } from '../plan/plan.ts'
import { isDangerous, isOwn, plural } from '../plan/verdict.ts'
import { type Block, isCrd } from './blocks.ts'
import { otherRisks } from './describe.ts'
import { countObjects, type Diff, outliersAmong, sharedLines } from './fold-diffs.ts'
import type { ChangeGroup } from './groups.ts'
import { linesPhrase } from './lines.ts'
import { countByKind } from './objects.ts'
import { joined, locationText, namesOf, type Phrase } from './phrase.ts'
import {
  BLOCKED,
  inClusters,
  isOrdinary,
  LATER,
  NAMED_CLUSTERS,
  notePart,
  notesOn,
} from './wording.ts'

const MOST_NOTES = 16
const LONGEST_VALUE = 32
// More objects than this are counted in a title, and listed below it.
const NAMED_IN_TITLE = 2
const POD_SPEC = /^spec\.template\.spec\./
const PATH_STEP = /\.?[^.[]+|\[[^\]]*\]/g
const OUTLIER = '⚠️ '

export const actionOf = ({ members: [{ change }] }: Diff): Action =>
  change.replaces ? 'drifted' : change.action

const clustersIn = (groups: readonly ChangeGroup[]): string[] => [
  ...new Set(groups.flatMap(({ clusters }) => clusters)),
]

/** The list of destructive changes tells what is lost, so its diff does not say so again. */
function notesBesideDiff(change: Change): string[] {
  const isLoss = isOwn(change) && isDangerous(change)
  const changesHidden = kindOf(change.id) === 'Secret' && change.fields.some(changesSecret)
  return [
    ...(changesHidden ? ['secret changed'] : []),
    ...notesOn(isLoss ? { ...change, race: false, risks: otherRisks(change) } : change),
  ]
}

/**
 * A diff shows the notes of the members whose risks belong to it, and those that say when a change
 * arrives. A note that is shown is shown for every member that has it, so that its count is true.
 */
function notesByMember({ members, noted }: Diff): Map<ChangeGroup, string[]> {
  const all = new Map(members.map((group) => [group, notesBesideDiff(group.change)]))
  const shown = new Set([LATER, BLOCKED, ...noted.flatMap((group) => all.get(group) ?? [])])
  const outliers = new Set(outliersAmong(members))
  const notesOf = (group: ChangeGroup): string[] => [
    ...(all.get(group) ?? []).filter((note) => shown.has(note)),
    ...(outliers.has(group)
      ? [`differs from ${plural(group.differsFrom ?? 0, 'other cluster')}`]
      : []),
  ]
  return new Map(members.map((group) => [group, notesOf(group)]))
}

/** With a count or the clusters, where a note holds for only some of the objects or clusters. */
export function notesOfDiff(diff: Diff): Phrase[] {
  const { members, differsFrom } = diff
  const pairs = [...notesByMember(diff)].flatMap(([group, notes]) =>
    notes.map((note) => ({ note, group })),
  )
  const [objects, clusters] = [countObjects(members), clustersIn(members).length]
  const phraseOf = (note: string, holders: ChangeGroup[]): Phrase => {
    const where = clustersIn(holders)
    if (countObjects(holders) < objects)
      return [notePart(`${note} for ${countObjects(holders)} of them`)]
    if (where.length === clusters) return [notePart(note)]
    const isFew = where.length <= NAMED_CLUSTERS
    return [notePart(note), ' in ', ...(isFew ? namesOf(where) : [plural(where.length, 'cluster')])]
  }
  const notes = [...groupBy(pairs, ({ note }) => note)].slice(0, MOST_NOTES).map(([note, held]) => {
    const holders = held.map(({ group }) => group)
    return [...(note.startsWith('differs from') ? [OUTLIER] : []), ...phraseOf(note, holders)]
  })
  const differs = differsFrom && `differs from ${plural(differsFrom, 'other')}`
  return differs ? [...notes, [OUTLIER, notePart(differs)]] : notes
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
  const isCommon = diffs.length > 1 && new Set(places.map(String)).size === 1
  return isCommon ? inClusters(plan, places[0] ?? [], NAMED_CLUSTERS) : []
}

export function diffTitle(plan: Plan, diff: Diff, { isOpen, isPlaced }: DiffLook): Phrase {
  const { members } = diff
  const { id, replaces, action, release } = members[0].change
  const what: Phrase = replaces
    ? [{ name: replaces }, ' renamed to ', { name: nameOf(id) }]
    : [...subjectOf(diff), ` ${action}`]
  const isOfOneChart =
    release !== undefined && members.every(({ change }) => change.release === release)
  return joined([
    [...what, ...(isPlaced ? [] : inClusters(plan, clustersIn(members), NAMED_CLUSTERS))],
    isOfOneChart ? ['from the chart of ', { name: release }] : [],
    isOpen ? [] : gistOf(diff),
    ...notesOfDiff(diff),
  ])
}

export interface Member {
  group: ChangeGroup
  /** Its clusters and notes, where they set the member apart from the rest. */
  traits: Phrase
  /** The lines that do not stand above the diff. */
  lines: Phrase
}

/** The objects of a diff. Empty if the title and the lines above the diff tell all about them. */
export function membersOf(plan: Plan, diff: Diff): Member[] {
  const { members } = diff
  if (members.length === 1) return []
  const allClusters = clustersIn(members).length
  const notes = notesByMember(diff)
  const areAlike = new Set([...notes.values()].map(String)).size === 1
  const above = new Set(sharedLines(diff).map(locationText))
  const list = members.map((group): Member => {
    const note = areAlike ? undefined : notes.get(group)?.join(', ')
    const where = group.clusters.length < allClusters ? inClusters(plan, group.clusters) : []
    const lines = diff.lines.get(group) ?? []
    return {
      group,
      traits: [...where, ...(note ? [' (', notePart(note), ')'] : [])],
      lines: linesPhrase(lines.filter((line) => !above.has(locationText(line)))),
    }
  })
  const count = countObjects(members)
  const saysMore = list.some(({ traits, lines }) => traits.length + lines.length > 0)
  // For a single object, the title's notes name their clusters if those are few.
  const isToldByTitle = count === 1 && (areAlike || allClusters <= NAMED_CLUSTERS)
  return count > NAMED_IN_TITLE || (saysMore && !isToldByTitle) ? list : []
}

export const memberName = ({ group, traits }: Member): Phrase => [
  { name: group.change.id },
  ...traits,
]
