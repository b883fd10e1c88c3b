import { History } from '../git/history.ts'
import { branchOf, loadRevisions } from '../git/revisions.ts'
import type { Plan } from '../plan/plan.ts'
import { Vault } from '../secrets/vault.ts'
import { verifyPlan } from '../verify/verify.ts'
import { comparisonOfFlags } from './cli-revisions.ts'
import type { ComparedRevisions } from './config/locate.ts'
import { configure } from './configure.ts'
import type { Flags, Options } from './options.ts'
import { planWithStates } from './pipeline.ts'

/**
 * As for `diff`, but Flux never sees the working tree. A head that is already merged has itself as
 * its merge base, so it is compared with its first parent.
 */
export async function revisionsToVerify(options: Options): Promise<ComparedRevisions> {
  const { head = 'HEAD' } = options
  const { revisions: asGiven } = await comparisonOfFlags({ ...options, head })
  const { git } = asGiven
  const history = new History(git)
  const isMerged = asGiven.commits.base === asGiven.commits.head
  const [parent] = isMerged ? await history.parentsOf(asGiven.commits.head) : []
  const baseBranch =
    asGiven.baseBranch ?? branchOf(await git.tryText(['symbolic-ref', '--quiet', head]))
  const revisions = parent
    ? await loadRevisions(git, { base: await history.ensure(parent), head, exactBase: true })
    : asGiven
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
  const settings = { openTargets, waitSeconds, ignoreRules, progress }
  return { plan: await verifyPlan(judge(plan), compared, settings), options }
}
