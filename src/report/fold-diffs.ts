import { best, groupBy, sortBy } from '../lib/collections.ts'
import { cached } from '../lib/memo.ts'
import { bumpsIn } from '../plan/bumps.ts'
import { kindOf, nameOf } from '../plan/ids.ts'
import type { Change, SourceLocation } from '../plan/plan.ts'
import { type Block, blocksOf } from './blocks.ts'
import type { ChangeGroup } from './groups.ts'
import { distinctLines, responsibleLines } from './lines.ts'
import { locationText } from './phrase.ts'

/** One diff, and every object that gets it. An object's fields may be spread over several diffs. */
export interface Diff {
  members: [ChangeGroup, ...ChangeGroup[]]
  /** The members whose risks belong here, since no other diff of theirs has fewer members. */
  noted: ChangeGroup[]
  blocks: Block[]
  /** For each member, the lines that bring this diff about, in all of its clusters. */
  lines: Map<ChangeGroup, SourceLocation[]>
  /** How many objects get the usual change to a field, if this one departs from it. */
  differsFrom: number | undefined
  /** The list of versions already tells all of it. */
  isOnlyBumps: boolean
}

/** One block of one object. */
interface BlockUse {
  group: ChangeGroup
  block: Block
}

// Taking a field out of two objects' diffs makes three diffs of two.
const LEAST_SHARING = 3
const LEAST_SHARING_BY_NAME = 5
const USUAL_RATIO = 3
const LINES_ABOVE_DIFF = 3

/** The same edit meets containers of different names, and lists of different lengths. */
const anyItem = (heading = ''): string =>
  heading.replace(/(?<=[cC]ontainers)\[name=[^\]]*\]|\[\d+\]/g, '[*]')

function keyOf({ group: { change }, block: { heading, lines } }: BlockUse): string {
  return JSON.stringify([
    change.action,
    anyItem(heading),
    lines.map(({ mark, text }) => mark + text),
  ])
}

export const countObjects = (groups: readonly ChangeGroup[]): number =>
  new Set(groups.map(({ change }) => change.id)).size

export const changesOf = ({ members }: Diff): Change[] => members.flatMap(({ changes }) => changes)

/** Equal changes have their fields in the same order, but each cluster may have its own lines. */
function linesOfMember({ change, changes }: ChangeGroup, uses: BlockUse[] = []): SourceLocation[] {
  const shown = new Set(uses.map(({ block }) => block.field))
  // The summary of a CRD has no field of its own, and stands for all of them.
  const isShown = change.fields.map((field) => shown.has(field) || shown.has(undefined))
  const linesIn = (each: Change): SourceLocation[] =>
    responsibleLines(
      each,
      each.fields.filter((_, index) => isShown[index]),
    )
  return distinctLines(changes.flatMap(linesIn))
}

/** The lines that stand above a diff. Any others stand beside their objects. */
export function sharedLines({ members, lines }: Diff): SourceLocation[] {
  const ofMembers = [...lines.values()].flat()
  const byLine = [...groupBy(ofMembers, locationText).values()]
  const showsAll = byLine.length <= LINES_ABOVE_DIFF || countObjects(members) === 1
  return byLine.flatMap((same) =>
    showsAll || same.length === members.length ? same.slice(0, 1) : [],
  )
}

/** A chart or a component writes each object's own name into the same text. */
function withoutOwnName({ group, block }: BlockUse): BlockUse {
  const name = nameOf(group.change.id)
  const replace = (text: string): string =>
    text.replaceAll(name, (_, at: number) =>
      /\w/.test((text[at - 1] ?? '') + (text[at + name.length] ?? '')) ? name : '‹name›',
    )
  if (name === '') return { group, block }
  const lines = block.lines.map(({ mark, text }) => ({ mark, text: replace(text) }))
  return { group, block: { ...block, heading: block.heading && replace(block.heading), lines } }
}

/** Splits blocks into those that enough objects share, as `view` shows them, and the rest. */
function takeShared(
  uses: BlockUse[],
  least: number,
  view = (use: BlockUse): BlockUse => use,
): { shared: BlockUse[][]; rest: BlockUse[] } {
  if (countObjects(uses.map(({ group }) => group)) < least) return { shared: [], rest: uses }
  const viewed = uses.map((use) => ({ use, seen: view(use) }))
  const sets = [...groupBy(viewed, ({ seen }) => keyOf(seen)).values()].filter(
    (set) => set.length >= least && countObjects(set.map(({ use }) => use.group)) >= least,
  )
  const taken = new Set(sets.flat().map(({ use }) => use))
  return {
    shared: sets.map((set) => set.map(({ seen }) => seen)),
    rest: uses.filter((use) => !taken.has(use)),
  }
}

const membersOf = (uses: BlockUse[]): ChangeGroup[] => [...new Set(uses.map(({ group }) => group))]

function commonBlock(uses: BlockUse[]): Block {
  const { block } = uses[0] as BlockUse
  const hasOneHeading = uses.every((use) => use.block.heading === block.heading)
  return hasOneHeading ? block : { ...block, heading: anyItem(block.heading) }
}

