import { once } from '../lib/memo.ts'
import type { Json, Pointer } from './json.ts'
import { tryParseYaml } from './yaml.ts'

/** A scalar as it is written, with its place. Each line of a multi-line string is one. */
export interface Leaf {
  pointer: Pointer
  text: string
  line: number
}

export interface PlacedDocument {
  text: string
  /** The line at which `text` starts, and its first line with content. */
  start: number
  line: number
  value(): Json
  leaves(): Leaf[]
}

const IS_BLANK = /^(---)?\s*(#|$)/
const KEY = /^("(?:\\.|[^"\\])*"|'[^']*'|[^\s"'{[#](?:[^:]|:(?=\S))*?)\s*:(?:\s+|$)/
const FLOW_PAIR = /(?:([\w./"'-]+):\s*)?("(?:\\.|[^"\\])*"|'[^']*'|[^\s,[\]{}]*[^\s,:[\]{}](?=\s*(?:[,\]}]|$)))/g

const unquoted = (text: string): string => text.replace(/^(["'])(.*)\1,?$/, '$2')

/**
 * Goes by indentation, which is enough to point at a line, and is ten times as fast as a parser that keeps positions.
 * Nothing but the choice of a line depends on it.
 */
function leavesOf(document: string, start: number): Leaf[] {
  const leaves: Leaf[] = []
  const open: { column: number; step: string | number }[] = []
  let block: number | undefined
  for (const [index, row] of document.split(/\r?\n/).entries()) {
    const add = (text: string, key?: string): number =>
      leaves.push({ pointer: [...open.map(({ step }) => step), ...(key ? [key] : [])], text, line: start + index })
    let column = row.search(/\S/)
    if (block !== undefined && column > block) add(row.trim())
    if (column < 0 || (block !== undefined && column > block) || IS_BLANK.test(row)) continue
    block = undefined
    for (let dash = /^-(\s+|$)/.exec(row.slice(column)); dash; dash = /^-(\s+|$)/.exec(row.slice(column))) {
      // A list may stand at the same depth as its key.
      while ((open.at(-1)?.column ?? -1) > column) open.pop()
      const sibling = open.at(-1)?.column === column && typeof open.at(-1)?.step === 'number' ? open.pop() : undefined
      open.push({ column, step: Number(sibling?.step ?? -1) + 1 })
      column += dash[0].length
    }
    const key = KEY.exec(row.slice(column))
    if (key) {
      while ((open.at(-1)?.column ?? -1) >= column) open.pop()
      open.push({ column, step: unquoted(key[1] as string) })
    }
    const value = row
      .slice(column + (key?.[0].length ?? 0))
      .replace(/^([&!]\S*\s*)+|(^|\s+)#[^"']*$/g, '')
      .trim()
    // A kustomize patch is YAML inside a string, and is read on as such.
    if (/^[|>]/.test(value)) block = open.at(-1)?.step === 'patch' ? undefined : open.at(-1)?.column
    else if (/^[[{]/.test(value))
      for (const [, name, text = ''] of value.matchAll(FLOW_PAIR)) add(unquoted(text), name && unquoted(name))
    else if (value !== '') add(unquoted(value))
  }
  return leaves
}

export function placeDocuments(stream: string): PlacedDocument[] {
  let next = 1
  return stream.split(/^(?=---(?:\s|$))/m).flatMap((text) => {
    const start = next
    const lines = text.split('\n')
    next += lines.length - 1
    const content = lines.findIndex((line) => !IS_BLANK.test(line))
    if (content < 0) return []
    // A line too long to be worth pointing into would only make the patterns slow.
    const leaves = (): Leaf[] => leavesOf(lines.map((line) => line.slice(0, 2000)).join('\n'), start)
    return [
      { text, start, line: start + content, value: once(() => tryParseYaml(text)[0] ?? null), leaves: once(leaves) },
    ]
  })
}
