import type { Anchor } from './hunks.ts'
import type * as replies from './replies.ts'

interface LineComment extends Anchor {
  body: string
}

interface NewReview {
  commit: string
  body: string
  comments: readonly LineComment[]
  /** The comment that an earlier attempt made from one of these, if that attempt went through. */
  findPosted(comments: readonly LineComment[]): Promise<replies.Comment | undefined>
}

/** The requests in which Gitea and Forgejo differ from GitHub. Results have GitHub's shape. */
export interface Forge {
  pullRequestsOf(commit: string): Promise<replies.PullRequest[]>
  changedFiles(pullRequest: number): Promise<replies.ChangedFile[]>
  lineComments(pullRequest: number): Promise<replies.Comment[]>
  postReview(pullRequest: number, review: NewReview): Promise<void>
  removeLineComment(pullRequest: number, comment: replies.Comment): Promise<void>
  /** Oldest first. */
  labelEvents(pullRequest: number): Promise<replies.IssueEvent[]>
  addLabel(pullRequest: number, name: string): Promise<void>
  removeLabel(pullRequest: number, label: replies.Label): Promise<void>
}
