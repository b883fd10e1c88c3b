import type { ClusterState } from '../fleet/state.ts'
import { allowInterruption } from '../system/interruptible.ts'
import type { Target } from '../targets/target.ts'
import { applies } from './applies.ts'
import { findDeletions } from './deletions.ts'
import { endState } from './end-state.ts'
import { joinOutcomes, type Outcome, type SubjectFinding } from './entry.ts'
import { progressIn } from './progress.ts'
import { removalHooks } from './removal-hooks.ts'
import { judge } from './verdicts.ts'

export interface Comparison extends Outcome {
  noiseFields: number
}

/** What Flux does to the objects of one cluster, in the worst of the orders that it can take. */
export async function compareCluster(
  state: ClusterState,
  target: Target,
  foreseen: readonly SubjectFinding[] = [],
): Promise<Comparison> {
  const verdicts = await judge(state, target, foreseen)
  await allowInterruption()
  const progressOf = progressIn(state, verdicts)
  const { entries, noiseFields, ...applied } = applies(state, verdicts, progressOf)
  const context = { state, target, verdicts, progressOf }
  const { deletions, ...pruned } = await findDeletions(context, entries)
  const outcomes = [
    { findings: verdicts.findings },
    applied,
    pruned,
    removalHooks(state, deletions),
    endState(context, entries, deletions),
  ]
  return { ...joinOutcomes(outcomes), noiseFields }
}
