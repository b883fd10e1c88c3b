import * as core from '@actions/core'
import type { Plan } from '../plan/plan.ts'
import { inline } from '../report/escape.ts'
import type { MarkdownOptions } from '../report/markdown/render.ts'
import { createCheck } from './check-run.ts'
import { GitHub, GitHubError } from './client.ts'
import type { WorkflowEvent } from './event.ts'
import { keepReview, type ReadLine } from './review-comments.ts'
import { keepComment } from './summary-comment.ts'

export interface Publication {
  event: WorkflowEvent
  token: string
  key: string
  comments: boolean
  reviews: boolean
  checkName: string | undefined
  passes: boolean
  markdown: MarkdownOptions
  readLine: ReadLine
}

interface PullRequest {
  number: number
  head: { sha: string }
}

/** The job's own status is the gate, so a failure to publish is a warning. */
async function attempt<T>(what: string, permission: string, work: () => Promise<T>): Promise<T | undefined> {
  try {
    return await work()
  } catch (error) {
    if (!(error instanceof GitHubError)) throw error
    const isRefused = [401, 403, 404].includes(error.status)
    const cause = isRefused ? `the token lacks "${permission}", as it does for forks and Dependabot` : error.message
    core.warning(inline(`Could not ${what}: ${cause}. The plan is in the job summary.`))
    return undefined
  }
}

/** Under workflow_run the number comes from GitHub, by the commit that ran, and never from an artifact. */
async function findPullRequest(github: GitHub, { payload }: WorkflowEvent): Promise<number | undefined> {
  const run = payload.workflow_run
  if (!run) return payload.pull_request && (payload.pull_request.number ?? payload.number)
  const owner = run.head_repository?.owner?.login ?? run.head_repository?.full_name?.split('/')[0]
  const filter = owner && run.head_branch ? `&head=${encodeURIComponent(`${owner}:${run.head_branch}`)}` : ''
  return (
    run.pull_requests?.[0]?.number ??
    (await github.list<PullRequest>(`pulls?state=open${filter}`)).find(({ head }) => head.sha === run.head_sha)?.number
  )
}

async function publishOnPullRequest(
  github: GitHub,
  plan: Plan,
  { event, key, comments, reviews, markdown, readLine }: Publication,
): Promise<void> {
  const pullRequest = await attempt('find the pull request', 'pull-requests: read', () =>
    findPullRequest(github, event),
  )
  if (pullRequest === undefined || event.headCommit === undefined) return
  const commit = event.headCommit
  const current = await github.request<PullRequest>('GET', `pulls/${pullRequest}`).catch(() => undefined)
  const thread = { github, pullRequest, key, order: event.order }
  const isOutdated =
    (current?.head?.sha ?? commit) !== commit ||
    (comments &&
      (await attempt('comment', 'pull-requests: write', () => keepComment(thread, plan, markdown))) === false)
  if (isOutdated) return core.info('A newer run speaks for this pull request, so its comments are left as they are.')
  // A run that broke off does not know which comments are settled.
  if (reviews && !plan.errors.some(({ code }) => code === 'fatal' || code === 'wrong-head'))
    await attempt('comment on lines', 'pull-requests: write', () => keepReview(thread, plan, commit, readLine))
}

export async function publish(plan: Plan, publication: Publication): Promise<void> {
  const { event, token, comments, reviews, checkName: name, passes, markdown } = publication
  const commit = event.headCommit
  const talks = (comments || reviews) && (event.payload.pull_request ?? event.payload.workflow_run) !== undefined
  if (!talks && !name) return
  if (!token) return core.warning('There is no github-token, so nothing is published. The plan is in the job summary.')
  const github = new GitHub(token, event)
  if (talks) await publishOnPullRequest(github, plan, publication)
  if (name && commit)
    await attempt('create the check run', 'checks: write', () =>
      createCheck(github, { name, commit, passes }, plan, markdown),
    )
}
