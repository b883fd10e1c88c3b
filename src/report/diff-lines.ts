import { structuredPatch } from 'diff'
import { toYaml } from '../manifest/print.ts'
import type { Change, FieldChange, PlanValue } from '../plan/plan.ts'

export interface DiffLine {
  mark: '@' | '+' | '-' | ' '
  text: string
}

const CONTEXT_LINES = 3
// Past this, finding the shortest diff takes long and nobody reads it.
const LONGEST_EDIT = 2000

const isBlock = (value: PlanValue | undefined): value is string => typeof value === 'string' && value.includes('\n')

function toText(value: PlanValue): string {
  return value === '***'
    ? `${value}\n`
    : isBlock(value)
      ? value
      : toYaml(value).replace(/(^|: |- )"\*\*\*"$/gm, '$1***')
}

function marked(mark: DiffLine['mark'], value: PlanValue | undefined): DiffLine[] {
  return value === undefined
    ? []
    : toText(value)
        .replace(/\n$/, '')
        .split('\n')
        .map((text) => ({ mark, text }))
}

function valueLines({ before, after }: FieldChange): DiffLine[] {
  const isLong = (value: PlanValue): boolean => isBlock(value) || (typeof value === 'object' && value !== null)
  const canCompare = before !== undefined && after !== undefined && (isLong(before) || isLong(after))
  const hunks = canCompare
    ? structuredPatch('', '', toText(before), toText(after), '', '', {
        context: CONTEXT_LINES,
        maxEditLength: LONGEST_EDIT,
      })?.hunks
    : undefined
  if (!hunks?.length) return [...marked('-', before), ...marked('+', after)]
  return hunks.flatMap((hunk, index) => [
    ...(index > 0 || hunk.oldStart > 1 ? [{ mark: ' ' as const, text: '…' }] : []),
    ...hunk.lines.map(
      (line): DiffLine =>
        line.startsWith('\\')
          ? { mark: ' ', text: '(no newline at the end)' }
          : { mark: line[0] as DiffLine['mark'], text: line.slice(1) },
    ),
  ])
}

function fieldLines(field: FieldChange, change: Change): DiffLine[] {
  const { path, before, after, masked, cause } = field
  const isChecksum = masked && /^spec\.template\.metadata\.annotations.*(checksum|hash)/i.test(path)
  const what = before === undefined ? 'added' : after === undefined ? 'removed' : 'changed'
  const notes = [
    isChecksum ? 'checksum changed: pods restart' : masked && `secret ${what}`,
    cause !== change.cause && 'existing drift',
  ].filter(Boolean)
  const heading: DiffLine = { mark: '@', text: notes.length > 0 ? `${path} (${notes.join(', ')})` : path }
  const isAllHidden = [before, after].every((value) => value === undefined || value === '***')
  return isChecksum || (masked && isAllHidden) ? [heading] : [heading, ...valueLines(field)]
}

/** The body of a change: its fields, or for a new object the whole of it. */
export function diffLines(change: Change): DiffLine[] {
  return change.action === 'created' && !change.replaces
    ? marked('+', change.manifest)
    : change.fields.flatMap((field) => fieldLines(field, change))
}
