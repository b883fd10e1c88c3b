/** The lines that a change edits, and which of them explains a changed field. */
import { best, groupBy } from '../lib/collections.ts'
import { cached } from '../lib/memo.ts'
import type { Side, Sides } from '../lib/sides.ts'
import type { Difference } from '../manifest/field-diff.ts'
import { keysIn } from '../manifest/field-path.ts'
import { type Json, scalarsOf, textAt } from '../manifest/json.ts'
import type { Leaf, PlacedDocument } from '../manifest/positions.ts'
import type { SourceLocation } from '../plan/plan.ts'
import { MOST_CANDIDATES } from './leaves.ts'

/** A line that one revision has and the other lacks. */
export interface EditedLine {
  file: string
  side: Side
  leaf: Leaf
  document: PlacedDocument
}

/** The least score of a line that counts as a field's cause. */
const ENOUGH = 3

export function editsBetween(
  file: Sides<string | undefined>,
  documents: Sides<PlacedDocument[]>,
): EditedLine[] {
  const signature = ({ pointer, text }: Leaf): string => `${keysIn(pointer).join('.')}=${text}`
  const onlyIn = (side: Side, other: Side): EditedLine[] => {
    const differing = (own: Side, rest: Side): PlacedDocument[] => {
      const texts = new Set(documents[rest].map(({ text }) => text))
      return documents[own].filter(({ text }) => !texts.has(text))
    }
    const unmatched = new Map<string, number>()
    for (const leaf of differing(other, side).flatMap((document) => document.leaves()))
      unmatched.set(signature(leaf), (unmatched.get(signature(leaf)) ?? 0) + 1)
    // Lines that repeat, such as `value: "true"`, are told apart by their exact place first.
    const exact = new Set(
      differing(other, side).flatMap((document) =>
        document.leaves().map((leaf) => leaf.pointer.join() + leaf.text),
      ),
    )
    const leaves = differing(side, other).flatMap((document) =>
      document.leaves().map((leaf) => ({ file: file[side] ?? '', side, leaf, document })),
    )
    const isExact = ({ leaf }: EditedLine): boolean => exact.has(leaf.pointer.join() + leaf.text)
    return [...leaves.filter(isExact), ...leaves.filter((edit) => !isExact(edit))].filter(
      ({ leaf }) => {
        const left = unmatched.get(signature(leaf)) ?? 0
        unmatched.set(signature(leaf), left - 1)
        return left <= 0
      },
    )
  }
  return [...onlyIn('head', 'base'), ...onlyIn('base', 'head')]
}

export const toLocation = ({ file, leaf, side }: EditedLine): SourceLocation => ({
  file,
  line: leaf.line,
  side: side === 'base' ? 'base' : undefined,
})

function scoreOfValue(written: string, values: readonly string[]): number {
  if (written !== '' && values.includes(written)) return 3
  return written.length > 1 && values.some((value) => value.includes(written)) ? 2 : 0
}

function scoreOfKeys({ pointer, text }: Leaf, keys: readonly string[]): number {
  const own = keysIn(pointer)
  const last = keys.at(-1) ?? ''
  if (own.join('.').includes(keys.join('.'))) return 4
  // A JSON patch spells the field in its `path`.
  return own.includes(last) || text.endsWith(`/${last}`) ? 2 : 0
}

function likelihood({ leaf, side, document }: EditedLine, field: Difference, name: string): number {
  const keys = keysIn(field.path)
  const value: Json | undefined = side === 'head' ? field.after : field.before
  const texts = scalarsOf(value).map(String)
  const byValue = scoreOfValue(leaf.text, texts)
  const byKey = scoreOfKeys(leaf, keys)
  const about = textAt(document.value(), 'metadata', 'name')
  const sideFits = (side === 'head') === (field.after !== undefined)
  return (
    byValue +
    byKey +
    (byValue + byKey > 0 && sideFits ? 1 : -2) +
    (about && name.includes(about) ? 0.5 : 0)
  )
}

const indexes = new WeakMap<readonly EditedLine[], Map<string, EditedLine[]>[]>()

/** Of many edits, only a few that share the field's key or value, to keep the time linear. */
function candidatesFor(
  { path, before, after }: Difference,
  edits: readonly EditedLine[],
): readonly EditedLine[] {
  if (edits.length <= MOST_CANDIDATES) return edits
  const [byKey, byText] = cached(indexes, edits, () => [
    groupBy(edits, ({ leaf }) => keysIn(leaf.pointer).at(-1) ?? ''),
    groupBy(edits, ({ leaf }) => leaf.text),
  ])
  const texts = [after, before].flatMap((value) => scalarsOf(value).slice(0, 3)).map(String)
  const groups = [byKey?.get(keysIn(path).at(-1) ?? ''), ...texts.map((text) => byText?.get(text))]
  return groups.flatMap((group) => group?.slice(0, MOST_CANDIDATES) ?? [])
}

/** The edit that most likely brings about a changed field of the object of this name. */
export function causeAmong(
  groups: readonly (readonly EditedLine[])[],
  field: Difference,
  name: string,
): EditedLine | undefined {
  const candidates = groups.flatMap((edits) => candidatesFor(field, edits))
  return best(candidates, (edit) => likelihood(edit, field, name), ENOUGH)
}
