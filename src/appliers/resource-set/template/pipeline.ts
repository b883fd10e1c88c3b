import { LIMITS } from '../../../system/limits.ts'
import { TemplateError, type Token } from './tokens.ts'

/**
 * A value and the fields read from it. `(a b).c.d` has a pipeline as its term; `.c` has the dot.
 */
export interface Operand {
  term: Token | Pipeline
  fields: string[]
}

export type Command = [Operand, ...Operand[]]

export interface Pipeline {
  type: 'pipeline'
  /** As `$index`, `,`, `$item`, `:=`. */
  declaration: Token[]
  commands: Command[]
}

const DOT: Token = { type: 'dot', text: '.' }

export function isConstant(term: Operand['term']): boolean {
  return term.type === 'word'
    ? /^(true|false|nil)$/.test(term.text)
    : term.type === 'string' || term.type === 'number'
}

/** Reads the tokens of one action from left to right. */
export class ActionReader {
  readonly #tokens: Token[]
  readonly #offset: number
  #position = 0

  constructor(tokens: Token[], offset: number) {
    this.#tokens = tokens
    this.#offset = offset
  }

  fault(message: string): TemplateError {
    return new TemplateError(message, this.#offset)
  }

  #peek(): Token | undefined {
    if (this.#tokens[this.#position]?.type === 'space') this.#position++
    return this.#tokens[this.#position]
  }

  /** Takes the next token if it is one of these words or signs. */
  take(...texts: string[]): string | undefined {
    const text = this.#peek()?.text
    if (text === undefined || !texts.includes(text)) return undefined
    this.#position++
    return text
  }

  templateName(): string {
    const token = this.#peek()
    if (token?.type !== 'string') throw this.fault('the name of a template must be a quoted text')
    this.#position++
    return token.text
  }

  isAtEnd(): boolean {
    return this.#peek() === undefined
  }

  expectEnd(): void {
    if (!this.isAtEnd()) throw this.fault('this action goes on where it should end')
  }

  #declaration(): Token[] {
    const start = this.#position
    while (this.#peek()?.type === 'variable') {
      this.#position++
      if (this.take(':=', '=')) return this.#tokens.slice(start, this.#position)
      if (!this.take(',')) break
    }
    this.#position = start
    return []
  }

  #term(depth: number): Operand['term'] {
    if (this.take('(')) {
      if (depth > LIMITS.yamlDepth) throw this.fault('its parentheses nest too deeply')
      const inner = this.#pipeline(depth + 1)
      if (!this.take(')')) throw this.fault('a parenthesis is not closed')
      return inner
    }
    const token = this.#peek()
    if (!token || token.type === 'sign') throw this.fault('a value is missing')
    if (token.type === 'field') return DOT
    this.#position++
    return token
  }

  #operand(depth: number): Operand {
    const term = this.#term(depth)
    const fields: string[] = []
    for (
      let next = this.#tokens[this.#position];
      next?.type === 'field';
      next = this.#tokens[++this.#position]
    )
      fields.push(next.text.slice(1))
    if (fields.length > 0 && (isConstant(term) || (term.type === 'dot' && term !== DOT)))
      throw this.fault('a field cannot follow a constant or a dot')
    const next = this.#tokens[this.#position]
    if (next && next.type !== 'space' && next.text !== '|' && next.text !== ')')
      throw this.fault('two values stand together without a space')
    return { term, fields }
  }

  #isAtPipelineEnd(): boolean {
    return this.isAtEnd() || this.#peek()?.text === ')'
  }

  #pipeline(depth: number): Pipeline {
    const declaration = this.#declaration()
    const commands: Command[] = []
    do {
      const command: Command = [this.#operand(depth)]
      while (!this.#isAtPipelineEnd() && this.#peek()?.text !== '|')
        command.push(this.#operand(depth))
      const [{ term, fields }] = command
      const isValue = isConstant(term) || (term.type === 'dot' && fields.length === 0)
      if (commands.length > 0 && isValue) throw this.fault('a function must follow the |')
      commands.push(command)
    } while (this.take('|') && !this.#isAtPipelineEnd())
    return { type: 'pipeline', declaration, commands }
  }

  /** The rest of the action. */
  pipeline(): Pipeline {
    const pipeline = this.#pipeline(0)
    this.expectEnd()
    return pipeline
  }
}
