import type { Need } from '../appliers/kind.ts'
import { mayRefuseMore } from '../definitions/stricter.ts'
import type { ClusterState, Declared } from '../fleet/state.ts'
import { textAt } from '../manifest/json.ts'
import { definedKind, groupKindOf } from '../manifest/kinds.ts'
import { isCrd } from '../manifest/object.ts'
import type { Check } from './check.ts'
import { editsIn } from './edits.ts'

function holdersOf(state: ClusterState, definition: Declared): Need[] {
  const reason = `the definition ${definition.object.metadata.name} changed`
  // A release is applied only when its own inputs change.
  const holders = state
    .landingOn('head', definition.applier.destination)
    .filter(
      ({ applier, object }) =>
        applier.policy.trigger === 'interval' &&
        groupKindOf(object) === definedKind(definition.object),
    )
  return [
    { kind: textAt(definition.object, 'spec', 'names', 'kind') ?? '' },
    ...holders.map(({ applier }) => ({ applier: applier.key, reason })),
  ]
}

/** Makes the objects of a changed definition affected, so that a server holds them against it. */
export const changedDefinitions: Check = {
  needs: (state) =>
    editsIn(state).flatMap(({ base, head }) => {
      if (!base || !isCrd(head.object)) return []
      return mayRefuseMore(base.object, head.object) ? holdersOf(state, head) : []
    }),
}
