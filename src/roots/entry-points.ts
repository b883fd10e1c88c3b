import { findEnvironments } from '../appliers/nmanifest/layout.ts'
import { ancestorsOf, isWithin, parentOf } from '../files/tree.ts'
import { uniqueBy } from '../lib/collections.ts'
import { cached, once } from '../lib/memo.ts'
import { isKustomization } from '../manifest/flux.ts'
import { isEqual } from '../manifest/json.ts'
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
import { instanceSpecIn } from './instances.ts'
import { isMadeByOperator } from './operator-objects.ts'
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

  /**
   * A parent reaches more directories than its children, and so weighs more. Between candidates
   * that reach the same, the one whose source the other Kustomizations use weighs more.
   */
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

  /**
   * Whether a directory under `clusters/` is only a part of a root's cluster. It is if the root
   * reaches the directory, a directory around it, or any file in it that holds appliers.
   */
  #isPartOf(root: FluxEntry, { path }: FluxEntry): boolean {
    const { directories, paths } = this.#reach(root)
    const above = ancestorsOf(path).filter((directory) => !isWithin(root.path, directory))
    if ([path, ...above].some((directory) => directories.has(directory))) return true
    const filesOf = (built: Iterable<string>): string[] => [
      ...this.#survey.graph.resourceFiles(built),
    ]
    // An overlay in the directory counts too, though its appliers come from a base elsewhere.
    const overlays = [...paths].filter((built) => isWithin(built, path))
    const files = [...filesOf(paths).filter((file) => isWithin(file, path)), ...filesOf(overlays)]
    return files.some((file) => holdsAppliers(this.#survey, file))
  }

  /** Whether a candidate is an app that builds itself, and was taken off its parent's list. */
  #isDormantIn(root: FluxEntry, entry: FluxEntry): boolean {
    const { directories, paths } = this.#reach(root)
    const isLeaf =
      !entry.source && !entry.instance && this.#survey.kustomizationsIn(entry.path).length <= 1
    const above = ancestorsOf(entry.path).filter((directory) => !isWithin(root.path, directory))
    const isAmongApps =
      above.some((directory) => directories.has(directory)) ||
      [...paths].some(
        (path) =>
          path !== root.path && parentOf(path) === parentOf(entry.path) && parentOf(path) !== '',
      )
    return isLeaf && isAmongApps
  }

  /** Adds each candidate that no root reaches. Parents are taken before their children. */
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

/** Leaves out archived copies, examples and templates, unless there is no other root. */
function withoutCopies(survey: Survey, roots: FluxEntry[], bootstrapped: FluxEntry[]): FluxEntry[] {
  const exists = (entry: FluxEntry): boolean => survey.tree.hasDirectory(entry.path)
  const isAside = (entry: FluxEntry): boolean => {
    if (!exists(entry)) return isSetAside(parentOf(entry.declaredIn ?? ''))
    if (bootstrapped.includes(entry)) return isSetAside(entry.sourceRoot)
    if (entry.declaredIn === undefined && isSkeleton(survey, entry.path)) return true
    // A cluster may be named `test` or `old`, so only the directories above `clusters/` count.
    const [way = ''] = `${parentOf(entry.path)}/`.split('clusters/')
    return isSetAside(way) || entry.path.endsWith('/template')
  }
  const inUse = roots.filter((entry) => !isAside(entry))
  return inUse.length > 0 ? inUse : roots
}

/**
 * The roots of `flux bootstrap` and of the Flux Operator. Of several declarations of one path, the
 * first counts.
 */
function installedRoots(
  survey: Survey,
  ofBootstrap: FluxEntry[],
  instances: FluxEntry[],
): FluxEntry[] {
  // Once a cluster applies its FluxInstance, the operator overrules what `flux bootstrap` left.
  const tookOver = (entry: FluxEntry): boolean =>
    ofBootstrap.some(({ path }) => path === entry.path) &&
    reachOf(survey, entry).objects.some((object) => isEqual(instanceSpecIn(object), entry.instance))
  // Flux never applies a namesake of the operator's root, so that starts no cluster of its own.
  const isNamesake = ({ path, declaredIn = '', kustomization }: FluxEntry): boolean =>
    instances.some(
      (instance) =>
        instance.path !== path &&
        isMadeByOperator(instance, kustomization) &&
        survey.graph.resourceFiles(reachOf(survey, instance).paths).has(declaredIn),
    )
  return [
    ...instances.filter(tookOver),
    ...ofBootstrap.filter((entry) => !isNamesake(entry)),
    ...instances,
    ...placeholderRoots(survey),
  ]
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
  const instances = instanceRoots(survey)
  const declared = installedRoots(
    survey,
    selfBuilding.filter(isFromBootstrap),
    instances.filter(({ source }) => source),
  )
  // Values without a URL may be unused defaults, so their path must at least exist.
  const withoutUrl = instances.filter(
    ({ source, path }) => !source && survey.tree.hasDirectory(path),
  )
  const certain = declared.filter((entry) => !isTemplate(entry))
  const isKnown = ({ path }: FluxEntry): boolean => certain.some((root) => root.path === path)
  const doubtful = [...selfBuilding, ...bootstrapped, ...withoutUrl].filter(
    (entry) => !isTemplate(entry) && !isKnown(entry),
  )

  // An app may build itself too. A root differs from an app in that it lies beside its source, or
  // holds all the Kustomizations of the cluster's directory.
  const isRootInside = ({ path, source }: FluxEntry, directory: string): boolean => {
    if (!isWithin(path, directory)) return false
    const [inside = 0, all] = [path, directory].map((each) => survey.kustomizationsIn(each).length)
    return source !== undefined || (inside > 1 && inside === all)
  }
  const isTaken = (directory: string): boolean =>
    certain.some(({ path }) => isWithin(path, directory)) ||
    doubtful.some((entry) => entry.path === directory || isRootInside(entry, directory)) ||
    // A directory whose own root points elsewhere is a template or a leftover.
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

/** The entry points of a revision. If several have the same path, the first counts. */
export function findEntryPoints(survey: Survey): EntryPoint[] {
  const roots = fluxRoots(survey)
  const overlays = roots.length > 0 || usesFlux(survey) ? [] : survey.graph.tops()
  const entries = [
    ...roots.map((root) => withInstallation(survey, root)),
    ...overlays.map((path) => plainEntry(path, 'kustomize')),
    ...findEnvironments(survey.tree).map((path) => plainEntry(path, 'nmanifest')),
  ]
  return uniqueBy(entries, (entry) => `${entry.path}\0${entry.declaredIn}`)
}
