import { type FieldPath, identityKeyOf } from './field-path.ts'
import { child, isEqual, isMap, type Json, type JsonMap, mapAt, type Scalar } from './json.ts'
import type { KubeObject } from './object.ts'

export interface Difference {
  path: FieldPath
  before: Json | undefined
  after: Json | undefined
}

function diffMaps(before: JsonMap, after: JsonMap, path: FieldPath): Difference[] {
  return [...new Set([...Object.keys(before), ...Object.keys(after)])]
    .sort()
    .flatMap((key) => diff(child(before, key), child(after, key), [...path, key]))
}

function diffByIdentity(before: Json[], after: Json[], key: string, path: FieldPath): Difference[] {
  const [old, current] = [before, after].map(
    (list) => new Map(list.map((item) => [child(item, key) as Scalar, item])),
  ) as [Map<Scalar, Json>, Map<Scalar, Json>]
  const items = [...new Set([...current.keys(), ...old.keys()])].flatMap((value) =>
    diff(old.get(value), current.get(value), [...path, { key, value }]),
  )
  // Order matters too: for init containers, and for variables that use earlier ones.
  const [oldOrder, order] = [
    [...old.keys()].filter((value) => current.has(value)),
    [...current.keys()].filter((value) => old.has(value)),
  ]
  return isEqual(oldOrder, order) ? items : [{ path, before: oldOrder, after: order }, ...items]
}

function diffLists(before: Json[], after: Json[], path: FieldPath): Difference[] {
  const key = identityKeyOf(before, after)
  if (key) return diffByIdentity(before, after, key, path)
  if (![...before, ...after].every(isMap)) return [{ path, before, after }]
  // What is equal at the end stays paired, so one inserted item does not shift all that follow.
  let tail = 0
  while (
    tail < Math.min(before.length, after.length) &&
    isEqual(before.at(-1 - tail), after.at(-1 - tail))
  )
    tail++
  const [old, current] = [
    before.slice(0, before.length - tail),
    after.slice(0, after.length - tail),
  ]
  return Array.from({ length: Math.max(old.length, current.length) }, (_, index) =>
    diff(old[index], current[index], [...path, index]),
  ).flat()
}

/** The fields that differ. List items are matched by name where they have one. */
export function diff(
  before: Json | undefined,
  after: Json | undefined,
  path: FieldPath = [],
): Difference[] {
  if (isEqual(before, after)) return []
  if (isMap(before) && isMap(after)) return diffMaps(before, after, path)
  return Array.isArray(before) && Array.isArray(after)
    ? diffLists(before, after, path)
    : [{ path, before, after }]
}

/** What Flux compares. The maps are always there, so that an added or removed key is named. */
export function comparable(object: KubeObject): JsonMap {
  const { status: _, metadata, ...rest } = object
  const data =
    object.kind === 'Secret' || object.kind === 'ConfigMap' ? { data: mapAt(object, 'data') } : {}
  return {
    ...rest,
    ...data,
    metadata: { labels: mapAt(metadata, 'labels'), annotations: mapAt(metadata, 'annotations') },
  }
}

/**
 * Between two builds the rest of the metadata counts too, since a finalizer or a secret name may be
 * all that differs.
 */
export function comparableBuilt(object: KubeObject): JsonMap {
  const view = comparable(object)
  const { creationTimestamp: _, namespace: __, ...metadata } = object.metadata
  return { ...view, metadata: { ...metadata, ...mapAt(view, 'metadata') } }
}
