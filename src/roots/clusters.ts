import { isAbsolute, relative } from 'node:path'
import { type FileTree, isWithin, isYamlPath, joinInside, parentOf } from '../files/tree.ts'
import type { Revisions } from '../git/revisions.ts'
import { sortBy, uniqueBy } from '../lib/collections.ts'
import { bothSides, SIDES, type Sides } from '../lib/sides.ts'
import { isEqual } from '../manifest/json.ts'
import { errorFinding, type Finding, warning } from '../plan/finding.ts'
import { takesShortcuts } from '../system/shortcuts.ts'
import { likelyDirectories } from './cluster-directories.ts'
import { selfBuildingRootsAt } from './declared-roots.ts'
import { type EntryPoint, type FluxEntry, plainEntry } from './entry-point.ts'
import { findEntryPoints, usesFlux, withInstallation } from './entry-points.ts'
import { impliedRoot } from './implied-root.ts'
import { losesSync } from './instances.ts'
import { reachOf } from './reach.ts'
import { type SourceDirectories, Survey } from './survey.ts'
import { withGuessedVersions } from './version-guess.ts'

export interface Cluster {
  /** The cluster's name in the plan. */
  path: string
  flavour: EntryPoint['flavour']
  entries: Sides<EntryPoint | undefined>
  /** False if `--path` leaves the cluster out. */
  selected: boolean
  /** `--path` names the cluster, so there may be further clusters that were not found. */
  isNamed?: boolean
  /** The file that declares the root, if the root's own build leaves that file out. */
  unappliedFile?: string
  findings: Finding[]
}

const LISTED_DIRECTORIES = 8
const MAY_SHAPE_ROOTS = /(\.(ya?ml|json|gotmpl)|Kustomization)$/

/** How a path is written in the plan and compared with what users type. */
export function clusterPath(typed: string, repository = '/'): string {
  return (
    joinInside(
      isAbsolute(typed) && typed.startsWith(repository) ? relative(repository, typed) : typed,
    ) || '.'
  )
}

function removedCluster(cluster: Cluster, base: EntryPoint, isStillThere: boolean): Cluster {
  const goesOn = { ...cluster, entries: { base, head: base } }
  if (base.flavour !== 'flux')
    return base.flavour === 'nmanifest' && isStillThere ? goesOn : cluster
  if (isStillThere && base.declaredIn === undefined) return goesOn
  const source = base.declaredIn ? { file: base.declaredIn, side: 'base' as const } : undefined
  if (isStillThere) {
    const message =
      'This change removes the declaration of the root of this cluster. A running Flux goes on applying its directory, and is planned so.'
    return { ...goesOn, findings: [warning('cluster-removed', message, { source })] }
  }
  const message =
    'This change removes the whole cluster from Git. A Flux that still runs there fails on the missing path and deletes nothing.'
  return {
    ...cluster,
    entries: { base: undefined, head: undefined },
    findings: [
      warning('cluster-removed', message, { source, remedy: 'Shut the cluster down separately.' }),
    ],
  }
}

/** Without `sync`, the operator deletes the root, and Flux deletes all that the root applied. */
function unsyncedCluster(cluster: Cluster, base: EntryPoint, file: string): Cluster {
  const message =
    'This change removes sync from the FluxInstance. The operator then deletes the root Kustomization, which deletes all that it applies.'
  const remedy =
    'To keep the objects, first patch spec.prune of the root to false, in kustomize.patches.'
  const findings = [warning('cluster-removed', message, { source: { file }, remedy })]
  return { ...cluster, entries: { base, head: undefined }, findings }
}

/** Whether a root's file lies in the root's own directory, and yet no Kustomization reads it. */
function isLeftOutOfOwnBuild(entry: FluxEntry, survey: Survey): boolean {
  const { declaredIn, path, instance } = entry
  if (instance || !declaredIn || !isWithin(declaredIn, path)) return false
  return !survey.graph.resourceFiles(reachOf(survey, entry).paths).has(declaredIn)
}

/** Flux never applies an edit to a root's file that no build lists, so the base's root goes on. */
function withRunningRoot(
  cluster: Cluster,
  base: FluxEntry,
  head: FluxEntry,
  surveys: Sides<Survey>,
): Cluster {
  const isEdited = !isEqual(
    [base.kustomization, base.source ?? null],
    [head.kustomization, head.source ?? null],
  )
  const unappliedFile = base.declaredIn
  if (!isEdited || unappliedFile === undefined || unappliedFile !== head.declaredIn) return cluster
  if (!SIDES.every((side) => isLeftOutOfOwnBuild(base, surveys[side]))) return cluster
  return {
    ...cluster,
    entries: { base, head: withInstallation(surveys.head, base) },
    unappliedFile,
  }
}

