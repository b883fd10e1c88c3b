import { type Applier, type ApplierPair, dependenciesOf } from '../fleet/applier.ts'
import type { ClusterState } from '../fleet/state.ts'
import { fluxReferencesOf } from '../manifest/flux-references.ts'
import { isEqual } from '../manifest/json.ts'
import { keyOf, refOf } from '../manifest/object.ts'
import { editsIn } from './edits.ts'

/** The appliers that must apply before the given applier has its new spec, source or values. */
function suppliersOf(state: ClusterState, { base, head }: ApplierPair): string[] {
  if (!head) return []
  const named = new Set(fluxReferencesOf(head.object).map(({ ref }) => keyOf(ref)))
  const ofReferences = editsIn(state).filter((edit) => named.has(keyOf(refOf(edit.head.object))))
  const hasNewSpec = !isEqual(base?.object.spec, head.object.spec)
  return [
    ...(hasNewSpec && head.parent ? [head.parent.key] : []),
    ...ofReferences.map(({ pair }) => pair.key),
  ]
}

/**
 * Whether an applier cannot bring something while another fails. The waiting applier needs no new
 * spec if `bringsIt` holds of one of its mixed states.
 */
export function isStuckBehind(
  state: ClusterState,
  waiting: Applier,
  failing: Applier,
  bringsIt: (mixed: Applier) => boolean,
): boolean {
  const awaited = new Set([waiting.key])
  for (const key of awaited) {
    const pair = state.appliers.get(key)
    if (!pair) continue
    // A mere dependency can become ready with its old spec.
    const isOldSpecEnough =
      key === waiting.key ? pair.mixed.some(bringsIt) : pair.base !== undefined
    const dependencies = dependenciesOf(isOldSpecEnough ? pair.base : pair.head)
    const next = [...dependencies, ...(isOldSpecEnough ? [] : suppliersOf(state, pair))]
    if (next.includes(failing.key)) return true
    for (const other of next) awaited.add(other)
  }
  return false
}
