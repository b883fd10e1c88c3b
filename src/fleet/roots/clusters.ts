import { isAbsolute, relative } from 'node:path'
import { joinInside } from '../../files/tree.ts'
import type { Revisions } from '../../git/revisions.ts'
import { sortBy, uniqueBy } from '../../lib/collections.ts'
import { bothSides, type Sides } from '../../lib/sides.ts'
import { errorFinding, type Finding, warning } from '../../plan/finding.ts'
import { type EntryPoint, findEntryPoints, impliedEntry, usesFlux } from './entry-points.ts'

export interface Cluster {
  /** Its name in the plan. */
  path: string
  flavour: EntryPoint['flavour']
  entries: Sides<EntryPoint | undefined>
  /** False if `--path` leaves it out. */
  selected: boolean
  findings: Finding[]
}

/** How a path is written in the plan and compared with what users type. */
export function clusterPath(typed: string, repository = '/'): string {
  return joinInside(isAbsolute(typed) && typed.startsWith(repository) ? relative(repository, typed) : typed) || '.'
}

function toCluster(base: EntryPoint | undefined, head: EntryPoint | undefined, { trees }: Revisions): Cluster {
  const { path, flavour } = (base ?? head) as EntryPoint
  const cluster = { path: path || '.', flavour, entries: { base, head }, selected: true, findings: [] }
  if (head || !base) return cluster
  const isStillThere = trees.head.hasDirectory(path)
  if (flavour !== 'flux')
    return flavour === 'nmanifest' && isStillThere ? { ...cluster, entries: { base, head: base } } : cluster
  const source = base.declaredIn ? { file: base.declaredIn, side: 'base' as const } : undefined
  const message = isStillThere
    ? 'This change removes the declaration of the root of this cluster. A running Flux goes on applying its directory, and is planned so.'
    : 'This change removes the whole cluster from Git. A Flux that still runs there fails on the missing path and deletes nothing. Shut the cluster down separately.'
  const entries = isStillThere ? { base, head: base } : { base: undefined, head: undefined }
  return { ...cluster, entries, findings: [warning('cluster-removed', message, { source })] }
}

function pairUp(revisions: Revisions): Cluster[] {
  const found = bothSides((side) => findEntryPoints(revisions.trees[side]))
  const paired = uniqueBy(found.base, (entry) => entry.path).map((base) => {
    const declaredAlike = found.head.filter(
      (head) => head.declaredIn !== undefined && head.declaredIn === base.declaredIn,
    )
    const samePath = (head: EntryPoint): boolean => head.path === base.path
    // A root that the change points at another path is still the same cluster.
    return { base, head: declaredAlike.find(samePath) ?? found.head.find(samePath) ?? declaredAlike[0] }
  })
  const taken = new Set(paired.flatMap(({ base, head }) => [base.path, head?.path]))
  const added = uniqueBy(found.head, (entry) => entry.path).filter((head) => !taken.has(head.path))
  return [
    ...paired.map(({ base, head }) => toCluster(base, head, revisions)),
    ...added.map((head) => toCluster(undefined, head, revisions)),
  ]
}

function namedCluster(path: string, revisions: Revisions): Cluster | undefined {
  const directory = joinInside(path)
  const flavour = usesFlux(revisions.trees.head) || usesFlux(revisions.trees.base) ? 'flux' : 'kustomize'
  const { base, head } = bothSides((side) =>
    revisions.trees[side].hasDirectory(directory) ? impliedEntry(directory, flavour) : undefined,
  )
  return (base ?? head) && toCluster(base, head, revisions)
}

/** The clusters of both revisions, with any others that `--path` names. */
export function findClusters(
  revisions: Revisions,
  typedPaths: readonly string[],
): { clusters: Cluster[]; findings: Finding[] } {
  const paths = new Set(typedPaths.map((path) => clusterPath(path, revisions.git.directory)))
  const clusters = pairUp(revisions).map((cluster) => ({
    ...cluster,
    selected: paths.size === 0 || paths.has(cluster.path),
  }))
  const findings: Finding[] = []
  for (const path of paths) {
    if (clusters.some((cluster) => cluster.path === path)) continue
    const named = namedCluster(path, revisions)
    if (named) clusters.push(named)
    else
      findings.push(
        errorFinding(
          'no-entry-point',
          `The path ${path} is a directory at neither revision. Give it from the root of the repository.`,
        ),
      )
  }
  if (clusters.length + findings.length === 0) {
    findings.push(
      errorFinding(
        'no-entry-point',
        'No cluster was found: no root Kustomization, FluxInstance or kustomization.yaml. Name its directory with --path.',
      ),
    )
  }
  return { clusters: sortBy(clusters, (cluster) => cluster.path), findings }
}
