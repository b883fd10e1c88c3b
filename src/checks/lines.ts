import { type SubjectFinding, subjectOf } from '../compare/entry.ts'
import { readableText } from '../files/readable-text.ts'
import { type Applier, locateApplied } from '../fleet/applier.ts'
import type { ClusterState, Declared } from '../fleet/state.ts'
import { toSource } from '../kustomize/locate-object.ts'
import { best } from '../lib/collections.ts'
import { SIDES } from '../lib/sides.ts'
import { type FieldPath, keysIn, valueAtPath } from '../manifest/field-path.ts'
import type { Leaf, PlacedDocument } from '../manifest/positions.ts'
import type { Finding } from '../plan/finding.ts'
import type { SourceLocation } from '../plan/plan.ts'

/** The line of the last of some keys. A map's key stands above the line of its first value. */
export function lineOfKeys(document: PlacedDocument, keys: readonly string[]): number | undefined {
  const leaf = document
    .leaves()
    .find(({ pointer }) => `.${keysIn(pointer).join('.')}.`.includes(`.${keys.join('.')}.`))
  if (!leaf) return undefined
  const upwards = document.text
    .split('\n')
    .slice(0, leaf.line - document.start + 1)
    .reverse()
  return (
    leaf.line -
    Math.max(
      0,
      upwards.findIndex((line) => line.includes(`${keys.at(-1)}:`)),
    )
  )
}

/** Where the object's own declaration, or its release, has the field as it is applied. A patch may have set it instead. */
function declaredLine(
  { applier, applied, object }: Declared,
  path: FieldPath,
  part?: string,
): SourceLocation | undefined {
  const { file, document } = locateApplied(applier, applied) ?? {}
  if (!file || !document) return undefined
  const keys = keysIn(path)
  const value = valueAtPath(object, path)
  const holdsValue = ({ text }: Leaf): boolean =>
    part === undefined ? text === String(value) : text.includes(part)
  const keysInCommon = ({ pointer }: Leaf): number =>
    keysIn(pointer).filter((key) => keys.includes(key)).length
  const line =
    part === undefined && typeof value === 'object'
      ? applied.locate && lineOfKeys(document, keys)
      : best(
          document.leaves().filter(holdsValue),
          keysInCommon,
          applied.locate && part === undefined ? keys.length : 0,
        )?.line
  return line ? { file, line } : undefined
}

/** A line that the change adds to a kustomization, a patch, a generator's file or the applier's spec, if one matches. */
function addedLine(
  { workspace: { revisions } }: ClusterState,
  applier: Applier,
  matches: (line: string) => boolean,
): SourceLocation | undefined {
  const shaping = applier.inputs.files.flatMap(({ file, role }) =>
    role === 'manifest' ? [] : file.repoPath,
  )
  const candidates = new Set([...shaping, applier.declaredAt()?.file])
  for (const path of revisions.changedPaths.filter((each) => candidates.has(each))) {
    const [before = [], after = []] = SIDES.map((side) => {
      const file = revisions.trees[side].files.get(path)
      return file ? readableText(file).split('\n') : []
    })
    const index = after.findIndex((line) => matches(line) && !before.includes(line))
    if (index >= 0) return { file: path, line: index + 1 }
  }
  return undefined
}

/** For a value that the object's own declaration does not hold. */
function indirectLine(
  state: ClusterState,
  declared: Declared,
  path: FieldPath,
  part?: string,
): SourceLocation | undefined {
  const value = valueAtPath(declared.object, path)
  if (part !== undefined) return addedLine(state, declared.applier, (line) => line.includes(part))
  if (typeof value !== 'string') return undefined
  return addedLine(state, declared.applier, (line) => line.split(/[\s"',{}]+/).includes(value))
}

/** Puts a finding at an object of the head: at a field's line, or at the line that holds `part` of a value. */
export function placedAt(
  state: ClusterState,
  declared: Declared,
  finding: Finding,
  path?: FieldPath,
  part?: string,
): SubjectFinding {
  const subject = subjectOf(state.appliers.get(declared.applier.key), undefined, declared)
  const source =
    finding.source ??
    (path && (declaredLine(declared, path, part) ?? indirectLine(state, declared, path, part)))
  return { ...finding, subject, path: path?.length ? path : undefined, source }
}

/** Where the base declares an object that goes, if the change edits that file. Only such a line can get a review comment. */
export function removedLine(
  { workspace }: ClusterState,
  { applier, applied, object }: Declared,
): SourceLocation | undefined {
  const source = toSource(locateApplied(applier, applied), `name: ${object.metadata.name}`)
  return source && workspace.revisions.changedPaths.includes(source.file)
    ? { ...source, side: 'base' }
    : undefined
}
