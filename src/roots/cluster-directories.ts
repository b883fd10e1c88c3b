import { posix } from 'node:path'
import { ancestorsOf, isWithin, joinInside, parentOf } from '../files/tree.ts'
import { groupBy, uniqueBy } from '../lib/collections.ts'
import {
  HELM_GROUP,
  isHelmRelease,
  isKustomization,
  isResourceSet,
  KUSTOMIZE_GROUP,
  OPERATOR_GROUP,
} from '../manifest/flux.ts'
import { at, textAt } from '../manifest/json.ts'
import type { KubeObject } from '../manifest/object.ts'
import { repositoryOf } from '../sources/location.ts'
import { declaredEntry, mayBeRoot } from './declared-roots.ts'
import { FLUX_SYSTEM, type FluxEntry } from './entry-point.ts'
import { followsBranch, impliedRoot } from './implied-root.ts'
import { isSetAside, isUnfilled, specPathOf } from './paths.ts'
import type { PreviewedObject } from './preview.ts'
import { reachOf } from './reach.ts'
import { objectsWhere, type Survey, sourceOf } from './survey.ts'

const APPLIER_GROUPS = [KUSTOMIZE_GROUP, HELM_GROUP, OPERATOR_GROUP]

export function holdsAppliers(survey: Survey, path: string): boolean {
  const file = survey.tree.files.get(path)
  const mayHold = (text: string): boolean =>
    APPLIER_GROUPS.some((group) => text.includes(`${group}/v`))
  return (file ? objectsWhere(file, mayHold) : []).some(
    (object) =>
      at(object, 'spec') &&
      (isKustomization(object) || isHelmRelease(object) || isResourceSet(object)),
  )
}

function subdirectoriesOf({ tree }: Survey, directory: string): string[] {
  return tree.children(directory).filter((path) => tree.hasDirectory(path))
}

/**
 * Whether a directory is a skeleton that a script copies for each new cluster: one of its
 * Kustomizations has a placeholder in its path that neither Flux nor a replacement fills.
 */
export function isSkeleton(survey: Survey, directory: string): boolean {
  const { graph, tree } = survey
  const paths = survey.kustomizationsIn(directory).map(({ object }) => specPathOf(object))
  const replaces = (each: string): boolean => graph.listing(each).replacements.length > 0
  return (
    paths.some((path) => isUnfilled(path) && !path.includes('$') && !tree.hasDirectory(path)) &&
    ![...graph.included([directory])].some(replaces)
  )
}

/** `clusters/prod` may be a folder of clusters itself, such as `eu` and `us`. */
function clustersIn(survey: Survey, directory: string): string[] {
  const isFolder =
    survey.graph.listing(directory).file === undefined && survey.hasDuplicates(directory)
  const inner = isFolder
    ? subdirectoriesOf(survey, directory).flatMap((path) => clustersIn(survey, path))
    : []
  if (inner.length > 0) return inner
  return [...survey.graph.resourceFiles([directory])].some((file) => holdsAppliers(survey, file))
    ? [directory]
    : []
}

/** The directories under any `clusters/` that hold Flux appliers and are not taken. */
export function clusterDirectories(
  survey: Survey,
  isTaken: (directory: string) => boolean,
): string[] {
  const folders = new Set(
    survey
      .manifestPaths()
      .filter((path) => path.includes('clusters/'))
      .flatMap(ancestorsOf)
      .filter((directory) => posix.basename(directory) === 'clusters'),
  )
  return [...folders]
    .flatMap((folder) => subdirectoriesOf(survey, folder))
    .filter((directory) => !isTaken(directory))
    .flatMap((directory) => clustersIn(survey, directory))
}

/** The Kustomizations that no other Kustomization leads to, by the directory of their file. */
function outermostKustomizations(survey: Survey): Map<string, PreviewedObject[]> {
  const all = survey.completed(survey.kustomizationFiles()).filter(mayBeRoot)
  const byPath = uniqueBy(all, ({ object }) => specPathOf(object)).filter(
    ({ object }) => specPathOf(object) !== '',
  )
  const paths = byPath.flatMap((declared) => [
    ...reachOf(survey, declaredEntry(survey, declared)).paths,
  ])
  const read = survey.graph.resourceFiles(paths)
  const outermost = all.filter(({ file }) => !read.has(file) && !isSetAside(parentOf(file)))
  return groupBy(outermost, ({ file }) => parentOf(file))
}

