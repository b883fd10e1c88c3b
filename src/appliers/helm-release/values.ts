import {
  at,
  child,
  isEqual,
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
  throw failed('helm-failed', `The targetPath ${path} is not valid.`, { remedy: 'Write it as for helm --set.' })
}

/** Writes in place, as Helm does, so that it also reaches a map or list that the inline values share. */
function setInPlace(holder: Json | undefined, [step, ...rest]: Pointer, value: Json): Json {
  if (step === undefined) return value
  const inner = setInPlace(child(holder, step), rest, value)
  if (typeof step === 'string')
    return Object.defineProperty(mapAt(holder), step, { value: inner, enumerable: true, configurable: true })
  const list = Array.isArray(holder) ? holder : []
  if (step < list.length) return Object.assign(list, { [step]: inner })
  // A list that grows is a new one in Go.
  return [...list, ...Array.from({ length: step - list.length }, () => null), inner]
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
    throw failed('helm-failed', `${where} holds a comma, at which Helm splits it.`, {
      remedy: 'Escape it as \\, or set literal: true.',
    })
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
  throw failed('missing-reference', `valuesFrom needs ${idOf(reference)}, which ${problem}.`, {
    remedy: 'Add it, or mark the entry optional.',
  })
}

function parseValues(text: string, where: string): JsonMap {
  try {
    const document = parseYaml(text, { lastKeyWins: true })[0] ?? {}
    if (isMap(document)) return document
    throw new YamlError('it is not a map')
  } catch (error) {
    throw error instanceof YamlError
      ? failed('helm-failed', `${where} is not valid as values: ${error.message}.`, { remedy: 'Mend it.' })
      : error
  }
}

/**
 * Merges `valuesFrom` in order and then the inline values, with a token for everything that comes from a Secret.
 * As in fluxcd/pkg chartutil/values.go, the inline values are also merged in before each `targetPath`. A merge shares
 * what only one side has, so that entry may write into the inline values, and only then does it win over them.
 */
export function composeValues({ object, valuesFrom }: Pick<Release, 'object' | 'valuesFrom'>, vault: Vault): Values {
  const inline = mapScalars(mapAt(object, 'spec', 'values'), (scalar) => scalar) as JsonMap
  const findings: Finding[] = []
  const targets: { targetPath: string; pointer: Pointer; value: Json }[] = []
  let merged: JsonMap = {}
  let isIncomplete = false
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
      merged = setInPlace(mergeDeep(merged, inline), pointer, value) as JsonMap
      targets.push({ targetPath, pointer, value })
    } else if (text === undefined || vault.entry(text)) {
      isIncomplete = true
      const message = `The release was rendered without ${where}, which Git does not show. Objects that it shapes may differ.`
      findings.push(uncheckedFinding('unknown-value', message))
    } else {
      merged = mergeDeep(merged, guarded(parseValues(text, where)) as JsonMap)
    }
  }
  const values = mergeDeep(merged, inline)
  for (const { targetPath, pointer, value } of targets) {
    const isLost = isEqual(at(merged, ...pointer), value) && !isEqual(at(values, ...pointer), value)
    if (!isLost && at(object, 'spec', 'values', ...pointer) === undefined) continue
    const winner = isEqual(at(values, ...pointer), value) ? 'the targetPath' : 'the inline value'
    const message = `${targetPath} is set both inline and by targetPath, and here Flux uses ${winner}.`
    findings.push(warning('values-collision', message, { remedy: 'Remove one.' }))
  }
  return { values, isIncomplete, findings }
}
