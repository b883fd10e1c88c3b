import type { Plan } from '../plan/plan.ts'
import type { MarkdownOptions } from '../report/markdown/options.ts'
import { renderVerification } from '../report/markdown/verification.ts'
import type { GitHub } from './client.ts'
import type { WorkflowEvent } from './event.ts'
import { SUMMARY_PREFIX, summaryMarker, verifySectionOf } from './markers.ts'
import { findMergedPullRequests } from './pull-request.ts'
import * as replies from './replies.ts'
import { COMMENT_BYTES } from './summary-comment.ts'

export interface VerificationKeys {
  /** Tells this job's section from those of other verifying jobs. */
  section: string
  /** The key of the plan's comment, if the workflow names it. */
  comment: string | undefined
}

/** The body with its section of this key replaced, or with that section added at the end. */
function withSection(body: string, key: string, section: string): string {
  const { start, end } = verifySectionOf(key)
  const text = body.replaceAll('\r\n', '\n')
  const from = text.lastIndexOf(`\n${start}\n`)
  const to = from < 0 ? -1 : text.indexOf(`\n${end}`, from)
  const marked = `\n${start}\n\n${section}\n${end}`
  if (to < 0) return `${text.trimEnd()}\n${marked}`
  return text.slice(0, from) + marked + text.slice(to + end.length + 1)
}

async function keepSection(
  github: GitHub,
  pullRequest: number,
  keys: VerificationKeys,
  section: string,
  hasNews: boolean,
): Promise<void> {
  const path = `issues/${pullRequest}/comments`
  const { start } = verifySectionOf(keys.section)
  const findOwn = async () =>
    github.ownAmong(await github.list(path, replies.comment), SUMMARY_PREFIX)
  const hasSection = ({ body }: replies.Comment): boolean => body?.includes(start) === true
  const bodyFor = ({ body }: Pick<replies.Comment, 'body'>): string =>
    withSection(body ?? '', keys.section, section)
  const hasRoom = (comment: replies.Comment): boolean =>
    Buffer.byteLength(bodyFor(comment)) <= COMMENT_BYTES
  const wanted = keys.comment === undefined ? SUMMARY_PREFIX : summaryMarker(keys.comment)

  const own = (await findOwn()).filter(hasRoom)
  const existing = own.findLast(hasSection) ?? own.find(({ body }) => body?.startsWith(wanted))
  if (existing) {
    const data = { body: bodyFor(existing) }
    await github.request('PATCH', `issues/comments/${existing.id}`, {
      reply: replies.comment,
      data,
    })
  } else if (hasNews) {
    const data = { body: bodyFor({ body: summaryMarker(`verify/${keys.section}`) }) }
    const findResult = async () => (await findOwn()).find(({ body }) => body === data.body)
    await github.request('POST', path, { reply: replies.comment, data, findResult })
  }
}

/** Adds what Flux did to the comment of each pull request that the push merged, and counts them. */
export async function commentOnMerged(
  github: GitHub,
  event: WorkflowEvent,
  keys: VerificationKeys,
  plan: Plan,
  markdown: MarkdownOptions,
): Promise<number> {
  const merged = await findMergedPullRequests(github, event)
  const hasNews = (plan.verification ?? []).length + plan.errors.length > 0
  for (const number of merged)
    await keepSection(github, number, keys, renderVerification(plan, markdown), hasNews)
  return merged.length
}
