import { type ArgumentUse, REPLACED, SAME_IN_HELM, useOf } from './functions.ts'
import { type Command, isConstant, type Operand, type Pipeline } from './pipeline.ts'
import { TemplateError, type Token } from './tokens.ts'

/**
 * Go reads JSON's escapes. A lone surrogate, which it refuses, becomes the replacement character.
 */
export const goString = (text: string): string => JSON.stringify(Buffer.from(text).toString())

/** Keeps an author's variables apart from those of the translation. */
export const AUTHOR_VARIABLE = '$author_'

/** A raw string may span lines, and each action has to stay on one. */
export function constantOf({ text }: Token): string {
  return text.startsWith('`') ? goString(text.slice(1, -1).replaceAll('\r', '')) : text
}

/**
 * Writes the pipelines of one action for Helm. Only listed functions pass, and Helm's own dot is
 * out of reach.
 */
export class ExpressionWriter {
  readonly #offset: number
  readonly #dot: string
  readonly #notesUses: boolean

  constructor(offset: number, dot: string, notesUses: boolean) {
    this.#offset = offset
    this.#dot = dot
    this.#notesUses = notesUses
  }

  /** A value that is piped in becomes the helper's last argument. */
  #callHelper(name: string, ...args: string[]): string {
    return `list $run ${this.#offset} ${args.join(' ')} | include "${name}" | get $run`
  }

  #noted(use: ArgumentUse | undefined): string {
    return use && this.#notesUses ? ` | ${this.#callHelper('noteUse', `"${use}"`)}` : ''
  }

  #call(name: string, args: Operand[], isPipedInto: boolean): string {
    const written = args.map((operand) => {
      const noted = isConstant(operand.term) ? '' : this.#noted(useOf(name))
      return noted ? `(${this.#operand(operand)}${noted})` : this.#operand(operand)
    })
    if (SAME_IN_HELM.has(name)) return [name, ...written].join(' ')
    const [least, most] = REPLACED.get(name) ?? (name === 'inputs' ? [0, 0] : [])
    if (least === undefined || most === undefined)
      throw new TemplateError(`the operator has no function ${JSON.stringify(name)}`, this.#offset)
    const count = args.length + Number(isPipedInto)
    // Go objects only when it gets there.
    if (count < least || count > most)
      return this.#callHelper('fault', `"${name} is given the wrong number of arguments"`)
    return name === 'inputs' ? '$run.inputs' : this.#callHelper(name, ...written)
  }

  #term(term: Operand['term']): string {
    if (term.type === 'pipeline') return `(${this.pipeline(term)})`
    if (term.type === 'dot') return this.#dot
    if (term.type === 'variable') return AUTHOR_VARIABLE + term.text.slice(1)
    return isConstant(term) ? constantOf(term) : `(${this.#call(term.text, [], false)})`
  }

  #operand({ term, fields }: Operand): string {
    return fields.reduce(
      (receiver, field) =>
        `(${this.#callHelper('checkField', receiver, goString(field))}).${field}`,
      this.#term(term),
    )
  }

  #command([first, ...args]: Command, isPipedInto: boolean): string {
    const name = functionOf(first)
    if (name) return this.#call(name, args, isPipedInto)
    return [first, ...args].map((operand) => this.#operand(operand)).join(' ')
  }

  /** `use` is what the action does with the result. */
  pipeline({ declaration, commands }: Pipeline, use?: ArgumentUse): string {
    const declared = declaration.map((token) =>
      token.type === 'variable' ? this.#term(token) : token.text.trim(),
    )
    const stages = commands.map((command, index) => {
      const next = commands[index + 1]
      return (
        this.#command(command, index > 0) +
        this.#noted(next ? useOf(functionOf(next[0]) ?? '') : use)
      )
    })
    return [...declared.filter(Boolean), stages.join(' | ')].join(' ')
  }
}

function functionOf({ term, fields }: Operand): string | undefined {
  return term.type === 'word' && fields.length === 0 && !isConstant(term) ? term.text : undefined
}
