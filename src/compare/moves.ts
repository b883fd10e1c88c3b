// An object that one applier gives up and another declares.
import type { Applier } from '../fleet/applier.ts'
import type { Declared } from '../fleet/state.ts'
import { runsAfter } from '../fleet/visit.ts'
import type { Side } from '../lib/sides.ts'
import type { Deletion, Hazard, PruneContext } from './deletion.ts'

/** The other applier that has the object after the change, and puts its own labels on it. */
function newOwnerOf(context: PruneContext, deletion: Deletion): Declared | undefined {
  const { pair, destination, ref } = deletion
  return context.state.owners('head', destination, ref).find(({ applier, applied, object }) => {
    const isRunning = ['runs', 'doubtful'].includes(context.progressOf(applier.key).status)
    const isSkipped = applier.policy.apply.whySkipped(applied, object, false)
    return applier.key !== pair?.key && isRunning && !isSkipped
  })
}

/**
 * A release does not notice when another release deletes an object that it has taken over, so the
 * object may stay deleted. Under the same release name, the new owner installs again.
 */
export const isBetweenReleases = (hazard: Hazard | undefined): boolean =>
  hazard?.type === 'move' &&
  hazard.from.policy.trigger === 'change' &&
  hazard.to.policy.trigger === 'change' &&
  hazard.from.result?.installation !== hazard.to.result?.installation

/** Which owner acts first, or undefined if either may. */
function firstToAct(
  { state, progressOf }: PruneContext,
  { follows }: Deletion,
  from: Applier,
  to: Applier,
): 'old' | 'new' | undefined {
  if (follows) {
    // A parent applies before it prunes, so it relabels the object before it deletes its child.
    const isAdoptedByParent = follows.pair?.key === to.key && !follows.hazard
    return isAdoptedByParent && progressOf(from.key).mixed.length === 0 ? 'new' : undefined
  }
  const applierAt = (side: Side) => (key: string) => state.appliers.get(key)?.[side]
  if (runsAfter(from, to.key, applierAt('base'))) return 'new'
  return runsAfter(to, from.key, applierAt('head')) ? 'old' : undefined
}

/**
 * A deletion as it turns out if another applier takes the object over. The old owner spares the
 * object only if the new owner has relabelled it first (Delete in ssa/manager_delete.go of
 * fluxcd/pkg). Helm neither reads nor removes those labels.
 */
export function unlessAdopted(context: PruneContext, deletion: Deletion): Deletion | undefined {
  const from = deletion.base?.applier
  const to = from && newOwnerOf(context, deletion)?.applier
  if (!from || !to) return deletion
  const canBeSpared = from.policy.prune.hasInventory && to.policy.apply.replacesOwnerLabels
  const first = canBeSpared ? firstToAct(context, deletion, from, to) : 'old'
  if (first === 'new') return undefined

  const formerOwners = context.state.owners('base', deletion.destination, deletion.ref)
  const wasShared = formerOwners.some(({ applier }) => applier.key === to.key)
  const hazard: Hazard = { type: 'move', from, to, wasShared }
  return { ...deletion, race: deletion.race || !first || isBetweenReleases(hazard), hazard }
}
