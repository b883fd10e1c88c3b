import { groupBy, sortBy } from '../../lib/collections.ts'
import type { Change, Plan, Problem } from '../../plan/plan.ts'
import { countOf, isDestructive, isOwn, plural } from '../../plan/verdict.ts'
import { type ChangeGroup, groupChanges, groupProblems } from '../groups.ts'
import { findBumps } from '../version-bumps.ts'
import { ACTIONS, comparedWith, footnotes, headline, reasonName } from '../wording.ts'
import { fitInto, type Piece, type Section } from './budget.ts'
import { cell, code, inCell, prose } from './escape.ts'
import { clusterList, Items } from './items.ts'

export interface MarkdownOptions {
  /** The report never takes more bytes than this. */
  bytes?: number
  /** Such as `https://github.com/acme/fleet`, for links to files. */
  repositoryUrl?: string
  /** Where the full report is. */
  runUrl?: string
}

// Who gets room first. A few of each kind of problem come before the deletions, so that neither can crowd out the other.
const RANKS = {
  firstProblems: 0,
  dataLoss: 1,
  destructive: 2,
  errors: 3,
  firstRows: 4,
  unchecked: 5,
  details: 6,
  riskyDiffs: 7,
  warnings: 8,
  rows: 9,
  diffs: 10,
  wholeDiffs: 11,
  rest: 12,
}
const FIRST_PROBLEMS = 5
const FIRST_ROWS = 30
const RESERVED_BYTES = 1500

const piece = (rank: number, text: string): Piece => ({ forms: [{ rank, text }] })
const collapsed = (title: string, noun: string, pieces: Piece[]): Section => ({
  opening: `<details><summary>${title}</summary>\n`,
  closing: '\n</details>',
  noun,
  pieces,
})

function table(title: string, header: string[], noun: string, rows: string[][]): Section {
  const line = (cells: string[]): string => `| ${cells.join(' | ')} |`
  const rule = header.map((name) => (/^(Created|Drifted|Deleted)$/.test(name) ? '--:' : '---'))
  return {
    opening: `${title}${line(header)}\n${line(rule)}`,
    noun,
    pieces: rows.map((row, index) => piece(index < FIRST_ROWS ? RANKS.firstRows : RANKS.rows, line(row))),
  }
}

function overview(changes: Change[]): Section {
  const places = [
    ...groupBy(changes, ({ cluster, kustomization }) => JSON.stringify([cluster, kustomization])).values(),
  ]
  const rows = places.map((group) => ({
    ...(group[0] as Change),
    counts: ACTIONS.map((action) => String(countOf(group, action) || '')),
  }))
  const alike = [...groupBy(rows, ({ kustomization, counts }) => JSON.stringify([kustomization, counts])).values()]
  const cells = alike.flatMap(([first, ...others]) =>
    first
      ? [
          [
            inCell(clusterList([first, ...others].map(({ cluster }) => cluster))),
            cell(first.kustomization),
            ...first.counts,
          ],
        ]
      : [],
  )
  return table('#### Changes\n\n', ['Cluster', 'Kustomization', 'Created', 'Drifted', 'Deleted'], 'table row', cells)
}

