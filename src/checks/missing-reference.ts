import type { SubjectFinding } from '../compare/entry.ts'
import { applierKey, failuresOf } from '../fleet/applier.ts'
import type { ClusterState, Declared } from '../fleet/state.ts'
import { HELM_GROUP, isReferable, isSuspended } from '../manifest/flux.ts'
import { isPrerequisite } from '../manifest/flux-references.ts'
import { mayMake } from '../manifest/makers.ts'
import { idOf, keyOf, refOf, withoutHashSuffix } from '../manifest/object.ts'
import { errorFinding } from '../plan/finding.ts'
import type { Check } from './check.ts'
import { entryOf, removalsIn } from './edits.ts'
import { placedAt } from './place.ts'
import { type Use, usesOf } from './references/uses.ts'

/** The removed objects that others may name. Only the build that hashes a name can know it. */
function removedIn(state: ClusterState): Declared[] {
  const mayBeNamed = ({ object }: Declared): boolean =>
    isReferable(object) || refOf(object).group === HELM_GROUP
  return removalsIn(state)
    .filter(mayBeNamed)
    .filter(({ object: { metadata } }) => withoutHashSuffix(metadata.name) === metadata.name)
}

/** A followed applier reports its dependencies itself, and the rest if it gets to read them. */
function isReported(state: ClusterState, { user, role }: Use): boolean {
  const key = applierKey(user.applier.destination, refOf(user.object))
  const applier = state.appliers.get(key)?.head
  if (!applier) return false
  // A local applier always gets to read its inputs.
  if (role === 'dependsOn' || applier.outlook.cost === 'local') return true
  return failuresOf(applier).some(({ code }) => code === 'missing-reference')
}

function findingsOf(state: ClusterState, removed: Declared): SubjectFinding[] {
  const ref = refOf(removed.object)
  const all = state.landingOn('head', removed.applier.destination)
  const uses = all
    .filter(({ object }) => !isSuspended(object))
    .flatMap(usesOf)
    .filter((use) => isPrerequisite(use) && keyOf(use.ref) === keyOf(ref))
    .filter((use) => !isReported(state, use))
  if (uses.length > 0 && all.some(({ object }) => mayMake(object, ref))) return []
  return uses.map(({ user, role, path }) => {
    const message = `${role} names ${idOf(ref)}, which this change removes.`
    const remedy = `Keep the ${ref.kind}, or change the entry.`
    return placedAt(state, user, errorFinding('missing-reference', message, { remedy }), path)
  })
}

/** Covers the releases that are not rendered: under `--no-helm`, or for want of their chart. */
export const missingReference: Check = {
  needs: (state) =>
    removedIn(state).map(({ object }) => ({ kind: 'HelmRelease', mentions: object.metadata.name })),
  run: (state, outcome) =>
    removedIn(state)
      .filter((removed) => entryOf(outcome, removed)?.action === 'deleted')
      .flatMap((removed) => findingsOf(state, removed)),
}
