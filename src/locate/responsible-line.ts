import { posix } from 'node:path'
import { readableText } from '../files/readable-text.ts'
import { ancestorsOf, isYamlPath, joinInside, parentOf } from '../files/tree.ts'
import { type Applier, type ApplierPair, locateApplied } from '../fleet/applier.ts'
import type { Declared } from '../fleet/state.ts'
import type { Revisions } from '../git/revisions.ts'
import { type Located, placedDocumentsOf, toSource } from '../kustomize/locate-object.ts'
import { groupBy, isDefined } from '../lib/collections.ts'
import { indexBy } from '../lib/index-by.ts'
import { cached } from '../lib/memo.ts'
import { bothSides, type Side } from '../lib/sides.ts'
import type { Difference } from '../manifest/field-diff.ts'
import { type FieldPath, keysIn, valueAtPath } from '../manifest/field-path.ts'
import type { PlacedDocument } from '../manifest/positions.ts'
import type { SourceLocation } from '../plan/plan.ts'
import { causeAmong, type EditedLine, editsBetween, toLocation } from './edited-lines.ts'
import { isUnderKeys, leavesUnder, lineOfKeys, lineOfPart, lineOfValue } from './leaves.ts'

type MaybeDocument = PlacedDocument | undefined

/** The lines of a file's text that the base lacks. The file need not be YAML. */
interface AddedRows {
  all: { text: string; line: number }[]
  byWord: Map<string, { line: number }[]>
}

/** These keys belong to an applier's own manifest, and say nothing about what it renders. */
const OWN_KEYS = /^(metadata|spec|values|template)$/

/** Charts usually take a field from values that end in the same keys, such as `env`. */
function inValues(
  { file, document }: Located,
  { object }: Declared,
  path: FieldPath,
): SourceLocation | undefined {
  const keys = keysIn(path)
  const value = valueAtPath(object, path)
  // The last key of a scalar, such as `name`, is too common to tell anything alone.
  const least = value === undefined || typeof value === 'object' ? 1 : 2
  const line = keys
    .map((_, start) => keys.slice(start))
    .filter((ending) => ending.length >= least && !OWN_KEYS.test(ending[0] ?? ''))
    .map((ending) => document && lineOfKeys(document, ending))
    .find(isDefined)
  return line ? { file, line } : undefined
}

/**
 * Finds the line that is responsible for a change or a finding: in the object's own file, or in a
 * patch, a kustomization, a variable or a release's values.
 */
export class ResponsibleLines {
  readonly #revisions: Revisions
  readonly #changed: Set<string>
  readonly #ofFiles = new Map<string, EditedLine[]>()
  readonly #ofDocuments = new Map<MaybeDocument, Map<MaybeDocument, EditedLine[]>>()
  readonly #addedRows = new Map<string, AddedRows>()
  readonly #editsByDocument = new Map<string, Map<PlacedDocument, EditedLine[]>>()
  readonly #shapingFiles = new WeakMap<Applier, string[]>()
  readonly #patchedKeys = new WeakMap<ApplierPair, Map<string, EditedLine | undefined>>()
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
    // One document, such as a ResourceSet, may be the origin of thousands of objects.
    const byHead = cached(this.#ofDocuments, base?.document, () => new Map())
    return cached(byHead, head?.document, () =>
      editsBetween(
        { base: base?.file, head: head?.file },
        { base: documentsOf(base), head: documentsOf(head) },
      ),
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
      const edit = causeAmong([direct, indirect], field, head.object.metadata.name)
      return edit && toLocation(edit)
    }
  }

