import { AUTHOR_VARIABLE, constantOf, ExpressionWriter, goString } from './expression.ts'
import { ActionReader } from './pipeline.ts'
import { TemplateError, tokenize } from './tokens.ts'

/** One action for Helm, without its braces, and where it comes from in the author's text. */
export interface TranslatedAction {
  action: string
  offset: number
}

interface ControlBlock {
  keyword: string
  offset: number
  /** Past its plain `else`. */
  isInElse?: boolean
}

interface Definition {
  name: string
  offset: number
  lines: TranslatedAction[]
  isBlank: boolean
  open: ControlBlock[]
}

/** The operator's name for the template itself, which an author can call. */
const MAIN = '"resourceset"'
const KEYWORDS = [
  'if',
  'with',
  'range',
  'else',
  'end',
  'break',
  'continue',
  'define',
  'block',
  'template',
]

const qualified = (prefix: string, quotedName: string): string =>
  `"${prefix}/${quotedName.slice(1)}`

/** The name by which Helm runs a translated template. Its argument is `list $run DOT`. */
export const mainTemplate = (prefix: string): string => qualified(prefix, MAIN)

class Translation {
  readonly #prefix: string
  readonly #notesUses: boolean
  readonly #finished = new Map<string, Definition>()
  readonly #outer: Definition[] = []
  #current: Definition = { name: MAIN, offset: 0, lines: [], isBlank: true, open: [] }

  constructor(prefix: string, notesUses: boolean) {
    this.#prefix = prefix
    this.#notesUses = notesUses
  }

  emit(action: string, offset: number, isBlank = false): void {
    this.#current.lines.push({ action, offset })
    this.#current.isBlank &&= isBlank
  }

  #expressions(offset: number): ExpressionWriter {
    const isDotSet = this.#current.open.some(
      ({ keyword, isInElse }) => keyword !== 'if' && !isInElse,
    )
    return new ExpressionWriter(offset, isDotSet ? '.' : '$dot', this.#notesUses)
  }

  #begin(name: string, offset: number): void {
    this.#outer.push(this.#current)
    this.#current = { name, offset, lines: [], isBlank: true, open: [] }
  }

  /** As in Go, a blank definition gives way to another of its name. */
  #store(definition: Definition): void {
    const earlier = this.#finished.get(definition.name)
    if (!earlier || earlier.isBlank) this.#finished.set(definition.name, definition)
    else if (!definition.isBlank)
      throw new TemplateError('a template is defined twice', definition.offset)
  }

  #end(reader: ActionReader, offset: number): void {
    reader.expectEnd()
    if (this.#current.open.pop()) {
      this.emit('end', offset)
      return
    }
    const outer = this.#outer.pop()
    if (!outer) throw reader.fault('this end closes nothing')
    this.#store(this.#current)
    this.#current = outer
  }

  #else(reader: ActionReader, offset: number): void {
    const block = this.#current.open.at(-1)
    if (!block || block.isInElse) throw reader.fault('this else belongs to no if, with or range')
    block.isInElse = true
    const chained = block.keyword !== 'range' && reader.take(block.keyword)
    if (!chained) reader.expectEnd()
    this.emit(
      chained
        ? `else ${chained} ${this.#expressions(offset).pipeline(reader.pipeline(), 'truth')}`
        : 'else',
      offset,
    )
    block.isInElse = !chained
  }

  #callTemplate(keyword: string, reader: ActionReader, offset: number): void {
    const name = constantOf({ type: 'string', text: reader.templateName() })
    const hasArgument = keyword === 'block' || !reader.isAtEnd()
    const dot = hasArgument ? `(${this.#expressions(offset).pipeline(reader.pipeline())})` : 'nil'
    this.emit(`template ${qualified(this.#prefix, name)} (list $run ${dot})`, offset)
    if (keyword === 'block') this.#begin(name, offset)
  }

  #define(reader: ActionReader, offset: number): void {
    if (this.#outer.length + this.#current.open.length > 0)
      throw reader.fault('a define cannot stand inside a block')
    this.#begin(constantOf({ type: 'string', text: reader.templateName() }), offset)
    reader.expectEnd()
  }

  action(reader: ActionReader, offset: number): void {
    const keyword = reader.take(...KEYWORDS)
    switch (keyword) {
      case undefined:
        this.emit(this.#expressions(offset).pipeline(reader.pipeline()), offset)
        break
      case 'end':
        this.#end(reader, offset)
        break
      case 'else':
        this.#else(reader, offset)
        break
      case 'define':
        this.#define(reader, offset)
        break
      case 'block':
      case 'template':
        this.#callTemplate(keyword, reader, offset)
        break
      case 'break':
      case 'continue':
        reader.expectEnd()
        this.emit(keyword, offset)
        break
      default:
        this.emit(
          `${keyword} ${this.#expressions(offset).pipeline(reader.pipeline(), 'truth')}`,
          offset,
        )
        this.#current.open.push({ keyword, offset })
    }
  }

  finish(): TranslatedAction[] {
    const unclosed =
      this.#current.open.at(-1) ?? (this.#outer.length > 0 ? this.#current : undefined)
    if (unclosed) throw new TemplateError('this block has no end', unclosed.offset)
    this.#store(this.#current)
    return [...this.#finished.values()].flatMap(({ name, offset, lines }) => {
      const start = [
        `define ${qualified(this.#prefix, name)}`,
        '$run := first .',
        '$dot := last .',
        `${AUTHOR_VARIABLE} := $dot`,
      ]
      return [...start.map((action) => ({ action, offset })), ...lines, { action: 'end', offset }]
    })
  }
}

/**
 * An operator's template as named Helm templates that print the same. All text becomes string
 * constants, so `{{` stays text. With `notesUses`, each value that steers the output is noted in
 * `$run.uses`.
 */
export function translate(
  template: string,
  prefix: string,
  notesUses: boolean,
): TranslatedAction[] {
  const translation = new Translation(prefix, notesUses)
  for (const piece of tokenize(template)) {
    if ('text' in piece)
      translation.emit(goString(piece.text), piece.offset, piece.text.trim() === '')
    else translation.action(new ActionReader(piece.tokens, piece.offset), piece.offset)
  }
  return translation.finish()
}
