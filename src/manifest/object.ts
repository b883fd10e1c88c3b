import { at, isMap, type Json, type JsonMap, listAt, mapAt, textAt, withValue } from './json.ts'

export interface KubeObject extends JsonMap {
  apiVersion: string
  kind: string
  metadata: JsonMap & { name: string }
}

/** What names an object inside one cluster. The API version is no part of it. */
export interface ObjectRef {
  group: string
  kind: string
  namespace: string | undefined
  name: string
}

const IDENTITY_FIELDS = [['apiVersion'], ['kind'], ['metadata', 'name']]

export function isKubeObject(value: Json | undefined): value is KubeObject {
  return isMap(value) && missingIdentityField(value) === undefined
}

export function missingIdentityField(value: Json): string | undefined {
  return IDENTITY_FIELDS.find((field) => !textAt(value, ...field))?.join('.')
}

export function groupOf(apiVersion: string): string {
  return apiVersion.slice(0, Math.max(0, apiVersion.indexOf('/')))
}

export function versionOf(apiVersion: string): string {
  return apiVersion.slice(apiVersion.indexOf('/') + 1)
}

export function namespaceOf(object: Json): string | undefined {
  return textAt(object, 'metadata', 'namespace')
}

export function refOf(object: KubeObject): ObjectRef {
  return {
    group: groupOf(object.apiVersion),
    kind: object.kind,
    namespace: namespaceOf(object),
    name: object.metadata.name,
  }
}

/** As reports print it: `Kind/namespace/name`, or `Kind/name`. */
export function idOf({ kind, namespace, name }: Omit<ObjectRef, 'group'>): string {
  return namespace ? `${kind}/${namespace}/${name}` : `${kind}/${name}`
}

export function keyOf(ref: ObjectRef): string {
  return `${idOf(ref)} ${ref.group}`
}

export function isKind(object: KubeObject, group: string, kind: string): boolean {
  return object.kind === kind && groupOf(object.apiVersion) === group
}

export const isSecret = (object: KubeObject): boolean => isKind(object, '', 'Secret')
export const isNamespace = (object: KubeObject): boolean => isKind(object, '', 'Namespace')
export const isCrd = (object: KubeObject): boolean =>
  isKind(object, 'apiextensions.k8s.io', 'CustomResourceDefinition')

/** Replaces each List with its items, and drops empty documents. */
export function flattenLists(documents: Json[]): Json[] {
  return documents.flatMap((document) => {
    const isList = textAt(document, 'kind')?.endsWith('List') && at(document, 'items') !== undefined
    return isList ? flattenLists(listAt(document, 'items')) : document === null ? [] : [document]
  })
}

/** Sets top-level labels or annotations, overwriting equal keys. */
export function withMetadata(
  object: KubeObject,
  section: 'labels' | 'annotations',
  added: JsonMap,
): KubeObject {
  if (Object.keys(added).length === 0) return object
  const existing = mapAt(object, 'metadata', section)
  // Kubernetes' accessor yields nothing if one value is not a string, so Flux then discards them
  // all.
  const kept = Object.values(existing).every((value) => typeof value === 'string' || value === null)
    ? existing
    : {}
  return withValue(object, ['metadata', section], { ...kept, ...added })
}

/** Removes one label or annotation, and the map if that empties it. */
export function withoutMetadata(
  object: KubeObject,
  section: 'labels' | 'annotations',
  key: string,
): KubeObject {
  if (at(object, 'metadata', section, key) === undefined) return object
  const isLast = Object.keys(mapAt(object, 'metadata', section)).length === 1
  return withValue(object, isLast ? ['metadata', section] : ['metadata', section, key], undefined)
}

/** A generated ConfigMap's or Secret's name without kustomize's content hash. */
export function withoutHashSuffix(name: string): string {
  return name.replace(/-[2456789bcdfghkmt]{10}$/, '')
}
