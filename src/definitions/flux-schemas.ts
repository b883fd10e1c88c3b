import { nearestName } from '../lib/nearest-name.ts'
import {
  at,
  child,
  entriesOf,
  isMap,
  type Json,
  listAt,
  mapAt,
  type Pointer,
  textAt,
} from '../manifest/json.ts'
import { definedKind, groupKindOf } from '../manifest/kinds.ts'
import { type KubeObject, versionOf } from '../manifest/object.ts'

/** Fields of Flux 2.9 that the bundled definitions lack. */
const NEWER_FIELDS = new Set([
  'HelmRelease spec.postRenderStrategy',
  'HelmRelease spec.upgrade.chartNameChangeStrategy',
  'HelmRelease spec.valuesFrom.literal',
  'OCIRepository spec.verify.trustedRootSecretRef',
  'Receiver spec.oidcProviders',
  'Receiver spec.resources.filter',
])

/** The withdrawn beta versions had no field that today's lack, but for these. */
const BETA_VERSION = /^(source|kustomize|helm)\.toolkit\.fluxcd\.io\/v[12]beta[12]$/
const BETA_FIELD =
  /^spec\.(.+\.)?(accessFrom|gitImplementation|patchesJson6902|patchesStrategicMerge|validation|valuesFile)$/

const METADATA_FIELDS =
  `annotations creationTimestamp deletionGracePeriodSeconds deletionTimestamp finalizers generateName
  generation labels managedFields name namespace ownerReferences resourceVersion selfLink uid`.split(
    /\s+/,
  )
const METADATA = { properties: Object.fromEntries(METADATA_FIELDS.map((field) => [field, {}])) }

export interface UnknownField {
  pointer: Pointer
  /** The field that was probably meant, from the root. */
  meant: string | undefined
}

const dotted = (pointer: Pointer): string =>
  pointer.filter((step) => typeof step === 'string').join('.')

function fieldsOf(schema: Json | undefined, path: string[] = []): string[][] {
  return entriesOf(mapAt(child(schema, 'items') ?? schema, 'properties')).flatMap(
    ([key, inner]) => [[...path, key], ...fieldsOf(inner, [...path, key])],
  )
}

function undeclared(
  value: Json | undefined,
  schema: Json | undefined,
  pointer: Pointer,
): Pointer[] {
  if (Array.isArray(value))
    return value.flatMap((item, index) =>
      undeclared(item, child(schema, 'items'), [...pointer, index]),
    )
  const properties = child(schema, 'properties')
  if (
    !isMap(value) ||
    !properties ||
    child(schema, 'x-kubernetes-preserve-unknown-fields') === true
  )
    return []
  return entriesOf(value).flatMap(([key, item]) =>
    child(properties, key)
      ? undeclared(item, child(properties, key), [...pointer, key])
      : [[...pointer, key]],
  )
}

/** A misspelled sibling, or the same key one level up or down. */
function meantBy(pointer: Pointer, schema: Json): string | undefined {
  const [key, holder] = [String(pointer.at(-1)), dotted(pointer.slice(0, -1))]
  const fields = fieldsOf(schema).filter(([top]) => top !== 'status')
  const siblings = fields.filter((field) => dotted(field.slice(0, -1)) === holder)
  const nearest = nearestName(
    key,
    siblings.flatMap((field) => field.slice(-1)),
  )
  const isMisplaced = (field: string[]): boolean =>
    field.at(-1) === key &&
    (dotted(field.slice(0, -2)) === holder || holder.startsWith(dotted(field.slice(0, -1))))
  return (siblings.find((field) => field.at(-1) === nearest) ?? fields.find(isMisplaced))?.join('.')
}

/** The fields for which the server refuses an object. None if the definitions do not hold its version. */
export function unknownFields(object: KubeObject, definitions: readonly Json[]): UnknownField[] {
  const definition = definitions.find((each) => definedKind(each) === groupKindOf(object))
  const version = listAt(definition, 'spec', 'versions').find(
    (each) => textAt(each, 'name') === versionOf(object.apiVersion),
  )
  const declared = at(version, 'schema', 'openAPIV3Schema')
  if (!isMap(child(declared, 'properties'))) return []
  const properties = {
    ...mapAt(declared, 'properties'),
    apiVersion: {},
    kind: {},
    metadata: METADATA,
  }
  const schema = { ...mapAt(declared), properties }
  // Flux removes the status before it applies an object.
  return undeclared({ ...object, status: undefined }, schema, []).map((pointer) => ({
    pointer,
    meant: meantBy(pointer, schema),
  }))
}

/** By the definitions of the newest Flux that flux-plan knows. They are large, so they load on first use. */
export async function unknownToNewestFlux(object: KubeObject): Promise<UnknownField[]> {
  const { default: definitions } = await import('./flux-crds.json', {
    with: { type: 'json' },
  })
  const isBeta = BETA_VERSION.test(object.apiVersion)
  const current = isBeta
    ? { ...object, apiVersion: object.apiVersion.replace(/beta\d$/, '') }
    : object
  return unknownFields(current, definitions as Json[]).filter(({ pointer }) => {
    const field = dotted(pointer)
    return !NEWER_FIELDS.has(`${object.kind} ${field}`) && !(isBeta && BETA_FIELD.test(field))
  })
}
