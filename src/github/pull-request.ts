import type { Plan } from '../plan/plan.ts'
import { type GitHub, GitHubError } from './client.ts'
import type { WorkflowEvent } from './event.ts'
import { forgeOf } from './forge.ts'
import * as replies from './replies.ts'

type WorkflowRun = NonNullable<WorkflowEvent['payload']['workflow_run']>

/**
 * GitHub says which pull requests are at the commit that ran. The plan, which is untrusted, only
 * chooses among them. The event's own list will not do: it is empty for a fork, and may name pull
 * requests of other repositories.
 */
async function pullRequestOfRun(
  github: GitHub,
  run: WorkflowRun,
  plan: Plan,
): Promise<replies.PullRequest | undefined> {
  const owner = run.head_repository?.owner?.login ?? run.head_repository?.full_name?.split('/')[0]
  const filter =
    owner && run.head_branch ? `&head=${encodeURIComponent(`${owner}:${run.head_branch}`)}` : ''
  const open = await github.list(`pulls?state=open${filter}`, replies.pullRequest)
  const candidates = open.filter(({ head }) => head.sha === run.head_sha)
  if (plan.pullRequest !== undefined)
    return candidates.find(({ number }) => number === plan.pullRequest)
  if (candidates.length <= 1) return candidates[0]
  const [match, ...others] = candidates.filter(
    ({ base, merge_commit_sha }) => merge_commit_sha === plan.head || base?.sha === plan.base,
  )
  if (match && others.length === 0) return match
  throw new GitHubError(
    'several are open for this commit, and the saved plan does not say which it is for',
  )
}

/** The pull request that the event is about, as it is now and not as the event remembers it. */
export async function findPullRequest(
  github: GitHub,
  { payload, pullRequest }: WorkflowEvent,
  plan: Plan,
): Promise<replies.PullRequest | undefined> {
  if (payload.workflow_run) return pullRequestOfRun(github, payload.workflow_run, plan)
  if (pullRequest === undefined) return undefined
  return github.request('GET', `pulls/${pullRequest}`, { reply: replies.pullRequest })
}

// A merge queue may push several pull requests at once.
const MOST_COMMITS_ASKED = 20

/** The numbers of the pull requests that a push merged, whether by merge, squash or rebase. */
export async function findMergedPullRequests(
  github: GitHub,
  { payload, headCommit }: WorkflowEvent,
): Promise<number[]> {
  const pushed = new Set([...(payload.commits ?? []).map(({ id }) => id), headCommit ?? ''])
  const numbers = new Set<number>()
  for (const commit of [...pushed].slice(-MOST_COMMITS_ASKED)) {
    // GitHub also names open pull requests that contain the commit, and those of other branches.
    for (const { number, merged_at, merge_commit_sha } of await forgeOf(github).pullRequestsOf(
      commit,
    ))
      if (merged_at && pushed.has(merge_commit_sha ?? '')) numbers.add(number)
  }
  return [...numbers]
}
