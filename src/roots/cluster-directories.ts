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

/** Whether a path in it has a placeholder that neither Flux nor a replacement fills, so that a script must. */
export function isSkeleton(survey: Survey, directory: string): boolean {
  const { directories, tree } = survey
  const paths = survey.kustomizationsIn(directory).map(({ object }) => specPathOf(object))
  const replaces = (each: string): boolean =>
    directories.listing(each).kustomization.replacements !== undefined
  return (
    paths.some((path) => isUnfilled(path) && !path.includes('$') && !tree.hasDirectory(path)) &&
    ![...directories.included([directory])].some(replaces)
  )
}

/** `clusters/prod` may be a folder of clusters itself, such as `eu` and `us`. */
function clustersIn(survey: Survey, directory: string): string[] {
  const isFolder =
    survey.directories.listing(directory).file === undefined && survey.hasDuplicates(directory)
  const inner = isFolder
    ? subdirectoriesOf(survey, directory).flatMap((path) => clustersIn(survey, path))
    : []
  if (inner.length > 0) return inner
  return [...survey.directories.resourceFiles([directory])].some((file) =>
    holdsAppliers(survey, file),
  )
    ? [directory]
    : []
}

/** The directories under any `clusters/` that hold Flux appliers, apart from those that `isTaken` rules out. */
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

/** The Kustomizations that no other one leads to, by the directory of their file. */
function outermostKustomizations(survey: Survey): Map<string, PreviewedObject[]> {
  const all = survey.completed(survey.kustomizationFiles()).filter(mayBeRoot)
  const byPath = uniqueBy(all, ({ object }) => specPathOf(object)).filter(
    ({ object }) => specPathOf(object) !== '',
  )
  const paths = byPath.flatMap((declared) => [
    ...reachOf(survey, declaredEntry(survey, declared)).paths,
  ])
  const read = survey.directories.resourceFiles(paths)
  const outermost = all.filter(({ file }) => !read.has(file) && !isSetAside(parentOf(file)))
  return groupBy(outermost, ({ file }) => parentOf(file))
}

/** A Kustomization that lies beside its Git source and builds a directory of this repository was applied by hand. */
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

/** Kustomizations that build the top of this very repository, and so themselves, with no kustomization file there. */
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

/** A folder such as `flux-system/` or `kustomizations/` is only a part of what a root applies. */
function widened(survey: Survey, directory: string): string {
  const parent = parentOf(directory)
  const { preview, directories, tree } = survey
  if (posix.basename(directory) === FLUX_SYSTEM) return parent
  const targets = survey
    .kustomizationsIn(directory)
    .map(({ object }) => joinInside(specPathOf(object)))
  const isPart =
    parent !== '' &&
    tree.children(parent).length > 1 &&
    preview.of(parent).length === preview.of(directory).length &&
    !targets.some((target) => isWithin(target, parent)) &&
    directories.listing(directory).file === undefined
  return isPart ? widened(survey, parent) : directory
}

/** Without any Kustomization, Flux can only have been pointed at a folder of plain manifests. */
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

/** Where a root that Git does not show probably points, the likeliest first. */
export function likelyDirectories(survey: Survey): string[] {
  const groups = [...outermostKustomizations(survey)].sort(([, a], [, b]) => b.length - a.length)
  if (groups.length === 0) return manifestFolders(survey)
  const directories = [...new Set(groups.map(([directory]) => widened(survey, directory)))]
  return directories.filter(
    (path) => !directories.some((other) => other !== '' && other !== path && isWithin(path, other)),
  )
}
