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
import { type KubeObject, versionOf } from '../manifest/object.ts'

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

export const dotted = (pointer: Pointer): string =>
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

/** The fields that a definition lacks. Empty if the definition lacks the object's version. */
export function unknownFields(object: KubeObject, definition: Json | undefined): UnknownField[] {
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
