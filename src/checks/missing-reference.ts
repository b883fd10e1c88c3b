import type { SubjectFinding } from '../compare/entry.ts'
import { applierKey, failuresOf } from '../fleet/applier.ts'
import type { ClusterState, Declared } from '../fleet/state.ts'
import { isHelmRelease, isReferable } from '../manifest/flux.ts'
import { type FluxReference, fluxReferencesOf } from '../manifest/flux-references.ts'
import { at } from '../manifest/json.ts'
import { mayMake } from '../manifest/makers.ts'
import { idOf, keyOf, refOf, withoutHashSuffix } from '../manifest/object.ts'
import { errorFinding } from '../plan/finding.ts'
import type { Check } from './check.ts'
import { entryOf } from './edits.ts'
import { placedAt } from './place.ts'

/** What a release may name, and the head no longer declares. Only the build that hashes a name can know it. */
function removedIn(state: ClusterState): Declared[] {
  return state.affected
    .flatMap(({ base }) => state.objectsOf(base))
    .filter(({ object }) => isHelmRelease(object) || isReferable(object))
    .filter(({ object: { metadata } }) => withoutHashSuffix(metadata.name) === metadata.name)
    .filter(
      ({ applier, object }) =>
        state.owners('head', applier.destination, refOf(object)).length === 0,
    )
}

/** A release that is followed reports its dependencies itself, and the rest if it gets as far as reading it. */
function isReported(
  state: ClusterState,
  { applier, object }: Declared,
  { field }: FluxReference,
): boolean {
  const release = state.appliers.get(applierKey(applier.destination, refOf(object)))?.head
  return (
    release !== undefined &&
    (field === 'dependsOn' || failuresOf(release).some(({ code }) => code === 'missing-reference'))
  )
}

function findingsOf(state: ClusterState, removed: Declared): SubjectFinding[] {
  const ref = refOf(removed.object)
  const all = state.landingOn('head', removed.applier.destination)
  if (ref.group === '' && all.some(({ object }) => mayMake(object, ref))) return []
  return all
    .filter(({ object }) => isHelmRelease(object) && at(object, 'spec', 'suspend') !== true)
    .flatMap((release) =>
      fluxReferencesOf(release.object)
        .filter(
          (reference) =>
            keyOf(reference.ref) === keyOf(ref) && !isReported(state, release, reference),
        )
        .map(({ field, path }) => {
          const message = `${field} names ${idOf(ref)}, which this change removes.`
          const finding = errorFinding('missing-reference', message, {
            remedy: 'Keep that, or change the entry.',
          })
          return placedAt(state, release, finding, path)
        }),
    )
}

/** For the releases that are not rendered: under `--no-helm`, or because their chart cannot be fetched. */
export const missingReference: Check = {
  needs: (state) =>
    removedIn(state).map(({ object }) => ({ kind: 'HelmRelease', mentions: object.metadata.name })),
  run: (state, outcome) =>
    removedIn(state)
      .filter((removed) => entryOf(outcome, removed)?.action === 'deleted')
      .flatMap((removed) => findingsOf(state, removed)),
}
