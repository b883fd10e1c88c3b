import { isAbsolute, relative } from 'node:path'
import { type FileTree, isWithin, isYamlPath, joinInside, parentOf } from '../files/tree.ts'
import type { Revisions } from '../git/revisions.ts'
import { sortBy } from '../lib/collections.ts'
import { bothSides, SIDES, type Sides } from '../lib/sides.ts'
import { errorFinding, type Finding } from '../plan/finding.ts'
import { takesShortcuts } from '../system/shortcuts.ts'
import { likelyDirectories } from './cluster-directories.ts'
import { selfBuildingRootsAt } from './declared-roots.ts'
import { plainEntry } from './entry-point.ts'
import { usesFlux, withInstallation } from './entry-points.ts'
import { impliedRoot } from './implied-root.ts'
import { type Cluster, pairUp, toCluster } from './pairing.ts'
import { type SourceDirectories, Survey } from './survey.ts'
import { withGuessedVersions } from './version-guess.ts'

export type { Cluster }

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
        remedy: 'Give the path from the root of the repository.',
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
