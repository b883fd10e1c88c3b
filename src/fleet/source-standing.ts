import { digestOf, type FileTree } from '../files/tree.ts'
import { cached } from '../lib/memo.ts'
import { bothSides, type Sides } from '../lib/sides.ts'
import { isSuspended, type Reference } from '../manifest/flux.ts'
import { textAt, withValue } from '../manifest/json.ts'
import { idOf, type KubeObject } from '../manifest/object.ts'
import { asFailure } from '../plan/finding.ts'
import { isTenant } from '../roots/providers/fleet-mount.ts'
import { artifactMappingOf, followedRef, isPinned } from '../sources/followed-ref.ts'
import { locationOf, repositoryOf } from '../sources/location.ts'
import { fetchSource } from './foreign-source.ts'
import type { Root } from './root.ts'
import type { SourceTools } from './workspace.ts'

/** How a source stands to the change that is planned. docs/guide/tenants.md has the table. */
export type Standing =
  /** The source gets the change: with the merge, or `later` with the next release. */
  | { is: 'reached'; trees: Sides<FileTree>; isLater: boolean }
  /** The source is this repository at a ref that the merge does not move. */
  | { is: 'unreached'; trees: Sides<FileTree> }
  /** The source is the root's repository, and that is not the checkout. */
  | { is: 'held'; tree: FileTree }
  | { is: 'foreign' }

/** One source of one cluster, at one revision. */
export interface SourceUse {
  reference: Reference
  /** Undefined if Git does not declare the source. */
  source: KubeObject | undefined
  /** The source at the other revision. */
  counterpart: KubeObject | undefined
  /** The file that declares the source. */
  declaredIn?(): string | undefined
  /** The reference is the root's own, or the source fetches the same as the root's. */
  isOfRoot: boolean
  root: Root | undefined
}

const FOREIGN: Standing = { is: 'foreign' }

const reached = (trees: Sides<FileTree>, isLater = false): Standing => ({
  is: 'reached',
  trees,
  isLater,
})

const checkoutTrees = ({ revisions }: SourceTools): Sides<FileTree> =>
  revisions.ownTrees ?? revisions.trees

const isMoved = ({ source, counterpart }: SourceUse): boolean =>
  source !== undefined &&
  counterpart !== undefined &&
  locationOf(source) !== locationOf(counterpart)

/** A ref that the change adds or edits takes effect at once, with the content that it has today. */
const keepsItsRef = (use: SourceUse): boolean => use.counterpart !== undefined && !isMoved(use)

/**
 * A suspended source keeps its artifact, whatever its spec says. A HelmRepository of the type oci
 * has no artifact, and ignores `suspend` (source-controller's helmrepository_controller.go).
 */
export const fetchesNothing = (source: KubeObject): boolean =>
  isSuspended(source) && textAt(source, 'spec', 'type') !== 'oci'

/** Whether a GitRepository has the address of the checkout, or of a root in the checkout. */
export function isOwnRepository(
  source: KubeObject | undefined,
  root: Root | undefined,
  { revisions }: SourceTools,
): boolean {
  if (source?.kind !== 'GitRepository') return false
  const ofRoot = isTenant(revisions) ? undefined : textAt(root?.source, 'spec', 'url')
  const wanted = repositoryOf(textAt(source, 'spec', 'url') ?? '')
  return [ofRoot, revisions.git.origin.url].some((url) => url && repositoryOf(url) === wanted)
}

/** The branch that a source follows, if the merge is known to go into a different branch. */
export function otherBranchOf(
  source: KubeObject | undefined,
  { revisions: { baseBranch } }: SourceTools,
): string | undefined {
  const ref = followedRef(source)
  const isOther = ref?.type === 'branch' && baseBranch !== undefined && ref.name !== baseBranch
  return isOther ? ref.name : undefined
}

export function followsBaseBranch(source: KubeObject | undefined, workspace: SourceTools): boolean {
  const ref = followedRef(source)
  return ref?.type === 'branch' && ref.name === workspace.revisions.baseBranch
}

/**
 * The files at the ref of a source of this repository, or undefined if they cannot be read. A
 * branch is read from the origin, since a mirror may give the base branch another name.
 */
export function readOwnRef(
  source: KubeObject,
  { network, revisions }: SourceTools,
): Promise<FileTree | undefined> {
  const origin = followedRef(source)?.type === 'branch' && revisions.git.origin.url
  const fetched = origin ? withValue(source, ['spec', 'url'], origin) : source
  return fetchSource(fetched, network, true).catch((error: unknown) => void asFailure(error))
}

