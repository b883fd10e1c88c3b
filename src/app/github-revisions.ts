import { openRepository } from '../git/checkout.ts'
import { History } from '../git/history.ts'
import { branchOf, loadRevisions } from '../git/revisions.ts'
import type { WorkflowEvent } from '../github/event.ts'
import { failed } from '../plan/finding.ts'
import { UserError } from '../system/errors.ts'
import type { ComparedRevisions } from './config/locate.ts'
import type { ActionOptions, Options } from './options.ts'

type EventPullRequest = NonNullable<WorkflowEvent['payload']['pull_request']>

interface Commits {
  base: string
  head: string
  baseTip: string
}

/** The first push of a branch has only zeros for the commit before it. */
const isCommit = (id: string | undefined): id is string => /[^0]/.test(id ?? '')

async function fromMergeBase(history: History, baseTip: string, head: string): Promise<Commits> {
  return { base: await history.mergeBase(baseTip, head), head, baseTip }
}

async function fromExactBase(history: History, base: string, head: string): Promise<Commits> {
  return { base: await history.ensure(base), head, baseTip: base }
}

/**
 * A commit of the base branch will do for its tip if the pull request adds the same commits to
 * both.
 */
async function standsForTip(
  history: History,
  commit: string,
  tip: string,
  head: string,
): Promise<boolean> {
  if (commit === tip) return true
  if ((await history.mergeBase(tip, commit)) !== commit) return false
  return (await history.mergeBase(commit, head)) === (await history.mergeBase(tip, head))
}

/**
 * The event's base may be older than the one merged with, which would blame this change for other
 * people's. But after a pull request is retargeted, its test merge stays on the old base until the
 * next push, and is of no use.
 */
async function ofTestMerge(
  history: History,
  merge: string,
  parent: string,
  { base, head }: EventPullRequest,
): Promise<Commits> {
  if (parent === base.sha) return fromExactBase(history, parent, merge)
  const baseTip = base.ref === undefined ? base.sha : await history.resolve(`origin/${base.ref}`)
  if (await standsForTip(history, parent, baseTip, head.sha))
    return { ...(await fromExactBase(history, parent, merge)), baseTip }
  return fromMergeBase(history, base.sha, head.sha)
}

async function ofPullRequest(
  history: History,
  head: string,
  pullRequest: EventPullRequest,
  named: string | undefined,
  isTestMerge: boolean,
): Promise<Commits> {
  const [firstParent, secondParent] = await history.parentsOf(head)
  const isOwnHead = head === pullRequest.head.sha
  if (!isOwnHead && secondParent !== pullRequest.head.sha) {
    // After a push, GitHub sometimes still hands out the test merge of the previous head.
    if (isTestMerge && secondParent !== undefined) {
      const own = await history.ensure(pullRequest.head.sha)
      return ofPullRequest(history, own, pullRequest, named, false)
    }
    const message = `The checked-out commit ${head.slice(0, 7)} is neither the head of this pull request nor its merge, so a plan would say nothing about it.`
    const remedy =
      'Use the pull_request event with the default checkout; under pull_request_target the checkout is the base branch.'
    throw failed('wrong-head', message, { remedy })
  }
  if (named) return fromMergeBase(history, await history.resolve(named), head)
  if (isOwnHead || firstParent === undefined)
    return fromMergeBase(history, pullRequest.base.sha, head)
  return ofTestMerge(history, head, firstParent, pullRequest)
}

async function commitsOf(
  history: History,
  head: string,
  { name, payload }: WorkflowEvent,
  options: Options,
): Promise<Commits> {
  const named = options.base
  // Under pull_request_target the job holds secrets, so it never fetches a fork's code unasked.
  const isTestMerge = name === 'pull_request' && !options.head
  if (payload.pull_request)
    return ofPullRequest(history, head, payload.pull_request, named, isTestMerge)
  if (named) return fromMergeBase(history, await history.resolve(named), head)
  if (payload.merge_group) return fromExactBase(history, payload.merge_group.base_sha, head)
  if (name === 'push' && isCommit(payload.before))
    return fromExactBase(history, payload.before, head)
  if (name === 'push' && payload.repository)
    return fromMergeBase(history, await history.resolve(payload.repository.default_branch), head)
  return { base: head, head, baseTip: head }
}

/** The branch that the change is merged into, where the event tells. */
function baseBranchOf(
  { name, payload }: WorkflowEvent,
  namedBase: string | undefined,
  verifies: boolean,
): string | undefined {
  if (payload.pull_request) return payload.pull_request.base.ref
  if (namedBase) return undefined
  if (payload.merge_group) return branchOf(payload.merge_group.base_ref)
  if (name !== 'push') return undefined
  const [pushed, main] = [branchOf(payload.ref), payload.repository?.default_branch]
  if (verifies || pushed === main) return pushed
  return isCommit(payload.before) ? undefined : main
}

/** The revisions that a workflow's event is about. What a shallow checkout lacks is fetched. */
export async function comparisonOfEvent(
  event: WorkflowEvent,
  options: Options,
  { 'github-token': token, verify }: ActionOptions,
): Promise<ComparedRevisions> {
  const login = { serverUrl: event.serverUrl, repository: event.repository, token }
  const git = await openRepository(options.repo, { offline: options.offline, login })
  const history = new History(git)
  const checkedOut = await git.commitOf(options.head ?? 'HEAD')
  if (!checkedOut)
    throw new UserError(
      `The revision ${options.head ?? 'HEAD'} is not in the checkout. Check it out with actions/checkout.`,
    )
  const { base, head, baseTip } = await commitsOf(history, checkedOut, event, options)
  const baseBranch = baseBranchOf(event, options.base, verify)
  return {
    revisions: await loadRevisions(git, { base, head, exactBase: true, baseBranch }),
    baseTip,
  }
}