  #rowsAddedTo(path: string): AddedRows {
    return cached(this.#addedRows, path, () => {
      const { base, head } = bothSides((side) =>
        readableText(this.#revisions.trees[side].files.get(path)).split('\n'),
      )
      const former = new Set(base)
      const all = head.flatMap((text, index) => (former.has(text) ? [] : { text, line: index + 1 }))
      return { all, byWord: indexBy(all, ({ text }) => text.split(/[\s"',{}]+/)) }
    })
  }

  /** A line that the change adds to a kustomization, a patch, a generator's file or the spec. */
  #addedLine(
    applier: Applier,
    choose: (rows: AddedRows) => { line: number } | undefined,
  ): SourceLocation | undefined {
    const shaping = cached(this.#shapingFiles, applier, () => {
      const files = applier.inputs.files.filter(({ role }) => role !== 'manifest')
      const paths = [...files.map(({ file }) => file.repoPath), applier.declaredAt()?.file]
      return paths.filter(isDefined).filter((path) => this.#changed.has(path))
    })
    for (const file of shaping) {
      const row = choose(this.#rowsAddedTo(file))
      if (row) return { file, line: row.line }
    }
    return undefined
  }

  /** The line that holds a field's value, or the given part of that value. */
  #ofValue(
    { applier, applied, object }: Declared,
    { file, document }: Located,
    path: FieldPath,
    part: string | undefined,
  ): SourceLocation | undefined {
    if (part !== undefined) {
      const line = document && lineOfPart(document, path, part)
      if (line) return { file, line }
      return this.#addedLine(applier, ({ all }) => all.find(({ text }) => text.includes(part)))
    }
    const value = valueAtPath(object, path)
    if (value === undefined || typeof value === 'object') return undefined
    // A manifest has the field under all of its keys, while a chart's values may use any.
    const least = applied.locate ? keysIn(path).length : 0
    const line = document && lineOfValue(document, path, String(value), least)
    if (line) return { file, line }
    if (typeof value !== 'string') return undefined
    return this.#addedLine(applier, ({ byWord }) => byWord.get(value)?.[0])
  }

  /** The line of a field's keys in the object's manifest, or in an edited patch. */
  #ofKeys(pair: ApplierPair, located: Located, keys: string[]): SourceLocation | undefined {
    const { file, document } = located
    const patches = this.#indirectEdits(pair)
    const known = cached(this.#patchedKeys, pair, () => new Map<string, EditedLine | undefined>())
    const patched = cached(known, keys.join('.'), () =>
      patches.find(({ side, leaf }) => side === 'head' && isUnderKeys(leaf, keys)),
    )
    const byDocument = cached(this.#editsByDocument, file, () =>
      groupBy(this.#changed.has(file) ? this.#editsIn(file) : [], (edit) => edit.document),
    )
    const edits =
      (document && byDocument.get(document)?.filter(({ leaf }) => isUnderKeys(leaf, keys))) ?? []
    const [edited] = edits
    // A field whose values are all new is placed at its key, since the key may be the mistake.
    if (document && edited && edits.length < leavesUnder(document, keys).length)
      return { file, line: edited.leaf.line }
    if (patched && !edited) return toLocation(patched)
    const line = document && lineOfKeys(document, keys)
    return line ? { file, line } : undefined
  }

  /**
   * Where a field is written, or failing that the object. `part` is a part of the field's value.
   */
  ofPath(
    pair: ApplierPair,
    declared: Declared,
    path: FieldPath | undefined,
    part?: string,
  ): SourceLocation | undefined {
    const located = locateApplied(declared.applier, declared.applied)
    if (!path || !located) return toSource(located)
    const byValue = this.#ofValue(declared, located, path, part)
    if (byValue) return byValue
    const byKeys = declared.applied.locate
      ? this.#ofKeys(pair, located, keysIn(path))
      : inValues(located, declared, path)
    return byKeys ?? toSource(located)
  }

  /** Where the base declares an object that goes. Only an edited file can get a review comment. */
  ofRemoved({ applier, applied, object }: Declared): SourceLocation | undefined {
    const source = toSource(locateApplied(applier, applied), `name: ${object.metadata.name}`)
    return source && this.#changed.has(source.file) ? { ...source, side: 'base' } : undefined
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

const finders = new WeakMap<Revisions, ResponsibleLines>()

/** The finder that all parts of a run share. */
export const linesOf = (revisions: Revisions): ResponsibleLines =>
  cached(finders, revisions, () => new ResponsibleLines(revisions))
