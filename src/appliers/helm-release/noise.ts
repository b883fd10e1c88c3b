import { isUtf8 } from 'node:buffer'
import { groupBy } from '../../lib/collections.ts'
import { once } from '../../lib/memo.ts'
import {
  at,
  type Json,
  mapScalars,
  type Pointer,
  type Scalar,
  withValue,
} from '../../manifest/json.ts'
import { isSecret, type KubeObject, keyOf, refOf } from '../../manifest/object.ts'
import { allKeysOf } from '../../secrets/keys.ts'
import type { Vault } from '../../secrets/vault.ts'
import { generatedToken, isGenerated } from './generated.ts'
import type { Templated } from './output.ts'

// A timestamp counts as one word, since any of its parts may differ from one run to the next.
const WORD =
  /(\d{4}-\d\d-\d\d[ T]\d\d:[\d:.]+(?: ?(?:Z|[+-][\d:]+))?(?: [A-Z+][A-Z\d]+)?(?: m=\S+)?|\d\d:\d\d(?::\d\d)?|[\w+/]+=*)/
const PEM_BLOCK = /-----BEGIN [^-]+-----[^-]*-----END [^-]+-----/g

/** Renders of one release that differ in one respect each. */
export interface Renders {
  first: Templated[]
  /** With the same answers. It differs only where something random escaped pinning. */
  again?: Templated[] | undefined
  /** With the other answers of the random functions. */
  second?: Templated[] | undefined
  withOtherStandIns?: Templated[] | undefined
}

export interface SteadyObject extends Templated {
  /** How many of its fields hold something random. */
  randomFields: number
}

type Blank = (text: string, other: string) => string

/** Blanks only the words that differ, so that a real edit beside a random value still shows. */
function blankWords(text: string, other: string, blank: Blank): string {
  const [words, otherWords] = [text.split(WORD), other.split(WORD)]
  if (words.length !== otherWords.length) {
    const [lines, otherLines] = [text.split('\n'), other.split('\n')]
    if (lines.length === 1 || lines.length !== otherLines.length) return blank(text, other)
    return lines.map((line, index) => blankWords(line, otherLines[index] ?? '', blank)).join('\n')
  }
  const differs = (index: number): boolean => words[index] !== otherWords[index]
  let result = ''
  for (let start = 0; start < words.length; start++) {
    if (!differs(start)) {
      result += words[start]
      continue
    }
    // The parts of a date or a UUID are one value.
    let end = start + 1
    while (/^[-:.]$/.test(words[end] ?? '') && differs(end + 1)) end += 2
    result += blank(words.slice(start, end).join(''), otherWords.slice(start, end).join(''))
    start = end - 1
  }
  return result
}

function blankText(text: string, other: string, blank: Blank): string {
  const withoutPems = (each: string, own: string): string =>
    each.replace(PEM_BLOCK, (block) =>
      text.includes(block) && other.includes(block) ? block : own,
    )
  const [blocks, otherBlocks] = [text, other].map((each) => each.match(PEM_BLOCK)?.join() ?? '')
  const token = blocks === otherBlocks ? '' : blank(blocks ?? '', otherBlocks ?? '')
  return blankWords(withoutPems(text, token), withoutPems(other, token), blank)
}

function blankScalar(
  value: Scalar,
  other: Json | undefined,
  isBase64: boolean,
  blank: Blank,
): string {
  if (typeof value !== 'string' || typeof other !== 'string')
    return blank(String(value), String(other))
  if (!isBase64) return blankText(value, other, blank)
  const [bytes, otherBytes] = [Buffer.from(value, 'base64'), Buffer.from(other, 'base64')]
  const text = isUtf8(bytes)
    ? blankText(bytes.toString(), otherBytes.toString(), blank)
    : blank(value, other)
  return Buffer.from(text).toString('base64')
}

/**
 * For each object, its twin in another render: by identity, and by position among those whose names
 * vary.
 */
