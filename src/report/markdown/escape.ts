import { inline, shortened } from '../escape.ts'

const LONGEST_NAME = 400
const LONGEST_MESSAGE = 2000
const ORDINARY_WORD = /^\(?[A-Za-z]+(['-][A-Za-z]+)*$/

function ticksAround(text: string, least: number): string {
  const longest = (text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 0)
  return '`'.repeat(Math.max(least, longest + 1))
}

/** In a code span nothing is markup, a mention or a link. */
export function code(text: string, longest = LONGEST_NAME): string {
  const content = inline(shortened(text, longest)) || ' '
  const padding = /^[` ]|[` ]$/.test(content) ? ' ' : ''
  return ticksAround(content, 1) + padding + content + padding + ticksAround(content, 1)
}

/** A table cell ends at a pipe even inside a code span, and a backslash before one would cancel its escape. */
export function inCell(markdown: string): string {
  return markdown.replace(/\\*\|/g, (match) => `${match.slice(0, -1).replaceAll('\\', '⧵')}\\|`)
}

export const cell = (text: string): string => inCell(code(text))

export function fenced(text: string, language: string): string {
  return `${ticksAround(text, 3)}${language}\n${text}\n${ticksAround(text, 3)}`
}

export function htmlCode(text: string): string {
  return `<code>${inline(shortened(text, LONGEST_NAME)).replace(/[&<>"`@*[\]\\]/g, (character) => `&#${character.charCodeAt(0)};`)}</code>`
}

/** A message as a sentence. Only ordinary words stay outside code spans, so paths stand out and nothing can be markup. */
export function prose(message: string): string {
  const parts: string[] = []
  let odd: string[] = []
  const flush = (ending = ''): void => {
    if (odd.length > 0) parts.push(code(odd.join(' '), LONGEST_MESSAGE) + ending)
    odd = []
  }
  for (const token of shortened(message, LONGEST_MESSAGE).split(/\s+/).filter(Boolean)) {
    const [, word = token, ending = ''] = /^(.+?)([.,;:]?)$/s.exec(token) ?? []
    if (ORDINARY_WORD.test(word.replace(/\)$/, '')) && !/^[a-f]{7,}$/.test(word)) {
      flush()
      parts.push(token)
    } else {
      odd.push(word)
      if (ending) flush(ending)
    }
  }
  flush()
  return parts.join(' ')
}
