import { groupBy } from '../lib/collections.ts'
import type { VerificationState } from '../plan/codes.ts'
import type { Level } from '../plan/finding.ts'
import type { Action, Change, Plan, Problem } from '../plan/plan.ts'
import { linesOf } from './blocks.ts'
import * as describe from './describe.ts'
import type { DiffLine } from './diff-lines.ts'
import { actionOf, memberName, membersOf, notesOfDiff } from './diff-title.ts'
import { inline } from './escape.ts'
import { changesOf, type Diff, isNotable, sharedLines } from './fold-diffs.ts'
import { foldFindings, type RepeatedFinding } from './fold-findings.ts'
import type { Loss } from './fold-losses.ts'
import { asFlag, lastLine } from './last-line.ts'
import { linesPhrase } from './lines.ts'
import type { LinkOptions } from './links.ts'
import { countByKind } from './objects.ts'
import { type Outline, outlineOf } from './outline.ts'
import { locationText, namesOf, type Phrase, plainText } from './phrase.ts'
import { verificationProblem, verificationsByCluster } from './verification.ts'
import { isBigStep } from './version-bumps.ts'
import { clustersAmong, notesOn, placeParts, RACE_EXPLAINED, reasonName } from './wording.ts'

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

function memberLines(plan: Plan, diff: Diff): StyledLine[] {
  const lines = membersOf(plan, diff).map(
    (member): StyledLine => [
      [`        ${plain(memberName(member))}`],
      [member.lines.length > 0 ? `  ${plain(member.lines)}` : '', 'dim'],
    ],
  )
  return lines.length > 0 ? [[['      in:', 'dim']], ...lines] : []
}

function diffLines(plan: Plan, diff: Diff): StyledLine[] {
  const { members } = diff
  const { id, replaces, action, cause } = members[0].change
  const [sign, style] = ACTION_LOOKS[actionOf(diff)]
  const ids = [...new Set(members.map(({ change }) => change.id))]
  const listed = memberLines(plan, diff)
  const subject = listed.length > 0 && ids.length > 1 ? countByKind(ids) : ids.join(', ')
  const title = replaces
    ? `${id} created, replacing ${replaces}, which is deleted`
    : `${subject} ${action}`
  const notes = [...notesOfDiff(diff).map(plain), ...(cause === 'change' ? [] : ['existing drift'])]
  const sources = linesPhrase(sharedLines(diff))
  const body = linesOf(diff.blocks).map(
    ({ mark, text }): StyledLine => [
      [mark === '@' ? `      ${text}` : `        ${mark} ${text}`, MARK_STYLES[mark]],
    ],
  )
  return [titleLine(`  ${sign} ${title}`, style, notes, plain(sources)), ...body, ...listed]
}

/** The clusters, and the owners that all of these changes have in common. */
function placeOf(changes: Change[]): string {
  const places = changes.map(placeParts)
  const common = (places[0] ?? []).filter((part) => places.every((place) => place.includes(part)))
  return [clustersAmong(changes).join(', '), ...common].join(' › ')
}

function lossLines(loss: Loss): StyledLine[] {
  const { fate, root, others, changes } = loss
  const line = (change: Change, indent: string, where = ''): StyledLine => {
    const title = `${indent}${ACTION_LOOKS[change.action][0]} ${change.id} ${change.action}`
    return titleLine(title, 'red', notesOn(change), where)
  }
  const causes = plain(describe.lossLines(loss))
  const along = fate === 'deleted' ? 'and with it' : 'and so'
  const lines: (StyledLine | false)[] = root
    ? [
        line(root, '  ', causes),
        others.length > 0 && [[`    ${along}:`, 'dim']],
        ...others.map((change) => line(change, '    ')),
      ]
    : [
        ...others.map((change) => line(change, '  ')),
        causes !== '' && [[`    see ${causes}`, 'dim']],
      ]
  return section(
    placeOf(changes),
    lines.filter((each) => each !== false),
  )
}

/** A long list of unchecked items is cut short, since a terminal cannot collapse it. */
function repeatLines(repeats: Phrase[], level: Level): StyledLine[] {
  const names = repeats.map(plain)
  const isCut = level === 'unchecked' && names.length > NAMED_MEMBERS
  const rest = `and ${names.length - FIRST_MEMBERS} more, which the other formats name`
  return (isCut ? [...names.slice(0, FIRST_MEMBERS), rest] : names).map((name) => [[`    ${name}`]])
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
      const repeats = repeatLines(others, level)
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

function helpLines(
  { errors, warnings, unchecked }: Outline,
  { helpUrl }: LinkOptions,
): StyledLine[] {
  const hasCodes = errors.length + warnings.length + unchecked.length > 0
  return helpUrl && hasCodes ? [[[`What to do about each [code]: ${helpUrl}`, 'dim']], []] : []
}

function verificationLines({ verification = [] }: Plan): StyledLine[] {
  return verificationsByCluster(verification).flatMap(({ state, line, problems }): StyledLine[] => [
    [[`  ${plain(line)}`, STATE_STYLES[state]]],
    ...problems.map((each): StyledLine => [[`    ${plain(verificationProblem(each))}`]]),
  ])
}

/** In a terminal the end is what one sees, so losses, errors and the verdict come last. */
export function renderText(plan: Plan, colour: boolean, links: LinkOptions = {}): string {
  const outline = outlineOf(plan)
  const diffs = [...outline.existingDrift, ...outline.diffs]
  const byPlace = groupBy(
    [...diffs.filter((diff) => !isNotable(diff)), ...diffs.filter(isNotable)],
    (diff) => placeOf(changesOf(diff)),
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
    ...helpLines(outline, links),
    ...section('After the merge', verificationLines(plan)),
    ...outline.notes.map((note): StyledLine => [[plain(note)]]),
    [[`${plain(outline.heading.phrase)}.`, HEADING_STYLES[outline.heading.icon] ?? 'bold']],
    [[`${plain(lastLine(plan, asFlag))}.`, 'dim']],
  ]
  return print(lines, colour)
}
