import {
  at,
  child,
  isMap,
  type Json,
  type JsonMap,
  mapAt,
  mapScalars,
  mergeDeep,
  type Pointer,
  type Scalar,
  textAt,
} from '../../manifest/json.ts'
import { idOf } from '../../manifest/object.ts'
import { parseYaml, YamlError } from '../../manifest/yaml.ts'
import { type Finding, failed, uncheckedFinding, warning } from '../../plan/finding.ts'
import type { Vault } from '../../secrets/vault.ts'
import { type Release, type ValuesSource, valuesKeyOf } from './inputs.ts'

export interface Values {
  /** Holds a token wherever a value is secret or unknown. */
  values: JsonMap
  /** A whole source of values could not be read. */
  isIncomplete: boolean
  findings: Finding[]
}

const LARGEST_INDEX = 65_536

function parseTargetPath(path: string): Pointer {
  const steps = path.match(/\[\d+\]|(?:\\.|[^.[\\])+/g) ?? []
  const pointer = steps.map((step) => (step.startsWith('[') ? Number(step.slice(1, -1)) : step.replace(/\\(.)/g, '$1')))
  if (typeof pointer[0] === 'string' && pointer.every((step) => typeof step === 'string' || step <= LARGEST_INDEX))
    return pointer
  throw failed('helm-failed', `The targetPath ${path} is not valid. Write it as for helm --set.`)
}

function setAt(holder: Json | undefined, [step, ...rest]: Pointer, value: Json): Json {
  if (step === undefined) return value
  const inner = setAt(child(holder, step), rest, value)
  if (typeof step === 'string') return { ...mapAt(holder), [step]: inner }
  const list = Array.isArray(holder) ? holder : []
  return Array.from({ length: Math.max(list.length, step + 1) }, (_, index) =>
    index === step ? inner : (list[index] ?? null),
  )
}

function typed(text: string): Scalar {
  const word = text.toLowerCase()
  if (word === 'true' || word === 'false') return word === 'true'
  return word === 'null' ? null : /^(0|[-+]?[1-9]\d{0,14})$/.test(text) ? Number(text) : text.replace(/\\(.)/gs, '$1')
}

/** A value as `helm --set` reads it. */
function parseSetValue(text: string, where: string): Json {
  if (/^(["']).*\1$/s.test(text)) return text.replace(/^["']+|["']+$/g, '')
  if (/^\{.*\}$/s.test(text))
    return text
      .slice(1, -1)
      .split(/(?<!\\),/)
      .map(typed)
  if (/(?<!\\),[^=]+$/s.test(text))
    throw failed(
      'helm-failed',
      `${where} holds a comma, at which Helm splits it. Escape it as \\, or set literal: true.`,
    )
  return typed(text)
}

/** Switches and empty values keep their meaning, since they decide what a chart renders. */
function concealLeaves(value: Json, vault: Vault): Json {
  return mapScalars(value, (scalar) => {
    if (scalar === null || scalar === '' || typeof scalar === 'boolean' || vault.entry(scalar)) return scalar
    return vault.conceal({
      secret: true,
      value: String(scalar),
      type: typeof scalar === 'string' ? undefined : 'number',
    })
  })
}

/** The text of one entry of `valuesFrom`: undefined if it is unknown, null if it is absent and optional. */
function textOfSource(source: ValuesSource, vault: Vault): string | null | undefined {
  const { entry, reference, object } = source
  if (object === undefined) return undefined
  const value = object === 'removed' ? undefined : at(object, 'data', valuesKeyOf(source))
  if (value !== undefined)
    return reference.kind === 'Secret' ? (vault.secretText(value) ?? String(value)) : String(value ?? '')
  if (at(entry, 'optional') === true) return null
  const problem = object === 'removed' ? 'this change removes' : `has no key ${valuesKeyOf(source)}`
  throw failed(
    'missing-reference',
    `valuesFrom needs ${idOf(reference)}, which ${problem}. Add it, or mark the entry optional.`,
  )
}

function parseValues(text: string, where: string): JsonMap {
  try {
    const document = parseYaml(text, { lastKeyWins: true })[0] ?? {}
    if (isMap(document)) return document
    throw new YamlError('it is not a map')
  } catch (error) {
    throw error instanceof YamlError
      ? failed('helm-failed', `${where} is not valid as values: ${error.message}. Mend it.`)
      : error
  }
}

/** Merges `valuesFrom` in order and then the inline values, with a token for everything that comes from a Secret. */
export function composeValues({ object, valuesFrom }: Release, vault: Vault): Values {
  const result: Values = { values: {}, isIncomplete: false, findings: [] }
  const inline = mapAt(object, 'spec', 'values')
  const winners: [Pointer, Json][] = []
  for (const source of valuesFrom) {
    const { entry, reference } = source
    const where = `${valuesKeyOf(source)} of ${idOf(reference)}`
    const secret = reference.kind === 'Secret'
    const guarded = (value: Json): Json => (secret ? concealLeaves(value, vault) : value)
    const text = textOfSource(source, vault)
    const targetPath = textAt(entry, 'targetPath')
    if (text === null) continue
    if (targetPath) {
      const pointer = parseTargetPath(targetPath)
      const value =
        text === undefined
          ? vault.conceal({ secret, template: `<${where}>` })
          : guarded(at(entry, 'literal') === true ? text : parseSetValue(text, where))
      result.values = setAt(result.values, pointer, value) as JsonMap
      if (at(inline, ...pointer) === undefined) continue
      if (pointer.length > 1) winners.push([pointer, value])
      result.findings.push(
        warning(
          'values-collision',
          `${targetPath} is set both inline and by targetPath, and which one Flux uses is uncertain. Remove one.`,
        ),
      )
    } else if (text === undefined || vault.entry(text)) {
      result.isIncomplete = true
      result.findings.push(
        uncheckedFinding(
          'unknown-value',
          `The release was rendered without ${where}, which Git does not show. Objects that it shapes may differ.`,
        ),
      )
    } else {
      result.values = mergeDeep(result.values, guarded(parseValues(text, where)) as JsonMap)
    }
  }
  const values = winners.reduce<Json>(
    (merged, [pointer, value]) => setAt(merged, pointer, value),
    mergeDeep(result.values, inline),
  )
  return { ...result, values: values as JsonMap }
}
