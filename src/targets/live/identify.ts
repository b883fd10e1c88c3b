import type { Api } from '../../cluster/api.ts'
import { joinInside } from '../../files/tree.ts'
import { destinationOf, KUSTOMIZE_GROUP, SOURCE_GROUP, sourceRefOf } from '../../manifest/flux.ts'
import { textAt } from '../../manifest/json.ts'
import { type KubeObject, namespaceOf } from '../../manifest/object.ts'
import type { Cluster } from '../../roots/clusters.ts'
import type { FluxEntry } from '../../roots/entry-point.ts'
import { locationOf, repositoryOf } from '../../sources/location.ts'

/** Which of the repository's clusters a server is, by what its Flux follows. */
export interface Identity {
  runsFlux: boolean
  /** The identity may not read the server's root Kustomization. */
  hidesRoot?: boolean
  matches: Cluster[]
}

const pathOf = (kustomization: KubeObject): string =>
  joinInside(textAt(kustomization, 'spec', 'path') ?? '')

async function liveRoots(api: Api, entries: FluxEntry[]): Promise<KubeObject[] | 'forbidden'> {
  const resource = await api.anyVersion(KUSTOMIZE_GROUP, 'Kustomization')
  const names = new Map(
    entries.map(({ kustomization }) => [
      `${namespaceOf(kustomization)}/${kustomization.metadata.name}`,
      kustomization,
    ]),
  )
  const found = await Promise.all(
    [...names.values()].map((root) => api.get(resource, namespaceOf(root), root.metadata.name)),
  )
  const roots = found.filter((root) => typeof root === 'object')
  // Where Git does not declare the root, its name is only a guess.
  return roots.length > 0 ? roots : api.list(resource)
}

async function sourceOf(api: Api, root: KubeObject): Promise<KubeObject | undefined> {
  const { kind, namespace, name } = sourceRefOf(root)
  const source = await api.get(await api.anyVersion(SOURCE_GROUP, kind), namespace, name)
  return source === 'forbidden' ? undefined : source
}

export async function identify(api: Api, clusters: Cluster[]): Promise<Identity> {
  const entries = clusters.flatMap((cluster) => {
    const entry = cluster.entries.base ?? cluster.entries.head
    return entry?.flavour === 'flux' ? [{ cluster, entry }] : []
  })
  const roots = await liveRoots(
    api,
    entries.map(({ entry }) => entry),
  )
  if (roots === 'forbidden') return { runsFlux: true, hidesRoot: true, matches: [] }
  const matches: Cluster[] = []
  for (const root of roots.filter((candidate) => !destinationOf(candidate))) {
    const samePath = entries.filter(({ entry }) => pathOf(entry.kustomization) === pathOf(root))
    const source = samePath.length > 0 ? await sourceOf(api, root) : undefined
    const urlOf = (object: KubeObject): string => repositoryOf(textAt(object, 'spec', 'url') ?? '')
    // Another repository may well use the same path.
    const sameRepository = samePath.filter(
      ({ entry }) => !source || !entry.source || urlOf(entry.source) === urlOf(source),
    )
    const [only, second] =
      sameRepository.length > 1
        ? sameRepository.filter(
            ({ entry }) =>
              source && entry.source && locationOf(entry.source) === locationOf(source),
          )
        : sameRepository
    if (only && !second) matches.push(only.cluster)
  }
  return { runsFlux: roots.length > 0, matches }
}
