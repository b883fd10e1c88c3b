import type { ClusterState, Declared } from '../fleet/state.ts'
import { isMadeByOperator } from '../roots/operator-objects.ts'

/** Whether a Kustomization declares a copy of an object that the Flux Operator protects. */
export function isProtectedByOperator(state: ClusterState, { applier, object }: Declared): boolean {
  const isLocalKustomization =
    applier.destination === undefined && applier.kind.placeField === 'kustomization'
  return isLocalKustomization && isMadeByOperator(state.roots.base?.entry, object)
}
