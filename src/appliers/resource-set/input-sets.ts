import {
  at,
  entriesOf,
  type Json,
  type JsonMap,
  listAt,
  mapAt,
  type Pointer,
  textAt,
} from '../../manifest/json.ts'
import { type KubeObject, namespaceOf } from '../../manifest/object.ts'
import { refused } from './faults.ts'

const MOST_PERMUTATIONS = 10_000

/** Where an input set, or a part of one, is written: in the ResourceSet or in a provider. */
export interface InputOrigin {
  holder: KubeObject
  pointer: Pointer
}

export interface InputSet {
  values: JsonMap
  origins: InputOrigin[]
}

/** What one provider exports. */
export interface Exports {
  provider: KubeObject
  sets: JsonMap[]
}

/** Adler-32 in decimal, from which the operator makes every `id`. */
export function checksumId(text: string): string {
  let [low, high] = [1, 0]
  for (const byte of Buffer.from(text)) {
    low = (low + byte) % 65521
    high = (high + low) % 65521
  }
  return String(high * 65536 + low)
}

/** The API server removes a null at the top of an input set. */
export function withoutNulls(set: Json | undefined): JsonMap {
  return Object.fromEntries(entriesOf(mapAt(set)).filter(([, value]) => value !== null))
}

function toInputSet(values: JsonMap, holder: KubeObject, pointer: Pointer): InputSet {
  const { apiVersion, kind, metadata } = holder
  const provider = { apiVersion, kind, name: metadata.name, namespace: namespaceOf(holder) ?? '' }
  return { values: { ...values, provider }, origins: [{ holder, pointer }] }
}

interface InputList {
  name: string
  sets: InputSet[]
}

function permute(lists: InputList[], includesEmpty: boolean): InputSet[] {
  const factors = lists.filter(({ sets }) => includesEmpty || sets.length > 0)
  if (factors.length === 0) return []
  let product: (InputSet & { choices: string[] })[] = [{ values: {}, origins: [], choices: [] }]
  for (const { name, sets } of factors) {
    if (product.length * sets.length > MOST_PERMUTATIONS) {
      const position = { pointer: ['spec', 'inputStrategy'] }
      throw refused(
        `Permute gives more than ${MOST_PERMUTATIONS} input sets`,
        'Use fewer inputs.',
        position,
      )
    }
    const key = (name.toLowerCase().match(/[a-z0-9]+/g) ?? []).join('_')
    product = product.flatMap((chosen) =>
      sets.map(({ values, origins }, index) => ({
        values: { ...chosen.values, [key]: values },
        origins: [...chosen.origins, ...origins],
        choices: [...chosen.choices, `${key}=${index}`],
      })),
    )
  }
  return product.map(({ values, origins, choices }) => ({
    values: { ...values, id: checksumId(choices.join('/')) },
    origins,
  }))
}

/** The input sets that are known. `providers` come sorted by name, an unknown one as undefined. */
export function combineInputs(
  resourceSet: KubeObject,
  providers: readonly (Exports | undefined)[],
): InputSet[] {
  const inline = listAt(resourceSet, 'spec', 'inputs').map((set, index) =>
    toInputSet(withoutNulls(set), resourceSet, ['spec', 'inputs', index]),
  )
  const lists: InputList[] = [{ name: resourceSet.metadata.name, sets: inline }]
  const permutes = textAt(resourceSet, 'spec', 'inputStrategy', 'name') === 'Permute'
  for (const exported of providers) {
    if (!exported && permutes) return []
    if (!exported) continue
    const { provider, sets } = exported
    lists.push({
      name: provider.metadata.name,
      sets: sets.map((set) => toInputSet(set, provider, ['spec', 'defaultValues'])),
    })
  }
  if (permutes)
    return permute(
      lists,
      at(resourceSet, 'spec', 'inputStrategy', 'includeEmptyProviders') === true,
    )
  return lists.flatMap(({ sets }) => sets)
}
