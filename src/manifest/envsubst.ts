import { compileGlob } from '../lib/glob.ts'

/** One `${…}`. */
export interface Expression {
  source: string
  name: string
  operator: string
  args: TextOrExpression[]
}
export type TextOrExpression = string | Expression

/** `variable` is set where a name is at fault. The message itself never quotes the text. */
export class SubstitutionError extends Error {
  readonly variable: string | undefined

  constructor(message: string, variable?: string) {
    super(message)
    this.variable = variable
  }
}

const NAME = /[\p{L}\p{Nd}_]+/uy
const OPERATOR = /:[-=?+]?|=|[,^]{1,2}|\/[/#%]?|##?|%%?/y
const DEFAULTS = new Set([':-', ':=', ':?', ':+', '='])
const UNTIL_BRACE = /(?:[^$}]+|\$(?!\{))+/y
const UNTIL_COLON = /(?:[^$:}]+|\$(?!\{))+/y
const ESCAPED_UNTIL_SLASH = /(?:\$\$|\\[/\\]|[^$\\/]+|(?!\$\{)[$\\])+/y
const ESCAPED_UNTIL_BRACE = /(?:\$\$|\\[/\\]|[^$\\}]+|(?!\$\{)[$\\])+/y
const NESTING = 100

class Parser {
  readonly #text: string
  #at = 0

  constructor(text: string) {
    this.#text = text
  }

  #take(pattern: RegExp): string | undefined {
    pattern.lastIndex = this.#at
    const match = pattern.exec(this.#text)?.[0]
    this.#at += match?.length ?? 0
    return match
  }

  #atClose(): boolean {
    return this.#text[this.#at] === '}'
  }

  pieces(): TextOrExpression[] {
    const pieces: TextOrExpression[] = []
    const special = /\$[${]/g
    for (let match = special.exec(this.#text); match; match = special.exec(this.#text)) {
      pieces.push(this.#text.slice(this.#at, match.index))
      this.#at = match[0] === '$$' ? match.index + 2 : match.index
      pieces.push(match[0] === '$$' ? '$' : this.#expression(0))
      special.lastIndex = this.#at
    }
    return [...pieces, this.#text.slice(this.#at)]
  }

  #expression(depth: number): Expression {
    const start = this.#at
    this.#at += 2
    const isLength = this.#take(/#/y) !== undefined
    const name = this.#take(NAME)
    if (name === undefined || depth > NESTING)
      throw new SubstitutionError('unable to parse variable name')
    const operator = isLength ? 'length' : (this.#take(OPERATOR) ?? '')
    const args = this.#arguments(name, operator, depth)
    if (this.#take(/\}/y) === undefined) throw new SubstitutionError('missing closing brace', name)
    return { source: this.#text.slice(start, this.#at), name, operator, args }
  }

  #arguments(name: string, operator: string, depth: number): TextOrExpression[] {
    const required = (pattern: RegExp): string => {
      const text = this.#take(pattern)
      if (text === undefined) throw new SubstitutionError('bad substitution', name)
      return text
    }
    const argument = (pattern: RegExp): TextOrExpression =>
      this.#text.startsWith('${', this.#at) ? this.#expression(depth + 1) : required(pattern)
    const unescaped = (piece: TextOrExpression): TextOrExpression =>
      typeof piece === 'string' ? piece.replace(/\$(\$)|\\([/\\])/g, '$1$2') : piece
    const args: TextOrExpression[] = []
    if (DEFAULTS.has(operator)) {
      while (!this.#atClose()) args.push(argument(UNTIL_BRACE))
    } else if (operator === ':') {
      args.push(argument(UNTIL_COLON))
      if (this.#take(/:+/y)) args.push(argument(UNTIL_BRACE))
    } else if (operator.startsWith('/')) {
      args.push(unescaped(argument(ESCAPED_UNTIL_SLASH)))
      required(/\/+/y)
      if (!this.#atClose()) args.push(unescaped(argument(ESCAPED_UNTIL_BRACE)))
    } else if (/^[#%]/.test(operator)) {
      args.push(argument(UNTIL_BRACE))
    }
    return args
  }
}

/** Splits a text by the grammar of Flux's envsubst, which only resembles the shell's. */
export function parseTemplate(text: string): TextOrExpression[] {
  return new Parser(text).pieces()
}

export function namesIn(piece: TextOrExpression): string[] {
  return typeof piece === 'string' ? [] : [piece.name, ...piece.args.flatMap(namesIn)]
}

/** Whether a non-empty value comes out of the expression as it went in. */
export function passesValueThrough({ operator }: Expression): boolean {
  return operator === '' || DEFAULTS.has(operator)
}

const reversed = (text: string): string => [...text].reverse().join('')

function trimPrefix(value: string, pattern: string, longest: boolean): string {
  const matches = compileGlob(pattern)
  const characters = [...value]
  const isPrefix = (_: string, index: number): boolean =>
    matches(characters.slice(0, index + 1).join(''))
  return characters
    .slice((longest ? characters.findLastIndex(isPrefix) : characters.findIndex(isPrefix)) + 1)
    .join('')
}

function substring(name: string, value: string, args: string[]): string {
  if (!args.every((text) => /^[-+]?\d+$/.test(text))) return value
  const bytes = Buffer.from(value)
  const [offset = 0, length = Infinity] = args.map(Number)
  const start = offset < 0 ? Math.max(0, bytes.length + offset) : offset
  if (length < 0 && start + length < bytes.length)
    throw new SubstitutionError('a negative length crashes the substitution', name)
  return length < 0 ? '' : bytes.subarray(start, start + length).toString()
}

/** Go maps case one character to one, so `ß` stays as it is. */
function recase(text: string, upper: boolean): string {
  return text.replace(/./gsu, (character) => {
    const mapped = upper ? character.toUpperCase() : character.toLowerCase()
    return mapped.length === character.length ? mapped : character
  })
}

function operate({ name, operator }: Expression, value: string, args: string[]): string {
  const [pattern = '', replacement] = args
  switch (operator) {
    case 'length':
      return String(Buffer.byteLength(value))
    case '^^':
    case ',,':
      return recase(value, operator === '^^')
    case '^':
    case ',':
      return value.replace(/^./su, (first) => recase(first, operator === '^'))
    case ':':
      return substring(name, value, args)
    case '#':
    case '##':
      return trimPrefix(value, pattern, operator === '##')
    case '%':
    case '%%':
      return reversed(trimPrefix(reversed(value), reversed(pattern), operator === '%%'))
    case '/':
      return value.replace(pattern, () => replacement ?? '')
    case '//':
      return value.replaceAll(pattern, () => replacement ?? '')
    case '/#':
      return replacement !== undefined && value.startsWith(pattern)
        ? replacement + value.slice(pattern.length)
        : value
    case '/%':
      return replacement !== undefined && value.endsWith(pattern)
        ? value.slice(0, value.length - pattern.length) + replacement
        : value
    default:
      return value || args.join('')
  }
}

export function evaluate(
  piece: TextOrExpression,
  lookUp: (name: string) => string | undefined,
  strict: 'off' | 'bare' | 'all',
): string {
  if (typeof piece === 'string') return piece
  const args = piece.args.map((argument) => evaluate(argument, lookUp, strict))
  const value = lookUp(piece.name)
  const mustExist =
    strict === 'all' ? !DEFAULTS.has(piece.operator) : strict === 'bare' && piece.operator === ''
  if (value === undefined && mustExist)
    throw new SubstitutionError('variable not set (strict mode)', piece.name)
  return operate(piece, value ?? '', args)
}
