import { type TreeFile, textOf } from '../files/tree.ts'
import { best, groupBy } from '../lib/collections.ts'
import { cached } from '../lib/memo.ts'
import { textAt } from '../manifest/json.ts'
import { flattenLists, type KubeObject, namespaceOf } from '../manifest/object.ts'
import { type PlacedDocument, placeDocuments } from '../manifest/positions.ts'
import type { SourceLocation } from '../plan/plan.ts'

export interface Located {
  file: string
  line: number
  document?: PlacedDocument | undefined
}

const placed = new WeakMap<TreeFile, PlacedDocument[]>()
const declarations = new WeakMap<
  TreeFile,
  Record<'byKind' | 'byName', Map<string | undefined, WrittenObject[]>>
>()

interface WrittenObject {
  kind: string | undefined
  name: string
  namespace: string | undefined
  document: PlacedDocument
}

export function placedDocumentsOf(file: TreeFile): PlacedDocument[] {
  return cached(placed, file, () => placeDocuments(textOf(file)))
}

/**
 * A file's documents of the object's name, or else of its kind. The index keeps this linear.
 */
function candidatesIn(file: TreeFile, object: KubeObject): WrittenObject[] {
  const { byKind, byName } = cached(declarations, file, () => {
    const all = placedDocumentsOf(file).flatMap((document) =>
      flattenLists([document.value()]).map((item) => ({
        kind: textAt(item, 'kind'),
        name: textAt(item, 'metadata', 'name') ?? '',
        namespace: namespaceOf(item),
        document,
      })),
    )
    return {
      byKind: groupBy(all, ({ kind }) => kind),
      byName: groupBy(all, ({ kind, name }) => `${kind}/${name}`),
    }
  })
  return byName.get(`${object.kind}/${object.metadata.name}`) ?? byKind.get(object.kind) ?? []
}

/** A build may have added a prefix, a hash or a namespace, so the closest name wins. */
function likeness(
  { name, namespace }: Pick<WrittenObject, 'name' | 'namespace'>,
  object: KubeObject,
): number {
  const own = object.metadata.name
  const fixedParts = name.split(/\$\{[^}]*\}/)
  const byName =
    name === own
      ? 1000
      : fixedParts.every((part) => own.includes(part))
        ? 2 + 2 * fixedParts.join('').length
        : 0
  return byName + Number(namespace === namespaceOf(object))
}

/** Where a file declares an object, or holds the generator that makes it. */
export function locateObject(file: TreeFile | undefined, object: KubeObject): Located | undefined {
  if (!file?.repoPath) return undefined
  const document = best(candidatesIn(file, object), (declaration) =>
    likeness(declaration, object),
  )?.document
  if (document) return { file: file.repoPath, line: document.line, document }
  const section = object.kind === 'Secret' ? 'secretGenerator' : 'configMapGenerator'
  const [first] = placedDocumentsOf(file)
  const generators =
    first?.leaves().filter(({ pointer }) => pointer[0] === section && pointer[2] === 'name') ?? []
  return {
    file: file.repoPath,
    line:
      best(generators, ({ text }) => likeness({ name: text, namespace: undefined }, object))
        ?.line ??
      first?.line ??
      1,
  }
}

/** The object's own line, or with a hint the first line of its document that contains it. */
export function toSource(located: Located | undefined, hint?: string): SourceLocation | undefined {
  if (!located) return undefined
  const { file, line, document } = located
  const offset =
    hint === undefined || !document
      ? -1
      : document.text.split('\n').findIndex((text) => text.includes(hint))
  return { file, line: document && offset >= 0 ? document.start + offset : line }
}
