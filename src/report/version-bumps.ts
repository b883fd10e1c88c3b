import { groupBy, sortBy } from '../lib/collections.ts'
import { type Bump, bumpsIn } from '../plan/bumps.ts'
import { nameOf } from '../plan/ids.ts'
import type { Change } from '../plan/plan.ts'
import { type Upgrade, upgradesIn } from '../plan/upgrades.ts'
import { type Step, splitDigest, stepBetween } from '../plan/version-step.ts'
import { clustersAmong } from './wording.ts'

/** One move from a version to another, and everything that makes it. */
export interface VersionRow {
  of: Bump['of'] | 'upgrade'
  /** Of the images or charts, or else of the objects that hold the version. */
  names: string[]
  /** How many releases or sources move. */
  objects: number
  from: string
  to: string
  step: Step
  clusters: string[]
  changes: Change[]
  /** Only what a chart renders holds it, so it follows from another row. */
  isRendered: boolean
}

const withShortHash = (text: string): string =>
  text.replace(/\b([0-9a-f]{12})[0-9a-f]{28}[0-9a-f]*$/, '$1')

/** Beside a new tag, a new digest says nothing more. */
function readable({ from, to }: Bump): [from: string, to: string] {
  const [old, current] = [splitDigest(from).tag, splitDigest(to).tag]
  const tagsTell = old !== current && old !== '' && current !== ''
  return tagsTell
    ? [withShortHash(old), withShortHash(current)]
    : [withShortHash(from), withShortHash(to)]
}

/** A tag in a release's values shows again, with the image's name, in what the release renders. */
function withoutRepeats(bumps: Bump[]): { bumps: Bump[]; setByHand: Set<string> } {
  const named = new Set(bumps.filter(({ image }) => image).map(moveOf))
  const isRepeat = (bump: Bump): boolean =>
    bump.of === 'image' && !bump.image && named.has(moveOf(bump))
  const setByHand = new Set(bumps.filter(({ change }) => !change.release).map(moveOf))
  return { bumps: bumps.filter((bump) => !isRepeat(bump)), setByHand }
}

function moveOf(bump: Bump): string {
  const bare = (version: string): string => version.replace(/^v|^.*@/, '')
  return JSON.stringify([bump.change.cluster, bump.of, readable(bump).map(bare)])
}

function nameIn({ of, image, change, to }: Bump): string {
  const name = of === 'image' ? image : change.chart
  // A chart's path may be its version, too.
  return name === undefined || name === to ? nameOf(change.id) : name
}

export const isBigStep = ({ step }: VersionRow): boolean => step === 'major' || step === 'downgrade'

function upgradeRows(changes: readonly Change[]): VersionRow[] {
  const alike = groupBy(upgradesIn(changes), ({ name, from, to }) => `${name} ${from} ${to}`)
  return [...alike.values()].map((group) => {
    const { name, from, to } = group[0] as Upgrade
    const holders = group.map(({ change }) => change)
    return {
      of: 'upgrade',
      names: [name],
      objects: new Set(holders.map(({ id }) => id)).size,
      from,
      to,
      step: stepBetween(from, to),
      clusters: clustersAmong(holders),
      changes: holders,
      isRendered: holders.every(({ release }) => release),
    }
  })
}

/** Upgrades, images, charts and sources, old to new. Major versions and downgrades come first. */
export function versionRows(changes: readonly Change[]): VersionRow[] {
  const { bumps, setByHand } = withoutRepeats(bumpsIn(changes))
  const clustersOf = (group: Bump[]): string[] => clustersAmong(group.map(({ change }) => change))
  const moveKey = (bump: Bump): string => JSON.stringify([bump.of, readable(bump), bump.step])
  const byName = groupBy(bumps, (bump) => moveKey(bump) + nameIn(bump))
  const alike = groupBy(
    byName.values(),
    (group) => moveKey(group[0] as Bump) + clustersOf(group).join(),
  )
  const rows = [...alike.values()].map((groups): VersionRow => {
    const group = groups.flat()
    const first = group[0] as Bump
    const [from, to] = readable(first)
    return {
      of: first.of,
      names: [...new Set(group.map(nameIn))],
      objects: new Set(group.map(({ change }) => change.id)).size,
      from,
      to,
      step: first.step,
      clusters: clustersOf(group),
      changes: group.map(({ change }) => change),
      isRendered: !group.some((bump) => setByHand.has(moveOf(bump))),
    }
  })
  return sortBy(
    [...upgradeRows(changes), ...rows],
    (row) => `${isBigStep(row) ? 0 : 1}${row.isRendered ? 1 : 0}`,
  )
}
