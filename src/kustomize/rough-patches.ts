import {
  at,
  entriesOf,
  isMap,
  type Json,
  type JsonMap,
  textAt,
  withValue,
} from '../manifest/json.ts'
import { isKubeObject, type KubeObject } from '../manifest/object.ts'
import { matchesSelector, SelectorError } from '../manifest/selector.ts'

/** One entry of `patches`. Its documents are parsed only if there is something to apply them to. */
export interface RoughPatch {
  target: Json | undefined
  documents(): Json[]
}

export function selects(target: Json, object: KubeObject): boolean {
  try {
    return matchesSelector(target, object)
  } catch (error) {
    if (error instanceof SelectorError) return false
    throw error
  }
}

function mergeContainers(containers: Json[], patches: Json[]): Json[] {
  return containers.map((container) => {
    const patch = patches.find((candidate) => at(candidate, 'name') === at(container, 'name'))
    return isMap(container) && isMap(patch) ? merge(container, patch) : container
  })
}

function merge(object: JsonMap, patch: JsonMap): JsonMap {
  const merged = entriesOf(patch).map(([key, value]) => {
    const existing = at(object, key)
    if (isMap(existing) && isMap(value)) return [key, merge(existing, value)]
    const isContainers = key === 'containers' && Array.isArray(existing) && Array.isArray(value)
    return [key, isContainers ? mergeContainers(existing, value) : (value ?? undefined)]
  })
  return { ...object, ...Object.fromEntries(merged) }
}

function applyOperation(object: KubeObject, operation: Json): KubeObject {
  const steps = (textAt(operation, 'path') ?? '').split('/').slice(1)
  const pointer = steps.map((step) => step.replaceAll('~1', '/').replaceAll('~0', '~'))
  const [kind, value] = [textAt(operation, 'op'), at(operation, 'value')]
  const parent = at(object, ...pointer.slice(0, -1))
  // An operation on a missing parent fails the real build, which reports it.
  if (pointer.length === 0 || parent === undefined) return object
  if (kind === 'add' && Array.isArray(parent)) {
    const index = pointer.at(-1) === '-' ? parent.length : Number(pointer.at(-1))
    return withValue(object, pointer.slice(0, -1), parent.toSpliced(index, 0, value ?? null))
  }
  if (kind === 'add' || kind === 'replace') return withValue(object, pointer, value)
  return kind === 'remove' ? withValue(object, pointer, undefined) : object
}

function applyDocument(
  object: KubeObject,
  document: Json,
  hasTarget: boolean,
): KubeObject | undefined {
  if (Array.isArray(document))
    return hasTarget ? document.reduce<KubeObject>(applyOperation, object) : object
  const isNamed =
    at(document, 'kind') === object.kind &&
    at(document, 'metadata', 'name') === object.metadata.name
  if (!isMap(document) || !(hasTarget || isNamed)) return object
  if (document.$patch === 'delete') return undefined
  return { ...object, ...merge(object, { spec: document.spec, data: document.data }) }
}

/**
 * Roughly what kustomize's patches make of an object, without running it. Undefined if they delete it.
 * Good enough to tell where a build leads; what a plan shows always comes from the real build.
 */
export function applyPatches(
  object: KubeObject,
  patches: readonly RoughPatch[],
): KubeObject | undefined {
  let result = object
  for (const { target, documents } of patches) {
    if (target && !selects(target, result)) continue
    for (const document of documents()) {
      const patched = applyDocument(result, document, Boolean(target))
      if (!isKubeObject(patched)) return undefined
      result = patched
    }
  }
  return result
}
