import type { Plan, Problem } from '../../plan/plan.ts'
import { isOwn, plural } from '../../plan/verdict.ts'
import { isCrd, linesOf } from '../blocks.ts'
import {
  existingFaultsTitle,
  randomValuesTitle,
  unknownFilesPhrase,
  untouchedLines,
} from '../describe.ts'
import { commonPlace } from '../diff-title.ts'
import { changesOf, type Diff, isNotable } from '../fold-diffs.ts'
import { foldFindings, type RepeatedFinding } from '../fold-findings.ts'
import { restarts } from '../headline.ts'
import type { Outline } from '../outline.ts'
import { joined } from '../phrase.ts'
import { type Column, overviewColumns, versionTable } from '../tables.ts'
import { BLOCKED_EXPLAINED, DRIFT_TITLE, RACE_EXPLAINED } from '../wording.ts'
import { type Piece, piece, RANKS, type Section } from './budget.ts'
import { inCell } from './escape.ts'
import { inSummary, type MarkdownItems } from './items.ts'
import { verificationSection } from './verification.ts'

const FIRST_FINDINGS = 5
const FIRST_ROWS = 30
const NAMED_FILES = 10
// A report with no more than this fits one screen with its diffs open.
const ONE_SCREEN = { diffs: 2, lines: 24 }
// More of one sort than this are collapsed together.
const LOOSE_DIFFS = 4
// Fewer for those that only repeat the table of versions.
const LOOSE_BUMPS = 2
// Of a list more than twice as long, only the first stand loose.
const FIRST_DIFFS = 10

function collapsed(title: string, noun: string, pieces: Piece[]): Section {
  return {
    opening: `<details><summary>${title}</summary>\n`,
    closing: '\n</details>',
    noun,
    pieces,
  }
}

function table(items: MarkdownItems, columns: Column[], noun: string, rank: number): Section {
  const line = (cells: string[]): string => `| ${cells.join(' | ')} |`
  const header = [
    columns.map(({ title }) => title),
    columns.map(({ isNumeric }) => (isNumeric ? '--:' : '---')),
  ]
  const pieces = (columns[0]?.cells ?? []).map((_, row) => {
    const cells = columns.map(({ cells }) => inCell(items.print(cells[row] ?? [])))
    return piece(row < FIRST_ROWS ? rank : RANKS.rows, line(cells))
  })
  return { opening: header.map(line).join('\n'), noun, pieces }
}

function versionSection(plan: Plan, { verdict, versions }: Outline, items: MarkdownItems): Section {
  const isToldByHeadline = verdict === 'routine' && versions.length === 1
  const { title, columns } = versionTable(plan, isToldByHeadline ? [] : versions)
  const { opening, ...rest } = table(items, columns, 'version bump', RANKS.firstRows)
  return { ...rest, opening: `#### ${items.print(title)}\n\n${opening}` }
}

function overviewSection(plan: Plan, items: MarkdownItems): Section {
  const { opening, noun, pieces } = table(items, overviewColumns(plan), 'table row', RANKS.rows)
  const section = collapsed('Changes by cluster and Kustomization', noun, pieces)
  return { ...section, opening: `${section.opening}\n${opening}` }
}

function findingSections(
  outline: Outline,
  items: MarkdownItems,
): Record<'errors' | 'unchecked' | 'warnings', Section> {
  const pieces = (findings: RepeatedFinding[], firstRank: number, rank: number): Piece[] =>
    findings.map((finding, index) =>
      items.finding(finding, index < FIRST_FINDINGS ? firstRank : rank),
    )
  const { errors, unchecked, unknownFiles, warnings } = outline
  const files = piece(
    RANKS.unchecked,
    `- ${items.print(unknownFilesPhrase(unknownFiles, NAMED_FILES))}`,
  )
  return {
    errors: {
      opening: '#### ❌ Errors\n',
      noun: 'error',
      pieces: pieces(errors, RANKS.firstFindings, RANKS.errors),
    },
    unchecked: {
      opening: '#### ❔ Unchecked\n',
      noun: 'unchecked item',
      pieces: [
        ...pieces(unchecked, RANKS.firstFindings, RANKS.unchecked),
        ...(unknownFiles.length > 0 ? [files] : []),
      ],
    },
    warnings: {
      opening: '#### ⚠️ Warnings\n',
      noun: 'warning',
      pieces: pieces(warnings, RANKS.firstRows, RANKS.warnings),
    },
  }
}

function fitsOneScreen(diffs: readonly Diff[]): boolean {
  if (diffs.length > ONE_SCREEN.diffs) return false
  return diffs.flatMap(({ blocks }) => linesOf(blocks)).length <= ONE_SCREEN.lines
}

