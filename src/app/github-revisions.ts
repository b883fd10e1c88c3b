import { History } from '../git/history.ts'
import { loadRevisions, openRepository, type Revisions } from '../git/revisions.ts'
import type { WorkflowEvent } from '../github/event.ts'
import { failed } from '../plan/finding.ts'
import { UserError } from '../system/errors.ts'
import type { Options } from './options.ts'

async function baseOfPullRequest(
  history: History,
  head: string,
  pullRequest: NonNullable<WorkflowEvent['payload']['pull_request']>,
  named: string | undefined,
): Promise<string> {
  const [firstParent, secondParent] = await history.parentsOf(head)
  const isTestMerge = head !== pullRequest.head.sha && secondParent === pullRequest.head.sha
  if (!isTestMerge && head !== pullRequest.head.sha) {
    const remedy =
      'Use the pull_request event with the default checkout; under pull_request_target the checkout is the base branch.'
    throw failed(
      'wrong-head',
      `The checked-out commit ${head.slice(0, 7)} is neither the head of this pull request nor its merge, so a plan would say nothing about it. ${remedy}`,
    )
  }
  if (named) return history.mergeBase(await history.resolve(named), head)
  // The event's base may be older than the one merged with, which would blame this change for other people's.
  return isTestMerge && firstParent ? history.ensure(firstParent) : history.mergeBase(pullRequest.base.sha, head)
}

async function baseOf(
  history: History,
  head: string,
  { name, payload }: WorkflowEvent,
  named: string | undefined,
): Promise<string> {
  if (payload.pull_request) return baseOfPullRequest(history, head, payload.pull_request, named)
  if (named) return history.mergeBase(await history.resolve(named), head)
  if (payload.merge_group) return history.ensure(payload.merge_group.base_sha)
  if (name !== 'push') return head
  if (payload.before && /[^0]/.test(payload.before)) return history.ensure(payload.before)
  return payload.repository ? history.mergeBase(await history.resolve(payload.repository.default_branch), head) : head
}

/** The revisions that a workflow's event is about. What a shallow checkout lacks is fetched. */
export async function revisionsOfEvent(event: WorkflowEvent, options: Options, token: string): Promise<Revisions> {
  const git = await openRepository(options.repo)
  const history = new History(git, { serverUrl: event.serverUrl, token })
  const head = await git.commitOf(options.head ?? 'HEAD')
  if (!head)
    throw new UserError(
      `The revision ${options.head ?? 'HEAD'} is not in the checkout. Check it out with actions/checkout.`,
    )
  return loadRevisions(git, { base: await baseOf(history, head, event, options.base), head, exactBase: true })
}
