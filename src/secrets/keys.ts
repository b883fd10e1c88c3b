import { entriesOf, isMap, type Json } from '../manifest/json.ts'

/** The keys of every map in a value, at any depth. */
export function allKeysOf(value: Json | undefined): string[] {
  if (Array.isArray(value)) return value.flatMap(allKeysOf)
  return isMap(value) ? entriesOf(value).flatMap(([key, item]) => [key, ...allKeysOf(item)]) : []
}
