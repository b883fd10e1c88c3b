import { existsSync, readFileSync } from 'node:fs'
import * as z from 'zod/mini'
import { UserError } from '../system/errors.ts'

const commit = z.string().check(z.regex(/^[0-9a-f]{40,64}$/))
const maybe = <T extends z.ZodMiniType>(schema: T) => z.catch(z.optional(schema), undefined)

const payloadSchema = z.object({
  number: maybe(z.number()),
  before: maybe(commit),
  ref: maybe(z.string()),
  commits: maybe(z.array(z.object({ id: commit }))),
  repository: maybe(z.object({ default_branch: z.string() })),
  pull_request: maybe(
    z.object({
      number: maybe(z.number()),
      state: maybe(z.string()),
      head: z.object({ sha: commit }),
      base: z.object({ sha: commit, ref: maybe(z.string()) }),
    }),
  ),
  merge_group: maybe(
    z.object({
      base_sha: commit,
      base_ref: maybe(z.string()),
      head_sha: commit,
      head_ref: maybe(z.string()),
    }),
  ),
  workflow_run: maybe(
    z.object({
      id: maybe(z.number()),
      run_attempt: maybe(z.number()),
      head_sha: commit,
      head_branch: maybe(z.string()),
      head_repository: maybe(
        z.object({ full_name: maybe(z.string()), owner: maybe(z.object({ login: z.string() })) }),
      ),
    }),
  ),
})

export interface WorkflowEvent {
  name: string
  payload: z.output<typeof payloadSchema>
  /** `owner/name` */
  repository: string
  serverUrl: string
  apiUrl: string
  /** The server is Gitea or Forgejo. */
  isGitea: boolean
  runUrl: string
  /** The run's id and attempt. Later runs have greater ones. */
  order: [number, number]
  /** The commit that the event is about: for a pull request its own head, not the test merge. */
  headCommit: string | undefined
  /** The number of the pull request, also in a merge queue. */
  pullRequest: number | undefined
}

/**
 * A merge group names its pull request only in its branch, such as
 * `gh-readonly-queue/main/pr-7-<commit>`.
 */
function queuedPullRequest(ref = ''): number | undefined {
  const [, number] = /\/pr-(\d+)-[0-9a-f]+$/.exec(ref) ?? []
  return number === undefined ? undefined : Number(number)
}

export function readEvent(env: NodeJS.ProcessEnv = process.env): WorkflowEvent {
  let content: unknown = {}
  try {
    if (env.GITHUB_EVENT_PATH && existsSync(env.GITHUB_EVENT_PATH))
      content = JSON.parse(readFileSync(env.GITHUB_EVENT_PATH, 'utf8'))
  } catch {
    throw new UserError(
      `The event file ${env.GITHUB_EVENT_PATH} is not valid JSON. Run the job again.`,
    )
  }
  const payload = payloadSchema.parse(content ?? {})
  const { pull_request: pullRequest, merge_group: mergeGroup, workflow_run: run } = payload
  const repository = env.GITHUB_REPOSITORY ?? ''
  const serverUrl = (env.GITHUB_SERVER_URL || 'https://github.com').replace(/\/$/, '')
  const apiUrl = (env.GITHUB_API_URL || 'https://api.github.com').replace(/\/$/, '')
  // GitHub Enterprise Server's API ends in /api/v3.
  const isGitea = apiUrl.endsWith('/api/v1')
  const runInUrl = isGitea ? env.GITHUB_RUN_NUMBER : env.GITHUB_RUN_ID
  return {
    name: env.GITHUB_EVENT_NAME ?? '',
    payload,
    repository,
    serverUrl,
    apiUrl,
    isGitea,
    runUrl: `${serverUrl}/${repository}/actions/runs/${runInUrl}`,
    order: [
      run?.id ?? Number(env.GITHUB_RUN_ID ?? 0),
      run?.run_attempt ?? Number(env.GITHUB_RUN_ATTEMPT ?? 1),
    ],
    headCommit: pullRequest?.head.sha ?? mergeGroup?.head_sha ?? run?.head_sha ?? env.GITHUB_SHA,
    pullRequest: pullRequest
      ? (pullRequest.number ?? payload.number)
      : queuedPullRequest(mergeGroup?.head_ref),
  }
}
