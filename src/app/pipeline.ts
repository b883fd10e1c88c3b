import type { Comparison } from '../compare/compare.ts'
import { mayAffectBuilds } from '../fleet/may-affect.ts'
import { reservedNameFinding } from '../fleet/reserved-names.ts'
import type { ClusterState } from '../fleet/state.ts'
import type { Revisions } from '../git/revisions.ts'
import { emptyDraft } from '../plan/draft.ts'
import { inStableOrder } from '../plan/order.ts'
import { emptyPlan, type Plan } from '../plan/plan.ts'
import { type Cluster, findClusters } from '../roots/clusters.ts'
import { Masker } from '../secrets/masker.ts'
import { Vault } from '../secrets/vault.ts'
import { delayOptimizer } from '../system/optimizer.ts'
import { takesShortcuts } from '../system/shortcuts.ts'
import type { Options } from './options.ts'

/** A plan, and the unmasked states behind it. Only `plan` may reach an output. */
export interface PlanWithStates {
  plan: Plan
  clusters: Cluster[]
  compared: { state: ClusterState; comparison?: Comparison | undefined }[]
}

/** revisions → clusters → (in engine.ts) expand, compare, check → mask → plan */
export async function planWithStates(
  revisions: Revisions,
  options: Options,
  progress: (message: string) => void,
): Promise<PlanWithStates> {
  delayOptimizer()
  const vault = new Vault()
  const { clusters, findings } = findClusters(revisions, options.path, options.source)

  const reserved = clusters.flatMap(
    (cluster) =>
      (cluster.selected && reservedNameFinding(cluster, revisions, options['flux-version'])) || [],
  )

  // Most of the program is not even loaded for a change that no build can read.
  const looksBeyondChange = options.all || options.target === 'cluster' || options.source.length > 0
  const needsEngine = looksBeyondChange || !takesShortcuts() || mayAffectBuilds(revisions, clusters)
  const result = needsEngine
    ? await (await import('./engine.ts')).planFleet(
        { revisions, options, vault, progress },
        clusters,
      )
    : {
        draft: emptyDraft(),
        clusters: clusters.map(({ path, selected }) => ({
          path,
          affected: false,
          planned: selected,
          target: options.target,
        })),
      }
  const { draft, compared, ...fleet } = { compared: [], ...result }

  const plan = inStableOrder({
    ...emptyPlan(revisions.commits.base, revisions.commits.head),
    uncommitted: revisions.uncommitted || undefined,
    helm: options.helm ? undefined : false,
    ...fleet,
    ...new Masker(vault).mask({
      ...draft,
      findings: [...findings, ...reserved, ...draft.findings],
    }),
  })
  return { plan, clusters, compared }
}
