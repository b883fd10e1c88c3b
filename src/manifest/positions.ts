import { isAlias, isMap, isScalar, isSeq, LineCounter, parseDocument } from 'yaml'
import { once } from '../lib/memo.ts'
import type { Json, Pointer } from './json.ts'
import { tryParseYaml } from './yaml.ts'

/** A scalar as it is written, with its place. Each line of a multi-line string is a leaf. */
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

/** Only the choice of a line depends on this, so whatever does not parse is passed over. */
function leavesOf(text: string, start: number, prefix: Pointer = []): Leaf[] {
  const lineCounter = new LineCounter()
  const document = parseDocument(text, {
    lineCounter,
    schema: 'failsafe',
    uniqueKeys: false,
    prettyErrors: false,
  })
  const leavesIn = (node: unknown, pointer: Pointer): Leaf[] => {
    if (isSeq(node)) return node.items.flatMap((item, index) => leavesIn(item, [...pointer, index]))
    if (isMap(node))
      return node.items.flatMap(({ key, value }) => leavesIn(value, [...pointer, String(key)]))
    if (!isScalar(node) && !isAlias(node)) return []
    const line = start + lineCounter.linePos(node.range?.[0] ?? 0).line - 1
    const value = String(isScalar(node) ? node.value : (node.resolve(document) ?? ''))
    const isBlock =
      isScalar(node) && (node.type === 'BLOCK_LITERAL' || node.type === 'BLOCK_FOLDED')
    if (!isBlock) return value === '' ? [] : [{ pointer, text: value, line }]
    const block = text.slice(text.indexOf('\n', node.range?.[0]) + 1, node.range?.[1])
    // A kustomize patch is YAML inside a string, and is parsed as such.
    if (pointer.at(-1) === 'patch') return leavesOf(block, line + 1, pointer)
    return block
      .split('\n')
      .flatMap((row, index) =>
        row.trim() ? [{ pointer, text: row.trim(), line: line + 1 + index }] : [],
      )
  }
  return leavesIn(document.contents, prefix)
}

export function placeDocuments(stream: string): PlacedDocument[] {
  let next = 1
  return stream.split(/^(?=---(?:\s|$))/m).flatMap((text) => {
    const start = next
    const lines = text.split('\n')
    next += lines.length - 1
    const content = lines.findIndex((line) => !IS_BLANK.test(line))
    if (content < 0) return []
    const leaves = (): Leaf[] => leavesOf(text, start)
    return [
      {
        text,
        start,
        line: start + content,
        value: once(() => tryParseYaml(text)[0] ?? null),
        leaves: once(leaves),
      },
    ]
  })
}
