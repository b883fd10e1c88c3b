import { FileTree, type TreeFile } from '../files/tree.ts'
import { cached, once } from '../lib/memo.ts'
import { SIDES } from '../lib/sides.ts'
import { isEqual } from '../manifest/json.ts'
import { type ApplierPair, latestOf } from './applier.ts'
import type { ClusterState } from './state.ts'

/** A file of the checkout as a source gets it only with the next release. */
interface UnreleasedFile extends TreeFile {
  isUnreleased: true
}

const unreleasedFiles = new WeakMap<TreeFile, UnreleasedFile>()
const unreleasedTrees = new WeakMap<FileTree, FileTree>()

/** The mark is on each file, so that it survives includes, generated artifacts and charts. */
export function asUnreleased(tree: FileTree): FileTree {
  const marked = (file: TreeFile): TreeFile =>
    cached(unreleasedFiles, file, () => ({ ...file, isUnreleased: true }))
  return cached(
    unreleasedTrees,
    tree,
    () =>
      new FileTree(
        [...tree.files].map(([path, file]) => [path, marked(file)]),
        tree,
      ),
  )
}

/** Tells for each applier of a cluster whether its changes arrive only with the next release. */
export function waitsForReleaseIn(state: ClusterState): (pair: ApplierPair) => boolean {
  const changed = new Set(state.workspace.revisions.changedPaths)
  const changedFilesOf = (pair: ApplierPair): TreeFile[] =>
    SIDES.flatMap((side) => pair[side]?.inputs.files ?? [])
      .map(({ file }) => file)
      .filter(({ repoPath }) => repoPath !== undefined && changed.has(repoPath))
  const areUnreleased = (files: TreeFile[]): boolean =>
    files.length > 0 && files.every((file) => 'isUnreleased' in file)
  const isAllUnreleased = once(() => areUnreleased(state.affected.flatMap(changedFilesOf)))

  const waits = (pair: ApplierPair): boolean => {
    const { base, head } = pair
    const parent = state.appliers.get(latestOf(pair).parent?.key ?? '')
    const files = changedFilesOf(pair)
    const isRedeclared = !base || !head || !isEqual(base.object.spec, head.object.spec)
    // An applier that is new or removed does nothing until its parent does.
    if (!base || !head) return parent !== undefined && waits(parent)
    if (isRedeclared && !(parent && waits(parent))) return !parent && areUnreleased(files)
    if (files.length > 0) return areUnreleased(files)
    // Variables or values changed, and any applier of the cluster may have changed them.
    return isRedeclared || isAllUnreleased()
  }
  const answers = new Map<ApplierPair, boolean>()
  return (pair) => cached(answers, pair, () => waits(pair))
}