function toCluster(
  base: EntryPoint | undefined,
  head: EntryPoint | undefined,
  surveys: Sides<Survey>,
): Cluster {
  const { path, flavour, declaredIn } = (base ?? head) as EntryPoint
  const cluster = {
    path: path || '.',
    flavour,
    entries: { base, head },
    selected: true,
    findings: [],
  }
  const keepsSource = head?.flavour === 'flux' && head.declaredIn && (head.source || !head.instance)
  if (base?.instance && declaredIn && !keepsSource && losesSync(declaredIn, surveys))
    return unsyncedCluster(cluster, base, declaredIn)
  if (base?.flavour === 'flux' && head?.flavour === 'flux')
    return withRunningRoot(cluster, base, head, surveys)
  if (base)
    return head ? cluster : removedCluster(cluster, base, surveys.head.tree.hasDirectory(path))
  // A root outside Git ran before this change too, although the base showed no sign of it.
  const ranBefore =
    flavour === 'flux' && declaredIn === undefined && surveys.base.tree.hasDirectory(path)
  return ranBefore ? { ...cluster, entries: { base: head, head } } : cluster
}

function pairUp(surveys: Sides<Survey>): Cluster[] {
  const atHead = findEntryPoints(surveys.head)
  const found = {
    head: atHead,
    base: surveys.base === surveys.head ? atHead : findEntryPoints(surveys.base),
  }
  // An instance whose path changes overrules a leftover of `flux bootstrap` at its old path.
  const leavesPath = ({ instance, declaredIn, path }: EntryPoint): boolean =>
    instance !== undefined &&
    found.head.some(
      (head) => head.instance && head.declaredIn === declaredIn && head.path !== path,
    ) &&
    !found.head.some((head) => head.instance && head.path === path)
  const paired = uniqueBy(
    [...found.base.filter(leavesPath), ...found.base],
    (entry) => entry.path,
  ).map((base) => {
    const declaredAlike = (entry: EntryPoint): boolean =>
      entry.declaredIn !== undefined && entry.declaredIn === base.declaredIn
    const samePath = found.head.filter((head) => head.path === base.path)
    // A root whose path changes is still the same cluster, unless several clusters share its file.
    const [moved, other] = found.head.filter(declaredAlike)
    const isMoved = !other && found.base.filter(declaredAlike).length === 1
    return {
      base,
      head: samePath.find(declaredAlike) ?? (isMoved ? moved : undefined) ?? samePath[0],
    }
  })
  const taken = new Set(paired.flatMap(({ base, head }) => [base.path, head?.path]))
  const added = uniqueBy(found.head, (entry) => entry.path).filter((head) => !taken.has(head.path))
  return [
    ...paired.map(({ base, head }) => toCluster(base, head, surveys)),
    ...added.map((head) => toCluster(undefined, head, surveys)),
  ]
}

function namedCluster(directory: string, surveys: Sides<Survey>, isFlux: boolean): Cluster {
  const { base, head } = bothSides((side) => {
    if (!surveys[side].tree.hasDirectory(directory)) return undefined
    if (!isFlux) return plainEntry(directory, 'kustomize')
    const [declared] = selfBuildingRootsAt(surveys[side], directory)
    return withInstallation(surveys[side], declared ?? impliedRoot(surveys[side], directory))
  })
  return toCluster(base, head, surveys)
}

/** Whether a directory has manifests of its own, and so may be one root above what was found. */
function hasOwnManifests(survey: Survey, directory: string): boolean {
  const { file, files } = survey.graph.listing(directory)
  const isDirect = (path: string): boolean =>
    isYamlPath(path) && survey.tree.children(directory).includes(path)
  return file !== undefined || (directory !== '' && files.some(isDirect))
}

function listOf(paths: string[]): string {
  const more = paths.length - LISTED_DIRECTORIES
  return `${paths.slice(0, LISTED_DIRECTORIES).join(', ')}${more > 0 ? ` and ${more} more` : ''}`
}

const selectingLine = (path: string): string =>
  `--path ${path}, or "path: ${path}" in the action's inputs`

