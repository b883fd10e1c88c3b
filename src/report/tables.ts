import { groupBy } from '../lib/collections.ts'
import type { Change, Plan } from '../plan/plan.ts'
import { countOf, isOwn } from '../plan/verdict.ts'
import { stepNote, versionSubject } from './describe.ts'
import { ACTIONS } from './headline.ts'
import { namesOf, type Phrase, plainText } from './phrase.ts'
import type { VersionRow } from './version-bumps.ts'
import { clustersOf, NAMED_CLUSTERS } from './wording.ts'

export interface Column {
  title: string
  cells: Phrase[]
  isNumeric?: boolean
}

const NAMED_IN_CELL = 10
// Fewer rows of one cluster tell nothing that the diffs do not.
const LEAST_ROWS = 3

const varies = ({ cells }: Column): boolean => new Set(cells.map(plainText)).size > 1

/** What is the same in every row is said once, in the title. */
export function versionTable(
  plan: Plan,
  rows: readonly VersionRow[],
): { title: Phrase; columns: Column[] } {
  const moves = [
    {
      title: 'Image or chart',
      word: 'of',
      cells: rows.map((row) => versionSubject(row, NAMED_IN_CELL)),
    },
    { title: 'From', word: 'from', cells: rows.map(({ from }): Phrase => [{ name: from }]) },
    {
      title: 'To',
      word: 'to',
      cells: rows.map((row): Phrase => [{ name: row.to }, ...stepNote(row)]),
    },
  ]
  const all = [
    ...moves,
    { title: 'Cluster', word: 'in', cells: rows.map((row) => clustersOf(plan, row.clusters)) },
  ]
  const isUniform = !all.some(varies)
  // A phrase has a separator between its names.
  const isLong = ({ cells: [cell = []] }: Column): boolean => cell.length > 2 * NAMED_CLUSTERS
  const columns = all.filter(
    (column) => varies(column) || isLong(column) || (isUniform && moves.includes(column)),
  )
  const common = all
    .filter((column) => !columns.includes(column))
    .flatMap(({ word, cells: [cell = []] }) => (cell.length > 0 ? [` ${word} `, ...cell] : []))
  return { title: ['Versions', ...common], columns }
}

/** The counts by cluster and Kustomization. Places with equal counts share a row. */
export function overviewColumns(plan: Plan): Column[] {
  const byPlace = groupBy(
    plan.changes.filter(isOwn),
    ({ cluster, kustomization }) => `${cluster}\0${kustomization}`,
  )
  const places = [...byPlace.values()].map((changes) => {
    const { cluster, kustomization } = changes[0] as Change
    return { cluster, kustomization, counts: ACTIONS.map((action) => countOf(changes, action)) }
  })
  const acrossClusters = groupBy(
    places,
    ({ kustomization, counts }) => `${counts} ${kustomization}`,
  )
  const alike = groupBy(
    acrossClusters.values(),
    (same) => `${same[0]?.counts} ${same.map(({ cluster }) => cluster)}`,
  )
  const rows = [...alike.values()].map((same) => same.flat())
  const kustomizationsOf = (row: typeof places): Phrase => {
    const names = new Set(row.map(({ kustomization }) => kustomization))
    return [...(names.size > 1 ? ['each of '] : []), ...namesOf(names)]
  }
  const where = [
    {
      title: 'Cluster',
      cells: rows.map((row) =>
        clustersOf(
          plan,
          row.map(({ cluster }) => cluster),
        ),
      ),
    },
    { title: 'Kustomization', cells: rows.map(kustomizationsOf) },
  ]
  const counts = ['Created', 'Drifted', 'Deleted'].map((title, index) => ({
    title,
    cells: rows.map(([place]) => [String(place?.counts[index] || '')]),
    isNumeric: true,
  }))
  const isUsed = ({ cells }: Column): boolean => cells.some(([count]) => count !== '')
  const saysMore = rows.length >= LEAST_ROWS || (where[0] !== undefined && varies(where[0]))
  return saysMore ? [...where.filter(varies), ...counts.filter(isUsed)] : []
}
