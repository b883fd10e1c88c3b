import type { Place, Span } from './places.ts'

const SECRET_KIND = /\bkind\W{1,8}secret(s|generator)?\b|\bsecretGenerator\W{0,4}:/i
const SECTION = /\b(string)?data\W{0,4}?:|\bliterals\W{0,4}?:/i
const OPERATION = /\bpath\W{1,8}?\/(string)?data\b/i
const PUBLIC_FIELD = /^\s*(apiVersion|kind|metadata|type):/
const LEADING_KEY = /^[\s-]*[\w.-]+:(\s+|$)([|>][-+\d]*\s*$)?/

/** From each section that holds values up to the next public field beside it. Keys stay, so a template keeps its shape. */
function sectionsIn(text: string): Span[] {
  const spans: Span[] = []
  let sectionIndent: number | undefined
  for (const { index, 0: line } of text.matchAll(/^.+$/gm)) {
    const indent = line.search(/\S/)
    if (sectionIndent !== undefined && indent <= sectionIndent && PUBLIC_FIELD.test(line)) sectionIndent = undefined
    const section = sectionIndent === undefined ? SECTION.exec(line) : null
    if (section) sectionIndent = indent
    if (sectionIndent === undefined) continue
    const kept = section ? section.index + section[0].length : (LEADING_KEY.exec(line)?.[0].length ?? 0)
    spans.push({ start: index + kept, end: index + line.length, uncertain: true })
  }
  return spans
}

/**
 * For text that no parser takes, such as a broken patch or a script around a manifest. Nothing tells where a value
 * ends in it, so this errs on the side of hiding.
 */
export function spansInUnparsedText(text: string, { patchesSecret }: Place): Span[] {
  const isPatchOfSecret = patchesSecret === 'yes' || (patchesSecret === 'maybe' && /\b(string)?data\b/i.test(text))
  const isOperation = patchesSecret !== 'no' && /\bop\W{0,4}?:/.test(text) && OPERATION.test(text)
  if (isPatchOfSecret || isOperation) return [{ start: 0, end: text.length, uncertain: true }]
  return SECRET_KIND.test(text) || /\bstringData\W{0,4}?:/.test(text) ? sectionsIn(text) : []
}
