/** Integers past 2^53 are bigints, so that an edit to their last digit is still a change. */
export type Json = null | boolean | number | bigint | string | Json[] | JsonMap
export interface JsonMap {
  [key: string]: Json | undefined
}
export type Scalar = Exclude<Json, Json[] | JsonMap>

/** A position in a value: map keys and list indexes. */
export type Pointer = readonly (string | number)[]

/** Reads a JSON Pointer (RFC 6901), such as `/metadata/labels/app.kubernetes.io~1name`. */
export function parsePointer(text: string): Pointer {
  return text
    .split('/')
    .slice(1)
    .map((step) => step.replaceAll('~1', '/').replaceAll('~0', '~'))
}

export function isMap(value: unknown): value is JsonMap {
  return typeof value === 'object' && value !== null && !Array.isArray(value)
}

export function child(value: Json | undefined, step: string | number): Json | undefined {
  if (Array.isArray(value))
    return typeof step === 'number' || /^\d+$/.test(step) ? value[Number(step)] : undefined
  return isMap(value) && Object.hasOwn(value, step) ? value[step] : undefined
}

export function at(value: Json | undefined, ...pointer: Pointer): Json | undefined {
  return pointer.reduce(child, value)
}

export function textAt(value: Json | undefined, ...pointer: Pointer): string | undefined {
  const found = at(value, ...pointer)
  return typeof found === 'string' && found !== '' ? found : undefined
}

export function mapAt(value: Json | undefined, ...pointer: Pointer): JsonMap {
  const found = at(value, ...pointer)
  return isMap(found) ? found : {}
}

export function listAt(value: Json | undefined, ...pointer: Pointer): Json[] {
  const found = at(value, ...pointer)
  return Array.isArray(found) ? found : []
}

export function textsAt(value: Json | undefined, ...pointer: Pointer): string[] {
  return listAt(value, ...pointer).filter((item) => typeof item === 'string')
}

export function entriesOf(map: JsonMap): [string, Json][] {
  return Object.entries(map).filter((entry): entry is [string, Json] => entry[1] !== undefined)
}

export function isEqual(a: Json | undefined, b: Json | undefined): boolean {
  if (a === b) return true
  if (Array.isArray(a))
    return (
      Array.isArray(b) && a.length === b.length && a.every((item, index) => isEqual(item, b[index]))
    )
  if (!isMap(a) || !isMap(b)) return false
  const entries = entriesOf(a)
  return (
    entries.length === entriesOf(b).length &&
    entries.every(([key, value]) => isEqual(value, child(b, key)))
  )
}

/**
 * A copy with the value at the pointer replaced, or removed if it is undefined. The rest is shared.
 */
export function withValue<T extends Json>(root: T, pointer: Pointer, value: Json | undefined): T {
  const [step, ...rest] = pointer
  if (step === undefined) return value as T
  const current = child(root, step)
  if (value === undefined && current === undefined) return root
  const next = rest.length === 0 ? value : withValue(current ?? {}, rest, value)
  if (Array.isArray(root))
    return root.toSpliced(Number(step), 1, ...(next === undefined ? [] : [next])) as T
  const copy: JsonMap = { ...(isMap(root) ? root : {}), [step]: next }
  if (next === undefined) delete copy[step]
  return copy as T
}

/** A copy with every scalar, and optionally every key, replaced. */
export function mapScalars(
  value: Json,
  replace: (scalar: Scalar, pointer: Pointer) => Json,
  renameKey: (key: string) => string = (key) => key,
  pointer: Pointer = [],
): Json {
  if (Array.isArray(value))
    return value.map((item, index) => mapScalars(item, replace, renameKey, [...pointer, index]))
  if (!isMap(value)) return replace(value, pointer)
  return Object.fromEntries(
    entriesOf(value).map(([key, item]) => [
      renameKey(key),
      mapScalars(item, replace, renameKey, [...pointer, key]),
    ]),
  )
}

/** A copy with every string replaced, keys included. */
export function mapText<T extends Json>(value: T, replace: (text: string) => string): T {
  return mapScalars(
    value,
    (scalar) => (typeof scalar === 'string' ? replace(scalar) : scalar),
    replace,
  ) as T
}

export function scalarsOf(value: Json | undefined, found: Scalar[] = []): Scalar[] {
  if (Array.isArray(value) || isMap(value))
    for (const item of Object.values(value)) scalarsOf(item, found)
  else if (value !== undefined) found.push(value)
  return found
}

/** Maps merge at every depth; anything else is replaced. */
export function mergeDeep(under: JsonMap, over: JsonMap): JsonMap {
  const merged = entriesOf(over).map(([key, value]) => {
    const existing = child(under, key)
    return [key, isMap(existing) && isMap(value) ? mergeDeep(existing, value) : value]
  })
  return { ...under, ...Object.fromEntries(merged) }
}

export function toJsonText(value: Json | undefined): string {
  try {
    return JSON.stringify(value ?? null)
  } catch {
    // Only a bigint gets here: JSON.stringify has no way to print one bare.
    const marked = JSON.stringify(value, (_, item: unknown) =>
      typeof item === 'bigint' ? `\u0000bigint:${item}` : item,
    )
    return marked.replace(/"\\u0000bigint:(-?\d+)"/g, '$1')
  }
}
