import { type FileTree, isWithin, parentOf } from '../files/tree.ts'
import { type Applier, failuresOf, hasErrors, hasFailed } from '../fleet/applier.ts'
import type { ClusterState } from '../fleet/state.ts'
import { best, isDefined } from '../lib/collections.ts'
import { cached, once } from '../lib/memo.ts'
import { directoriesBelow } from '../roots/reach.ts'
import { Survey } from '../roots/survey.ts'
import {
  isBelowReadKustomization,
  isLooseManifest,
  nearestBuild,
  type ReadParts,
} from './meant-for-cluster.ts'
import { bestGuess, guessForFile, sourceRemedy } from './source-guess.ts'
import { type UnplannedBuild, unplannedBuilds } from './unplanned-builds.ts'
import { type ForeignSource, foreignSourceOf, isSuspected } from './unread-sources.ts'

/** Why a file may be applied although no planned Kustomization reads it, and how to find out. */
export interface Doubt {
  /** A clause, such as "the source of NAME was not read". */
  why: string
  remedy?: string | undefined
}

/** An applier that may lead to files beyond its known inputs. */
interface BlindSpot {
  applier: Applier
  state: ClusterState
  why: string
  source: ForeignSource | undefined
}

/** Whether an applier's own spec declares its children, as a ResourceSet's does. */
const declaresChildrenItself = ({ outlook, inputs }: Applier): boolean =>
  outlook.cost === 'local' && inputs.files.length === 0

/** Whether an applier fails at the head, so that the children which go on running are unknown. */
function hidesChildren(head: Applier): boolean {
  if (failuresOf(head).length === 0) return false
  return (
    head.outlook.cost === 'local' &&
    !head.kind.describe(head.inputs).isForeign &&
    ((!head.parent && head.policy.prune.hasInventory) || head.outlook.mayNest())
  )
}

function blindSpotOf(applier: Applier, state: ClusterState): BlindSpot | undefined {
  const { outlook, result, name } = applier
  if (hasFailed(applier) && outlook.cost === 'download' && outlook.mayNest())
    return { applier, state, why: `${name} was not rendered`, source: undefined }
  const why = outlook.blindSpot?.(result, name)
  const source = why === undefined ? undefined : foreignSourceOf(applier, state)
  return why === undefined || source?.requiredEvidence === 'ruled-out'
    ? undefined
    : { applier, state, why, source }
}

/** Tells whether a part of the fleet that failed, or is unread or unplanned, may include a file. */
export class BlindSpots {
  readonly #states: readonly ClusterState[]
  readonly #read: () => ReadParts
  readonly #surveys = new Map<FileTree, Survey>()
  readonly #unplanned = new Map<FileTree, UnplannedBuild[]>()

  constructor(states: readonly ClusterState[], read: () => ReadParts) {
    this.#states = states
    this.#read = read
  }

  readonly #broken = once(() =>
    this.#states.flatMap((state) =>
      [...state.appliers.values()].flatMap((pair) =>
        pair.head && hidesChildren(pair.head) ? { pair, head: pair.head, state } : [],
      ),
    ),
  )

  readonly #unread = once(() =>
    this.#states.flatMap((state) =>
      [...state.appliers.values()].flatMap(({ head }) => (head && blindSpotOf(head, state)) ?? []),
    ),
  )

  #surveyOf(tree: FileTree): Survey {
    return cached(this.#surveys, tree, () => new Survey(tree))
  }

  /** Whether a Kustomization below an applier may build a file. True if its path is unknown. */
  #mayLeadTo(tree: FileTree, file: string, applier: Applier, { roots }: ClusterState): boolean {
    const directories = directoriesBelow(
      this.#surveyOf(tree),
      applier.object,
      roots.head?.entry.sourceRoot ?? '',
    )
    return directories?.some((directory) => isWithin(file, directory)) ?? true
  }

  #ofBrokenParent(tree: FileTree, file: string): Doubt | undefined {
    const broken = this.#broken().find(({ pair: { base }, head, state }) => {
      // An error at both revisions may lie in the very file that lists the children.
      const mayHaveAnyChild = hasErrors(head) && (!base || failuresOf(base).length > 0)
      return mayHaveAnyChild || this.#mayLeadTo(tree, file, head, state)
    })?.head
    if (!broken) return undefined
    if (hasErrors(broken))
      return {
        why: `${broken.name} does not build, so its children are unknown`,
        remedy: 'Fix that first.',
      }
    const [cause] = failuresOf(broken)
    return {
      why: `${broken.name} could not be built here and has unknown children`,
      remedy: [cause?.message, cause?.remedy].filter(isDefined).join(' '),
    }
  }

  #ofUnplannedBuild(tree: FileTree, file: string): Doubt | undefined {
    const builds = cached(this.#unplanned, tree, () =>
      unplannedBuilds(this.#states, this.#surveyOf(tree), this.#read()),
    )
    const nearness = ({ directories }: UnplannedBuild): number =>
      Math.max(
        -1,
        ...directories.filter((each) => isWithin(file, each)).map(({ length }) => length),
      )
    const build = best(builds, nearness, 0)
    return (
      build && {
        why: build.why,
        remedy: `To plan that directory, add --path ${build.directories[0]}.`,
      }
    )
  }

  /**
   * Whether an artifact may hold a file although no name or path points to that. A file among the
   * apps that a cluster lists is more likely a forgotten entry, unless the artifact's own
   * Kustomization lies beside it.
   */
  #mayHoldWithoutSign(file: string, { id, applier }: ForeignSource): boolean {
    if (id.startsWith('GitRepository/') || !isBelowReadKustomization(file, this.#read()))
      return true
    return parentOf(applier.declaredAt()?.file ?? '') === nearestBuild(file, this.#read())
  }

  #ofUnreadPart(tree: FileTree, file: string): Doubt | undefined {
    const guess = bestGuess(
      this.#unread().flatMap(({ why, source }) => {
        const each = source && guessForFile(tree, source, file)
        const isLikely =
          each &&
          isSuspected(source, each.evidence) &&
          (each.evidence || this.#mayHoldWithoutSign(file, source))
        return isLikely ? { ...each, why } : []
      }),
    )
    if (!guess?.evidence && !isLooseManifest(tree, file, this.#read())) return undefined
    if (guess) return { why: guess.why, remedy: sourceRemedy(guess) }
    const spot = this.#unread().find(({ applier, state, source }) => {
      if (source) return isSuspected(source, undefined) && this.#mayHoldWithoutSign(file, source)
      // The children that a chart or a remote base declares may have any path.
      return !declaresChildrenItself(applier) || this.#mayLeadTo(tree, file, applier, state)
    })
    const remedy =
      spot?.source &&
      `If that source is a directory of this repository, add --source ${spot.source.id}=DIR.`
    return spot && { why: spot.why, remedy }
  }

  /** The doubt from the part that most likely includes a file, if any part may. */
  doubtAbout(tree: FileTree, file: string): Doubt | undefined {
    return (
      this.#ofBrokenParent(tree, file) ??
      this.#ofUnreadPart(tree, file) ??
      this.#ofUnplannedBuild(tree, file)
    )
  }
}