/** The cluster that one `--path` means. */
function resolvePath(path: string, found: Cluster[], surveys: Sides<Survey>): Cluster | Finding {
  const exact = found.find((cluster) => cluster.path === path)
  if (exact) return exact
  const directory = joinInside(path)
  const survey = [surveys.head, surveys.base].find(({ tree }) => tree.hasDirectory(directory))
  if (!survey) {
    const known =
      found.length > 0 ? ` The clusters are ${listOf(found.map((cluster) => cluster.path))}.` : ''
    return errorFinding(
      'no-entry-point',
      `The path ${path} is a directory at neither revision.${known}`,
      {
        remedy: 'Give it from the root of the repository.',
      },
    )
  }
  const below = found.filter((cluster) => isWithin(cluster.path, directory))
  const isDeclared = ({ entries }: Cluster): boolean =>
    (entries.head ?? entries.base)?.declaredIn !== undefined
  const [first, second] = below
  if (!first || (!below.some(isDeclared) && hasOwnManifests(survey, directory))) {
    const isFlux =
      usesFlux(surveys.head) ||
      usesFlux(surveys.base) ||
      found.some(({ flavour }) => flavour === 'flux')
    return namedCluster(directory, surveys, isFlux)
  }
  if (!second) return first
  const paths = below.map((cluster) => cluster.path)
  return errorFinding(
    'no-entry-point',
    `The path ${path} is no cluster, but holds ${paths.length}: ${listOf(paths)}.`,
    {
      remedy: `Leave the path out to plan them all, or name one with ${selectingLine(first.path)}.`,
    },
  )
}

function noCluster(survey: Survey): Finding {
  const likely = likelyDirectories(survey).map((directory) => directory || '.')
  const message = 'No cluster was found: Git holds no root Kustomization or FluxInstance.'
  const [first] = likely
  if (first === undefined)
    return errorFinding('no-entry-point', message, {
      remedy: `Name the directory that Flux applies with ${selectingLine('DIRECTORY')}.`,
    })
  return errorFinding(
    'no-entry-point',
    `${message} Flux probably starts from ${first === '.' ? "the repository's top" : listOf(likely)}.`,
    {
      remedy: `Select a directory with ${selectingLine(first)}.`,
    },
  )
}

function sourceDirectories(assignments: readonly string[], repository: string): SourceDirectories {
  return new Map(
    assignments.flatMap((text) => {
      const index = text.indexOf('=')
      const typed = text.slice(index + 1)
      const directory = isAbsolute(typed) ? relative(repository, typed) : typed
      return directory.startsWith('..')
        ? []
        : [[text.slice(0, index), joinInside(directory)] as const]
    }),
  )
}

/**
 * The clusters of both revisions, and any others that `--path` names. `sources` are the values of
 * `--source`.
 */
export function findClusters(
  {
    trees,
    changedPaths,
    git,
  }: Pick<Revisions, 'trees' | 'changedPaths'> & {
    git: { directory: string; origin?: { url: string | undefined } }
  },
  typedPaths: readonly string[],
  sources: readonly string[] = [],
): { clusters: Cluster[]; findings: Finding[] } {
  const mapped = sourceDirectories(sources, git.directory)
  const surveyOf = (tree: FileTree): Survey => new Survey(tree, mapped, () => git.origin?.url)
  const head = surveyOf(trees.head)
  const isPlainEdit = (path: string): boolean =>
    path.startsWith('.github/workflows/') ||
    (!MAY_SHAPE_ROOTS.test(path) && SIDES.every((side) => trees[side].hasDirectory(parentOf(path))))
  const surveys = {
    head,
    base: takesShortcuts() && changedPaths.every(isPlainEdit) ? head : surveyOf(trees.base),
  }
  const found = sortBy(pairUp(surveys), (cluster) => cluster.path)
  const paths = new Set(typedPaths.map((path) => clusterPath(path, git.directory)))
  if (paths.size === 0)
    return {
      clusters: withGuessedVersions(found, trees.base),
      findings: found.length > 0 ? [] : [noCluster(surveys.head)],
    }

  const resolved = [...paths].map((path) => resolvePath(path, found, surveys))
  const named = resolved.filter((result) => 'entries' in result)
  const clusters = [...new Set([...found, ...named])].map((cluster) => ({
    ...cluster,
    selected: named.includes(cluster),
    isNamed: named.includes(cluster),
  }))
  return {
    clusters: withGuessedVersions(
      sortBy(clusters, (cluster) => cluster.path),
      trees.base,
    ),
    findings: resolved.filter((result) => 'level' in result),
  }
}
