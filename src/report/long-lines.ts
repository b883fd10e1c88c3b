import { diffArrays } from 'diff'

export const LONG_LINE = 160
const CONTEXT = 40
// Past this, finding each edit takes long, so all from the first to the last count as one.
const MOST_EDITS = 300

interface Stretch {
  start: number
  end: number
}

/** A stretch of the old line, and what stands in its place in the new one. */
interface LineEdit {
  before: Stretch
  after: Stretch
}

const wordsOf = (text: string): string[] => text.match(/[\p{L}\p{N}]+|./gsu) ?? []

function outerEdit(before: string, after: string): LineEdit {
  const shorter = Math.min(before.length, after.length)
  let start = 0
  while (start < shorter && before[start] === after[start]) start++
  let tail = 0
  while (tail < shorter - start && before.at(-1 - tail) === after.at(-1 - tail)) tail++
  return {
    before: { start, end: before.length - tail },
    after: { start, end: after.length - tail },
  }
}

function editsBetween(before: string, after: string): LineEdit[] {
  const outer = outerEdit(before, after)
  const { start } = outer.before
  const parts = diffArrays(
    wordsOf(before.slice(start, outer.before.end)),
    wordsOf(after.slice(start, outer.after.end)),
    {
      maxEditLength: MOST_EDITS,
    },
  )
  if (!parts) return [outer]
  const edits: LineEdit[] = []
  let [old, current] = [start, start]
  for (const { added, removed, value } of parts) {
    const { length } = value.join('')
    const edit = {
      before: { start: old, end: added ? old : old + length },
      after: { start: current, end: removed ? current : current + length },
    }
    old = edit.before.end
    current = edit.after.end
    if (!added && !removed) continue
    const last = edits.at(-1)
    if (last && edit.before.start - last.before.end <= CONTEXT) {
      last.before.end = old
      last.after.end = current
    } else edits.push(edit)
  }
  return edits
}

function excerpt(line: string, span: Stretch): string {
  const [start, end] = [Math.max(0, span.start - CONTEXT), span.end + CONTEXT]
  const wholeCharacters = line.slice(start, end).replace(/^[\udc00-\udfff]|[\ud800-\udbff]$/g, '')
  return `${start > 0 ? '…' : ''}${wholeCharacters}${end < line.length ? '…' : ''}`
}

/** The edited parts of a long line with their surroundings, unless the whole line reads better. */
export function excerptsOf(
  before: string,
  after: string,
): [before: string, after: string][] | undefined {
  if (Math.max(before.length, after.length) <= LONG_LINE || before === after) return undefined
  const excerpts = editsBetween(before, after).map((edit): [string, string] => [
    excerpt(before, edit.before),
    excerpt(after, edit.after),
  ])
  return excerpts.flat().join('').length < before.length + after.length ? excerpts : undefined
}
