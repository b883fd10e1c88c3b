import { inline, shortened } from '../escape.ts'

const LONGEST_NAME = 400
const LONGEST_MESSAGE = 2000
const ORDINARY_WORD = /^\(?[A-Za-z]+(['-][A-Za-z]+)*$/

// A word, or a quotation such as "helm registry login", which stays in one piece.
const TOKEN = /\(?(["`])(?! )(?:(?!\1).){1,200}(?<! )\1\S*|\S+/g

// What follows a key in a remedy, such as `spec.suspend: true`.
const SETTING_VALUE = /^(true|false|enabled|disabled|keep)[.,;]?$/

/** GitHub links what looks like a commit, and a number at the start would begin a list. */
function isOrdinary(word: string, position: number): boolean {
  if (/^\d{1,6}$/.test(word)) return position > 0
  return ORDINARY_WORD.test(word.replace(/\)$/, '')) && !/^[a-f]{7,}$/.test(word)
}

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

/** A cell ends at a pipe even in a code span, and a backslash would cancel the pipe's escape. */
export function inCell(markdown: string): string {
  return markdown.replace(
    /(?<!\\)\\*\|/g,
    (match) => `${match.slice(0, -1).replaceAll('\\', '⧵')}\\|`,
  )
}

export const cell = (text: string): string => inCell(code(text))

export function fenced(text: string, language: string): string {
  return `${ticksAround(text, 3)}${language}\n${text}\n${ticksAround(text, 3)}`
}

export function htmlCode(text: string): string {
  const asEntity = (character: string): string => `&#${character.charCodeAt(0)};`
  const content = inline(shortened(text, LONGEST_NAME)).replace(/[&<>"`@*[\]\\]/g, asEntity)
  return `<code>${content}</code>`
}

/**
 * A message as a sentence. Only ordinary words stay outside code spans, so paths stand out and
 * nothing can be markup.
 */
export function prose(message: string): string {
  const parts: string[] = []
  let odd: string[] = []
  const flush = (ending = ''): void => {
    if (odd.length > 0) parts.push(code(odd.join(' '), LONGEST_MESSAGE) + ending)
    odd = []
  }
  const tokens = shortened(message, LONGEST_MESSAGE).replace(/\s+/g, ' ').match(TOKEN) ?? []
  for (const [index, token] of tokens.entries()) {
    const [, word = token, ending = ''] = /^(.+?)([.,;:]?)$/s.exec(token) ?? []
    const isSetting = odd.at(-1)?.endsWith(':') && SETTING_VALUE.test(token)
    if (!isSetting && isOrdinary(word, index)) {
      flush()
      parts.push(token)
    } else if (ending === ':' && SETTING_VALUE.test(tokens[index + 1] ?? '')) {
      odd.push(token)
    } else {
      odd.push(word)
      if (ending) flush(ending)
    }
  }
  flush()
  return parts.join(' ')
}
