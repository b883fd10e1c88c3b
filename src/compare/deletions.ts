import { applierKey, asInCluster, latestOf } from '../fleet/applier.ts'
import type { Declared } from '../fleet/state.ts'
import { sortBy } from '../lib/collections.ts'
import { qualifiedName } from '../manifest/flux.ts'
import { definedKind, groupKindOf } from '../manifest/kinds.ts'
import { isCrd, isNamespace, type KubeObject, namespaceOf } from '../manifest/object.ts'
import { isRefused } from '../targets/target.ts'
import type { Deletion, PruneContext, Pruned } from './deletion.ts'
import {
  type Entry,
  joinOutcomes,
  type Outcome,
  type Ownership,
  ownershipOf,
  subjectOf,
} from './entry.ts'
import { isUndeletable } from './object-fate.ts'
import { pruneAffected, pruneDeleted } from './pruning.ts'

export interface Deletions extends Omit<Outcome, 'entries'> {
  /** By the object's identity. */
  deletions: ReadonlyMap<string, Deletion>
}

export const isContainer = ({ current }: Deletion): boolean =>
  isNamespace(current) || isCrd(current)

export function isInside({ ref, base }: Entry, object: KubeObject): boolean {
  if (ref.kind === 'Namespace') return namespaceOf(object) === ref.name
  return base !== undefined && groupKindOf(object) === definedKind(base.object)
}

/** The change switches force off, but the old spec may apply the edit first, with force. */
function forcedByOldSpec(deletion: Deletion, { applier }: Declared): Deletion {
  return { ...deletion, race: applier.parent !== undefined, hazard: { type: 'old-spec', applier } }
}

/**
 * Force deletes an object during the dry-run of its stage. If another object of that stage is
 * refused, the deleted object is not created again. The contents of a Namespace or a definition are
 * deleted either way (ApplyAll in ssa/manager_apply.go of fluxcd/pkg).
 */
function forcedDeletions({ verdicts }: PruneContext, applied: readonly Entry[]): Deletion[] {
  return applied.flatMap((entry): Deletion[] => {
    const judged = entry.recreates && entry.head && verdicts.judged.get(entry.pair?.key ?? '')
    if (
      !judged ||
      !entry.head ||
      !judged.some(({ head, verdict }) => head === entry.head && verdict.recreates)
    )
      return []
    const { object } = entry.head
    const { policy } = entry.head.applier
    const { stageOf = () => 0 } = policy.apply
    const refusedStages = judged
      .filter(({ verdict }) => isRefused(verdict))
      .map(({ head }) => stageOf(head.object))
    const deletion: Deletion = {
      ...entry,
      action: 'deleted',
      head: undefined,
      fields: [],
      recreates: false,
      follows: undefined,
      current: object,
    }
    if (!policy.apply.forces(object, entry.base?.object) && !entry.blocked)
      return [forcedByOldSpec(deletion, entry.head)]
    if (Math.min(...refusedStages) === stageOf(object)) return [{ ...deletion, blocked: false }]
    return isContainer(deletion) && !entry.blocked ? [deletion] : []
  })
}

/**
 * Force deletes a refused Namespace or definition with its contents, and then fails to create it.
 */
function forcedAndRefused({ verdicts, progressOf }: PruneContext): Deletion[] {
  return [...verdicts.judged.values()].flat().flatMap(({ pair, base, head, verdict }) => {
    if (!verdict.findings?.some(({ code }) => code === 'force-would-delete')) return []
    const deletion: Deletion = {
      ...subjectOf(pair, base ?? head, undefined),
      action: 'deleted',
      cause: 'change',
      fields: [],
      current: head.object,
    }
    const isAttempted = progressOf(pair.key).status === 'stopped'
    return isAttempted && isContainer(deletion) && !isUndeletable(deletion) ? [deletion] : []
  })
}

/** Deleting a Namespace or a definition deletes its contents, whatever their owners and markers. */
function contentsOf({ state }: PruneContext, container: Deletion): Pruned {
  const { cause, race, blocked, hazard } = container
  const toDeletion = (declared: Declared): Deletion => ({
    ...subjectOf(state.appliers.get(declared.applier.key), declared, undefined),
    action: 'deleted',
    cause,
    race,
    blocked,
    hazard,
    fields: [],
    current: declared.object,
    follows: container,
  })
  const contents = state
    .landingOn('base', container.destination)
    .filter(({ object }) => isInside(container, object))
  return { deletions: contents.map(toDeletion) }
}

async function consequencesOf(context: PruneContext, deletion: Deletion): Promise<Pruned[]> {
  if (isContainer(deletion)) return [contentsOf(context, deletion)]
  const { state } = context
  const { current, ref, destination } = deletion
  const kind = state.workspace.kinds.followed.find((candidate) => candidate.matches(current))
  const pair = state.appliers.get(applierKey(destination, ref))
  // The Flux Operator recreates the root, so handing the root over to it deletes nothing.
  const isHandedOver =
    state.roots.head?.entry.instance !== undefined && pair?.head && !pair.head.parent
  const [root] = state.appliers.values()
  if (!kind || !root || isHandedOver) return []
  const { base } = deletion
  const object =
    current === base?.object ? asInCluster(kind, base.applier.policy, base.applied) : current
  const policy = kind.policy(object, latestOf(root).settings)
  const name = qualifiedName({ ...current, metadata: { name: ref.name, namespace: ref.namespace } })
  const ownership: Ownership = pair?.base
    ? ownershipOf(pair, pair.base)
    : {
        pair: undefined,
        kustomization: kind.placeField === 'kustomization' ? name : deletion.kustomization,
        destination: policy.destination ?? destination,
        appliedBy: [...deletion.appliedBy, `${ref.kind}/${name}`],
      }
  return pruneDeleted(context, deletion, { object: current, policy, pair }, ownership)
}

/** Every object that is deleted on any way to the head, directly or along with another. */
export async function findDeletions(
  context: PruneContext,
  applied: readonly Entry[],
): Promise<Deletions> {
  const { state } = context
  const deletions = new Map<string, Deletion>()
  const all: Pruned[] = []
  // If an object can be deleted in two ways, the plan names the certain and intended way.
  const rank = ({ race, hazard }: Deletion): string => `${race ? 1 : 0}${hazard ? 1 : 0}`
  const forced = [...forcedDeletions(context, applied), ...forcedAndRefused(context)]
  const pruned = await Promise.all(state.affected.map((pair) => pruneAffected(context, pair)))
  for (let wave: Pruned[] = [...pruned.flat(), { deletions: forced }]; wave.length > 0; ) {
    all.push(...wave)
    const fresh = sortBy(
      wave.flatMap((each) => each.deletions ?? []),
      rank,
    ).filter((deletion) => {
      const identity = state.identity(deletion.destination, deletion.ref)
      const known = deletions.get(identity)
      return (!known || rank(deletion) < rank(known)) && deletions.set(identity, deletion)
    })
    wave = (await Promise.all(fresh.map((deletion) => consequencesOf(context, deletion)))).flat()
  }
  const { untouched, findings } = joinOutcomes(all)
  return { deletions, untouched, findings }
}
