import { accountForFiles } from '../accounts/file-fates.ts'
import { CHECKS } from '../checks/checks.ts'
import { healthFindings } from '../checks/health.ts'
import { toDraft } from '../compare/changes.ts'
import type { Comparison } from '../compare/compare.ts'
import { type ApplierPair, latestOf } from '../fleet/applier.ts'
import { expandFollowingRefs, ifReached } from '../fleet/follow-refs.ts'
import { keepWalks } from '../fleet/keep-walks.ts'
import { needsOfAppliers } from '../fleet/needs.ts'
import type { ClusterState } from '../fleet/state.ts'
import type { Workspace } from '../fleet/workspace.ts'
import { matchesAnyPath } from '../lib/path-globs.ts'
import { type Draft, emptyDraft, joinDrafts } from '../plan/draft.ts'
import { asFailure, type Failure, type Finding } from '../plan/finding.ts'
import type { ClusterSummary, Plan } from '../plan/plan.ts'
import type { Cluster } from '../roots/clusters.ts'
import { allowInterruption } from '../system/interruptible.ts'
import type { Targets } from '../targets/target.ts'
import type { Validator } from '../validate/validator.ts'
import { judgeCluster } from './judge.ts'
import { openTargets, openValidator } from './open-targets.ts'
import { createWorkspace, type Run } from './settings.ts'

/** A cluster that expanded. It has no comparison if it is not selected, or not affected. */
export interface ComparedCluster {
  state: ClusterState
  comparison?: Comparison | undefined
}

export interface FleetResult extends Pick<Plan, 'clusters' | 'files' | 'stats' | 'validation'> {
  draft: Draft
  compared: ComparedCluster[]
}

/** What all clusters of a run are planned with. */
interface Engine {
  run: Run
  workspace: Workspace
  targets: Targets
  validator: Validator | undefined
}

interface ClusterResult {
  summary: ClusterSummary
  draft: Draft
  state?: ClusterState
  comparison?: Comparison
}

const withFindings = (findings: readonly Finding[]): Draft => ({
  ...emptyDraft(),
  findings: [...findings],
})

/** A cluster that `--path` leaves out is expanded only to tell whether it is affected. */
function expand(
  cluster: Cluster,
  { workspace, targets, validator }: Engine,
): Promise<ClusterState | Failure> {
  const facts = cluster.selected ? targets.facts(cluster) : {}
  const needsOf = async (state: ClusterState) =>
    cluster.selected && state.affected.length > 0
      ? [
          ...needsOfAppliers(state),
          ...targets.needs(state),
          ...((await validator?.needs(state)) ?? []),
          ...CHECKS.flatMap((check) => check.needs?.(state) ?? []),
        ]
      : []
  return expandFollowingRefs(cluster, workspace, facts, needsOf).catch(asFailure)
}

async function planCluster(
  cluster: Cluster,
  state: ClusterState | Failure,
  { run, targets, validator }: Engine,
): Promise<ClusterResult> {
  const summary = {
    path: cluster.path,
    affected: true,
    planned: cluster.selected,
    target: run.options.target,
  }
  const reported = (findings: readonly Finding[]): Draft =>
    withFindings(
      cluster.selected ? findings.map((finding) => ({ ...finding, cluster: cluster.path })) : [],
    )
  if ('finding' in state) return { summary, draft: reported([state.finding]) }

  const health = [...cluster.findings, ...healthFindings(state)]
  if (!cluster.selected || state.affected.length === 0) {
    const isNew = ({ code }: Finding): boolean =>
      code !== 'existing-fault' && code !== 'dependency-cycle'
    return {
      summary: { ...summary, affected: state.affected.length > 0 || health.some(isNew) },
      draft: reported(health),
      state,
    }
  }
  run.progress(`Comparing ${cluster.path}`)
  try {
    const { target, comparison } = await judgeCluster(state, targets, validator)
    const draft = joinDrafts([reported(health), await toDraft(state, comparison, run.options)])
    return { summary: { ...summary, target }, draft, state, comparison }
  } catch (error) {
    return { summary, draft: reported([...health, asFailure(error).finding]), state }
  }
}

function countKustomizations(pairs: Iterable<ApplierPair>): number {
  return [...pairs].filter((pair) => latestOf(pair).kind.placeField === 'kustomization').length
}

function countsOf({ summary, draft, state }: ClusterResult): ClusterSummary['counts'] {
  if (!state || !summary.planned) return undefined
  return {
    kustomizations: countKustomizations(state.appliers.values()),
    affected: countKustomizations(state.affected),
    ignoredFields: draft.ignoredFields,
    noiseFields: draft.noiseFields,
  }
}

function accountsOf(
  states: readonly ClusterState[],
  { revisions, options }: Run,
): ReturnType<typeof accountForFiles> {
  if (states.length === 0) return { files: [], findings: [] }
  return accountForFiles(states.map(ifReached), revisions, matchesAnyPath(options.notDeployed))
}

/** Expands all clusters together, and compares them in turn, since they share one server. */
async function planClusters(clusters: Cluster[], engine: Engine): Promise<ClusterResult[]> {
  try {
    if (clusters.some(({ selected }) => selected)) engine.validator?.prepare(engine.run.revisions)
    const expanded = await Promise.all(
      clusters.map(async (cluster) => ({ cluster, state: await expand(cluster, engine) })),
    )
    const results: ClusterResult[] = []
    for (const { cluster, state } of expanded)
      results.push(await planCluster(cluster, state, engine))
    return results
  } finally {
    await engine.validator?.close()
  }
}

export async function planFleet(run: Run, clusters: Cluster[]): Promise<FleetResult> {
  const workspace = createWorkspace(run)
  const targets = await openTargets(run, clusters)
  const validator = await openValidator(run, workspace.network)
  const results = await planClusters(clusters, { run, workspace, targets, validator })

  const compared = results.flatMap(({ state, comparison }) => (state ? { state, comparison } : []))
  const states = compared.map(({ state }) => state)
  keepWalks(workspace, states)
  await allowInterruption()
  const accounts = accountsOf(states, run)
  const draft = joinDrafts([
    ...results.map((result) => result.draft),
    withFindings([
      ...(validator?.findings ?? []),
      ...workspace.builder.kustomize.warnings,
      ...accounts.findings,
    ]),
  ])
  const summaries = results.map((result) => ({ ...result.summary, counts: countsOf(result) }))
  const total = (name: 'kustomizations' | 'affected'): number =>
    summaries.reduce((sum, { counts }) => sum + (counts?.[name] ?? 0), 0)
  return {
    draft,
    compared,
    clusters: summaries,
    files: accounts.files,
    validation: validator?.summary,
    stats: {
      kustomizations: total('kustomizations'),
      affected: total('affected'),
      builds: workspace.builder.count,
      ignoredFields: draft.ignoredFields,
      noiseFields: draft.noiseFields,
    },
  }
}
