/** A fault of a template, at a character of its text. */
export class TemplateError extends Error {
  readonly offset: number

  constructor(message: string, offset: number) {
    super(message)
    this.offset = offset
  }
}

export interface Token {
  type: 'space' | 'string' | 'number' | 'variable' | 'field' | 'dot' | 'word' | 'sign'
  text: string
}

/** `offset` is where the text or the `<<` stands in the template. */
export type TemplatePiece = { offset: number } & ({ text: string } | { tokens: Token[] })

const NAME = String.raw`[\p{L}\p{Nd}_]`
const NAME_END = String.raw`(?=[ \t\r\n.,|:()]|>>|$)`

const TOKEN_PATTERNS = (
  [
    ['space', String.raw`[ \t\r\n]`],
    ['string', String.raw`"(?:[^"\\\n]|\\[^\n])*"|\x60[^\x60]*\x60`],
    // A character constant is a number. Helm's parser judges the digits.
    ['number', String.raw`'(?:[^'\\\n]|\\[^\n])*'|(?:[-+\d]|\.\d)(?:[-+.]|${NAME})*`],
    ['variable', String.raw`\$${NAME}*${NAME_END}`],
    ['field', String.raw`\.${NAME}+${NAME_END}`],
    ['dot', String.raw`\.${NAME_END}`],
    ['word', `${NAME}+${NAME_END}`],
    ['sign', ':=|[=|(),]'],
  ] as const
).map(([type, pattern]) => ({ type, pattern: new RegExp(pattern, 'uy') }))

const OPENING = /<<(-[ \t\r\n])?/y
const CLOSING = /([ \t\r\n]-)?>>/y
const SPACES = ' \t\r\n'

function matchAt(pattern: RegExp, text: string, position: number): RegExpExecArray | null {
  pattern.lastIndex = position
  return pattern.exec(text)
}

function tokenAt(template: string, position: number): Token | undefined {
  for (const { type, pattern } of TOKEN_PATTERNS) {
    const text = matchAt(pattern, template, position)?.[0]
    if (text) return { type, text }
  }
  return undefined
}

function whyNoToken(template: string, position: number): string {
  const character = template[position]
  if (character === undefined) return 'this << is not closed by >>'
  if ('"\'`'.includes(character)) return 'a quoted text in this action does not end on its line'
  if (character === '\\') return 'this action holds a backslash outside quotes'
  const isHyphenated = matchAt(/\.\w+-/y, template, position) !== null
  return isHyphenated
    ? 'a key with a hyphen cannot follow a dot, and needs get or index'
    : 'this << does not start a valid action'
}

interface TemplateAction {
  /** Undefined for a comment. */
  tokens: Token[] | undefined
  end: number
  trimsBefore: boolean
  trimsAfter: boolean
}

function readAction(template: string, start: number): TemplateAction {
  const opening = matchAt(OPENING, template, start)?.[0] ?? ''
  const trimsBefore = opening !== '<<'
  let position = start + opening.length
  if (template.startsWith('/*', position)) {
    const commentEnd = template.indexOf('*/', position + 2)
    const closing = commentEnd < 0 ? undefined : matchAt(CLOSING, template, commentEnd + 2)?.[0]
    if (!closing) throw new TemplateError('this comment does not end in */>>', start)
    return {
      tokens: undefined,
      end: commentEnd + 2 + closing.length,
      trimsBefore,
      trimsAfter: closing !== '>>',
    }
  }
  const tokens: Token[] = []
  for (;;) {
    const closing = matchAt(CLOSING, template, position)?.[0]
    if (closing)
      return { tokens, end: position + closing.length, trimsBefore, trimsAfter: closing !== '>>' }
    const token = tokenAt(template, position)
    if (!token) throw new TemplateError(whyNoToken(template, position), start)
    if (token.type !== 'space' || tokens.at(-1)?.type !== 'space') tokens.push(token)
    position += token.text.length
  }
}

/**
 * Splits a template as Go's text/template does with the delimiters `<<` and `>>`, and applies the
 * trim markers.
 */
export function tokenize(template: string): TemplatePiece[] {
  const pieces: TemplatePiece[] = []
  let position = 0
  while (position < template.length) {
    const start = template.indexOf('<<', position)
    if (start < 0) return [...pieces, { offset: position, text: template.slice(position) }]
    const action = readAction(template, start)
    let textEnd = start
    while (
      action.trimsBefore &&
      textEnd > position &&
      SPACES.includes(template.charAt(textEnd - 1))
    )
      textEnd--
    if (textEnd > position)
      pieces.push({ offset: position, text: template.slice(position, textEnd) })
    if (action.tokens) pieces.push({ offset: start, tokens: action.tokens })
    position = action.end
    while (
      action.trimsAfter &&
      position < template.length &&
      SPACES.includes(template.charAt(position))
    )
      position++
  }
  return pieces
}
