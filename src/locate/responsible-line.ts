import { posix } from 'node:path'
import { ancestorsOf, isYamlPath, joinInside, parentOf } from '../files/tree.ts'
import type { ApplierPair } from '../fleet/applier.ts'
import { locateApplied } from '../fleet/applier.ts'
import type { Declared } from '../fleet/state.ts'
import type { Revisions } from '../git/revisions.ts'
import { type Located, placedDocumentsOf, toSource } from '../kustomize/locate-object.ts'
import { best, groupBy, isDefined } from '../lib/collections.ts'
import { cached } from '../lib/memo.ts'
import type { Side, Sides } from '../lib/sides.ts'
import type { Difference } from '../manifest/field-diff.ts'
import { type FieldPath, keysIn } from '../manifest/field-path.ts'
import { type Json, scalarsOf, textAt } from '../manifest/json.ts'
import type { Leaf, PlacedDocument } from '../manifest/positions.ts'
import type { SourceLocation } from '../plan/plan.ts'

/** A line that one revision has and the other lacks. */
interface EditedLine {
  file: string
  side: Side
  leaf: Leaf
  document: PlacedDocument
}

const ENOUGH = 3
const FEW_EDITS = 60

function editsBetween(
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

const toLocation = ({ file, leaf, side }: EditedLine): SourceLocation => ({
  file,
  line: leaf.line,
  side: side === 'base' ? 'base' : undefined,
})

function likelihood({ leaf, side, document }: EditedLine, field: Difference, name: string): number {
  const keys = keysIn(field.path)
  const value: Json | undefined = side === 'head' ? field.after : field.before
  const texts = scalarsOf(value).map(String)
  const own = keysIn(leaf.pointer)
  const byValue =
    leaf.text === ''
      ? 0
      : texts.includes(leaf.text)
        ? 3
        : texts.some((text) => leaf.text.length > 1 && text.includes(leaf.text))
          ? 2
          : 0
  const last = keys.at(-1) ?? ''
  const byKey = own.join('.').includes(keys.join('.'))
    ? 4
    : own.includes(last) || leaf.text.endsWith(`/${last}`)
      ? 2
      : 0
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

/** Of many edits, only a few that share the field's key or value, so that the time grows with their number alone. */
function candidatesFor(
  { path, before, after }: Difference,
  edits: readonly EditedLine[],
): readonly EditedLine[] {
  if (edits.length <= FEW_EDITS) return edits
  const [byKey, byText] = cached(indexes, edits, () => [
    groupBy(edits, ({ leaf }) => keysIn(leaf.pointer).at(-1) ?? ''),
    groupBy(edits, ({ leaf }) => leaf.text),
  ])
  const texts = [after, before].flatMap((value) => scalarsOf(value).slice(0, 3)).map(String)
  const groups = [byKey?.get(keysIn(path).at(-1) ?? ''), ...texts.map((text) => byText?.get(text))]
  return groups.flatMap((group) => group?.slice(0, FEW_EDITS) ?? [])
}

/** Finds the line that is responsible for a change: in the object's own file, or in a patch, a kustomization or a variable. */
export class ResponsibleLines {
  readonly #revisions: Revisions
  readonly #changed: Set<string>
  readonly #ofFiles = new Map<string, EditedLine[]>()
  readonly #ofPairs = new WeakMap<ApplierPair, EditedLine[]>()

  constructor(revisions: Revisions) {
    this.#revisions = revisions
    this.#changed = new Set(revisions.changedPaths)
  }

  #editsIn(path: string): EditedLine[] {
    const documents = (side: Side): PlacedDocument[] => {
      const file = this.#revisions.trees[side].files.get(path)
      return file ? placedDocumentsOf(file) : []
    }
    return cached(this.#ofFiles, path, () =>
      editsBetween(
        { base: path, head: path },
        { base: documents('base'), head: documents('head') },
      ),
    )
  }

  /** The edits, outside plain resource files, that can reach a Kustomization's objects. */
  #indirectEdits(pair: ApplierPair): EditedLine[] {
    return cached(this.#ofPairs, pair, () => {
      const appliers = [pair.head, pair.base].filter(isDefined)
      const own = appliers.flatMap(({ inputs }) =>
        inputs.files.flatMap(
          ({ role, file }) =>
            ((role === 'patch' || role === 'kustomization') && file.repoPath) || [],
        ),
      )
      const declaring = appliers.flatMap((applier) => applier.declaredAt()?.file ?? [])
      const hasNewVariables =
        appliers.length === 2 &&
        pair.base?.inputs.variables?.key !== pair.head?.inputs.variables?.key
      const variables = hasNewVariables
        ? this.#revisions.changedPaths.filter(isYamlPath).slice(0, 50)
        : []
      return [...new Set([...own, ...declaring, ...variables])]
        .filter((path) => this.#changed.has(path))
        .flatMap((path) => this.#editsIn(path))
    })
  }

  #directEdits(base: Located | undefined, head: Located | undefined): EditedLine[] {
    if (![base, head].some((located) => located && this.#changed.has(located.file))) return []
    const documentsOf = (located: Located | undefined): PlacedDocument[] =>
      located?.document ? [located.document] : []
    return editsBetween(
      { base: base?.file, head: head?.file },
      { base: documentsOf(base), head: documentsOf(head) },
    )
  }

  ofFields(
    pair: ApplierPair,
    base: Declared | undefined,
    head: Declared,
  ): (field: Difference) => SourceLocation | undefined {
    const direct = this.#directEdits(
      base && locateApplied(base.applier, base.applied),
      locateApplied(head.applier, head.applied),
    )
    const indirect = this.#indirectEdits(pair)
    return (field) => {
      const score = (edit: EditedLine): number => likelihood(edit, field, head.object.metadata.name)
      const edit = best(
        [...candidatesFor(field, direct), ...candidatesFor(field, indirect)],
        score,
        ENOUGH,
      )
      return edit && toLocation(edit)
    }
  }

  /** Where a field is written, or failing that the object. */
  ofPath(
    pair: ApplierPair,
    declared: Declared,
    path: FieldPath | undefined,
  ): SourceLocation | undefined {
    const located = locateApplied(declared.applier, declared.applied)
    if (!path || !located) return toSource(located)
    const wanted = `${keysIn(path).join('.')}.`
    const isAt = ({ pointer }: Leaf): boolean =>
      `.${keysIn(pointer).join('.')}.`.includes(`.${wanted}`)
    const patched = this.#indirectEdits(pair).find(
      ({ side, leaf }) => side === 'head' && isAt(leaf),
    )
    const edited = this.#changed.has(located.file)
      ? this.#editsIn(located.file).find(
          ({ side, leaf, document }) =>
            side === 'head' && document === located.document && isAt(leaf),
        )
      : undefined
    const line = (edited?.leaf ?? (patched ? undefined : located.document?.leaves().find(isAt)))
      ?.line
    return line ? { file: located.file, line } : patched ? toLocation(patched) : toSource(located)
  }

  /** For an object whose own file stays: the entry that no longer lists it. */
  ofRemoval(pair: ApplierPair | undefined, file: string): SourceLocation | undefined {
    if (!pair || this.#changed.has(file)) return undefined
    const listed = new Set([file, ...ancestorsOf(file)])
    const edits = this.#indirectEdits(pair).filter(({ side }) => side === 'base')
    const edit =
      edits.find(
        (candidate) =>
          listed.has(joinInside(parentOf(candidate.file), candidate.leaf.text)) ||
          candidate.leaf.text.endsWith(posix.basename(file)),
      ) ?? edits[0]
    return edit && toLocation(edit)
  }
}
