import * as core from '@actions/core'
import { blockersOf, canBeAcknowledged, type FailReason } from '../plan/gate.ts'
import type { Plan } from '../plan/plan.ts'
import { verdictOf } from '../plan/verdict.ts'
import { inline } from '../report/escape.ts'
import type { MarkdownOptions } from '../report/markdown/options.ts'
import { acknowledgedAmong, readAcknowledgement } from './acknowledgement.ts'
import { createCheck } from './check-run.ts'
import { GitHub, GitHubError } from './client.ts'
import type { Decision } from './decision.ts'
import type { WorkflowEvent } from './event.ts'
import { findPullRequest } from './pull-request.ts'
import type { PullRequest } from './replies.ts'
import { keepReview, type ReadLine } from './review-comments.ts'
import { keepComment, type Summary } from './summary-comment.ts'
import { keepVerdictLabel } from './verdict-label.ts'
import { commentOnMerged, type VerificationKeys } from './verification-comment.ts'

export interface Settings {
  event: WorkflowEvent
  token: string
  key: string
  comments: boolean
  reviews: boolean
  checkName: string | undefined
  verdictLabel: boolean
  failOn: FailReason[]
  acknowledgeLabel: string | undefined
}

/** What one run has learnt from GitHub. */
export interface Connection {
  github?: GitHub
  pullRequest?: PullRequest | undefined
  decision: Decision
}

/** The job's own status is the gate, so a failure to publish is a warning. */
async function attempt<T>(
  what: string,
  permission: string,
  work: () => Promise<T>,
): Promise<T | undefined> {
  try {
    return await work()
  } catch (error) {
    if (!(error instanceof GitHubError)) throw error
    const who = permission.endsWith('write')
      ? `. A fork's token never has it, and Dependabot's only if "permissions" grants it`
      : ''
    const cause = error.isRefusal ? `the token lacks "${permission}"${who}` : error.message
    core.warning(inline(`Could not ${what}: ${cause}. The plan is in the job summary.`))
    return undefined
  }
}

function writesToPullRequest({
  event: { payload },
  comments,
  reviews,
  verdictLabel,
}: Settings): boolean {
  return (
    (comments || reviews || verdictLabel) &&
    (payload.pull_request ?? payload.workflow_run) !== undefined
  )
}

/** Decides whether the check passes. A label that cannot be read lets nothing through. */
export async function decide(plan: Plan, settings: Settings): Promise<Connection> {
  const { event, token, key, checkName } = settings
  const blockers = blockersOf(plan, settings.failOn)
  const hasPullRequest = (event.pullRequest ?? event.payload.workflow_run) !== undefined
  const label = hasPullRequest ? settings.acknowledgeLabel : undefined
  const decision = { failing: blockers, acknowledged: [], label }
  const needsPullRequest =
    writesToPullRequest(settings) || (label !== undefined && blockers.some(canBeAcknowledged))
  if (!needsPullRequest && !checkName) return { decision }
  if (!token) {
    core.warning(
      'There is no github-token, so nothing is published. The plan is in the job summary.',
    )
    return { decision }
  }

  const github = new GitHub(token, event)
  if (!needsPullRequest) return { github, decision }
  const permission = 'pull-requests: read'
  const pullRequest = await attempt('find the pull request', permission, () =>
    findPullRequest(github, event, plan),
  )
  if (!pullRequest || label === undefined) return { github, pullRequest, decision }
  const acknowledgement = await attempt(`read who put the label ${label} on`, permission, () =>
    readAcknowledgement(github, pullRequest, label, key),
  )
  const acknowledged = new Set(
    acknowledgement ? acknowledgedAmong(blockers, plan, acknowledgement) : [],
  )
  const failing = blockers.filter((blocker) => !acknowledged.has(blocker))
  return {
    github,
    pullRequest,
    decision: { failing, acknowledged: [...acknowledged], label, acknowledgement },
  }
}

async function publishOnPullRequest(
  github: GitHub,
  pullRequest: PullRequest,
  summary: Summary,
  { event, key, comments, reviews, verdictLabel }: Settings,
  readLine: ReadLine,
): Promise<void> {
  const outdated = 'A newer run speaks for this pull request, so its comments are left as they are.'
  if (pullRequest.state === 'closed')
    return core.info('The pull request is closed, so it is left as it is.')
  if (pullRequest.head.sha !== event.headCommit) return core.info(outdated)

  const { plan } = summary
  const permission = 'pull-requests: write'
  const thread = { github, pullRequest: pullRequest.number, key, order: event.order }
  const isLatest = comments
    ? await attempt('comment', permission, () => keepComment(thread, summary))
    : true
  if (isLatest === false) return core.info(outdated)
  if (verdictLabel)
    await attempt('label the pull request', permission, () =>
      keepVerdictLabel(github, pullRequest, verdictOf(plan)),
    )
  // A run that broke off does not know which comments are settled.
  if (reviews && !plan.errors.some(({ code }) => code === 'fatal' || code === 'wrong-head'))
    await attempt('comment on lines', permission, () =>
      keepReview(thread, plan, pullRequest.head.sha, readLine),
    )
}

export async function publish(
  { github, pullRequest }: Connection,
  summary: Summary,
  settings: Settings,
  readLine: ReadLine,
): Promise<void> {
  if (!github) return
  if (pullRequest && writesToPullRequest(settings))
    await publishOnPullRequest(github, pullRequest, summary, settings, readLine)
  const { checkName: name, event } = settings
  const commit = event.headCommit
  const passes = summary.decision.failing.length === 0
  if (name && commit)
    await attempt('create the check run', 'checks: write', () =>
      createCheck(github, { name, commit, passes }, summary.plan, summary.markdown),
    )
}

/** Tells the pull requests that a push merged what Flux did. */
export async function publishVerification(
  plan: Plan,
  markdown: MarkdownOptions,
  { event, token, comments }: Settings,
  keys: VerificationKeys,
): Promise<void> {
  if (!comments || !token) return
  const count = await attempt('comment on the merged pull request', 'pull-requests: write', () =>
    commentOnMerged(new GitHub(token, event), event, keys, plan, markdown),
  )
  if (count === 0) core.info('No pull request was merged, so the result is in the job summary.')
}
