import type { Need } from '../appliers/kind.ts'
import type { SubjectFinding } from '../compare/entry.ts'
import type { ClusterState, Declared } from '../fleet/state.ts'
import { nearestName } from '../lib/nearest-name.ts'
import { SOURCE_GROUP } from '../manifest/flux.ts'
import { type FluxReference, fluxReferencesOf } from '../manifest/flux-references.ts'
import { listAt, textAt } from '../manifest/json.ts'
import { mayMake } from '../manifest/makers.ts'
import {
  idOf,
  type KubeObject,
  keyOf,
  namespaceOf,
  type ObjectRef,
  refOf,
} from '../manifest/object.ts'
import { errorFinding, warning } from '../plan/finding.ts'
import type { Target } from '../targets/target.ts'
import { isExhausted, needsOfSearch, type Search } from './absence.ts'
import type { Check } from './check.ts'
import { editsIn } from './edits.ts'
import { placedAt } from './place.ts'

interface Unmet extends FluxReference {
  holder: Declared
}

/** Secrets and ConfigMaps are often made by hand, so only a live cluster can show that one is missing. */
const isData = ({ ref }: FluxReference): boolean => ref.group === ''

/** Sources and Kustomizations that a controller makes, so that Git does not declare them. */
function isGenerated(objects: KubeObject[], { kind, namespace, name }: ObjectRef): boolean {
  return objects.some((object) => {
    if (object.kind === 'FluxInstance')
      return (
        namespaceOf(object) === namespace &&
        name === (textAt(object, 'spec', 'sync', 'name') ?? namespace)
      )
    const makesArtifacts =
      object.kind === 'ArtifactGenerator' && listAt(object, 'spec', 'artifacts').length > 0
    return makesArtifacts && kind === 'ExternalArtifact' && namespaceOf(object) === namespace
  })
}

function isDeclared(state: ClusterState, side: 'base' | 'head', { holder, ref }: Unmet): boolean {
  const { destination } = holder.applier
  const root = state.roots[side]?.kustomization
  // Bootstrapping makes the root and its source.
  const ofRoot = root
    ? [refOf(root), ...fluxReferencesOf(root).map((reference) => reference.ref)]
    : []
  if (ofRoot.some((own) => own.group !== '' && keyOf(own) === keyOf(ref))) return true
  if (state.owners(side, destination, ref).length > 0) return true
  const objects = state.landingOn(side, destination).map(({ object }) => object)
  return ref.group === ''
    ? objects.some((object) => mayMake(object, ref))
    : isGenerated(objects, ref)
}

/** New references to what neither revision declares. What only the base declares is a `missing-reference`. */
function unmetReferences(state: ClusterState): Unmet[] {
  const { vault, mappedSources } = state.workspace
  return editsIn(state)
    .flatMap(({ base, head }) => {
      const former = new Set(base ? fluxReferencesOf(base.object).map(({ ref }) => keyOf(ref)) : [])
      const added = fluxReferencesOf(head.object).filter(({ ref }) => !former.has(keyOf(ref)))
      return added.map((reference) => ({ ...reference, holder: head }))
    })
    .filter(({ ref }) => !vault.hasTokens(idOf(ref)) && !mappedSources.has(idOf(ref)))
    .filter(
      (reference) => !isDeclared(state, 'head', reference) && !isDeclared(state, 'base', reference),
    )
}

function searchFor({ holder, ref }: Unmet): Search {
  return {
    destination: holder.applier.destination,
    name: ref.name,
    namespace: undefined,
    mayHideIn: ({ outlook }) => outlook.mayNest(),
    source: idOf(ref),
  }
}

/** Every Kustomization that holds one of its kind is built, since any of them may have the name that was meant. */
function needsOf(state: ClusterState, reference: Unmet): Need[] {
  const { kind, name } = reference.ref
  if (isData(reference))
    return [
      { kind, name },
      ...['ExternalSecret', 'SealedSecret'].map((maker) => ({ kind: maker, mentions: name })),
    ]
  const needs = needsOfSearch(state, searchFor(reference))
  return needs.length > 0 && !isExhausted(state, searchFor(reference)) ? needs : [{ kind }]
}

function remedyFor(state: ClusterState, { holder, ref, field }: Unmet): string {
  const declared = state
    .landingOn('head', holder.applier.destination)
    .filter((each) => each !== holder)
    .map(({ object }) => refOf(object))
  const ofKind = declared.filter(({ kind, group }) => kind === ref.kind && group === ref.group)
  const elsewhere = ref.group === '' ? undefined : ofKind.find(({ name }) => name === ref.name)
  if (elsewhere) return `Did you mean the one in the namespace ${elsewhere.namespace}?`
  const otherKind = declared.find(
    ({ group, namespace, name }) =>
      name === ref.name &&
      namespace === ref.namespace &&
      group.endsWith('.toolkit.fluxcd.io') &&
      (group === SOURCE_GROUP) === (ref.group === SOURCE_GROUP),
  )
  if (otherKind && field === 'dependsOn')
    return `That name belongs to a ${otherKind.kind}, but a ${ref.kind} can depend only on a ${ref.kind}.`
  if (otherKind && ref.group === SOURCE_GROUP)
    return `Did you mean the ${otherKind.kind} of that name?`
  const beside = ofKind.filter(({ namespace }) => namespace === ref.namespace)
  const meant = nearestName(
    ref.name,
    beside.map(({ name }) => name),
  )
  return meant ? `Did you mean ${meant}?` : 'Correct the name, or declare it.'
}

async function findingsOf(
  state: ClusterState,
  target: Target,
  reference: Unmet,
): Promise<SubjectFinding[]> {
  const { holder, ref, field, path, apiVersion } = reference
  const { destination } = holder.applier
  const isInCluster = destination === undefined ? await target.has?.(apiVersion, ref) : undefined
  const isRead = isExhausted(state, searchFor(reference))
  const consequence = field === 'dependsOn' ? 'will wait for ever' : 'will fail'
  const remedy = remedyFor(state, reference)
  if (isInCluster === false && !state.hasUnreadParts) {
    const message = `${field} names ${idOf(ref)}, which neither Git nor the cluster has, so this ${holder.object.kind} ${consequence}.`
    return [placedAt(state, holder, errorFinding('unknown-reference', message, { remedy }), path)]
  }
  if (isInCluster || isData(reference) || !isRead || state.cluster.flavour !== 'flux') return []
  const isUsedAlready = state
    .landingOn('base', destination)
    .some(({ object }) => fluxReferencesOf(object).some((other) => keyOf(other.ref) === keyOf(ref)))
  if (isUsedAlready) return []
  const message = `${field} names ${idOf(ref)}, which nothing in Git declares. Unless the cluster has it, this ${holder.object.kind} ${consequence}.`
  return [placedAt(state, holder, warning('unknown-reference', message, { remedy }), path)]
}

export const unknownReference: Check = {
  needs: (state) => unmetReferences(state).flatMap((reference) => needsOf(state, reference)),
  run: async (state, _, target) =>
    (
      await Promise.all(
        unmetReferences(state).map((reference) => findingsOf(state, target, reference)),
      )
    ).flat(),
}
