import {
  type Document,
  isAlias,
  isNode,
  isScalar,
  isSeq,
  isMap as isYamlMap,
  parseDocument,
  type Scalar,
} from 'yaml'
import { cached } from '../lib/memo.ts'
import { child, type Json, mapAt } from '../manifest/json.ts'
import { resolvePlainScalar } from '../manifest/scalars.ts'
import { BASE64_RUN, BASE64_TEXT, fromBase64 } from './base64.ts'
import { spansInCommands } from './commands.ts'
import { placeOfField, type SecretPlace, type Span } from './places.ts'
import { blankExpressions } from './templates.ts'
import { spansInUnparsedText, wordsOf } from './unparsed-text.ts'
import { typeOf } from './vault.ts'
import { isWorthParsing } from './worth-parsing.ts'

const DEEPEST_TEXT = 8
const WORTH_REMEMBERING = 100
const DOCUMENT_START = /^(?=---(?:\s|$))/m
// V8 keeps a frame for each repeat of a group, so their number is bounded.
const TRAILING_COMMENTS = /^(?:[ \t]*(?:\r?\n[ \t]*)?#.*){0,10000}/
const COMMENT_LINE = /^[ \t]*#/

const shifted = (spans: Span[], offset: number): Span[] =>
  spans.map((span) => ({ ...span, start: span.start + offset, end: span.end + offset }))

/** The source of a scalar without its quotes or its block header. */
function contentOf({ range, type }: Scalar, text: string): Span {
  const [start = 0, end = 0] = range ?? []
  if (type === 'QUOTE_DOUBLE' || type === 'QUOTE_SINGLE') return { start: start + 1, end: end - 1 }
  if (type === 'PLAIN')
    return { start, end, type: typeOf(resolvePlainScalar(text.slice(start, end))) }
  const lineEnd = text.indexOf('\n', start)
  return { start: lineEnd < 0 ? end : lineEnd, end }
}

const SOURCE_UNITS: Partial<Record<Scalar.Type, RegExp>> = {
  QUOTE_DOUBLE: /\\(?:x..|u.{4}|U.{8}|[\s\S])|\S/g,
  QUOTE_SINGLE: /''|\S/g,
}
const ESCAPED_SPACE = /^\\[\snrtfv_LP]$/

/**
 * Carries spans from a scalar's value over to its source. The two differ only in white space and
 * escapes.
 */
function inSource(spans: Span[], value: string, node: Scalar, text: string): Span[] {
  const content = contentOf(node, text)
  const pattern = SOURCE_UNITS[node.type ?? 'PLAIN'] ?? /\S/g
  const units = [...text.slice(content.start, content.end).matchAll(pattern)].filter(
    ([unit]) => !ESCAPED_SPACE.test(unit),
  )
  const offsets = [...value.matchAll(/\S/g)].map(({ index }) => index)
  const whole = [{ ...content, uncertain: true }]
  if (offsets.length !== units.length) return whole
  const unitAt = new Map(offsets.map((offset, index) => [offset, units[index] as RegExpExecArray]))
  const carried = spans.flatMap((span) => {
    const [first, last] = [unitAt.get(span.start), unitAt.get(span.end - 1)]
    return first && last
      ? [{ ...span, start: first.index, end: last.index + last[0].length }]
      : whole
  })
  return shifted(carried, content.start)
}

/** Finds the secret places of one parsed document in its text. */
class DocumentSearch {
  readonly spans: Span[] = []
  readonly #document: Document
  readonly #text: string
  readonly #depth: number
  readonly #open = new Set<unknown>()

  constructor(document: Document, text: string, depth: number) {
    this.#document = document
    this.#text = text
    this.#depth = depth
  }

  visit(written: unknown, value: Json | undefined, place: SecretPlace): void {
    const node = isAlias(written) ? written.resolve(this.#document) : written
    // An alias may stand inside its own anchor.
    if (this.#open.has(node)) return
    this.#open.add(node)
    if (isScalar(node)) this.#scalar(node, place)
    if (isSeq(node))
      for (const [index, item] of node.items.entries()) this.visit(item, child(value, index), place)
    if (isYamlMap(node))
      for (const pair of node.items) this.#field(pair.key, pair.value, value, place)
    this.#open.delete(node)
  }

  #field(keyNode: unknown, node: unknown, holder: Json | undefined, place: SecretPlace): void {
    const key = isScalar(keyNode) ? String(keyNode.source) : ''
    if (key === '<<') {
      for (const merged of isSeq(node) ? node.items : [node]) this.visit(merged, holder, place)
      return
    }
    // Without quotes, a value in braces reads as a key.
    if (place.secret && node === null && isScalar(keyNode)) this.#scalar(keyNode, place)
    const inner = placeOfField(mapAt(holder), key, place)
    const known = this.spans.length
    this.visit(node, child(holder, key), inner)
    if (inner.secret && !place.secret && isScalar(keyNode) && isNode(node))
      this.#comments(keyNode.range?.[1] ?? 0, node.range?.[1] ?? 0, this.spans.slice(known))
  }

  /** A comment among a Secret's values, or right after them, often holds the previous one. */
  #comments(start: number, end: number, values: Span[]): void {
    const trailing = TRAILING_COMMENTS.exec(this.#text.slice(end))?.[0] ?? ''
    const rest = (this.#text.slice(start, end) + trailing).split('')
    for (const value of values)
      rest.fill('x', Math.max(0, value.start - start), Math.max(0, value.end - start))
    for (const { index, 0: comment } of rest.join('').matchAll(/(?<=\s#).+/g))
      this.spans.push({
        start: start + index,
        end: start + index + comment.length,
        uncertain: true,
      })
  }

  /**
   * Without quotes, a value that starts with `!` or `&` reads as the tag or the anchor of an empty
   * one.
   */
  #tagOrAnchor(end: number): void {
    const start = this.#text.lastIndexOf('\n', end - 1) + 1
    const found = /(?<=:\s+)[!&]\S+\s*$/.exec(this.#text.slice(start, end))
    if (found) this.spans.push({ start: start + found.index, end, uncertain: true })
  }

  #scalar(node: Scalar, place: SecretPlace): void {
    if (place.secret && node.source === '' && node.type === 'PLAIN')
      this.#tagOrAnchor(node.range?.[0] ?? 0)
    if (node.value === null) return
    if (place.secret) {
      const uncertain = place.secret === 'maybe' || undefined
      this.spans.push({ ...contentOf(node, this.#text), uncertain, isPair: place.isPair })
      return
    }
    if (typeof node.value !== 'string') return
    const inner = spansAt(node.value, place, this.#depth + 1)
    if (inner.length > 0)
      for (const span of inSource(inner, node.value, node, this.#text)) this.spans.push(span)
  }
}

/** Undefined for a text that is not data: broken, or prose. */
function parse(text: string): { document: Document; value: Json } | undefined {
  try {
    const document = parseDocument(text, {
      merge: true,
      uniqueKeys: false,
      prettyErrors: false,
      logLevel: 'error',
    })
    const isProse = isScalar(document.contents) && document.contents.type === 'PLAIN'
    return document.errors.length > 0 || isProse
      ? undefined
      : { document, value: document.toJS() as Json }
  } catch {
    // Aliases that are unresolved or expand too far.
    return undefined
  }
}

function spansInDocument(text: string, place: SecretPlace, depth: number): Span[] {
  if (!isWorthParsing(text, place)) return []
  const blanked = blankExpressions(text)
  const parsed = parse(blanked)
  if (!parsed) {
    const holdsEncoded = wordsOf(text)
      .match(BASE64_RUN)
      ?.some((run) => spansAt(fromBase64(run), {}, depth + 1).length > 0)
    return holdsEncoded
      ? [{ start: 0, end: text.length, uncertain: true }]
      : spansInUnparsedText(text, place)
  }
  const search = new DocumentSearch(parsed.document, blanked, depth)
  search.visit(parsed.document.contents, parsed.value, place)
  return search.spans
}

/** In order, without overlaps, and each within one line and without the white space around it. */
function byLine(spans: Span[], text: string): Span[] {
  let covered = 0
  return spans
    .toSorted((a, b) => a.start - b.start)
    .flatMap((span) => {
      const start = Math.max(span.start, covered)
      covered = Math.max(span.end, covered)
      const lines = [...text.slice(start, span.end).matchAll(/\S(?:.*\S)?/g)]
      return lines.map(({ index, 0: line }) => {
        const isPair = span.isPair && index === lines[0]?.index
        // One line of a longer value may be ordinary text, such as `port: 80`.
        const uncertain = span.uncertain || (lines.length > 1 && /\s/.test(line)) || undefined
        return {
          start: start + index,
          end: start + index + line.length,
          type: span.type,
          uncertain,
          isPair,
        }
      })
    })
}

/** A Secret that is commented out. Each run of comment lines is searched without its `#`. */
function spansInComments(text: string, depth: number): Span[] {
  const runs: { start: number; lines: string[] }[] = []
  let [offset, isInRun] = [0, false]
  for (const line of text.includes('#') ? text.split('\n') : []) {
    const isComment = COMMENT_LINE.test(line)
    if (isComment && !isInRun) runs.push({ start: offset, lines: [] })
    if (isComment) runs.at(-1)?.lines.push(line.replace('#', ' '))
    isInRun = isComment
    offset += line.length + 1
  }
  return runs
    .flatMap(({ start, lines }) => shifted(spansAt(lines.join('\n'), {}, depth + 1), start))
    .map((span) => ({ ...span, type: undefined, uncertain: true }))
}

function spansAt(text: string, place: SecretPlace, depth: number): Span[] {
  const inCommands = spansInCommands(text, place)
  if (!isWorthParsing(text, place)) return byLine(inCommands, text)
  const isEncoded = (): boolean =>
    BASE64_TEXT.test(text) && spansAt(fromBase64(text), place, depth + 1).length > 0
  if (depth > DEEPEST_TEXT || isEncoded())
    return byLine([{ start: 0, end: text.length, uncertain: true }], text)
  let offset = 0
  const spans = text.split(DOCUMENT_START).flatMap((document) => {
    offset += document.length
    return shifted(spansInDocument(document, place, depth), offset - document.length)
  })
  return byLine([...spans, ...inCommands, ...spansInComments(text, depth)], text)
}

/** Where a text that is YAML or JSON holds a Secret's values, at any depth of text within text. */
export const secretSpansIn = (text: string, place: SecretPlace = {}): Span[] =>
  spansAt(text, place, 0)

/**
 * `secretSpansIn` that searches each long text once. A parent hands the same patch to each of its
 * children, and most texts are the same at both revisions.
 */
export function rememberingSearch(): typeof secretSpansIn {
  const searched = new Map<string, Map<string, Span[]>>()
  return (text, place = {}) => {
    if (text.length < WORTH_REMEMBERING) return secretSpansIn(text, place)
    const byPlace = cached(searched, text, () => new Map<string, Span[]>())
    return cached(byPlace, JSON.stringify(place), () => secretSpansIn(text, place))
  }
}

/** The spans must be in order, and not overlap. */
export function replaceSpans(
  text: string,
  spans: Span[],
  replace: (source: string, span: Span) => string,
): string {
  let done = 0
  const parts = spans.map((span) => {
    const before = text.slice(done, span.start)
    done = span.end
    return before + replace(text.slice(span.start, span.end), span)
  })
  return parts.join('') + text.slice(done)
}