function sectionsOf(plan: Plan, items: Items): Section[] {
  const own = plan.changes.filter(isOwn)
  const groups = groupChanges(own)
  const drift = groupChanges(plan.changes.filter((change) => !isOwn(change)))
  const problems = (opening: string, noun: string, list: Problem[], rank: number): Section => {
    const pieces = groupProblems(list).map((group, index) =>
      piece(
        index < FIRST_PROBLEMS && rank !== RANKS.warnings
          ? RANKS.firstProblems
          : index < FIRST_PROBLEMS
            ? RANKS.firstRows
            : rank,
        items.problem(group),
      ),
    )
    return { opening: `#### ${opening}\n`, noun, pieces }
  }
  const losesData = ({ change }: ChangeGroup): boolean => change.risks.includes('data-loss')
  const destructive = sortBy(
    groups.filter(({ change }) => isDestructive(change)),
    (group) => (losesData(group) ? '0' : '1'),
  ).map((group) => ({
    forms: [
      { rank: losesData(group) ? RANKS.dataLoss : RANKS.destructive, text: items.destructive(group, true) },
      { rank: RANKS.details, text: items.destructive(group, false) },
    ],
  }))
  const isRisky = ({ change, differsFrom }: ChangeGroup): boolean =>
    differsFrom !== undefined || change.risks.some((risk) => risk !== 'restart')
  const diff = (group: ChangeGroup, rank: number): Piece => {
    const [abridged, whole] = items.diff(group)
    // Among equals, short diffs first: they fit many to a dashboard.
    const byLength = whole.length / (whole.length + 1e6)
    return {
      forms: [
        { rank: rank + byLength, text: abridged },
        { rank: Math.max(rank, RANKS.wholeDiffs) + byLength, text: whole },
      ],
    }
  }
  const underRelease = ({ id, release }: Change): string => (release ? `HelmRelease/${release}\0${id}` : id)
  const diffs = sortBy(
    groups.filter(({ change }) => change.action !== 'deleted'),
    (group) => [isRisky(group) ? '0' : '1', group.change.kustomization, underRelease(group.change)].join('\0'),
  )
  const bumps = findBumps(own).map(({ what, from, to, clusters }) => [
    cell(what),
    cell(from),
    cell(to),
    inCell(items.clusters(clusters)),
  ])
  const untouched = plan.untouched.map(({ id, cluster, reason }) =>
    piece(RANKS.rest, `- ${code(id)} in ${code(cluster)}: ${prose(reasonName(reason))}`),
  )
  return [
    problems('❌ Errors', 'error', plan.errors, RANKS.errors),
    problems('❔ Unchecked', 'unchecked item', plan.unchecked, RANKS.unchecked),
    { opening: '#### 🔴 Destructive changes\n', noun: 'destructive change', pieces: destructive },
    problems('⚠️ Warnings', 'warning', plan.warnings, RANKS.warnings),
    overview(own),
    table('#### Versions\n\n', ['Image or chart', 'From', 'To', 'Cluster'], 'version bump', bumps),
    {
      opening: '#### Diffs\n',
      noun: 'diff',
      pieces: diffs.map((group) => diff(group, isRisky(group) ? RANKS.riskyDiffs : RANKS.diffs)),
    },
    collapsed(
      `Existing drift in ${plural(plan.changes.length - own.length, 'object')}, not caused by this change`,
      'existing drift',
      drift.map((group) => diff(group, RANKS.rest)),
    ),
    collapsed(
      `${plural(untouched.length, 'object')} changed in Git that Flux leaves alone`,
      'untouched object',
      untouched,
    ),
  ]
}

function verdictIcon(plan: Plan): string {
  if (plan.errors.length > 0) return '❌'
  if (plan.changes.filter(isOwn).some(isDestructive)) return '🔴'
  return plan.unchecked.length > 0 ? '❔' : plan.changes.some(isOwn) ? '🟡' : '✅'
}

export function renderMarkdown(plan: Plan, { bytes = Infinity, repositoryUrl, runUrl }: MarkdownOptions = {}): string {
  const { text, cut, isAbridged } = fitInto(sectionsOf(plan, new Items(plan, repositoryUrl)), bytes - RESERVED_BYTES)
  const affected = plan.clusters.filter((cluster) => cluster.affected && cluster.planned).length
  const scope = plan.clusters.length > 1 ? ` · ${affected} of ${plural(plan.clusters.length, 'cluster')} affected` : ''
  const losses = [...cut.map(([noun, count]) => plural(count, noun)), ...(isAbridged ? ['some details'] : [])]
  const fullReport = runUrl ? `the [job summary](${runUrl})` : 'the job summary'
  const notice =
    losses.length > 0
      ? `> [!NOTE]\n> Cut to fit: ${losses.join(', ')}. See ${fullReport}, and the \`report-file\` output for everything.`
      : ''
  const commit = (id: string): string => code(id.slice(0, 7))
  const commits = plan.head
    ? [
        `${commit(plan.pullRequestHead ?? plan.head)}${plan.uncommitted ? ' with uncommitted edits' : ''} against ${commit(plan.base)}`,
      ]
    : []
  const footer = `<sub>${['flux-plan', ...commits, ...footnotes(plan)].join(' · ')}</sub>`
  return `${[`### ${verdictIcon(plan)} Flux plan: ${headline(plan)}`, `${comparedWith(plan)}${scope}.`, text, notice, footer].filter(Boolean).join('\n\n')}\n`
}
