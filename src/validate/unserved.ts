import type { Api } from '../cluster/api.ts'
import { isCustom, type KindDefinition } from '../definitions/catalog.ts'
import { minorOf, NEWEST_FLUX, withdrawnBetween } from '../definitions/flux-versions.ts'
import type { ClusterState } from '../fleet/state.ts'
import { servedVersions } from '../manifest/kinds.ts'
import { isFluxGroup } from '../manifest/makers.ts'
import { groupOf, type KubeObject } from '../manifest/object.ts'
import { errorFinding } from '../plan/finding.ts'
import type { ObjectFinding } from '../targets/target.ts'
import { asGuess } from './certainty.ts'
import type { Question } from './selection.ts'

/** Kinds that a newer Kubernetes, or one with other feature gates, serves in other versions. */
const EVOLVING_KIND =
  /AdmissionPolicy(Binding)?$|^(ClusterTrustBundle|Device\w+|IPAddress|LeaseCandidate|PodCertificateRequest|PodGroup|Resource(Claim|ClaimTemplate|Slice)|ServiceCIDR|StorageVersionMigration|VolumeAttributesClass|Workload)$/

function notServed(object: KubeObject, by: string, instead: string | undefined): ObjectFinding {
  const message = `${by} does not serve ${object.kind} in ${object.apiVersion}.`
  const remedy = instead ? `Write it in ${instead}.` : 'Check apiVersion and kind.'
  return { ...errorFinding('unknown-kind', message, { remedy }), path: ['apiVersion'] }
}

function ofFlux(
  state: ClusterState,
  object: KubeObject,
  instead: string | undefined,
): ObjectFinding | undefined {
  const minor = minorOf(state, 'head')
  if ((minor ?? 0) > NEWEST_FLUX) return undefined
  if (!instead || !withdrawnBetween(0, NEWEST_FLUX).includes(object.apiVersion))
    return notServed(object, 'Flux', instead)
  const finding = notServed(object, `Flux 2.${minor ?? NEWEST_FLUX}`, instead)
  if (minor === undefined) return asGuess(finding, 'Git does not pin the version of Flux')
  return withdrawnBetween(0, minor).includes(object.apiVersion) ? finding : undefined
}

/**
 * The refusal of an object whose kind or version a throwaway cluster does not serve. Undefined
 * where the real cluster may well serve it.
 */
export async function refusalOfUnserved(
  state: ClusterState,
  { head, isEdited }: Question,
  definition: KindDefinition | undefined,
  api: Api,
): Promise<ObjectFinding | undefined> {
  const { applier, object } = head
  const { apiVersion, kind } = object
  // A version that the base relies on is served, or else a check reports its withdrawal.
  const isInUse = state
    .landingOn('base', applier.destination)
    .some((other) => other.object.apiVersion === apiVersion && other.object.kind === kind)
  if (isInUse || !isEdited) return undefined
  const group = groupOf(apiVersion)
  if (!isCustom(object)) {
    if (EVOLVING_KIND.test(kind)) return undefined
    const other = await api.anyVersion(group || (apiVersion.split('.')[0] ?? ''), kind)
    return notServed(object, 'Kubernetes', other?.apiVersion)
  }
  const served = servedVersions(definition?.head ?? null)
  const newest = served.find((version) => /\/v\d+$/.test(version)) ?? served.at(-1)
  if (served.includes(apiVersion) || definition?.origin === 'schemas') return undefined
  if (isFluxGroup(group) && (!definition || definition.origin === 'flux'))
    return ofFlux(state, object, newest)
  if (!definition) return undefined
  const finding = notServed(object, `The definition ${definition.head.metadata.name}`, newest)
  return definition.doubt ? asGuess(finding, definition.doubt) : finding
}
