import { type Applier, type ApplierPair, hasFailed } from '../fleet/applier.ts'
import type { ClusterState, Declared } from '../fleet/state.ts'
import { groupKindOf, isBuiltInGroup, isKnownClusterScoped } from '../manifest/kinds.ts'
import { groupOf, keyOf, namespaceOf, refOf } from '../manifest/object.ts'
import { changesImmutableField, judgeByGit } from '../targets/git.ts'
import { pairWithBase } from '../targets/target.ts'
import { isSurelyRefused, type Verdicts } from './verdicts.ts'

const unreadParts = (applier: Applier | undefined): number => applier?.result?.unread.length ?? 0

/** The kinds of which either revision of the applier has an object with a namespace. */
function namespacedKindsOf(state: ClusterState, { base, head }: ApplierPair): Set<string> {
  const objects = [base, head].flatMap((applier) => state.objectsOf(applier))
  return new Set(objects.flatMap(({ object }) => (namespaceOf(object) ? groupKindOf(object) : [])))
}

/**
 * Whether Flux would apply a mixed state of an applier. Flux skips pruning when an apply fails, so
 * a mixed state that is refused does no harm.
 */
export function isApplied(
  state: ClusterState,
  verdicts: Verdicts,
  pair: ApplierPair,
  mixed: Applier,
): boolean {
  if (hasFailed(mixed) || mixed.policy.suspended) return false
  // Objects that the mixed state seems to lack may be in a part that could not be read.
  if (unreadParts(mixed) > unreadParts(pair.base)) return false

  const refusedAtHead = new Set(
    (verdicts.judged.get(pair.key) ?? [])
      .filter(({ verdict }) => isSurelyRefused(verdict))
      .map(({ head }) => keyOf(refOf(head.object))),
  )
  const namespacedKinds = namespacedKindsOf(state, pair)
  const isAccepted = (declared: Declared): boolean => {
    const { object, applied } = declared
    const objects = pairWithBase(state, pair, declared)
    if (applied.refusal?.level === 'errors') return false
    if (!judgeByGit(objects).action) return true
    const needsNamespace =
      namespacedKinds.has(groupKindOf(object)) ||
      (isBuiltInGroup(groupOf(object.apiVersion)) && !isKnownClusterScoped(object))
    if (needsNamespace && !namespaceOf(object)) return false
    if (changesImmutableField(objects))
      return mixed.policy.apply.forces(object, objects.base?.object)
    return !refusedAtHead.has(keyOf(refOf(object)))
  }
  return state.objectsOf(mixed).every(isAccepted)
}
