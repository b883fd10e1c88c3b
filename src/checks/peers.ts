import { type Applier, awaitedBy, latestOf, lineageOf } from '../fleet/applier.ts'
import type { ClusterState, Need } from '../fleet/state.ts'
import type { Check } from './check.ts'

function peersOf(applier: Applier, state: ClusterState): Need[] {
  const { peers } = applier.result ?? {}
  if (!peers) return []
  const awaited = awaitedBy(lineageOf(applier), (key) => state.appliers.get(key)?.head)
  const others = [...state.appliers.values()].map(latestOf).filter((other) => {
    const relation = {
      isSibling: other.parent?.key === applier.parent?.key,
      isAwaited: awaited.has(other.key) || awaited.has(other.parent?.key ?? ''),
      isLocal: other.inputs.isLocal,
    }
    return other.destination === applier.destination && peers.includes(other.object, relation)
  })
  return [...peers.wanted, ...others.map(({ key }) => ({ applier: key }))]
}

/** Has the other charts rendered that may define an API which a changed one asks about, or share an object with it. */
export const peers: Check = {
  needs: (state) => state.affected.flatMap((pair) => peersOf(latestOf(pair), state)),
}
