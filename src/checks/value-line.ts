import { isYamlPath } from '../files/tree.ts'
import type { Applier } from '../fleet/applier.ts'
import { placedDocumentsOf } from '../kustomize/locate-object.ts'
import { lineOfKeys } from '../locate/leaves.ts'
import type { SourceLocation } from '../plan/plan.ts'

/**
 * The line of a field of an applier's spec, such as `spec.values.x`. It is in the applier's own
 * declaration, or else in a patch or a file of values that its parent reads and the change edits.
 */
export function lineOfValue(
  applier: Applier,
  keys: readonly string[],
  changedPaths: readonly string[],
): SourceLocation | undefined {
  const declared = applier.declaredAt()
  const inline = declared?.document && lineOfKeys(declared.document, keys)
  const own = declared && inline ? { file: declared.file, line: inline } : undefined
  if (own && changedPaths.includes(own.file)) return own
  // A file of values starts below `spec.values`.
  const innerKeys = keys.slice(2)
  for (const { file } of applier.parent?.inputs.files ?? []) {
    const { repoPath = '' } = file
    if (!isYamlPath(repoPath) || !changedPaths.includes(repoPath)) continue
    const line = placedDocumentsOf(file)
      .map((document) => lineOfKeys(document, innerKeys))
      .find(Boolean)
    if (line) return { file: repoPath, line }
  }
  return own
}
