import { groupBy } from '../lib/collections.ts'
import type { VerificationState } from '../plan/codes.ts'
import type { Level } from '../plan/finding.ts'
import type { Action, Change, Plan, Problem } from '../plan/plan.ts'
import { linesOf } from './blocks.ts'
import * as describe from './describe.ts'
import type { DiffLine } from './diff-lines.ts'
import { actionOf, memberPhrases, notesOfDiff } from './diff-title.ts'
import { inline } from './escape.ts'
import { countObjects, type Diff, isNotable } from './fold-diffs.ts'
import { foldFindings, type RepeatedFinding } from './fold-findings.ts'
import type { Loss } from './fold-losses.ts'
import { asFlag, lastLine } from './last-line.ts'
import { countByKind } from './objects.ts'
import { type Outline, outlineOf } from './outline.ts'
import { locationText, namesOf, type Phrase, plainText } from './phrase.ts'
import { verificationProblem, verificationsByCluster } from './verification.ts'
import { isBigStep } from './version-bumps.ts'
import { notesOn, placeParts, RACE_EXPLAINED, reasonName } from './wording.ts'

const STYLES = { plain: 0, bold: 1, dim: 2, red: 31, green: 32, yellow: 33, magenta: 35, cyan: 36 }
type Style = keyof typeof STYLES

/** A line is made of styled parts, so that all its text can be made inert in one place. */
type StyledLine = [text: string, style?: Style][]

const ACTION_LOOKS: Record<Action, [string, Style]> = {
  created: ['+', 'green'],
  drifted: ['~', 'yellow'],
  deleted: ['-', 'red'],
}
const MARK_STYLES: Record<DiffLine['mark'], Style> = {
  '@': 'cyan',
  '+': 'green',
  '-': 'red',
  '!': 'yellow',
  ' ': 'dim',
}
const LEVEL_LOOKS: [Level, string, Style][] = [
  ['warnings', 'warning', 'yellow'],
  ['unchecked', 'unchecked', 'magenta'],
  ['errors', 'error', 'red'],
]
const HEADING_STYLES: Record<string, Style> = { '❌': 'red', '🔴': 'red', '🟢': 'green' }
const STATE_STYLES: Record<VerificationState, Style> = {
  applied: 'green',
  held: 'yellow',
  pending: 'yellow',
  failed: 'red',
  differs: 'red',
}
const NAMED_MEMBERS = 10
const FIRST_MEMBERS = 3
const NAMED_SOURCES = 2

function print(lines: StyledLine[], colour: boolean): string {
  const styled = (line: StyledLine): string =>
    line
      .map(([text, style]) =>
        style && text ? `\u001b[${STYLES[style]}m${inline(text)}\u001b[0m` : inline(text),
      )
      .join('')
  return lines
    .map((line) => `${colour ? styled(line) : inline(line.map(([text]) => text).join(''))}\n`)
    .join('')
}

/** Not every terminal has room for an emoji. */
const plain = (phrase: Phrase): string =>
  plainText(phrase.map((part) => (typeof part === 'string' ? part.replace(/(⚠️|💥) /u, '') : part)))

const section = (title: string, lines: StyledLine[]): StyledLine[] =>
  lines.length > 0 ? [[[title, 'bold']], ...lines, []] : []

function titleLine(title: string, style: Style, notes: string[], where: string): StyledLine {
  return [
    [title, style],
    [notes.length > 0 ? ` [${notes.join(', ')}]` : '', 'bold'],
    [where && `  ${where}`, 'dim'],
  ]
}

function nameLines(phrases: Phrase[], indent: string, mustNameAll: boolean): StyledLine[] {
  const names = phrases.map(plain)
  const rest = `and ${names.length - FIRST_MEMBERS} more, which the other formats name`
  const shown =
    mustNameAll || names.length <= NAMED_MEMBERS ? names : [...names.slice(0, FIRST_MEMBERS), rest]
  return shown.map((name) => [[indent + name]])
}

function memberLines(plan: Plan, diff: Diff): StyledLine[] {
  const mustNameAll = actionOf(diff) === 'deleted' || isNotable(diff)
  return [[['      in:', 'dim']], ...nameLines(memberPhrases(plan, diff), '        ', mustNameAll)]
}

function diffLines(plan: Plan, diff: Diff): StyledLine[] {
  const { members } = diff
  const { id, replaces, action, cause } = members[0].change
  const [sign, style] = ACTION_LOOKS[actionOf(diff)]
  const isShared = countObjects(members) > 1
  const subject = isShared ? countByKind(members.map(({ change }) => change.id)) : id
  const title = replaces
    ? `${id} created, replacing ${replaces}, which is deleted`
    : `${subject} ${action}`
  const notes = [...notesOfDiff(diff), ...(cause === 'change' ? [] : ['existing drift'])]
  const sources = namesOf(describe.sourcesOf(diff).map(locationText), NAMED_SOURCES)
  const body = linesOf(diff.blocks).map(
    ({ mark, text }): StyledLine => [
      [mark === '@' ? `      ${text}` : `        ${mark} ${text}`, MARK_STYLES[mark]],
    ],
  )
  return [
    titleLine(`  ${sign} ${title}`, style, notes, plain(sources)),
    ...body,
    ...(isShared ? memberLines(plan, diff) : []),
  ]
}

/** The clusters, and the owners that all of these changes have in common. */
function placeOf(changes: Change[]): string {
  const places = changes.map(placeParts)
  const common = (places[0] ?? []).filter((part) => places.every((place) => place.includes(part)))
  return [[...new Set(changes.map(({ cluster }) => cluster))].join(', '), ...common].join(' › ')
}

