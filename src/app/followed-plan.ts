import { latestOf } from '../fleet/applier.ts'
import type { FollowedState } from '../fleet/follow-refs.ts'
import { waitsForReleaseIn } from '../fleet/later.ts'
import type { Draft, DraftChange } from '../plan/draft.ts'
import type { ClusterSummary } from '../plan/plan.ts'
import type { FoundRoots } from '../roots/providers/provider.ts'
import { changeForTenant, findingsForTenant, readsCheckout } from './tenant-view.ts'

/** How a cluster follows the repository, as the plan and `list` show it. */
export function followsOf({
  following,
  workspace,
}: FollowedState): Pick<ClusterSummary, 'follows' | 'reached'> {
  return {
    follows: workspace.vault.display(following?.refs.join(', ') ?? '') || undefined,
    reached: following?.isReached === false ? false : undefined,
  }
}

function laterTest(state: FollowedState): (change: DraftChange) => boolean {
  const waits = waitsForReleaseIn(state)
  const waiting = new Set(state.affected.filter(waits).map((pair) => latestOf(pair).id))
  const immediate = new Set(
    state.affected.map((pair) => latestOf(pair).id).filter((id) => !waiting.has(id)),
  )
  // What a deleted Namespace takes along may belong to an applier that is not affected itself.
  return ({ cause, appliedBy }) =>
    cause === 'change' &&
    waiting.size > 0 &&
    (waiting.has(appliedBy?.at(-1) ?? '') || immediate.size === 0)
}

/** Adds to the engine's result how each cluster follows the repository, and when changes arrive. */
export function withFollowedRefs(
  { draft, clusters }: { draft: Draft; clusters: ClusterSummary[] },
  states: readonly FollowedState[],
  roots: FoundRoots,
): { draft: Draft; clusters: ClusterSummary[] } {
  const byPath = new Map(states.map((state) => [state.cluster.path, state]))
  const laterTests = new Map(states.map((state) => [state.cluster.path, laterTest(state)]))
  const changes = draft.changes.map((change) => ({
    ...changeForTenant(change, roots),
    later: laterTests.get(change.cluster)?.(change) || undefined,
  }))
  const summaries = clusters.flatMap((summary) => {
    const state = byPath.get(summary.path)
    if (!state) return [summary]
    if (!readsCheckout(state) && !state.cluster.isNamed) return []
    return [{ ...summary, ...followsOf(state) }]
  })
  const findings = findingsForTenant(draft.findings, states, roots)
  return { draft: { ...draft, changes, findings }, clusters: summaries }
}
