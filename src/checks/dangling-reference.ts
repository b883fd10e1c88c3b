import type { Outcome, SubjectFinding } from '../compare/entry.ts'
import type { Applier } from '../fleet/applier.ts'
import { type ClusterState, type Declared, objectsIn } from '../fleet/state.ts'
import { uniqueBy } from '../lib/collections.ts'
import { nearestName } from '../lib/nearest-name.ts'
import { linesOf } from '../locate/responsible-line.ts'
import { isAlwaysThere, madeBy, mayMake, outlivesItsMaker } from '../manifest/makers.ts'
import { idOf, namespaceOf, type ObjectRef, refOf, withoutHashSuffix } from '../manifest/object.ts'
import { NEEDED_KINDS, needsOf, type PodNeed } from '../manifest/workloads.ts'
import { warning } from '../plan/finding.ts'
import type { Target } from '../targets/target.ts'
import {
  isExhausted,
  isRelease,
  mentions,
  needAll,
  needsOfSearch,
  rendersInto,
  type Search,
  seesWholeCluster,
  unreadAppliers,
} from './absence.ts'
import type { Check } from './check.ts'
import { editsIn, entryOf } from './edits.ts'
import { placedAt } from './place.ts'

interface Use extends PodNeed {
  user: Declared
  ref: ObjectRef
}

function usesOf(user: Declared): Use[] {
  const namespace = namespaceOf(user.object)
  const uses = needsOf(user.object).map((need) => ({
    ...need,
    user,
    ref: { group: '', kind: need.kind, namespace, name: need.name },
  }))
  return uniqueBy(uses, ({ ref }) => idOf(ref))
}

function searchFor({ user, ref }: Use): Search {
  const { name, namespace } = ref
  const { destination } = user.applier
  return {
    destination,
    name,
    namespace,
    mayHideIn: (release) => rendersInto(release, namespace) || mentions(release, name),
  }
}

/** What workloads newly need, and no rendered object makes or used before. */
function unmetUses(state: ClusterState): Use[] {
  const added = editsIn(state).flatMap(({ base, head }) => {
    const former = new Set(base ? usesOf(base).map(({ ref }) => idOf(ref)) : [])
    return usesOf(head).filter(({ ref }) => !former.has(idOf(ref)))
  })
  const unmet = added.filter(({ user: { applier }, ref }) => {
    if (!seesWholeCluster(state, applier.destination) || isAlwaysThere(ref)) return false
    if (state.owners('head', applier.destination, ref).length > 0) return false
    if (state.workspace.vault.hasTokens([ref.name, ref.namespace ?? null])) return false
    return !state.landingOn('head', applier.destination).some(({ object }) => mayMake(object, ref))
  })
  if (unmet.length === 0) return []
  const usedBefore = new Set(
    state
      .landingOn('base', undefined)
      .flatMap(usesOf)
      .map(({ ref }) => idOf(ref)),
  )
  return unmet.filter(({ ref }) => !usedBefore.has(idOf(ref)))
}

interface RemovedObject {
  maker: Declared
  ref: Omit<ObjectRef, 'group'>
}

/** What the base declares or is known to make, and the head does not. */
function lossesIn(state: ClusterState): RemovedObject[] {
  const keyOf = ({ applier, object }: Declared): string =>
    state.identity(applier.destination, { ...madeBy(object), group: '' })
  const isNeededKind = ({ object }: Declared): boolean =>
    NEEDED_KINDS.some((kind) => kind === madeBy(object).kind)
  const before = state.affected.flatMap(({ base }) => state.objectsOf(base)).filter(isNeededKind)
  const after = [...state.appliers.values()]
    .flatMap(({ head }) => state.objectsOf(head))
    .filter(isNeededKind)
  const kept = new Set(after.map(keyOf))
  return before
    .filter((maker) => !kept.has(keyOf(maker)) && !outlivesItsMaker(maker.object))
    .map((maker) => ({ maker, ref: madeBy(maker.object) }))
    .filter(({ ref }) => !isAlwaysThere(ref))
}

function possibleUsers(state: ClusterState, { maker, ref }: RemovedObject): Applier[] {
  // Only the build that generates a name with a hash can know it.
  if (withoutHashSuffix(ref.name) !== ref.name) return []
  return unreadAppliers(state, maker.applier.destination).filter(
    (applier) =>
      (isRelease(applier)
        ? rendersInto(applier, ref.namespace)
        : mentions(applier, ref.namespace ?? '')) && mentions(applier, ref.name),
  )
}

function lossFindings(
  state: ClusterState,
  outcome: Outcome,
  { maker, ref }: RemovedObject,
): SubjectFinding[] {
  const action = entryOf(outcome, maker)?.action
  // An ExternalSecret that is given another target deletes its former one.
  const isGone = action === 'deleted' || (action === 'drifted' && maker.object.kind !== ref.kind)
  if (!isGone || state.hasUnreadParts) return []
  const uses = state
    .landingOn('head', maker.applier.destination)
    .filter(
      ({ object, applied }) =>
        namespaceOf(object) === ref.namespace && !applied.hook?.endsWith('install'),
    )
    .flatMap(usesOf)
    .filter((use) => idOf(use.ref) === idOf(ref))
  if (
    uses.length === 0 ||
    editsIn(state).some(({ base, head }) => !base && mayMake(head.object, ref))
  )
    return []
  return uses.map(({ user, path }) => {
    const message = `${idOf(refOf(user.object))} still needs ${idOf(ref)}, which this change deletes, so its next pods will not start.`
    const remedy = `Keep the ${ref.kind}, or change the ${user.object.kind} too.`
    return placedAt(
      state,
      user,
      warning('dangling-reference', message, {
        remedy,
        source: linesOf(state.workspace.revisions).ofRemoved(maker),
      }),
      path,
    )
  })
}

async function unmetFindings(
  state: ClusterState,
  target: Target,
  use: Use,
): Promise<SubjectFinding[]> {
  const { user, ref, path } = use
  if (!isExhausted(state, searchFor(use))) return []
  const isInCluster = await target.has?.('v1', ref)
  if (isInCluster) return []
  const names = objectsIn(state.landingOn('head', undefined))
    .map(madeBy)
    .filter(({ kind, namespace }) => kind === ref.kind && namespace === ref.namespace)
    .map(({ name }) => name)
  const meant = nearestName(ref.name, names)
  const absence = isInCluster === false ? 'neither Git nor the cluster has' : 'nothing in Git makes'
  const message = `Its pods need ${idOf(ref)}, which ${absence}, and will not start without it.`
  const remedy = meant ? `Did you mean ${meant}?` : 'Declare it, or create it before merging.'
  return [placedAt(state, user, warning('dangling-reference', message, { remedy }), path)]
}

export const danglingReference: Check = {
  needs: (state) => [
    ...unmetUses(state).flatMap((use) => needsOfSearch(state, searchFor(use))),
    ...lossesIn(state).flatMap((loss) => needAll(possibleUsers(state, loss))),
  ],

  async run(state, outcome, target) {
    const losses = lossesIn(state)
    const lost = new Set(losses.map(({ ref }) => idOf(ref)))
    const unmet = unmetUses(state).filter(({ ref }) => !lost.has(idOf(ref)))
    return [
      ...losses.flatMap((loss) => lossFindings(state, outcome, loss)),
      ...(await Promise.all(unmet.map((use) => unmetFindings(state, target, use)))).flat(),
    ]
  },
}
