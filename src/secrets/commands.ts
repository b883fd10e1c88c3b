import type { Json } from '../manifest/json.ts'
import type { SecretPlace, Span } from './places.ts'

const COMMAND = /\bcreate\s+secret\b/
const VALUE_OF_FLAG =
  /--(?:from-literal[= ]+["']?[\w.-]+=|(?:docker-)?password[= ]+|bearer-token[= ]+)/g
/** One word of a shell, to its closing quote. */
const WORD = /"[^"\n]*|'[^'\n]*|\S*/y
/** A value that the shell or Kubernetes fills in. */
const REFERENCE = /^["']?\$/

/** Whether a list holds the arguments of `kubectl create secret` or `flux create secret`. */
export const isSecretCommand = (items: readonly Json[]): boolean =>
  items.includes('create') && items.includes('secret')

/** The values that a command such as `kubectl create secret` is given in plain text. */
export function spansInCommands(text: string, { isInCommand }: SecretPlace): Span[] {
  if (!text.includes('--') || !(isInCommand || COMMAND.test(text))) return []
  return [...text.matchAll(VALUE_OF_FLAG)].flatMap(({ index, 0: flag }) => {
    const start = index + flag.length
    // The quote may open before the key, and an argument in a list has no quotes at all.
    const quote = /["']/.exec(flag)?.[0] ?? /["']/.exec(text[index - 1] ?? '')?.[0]
    WORD.lastIndex = start
    const word = WORD.exec(text)?.[0] ?? ''
    const closing = quote ? text.indexOf(quote, start) : -1
    const end = isInCommand ? text.length : closing < 0 ? start + word.length : closing
    const opening = Number(/^["']/.test(word) && !isInCommand)
    return REFERENCE.test(word) ? [] : [{ start: start + opening, end }]
  })
}
