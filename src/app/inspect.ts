import type { Need } from '../appliers/kind.ts'
import { healthFindings } from '../checks/health.ts'
import { type Applier, type ApplierPair, latestOf } from '../fleet/applier.ts'
import { expandFollowingRefs, type FollowedState } from '../fleet/follow-refs.ts'
import type { ClusterState } from '../fleet/state.ts'
import { belongsToFleet } from '../fleet/tenant.ts'
import { sortBy } from '../lib/collections.ts'
import type { Finding } from '../plan/finding.ts'
import type { Inspection, ListedCluster, ListedKustomization } from '../plan/inspection.ts'
import { Masker } from '../secrets/masker.ts'
import { findRoots } from './find-roots.ts'
import { followsOf } from './followed-plan.ts'
import { appliersNamed, checkUnique, unknownName } from './names.ts'
import { createWorkspace, type Run } from './settings.ts'
import { findingsForTenant, readsCheckout } from './tenant-view.ts'

export interface Expansions {
  states: FollowedState[]
  findings: Finding[]
  /** Leaves a fleet's own faults out of findings about the states, and names its files. */
  narrow(findings: readonly Finding[]): Finding[]
}

export async function expandAll(
  run: Run,
  needsOf?: (state: ClusterState) => Need[],
): Promise<Expansions> {
  const roots = await findRoots(run)
  const workspace = createWorkspace({ ...run, revisions: roots.revisions })
  const selected = roots.clusters.filter((cluster) => cluster.selected)
  const states = await Promise.all(
    selected.map((cluster) => expandFollowingRefs(cluster, workspace, {}, needsOf)),
  )
  return {
    states: states.filter(readsCheckout),
    findings: [
      ...roots.findings,
      ...selected.flatMap((cluster) => cluster.findings),
      ...workspace.builder.kustomize.warnings,
    ],
    narrow: (findings) => findingsForTenant(findings, states, roots),
  }
}

/** A release is followed, but not listed. Nor are the appliers that are a fleet's alone. */
const listedIn = ({ appliers, workspace }: ClusterState): ApplierPair[] =>
  [...appliers.values()].filter((pair) => {
    const applier = latestOf(pair)
    return applier.kind.placeField !== 'release' && !belongsToFleet(applier, workspace)
  })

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
  const { states, findings, narrow } = await expandAll(run)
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
    ...followsOf(state),
    kustomizations: sortBy(
      listedIn(state).map((pair) => describe(state, pair)),
      ({ name }) => name,
    ),
  }))
  const health = states.flatMap(healthFindings).filter(({ release }) => release === undefined)
  return { items, ...new Masker(run.vault).problems(narrow([...findings, ...health])) }
}
