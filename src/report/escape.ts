import { unicodeEscape } from '../lib/escapes.ts'

// biome-ignore lint/suspicious/noControlCharactersInRegex: these are what it is for
const CONTROLS = /[\u0000-\u0008\u000a-\u001f\u007f-\u009f\u2028\u2029\u202a-\u202e\u2066-\u2069]/g

/**
 * Repository text for one line of a terminal or a log. A runner obeys `::` at the start of a line,
 * after any white space, and `##[` anywhere; a terminal obeys control characters.
 */
export function inline(text: string): string {
  return text
    .replace(CONTROLS, unicodeEscape)
    .replace(/^(\s*)::/, '$1\\::')
    .replaceAll('##[', '##\\[')
}

/** JSON with the same value, in which neither a runner nor a terminal finds anything to obey. */
export function inertJson(value: unknown): string {
  const lines = JSON.stringify(value, undefined, 2).split('\n')
  const inert = (line: string): string =>
    line.replace(CONTROLS, unicodeEscape).replaceAll('##[', '#\\u0023[')
  return `${lines.map(inert).join('\n')}\n`
}

export function shortened(text: string, length: number): string {
  return text.length > length
    ? `${text.slice(0, length - 1).replace(/[\ud800-\udbff]$/, '')}…`
    : text
}
