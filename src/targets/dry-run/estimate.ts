import { identityKeyOf } from '../../manifest/field-path.ts'
import { child, entriesOf, isEqual, isMap, type Json, type JsonMap } from '../../manifest/json.ts'
import { parseQuantity, QUANTITY_HOLDER } from '../../manifest/quantity.ts'

const isSameQuantity = (a: Json, b: Json): boolean =>
  parseQuantity(a) !== undefined && parseQuantity(a) === parseQuantity(b)

const isZero = (value: Json): boolean =>
  !value || (typeof value === 'object' && Object.keys(value).length === 0)

function mergeMaps(live: JsonMap, base: Json | undefined, head: JsonMap, holder: string): JsonMap {
  const kept = entriesOf(live).filter(
    ([key]) => child(base, key) === undefined || child(head, key) !== undefined,
  )
  const applied = entriesOf(head).flatMap(([key, value]): [string, Json][] => {
    const existing = child(live, key)
    // The server does not store most empty values, and writes quantities in its own way.
    if (existing === undefined)
      return isZero(value) && isEqual(child(base, key), value) ? [] : [[key, value]]
    return [
      [
        key,
        (QUANTITY_HOLDER.test(holder) || key === 'sizeLimit') && isSameQuantity(existing, value)
          ? existing
          : estimateApply(existing, child(base, key), value, key),
      ],
    ]
  })
  return Object.fromEntries([...kept, ...applied])
}

function mergeLists(live: Json[], base: Json[], head: Json[]): Json[] {
  const key = identityKeyOf(live, base, head)
  if (!key)
    return live.length === head.length
      ? head.map((item, index) => estimateApply(live[index], base[index], item))
      : head
  const twinIn = (list: Json[], item: Json): Json | undefined =>
    list.find((other) => child(other, key) === child(item, key))
  const merged = head.map((item) => estimateApply(twinIn(live, item), twinIn(base, item), item))
  // Items that others added stay where they are.
  return live.reduce<Json[]>(
    (list, item, index) =>
      twinIn(head, item) || twinIn(base, item) ? list : list.toSpliced(index, 0, item),
    merged,
  )
}

/**
 * An estimate of an apply, for when the server will not try it: the head over the live object, less
 * what the head removes.
 */
export function estimateApply(
  live: Json | undefined,
  base: Json | undefined,
  head: Json,
  holder = '',
): Json {
  // A selector is one value to the server, so it is replaced whole.
  if (holder === 'selector' || holder === 'nodeSelector') return head
  if (isMap(live) && isMap(head)) return mergeMaps(live, base, head, holder)
  return Array.isArray(live) && Array.isArray(head)
    ? mergeLists(live, Array.isArray(base) ? base : [], head)
    : head
}