/**
 * The roots that were probably applied by hand: Kustomizations that nothing applies, that lie
 * beside their GitRepository, and that build a directory of this repository.
 */
export function handAppliedRoots(survey: Survey): FluxEntry[] {
  return [...outermostKustomizations(survey)].flatMap(([directory, declared]) => {
    const files = survey.tree.children(directory)
    const entries = declared.flatMap((each) => {
      const entry = declaredEntry(survey, each)
      const source = survey.findSource(sourceOf(each.object), [each.file, ...files])
      const isLocal =
        entry.sourceRoot === '' && entry.path !== '' && survey.tree.hasDirectory(entry.path)
      return source && followsBranch(source) && isLocal ? [{ ...entry, source }] : []
    })
    const isOneCluster = entries.length > 1 && directory !== '' && !survey.hasDuplicates(directory)
    return isOneCluster ? [impliedRoot(survey, directory)] : entries
  })
}

/** The Kustomizations that build the top of this repository, where no kustomization file is. */
export function rootsAtTop(survey: Survey): FluxEntry[] {
  const origin = survey.origin()
  const all = survey.kustomizationsIn('')
  const isOwn = (source: KubeObject): boolean =>
    origin === undefined
      ? all.every(({ object }) => sourceOf(object).name === source.metadata.name)
      : repositoryOf(origin) === repositoryOf(textAt(source, 'spec', 'url') ?? '')
  if (survey.hasDuplicates('')) return []
  return all
    .filter((declared) => mayBeRoot(declared) && specPathOf(declared.object) === '')
    .map((declared) => declaredEntry(survey, declared))
    .filter(({ source }) => source && followsBranch(source) && isOwn(source))
}

/** The directory that a root applies, given a folder in it such as `kustomizations/`. */
function enclosingRoot(survey: Survey, directory: string): string {
  const parent = parentOf(directory)
  const { preview, graph, tree } = survey
  if (posix.basename(directory) === FLUX_SYSTEM) return parent
  const targets = survey
    .kustomizationsIn(directory)
    .map(({ object }) => joinInside(specPathOf(object)))
  const isPart =
    parent !== '' &&
    tree.children(parent).length > 1 &&
    preview.of(parent).length === preview.of(directory).length &&
    !targets.some((target) => isWithin(target, parent)) &&
    graph.listing(directory).file === undefined
  return isPart ? enclosingRoot(survey, parent) : directory
}

/** The top folders that hold manifests, fullest first, for a repository with no Kustomization. */
function manifestFolders(survey: Survey): string[] {
  const isInChart = (path: string): boolean =>
    ancestorsOf(path).some((directory) =>
      survey.tree.files.has(joinInside(directory, 'Chart.yaml')),
    )
  const files = survey
    .filesWhere((text) => text.includes('apiVersion:') && text.includes('metadata:'))
    .filter((path) => path.includes('/') && !isSetAside(parentOf(path)) && !isInChart(path))
  const folders = groupBy(files, (path) =>
    parentOf(path)
      .split('/', path.startsWith('clusters/') ? 2 : 1)
      .join('/'),
  )
  return [...folders].sort(([, a], [, b]) => b.length - a.length).map(([folder]) => folder)
}

/** The directories that a root outside Git may apply, the likeliest first. */
export function likelyDirectories(survey: Survey): string[] {
  const groups = [...outermostKustomizations(survey)].sort(([, a], [, b]) => b.length - a.length)
  if (groups.length === 0) return manifestFolders(survey)
  const directories = [...new Set(groups.map(([directory]) => enclosingRoot(survey, directory)))]
  return directories.filter(
    (path) => !directories.some((other) => other !== '' && other !== path && isWithin(path, other)),
  )
}
