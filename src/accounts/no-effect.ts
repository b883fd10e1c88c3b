import type { ReadFile } from '../appliers/kind.ts'
import { documentsOf } from '../files/tree.ts'
import { type Applier, type ApplierPair, renderedBy } from '../fleet/applier.ts'
import type { Revisions } from '../git/revisions.ts'
import { placedDocumentsOf } from '../kustomize/locate-object.ts'
import { SIDES } from '../lib/sides.ts'
import { type Difference, diff } from '../manifest/field-diff.ts'
import { keysIn, valueAtPath } from '../manifest/field-path.ts'
import { isEqual, isMap, type Json, textAt, toJsonText } from '../manifest/json.ts'
import { type Leaf, placeDocuments } from '../manifest/positions.ts'
import { type Finding, warning } from '../plan/finding.ts'

// Lists that may be reordered or respelled, and metadata that never reaches a cluster.
const BOOKKEEPING = [
  'sops',
  'apiVersion',
  'resources',
  'bases',
  'components',
  'buildMetadata',
  'sortOptions',
]

function nameOf(document: Json): string {
  return [textAt(document, 'kind'), textAt(document, 'metadata', 'name')].join('/')
}

/** Whether an edit only writes down what was applied anyway, or puts a variable in its place. */
function isTidying(applier: Applier, document: Json, { path, after }: Difference): boolean {
  const built = renderedBy(applier).filter(({ object }) => nameOf(object) === nameOf(document))
  return (
    toJsonText(after ?? null).includes('${') ||
    built.some(({ object }) => isEqual(valueAtPath(object, path), after))
  )
}

/** The fields that the change edits or adds in the documents that the file keeps. */
function editedKeys(applier: Applier, path: string, { trees }: Revisions): string[] {
  const [before = [], after = []] = SIDES.map((side) => {
    const file = trees[side].files.get(path)
    return file ? documentsOf(file) : []
  })
  const former = new Map(before.map((document) => [nameOf(document), document]))
  return after
    .filter((document) => isMap(document) && former.has(nameOf(document)))
    .flatMap((document) =>
      diff(former.get(nameOf(document)), document).filter(
        (field) => !isTidying(applier, document, field),
      ),
    )
    .filter((field) => field.after !== undefined && !BOOKKEEPING.includes(String(field.path[0])))
    .flatMap((field) => keysIn(field.path).slice(-1))
}

/** The line of a patch, a kustomization or the applier's spec that sets one of these keys. */
function overridingLine(
  applier: Applier,
  path: string,
  keys: readonly string[],
): string | undefined {
  const sets = ({ pointer, text }: Leaf): boolean => {
    // A patch that is written as one quoted line is a single leaf.
    if (pointer.at(-1) === 'patch')
      return placeDocuments(text).some((document) => document.leaves().some(sets))
    return keys.some(
      (key) =>
        pointer.at(-1) === key ||
        pointer.at(-3) === key ||
        (pointer.at(-1) === 'path' && text.endsWith(`/${key}`)),
    )
  }
  const declared = applier.declaredAt()
  const inSpec = declared?.document
    ?.leaves()
    .find((leaf) => leaf.pointer.includes('patch') && sets(leaf))
  if (inSpec) return `${declared?.file}:${inSpec.line}`
  for (const { file, role } of applier.inputs.files) {
    if (file.repoPath === path || (role !== 'patch' && role !== 'kustomization')) continue
    const leaves = placedDocumentsOf(file).flatMap((document) => document.leaves())
    const leaf = leaves.find(
      (each) => (role === 'patch' || each.pointer.includes('patch')) && sets(each),
    )
    if (leaf) return `${file.repoPath}:${leaf.line}`
  }
  return undefined
}

/** Whether other inputs of the build change too, so that the edits may be meant to cancel out. */
function isRefactoring(
  { base, head }: ApplierPair,
  path: string,
  role: ReadFile['role'],
  changed: ReadonlySet<string>,
): boolean {
  if (!base || !head || !isEqual(base.object.spec, head.object.spec)) return true
  if (base.inputs.variables?.key !== head.inputs.variables?.key) return true
  return [...base.inputs.files, ...head.inputs.files].some(
    (other) =>
      other.file.repoPath !== path &&
      changed.has(other.file.repoPath ?? '') &&
      (role !== 'manifest' || other.role !== 'manifest'),
  )
}

/**
 * The warning for an edit to a file that is read, and that leaves the output as it is. An edit to
 * comments or formatting gets none.
 */
export function noEffectFinding(
  path: string,
  readers: readonly ApplierPair[],
  revisions: Revisions,
): Finding | undefined {
  const applier = readers.find(({ head }) => head)?.head
  const read = applier?.inputs.files.find(({ file }) => file.repoPath === path)
  if (!applier || !read) return undefined
  const source = { file: path }
  if (read.file.id !== revisions.trees.head.files.get(path)?.id) {
    const message = `The source of ${applier.name} is suspended, so Flux does not get this edit to ${path}.`
    return warning('held-up', message, { source, remedy: 'Resume the source.' })
  }
  const changed = new Set(revisions.changedPaths)
  if (
    read.role === 'other' ||
    readers.some((pair) => isRefactoring(pair, path, read.role, changed))
  )
    return undefined
  const keys = editedKeys(applier, path, revisions)
  if (keys.length === 0) return undefined
  const line = overridingLine(applier, path, keys)
  const why = line ? `, because the patch at ${line} sets that field again` : ''
  const remedy = line
    ? 'Edit that patch too.'
    : 'Check that it names an object that exists, and that nothing overrides it.'
  return warning('no-effect', `The edit to ${path} changes nothing that Flux applies${why}.`, {
    source,
    remedy,
  })
}
