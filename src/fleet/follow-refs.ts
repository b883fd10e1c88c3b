import { FileTree } from '../files/tree.ts'
import { isDefined } from '../lib/collections.ts'
import { bothSides, onBothSides, type Side, type Sides } from '../lib/sides.ts'
import { isSuspended } from '../manifest/flux.ts'
import { textAt } from '../manifest/json.ts'
import { idOf, type KubeObject, refOf } from '../manifest/object.ts'
import type { Cluster } from '../roots/clusters.ts'
import type { EntryPoint } from '../roots/entry-point.ts'
import { isTenant } from '../roots/providers/fleet-mount.ts'
import { artifactMappingOf, describeRef, followedRef } from '../sources/followed-ref.ts'
import { repositoryOf } from '../sources/location.ts'
import { type ApplierPair, latestOf } from './applier.ts'
import { expandCluster } from './expand.ts'
import { isSourceOfRoot } from './root.ts'
import {
  followsBaseBranch,
  otherBranchOf,
  readOwnRef,
  type Standing,
  standingOf,
} from './source-standing.ts'
import { type ClusterState, objectsIn } from './state.ts'
import { belongsToFleet } from './tenant.ts'
import type { SourceTools, Workspace } from './workspace.ts'

/** How a cluster follows the repository that is planned. */
export interface Following {
  /** The refs, such as `branch main`. Empty where Git does not show them. */
  refs: string[]
  /** False if the merge moves none of the refs through which the change would reach the cluster. */
  isReached: boolean
  /** Whether any source of the cluster stands for the checkout, at any ref. */
  readsCheckout: boolean
  /** The cluster if it got the change at once. This shows which files are meant for the cluster. */
  ifReached: ClusterState
}

export interface FollowedState extends ClusterState {
  following?: Following
}

export const ifReached = (state: FollowedState): ClusterState => state.following?.ifReached ?? state

/** The sources of a cluster that have refs, at the head. */
export function sourcesWithRefs(state: ClusterState): KubeObject[] {
  const destinations = new Set([...state.appliers.values()].map(({ head }) => head?.destination))
  return [...destinations]
    .flatMap((destination) => objectsIn(state.landingOn('head', destination)))
    .filter((object) => followedRef(object) !== undefined)
}

async function standingsIn(state: ClusterState): Promise<[KubeObject, Standing['is']][]> {
  const root = state.roots.head
  const former = new Map(
    objectsIn(state.landingOn('base', undefined))
      .filter((object) => followedRef(object) !== undefined)
      .map((object) => [idOf(refOf(object)), object]),
  )
  return Promise.all(
    sourcesWithRefs(state).map(async (source) => {
      const reference = { ...refOf(source), namespace: refOf(source).namespace ?? '' }
      const isOfRoot = isSourceOfRoot(root, reference, source)
      const counterpart = former.get(idOf(reference)) ?? source
      const use = { reference, source, counterpart, isOfRoot, root }
      return [source, (await standingOf(use, state.workspace)).is]
    }),
  )
}

/** The root's source at both revisions, unless the root is new, removed or in a fleet. */
function rootSources({ roots, workspace }: ClusterState): Sides<KubeObject> | undefined {
  const { base, head } = bothSides((side) => roots[side]?.source)
  return base && head && !isTenant(workspace.revisions) ? { base, head } : undefined
}

function movesRef({ base, head }: Sides<KubeObject>): boolean {
  const addressOf = (source: KubeObject): string =>
    repositoryOf(textAt(source, 'spec', 'url') ?? '')
  return (
    addressOf(base) === addressOf(head) &&
    describeRef(base) !== describeRef(head) &&
    !isSuspended(head)
  )
}

function mayLeaveCheckout(state: ClusterState): boolean {
  const sources = rootSources(state)
  if (!sources) return false
  return otherBranchOf(sources.base, state.workspace) !== undefined || movesRef(sources)
}

/** A file that equals the base's is the base's, so that findings can name its lines. */
function withKnownFiles(tree: FileTree, { revisions }: SourceTools): FileTree {
  const files = [...tree.files].map(([path, file]) => {
    const known = revisions.trees.base.files.get(path)
    return [path, known?.id === file.id ? known : file] as const
  })
  return new FileTree(files, tree)
}

