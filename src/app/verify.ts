import { History } from '../git/history.ts'
import { loadRevisions } from '../git/revisions.ts'
import { cached } from '../lib/memo.ts'
import type { Plan } from '../plan/plan.ts'
import { Vault } from '../secrets/vault.ts'
import { verifyPlan } from '../verify/verify.ts'
import { comparisonOfFlags } from './cli-revisions.ts'
import type { ComparedRevisions } from './config/locate.ts'
import { configure } from './configure.ts'
import type { Flags, Options } from './options.ts'
import { planWithStates } from './pipeline.ts'

/**
 * The revisions of `diff`, without the working tree, which Flux never sees. A head that is already
 * merged is its own merge base, so it is compared with what came before it.
 */
export async function revisionsToVerify(options: Options): Promise<ComparedRevisions> {
  const { head = 'HEAD' } = options
  const { revisions: asGiven, baseTip } = await comparisonOfFlags({ ...options, head })
  const { git, commits, baseBranch } = asGiven
  const isMerged = commits.base === commits.head
  const base = isMerged ? await new History(git).beforeMerge(commits.head, baseTip) : undefined
  const revisions = base ? await loadRevisions(git, { base, head, exactBase: true }) : asGiven
  return { revisions: { ...revisions, baseBranch }, baseTip: revisions.commits.base }
}

/** Plans the change on Git, and watches the live clusters until Flux has answered it. */
export async function verifyChange(
  flags: Flags,
  comparison: ComparedRevisions,
  waitSeconds: number,
  progress: (message: string) => void,
): Promise<{ plan: Plan; options: Options }> {
  const given = { ...flags.given, target: 'cluster', validate: 'off', 'check-images': false }
  const { options, judge } = await configure({ ...flags, given }, comparison)
  const { kubeconfig, context: contexts, ignoreRules } = options
  const onGit = { ...options, target: 'git' } as const
  const { plan, clusters, compared } = await planWithStates(comparison.revisions, onGit, progress)
  const { LiveTargets } = await import('../targets/live/contexts.ts')
  const openTargets = () => new LiveTargets({ kubeconfig, contexts, clusters, vault: new Vault() })
  const laterPlans = new Map<string, Promise<Plan>>()
  const planAfterHead = (head: string): Promise<Plan> =>
    cached(laterPlans, head, async () => {
      const { git, commits, baseBranch } = comparison.revisions
      const request = { base: commits.head, head, exactBase: true, baseBranch }
      return (await planWithStates(await loadRevisions(git, request), onGit, progress)).plan
    })
  const settings = { openTargets, planAfterHead, waitSeconds, ignoreRules, progress }
  return { plan: await verifyPlan(judge(plan), compared, settings), options }
}
