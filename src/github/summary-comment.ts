import { canBeAcknowledged, describeBlockers } from '../plan/gate.ts'
import type { Plan } from '../plan/plan.ts'
import { fitMarkdown, type MarkdownOptions } from '../report/markdown/render.ts'
import { scopeNotes } from '../report/scope.ts'
import { nextMemory } from './acknowledgement.ts'
import { type GitHub, isGone, unless } from './client.ts'
import type { Decision } from './decision.ts'
import { fingerprinter } from './fingerprints.ts'
import { memoryMarker, runMarker, runOf, summaryMarker } from './markers.ts'
import * as replies from './replies.ts'

export interface Thread {
  github: GitHub
  pullRequest: number
  key: string
  order: [number, number]
}

export interface Summary {
  plan: Plan
  decision: Decision
  markdown: MarkdownOptions
}

export const COMMENT_BYTES = 65_536
// Room for the third marker, whose content is known only once the report is cut to fit.
const MEMORY_BYTES = 13_000

function hasNews(plan: Plan): boolean {
  const { changes, errors, warnings, unchecked, untouched } = plan
  const lists = [changes, errors, warnings, unchecked, untouched, scopeNotes(plan)]
  return lists.some((list) => list.length > 0)
}

function bodyOf(
  { key, order }: Thread,
  { plan, decision, markdown }: Summary,
  previous?: replies.Comment,
): string {
  const { failing, acknowledged, label, acknowledgement } = decision
  const markers = `${summaryMarker(key)}\n${runMarker(order)}\n`
  const candidates =
    label === undefined ? [] : [...failing, ...acknowledged].filter(canBeAcknowledged)
  const memoryFor = (shown: typeof candidates): string =>
    memoryMarker(nextMemory(shown.map(fingerprinter(plan)), previous, acknowledgement))
  const bytes = COMMENT_BYTES - markers.length - (memoryFor(candidates) ? MEMORY_BYTES : 0)

  let report = fitMarkdown(plan, { ...markdown, bytes })
  const cut = candidates.filter(
    (blocker) => report.omitted.has(blocker.entry) && failing.includes(blocker),
  )
  if (cut.length > 0) {
    const advice = `The label cannot cover what does not fit in this comment, at least ${describeBlockers(cut)}: split the pull request.`
    report = fitMarkdown(plan, { ...markdown, bytes, notice: `${markdown.notice} ${advice}` })
  }
  return (
    markers + memoryFor(candidates.filter(({ entry }) => !report.omitted.has(entry))) + report.text
  )
}

function isLater(
  [id, attempt]: [number, number],
  [otherId, otherAttempt]: [number, number],
): boolean {
  return id > otherId || (id === otherId && attempt > otherAttempt)
}

function newestOf(comments: replies.Comment[]): replies.Comment | undefined {
  return comments.find(
    (one) => !comments.some((other) => isLater(runOf(other.body ?? ''), runOf(one.body ?? ''))),
  )
}

/** Keeps the one summary comment up to date. False if a later run has already written it. */
export async function keepComment(thread: Thread, summary: Summary): Promise<boolean> {
  const { github, pullRequest, key, order } = thread
  const path = `issues/${pullRequest}/comments`
  const findOwn = async () =>
    github.ownAmong(await github.list(path, replies.comment), summaryMarker(key))
  // Runs that start together may each make a comment. All of them agree on which one stays.
  const removeTwins = async (comments: replies.Comment[]): Promise<void> => {
    const kept = newestOf(comments)
    for (const twin of comments)
      if (twin !== kept) await github.remove(`issues/comments/${twin.id}`)
  }

  const own = await findOwn()
  const existing = newestOf(own)
  if (existing && isLater(runOf(existing.body ?? ''), order)) return false
  await removeTwins(own)

  const body = bodyOf(thread, summary, existing)
  if (existing?.body === body) return true
  const request = { reply: replies.comment, data: { body } }
  // Somebody may have deleted the comment a moment ago.
  const edited =
    existing &&
    (await github.request('PATCH', `issues/comments/${existing.id}`, request).catch(unless(isGone)))
  if (edited || !hasNews(summary.plan)) return true

  const findResult = async () =>
    (await findOwn()).find((comment) => comment.body?.startsWith(body.split('\n', 2).join('\n')))
  await github.request('POST', path, { ...request, findResult })
  const afterwards = await findOwn()
  await removeTwins(afterwards)
  return !isLater(runOf(newestOf(afterwards)?.body ?? ''), order)
}
