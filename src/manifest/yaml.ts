import {
  FAILSAFE_SCHEMA,
  type LoadOptions,
  loadAll,
  type Schema,
  Type,
  YAMLException,
} from 'js-yaml'
import { unicodeEscape } from '../lib/escapes.ts'
import { inMiB, LIMITS } from '../system/limits.ts'
import { isMap, type Json, type Scalar, toJsonText } from './json.ts'
import { resolvePlainScalar } from './scalars.ts'

/** The message never quotes the text, which may hold a secret. */
export class YamlError extends Error {
  readonly line: number | undefined

  constructor(reason: string, line?: number) {
    super(reason)
    this.line = line
  }
}

export class YamlLimitError extends YamlError {}

const TAG = 'tag:yaml.org,2002:'

/**
 * js-yaml 4 is used because it is fast and accepts the loose indentation that Go's parser accepts.
 */
export function createSchema(resolve: (text: string) => Scalar): Schema {
  const typed = (text: string | null): Scalar => {
    const value = resolve(text ?? '')
    if (Number.isNaN(value)) throw new YamlError('infinity and NaN are not valid in a manifest')
    return value
  }
  return FAILSAFE_SCHEMA.extend({
    implicit: [
      new Type(`${TAG}merge`, { kind: 'scalar', resolve: (text) => text === '<<' }),
      new Type('!plain', {
        kind: 'scalar',
        resolve: (text) => resolve(text ?? '') !== text,
        construct: typed,
      }),
    ],
    explicit: [
      ...['null', 'bool', 'int', 'float'].map(
        (name) => new Type(TAG + name, { kind: 'scalar', construct: typed }),
      ),
      new Type(`${TAG}binary`, {
        kind: 'scalar',
        construct: (text) => Buffer.from(text ?? '', 'base64').toString(),
      }),
      // Go's parser ignores tags that it does not know.
      ...(['scalar', 'sequence', 'mapping'] as const).map(
        (kind) => new Type('', { kind, multi: true }),
      ),
    ],
  })
}

const KUBERNETES = createSchema(resolvePlainScalar)

/** How much longer aliases make a text. */
export interface AliasGrowth {
  values: number
  characters: number
}

const TOO_MANY_VALUES = `its aliases expand to more than ${LIMITS.yamlNodesFromAliases} values`

/** Throws a YamlLimitError if aliases add more than is allowed. */
export function checkGrowth({ values, characters }: AliasGrowth): void {
  if (values > LIMITS.yamlNodesFromAliases) throw new YamlLimitError(TOO_MANY_VALUES)
  if (characters > LIMITS.yamlTextFromAliases)
    throw new YamlLimitError(
      `its aliases expand to more than ${inMiB(LIMITS.yamlTextFromAliases)} of text`,
    )
}

const mayHaveAliases = (text: string): boolean => text.includes('&') && text.includes('*')

/**
 * Aliases share their target, so a small text can stand for a vast or endless value. This stops at
 * the limits, with a YamlLimitError.
 */
function growthOf(documents: Json[], text: string): AliasGrowth {
  const growth = { values: 0, characters: -text.length }
  const seen = new Set<Json>()
  const visit = (value: Json | undefined, depth: number, isAliased: boolean): void => {
    growth.values += Number(isAliased)
    if (typeof value === 'string') growth.characters += value.length
    checkGrowth(growth)
    if (depth > LIMITS.yamlDepth)
      throw new YamlLimitError(`it nests more than ${LIMITS.yamlDepth} levels deep`)
    if (typeof value !== 'object' || value === null) return
    const isRepeated = seen.has(value)
    seen.add(value)
    if (isMap(value)) for (const key of Object.keys(value)) growth.characters += key.length
    for (const item of Object.values(value)) visit(item, depth + 1, isRepeated)
  }
  for (const document of documents) visit(document, 0, false)
  return { values: growth.values, characters: Math.max(0, growth.characters) }
}

function toYamlError(error: unknown): unknown {
  if (!(error instanceof YAMLException)) return error
  const line = error.mark ? error.mark.line + 1 : undefined
  if (/maxDepth/.test(error.reason))
    return new YamlLimitError(`it nests more than ${LIMITS.yamlDepth} levels deep`, line)
  if (/maxTotalMergeKeys/.test(error.reason)) return new YamlLimitError(TOO_MANY_VALUES, line)
  return new YamlError(error.reason.replace(/("|!<|: ).*/s, '').trimEnd(), line)
}

export interface ParseOptions {
  /** Without this a repeated key is an error, as it is for kustomize's resources. */
  lastKeyWins?: boolean
  schema?: Schema
}

/** Every document of a stream, empty ones as null. */
export function parseYaml(
  text: string,
  { lastKeyWins = false, schema = KUBERNETES }: ParseOptions = {},
): Json[] {
  const limits = { maxDepth: LIMITS.yamlDepth, maxTotalMergeKeys: LIMITS.yamlNodesFromAliases }
  try {
    const documents = loadAll(text, null, {
      schema,
      json: lastKeyWins,
      ...limits,
    } as LoadOptions).map((document) => (document ?? null) as Json)
    if (mayHaveAliases(text)) growthOf(documents, text)
    return documents
  } catch (error) {
    throw toYamlError(error)
  }
}

/** What aliases add to a text. Throws a YamlLimitError, and passes over any other fault. */
export function growthOfText(text: string): AliasGrowth {
  try {
    return growthOf(mayHaveAliases(text) ? parseYaml(text, { lastKeyWins: true }) : [], text)
  } catch (error) {
    if (error instanceof YamlError && !(error instanceof YamlLimitError)) return growthOf([], text)
    throw error
  }
}

/** For text whose faults another step reports. */
export function tryParseYaml(text: string): Json[] {
  try {
    return parseYaml(text, { lastKeyWins: true })
  } catch (error) {
    if (error instanceof YamlError) return []
    throw error
  }
}

/** JSON from a server. Throws a SyntaxError, whose message may quote the text. */
export function parseJson(text: string): Json {
  const value = JSON.parse(text) as Json
  return /[:[,]-?\d{16}\d*[,\]}]/.test(text) ? (tryParseYaml(text)[0] ?? value) : value
}

/** Splits what kustomize or helm printed, where `---` at the start of a line always separates. */
export function splitDocuments(stream: string): string[] {
  return stream.split(/^---[ \t]*\r?\n/m).filter((document) => document.trim() !== '')
}

/** Go's parser reads UTF-16 when a byte order mark announces it. */
export function decodeText(content: Buffer): string {
  const mark = content.length >= 2 ? content.readUInt16BE(0) : 0
  if (mark === 0xfffe || mark === 0xfeff)
    return new TextDecoder(mark === 0xfffe ? 'utf-16le' : 'utf-16be').decode(content)
  return content.toString().replace(/^\uFEFF/, '')
}

/**
 * JSON that is also YAML: the escapes are for characters that JSON allows raw and YAML does not.
 */
export function toFlowYaml(value: Json): string {
  return toJsonText(value).replace(/[\u007f-\u009f\u2028\u2029\ufeff\ufffe\uffff]/g, unicodeEscape)
}