/** The files of the checkout that a source gets, if it gets any. */
export function reachedTrees(
  standing: Standing | undefined,
  { root }: SourceUse,
): Sides<FileTree> | undefined {
  if (standing?.is === 'unreached') return root?.entry.reachesEveryRef ? standing.trees : undefined
  return standing?.is === 'reached' ? standing.trees : undefined
}

/** The edit that moves a pin does not count as a change to the directory that holds the pin. */
function isUnchanged({ base, head }: Sides<FileTree>, ignored: string | undefined): boolean {
  const contentOf = ({ files }: FileTree): string =>
    digestOf([...files].filter(([, file]) => !ignored || file.repoPath !== ignored))
  return contentOf(base) === contentOf(head)
}

function ofNamedMapping(use: SourceUse, trees: Sides<FileTree>): Standing | undefined {
  // What differs between two published versions is in the registry, not in this change.
  if (isMoved(use) && isUnchanged(trees, use.declaredIn?.())) return undefined
  const waitsForRelease = isPinned(use.source) || followedRef(use.source)?.type === 'semver'
  return reached(trees, waitsForRelease && keepsItsRef(use))
}

/** For a source that follows a tag, a range or a pin of content which is made from the checkout. */
function ofReleases(use: SourceUse, trees: Sides<FileTree>, workspace: SourceTools): Standing {
  if (!keepsItsRef(use)) return FOREIGN
  if (!isPinned(use.source)) return reached(trees, true)
  return isTenant(workspace.revisions) ? { is: 'unreached', trees } : FOREIGN
}

/** Undefined for a source that `source` does not map to a directory. */
export function mappedStanding(use: SourceUse, workspace: SourceTools): Standing | undefined {
  const { mappedSources } = workspace
  const named = mappedSources.get(idOf(use.reference))
  if (named) return ofNamedMapping(use, named)
  const mapping = artifactMappingOf(use.source, mappedSources.keys())
  const trees = mapping && mappedSources.get(mapping.key)
  if (!mapping || !trees) return undefined
  if (mapping.isSameTag) return reached(trees)
  return use.isOfRoot ? reached(trees, true) : ofReleases(use, trees, workspace)
}

async function ofOwnRepository(
  use: SourceUse,
  source: KubeObject,
  workspace: SourceTools,
): Promise<Standing> {
  const trees = checkoutTrees(workspace)
  if (followedRef(source)?.type !== 'branch') return ofReleases(use, trees, workspace)
  if (followsBaseBranch(source, workspace)) return reached(trees)
  const isOther = otherBranchOf(source, workspace) !== undefined
  if (isOther && (await readOwnRef(source, workspace)))
    return keepsItsRef(use) ? { is: 'unreached', trees } : FOREIGN
  // In doubt, a tenant's source gets the change. Beside a root, another branch is fetched.
  return isTenant(workspace.revisions) && !isMoved(use) ? reached(trees) : FOREIGN
}

const rootTrees = new WeakMap<Sides<FileTree>, Map<string, Sides<FileTree>>>()

function ofRoot({ source, root }: SourceUse, workspace: SourceTools): Standing {
  const { revisions } = workspace
  const directory = root?.entry.sourceRoot ?? ''
  const trees = cached(
    cached(rootTrees, revisions.trees, () => new Map<string, Sides<FileTree>>()),
    directory,
    () => bothSides((side) => revisions.trees[side].subtree(directory)),
  )
  if (isTenant(revisions)) return { is: 'held', tree: trees.base }
  const type = followedRef(source)?.type
  // Without a mapping, nothing says that a floating tag of an artifact waits for a release.
  const isRelease = source?.kind === 'GitRepository' ? type !== 'branch' : type === 'semver'
  return reached(trees, isRelease || isPinned(source))
}

export async function standingOf(use: SourceUse, workspace: SourceTools): Promise<Standing> {
  const { source, root, isOfRoot } = use
  const held = root?.entry.heldRef
  if (held && isOfRoot) return { is: 'held', tree: held.tree }
  const mapped = mappedStanding(use, workspace)
  if (mapped) return mapped
  const isOwn = (): boolean => isOwnRepository(source, root, workspace)
  // A fleet may be another branch of the checkout's repository, but not the branch merged into.
  const isMergedInto =
    isTenant(workspace.revisions) && isOwn() && followsBaseBranch(source, workspace)
  if (isOfRoot && !isMergedInto) return ofRoot(use, workspace)
  return source && isOwn() ? ofOwnRepository(use, source, workspace) : FOREIGN
}