function lossLines({ fate, root, others, changes, source }: Loss): StyledLine[] {
  const line = (change: Change, indent: string, where = change.source): StyledLine => {
    const title = `${indent}${ACTION_LOOKS[change.action][0]} ${change.id} ${change.action}`
    return titleLine(title, 'red', notesOn(change), where ? locationText(where) : '')
  }
  const along = fate === 'deleted' ? 'and with it' : 'and so'
  return section(placeOf(changes), [
    ...(root ? [line(root, '  ', source)] : []),
    ...(root && others.length > 0 ? [[[`    ${along}:`, 'dim']] satisfies StyledLine] : []),
    ...others.map((change) => line(change, root ? '    ' : '  ')),
  ])
}

function findingLines(
  plan: Pick<Plan, 'clusters'>,
  findings: Record<Level, RepeatedFinding[]>,
): StyledLine[] {
  return LEVEL_LOOKS.flatMap(([level, label, style]) =>
    findings[level].flatMap((finding): StyledLine[] => {
      const { problem, clusters } = finding.first
      const owners = placeParts(problem).filter((part) => part.replace(' ', '/') !== problem.id)
      const place = [clusters.join(', '), ...owners, problem.id].filter(Boolean).join(' › ')
      const heading: StyledLine = [
        [`${label} [${problem.code}]`, style],
        [place && ` ${place}`, 'bold'],
        [problem.source ? `  ${locationText(problem.source)}` : '', 'dim'],
      ]
      const others = finding.others.map((other) => describe.repeatPhrase(plan, other))
      const repeats = nameLines(others, '    ', level !== 'unchecked')
      const likewise: StyledLine[] =
        repeats.length > 0 ? [[[`  ${describe.likewise(finding)}:`, 'dim']]] : []
      return [heading, [[`  ${problem.message}`]], ...likewise, ...repeats, []]
    }),
  )
}

export function renderProblems(
  { errors, warnings, unchecked }: Pick<Plan, Level>,
  colour: boolean,
): string {
  const findings = {
    errors: foldFindings(errors),
    warnings: foldFindings(warnings),
    unchecked: foldFindings(unchecked),
  }
  return print(findingLines({ clusters: [] }, findings), colour)
}

function existingFaultsLine(faults: Problem[]): Phrase {
  const subjects = faults.flatMap((fault) => describe.subjectOf(fault) ?? fault.source?.file ?? [])
  const where = subjects.length > 0 ? [', in ', ...namesOf(subjects, 3)] : []
  return [
    ...describe.existingFaultsTitle(faults),
    ...where,
    '. The other formats have the details.',
  ]
}

/** What takes one line each. */
function shortNotes({ existingFaults, randomValues, unknownFiles }: Outline): StyledLine[] {
  const notes: Phrase[] = [
    existingFaults.length > 0 ? existingFaultsLine(existingFaults) : [],
    randomValues.length > 0 ? [...describe.randomValuesTitle(randomValues), '.'] : [],
    unknownFiles.length > 0 ? ['unchecked: ', ...describe.unknownFilesPhrase(unknownFiles)] : [],
  ]
  const lines = notes.filter((note) => note.length > 0).map((note): StyledLine => [[plain(note)]])
  return lines.length > 0 ? [...lines, []] : []
}

function verificationLines({ verification = [] }: Plan): StyledLine[] {
  return verificationsByCluster(verification).flatMap(({ state, line, problems }): StyledLine[] => [
    [[`  ${plain(line)}`, STATE_STYLES[state]]],
    ...problems.map((each): StyledLine => [[`    ${plain(verificationProblem(each))}`]]),
  ])
}

/** In a terminal the end is what one sees, so losses, errors and the verdict come last. */
export function renderText(plan: Plan, colour: boolean): string {
  const outline = outlineOf(plan)
  const diffs = [...outline.existingDrift, ...outline.diffs]
  const byPlace = groupBy(
    [...diffs.filter((diff) => !isNotable(diff)), ...diffs.filter(isNotable)],
    ({ members }) => placeOf(members.flatMap(({ changes }) => changes)),
  )
  const untouched = plan.untouched.map(
    (entry): StyledLine => [
      [`  = ${entry.id}: ${reasonName(entry.reason)}`],
      [`  ${[entry.cluster, ...placeParts(entry)].join(' › ')}`, 'dim'],
    ],
  )
  const bigSteps = outline.versions.filter(isBigStep).map((row): StyledLine => {
    const move = `  ${plain(describe.versionSubject(row, NAMED_MEMBERS))} ${row.from} → ${row.to}`
    return [[move], [` [${plain(describe.stepNote(row)).trim()}]`, 'yellow']]
  })
  const hasRace = outline.losses.some(({ changes }) => changes[0]?.race)
  const lines: StyledLine[] = [
    ...[...byPlace].flatMap(([place, here]) =>
      section(
        place,
        here.flatMap((diff) => diffLines(plan, diff)),
      ),
    ),
    ...section('Left alone', untouched),
    ...section('Versions to look at', bigSteps),
    ...outline.losses.flatMap(lossLines),
    ...(hasRace ? [[[RACE_EXPLAINED]] satisfies StyledLine, []] : []),
    ...shortNotes(outline),
    ...findingLines(plan, outline),
    ...section('After the merge', verificationLines(plan)),
    ...outline.notes.map((note): StyledLine => [[plain(note)]]),
    [[`${plain(outline.heading.phrase)}.`, HEADING_STYLES[outline.heading.icon] ?? 'bold']],
    [[`${plain(lastLine(plan, asFlag))}.`, 'dim']],
  ]
  return print(lines, colour)
}