/** The root at one revision, with its files taken from the ref that its source names. */
async function entryAtRef(state: ClusterState, side: Side): Promise<EntryPoint | undefined> {
  const { entry, source } = state.roots[side] ?? {}
  const tree = source && (await readOwnRef(source, state.workspace))
  if (!tree || entry?.flavour !== 'flux') return undefined
  return { ...entry, heldRef: { source, tree: withKnownFiles(tree, state.workspace) } }
}

/** Whether the checkout's own revision is what the root's source holds on one side of a move. */
function isAtCheckout(state: ClusterState, source: KubeObject, side: Side): boolean {
  const { workspace } = state
  if (artifactMappingOf(source, workspace.mappedSources.keys())?.isSameTag) return true
  // Unless the base branch is known, the root is taken to have followed it until now.
  const isUnknown = side === 'base' && workspace.revisions.baseBranch === undefined
  return isUnknown ? followedRef(source)?.type === 'branch' : followsBaseBranch(source, workspace)
}

/** Undefined if the checkout stands for the root's source, or if the ref cannot be read. */
async function entriesAtRefs(state: ClusterState): Promise<Cluster['entries'] | undefined> {
  const sources = rootSources(state)
  if (!sources) return undefined
  if (!movesRef(sources)) {
    const held = otherBranchOf(sources.base, state.workspace) && (await entryAtRef(state, 'base'))
    return held ? { base: held, head: held } : undefined
  }
  // Terraform or a person may apply the new ref, so a move counts on whichever branch it is made.
  const { base, head } = await onBothSides(async (side) =>
    isAtCheckout(state, sources[side], side)
      ? state.cluster.entries[side]
      : entryAtRef(state, side),
  )
  return base && head && { base, head }
}

const withEveryRefReached = (cluster: Cluster): Cluster => ({
  ...cluster,
  entries: bothSides((side) => {
    const entry = cluster.entries[side]
    return entry?.flavour === 'flux' ? { ...entry, reachesEveryRef: true } : entry
  }),
})

async function followingOf(
  state: ClusterState,
  atCheckout: ClusterState,
  workspace: Workspace,
): Promise<Following> {
  const { cluster, roots } = state
  const standings = await standingsIn(state)
  const standing = (wanted: Standing['is']): KubeObject[] =>
    standings.flatMap(([source, is]) => (is === wanted ? [source] : []))
  const [reached, unreached] = [standing('reached'), standing('unreached')]
  const asIf =
    unreached.length > 0
      ? await expandCluster(withEveryRefReached(atCheckout.cluster), workspace)
      : atCheckout

  const tenant = isTenant(workspace.revisions)
  const rootSource = roots.head?.entry.heldRef?.source ?? roots.head?.source
  const { base, head } = cluster.entries
  const isRootUnreached = base?.heldRef !== undefined && base === head
  const missed = [...(isRootUnreached ? [rootSource] : []), ...unreached]
  const isCutOff = reached.length === 0 && (tenant || isRootUnreached)
  const missesChange = state.affected.length === 0 && asIf.affected.length > 0
  const isReached = missed.length === 0 || !(isCutOff || missesChange)
  const followed = tenant ? [...reached, ...unreached] : [rootSource]
  const isOfCheckout = (pair: ApplierPair): boolean => !belongsToFleet(latestOf(pair), workspace)
  return {
    refs: [...new Set((isReached ? followed : missed).map(describeRef).filter(isDefined))].sort(),
    isReached,
    readsCheckout: followed.length > 0 || [...asIf.appliers.values()].some(isOfCheckout),
    ifReached: asIf,
  }
}

/**
 * Expands a cluster at the refs that it follows. A patch or a variable may set the root's ref, so
 * the root is first built from the checkout, and is expanded again if it names another ref.
 */
export const expandFollowingRefs: typeof expandCluster = async (
  cluster,
  workspace,
  facts,
  needsOf = () => [],
): Promise<FollowedState> => {
  const atCheckout = await expandCluster(cluster, workspace, facts, (state) =>
    mayLeaveCheckout(state) ? [] : needsOf(state),
  )
  const entries = (await entriesAtRefs(atCheckout)) ?? cluster.entries
  const state = mayLeaveCheckout(atCheckout)
    ? await expandCluster({ ...cluster, entries }, workspace, facts, needsOf)
    : atCheckout
  return Object.freeze({ ...state, following: await followingOf(state, atCheckout, workspace) })
}
