import { structuredPatch } from 'diff'
import { isEqual } from '../manifest/json.ts'
import { toYaml } from '../manifest/print.ts'
import { changesSecret } from '../plan/bumps.ts'
import type { Cause, FieldChange, PlanValue } from '../plan/plan.ts'
import { shortened } from './escape.ts'
import { excerptsOf, LONG_LINE } from './long-lines.ts'

export interface DiffLine {
  /** `@` is a heading, and `!` a line of a summary that is neither an addition nor a removal. */
  mark: '@' | '+' | '-' | '!' | ' '
  text: string
}

const CONTEXT_LINES = 3
// Past this, finding the shortest diff takes long and nobody reads it.
const LONGEST_EDIT = 2000
const NO_NEWLINE = '(no newline at the end)'

const isBlock = (value: PlanValue | undefined): value is string =>
  typeof value === 'string' && value.includes('\n')
const hasLines = (value: PlanValue): boolean =>
  isBlock(value) || (typeof value === 'object' && value !== null)

function toText(value: PlanValue): string {
  if (value === '***') return `${value}\n`
  return isBlock(value) ? value : toYaml(value).replace(/(^|: |- )"\*\*\*"$/gm, '$1***')
}

export function marked(mark: DiffLine['mark'], value: PlanValue | undefined): DiffLine[] {
  if (value === undefined) return []
  const lines = toText(value).replace(/\n$/, '').split('\n')
  return lines.map((text) => ({ mark, text }))
}

function hunkLine(line: string): DiffLine {
  if (line.startsWith('\\')) return { mark: ' ', text: NO_NEWLINE }
  const [mark, text] = [line[0] as DiffLine['mark'], line.slice(1)]
  return { mark, text: mark === ' ' ? shortened(text, LONG_LINE) : text }
}

function comparedLines(before: PlanValue | undefined, after: PlanValue | undefined): DiffLine[] {
  const whole = (): DiffLine[] => [...marked('-', before), ...marked('+', after)]
  if (before === undefined || after === undefined || !(hasLines(before) || hasLines(after)))
    return whole()
  const options = { context: CONTEXT_LINES, maxEditLength: LONGEST_EDIT }
  const [old, current] = [toText(before), toText(after)]
  // A missing last newline is worth a line only where the two differ in it.
  const ending = old.endsWith('\n') || current.endsWith('\n') ? '' : '\n'
  const hunks = structuredPatch('', '', old + ending, current + ending, '', '', options)?.hunks
  if (!hunks?.length) return whole()
  const gap: DiffLine = { mark: ' ', text: '…' }
  return hunks.flatMap(({ oldStart, lines }) => [
    ...(oldStart > 1 ? [gap] : []),
    ...lines.map(hunkLine),
  ])
}

/** Pairs each removed line with the line added in its place, and cuts long pairs to their edits. */
function withExcerpts(lines: DiffLine[]): DiffLine[] {
  const replacements = new Map<DiffLine, DiffLine[]>()
  let removed: DiffLine[] = []
  let paired = 0
  for (const line of lines) {
    if (line.mark === '+') {
      const old = removed[paired++]
      const excerpts = old && excerptsOf(old.text, line.text)
      if (!old || !excerpts) continue
      const pairs = excerpts.flatMap(([before, after]): DiffLine[] => [
        { mark: '-', text: before },
        { mark: '+', text: after },
      ])
      replacements.set(old, []).set(line, pairs)
    } else if (paired > 0 || (line.mark === ' ' && line.text !== NO_NEWLINE)) {
      removed = line.mark === '-' ? [line] : []
      paired = 0
    } else if (line.mark === '-') removed.push(line)
  }
  return replacements.size === 0 ? lines : lines.flatMap((line) => replacements.get(line) ?? line)
}

function isChecksum(field: FieldChange): boolean {
  return (
    changesSecret(field) &&
    /^spec\.template\.metadata\.annotations.*(checksum|hash)/i.test(field.path)
  )
}

function secretNote(field: FieldChange): string | undefined {
  if (!changesSecret(field)) return undefined
  if (isChecksum(field)) return 'checksum changed: pods restart'
  if (field.before === undefined) return 'secret added'
  return field.after === undefined ? 'secret removed' : 'secret changed'
}

/** What follows a field's path in its heading. `cause` is that of the object. */
export function fieldNote(field: FieldChange, cause: Cause): string {
  const notes = [secretNote(field), field.cause !== cause && 'existing drift'].filter(Boolean)
  return notes.length > 0 ? ` (${notes.join(', ')})` : ''
}

export function valueLines(field: FieldChange): DiffLine[] {
  const { before, after, masked } = field
  const isAllHidden =
    masked &&
    (isEqual(before, after) ||
      [before, after].every((value) => value === undefined || value === '***'))
  return isAllHidden || isChecksum(field) ? [] : withExcerpts(comparedLines(before, after))
}
