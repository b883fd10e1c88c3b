import { type SubjectFinding, subjectOf } from '../compare/entry.ts'
import type { ClusterState, Declared } from '../fleet/state.ts'
import { linesOf } from '../locate/responsible-line.ts'
import type { FieldPath } from '../manifest/field-path.ts'
import type { Finding } from '../plan/finding.ts'

/**
 * Puts a finding at an object of the head: at a field's line, or at the line that holds `part` of
 * a value.
 */
export function placedAt(
  state: ClusterState,
  declared: Declared,
  finding: Finding,
  path?: FieldPath,
  part?: string,
): SubjectFinding {
  const pair = state.appliers.get(declared.applier.key)
  const source =
    finding.source ??
    (pair && path && linesOf(state.workspace.revisions).ofPath(pair, declared, path, part))
  const subject = subjectOf(pair, undefined, declared)
  return { ...finding, subject, path: path?.length ? path : undefined, source }
}
