import type { SecretPlace, Span } from './places.ts'

export const SECRET_KIND =
  /kind\W+[Ss]ecret(Generator|(?![A-Z]))|(secretGenerator|stringData)["' ]*:/
const SECTION = /(?<!meta)(data|literals)["' ]*:/i
const OPERATION = /path\W+\/(string)?data(?![a-z])/i
const SECTION_LINE = /^[\s-]*((string)?data|literals):/i
const PUBLIC_FIELD = /^\s*(apiVersion|kind|metadata|type):/
const LEADING_KEY = /^[\s-]*[\w.-]+:(\s+|$)([|>][-+\d]*\s*$)?/

/**
 * The words of a text, however often it was quoted. A backslash may also break a word, so they
 * follow once more, joined.
 */
export function wordsOf(text: string): string {
  if (!text.includes('\\')) return text
  const unescaped = text.replace(/\\[nrt]/g, ' ').replaceAll('\\', '')
  return `${unescaped}\n${unescaped.replace(/\s/g, '')}`
}

/**
 * From each section of values up to the next public field beside it. Keys stay, so a template keeps
 * its shape.
 */
function sectionsIn(text: string): Span[] {
  const spans: Span[] = []
  let sectionIndent: number | undefined
  for (const { index, 0: line } of text.matchAll(/^.+$/gm)) {
    const indent = line.search(/\S/)
    if (sectionIndent !== undefined && indent <= sectionIndent && PUBLIC_FIELD.test(line))
      sectionIndent = undefined
    if (SECTION_LINE.test(line)) sectionIndent ??= indent
    if (sectionIndent === undefined) continue
    const key = LEADING_KEY.exec(line)?.[0] ?? ''
    spans.push({ start: index + key.length, end: index + line.length, uncertain: true })
  }
  return spans
}

/** Whether each section starts a line of its own, so that indentation tells where it ends. */
function isBlockStyle(text: string): boolean {
  const lines = text.split('\n')
  const isQuoted =
    text.includes('\\"') || lines.some((line) => /^\s*\\|\\n/.test(line) && line.includes(':'))
  return !isQuoted && lines.every((line) => !SECTION.test(line) || /^[\s-]*\w+:\s*$/.test(line))
}

/**
 * For text that no parser takes, such as a broken patch or a script around a manifest. Nothing
 * tells where a value ends in it, so this errs on the side of hiding.
 */
export function spansInUnparsedText(text: string, { patchesSecret }: SecretPlace): Span[] {
  const words = wordsOf(text)
  const whole = [{ start: 0, end: text.length, uncertain: true }]
  const hasSection = SECTION.test(words)
  const holdsPatch = /patch["' ]*:/.test(words) && /target["' ]*:/.test(words)
  const hasOperation = /op["' ]*:/.test(words) && OPERATION.test(words)
  if (patchesSecret === 'yes' || (patchesSecret === 'maybe' && hasSection)) return whole
  if (hasOperation && (patchesSecret !== 'no' || holdsPatch)) return whole
  if (!hasSection || !(SECRET_KIND.test(words) || holdsPatch)) return []
  const sections = isBlockStyle(text) ? sectionsIn(text) : []
  return sections.length > 0 ? sections : whole
}
