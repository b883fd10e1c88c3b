import { takesShortcuts } from '../system/shortcuts.ts'
import type { ClusterState } from './state.ts'
import type { Workspace } from './workspace.ts'

/**
 * Keeps what each build reads for later runs. A plan of everything fills the cache for others, and
 * has had no need to ask which builds may declare appliers. So it asks that now, for them.
 */
export function keepWalks(workspace: Workspace, states: readonly ClusterState[]): void {
  if (!takesShortcuts()) return
  const pairs = workspace.all ? states.flatMap(({ appliers }) => [...appliers.values()]) : []
  for (const { head } of pairs) if (head?.outlook.cost === 'local') head.outlook.mayNest()
  workspace.walks.save()
}
