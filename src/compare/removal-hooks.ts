import type { ClusterState } from '../fleet/state.ts'
import { refOf } from '../manifest/object.ts'
import type { Deletion } from './deletion.ts'
import { type Entry, type Outcome, subjectOf } from './entry.ts'

/** The objects that deleted appliers create, such as a release's pre-delete hooks. */
export function removalHooks(
  state: ClusterState,
  deletions: ReadonlyMap<string, Deletion>,
): Partial<Outcome> {
  const entries = [...state.appliers.values()].flatMap((pair): Entry[] => {
    const applier = pair.base
    const deletion = applier && deletions.get(state.identity(applier.home, refOf(applier.object)))
    if (!deletion || applier.policy.suspended) return []
    const { cause, race, blocked } = deletion
    return (applier.result?.onRemoval ?? [])
      .filter(({ object }) => !deletions.has(state.identity(applier.destination, refOf(object))))
      .map((applied) => {
        const subject = subjectOf(pair, undefined, { applier, applied, object: applied.object })
        return { ...subject, action: 'created', cause, fields: [], race, blocked }
      })
  })
  return { entries }
}
