import type { Span } from './places.ts'

// A chart's `{{ … }}` or a ResourceSet's `<< … >>`. The look-ahead keeps out a password that merely
// has such brackets.
const EXPRESSION = /\{\{(?=-?\s|[.$]|\/\*).{0,500}?\}\}|<<(?=-?\s|inputs\b).{0,500}?>>/g
const LITERAL = /(\\*["`])(.+?)(?<!\\)\1/g
/** One word in brackets that is no keyword and no function of its own may be part of a password. */
const BARE_WORD = /^..-?\s+(?!(?:end|else|break|continue|now|uuidv4|inputs)\b)\w+\s*-?..$/
/** Functions whose string arguments are names, not values. */
const NAMING_CALL =
  /\b(include|template|define|index|get|hasKey|lookup|required|fail|eq|ne)\s[^|(]*$/

/**
 * A template as YAML of the same length: an expression on a line of its own is a comment, any other
 * is a word.
 */
export function blankExpressions(text: string): string {
  if (!text.includes('{{') && !text.includes('<<')) return text
  return text.replace(/^.+$/gm, (line) => {
    const blanked = line.replace(EXPRESSION, (expression) => 'x'.repeat(expression.length))
    return line.replace(EXPRESSION, '').trim() === '' ? blanked.replace('x', '#') : blanked
  })
}

/**
 * What is code in a text, marked character by character. The string literals of an expression are
 * not code.
 */
function codeIn(text: string): Uint8Array | undefined {
  let isCode: Uint8Array | undefined
  for (const { index, 0: expression } of text.matchAll(EXPRESSION)) {
    if (BARE_WORD.test(expression)) continue
    isCode ??= new Uint8Array(text.length)
    isCode.fill(1, index, index + expression.length)
    for (const { index: offset, 1: quote = '', 2: content = '' } of expression.matchAll(LITERAL)) {
      const start = index + offset + quote.length
      if (!NAMING_CALL.test(expression.slice(0, offset)))
        isCode.fill(0, start, start + content.length)
    }
  }
  return isCode
}

/**
 * Takes a template's code out of the spans. It is no secret, and the template must still render.
 */
export function withoutCode(spans: Span[], text: string): Span[] {
  const isCode = spans.length > 0 ? codeIn(text) : undefined
  if (!isCode) return spans
  return spans.flatMap((span) => {
    const marks = isCode.subarray(span.start, span.end).join('')
    if (!marks.includes('1')) return [span]
    return [...marks.matchAll(/0+/g)]
      .map(({ index, 0: run }) => ({
        start: span.start + index,
        end: span.start + index + run.length,
        uncertain: true,
      }))
      .filter(({ start, end }) => text.slice(start, end).trim() !== '')
  })
}
