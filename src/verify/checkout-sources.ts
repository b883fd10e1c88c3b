import { type Applier, type ApplierPair, latestOf } from '../fleet/applier.ts'
import type { ClusterState, Declared } from '../fleet/state.ts'
import type { Side } from '../lib/sides.ts'
import { idOf, refOf } from '../manifest/object.ts'
import { locationOf } from '../sources/location.ts'

/** The id of the source that an applier's files or chart come from. */
export function sourceIdOf({ kind, inputs }: Applier): string | undefined {
  const { source, chartSource } = kind.describe(inputs)
  return source ?? chartSource
}

/** The objects of the entry point's own cluster, by their ids. */
export function declaredById(state: ClusterState, side: Side): Map<string, Declared> {
  return new Map(state.landingOn(side, undefined).map((each) => [idOf(refOf(each.object)), each]))
}

/** Whether an applier reads one of these files of the repository, or would find one that is new. */
export function readsAnyOf(applier: Applier, paths: readonly string[]): boolean {
  const files = applier.inputs.files.flatMap(({ file }) => file.repoPath ?? [])
  const folderOf = (path: string): string => path.slice(0, path.lastIndexOf('/') + 1)
  const folders = [...new Set(files.map(folderOf))]
  return paths.some((path) => folders.some((folder) => path.startsWith(folder)))
}

/** The ids of the sources that move with the checkout's branch, and so come to name its commits. */
export function sourcesFollowingCheckout(state: ClusterState): Set<string | undefined> {
  const { changedPaths, trees } = state.workspace.revisions
  const changed = new Set(changedPaths)
  const filesOf = (applier: Applier | undefined) => applier?.inputs.files.map(({ file }) => file)
  const follows = (pair: ApplierPair): boolean => {
    const [before = [], after = []] = [filesOf(pair.base), filesOf(pair.head)]
    if (!latestOf(pair).parent)
      return [...before, ...after].some(({ repoPath }) => repoPath !== undefined)
    const kept = new Set(after.map(({ id }) => id))
    return (
      after.some(
        ({ id, repoPath = '' }) =>
          changed.has(repoPath) && trees.head.files.get(repoPath)?.id === id,
      ) ||
      (after.length > 0 &&
        before.some(({ id, repoPath = '' }) => changed.has(repoPath) && !kept.has(id)))
    )
  }
  const [base, head] = [declaredById(state, 'base'), declaredById(state, 'head')]
  const isRepointed = (id: string): boolean => {
    const [before, after] = [base.get(id)?.object, head.get(id)?.object]
    return before !== undefined && after !== undefined && locationOf(before) !== locationOf(after)
  }
  const ids = [...state.appliers.values()]
    .filter(follows)
    .flatMap((pair) => sourceIdOf(latestOf(pair)) ?? [])
  return new Set(ids.filter((id) => !isRepointed(id)))
}
