import type { Difference } from '../manifest/field-diff.ts'
import { overlaps, toFieldPath } from '../manifest/field-path.ts'
import {
  at,
  type Json,
  type JsonMap,
  type Pointer,
  parsePointer,
  textsAt,
  withValue,
} from '../manifest/json.ts'
import type { KubeObject } from '../manifest/object.ts'
import { matchesSelector, SelectorError } from '../manifest/selector.ts'
import { failed } from '../plan/finding.ts'

/** The places in an object that rules shaped like `spec.ignore` name. */
export function ignoredPointers(rules: readonly Json[], object: KubeObject): Pointer[] {
  try {
    return rules
      .filter((rule) => matchesSelector(at(rule, 'target'), object))
      .flatMap((rule) => textsAt(rule, 'paths').map(parsePointer))
  } catch (error) {
    throw error instanceof SelectorError
      ? failed('invalid-manifest', `An ignore rule is invalid: ${error.message}.`, {
          remedy: 'Fix its target.',
        })
      : error
  }
}

export function withoutPointers(view: JsonMap, pointers: readonly Pointer[]): JsonMap {
  return pointers.reduce((result, pointer) => withValue(result, pointer, undefined) ?? {}, view)
}

export function isCovered(
  { path }: Difference,
  pointers: readonly Pointer[],
  objects: readonly KubeObject[],
): boolean {
  return pointers.some((pointer) => {
    const indexed = pointer.map((step) => (/^\d+$/.test(String(step)) ? Number(step) : step))
    return (
      pointer.length <= path.length &&
      [pointer, indexed, ...objects.map((object) => toFieldPath(object, indexed))].some(
        (candidate) => overlaps(candidate, path),
      )
    )
  })
}
