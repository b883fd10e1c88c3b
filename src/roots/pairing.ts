import { isWithin } from '../files/tree.ts'
import { uniqueBy } from '../lib/collections.ts'
import { SIDES, type Sides } from '../lib/sides.ts'
import { isEqual } from '../manifest/json.ts'
import { type Finding, warning } from '../plan/finding.ts'
import type { EntryPoint, FluxEntry } from './entry-point.ts'
import { findEntryPoints, withInstallation } from './entry-points.ts'
import { losesSync } from './instances.ts'
import { reachOf } from './reach.ts'
import type { Survey } from './survey.ts'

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

/** A cluster whose root the head no longer shows. `isStillThere` tells if its directory is left. */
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

/** The cluster that a root is at the base and at the head. One of the two may be missing. */
export function toCluster(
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
  // Without a URL, the operator's chart makes no `sync`, whatever else the values hold.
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

/** Finds the roots of both revisions, and pairs those that are the same cluster. */
export function pairUp(surveys: Sides<Survey>): Cluster[] {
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
