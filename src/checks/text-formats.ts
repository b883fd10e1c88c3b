/** Whether a text parses as JSON, YAML or a Go template. No fault quotes the text. */
import { parseAllDocuments } from 'yaml'
import { parseYaml, YamlError, YamlLimitError } from '../manifest/yaml.ts'

export type TextFormat = 'JSON' | 'YAML' | 'Go template'

export interface TextFault {
  /** The offset of the fault in the text, where the parser tells it. */
  offset?: number | undefined
  reason?: string
}

function jsonError(text: string): Error | undefined {
  try {
    JSON.parse(text)
    return undefined
  } catch (error) {
    return error as Error
  }
}

function jsonFault(text: string): TextFault | undefined {
  const error = jsonError(text.replace(/^\uFEFF/, ' '))
  const isJsonLines = () => text.split('\n').every((line) => !line.trim() || !jsonError(line))
  if (!error || isJsonLines()) return undefined
  const [, position] = /at position (\d+)/.exec(error.message) ?? []
  return { offset: position === undefined ? undefined : Number(position) }
}

/** Applications differ in what they accept, so a text is broken only if both parsers refuse it. */
function yamlFault(text: string): TextFault | undefined {
  try {
    parseYaml(text, { lastKeyWins: true })
    return undefined
  } catch (error) {
    if (!(error instanceof YamlError)) throw error
    if (error instanceof YamlLimitError) return undefined
  }
  const documents = parseAllDocuments(text, { uniqueKeys: false, prettyErrors: false })
  const [first] = [...documents].flatMap(({ errors }) => errors)
  return first && { offset: first.pos[0] }
}

/** The pieces of an action: a comment, a string, the action's end, or any other character. */
const IN_ACTION = /\/\*.*?\*\/|"(?:[^"\\\n]|\\.)*"|`[^`]*`|'(?:[^'\\\n]|\\.)*'|\}\}|./gsy

/** An action's text with its strings emptied, and where it ends. Undefined if it does not end. */
function readAction(text: string, start: number): { code: string; end: number } | undefined {
  const pieces = new RegExp(IN_ACTION)
  pieces.lastIndex = start
  let code = ''
  for (let match = pieces.exec(text); match; match = pieces.exec(text)) {
    const [piece] = match
    if (piece === '}}')
      return { code: code.replace(/^-\s|\s-$/g, '').trim(), end: pieces.lastIndex }
    code += piece.length === 1 ? piece : ' 0 '
  }
  return undefined
}

const count = (text: string, character: string): number => text.split(character).length - 1

/** The rules are those of Go's text/template/parse/lex.go. */
function faultInAction(code: string): string | undefined {
  if (/["'`]/.test(code)) return 'a quote is not closed'
  if (/[{}]/.test(code)) return 'an action is not closed'
  if (/\.[A-Za-z_]\w*-/.test(code)) return 'a key with a hyphen needs (index . "KEY")'
  if (/(^|[\s(|])[A-Z]\w*/.test(code)) return 'a key lacks its leading dot'
  return count(code, '(') === count(code, ')') ? undefined : 'its parentheses do not match'
}

function templateFault(text: string): TextFault | undefined {
  const open: number[] = []
  for (let offset = text.indexOf('{{'); offset >= 0; ) {
    const action = readAction(text, offset + 2)
    const reason = action ? faultInAction(action.code) : 'an action is not closed'
    if (!action || reason) return { offset, reason: reason ?? '' }
    if (/^(if|range|with|define|block)\b/.test(action.code)) open.push(offset)
    if (action.code === 'end' && open.pop() === undefined)
      return { offset, reason: 'an end closes nothing' }
    offset = text.indexOf('{{', action.end)
  }
  return open.length > 0 ? { offset: open.at(-1), reason: 'a block has no end' } : undefined
}

const PARSERS = { JSON: jsonFault, YAML: yamlFault, 'Go template': templateFault }

export const faultIn = (text: string, format: TextFormat): TextFault | undefined =>
  PARSERS[format](text)
