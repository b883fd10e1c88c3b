import { entriesOf, isMap, type Json, mapAt, textAt, withValue } from '../manifest/json.ts'
import { isSecretKind } from './places.ts'
import type { Vault } from './vault.ts'

/** The keys of every map in a value, at any depth. */
export function allKeysOf(value: Json | undefined): string[] {
  if (Array.isArray(value)) return value.flatMap(allKeysOf)
  return isMap(value) ? entriesOf(value).flatMap(([key, item]) => [key, ...allKeysOf(item)]) : []
}

/** A word between a comma and the next comma or brace, with no value of its own. */
const CUT_OFF_KEY = /(?<=,)\s*([\w.-]+)\s*(?=[,}])/g

/**
 * Without quotes, a comma ends a value, and the rest of `{password: ab,REST}` becomes a key with an
 * empty value. Only the source tells such a key from one that was left empty on purpose.
 */
export function concealCutOffKeys<T extends Json>(
  document: T,
  source: () => string,
  vault: Vault,
): T {
  if (!isSecretKind(textAt(document, 'kind'))) return document
  return ['data', 'stringData'].reduce((result, section) => {
    const entries = entriesOf(mapAt(result, section))
    const empty = entries.filter(([, value]) => value === null || value === '')
    if (empty.length === 0) return result
    const cutOff = new Set([...source().matchAll(CUT_OFF_KEY)].map(([, key]) => key))
    const hidden = new Set(empty.map(([key]) => key).filter((key) => cutOff.has(key)))
    const renamed = entries.map(([key, value]) => [
      hidden.has(key) ? vault.concealKey(key) : key,
      value,
    ])
    return withValue(result, [section], Object.fromEntries(renamed))
  }, document)
}
