/** Finds the line of a field in one YAML document, without reading all of its lines each time. */
import { best, groupBy } from '../lib/collections.ts'
import { indexBy } from '../lib/index-by.ts'
import { cached, once } from '../lib/memo.ts'
import { type FieldPath, keysIn } from '../manifest/field-path.ts'
import type { Pointer } from '../manifest/json.ts'
import type { Leaf, PlacedDocument } from '../manifest/positions.ts'

/** Of more candidates for a line than this, only the first are compared. */
export const MOST_CANDIDATES = 60

const indexes = new WeakMap<PlacedDocument, ReturnType<typeof createIndex>>()

function createIndex(document: PlacedDocument) {
  return {
    rows: once(() => document.text.split('\n')),
    byPointer: once(() => groupBy(document.leaves(), ({ pointer }) => pointer.join())),
    byText: once(() => groupBy(document.leaves(), ({ text }) => text)),
    byKey: once(() => indexBy(document.leaves(), ({ pointer }) => new Set(keysIn(pointer)))),
  }
}

const indexOf = (document: PlacedDocument) => cached(indexes, document, () => createIndex(document))

/** Whether the keys above a leaf include these, in a row. */
export const isUnderKeys = ({ pointer }: Leaf, keys: readonly string[]): boolean =>
  `.${keysIn(pointer).join('.')}.`.includes(`.${keys.join('.')}.`)

export function leavesUnder(document: PlacedDocument, keys: readonly string[]): Leaf[] {
  const candidates =
    indexOf(document)
      .byKey()
      .get(keys.at(-1) ?? '') ?? []
  return candidates.filter((leaf) => isUnderKeys(leaf, keys))
}

/** The line of the last of some keys. A map's key stands above the line of its first value. */
export function lineOfKeys(document: PlacedDocument, keys: readonly string[]): number | undefined {
  const [leaf] = leavesUnder(document, keys)
  if (!leaf) return undefined
  const rows = indexOf(document).rows()
  for (let line = leaf.line; line >= document.start; line--)
    if (rows[line - document.start]?.includes(`${keys.at(-1)}:`)) return line
  return leaf.line
}

function closestTo(path: FieldPath, leaves: readonly Leaf[], least: number): Leaf | undefined {
  const keys = keysIn(path)
  const keysInCommon = ({ pointer }: Leaf): number =>
    keysIn(pointer).filter((key) => keys.includes(key)).length
  return best(leaves.slice(0, MOST_CANDIDATES), keysInCommon, least)
}

/** The line that holds a field's value, under at least `least` of the field's keys. */
export function lineOfValue(
  document: PlacedDocument,
  path: FieldPath,
  value: string,
  least: number,
): number | undefined {
  const { byPointer, byText } = indexOf(document)
  const [inPlace] = byPointer().get(path.join()) ?? []
  if (inPlace?.text === value) return inPlace.line
  return closestTo(path, byText().get(value) ?? [], least)?.line
}

/** The line that holds a part of a field's value. */
export function lineOfPart(
  document: PlacedDocument,
  path: FieldPath,
  part: string,
): number | undefined {
  const holding = document.leaves().filter(({ text }) => text.includes(part))
  return closestTo(path, holding, 0)?.line
}

/** The line of the first value at or below a place. */
export function lineUnder(document: PlacedDocument, place: Pointer): number | undefined {
  const candidates = indexOf(document)
    .byKey()
    .get(keysIn(place).at(-1) ?? '')
  return candidates?.find(({ pointer }) => place.every((step, index) => pointer[index] === step))
    ?.line
}
