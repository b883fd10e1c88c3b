import { type Applier, applierKey, awaitedBy, whereIs } from '../fleet/applier.ts'
import type { ClusterState } from '../fleet/state.ts'
import type { Side } from '../lib/sides.ts'
import { awaitedForHealth } from '../manifest/flux-references.ts'
import { warning } from '../plan/finding.ts'
import type { Check } from './check.ts'
import { hasKnownBase } from './edits.ts'

/** Whether a Kustomization is ready only once its child is. */
function awaitsHealthOf({ object, destination }: Applier, child: Applier): boolean {
  const awaited = awaitedForHealth(object)
  return awaited === 'all' || awaited.some((each) => applierKey(destination, each) === child.key)
}

/** Whether a child depends, directly or not, on a parent that waits for it. */
function isLocked({ appliers }: ClusterState, side: Side, child: Applier | undefined): boolean {
  if (!child?.parent || child.policy.suspended || !awaitsHealthOf(child.parent, child)) return false
  return awaitedBy([child], (key) => appliers.get(key)?.[side]).has(child.parent.key)
}

export const readinessDeadlock: Check = {
  run: (state) =>
    [...state.appliers.values()].flatMap((pair) => {
      const { base, head } = pair
      if (!head?.parent || !isLocked(state, 'head', head) || isLocked(state, 'base', base))
        return []
      if (!hasKnownBase(state, pair)) return []
      const message =
        `${head.name} depends on ${head.parent.name}, which declares it and waits until it is ` +
        'ready. Neither ever becomes ready.'
      const remedy = `Remove that dependency, or the wait of ${head.parent.name}.`
      return warning('deadlock', message, { ...whereIs(head, 'dependsOn'), remedy })
    }),
}
