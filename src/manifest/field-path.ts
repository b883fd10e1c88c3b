import { child, isEqual, type Json, type Pointer, type Scalar } from './json.ts'

/** A list item found by one of its own fields, such as a container by its name. */
export interface ItemSelector {
  key: string
  value: Scalar
}

/**
 * Unlike a Pointer, this finds the same field in two versions of an object whose lists differ in
 * order.
 */
export type FieldPath = readonly (string | number | ItemSelector)[]

const IDENTITY_KEYS = ['name', 'mountPath', 'containerPort', 'port', 'host', 'ip', 'secretKey']

/** The field that tells the items of these lists apart, if one does. */
export function identityKeyOf(...lists: Json[][]): string | undefined {
  return IDENTITY_KEYS.find((key) =>
    lists.every((list) => {
      const values = list.map((item) => child(item, key))
      return (
        values.every((value) => typeof value === 'string' || typeof value === 'number') &&
        new Set(values).size === list.length
      )
    }),
  )
}

export function valueAtPath(root: Json | undefined, path: FieldPath): Json | undefined {
  return path.reduce<Json | undefined>((value, step) => {
    if (typeof step !== 'object') return child(value, step)
    return Array.isArray(value)
      ? value.find((item) => child(item, step.key) === step.value)
      : undefined
  }, root)
}

export function toFieldPath(root: Json, pointer: Pointer): FieldPath {
  let value: Json | undefined = root
  return pointer.map((step) => {
    const key = Array.isArray(value) ? identityKeyOf(value) : undefined
    value = child(value, step)
    return key === undefined ? step : { key, value: child(value, key) as Scalar }
  })
}

/** Whether one path leads into the other. */
export function overlaps(a: FieldPath, b: FieldPath): boolean {
  return a.slice(0, b.length).every((step, index) => isEqual(step as Json, b[index] as Json))
}

export function keysIn(path: FieldPath): string[] {
  return path.filter((step) => typeof step === 'string')
}

export function formatPath(path: FieldPath): string {
  const steps = path.map((step, index) => {
    if (typeof step === 'number') return `[${step}]`
    if (typeof step === 'string')
      return /^[\w-]+$/.test(step)
        ? `${index === 0 ? '' : '.'}${step}`
        : `[${JSON.stringify(step)}]`
    const value = String(step.value)
    return `[${step.key}=${/^[^\s"[\]]+$/.test(value) ? value : JSON.stringify(value)}]`
  })
  return steps.join('')
}
