import type { Need } from '../appliers/kind.ts'
import { healthFindings } from '../checks/health.ts'
import { type Applier, type ApplierPair, latestOf } from '../fleet/applier.ts'
import { expandCluster } from '../fleet/expand.ts'
import type { ClusterState } from '../fleet/state.ts'
import { sortBy } from '../lib/collections.ts'
import type { Finding } from '../plan/finding.ts'
import type { Inspection, ListedCluster, ListedKustomization } from '../plan/inspection.ts'
import { findClusters } from '../roots/clusters.ts'
import { Masker } from '../secrets/masker.ts'
import { appliersNamed, checkUnique, unknownName } from './names.ts'
import { createWorkspace, type Run } from './settings.ts'

export async function expandAll(
  run: Run,
  needsOf?: (state: ClusterState) => Need[],
): Promise<{ states: ClusterState[]; findings: Finding[] }> {
  const workspace = createWorkspace(run)
  const { clusters, findings } = findClusters(run.revisions, run.options.path, run.options.source)
  const selected = clusters.filter((cluster) => cluster.selected)
  const states = await Promise.all(
    selected.map((cluster) => expandCluster(cluster, workspace, {}, needsOf)),
  )
  return {
    states,
    findings: [
      ...findings,
      ...selected.flatMap((cluster) => cluster.findings),
      ...workspace.builder.kustomize.warnings,
    ],
  }
}

/** A release is followed, but not listed. */
const listedIn = ({ appliers }: ClusterState): ApplierPair[] =>
  [...appliers.values()].filter((pair) => latestOf(pair).kind.placeField !== 'release')

/**
 * The appliers among the states that a name means. A release that the states do not hold is looked
 * for in all Kustomizations, and gives an empty list if it exists.
 */
export async function resolveName(
  run: Run,
  states: readonly ClusterState[],
  typed: string,
  prefersRelease: boolean,
): Promise<Applier[]> {
  const found = appliersNamed(states, typed, prefersRelease)
  checkUnique(states, typed, found)
  if (found.length > 0) return found
  const whole = await expandAll(run, () => [{ kind: 'HelmRelease' }])
  if (appliersNamed(whole.states, typed, prefersRelease).length > 0) return []
  throw unknownName(whole.states, typed)
}

/** The clusters, their Kustomizations and sources, and why each is affected. */
export async function listFleet(run: Run): Promise<Inspection<ListedCluster>> {
  const { states, findings } = await expandAll(run)
  const show = (text: string): string => run.vault.display(text)
  const describe = (state: ClusterState, pair: ApplierPair): ListedKustomization => {
    const { name, kind, inputs, destination } = latestOf(pair)
    const { path, source, isForeign = false } = kind.describe(inputs)
    const releases = state.affected
      .map(latestOf)
      .filter((each) => each.parent?.key === pair.key && each.kind.placeField === 'release')
    const ofReleases = releases.map(
      ({ object }) => `the chart or values of HelmRelease ${object.metadata.name} changed`,
    )
    const reasons = pair.reasons.length > 0 ? pair.reasons : ofReleases
    return {
      name: show(name),
      path: show(path),
      source: source && show(source),
      foreign: isForeign,
      destination: destination && show(destination),
      affected: reasons.length > 0,
      reasons: reasons.map(show),
    }
  }
  const items = states.map((state) => ({
    path: state.cluster.path,
    affected: state.affected.length > 0,
    kustomizations: sortBy(
      listedIn(state).map((pair) => describe(state, pair)),
      ({ name }) => name,
    ),
  }))
  const health = states.flatMap(healthFindings).filter(({ release }) => release === undefined)
  return { items, ...new Masker(run.vault).problems([...findings, ...health]) }
}
