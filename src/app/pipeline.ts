import { mayAffectBuilds } from '../fleet/may-affect.ts'
import { findClusters } from '../fleet/roots/clusters.ts'
import type { Revisions } from '../git/revisions.ts'
import { emptyDraft } from '../plan/draft.ts'
import { inStableOrder } from '../plan/order.ts'
import { emptyPlan, type Plan } from '../plan/plan.ts'
import { Masker } from '../secrets/masker.ts'
import { Vault } from '../secrets/vault.ts'
import type { Options } from './options.ts'

export type Progress = (message: string) => void

/** revisions → discover → build what is affected → compare → mask → plan */
export async function planChange(revisions: Revisions, options: Options, progress: Progress): Promise<Plan> {
  const vault = new Vault()
  const { clusters, findings } = findClusters(revisions, options.path)

  // Most of the program is not even loaded for a change that no build can read.
  const needsEngine =
    options.all ||
    mayAffectBuilds(revisions) ||
    options.target === 'cluster' ||
    options.source.length > 0 ||
    options.ignore !== undefined
  const result = needsEngine
    ? await (await import('./engine.ts')).planFleet({ revisions, options, vault, progress }, clusters)
    : undefined
  const draft = result?.draft ?? emptyDraft()

  const plan = emptyPlan(revisions.commits.base, revisions.commits.head)
  return inStableOrder({
    ...plan,
    uncommitted: revisions.uncommitted || undefined,
    clusters:
      result?.clusters ??
      clusters.map(({ path, selected }) => ({ path, affected: false, planned: selected, target: options.target })),
    ...new Masker(vault).mask({ ...draft, findings: [...findings, ...draft.findings] }),
    stats: result?.stats ?? plan.stats,
  })
}
