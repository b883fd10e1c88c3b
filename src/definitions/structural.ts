import {
  at,
  child,
  entriesOf,
  isMap,
  type Json,
  type JsonMap,
  listAt,
  mapAt,
  withValue,
} from '../manifest/json.ts'
import type { KubeObject } from '../manifest/object.ts'

const PRESERVES = 'x-kubernetes-preserve-unknown-fields'
const INT_OR_STRING = 'x-kubernetes-int-or-string'
const KEPT_KEYWORD =
  /^(type|required|enum|pattern|default|nullable|(min|max)(imum|Length|Items|Properties)|x-kubernetes-.*)$/

/** Applies a function to the schemas directly inside a schema. */
function mapInner(schema: JsonMap, convert: (inner: JsonMap) => JsonMap): JsonMap {
  const entries = entriesOf(schema).map(([keyword, value]): [string, Json] => {
    if (!isMap(value)) return [keyword, value]
    if (keyword === 'items' || keyword === 'additionalProperties') return [keyword, convert(value)]
    if (keyword !== 'properties') return [keyword, value]
    const fields = entriesOf(value).map(([name, field]) => [name, convert(mapAt(field))])
    return [keyword, Object.fromEntries(fields)]
  })
  return Object.fromEntries(entries)
}

const undescribed = ({ description: _, ...schema }: JsonMap): JsonMap =>
  mapInner(schema, undescribed)

/** Descriptions are most of a definition's size, and play no part in validation. */
export function withoutDescriptions(definition: KubeObject): KubeObject {
  const pointer = ['schema', 'openAPIV3Schema']
  const versions = listAt(definition, 'spec', 'versions').map((version) => {
    const schema = at(version, ...pointer)
    return isMap(schema) ? withValue(version, pointer, undescribed(schema)) : version
  })
  return withValue(definition, ['spec', 'versions'], versions)
}

function typesOf(schema: JsonMap): string[] {
  const alternatives = schema.type ? [schema] : [schema.oneOf ?? [], schema.anyOf ?? []].flat()
  return [...new Set(alternatives.flatMap((each) => child(each, 'type') ?? []).map(String))]
}

/**
 * Turns a JSON Schema from a catalog back into the structural schema that a definition needs.
 * Whatever has no structural form accepts any value.
 */
export function toStructural(schema: JsonMap): JsonMap {
  const allTypes = typesOf(schema)
  const types = allTypes.filter((type) => type !== 'null')
  if (schema[INT_OR_STRING] || types.toSorted().join() === 'integer,string')
    return { [INT_OR_STRING]: true }
  const [type] = types
  if (type === undefined || types.length > 1) return { [PRESERVES]: true }

  const kept: JsonMap = {
    ...Object.fromEntries(entriesOf(schema).filter(([keyword]) => KEPT_KEYWORD.test(keyword))),
    type,
    ...(allTypes.includes('null') && { nullable: true }),
  }
  const { properties, additionalProperties, items } = schema
  if (type === 'array') return { ...kept, items: toStructural(mapAt(items)) }
  if (type !== 'object') return kept
  if (Object.keys(mapAt(properties)).length > 0) {
    const open = additionalProperties ? { [PRESERVES]: true } : {}
    return mapInner({ ...kept, ...open, properties }, toStructural)
  }
  return isMap(additionalProperties)
    ? mapInner({ ...kept, additionalProperties }, toStructural)
    : { ...kept, [PRESERVES]: true }
}