function diffSections(plan: Plan, { diffs, verdict }: Outline, items: MarkdownItems): Section[] {
  const unexplained = diffs.filter(({ isOnlyBumps }) => !isOnlyBumps)
  const outliers = unexplained.filter(({ differsFrom }) => differsFrom !== undefined)
  const opened = new Set(
    [verdict === 'routine' ? diffs : unexplained, outliers].find(fitsOneScreen),
  )
  const pieces = (list: Diff[], isPlaced = false): Piece[] =>
    list.map((diff) =>
      items.diff(diff, isNotable(diff) ? RANKS.notableDiffs : RANKS.diffs, {
        isOpen: opened.has(diff),
        isPlaced,
      }),
    )

  const loose = new Set(diffs)
  const tuck = (most: number, isOfSort: (diff: Diff) => boolean): Diff[] => {
    const found = [...loose].filter(
      (diff) => !isNotable(diff) && !opened.has(diff) && isOfSort(diff),
    )
    return found.length > most ? found.filter((diff) => loose.delete(diff)) : []
  }
  const ofBumps = tuck(LOOSE_BUMPS, ({ isOnlyBumps }) => isOnlyBumps)
  const ofCrds = tuck(LOOSE_DIFFS, ({ members }) => members.every(({ change }) => isCrd(change)))
  const ofCharts = tuck(LOOSE_DIFFS, ({ members }) => members.every(({ change }) => change.release))
  const firstDiffs = new Set([...loose].slice(0, FIRST_DIFFS))
  const tail = tuck(FIRST_DIFFS, (diff) => !firstDiffs.has(diff))
  const place = commonPlace(plan, diffs)
  const title = (list: Diff[], what: string): string => {
    return inSummary(
      joined([
        [`${list.length} ${what}`],
        verdict === 'routine' ? [] : restarts(list.flatMap(changesOf)),
      ]),
    )
  }
  const hasBlocked = plan.changes.some(({ blocked }) => blocked)
  return [
    {
      opening: `#### Diffs${items.print(place)}\n${hasBlocked ? `\n${BLOCKED_EXPLAINED}\n` : ''}`,
      noun: 'diff',
      pieces: pieces([...loose], place.length > 0),
    },
    collapsed(title(tail, 'more diffs'), 'diff', pieces(tail)),
    collapsed(title(ofBumps, 'diffs that only set these versions'), 'diff', pieces(ofBumps)),
    collapsed(title(ofCharts, 'more diffs in what charts render'), 'diff', pieces(ofCharts)),
    collapsed(title(ofCrds, 'more diffs of CRDs'), 'diff', pieces(ofCrds)),
  ]
}

function driftSection(plan: Plan, outline: Outline, items: MarkdownItems): Section {
  const { existingDrift, isDriftReport } = outline
  const noun = 'existing drift'
  const isOpen = isDriftReport && fitsOneScreen(existingDrift)
  const rank = isDriftReport ? RANKS.diffs : RANKS.rest
  const pieces = existingDrift.map((diff) => items.diff(diff, rank, { isOpen }))
  if (isDriftReport) return { opening: `#### ${DRIFT_TITLE}\n`, noun, pieces }
  const drifted = plural(plan.changes.filter((change) => !isOwn(change)).length, 'object')
  return collapsed(`Existing drift in ${drifted}, not caused by this change`, noun, pieces)
}

/** What the change does not bring about, on one collapsed line each. */
function backgroundSections(plan: Plan, outline: Outline, items: MarkdownItems): Section[] {
  const findings = (problems: Problem[]): Piece[] =>
    foldFindings(problems).map((finding) => items.finding(finding, RANKS.rest))
  const untouched = untouchedLines(plan).map(({ phrase }) =>
    piece(RANKS.rest, `- ${items.print(phrase)}`),
  )
  return [
    collapsed(
      inSummary(existingFaultsTitle(outline.existingFaults)),
      'existing fault',
      findings(outline.existingFaults),
    ),
    collapsed(
      inSummary(randomValuesTitle(outline.randomValues)),
      'random value',
      findings(outline.randomValues),
    ),
    collapsed(
      `${plural(plan.untouched.length, 'object')} changed in Git that Flux leaves alone`,
      'untouched item',
      untouched,
    ),
  ]
}

/** From the top of the comment to its end. */
export function sectionsOf(plan: Plan, outline: Outline, items: MarkdownItems): Section[] {
  const { errors, unchecked, warnings } = findingSections(outline, items)
  const drift = driftSection(plan, outline, items)
  const hasRace = outline.losses.some(({ changes }) => changes[0]?.race)
  return [
    verificationSection(plan, items, '#### After the merge\n'),
    ...(outline.isDriftReport ? [drift] : []),
    errors,
    unchecked,
    {
      opening: '#### 🔴 Destructive changes\n',
      closing: hasRace ? `\n${RACE_EXPLAINED}` : undefined,
      noun: 'destructive change',
      pieces: outline.losses.map((loss) => items.loss(loss)),
    },
    warnings,
    versionSection(plan, outline, items),
    ...diffSections(plan, outline, items),
    overviewSection(plan, items),
    ...(outline.isDriftReport ? [] : [drift]),
    ...backgroundSections(plan, outline, items),
  ]
}
