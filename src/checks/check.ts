import type { Need } from '../appliers/kind.ts'
import type { Outcome, SubjectFinding } from '../compare/entry.ts'
import type { ClusterState } from '../fleet/state.ts'
import type { Target } from '../targets/target.ts'

/** Looks at a finished cluster, and reports what the change brings about. */
export interface Check {
  /**
   * Asked while the cluster is expanded, and again after each need has been rendered.
   */
  needs?(state: ClusterState): Need[]
  /**
   * Refusals that are known before comparing, each with its `subject`. Each holds up the same
   * changes as a server's refusal.
   */
  foresee?(state: ClusterState, target: Target): Promise<SubjectFinding[]>
  /**
   * A finding with a `subject` is placed at that object, and with a `path` at that field's line.
   */
  run?(
    state: ClusterState,
    outcome: Outcome,
    target: Target,
  ): SubjectFinding[] | Promise<SubjectFinding[]>
}
