import jsonPatch, { type Operation } from 'fast-json-patch'
import { once } from '../lib/memo.ts'
import { at, entriesOf, isMap, type Json, type JsonMap, textAt } from '../manifest/json.ts'
import { isKubeObject, type KubeObject } from '../manifest/object.ts'
import { matchesSelector, SelectorError } from '../manifest/selector.ts'
import { tryParseYaml } from '../manifest/yaml.ts'

// Finding roots must know where patches point a Kustomization, and which flags they give Flux's
// controllers, before anything is built. The objects of a plan always come from the real kustomize.

/** An entry of `patches`. Its documents are parsed only if there is an object to apply them to. */
export interface RoughPatch {
  target: Json | undefined
  documents(): Json[]
}

/** An entry whose `patch` holds the text, as in the spec of a Kustomization or a FluxInstance. */
export function inlinePatch(entry: Json): RoughPatch {
  return {
    target: at(entry, 'target'),
    documents: once(() => tryParseYaml(textAt(entry, 'patch') ?? '')),
  }
}

/** Whether a patch's target selects an object. An invalid target is left to the build to report. */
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

/** A strategic merge that knows one merge key, the name of a container. */
function merge(object: JsonMap, patch: JsonMap): JsonMap {
  const merged = entriesOf(patch).map(([key, value]) => {
    const existing = at(object, key)
    if (isMap(existing) && isMap(value)) return [key, merge(existing, value)]
    const isContainers = key === 'containers' && Array.isArray(existing) && Array.isArray(value)
    return [key, isContainers ? mergeContainers(existing, value) : (value ?? undefined)]
  })
  return { ...object, ...Object.fromEntries(merged) }
}

function applyOperations(object: KubeObject, operations: Json[]): Json {
  let result = structuredClone(object)
  for (const operation of structuredClone(operations)) {
    try {
      result = jsonPatch.applyOperation(result, operation as unknown as Operation).newDocument
    } catch {
      // The real build reports an operation that fails. The others still tell where the build
      // leads.
    }
  }
  return result
}

function applyDocument(object: KubeObject, document: Json, hasTarget: boolean): Json | undefined {
  if (Array.isArray(document)) return hasTarget ? applyOperations(object, document) : object
  const namesObject =
    at(document, 'kind') === object.kind &&
    at(document, 'metadata', 'name') === object.metadata.name
  if (!isMap(document) || !(hasTarget || namesObject)) return object
  if (document.$patch === 'delete') return undefined
  return merge(object, { spec: document.spec, data: document.data })
}

/** Roughly what kustomize's patches make of an object. Undefined if a patch deletes the object. */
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