function twinsIn(first: Templated[], other: Templated[] | undefined): (KubeObject | undefined)[] {
  if (!other) return []
  const identity = ({ object, template }: Templated): string =>
    `${template} ${keyOf(refOf(object))}`
  const byIdentity = groupBy(other, identity)
  const twins = first.map((each) => byIdentity.get(identity(each))?.shift())
  const paired = new Set(twins)
  const place = ({ object, template }: Templated): string => `${template} ${object.kind}`
  const unpaired = other.filter((each) => !paired.has(each))
  const byPlace = groupBy(unpaired, place)
  return first.map((each, index) => (twins[index] ?? byPlace.get(place(each))?.shift())?.object)
}

/** A token in another spelling, for a render that shows which fields depend on it. */
function alternative(text: string, vault: Vault): string {
  // A key keeps its start, and so its place among the sorted keys of its map.
  return vault.replaceTokens(text, ({ isKey }, token) =>
    isKey ? `${token}x` : `x${[...token].reverse().join('')}`,
  )
}

/**
 * Gives a hidden number or boolean a value of its type. `other` asks for different stand-ins
 * throughout.
 */
export function withStandIns(values: Json, vault: Vault, other: boolean): Json {
  const spelled = (text: string): string => (other ? alternative(text, vault) : text)
  return mapScalars(
    values,
    (value) => {
      if (typeof value !== 'string') return value
      const type = vault.entry(value)?.type
      if (type)
        return (
          type === 'boolean' ||
          1024 + (Number.parseInt(value.slice(2, 8), 16) % 60_000) + Number(other)
        )
      return spelled(value)
    },
    spelled,
  )
}

/**
 * The first render, with a token for what is random and for what the chart computes from a
 * stand-in. A stand-in that it merely copies stays the token that it was.
 */
export function withoutNoise(renders: Renders, vault: Vault): SteadyObject[] {
  const twins = [renders.again, renders.second, renders.withOtherStandIns].map((each) =>
    twinsIn(renders.first, each),
  )
  const names = new Map<string, number>()
  const respelled = (pointer: Pointer): Pointer =>
    pointer.map((step) => (typeof step === 'string' ? alternative(step, vault) : step))
  return renders.first.map((templated, index) => {
    const { object } = templated
    const [again = object, second = object, withOtherStandIns = object] = twins.map(
      (each) => each[index],
    )
    let randomFields = 0
    const steadyValue = (value: Scalar, pointer: Pointer): Json => {
      const isSecretData =
        isSecret(object) && (pointer[0] === 'data' || pointer[0] === 'stringData')
      const isBase64 = isSecretData && pointer[0] === 'data'
      const type = typeof value === 'number' ? 'number' : undefined
      const [repeated, random] = [again, second].map((twin) => at(twin, ...pointer))
      const other =
        at(withOtherStandIns, ...pointer) ?? at(withOtherStandIns, ...respelled(pointer))
      if (value !== repeated || value !== random) randomFields++
      if (value !== repeated)
        return blankScalar(value, repeated, isBase64, () => generatedToken(vault, '', type))
      const isCopy =
        value === other || (typeof value === 'string' && alternative(value, vault) === other)
      if (!isCopy && !isSecretData) return vault.conceal({ secret: true, type }, String(value))
      if (value === random) return value
      return blankScalar(value, random, isBase64, (...texts) =>
        generatedToken(vault, texts.join(), type),
      )
    }
    const otherKeys = once(() => new Set(allKeysOf(withOtherStandIns)))
    const steadyKey = (key: string): string =>
      otherKeys().has(key) || otherKeys().has(alternative(key, vault))
        ? key
        : vault.conceal({ secret: true }, key)
    const isSteady = [again, second, withOtherStandIns].every((twin) => twin === object)
    const steady = isSteady ? object : (mapScalars(object, steadyValue, steadyKey) as KubeObject)
    return { ...templated, object: withDistinctName(steady, names, vault), randomFields }
  })
}

/** Pinned random names come out alike, so each after the first is numbered. */
function withDistinctName(object: KubeObject, seen: Map<string, number>, vault: Vault): KubeObject {
  const key = keyOf(refOf(object))
  const earlier = seen.get(key) ?? 0
  seen.set(key, earlier + 1)
  if (earlier === 0 || !isGenerated(object.metadata.name, vault)) return object
  return withValue(object, ['metadata', 'name'], `${object.metadata.name}-${earlier + 1}`)
}
