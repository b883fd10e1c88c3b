import { groupBy, sortBy } from '../lib/collections.ts'
import type { Level } from '../plan/finding.ts'
import type { Action, Plan } from '../plan/plan.ts'
import { plural } from '../plan/verdict.ts'
import { type DiffLine, diffLines } from './diff-lines.ts'
import { inline } from './escape.ts'
import { type ChangeGroup, groupChanges, groupProblems } from './groups.ts'
import { comparedWith, footnotes, headline, locationText, notesOn, placeParts, reasonName } from './wording.ts'

const STYLES = { plain: 0, bold: 1, dim: 2, red: 31, green: 32, yellow: 33, magenta: 35, cyan: 36 }
type Style = keyof typeof STYLES

/** A line is made of styled parts, so that all its text can be made inert in one place. */
type Line = [text: string, style?: Style][]

const ACTION_LOOKS: Record<Action, [string, Style]> = {
  created: ['+', 'green'],
  drifted: ['~', 'yellow'],
  deleted: ['-', 'red'],
}
const MARK_STYLES: Record<DiffLine['mark'], Style> = { '@': 'cyan', '+': 'green', '-': 'red', ' ': 'dim' }
const LEVEL_LOOKS: [Level, string, Style][] = [
  ['warnings', 'warning', 'yellow'],
  ['unchecked', 'unchecked', 'magenta'],
  ['errors', 'error', 'red'],
]

function print(lines: Line[], colour: boolean): string {
  const styled = (line: Line): string =>
    line
      .map(([text, style]) => (style && text ? `\u001b[${STYLES[style]}m${inline(text)}\u001b[0m` : inline(text)))
      .join('')
  return lines.map((line) => `${colour ? styled(line) : inline(line.map(([text]) => text).join(''))}\n`).join('')
}

function changeLines({ change, differsFrom }: ChangeGroup): Line[] {
  const [sign, style] = ACTION_LOOKS[change.replaces ? 'drifted' : change.action]
  const notes = [
    ...notesOn(change),
    ...(change.cause === 'change' ? [] : ['existing drift']),
    ...(differsFrom ? [`differs from ${plural(differsFrom, 'other cluster')}`] : []),
  ]
  const title = change.replaces
    ? `${change.id} created, replacing ${change.replaces}, which is deleted`
    : `${change.id} ${change.action}`
  const where = [change.source && locationText(change.source), change.template].filter(Boolean).join(', ')
  const body = diffLines(change).map(
    ({ mark, text }): Line => [[mark === '@' ? `      ${text}` : `        ${mark} ${text}`, MARK_STYLES[mark]]],
  )
  return [
    [
      [`  ${sign} ${title}`, style],
      [notes.length > 0 ? ` [${notes.join(', ')}]` : '', 'bold'],
      [where && `  ${where}`, 'dim'],
    ],
    ...body,
  ]
}

function problemLines(problems: Pick<Plan, Level>): Line[] {
  return LEVEL_LOOKS.flatMap(([level, label, style]) =>
    groupProblems(problems[level]).flatMap(({ problem, clusters }): Line[] => {
      const place = [clusters.join(', '), ...placeParts(problem), problem.id].filter(Boolean).join(' › ')
      const heading: Line = [
        [`${label} [${problem.code}]`, style],
        [place && ` ${place}`, 'bold'],
        [problem.source ? `  ${locationText(problem.source)}` : '', 'dim'],
      ]
      return [heading, [[`  ${problem.message}`]], []]
    }),
  )
}

export function renderProblems(problems: Pick<Plan, Level>, colour: boolean): string {
  return print(problemLines(problems), colour)
}

/** In a terminal the end is what one sees, so errors and the verdict come last. */
export function renderText(plan: Plan, colour: boolean): string {
  const sections = groupBy(groupChanges(plan.changes), ({ change, clusters }) =>
    [clusters.join(', '), ...placeParts(change)].join(' › '),
  )
  const changes = sortBy(sections, ([title]) => title).flatMap(([title, groups]): Line[] => [
    [[title, 'bold']],
    ...groups.flatMap(changeLines),
    [],
  ])
  const untouched = plan.untouched.map(
    (entry): Line => [
      [`  = ${entry.id}: ${reasonName(entry.reason)}`],
      [`  ${[entry.cluster, ...placeParts(entry)].join(' › ')}`, 'dim'],
    ],
  )
  const lines: Line[] = [
    ...changes,
    ...(untouched.length > 0 ? [[['Left alone', 'bold']] satisfies Line, ...untouched, []] : []),
    ...problemLines(plan),
    [[`${headline(plan)}.`, plan.errors.length > 0 ? 'red' : 'bold']],
    [[`${[comparedWith(plan), ...footnotes(plan)].join(' · ')}.`, 'dim']],
  ]
  return print(lines, colour)
}
