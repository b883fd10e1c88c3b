import { findEnvironments } from '../appliers/nmanifest/layout.ts'
import { ancestorsOf, isWithin, parentOf } from '../files/tree.ts'
import { uniqueBy } from '../lib/collections.ts'
import { cached, once } from '../lib/memo.ts'
import { isKustomization } from '../manifest/flux.ts'
import type { KubeObject } from '../manifest/object.ts'
import { mayBuildThemselves } from './candidates.ts'
import {
  clusterDirectories,
  handAppliedRoots,
  holdsAppliers,
  isSkeleton,
  rootsAtTop,
} from './cluster-directories.ts'
import {
  bootstrappedRoots,
  instanceRoots,
  isBootstrapped,
  placeholderRoots,
  selfBuildingRootsAt,
} from './declared-roots.ts'
import { type EntryPoint, type FluxEntry, plainEntry } from './entry-point.ts'
import { impliedRoot } from './implied-root.ts'
import { installationOf } from './installation.ts'
import { isSetAside, isUnfilled, specPathOf } from './paths.ts'
import { type Reach, reachOf } from './reach.ts'
import { type Survey, sourceOf } from './survey.ts'

export const usesFlux = (survey: Survey): boolean =>
  survey
    .kustomizationFiles()
    .some((path) => survey.preview.inFile(path).some(({ object }) => isKustomization(object)))

/** Decides which of the candidates for a root are clusters, and which are only parts of one. */
class Selection {
  readonly roots: FluxEntry[]
  readonly #survey: Survey
  readonly #reaches = new Map<FluxEntry, Reach>()

  constructor(survey: Survey, certain: FluxEntry[]) {
    this.#survey = survey
    this.roots = [...certain]
  }

  #reach(entry: FluxEntry): Reach {
    return cached(this.#reaches, entry, () => reachOf(this.#survey, entry))
  }

  /** Of two that reach the same, the root is the one whose source the others use. */
  #weight(entry: FluxEntry): number {
    const { directories, objects } = this.#reach(entry)
    const users = objects.filter(
      (object) => sourceOf(object).name === sourceOf(entry.kustomization).name,
    )
    return directories.size + users.length / (objects.length + 1)
  }

  #isChildOf(root: FluxEntry, { kustomization, path }: FluxEntry): boolean {
    const isSame = (object: KubeObject): boolean =>
      isKustomization(object) &&
      object.metadata.name === kustomization.metadata.name &&
      specPathOf(object) === specPathOf(kustomization)
    return root.path === path || this.#reach(root).objects.some(isSame)
  }

  /** A directory is a part of a cluster that builds it, some of its appliers, or the directory around `clusters/`. */
  #isPartOf(root: FluxEntry, { path }: FluxEntry): boolean {
    const { directories, paths } = this.#reach(root)
    const above = ancestorsOf(path).filter((directory) => !isWithin(root.path, directory))
    if ([path, ...above].some((directory) => directories.has(directory))) return true
    const filesOf = (built: Iterable<string>): string[] => [
      ...this.#survey.directories.resourceFiles(built),
    ]
    // An overlay inside it counts too, though its appliers come from a base elsewhere.
    const overlays = [...paths].filter((built) => isWithin(built, path))
    const files = [...filesOf(paths).filter((file) => isWithin(file, path)), ...filesOf(overlays)]
    return files.some((file) => holdsAppliers(this.#survey, file))
  }

  /** An app that keeps its Kustomization in its own directory, and that was taken off its parent's list. */
  #isDormantIn(root: FluxEntry, entry: FluxEntry): boolean {
    const { directories, paths } = this.#reach(root)
    const isLeaf = !entry.source && this.#survey.kustomizationsIn(entry.path).length <= 1
    const above = ancestorsOf(entry.path).filter((directory) => !isWithin(root.path, directory))
    const isAmongApps =
      above.some((directory) => directories.has(directory)) ||
      [...paths].some(
        (path) =>
          path !== root.path && parentOf(path) === parentOf(entry.path) && parentOf(path) !== '',
      )
    return isLeaf && isAmongApps
  }

  /** Adds each candidate that no root reaches. Whatever reaches another reaches more, so it comes first. */
  add(candidates: FluxEntry[]): void {
    for (const entry of candidates.toSorted((a, b) => this.#weight(b) - this.#weight(a))) {
      const belongsTo = (root: FluxEntry): boolean =>
        entry.declaredIn === undefined
          ? this.#isPartOf(root, entry)
          : this.#isChildOf(root, entry) || this.#isDormantIn(root, entry)
      if (!this.roots.some(belongsTo)) this.roots.push(entry)
    }
  }
}

