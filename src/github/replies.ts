import * as z from 'zod/mini'

// The fields that are read from GitHub's replies. A reply that lacks them counts as a failure.

const maybeText = z.nullish(z.string())
const maybeNumber = z.nullish(z.number())
export const account = z.nullish(z.object({ id: maybeNumber, login: z.string(), type: maybeText }))
const commit = z.object({ sha: z.string() })

export const created = z.object({ id: z.number() })
export const noContent = z.literal('')
export const label = z.object({ id: maybeNumber, name: z.string() })

export const comment = z.object({
  id: z.number(),
  body: maybeText,
  user: account,
  updated_at: maybeText,
  in_reply_to_id: maybeNumber,
  pull_request_review_id: maybeNumber,
})

export const pullRequest = z.object({
  number: z.number(),
  state: maybeText,
  head: commit,
  base: z.optional(commit),
  merge_commit_sha: maybeText,
  merged_at: maybeText,
  labels: z.nullish(z.array(label)),
})

export const changedFile = z.object({
  filename: z.string(),
  previous_filename: maybeText,
  /** Absent for a binary or very large diff. */
  patch: maybeText,
})

export const issueEvent = z.object({
  id: z.number(),
  event: z.string(),
  created_at: z.string(),
  actor: account,
  label: z.nullish(label),
})

export const checkRuns = z.object({
  check_runs: z.array(z.object({ id: z.number(), external_id: maybeText })),
})
export const user = z.object({ login: z.string() })
export const viewer = z.object({ data: z.object({ viewer: user }) })

export type Label = z.output<typeof label>
export type Comment = z.output<typeof comment>
export type PullRequest = z.output<typeof pullRequest>
export type ChangedFile = z.output<typeof changedFile>
export type IssueEvent = z.output<typeof issueEvent>
