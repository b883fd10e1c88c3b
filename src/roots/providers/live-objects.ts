import type { Api, Resource } from '../../cluster/api.ts'
import { isDefined } from '../../lib/collections.ts'
import { HELM_GROUP, KUSTOMIZE_GROUP, OPERATOR_GROUP, SOURCE_GROUP } from '../../manifest/flux.ts'
import { listAt, textAt } from '../../manifest/json.ts'
import { idOf, isKubeObject, type KubeObject, namespaceOf, refOf } from '../../manifest/object.ts'

/** The appliers and sources of a live cluster that the identity may list, by their ids. */
export interface LiveObjects {
  byId: ReadonlyMap<string, KubeObject>
  /** False if the identity may not list the Kustomizations of all namespaces. */
  isComplete: boolean
}

const SOURCE_KINDS = ['GitRepository', 'OCIRepository', 'Bucket', 'HelmRepository', 'HelmChart']
const LISTED_KINDS = [
  [KUSTOMIZE_GROUP, 'Kustomization'],
  [HELM_GROUP, 'HelmRelease'],
  [OPERATOR_GROUP, 'ResourceSet'],
  ['source.extensions.fluxcd.io', 'ArtifactGenerator'],
  ...SOURCE_KINDS.map((kind) => [SOURCE_GROUP, kind] as const),
] as const

const OWNER_KINDS = [
  [KUSTOMIZE_GROUP, 'Kustomization'],
  [HELM_GROUP, 'HelmRelease'],
  [`resourceset.${OPERATOR_GROUP}`, 'ResourceSet'],
] as const

/** The id of the applier whose labels a live object carries. */
export function ownerIdOf(object: KubeObject): string | undefined {
  const label = (key: string): string | undefined => textAt(object, 'metadata', 'labels', key)
  return OWNER_KINDS.flatMap(([group, kind]) => {
    const name = label(`${group}/name`)
    return name ? [idOf({ kind, namespace: label(`${group}/namespace`), name })] : []
  })[0]
}

/** The owners of a live object that the identity can see, nearest first. */
export function ownersOf(object: KubeObject, { byId }: LiveObjects): KubeObject[] {
  const owners = new Set([object])
  for (const each of owners) {
    const owner = byId.get(ownerIdOf(each) ?? '')
    if (owner) owners.add(owner)
  }
  return [...owners].slice(1)
}

/** All namespaces if they may be listed. Otherwise the hints, and a service account's own. */
async function namespacesToTry(api: Api, hints: () => string[]): Promise<string[]> {
  const { status, body } = await api.client.request('/api/v1/namespaces')
  if (status === 200)
    return listAt(body, 'items').flatMap((item) => textAt(item, 'metadata', 'name') ?? [])
  // The refusal names the user, which saves asking who that is.
  const own = /"system:serviceaccount:([^:"]+):/.exec(textAt(body, 'message') ?? '')?.[1]
  return [...new Set([own, ...hints()].filter(isDefined))]
}

async function listIn(api: Api, resource: Resource, namespace: string): Promise<KubeObject[]> {
  const list = await api.client.read(api.pathOf(resource, namespace))
  return listAt(list, 'items').filter(isKubeObject)
}

/** `hints` gives namespaces to look in, for an identity that may not list across namespaces. */
export async function listFluxObjects(api: Api, hints: () => string[]): Promise<LiveObjects> {
  const found = await Promise.all(LISTED_KINDS.map(([group, kind]) => api.anyVersion(group, kind)))
  const resources = found.filter(isDefined)
  const lists = await Promise.all(resources.map((resource) => api.list(resource)))
  const forbidden = resources.filter((_, index) => lists[index] === 'forbidden')
  const namespaces = forbidden.length > 0 ? await namespacesToTry(api, hints) : []
  const parts = await Promise.all(
    forbidden.flatMap((resource) => namespaces.map((each) => listIn(api, resource, each))),
  )
  const objects = [...lists, ...parts].flatMap((list) => (list === 'forbidden' ? [] : list))
  return {
    byId: new Map(objects.map((object) => [idOf(refOf(object)), object])),
    isComplete: !forbidden.some(({ kind }) => kind === 'Kustomization'),
  }
}

/** The ConfigMap of a name in an applier's namespace. Undefined if it cannot be read. */
export async function readConfigMap(
  api: Api,
  applier: KubeObject,
  name: string,
): Promise<KubeObject | undefined> {
  const found = await api.get(await api.resource('v1', 'ConfigMap'), namespaceOf(applier), name)
  return found === 'forbidden' ? undefined : found
}
