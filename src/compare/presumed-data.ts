import type { ClusterState } from '../fleet/state.ts'
import type { Subject } from './entry.ts'

/** Whether an object is an applier that counts as holding data while its objects are unknown. */
export function isPresumedToHoldData(state: ClusterState, { apiVersion, ref }: Subject): boolean {
  const { followed, skipped } = state.workspace.kinds
  const object = { apiVersion, kind: ref.kind, metadata: { name: ref.name } }
  return [...followed, ...skipped].some((kind) => kind.presumesData && kind.matches(object))
}
