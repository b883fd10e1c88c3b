import { healthFindings } from '../checks/build-failures.ts'
import { unreadFileFindings } from '../checks/unread-files.ts'
import { ClusterError } from '../cluster/client.ts'
import { type Comparer, compareCluster } from '../compare/compare.ts'
import { Blame } from '../compare/responsible-line.ts'
import type { Workspace } from '../fleet/applier.ts'
import { ClusterTree } from '../fleet/expand.ts'
import type { Cluster } from '../fleet/roots/clusters.ts'
import { scopeInGit } from '../fleet/state.ts'
import { once } from '../lib/memo.ts'
import type { TargetName } from '../plan/codes.ts'
import { type Draft, emptyDraft } from '../plan/draft.ts'
import { asFailure, errorFinding, type Finding } from '../plan/finding.ts'
import type { ClusterSummary, Stats } from '../plan/plan.ts'
import type { Targets } from '../targets/target.ts'
import { createWorkspace, type Run, readDefinitions, readIgnoreRules } from './settings.ts'

interface ClusterResult {
  summary: ClusterSummary
  tree: ClusterTree | undefined
  draft: Draft
}

async function openTargets(
  run: Run,
  workspace: Workspace,
  clusters: Cluster[],
  findings: Finding[],
): Promise<Targets | undefined> {
  const { options, vault } = run
  if (options.target === 'git') return undefined
  if (options.target === 'cluster') {
    const { LiveTargets } = await import('../targets/live/contexts.ts')
    return new LiveTargets({ kubeconfig: options.kubeconfig, contexts: options.context, clusters, vault })
  }
  const { throwawayTargets } = await import('../targets/throwaway/targets.ts')
  const definitions = await readDefinitions(run, workspace.network, findings)
  return throwawayTargets(
    options.target,
    { offline: options.offline, kubernetesVersion: options['kubernetes-version'] },
    { definitions, all: options.all, vault },
  )
}

/** If the target fails, that is an error, and Git still shows what the change does. */
async function compare(
  tree: ClusterTree,
  targets: Targets | undefined,
  comparer: Comparer,
): Promise<{ draft: Draft; used: TargetName }> {
  const findings: Finding[] = []
  try {
    const target = await targets?.open(tree.cluster, findings)
    const draft = await compareCluster(tree, target, comparer)
    return { draft: { ...draft, findings: [...findings, ...draft.findings] }, used: target?.name ?? 'git' }
  } catch (error) {
    if (!(error instanceof ClusterError)) throw error
    const draft = await compareCluster(tree, undefined, comparer)
    return {
      draft: { ...draft, findings: [errorFinding('cluster-unreachable', error.message), ...draft.findings] },
      used: 'git',
    }
  }
}

async function planCluster(
  cluster: Cluster,
  discovery: Promise<ClusterTree>,
  run: Run,
  targets: Targets | undefined,
  comparer: Comparer,
): Promise<ClusterResult> {
  const summary = { path: cluster.path, affected: true, planned: cluster.selected, target: run.options.target }
  const withFindings = (draft: Draft, findings: Finding[]): Draft => ({
    ...draft,
    findings: [...(cluster.selected ? findings : []), ...draft.findings].map((finding) => ({
      ...finding,
      cluster: cluster.path,
    })),
  })
  try {
    const tree = await discovery
    const findings = [...cluster.findings, ...healthFindings(tree)]
    const affected =
      tree.affected.length > 0 || findings.some(({ code }) => code !== 'existing-fault' && code !== 'dependency-cycle')
    if (!cluster.selected || tree.affected.length === 0)
      return { summary: { ...summary, affected }, tree, draft: withFindings(emptyDraft(), findings) }
    run.progress(`Comparing ${cluster.path}`)
    const { draft, used } = await compare(tree, targets, comparer)
    return { summary: { ...summary, target: used }, tree, draft: withFindings(draft, findings) }
  } catch (error) {
    return { summary, tree: undefined, draft: withFindings(emptyDraft(), [asFailure(error).finding]) }
  }
}

/** Discovers all clusters together, and compares them one after another, since each may start a server. */
export async function planFleet(
  run: Run,
  clusters: Cluster[],
): Promise<{ draft: Draft; clusters: ClusterSummary[]; stats: Stats }> {
  const { revisions, options } = run
  const workspace = createWorkspace(run)
  const findings: Finding[] = []
  const isClusterScoped = scopeInGit(workspace)
  const renderer = once(
    async () =>
      new (await import('../appliers/helm-release/release-rendering.ts')).ReleaseRenderer(
        workspace,
        isClusterScoped,
        options.offline,
      ),
  )
  const comparer = {
    workspace,
    blame: new Blame(revisions),
    ignoreRules: readIgnoreRules(run),
    isClusterScoped,
    renderer,
    kubernetesVersion: options['kubernetes-version'],
  }
  const targets = await openTargets(run, workspace, clusters, findings)

  const discoveries = clusters.map((cluster) => ({
    cluster,
    tree: ClusterTree.discover(cluster, workspace, cluster.selected ? targets?.liveFacts?.(cluster) : undefined),
  }))
  await Promise.allSettled(discoveries.map(({ tree }) => tree))
  const results: ClusterResult[] = []
  for (const { cluster, tree } of discoveries) results.push(await planCluster(cluster, tree, run, targets, comparer))

  const trees = results.flatMap(({ tree }) => tree ?? [])
  const planned = trees.filter(({ cluster }) => cluster.selected)
  const sum = (counts: number[]): number => counts.reduce((total, count) => total + count, 0)
  const drafts = results.map(({ draft }) => draft)
  const hidden = {
    ignoredFields: sum(drafts.map((draft) => draft.ignoredFields)),
    noiseFields: sum(drafts.map((draft) => draft.noiseFields)),
  }
  findings.push(
    ...drafts.flatMap((draft) => draft.findings),
    ...workspace.builder.kustomize.warnings,
    ...(trees.length > 0 ? unreadFileFindings(trees, revisions) : []),
  )
  return {
    draft: {
      changes: drafts.flatMap((draft) => draft.changes),
      untouched: drafts.flatMap((draft) => draft.untouched),
      findings,
      ...hidden,
    },
    clusters: results.map(({ summary }) => summary),
    stats: {
      kustomizations: sum(planned.map(({ pairs }) => pairs.length)),
      affected: sum(planned.map(({ affected }) => affected.length)),
      builds: workspace.builder.count,
      ...hidden,
    },
  }
}