/** A field's old and new value, as keys. Absent and hidden values do not count as shared. */
function sidesOf({ group, block: { field } }: BlockUse): string[] {
  if (!field || field.masked) return []
  const sides = (['before', 'after'] as const).filter(
    (side) => field[side] !== undefined && field[side] !== null,
  )
  return sides.map((side) =>
    JSON.stringify([kindOf(group.change.id), anyItem(field.path), side, field[side]]),
  )
}

/** An outlier shares its old or its new value with many objects of its kind, but not both. */
function outlierTest(
  shared: BlockUse[][],
): (uses: BlockUse[], objects: number) => number | undefined {
  const usual = new Map<string, number>()
  for (const uses of shared) {
    const objects = countObjects(membersOf(uses))
    for (const side of new Set(uses.flatMap(sidesOf)))
      usual.set(side, Math.max(objects, usual.get(side) ?? 0))
  }
  return (uses, objects) => {
    if (usual.size === 0) return undefined
    const most =
      best(
        uses.flatMap(sidesOf).map((side) => usual.get(side) ?? 0),
        Number,
      ) ?? 0
    return most >= USUAL_RATIO * objects ? most : undefined
  }
}

/** The members whose usual change, which their other clusters get, is not part of this diff. */
export function outliersAmong(members: readonly ChangeGroup[]): ChangeGroup[] {
  const usual = new Set(
    members.filter(({ differsFrom }) => !differsFrom).map(({ change }) => change.id),
  )
  return members.filter(({ change }) => !usual.has(change.id))
}

/** Outliers and risks, which get room first and stand on top. */
export function isNotable({ members, noted, differsFrom, blocks }: Diff): boolean {
  const isOutlier = differsFrom !== undefined || outliersAmong(members).length > 0
  const isRisky = noted.some(({ change }) => change.risks.some((risk) => risk !== 'restart'))
  return isOutlier || isRisky || blocks.some(({ crd }) => crd?.gist.breaking.length)
}

function inReadingOrder(diffs: Diff[]): Diff[] {
  const byPlace = sortBy(diffs, ({ members: [{ change }] }) =>
    [
      change.kustomization,
      change.release ? `HelmRelease/${change.release}\0${change.id}` : change.id,
    ].join('\0'),
  )
  const notable = new Set(diffs.filter(isNotable))
  return byPlace.sort(
    (a, b) =>
      Number(notable.has(b)) - Number(notable.has(a)) || b.members.length - a.members.length,
  )
}

/** One diff for each set of objects that share some fields, and one for the rest of each object. */
export function foldDiffs(groups: readonly ChangeGroup[]): Diff[] {
  const bumpFields = new Set(bumpsIn(groups.map(({ change }) => change)).map(({ field }) => field))
  const isBump = ({ field }: Block): boolean => field !== undefined && bumpFields.has(field)
  const uses = groups.flatMap((group) => blocksOf(group.change).map((block) => ({ group, block })))

  // A rename is told with both of its names, so it stays whole.
  const foldable = uses.filter(({ group }) => !group.change.replaces)
  const literal = takeShared(foldable, LEAST_SHARING)
  const mayHoldName = literal.rest.filter(({ block }) => !isBump(block))
  const byName = takeShared(mayHoldName, LEAST_SHARING_BY_NAME, withoutOwnName)
  const shared = [...literal.shared, ...byName.shared]
  const alone = new Set([...literal.rest.filter(({ block }) => isBump(block)), ...byName.rest])
  const ownUses = groupBy(
    uses.filter((use) => use.group.change.replaces || alone.has(use)),
    ({ group }) => group,
  )

  const differsFrom = outlierTest(shared)
  const toDiff = (members: ChangeGroup[], alike: BlockUse[][]): Diff => {
    const blocks = alike.map(commonBlock)
    const byMember = groupBy(alike.flat(), ({ group }) => group)
    return {
      members: members as Diff['members'],
      noted: [],
      blocks,
      lines: new Map(members.map((group) => [group, linesOfMember(group, byMember.get(group))])),
      differsFrom: differsFrom(alike.flat(), countObjects(members)),
      isOnlyBumps: blocks.length > 0 && blocks.every(isBump),
    }
  }

  const numbers = new Map(groups.map((group, index) => [group, index]))
  const bySharers = groupBy(shared, (set) =>
    String(membersOf(set).map((group) => numbers.get(group))),
  )
  const sharedDiffs = [...bySharers.values()].map((sets) => toDiff(membersOf(sets.flat()), sets))

  const sharers = new Set(sharedDiffs.flatMap(({ members }) => members))
  const remaining = groups.filter((group) => ownUses.has(group) || !sharers.has(group))
  const usesOf = (group: ChangeGroup): BlockUse[] => ownUses.get(group) ?? []
  const twins = groupBy(remaining, (group) =>
    group.change.replaces ? group : group.change.action + usesOf(group).map(keyOf).join(),
  )
  const ownDiffs = [...twins.values()].map((members) => {
    const alike = usesOf(members[0] as ChangeGroup).map((_, index) =>
      members.flatMap((group) => usesOf(group)[index] ?? []),
    )
    return toDiff(members, alike)
  })

  const diffs = [...ownDiffs, ...sharedDiffs.sort((a, b) => a.members.length - b.members.length)]
  const homes = new Map<ChangeGroup, Diff>()
  for (const diff of diffs)
    diff.noted = diff.members.filter((group) => cached(homes, group, () => diff) === diff)
  return inReadingOrder(diffs)
}
