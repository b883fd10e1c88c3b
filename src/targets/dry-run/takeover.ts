import type { ApplyPolicy } from '../../appliers/policy.ts'
import { KUSTOMIZE_GROUP } from '../../manifest/flux.ts'
import {
  child,
  entriesOf,
  isEqual,
  isMap,
  type Json,
  type JsonMap,
  listAt,
  mapAt,
  textAt,
  withValue,
} from '../../manifest/json.ts'
import { type KubeObject, withoutMetadata } from '../../manifest/object.ts'
import { LAST_APPLIED } from '../../secrets/conceal.ts'

const REMOVED_ANNOTATIONS = [LAST_APPLIED, `${KUSTOMIZE_GROUP}/checksum`, 'fluxcd.io/sync-checksum']

function isAbsorbed(entry: Json, prefixes: readonly string[], ownManager: string): boolean {
  const manager = textAt(entry, 'manager') ?? ''
  const isUpdate = textAt(entry, 'operation') === 'Update'
  const isFormerSelf =
    isUpdate && ['before-first-apply', ownManager].some((prefix) => manager.startsWith(prefix))
  return (
    !textAt(entry, 'subresource') &&
    (isFormerSelf || prefixes.some((prefix) => manager.startsWith(prefix)))
  )
}

/**
 * Finds what a key of managedFields names: `f:` a field, `k:` a list item by its keys, `v:` one by
 * its value.
 */
function stepFor(key: string, holder: Json | undefined): string | number | undefined {
  if (key.startsWith('f:'))
    return isMap(holder) && child(holder, key.slice(2)) !== undefined ? key.slice(2) : undefined
  if (!Array.isArray(holder) || !/^[kv]:/.test(key)) return undefined
  const wanted = JSON.parse(key.slice(2)) as Json
  const index = holder.findIndex((item) =>
    key.startsWith('v:')
      ? isEqual(item, wanted)
      : entriesOf(mapAt(wanted)).every(([field, value]) =>
          isEqual(child(item, field) ?? value, value),
        ),
  )
  return index < 0 ? undefined : index
}

function release(value: Json, owned: JsonMap, desired: Json | undefined, others: JsonMap[]): Json {
  return entriesOf(owned).reduce((result, [key, inner]) => {
    const step = stepFor(key, result)
    if (step === undefined) return result
    const desiredStep = stepFor(key, desired)
    const sharers = others.map((other) => other[key]).filter(isMap)
    const ownsAll = Object.keys(mapAt(inner)).length === 0 || child(inner, '.') !== undefined
    if (ownsAll && desiredStep === undefined && sharers.length === 0)
      return withValue(result, [step], undefined)
    return withValue(
      result,
      [step],
      release(
        child(result, step) ?? null,
        mapAt(inner),
        desiredStep === undefined ? undefined : child(desired, desiredStep),
        sharers,
      ),
    )
  }, value)
}

/**
 * Flux takes over the fields that kubectl set, and then removes those that Git lacks. A dry-run
 * cannot show that, so it is worked out from the live object's managedFields.
 */
export function afterTakeover(
  result: KubeObject,
  live: KubeObject,
  desired: KubeObject,
  policy: ApplyPolicy,
): KubeObject {
  const prefixes = policy.apply.absorbs(desired, live)
  if (prefixes.length === 0) return result
  const absorbs = (entry: Json): boolean => isAbsorbed(entry, prefixes, policy.apply.fieldManager)
  const entries = listAt(live, 'metadata', 'managedFields')
  const others = entries
    .filter((entry) => !absorbs(entry) && textAt(entry, 'manager') !== policy.apply.fieldManager)
    .map((entry) => mapAt(entry, 'fieldsV1'))
  const released = entries
    .filter(absorbs)
    .reduce<Json>(
      (object, entry) => release(object, mapAt(entry, 'fieldsV1'), desired, others),
      result,
    ) as KubeObject
  const stale = REMOVED_ANNOTATIONS.filter(
    (key) => textAt(desired, 'metadata', 'annotations', key) === undefined,
  )
  return withoutMetadata(
    stale.reduce((object, key) => withoutMetadata(object, 'annotations', key), released),
    'labels',
    'fluxcd.io/sync-gc-mark',
  )
}

/**
 * An apply also removes what Flux itself set earlier and Git no longer has. A dry-run shows that; a
 * plain read needs this.
 */
export function withoutFormerFields(
  result: KubeObject,
  live: KubeObject,
  desired: KubeObject,
  policy: ApplyPolicy,
): KubeObject {
  const entries = listAt(live, 'metadata', 'managedFields')
  const own = entries.find(
    (entry) =>
      textAt(entry, 'manager') === policy.apply.fieldManager &&
      textAt(entry, 'operation') === 'Apply',
  )
  const others = entries.filter((entry) => entry !== own).map((entry) => mapAt(entry, 'fieldsV1'))
  return release(result, mapAt(own, 'fieldsV1'), desired, others) as KubeObject
}
