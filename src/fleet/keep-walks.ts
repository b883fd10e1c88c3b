import { UserError } from '../system/errors.ts'
import { takesShortcuts } from '../system/shortcuts.ts'
import type { ClusterState } from './state.ts'
import type { Workspace } from './workspace.ts'

/**
 * A plan of everything fills the cache for other plans, which all ask which builds may declare
 * appliers. It has had no need to ask that itself.
 */
function answerForLaterPlans(states: readonly ClusterState[]): void {
  try {
    for (const { head } of states.flatMap(({ appliers }) => [...appliers.values()]))
      if (head?.outlook.cost === 'local') head.outlook.mayNest()
  } catch (error) {
    // A partial clone may lack a file that this plan did not need.
    if (!(error instanceof UserError)) throw error
  }
}

/** Keeps what each build reads for later runs. */
export function keepWalks(workspace: Workspace, states: readonly ClusterState[]): void {
  if (!takesShortcuts()) return
  if (workspace.all) answerForLaterPlans(states)
  workspace.walks.save()
}
