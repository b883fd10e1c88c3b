/** What a named object offers to the objects that name it: keys, ports, listeners and grants. */
import { hasPolicy } from './flux.ts'
import { at, type Json, listAt, mapAt, textAt } from './json.ts'
import { type KubeObject, namespaceOf, type ObjectRef, refOf } from './object.ts'
import type { NamedPart, PartType } from './references.ts'

/** Labels and annotations that ask a controller to add keys. */
const GAINS_KEYS = /inject|replicat|reflect|generat|service-account\.name/

const keysAt = (value: Json | undefined, ...pointer: string[]): string[] =>
  Object.keys(mapAt(value, ...pointer))

function keysOfData(object: KubeObject): string[] | undefined {
  const marks = ['labels', 'annotations'].flatMap((section) => keysAt(object, 'metadata', section))
  const isLeftToOthers = ['IfNotPresent', 'Ignore'].some((value) => hasPolicy(object, 'ssa', value))
  if (isLeftToOthers || marks.some((mark) => GAINS_KEYS.test(mark))) return undefined
  return ['data', 'stringData', 'binaryData'].flatMap((section) => keysAt(object, section))
}

/** A template's `data` replaces the fetched keys, unless its `mergePolicy` is Merge. */
function keysOfExternalSecret({ spec }: KubeObject): string[] | undefined {
  const template = at(spec, 'target', 'template')
  const templated = keysAt(template, 'data')
  const isOpen =
    at(spec, 'target', 'creationPolicy') === 'Merge' ||
    listAt(template, 'templateFrom').length > 0 ||
    templated.some((key) => key.includes('{{'))
  if (isOpen) return undefined
  if (templated.length > 0 && at(template, 'mergePolicy') !== 'Merge') return templated
  if (listAt(spec, 'dataFrom').length > 0) return undefined
  return [...templated, ...valuesOf(listAt(spec, 'data'), 'secretKey')]
}

const KEYS_BY_KIND: Record<string, (object: KubeObject) => string[] | undefined> = {
  ConfigMap: keysOfData,
  Secret: keysOfData,
  ExternalSecret: keysOfExternalSecret,
  SealedSecret: ({ spec }) => [
    ...keysAt(spec, 'encryptedData'),
    ...keysAt(spec, 'template', 'data'),
  ],
}

function valuesOf(items: Json[], ...fields: string[]): string[] {
  return items.flatMap((item) => fields.flatMap((field) => at(item, field) ?? []).map(String))
}

const OFFERS: Record<PartType, (object: KubeObject) => string[] | undefined> = {
  key: (object) => KEYS_BY_KIND[object.kind]?.(object),
  port: ({ spec }) =>
    at(spec, 'type') === 'ExternalName'
      ? undefined
      : valuesOf(listAt(spec, 'ports'), 'port', 'name'),
  listener: ({ spec }) => valuesOf(listAt(spec, 'listeners'), 'name'),
  'listener port': ({ spec }) => valuesOf(listAt(spec, 'listeners'), 'port'),
}

/** Undefined where Git does not show them all. An object with none is left for others to fill. */
export function partsOfferedBy(object: KubeObject, type: PartType): string[] | undefined {
  const offered = OFFERS[type](object)
  return offered?.length ? offered : undefined
}

/** Whether an edit takes away anything that another object may name. */
export function offersLess(before: KubeObject, after: KubeObject): boolean {
  const losesParts = (type: PartType): boolean => {
    const kept = partsOfferedBy(after, type)
    const left = new Set(kept)
    return (
      kept !== undefined && (partsOfferedBy(before, type) ?? []).some((part) => !left.has(part))
    )
  }
  const countOpen = ({ spec }: KubeObject): number =>
    listAt(spec, 'listeners').filter(admitsOtherNamespaces).length
  return (
    (Object.keys(OFFERS) as PartType[]).some(losesParts) || countOpen(after) < countOpen(before)
  )
}

const admitsOtherNamespaces = (listener: Json): boolean =>
  (textAt(listener, 'allowedRoutes', 'namespaces', 'from') ?? 'Same') !== 'Same'

/** By default, a listener takes only the routes of its Gateway's own namespace. */
export function admitsRoute(
  gateway: KubeObject,
  route: KubeObject,
  parts: readonly NamedPart[],
): boolean {
  const section = parts.find(({ type }) => type === 'listener')?.value
  const listeners = listAt(gateway, 'spec', 'listeners').filter(
    (listener) => section === undefined || at(listener, 'name') === section,
  )
  const isBeside = namespaceOf(gateway) === namespaceOf(route)
  return isBeside || listeners.length === 0 || listeners.some(admitsOtherNamespaces)
}

/** Whether a ReferenceGrant lets an object name another in the grant's namespace. */
export function grants(grant: KubeObject, holder: KubeObject, to: ObjectRef): boolean {
  const from = refOf(holder)
  const isOfType = (entry: Json, { group, kind }: ObjectRef): boolean =>
    (textAt(entry, 'group') ?? '') === group && at(entry, 'kind') === kind
  return (
    listAt(grant, 'spec', 'from').some(
      (entry) => isOfType(entry, from) && at(entry, 'namespace') === from.namespace,
    ) &&
    listAt(grant, 'spec', 'to').some(
      (entry) => isOfType(entry, to) && (textAt(entry, 'name') ?? to.name) === to.name,
    )
  )
}
