import { at, type Json, listAt, textAt, withValue } from '../manifest/json.ts'
import { definedKind, groupKindOf } from '../manifest/kinds.ts'
import type { KubeObject } from '../manifest/object.ts'
import { fieldsAddedAfter, NEWEST_FLUX } from './flux-versions.ts'
import { withOperatorKinds } from './operator-kinds.ts'
import { dotted, type UnknownField, unknownFields } from './unknown-fields.ts'

/** The withdrawn beta versions had no field that today's lack, but for these. */
const BETA_VERSION = /^(source|kustomize|helm)\.toolkit\.fluxcd\.io\/v[12]beta[12]$/
const BETA_FIELD =
  /^spec\.(.+\.)?(accessFrom|gitImplementation|patchesJson6902|patchesStrategicMerge|validation|valuesFile)$/

function withoutField(schema: Json, [key = '', ...rest]: readonly string[]): Json {
  const pointer = at(schema, 'items') ? ['items', 'properties', key] : ['properties', key]
  const inner = at(schema, ...pointer)
  if (inner === undefined) return schema
  if (rest.length > 0) return withValue(schema, pointer, withoutField(inner, rest))
  // The server refuses a rule that reads a field which the schema lacks.
  const rulesAt = [...pointer.slice(0, -2), 'x-kubernetes-validations']
  const rules = listAt(schema, ...rulesAt).filter((rule) => !textAt(rule, 'rule')?.includes(key))
  return withValue(withValue(schema, pointer, undefined), rulesAt, rules)
}

function asOfRelease(definition: KubeObject, minor: number): KubeObject {
  const pointer = ['spec', 'versions', 0, 'schema', 'openAPIV3Schema', 'properties', 'spec']
  const later = fieldsAddedAfter(minor, textAt(definition, 'spec', 'names', 'kind') ?? '')
  const spec = later.reduce<Json>(withoutField, at(definition, ...pointer) ?? null)
  return withValue(definition, pointer, spec)
}

/** Flux's definitions, less the fields that came after a minor release. They load on first use. */
export async function fluxDefinitions(minor = NEWEST_FLUX): Promise<KubeObject[]> {
  const { default: bundled } = await import('./flux-crds.json', { with: { type: 'json' } })
  const definitions = bundled as unknown as KubeObject[]
  return withOperatorKinds(definitions.map((definition) => asOfRelease(definition, minor)))
}

/** The fields that no release of Flux up to the newest known one has. */
export async function unknownToNewestFlux(object: KubeObject): Promise<UnknownField[]> {
  const definition = (await fluxDefinitions()).find(
    (each) => definedKind(each) === groupKindOf(object),
  )
  const isBeta = BETA_VERSION.test(object.apiVersion)
  const current = isBeta
    ? { ...object, apiVersion: object.apiVersion.replace(/beta\d$/, '') }
    : object
  return unknownFields(current, definition).filter(
    ({ pointer }) => !(isBeta && BETA_FIELD.test(dotted(pointer))),
  )
}
