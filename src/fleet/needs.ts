import type { Need } from '../appliers/kind.ts'
import { type Applier, awaitedBy, latestOf, lineageOf } from './applier.ts'
import type { ClusterState } from './state.ts'

/** Turns a test for appliers into the keys of those that pass it. */
function resolve(need: Need, asking: Applier, state: ClusterState): Need[] {
  if (!('appliers' in need)) return [need]
  const awaited = awaitedBy(lineageOf(asking), (key) => state.appliers.get(key)?.head)
  const passes = (other: Applier): boolean =>
    need.appliers(other.object, {
      isSibling: other.parent?.key === asking.parent?.key,
      isAwaited: awaited.has(other.key) || awaited.has(other.parent?.key ?? ''),
      isLocal: other.inputs.isLocal,
    })
  return [...state.appliers.values()]
    .map(latestOf)
    .filter((other) => other.destination === asking.destination && passes(other))
    .map(({ key }) => ({ applier: key }))
}

/**
 * What the affected appliers need rendered, such as the chart that defines an API they ask about.
 */
export function needsOfAppliers(state: ClusterState): Need[] {
  return state.affected
    .map(latestOf)
    .flatMap((applier) =>
      (applier.result?.needs ?? []).flatMap((need) => resolve(need, applier, state)),
    )
}
