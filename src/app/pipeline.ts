import { mayAffectBuilds } from '../fleet/may-affect.ts'
import { reservedNameFinding } from '../fleet/reserved-names.ts'
import type { Revisions } from '../git/revisions.ts'
import { emptyDraft } from '../plan/draft.ts'
import type { Finding } from '../plan/finding.ts'
import { inStableOrder } from '../plan/order.ts'
import { type ClusterSummary, emptyPlan, type Plan } from '../plan/plan.ts'
import type { Cluster } from '../roots/clusters.ts'
import { isTenant } from '../roots/providers/fleet-mount.ts'
import type { FoundRoots } from '../roots/providers/provider.ts'
import { Masker } from '../secrets/masker.ts'
import { Vault } from '../secrets/vault.ts'
import { describeRef } from '../sources/followed-ref.ts'
import { allowInterruption } from '../system/interruptible.ts'
import { delayOptimizer } from '../system/optimizer.ts'
import { takesShortcuts } from '../system/shortcuts.ts'
import type { FleetResult } from './engine.ts'
import { findRoots } from './find-roots.ts'
import { outsideSourceFindings } from './mapped-sources.ts'
import type { Options } from './options.ts'
import type { Run } from './settings.ts'

type EngineResult = Pick<FleetResult, 'draft' | 'clusters' | 'compared'> & Partial<FleetResult>

/** A plan, and the unmasked states behind it. Only `plan` may reach an output. */
export interface PlanWithStates {
  plan: Plan
  clusters: Cluster[]
  compared: FleetResult['compared']
}

function needsEngine({ options }: Run, { revisions, clusters }: FoundRoots): boolean {
  const looksBeyondChange =
    options.all || options.target === 'cluster' || options.source.length > 0 || isTenant(revisions)
  return looksBeyondChange || !takesShortcuts() || mayAffectBuilds(revisions, clusters)
}

async function runEngine(run: Run, roots: FoundRoots): Promise<EngineResult> {
  const [{ planFleet }, { withFollowedRefs }] = await Promise.all([
    import('./engine.ts'),
    import('./followed-plan.ts'),
  ])
  const result = await planFleet({ ...run, revisions: roots.revisions }, roots.clusters)
  const states = result.compared.map(({ state }) => state)
  return { ...result, ...withFollowedRefs(result, states, roots) }
}

function nothingAffected({ options }: Run, { clusters }: FoundRoots): EngineResult {
  const summaries = clusters.map(({ path, selected, entries: { head } }) => ({
    path,
    affected: false,
    planned: selected,
    target: options.target,
    follows: head?.flavour === 'flux' ? describeRef(head.source) : undefined,
  }))
  return { draft: emptyDraft(), clusters: summaries, compared: [] }
}

function reservedNameFindings(
  { revisions, options }: Run,
  { clusters }: FoundRoots,
  summaries: readonly ClusterSummary[],
): Finding[] {
  const getsMerge = ({ path }: Cluster): boolean =>
    summaries.some((each) => each.path === path && each.planned && each.reached !== false)
  return clusters
    .filter(getsMerge)
    .flatMap((cluster) => reservedNameFinding(cluster, revisions, options['flux-version']) ?? [])
}

/** revisions → roots → (in engine.ts) expand, compare, check → mask → plan */
export async function planWithStates(
  revisions: Revisions,
  options: Options,
  progress: (message: string) => void,
): Promise<PlanWithStates> {
  delayOptimizer()
  const run = { revisions, options, vault: new Vault(), progress }
  const roots = await findRoots(run)
  // Most of the program is not even loaded for a change that no build can read.
  const { draft, compared, clusters, ...result } = needsEngine(run, roots)
    ? await runEngine(run, roots)
    : nothingAffected(run, roots)

  const findings = [
    ...roots.findings,
    ...reservedNameFindings(run, roots, clusters),
    ...draft.findings,
    ...outsideSourceFindings(run, draft),
  ]
  const isPlain = ({ path }: ClusterSummary): boolean =>
    roots.clusters.some((cluster) => cluster.path === path && cluster.flavour === 'kustomize')
  await allowInterruption()
  const plan = inStableOrder({
    ...emptyPlan(revisions.commits.base, revisions.commits.head),
    uncommitted: revisions.uncommitted || undefined,
    helm: options.helm ? undefined : false,
    fleet: roots.fleet,
    clusters: clusters.map((summary) => ({ ...summary, plain: isPlain(summary) || undefined })),
    ...result,
    ...new Masker(run.vault).mask({ ...draft, findings }),
  })
  return { plan, clusters: roots.clusters, compared }
}
