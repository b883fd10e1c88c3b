import { accountForFiles } from '../accounts/file-fates.ts'
import { CHECKS } from '../checks/checks.ts'
import { healthFindings } from '../checks/health.ts'
import { toDraft } from '../compare/changes.ts'
import { type Comparison, compareCluster } from '../compare/compare.ts'
import { type ApplierPair, latestOf } from '../fleet/applier.ts'
import { expandCluster } from '../fleet/expand.ts'
import { needsOfAppliers } from '../fleet/needs.ts'
import type { ClusterState } from '../fleet/state.ts'
import type { Workspace } from '../fleet/workspace.ts'
import { matchesAnyPath } from '../lib/path-globs.ts'
import { type Draft, emptyDraft, joinDrafts } from '../plan/draft.ts'
import { asFailure, errorFinding, type Failure, type Finding } from '../plan/finding.ts'
import type { ClusterSummary, Plan } from '../plan/plan.ts'
import type { Cluster } from '../roots/clusters.ts'
import { ClusterError } from '../system/errors.ts'
import { GIT_TARGET } from '../targets/git.ts'
import type { Target, Targets } from '../targets/target.ts'
import { openTargets } from './open-targets.ts'
import { createWorkspace, type Run } from './settings.ts'

export type FleetResult = Pick<Plan, 'clusters' | 'files' | 'stats'> & { draft: Draft }

interface ExpandedCluster {
  cluster: Cluster
  state: ClusterState | Failure
}

interface ClusterResult {
  summary: ClusterSummary
  draft: Draft
}

const statesOf = (expanded: readonly ExpandedCluster[]): ClusterState[] =>
  expanded.flatMap(({ state }) => ('finding' in state ? [] : [state]))

const withFindings = (findings: readonly Finding[]): Draft => ({
  ...emptyDraft(),
  findings: [...findings],
})

/** A cluster that `--path` leaves out is expanded only to tell whether it is affected. */
function expand(
  cluster: Cluster,
  workspace: Workspace,
  targets: Targets,
): Promise<ClusterState | Failure> {
  const facts = cluster.selected ? targets.facts(cluster) : {}
  const needsOf = (state: ClusterState) =>
    cluster.selected && state.affected.length > 0
      ? [
          ...needsOfAppliers(state),
          ...targets.needs(state),
          ...CHECKS.flatMap((check) => check.needs?.(state) ?? []),
        ]
      : []
  return expandCluster(cluster, workspace, facts, needsOf).catch(asFailure)
}

async function compareAndCheck(
  state: ClusterState,
  target: Target,
  findings: readonly Finding[],
): Promise<Comparison & { target: Target }> {
  const foreseen = await Promise.all(CHECKS.map((check) => check.foresee?.(state, target) ?? []))
  const comparison = await compareCluster(state, target, foreseen.flat())
  const checked = await Promise.all(
    CHECKS.map((check) => check.run?.(state, comparison, target) ?? []),
  )
  return {
    ...comparison,
    target,
    findings: [
      ...findings,
      ...(target.findings?.() ?? []),
      ...comparison.findings,
      ...checked.flat(),
    ],
  }
}

/** If the target fails, that is an error, and Git still shows what the change does. */
async function judgeCluster(
  state: ClusterState,
  targets: Targets,
): ReturnType<typeof compareAndCheck> {
  try {
    const { target, findings } = await targets.open(state.cluster)
    return await compareAndCheck(state, target, findings)
  } catch (error) {
    if (!(error instanceof ClusterError)) throw error
    return compareAndCheck(state, GIT_TARGET, [errorFinding('cluster-unreachable', error.message)])
  }
}

async function planCluster(
  cluster: Cluster,
  state: ClusterState | Failure,
  run: Run,
  targets: Targets,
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
    }
  }
  run.progress(`Comparing ${cluster.path}`)
  try {
    const { target, ...comparison } = await judgeCluster(state, targets)
    const draft = await toDraft(state, comparison, run.options)
    return {
      summary: { ...summary, target: target.name },
      draft: joinDrafts([reported(health), draft]),
    }
  } catch (error) {
    return { summary, draft: reported([...health, asFailure(error).finding]) }
  }
}

function countKustomizations(
  states: readonly ClusterState[],
  pairsOf: (state: ClusterState) => Iterable<ApplierPair>,
): number {
  const pairs = states
    .filter(({ cluster }) => cluster.selected)
    .flatMap((state) => [...pairsOf(state)])
  return pairs.filter((pair) => latestOf(pair).kind.placeField === 'kustomization').length
}

function accountsOf(
  expanded: readonly ExpandedCluster[],
  { revisions, options }: Run,
): ReturnType<typeof accountForFiles> {
  const states = statesOf(expanded)
  if (states.length === 0) return { files: [], findings: [] }
  return accountForFiles(states, revisions, matchesAnyPath(options.notDeployed))
}

/** Expands all clusters together, and compares them in turn, since each may start a server. */
export async function planFleet(run: Run, clusters: Cluster[]): Promise<FleetResult> {
  const workspace = createWorkspace(run)
  const { targets, findings } = await openTargets(run, workspace, clusters)

  const expanded = await Promise.all(
    clusters.map(async (cluster) => ({
      cluster,
      state: await expand(cluster, workspace, targets),
    })),
  )
  const results: ClusterResult[] = []
  for (const { cluster, state } of expanded)
    results.push(await planCluster(cluster, state, run, targets))
  const [states, accounts] = [statesOf(expanded), accountsOf(expanded, run)]

  const draft = joinDrafts([
    ...results.map((result) => result.draft),
    withFindings([...findings, ...workspace.builder.kustomize.warnings, ...accounts.findings]),
  ])
  return {
    draft,
    clusters: results.map(({ summary }) => summary),
    files: accounts.files,
    stats: {
      kustomizations: countKustomizations(states, ({ appliers }) => appliers.values()),
      affected: countKustomizations(states, ({ affected }) => affected),
      builds: workspace.builder.count,
      ignoredFields: draft.ignoredFields,
      noiseFields: draft.noiseFields,
    },
  }
}
