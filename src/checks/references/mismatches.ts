/** What can be wrong with a reference although the named object is there. */
import type { Presence } from '../../fleet/presence.ts'
import type { ClusterState, Declared } from '../../fleet/state.ts'
import type { Side } from '../../lib/sides.ts'
import { refOf, withoutHashSuffix } from '../../manifest/object.ts'
import { admitsRoute, grants, partsOfferedBy } from '../../manifest/reference-parts.ts'
import { GATEWAY_GROUP, type NamedPart } from '../../manifest/references.ts'
import { seesWholeCluster } from '../edits.ts'
import { needsGrant, type Use, usesOf } from './uses.ts'

export type Mismatch =
  | { is: 'no-part'; part: NamedPart; offered: string[] }
  | { is: 'not-admitted' }
  | { is: 'not-granted' }

export function grantFor(state: ClusterState, side: Side, { user, ref }: Use): Presence {
  const { vault } = state.workspace
  return state.find(side, user.applier.destination, {
    group: GATEWAY_GROUP,
    kind: 'ReferenceGrant',
    namespace: ref.namespace,
    where: (grant) => grants(grant, user.object, ref) || vault.hasTokens(grant.spec),
  })
}

function missingParts(state: ClusterState, use: Use, owners: readonly Declared[]): Mismatch[] {
  const { vault } = state.workspace
  return use.parts.flatMap((part) => {
    const offers = owners.map(({ object, applied }) =>
      applied.hasUnknownData ? undefined : partsOfferedBy(object, part.type),
    )
    const offered = offers.flatMap((each) => each ?? [])
    const isKnown = !offers.includes(undefined) && !vault.hasTokens([part.value, ...offered])
    return isKnown && !offered.includes(part.value) ? { is: 'no-part' as const, part, offered } : []
  })
}

function mismatchesAt(state: ClusterState, side: Side, use: Use): Mismatch[] {
  const { user, ref, role, parts } = use
  const presence = state.find(side, user.applier.destination, ref)
  const owners = presence.is === 'present' ? presence.owners : []
  const mismatches = owners.length > 0 ? missingParts(state, use, owners) : []
  const isRefused = ({ object }: Declared): boolean => !admitsRoute(object, user.object, parts)
  if (role === 'parent' && owners.length > 0 && owners.every(isRefused))
    mismatches.push({ is: 'not-admitted' })
  // Where Git does not bring the object, Git need not bring its grant either.
  const isGrantExpected = owners.length > 0 && needsGrant(use) && seesWholeCluster(state, user)
  if (isGrantExpected && grantFor(state, side, use).is === 'absent')
    mismatches.push({ is: 'not-granted' })
  return mismatches
}

const labelOf = (mismatch: Mismatch): string =>
  mismatch.is === 'no-part' ? `${mismatch.part.type} ${mismatch.part.value}` : mismatch.is

/** The mismatches of the head that the same object did not have at the base. */
export function newMismatches(state: ClusterState, use: Use): Mismatch[] {
  const mismatches = mismatchesAt(state, 'head', use)
  if (mismatches.length === 0) return []
  const { user, ref } = use
  const isSameTarget = ({ ref: { kind, namespace, name } }: Use): boolean =>
    kind === ref.kind &&
    namespace === ref.namespace &&
    withoutHashSuffix(name) === withoutHashSuffix(ref.name)
  const former = state
    .owners('base', user.applier.destination, refOf(user.object))
    .flatMap(usesOf)
    .filter(isSameTarget)
    .flatMap((each) => mismatchesAt(state, 'base', each).map(labelOf))
  return mismatches.filter((mismatch) => !former.includes(labelOf(mismatch)))
}