/** Leaves out archived copies, examples and templates, unless the repository holds nothing else. */
function withoutCopies(survey: Survey, roots: FluxEntry[], bootstrapped: FluxEntry[]): FluxEntry[] {
  const exists = (entry: FluxEntry): boolean => survey.tree.hasDirectory(entry.path)
  const isAside = (entry: FluxEntry): boolean => {
    if (!exists(entry)) return isSetAside(parentOf(entry.declaredIn ?? ''))
    if (bootstrapped.includes(entry)) return isSetAside(entry.sourceRoot)
    if (entry.declaredIn === undefined && isSkeleton(survey, entry.path)) return true
    // A cluster may have any name, so only the way to its folder counts.
    const [way = ''] = `${parentOf(entry.path)}/`.split('clusters/')
    return isSetAside(way) || entry.path.endsWith('/template')
  }
  const inUse = roots.filter((entry) => !isAside(entry))
  return inUse.length > 0 ? inUse : roots
}

function fluxRoots(survey: Survey): FluxEntry[] {
  const isTemplate = ({ path }: FluxEntry): boolean =>
    !survey.tree.hasDirectory(path) && isUnfilled(path)
  const bootstrapped = bootstrappedRoots(survey)
  const directories = new Set([
    ...bootstrapped.map(({ path }) => path),
    ...mayBuildThemselves(survey),
  ])
  const selfBuilding = [...directories].flatMap((directory) =>
    selfBuildingRootsAt(survey, directory),
  )
  const isFromBootstrap = ({ kustomization, declaredIn = '' }: FluxEntry): boolean =>
    isBootstrapped({ object: kustomization, file: declaredIn })
  // Of two declarations of one path, a Kustomization says more than an instance, and that more than a placeholder.
  const declared = [
    ...selfBuilding.filter(isFromBootstrap),
    ...instanceRoots(survey),
    ...placeholderRoots(survey),
  ]
  const certain = declared.filter((entry) => !isTemplate(entry))
  const isKnown = ({ path }: FluxEntry): boolean => certain.some((root) => root.path === path)
  const doubtful = [...selfBuilding, ...bootstrapped].filter(
    (entry) => !isTemplate(entry) && !isKnown(entry),
  )

  // An app may hold its own Kustomization too, but not the source, nor all other Kustomizations of the directory.
  const isRootInside = ({ path, source }: FluxEntry, directory: string): boolean => {
    if (!isWithin(path, directory)) return false
    const [inside = 0, all] = [path, directory].map((each) => survey.kustomizationsIn(each).length)
    return source !== undefined || (inside > 1 && inside === all)
  }
  const isTaken = (directory: string): boolean =>
    certain.some(({ path }) => isWithin(path, directory)) ||
    doubtful.some((entry) => entry.path === directory || isRootInside(entry, directory)) ||
    // Its own root points elsewhere, so it is a template or a leftover.
    bootstrapped.some(
      ({ declaredIn = '', path }) => isWithin(declaredIn, directory) && !isWithin(path, directory),
    )
  const implied = clusterDirectories(survey, isTaken).map((directory) =>
    impliedRoot(survey, directory),
  )

  const selection = new Selection(survey, certain)
  selection.add([...doubtful, ...implied])
  if (selection.roots.length === 0)
    selection.add([...rootsAtTop(survey), ...handAppliedRoots(survey)])
  return withoutCopies(survey, selection.roots, [...certain, ...bootstrapped])
}

export function withInstallation(survey: Survey, entry: FluxEntry): FluxEntry {
  return { ...entry, installation: once(() => installationOf(survey, entry)) }
}

/** Several may name one path; the first of them counts. */
export function findEntryPoints(survey: Survey): EntryPoint[] {
  const roots = fluxRoots(survey)
  const overlays = roots.length > 0 || usesFlux(survey) ? [] : survey.directories.tops()
  const entries = [
    ...roots.map((root) => withInstallation(survey, root)),
    ...overlays.map((path) => plainEntry(path, 'kustomize')),
    ...findEnvironments(survey.tree).map((path) => plainEntry(path, 'nmanifest')),
  ]
  return uniqueBy(entries, (entry) => `${entry.path}\0${entry.declaredIn}`)
}
