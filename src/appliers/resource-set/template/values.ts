import { cached } from '../../../lib/memo.ts'
import { entriesOf, isMap, type Json, type JsonMap } from '../../../manifest/json.ts'
import { goString } from './expression.ts'

const INT64_END = 2 ** 63

/**
 * Writes values as Helm expressions. A values file would turn whole numbers into floats, and lose
 * nulls.
 */
export function toExpression(value: Json): string {
  if (value === null) return 'nil'
  if (typeof value === 'string') return goString(value)
  if (typeof value === 'boolean') return String(value)
  if (Array.isArray(value)) return `(list ${value.map(toExpression).join(' ')})`
  if (isMap(value)) return toDictionary(value, toExpression)
  const isWhole =
    (typeof value === 'bigint' || Number.isInteger(value)) &&
    value >= -INT64_END &&
    value < INT64_END
  return isWhole ? `(int64 ${BigInt(value)})` : `(float64 "${value}")`
}

function toDictionary(map: JsonMap, write: (value: Json) => string): string {
  return `(dict ${entriesOf(map)
    .map(([key, value]) => `${goString(key)} ${write(value)}`)
    .join(' ')})`
}

/**
 * Actions that put the input sets in `$sets`. A map that several sets share, as under Permute, is
 * written once, and stays one map for `set`. A missing set is Go's nil map.
 */
export function declareSets(sets: readonly (JsonMap | undefined)[]): string {
  const places = new Map<Json, number>()
  const write = (value: Json): string =>
    isMap(value) ? `(index $maps ${cached(places, value, () => places.size)})` : toExpression(value)
  const written = sets.map((set) => (set ? toDictionary(set, write) : '(fromJson "null")'))
  return `{{$maps := ${toExpression([...places.keys()])}}}{{$sets := list ${written.join(' ')}}}`
}
