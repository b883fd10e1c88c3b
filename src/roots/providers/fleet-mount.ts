import { FileTree, isWithin, joinInside } from '../../files/tree.ts'
import type { Revisions } from '../../git/revisions.ts'
import { bothSides } from '../../lib/sides.ts'
import { KUSTOMIZE_GROUP } from '../../manifest/flux.ts'
import type { KubeObject } from '../../manifest/object.ts'

/**
 * A tenant's plan is made from one tree: the checkout, with the fleet's files in this directory.
 * Git refuses to track a path under `.git`, so no file of the checkout can take their place.
 */
export const FLEET_DIRECTORY = '.git/fleet'

/** The parent of the appliers that are copied from a live cluster. It exists only in the plan. */
export const COPIES_ROOT: KubeObject = {
  apiVersion: `${KUSTOMIZE_GROUP}/v1`,
  kind: 'Kustomization',
  metadata: { name: 'live-cluster' },
  spec: { interval: '10m', prune: false, sourceRef: { kind: 'Bucket', name: 'live-cluster' } },
}

export const isInFleet = (path: string | undefined): boolean =>
  isWithin(path ?? '', FLEET_DIRECTORY)

export const mountedPath = (path: string): string => joinInside(FLEET_DIRECTORY, path)

/** Whether the checkout is planned through appliers that are declared elsewhere. */
export const isTenant = ({ ownTrees }: Revisions): boolean => ownTrees !== undefined

/** Adds the same files of a fleet to both revisions. */
export function withFleetMounted(revisions: Revisions, fleet: FileTree): Revisions {
  const mounted = <T>(entries: ReadonlyMap<string, T>): [string, T][] =>
    [...entries].map(([path, value]) => [mountedPath(path), value])
  const files = mounted(fleet.files).map(
    ([repoPath, file]) => [repoPath, { id: file.id, repoPath, read: () => file.read() }] as const,
  )
  const trees = bothSides((side) => {
    const own = revisions.trees[side]
    return new FileTree([...own.files, ...files], {
      dropped: new Map([...own.dropped, ...mounted(fleet.dropped)]),
      submodules: new Map([...own.submodules, ...mounted(fleet.submodules)]),
    })
  })
  return { ...revisions, trees, ownTrees: revisions.trees }
}
