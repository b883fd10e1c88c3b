import { isMap, isScalar, isSeq, LineCounter, parseAllDocuments } from 'yaml'
import { once } from '../tools/concurrency.ts'
import type { Json, Pointer } from './json.ts'
import { tryParseYaml } from './yaml.ts'

/** A scalar as it is written, with its place. */
export interface Leaf {
  pointer: Pointer
  text: string
  line: number
}

export interface PlacedDocument {
  text: string
  /** Its first line with content. */
  line: number
  value(): Json
  leaves(): Leaf[]
}

/** `yaml` is slow but knows positions, so it only sees the documents that a report points into. */
function leavesOf(text: string, firstLine: number, root: Pointer): Leaf[] {
  const lineCounter = new LineCounter()
  const leaves: Leaf[] = []
  const visit = (node: unknown, pointer: Pointer, keyOffset?: number): void => {
    if (isMap(node)) {
      for (const { key, value } of node.items)
        if (isScalar(key)) visit(value, [...pointer, String(key.value)], key.range?.[0])
    } else if (isSeq(node)) {
      for (const [index, item] of node.items.entries()) visit(item, [...pointer, index])
    } else if (isScalar(node)) {
      const line = firstLine + lineCounter.linePos(keyOffset ?? node.range?.[0] ?? 0).line - 1
      const value = String(node.value ?? '')
      if (node.type !== 'BLOCK_LITERAL') leaves.push({ pointer, text: value, line })
      // A kustomize patch is YAML inside a string.
      else if (pointer.at(-1) === 'patch') leaves.push(...leavesOf(value, line + 1, pointer))
      else
        for (const [index, part] of value.trimEnd().split('\n').entries())
          leaves.push({ pointer, text: part, line: line + 1 + index })
    }
  }
  for (const document of parseAllDocuments(text, {
    lineCounter,
    schema: 'failsafe',
    uniqueKeys: false,
    logLevel: 'silent',
  }))
    visit(document.contents, root)
  return leaves
}

export function placeDocuments(stream: string): PlacedDocument[] {
  let next = 1
  return stream.split(/^(?=---(?:\s|$))/m).flatMap((text) => {
    const firstLine = next
    const lines = text.split('\n')
    next += lines.length - 1
    const content = lines.findIndex((line) => !/^(---)?\s*(#|$)/.test(line))
    if (content < 0) return []
    return [
      {
        text,
        line: firstLine + content,
        value: once(() => tryParseYaml(text)[0] ?? null),
        leaves: once(() => leavesOf(text, firstLine, [])),
      },
    ]
  })
}
