import { groupBy } from '../lib/collections.ts'
import { sha256 } from '../lib/hash.ts'
import type { Plan, SourceLocation } from '../plan/plan.ts'
import { plural } from '../plan/verdict.ts'
import { code, prose } from '../report/markdown/escape.ts'
import { clusterList } from '../report/markdown/items.ts'
import type { Authored } from './client.ts'
import { type Anchor, type ChangedFile, findAnchor } from './hunks.ts'
import { findingMarker, findingPrefix } from './markers.ts'
import { type Note, notesOf } from './notes.ts'
import type { Thread } from './summary-comment.ts'

export type ReadLine = (source: SourceLocation) => string | undefined

interface ReviewComment extends Authored {
  in_reply_to_id?: number
}

interface Wanted extends Anchor {
  marker: string
  body: string
}

const COMMENTS_PER_REVIEW = 30
const NOTES_PER_COMMENT = 10

function describe({ level, subject, message, clusters }: Note): string {
  return `${level === 'errors' ? '❌' : '🔴'} ${subject ? `**${code(subject)}**` : '**Error**'}${clusters.length > 0 ? ` in ${clusterList(clusters)}` : ''}: ${prose(message)}`
}

/** Notes that share a line, such as a deleted Kustomization and its objects, become one comment. */
function wantedComments(notes: Note[], files: ChangedFile[], key: string, readLine: ReadLine): Wanted[] {
  const anchored = notes.flatMap((note) => {
    const anchor = note.sources.map((source) => findAnchor(files, source, readLine(source))).find(Boolean)
    return anchor ? [{ note, anchor }] : []
  })
  return [...groupBy(anchored, ({ anchor }) => JSON.stringify(anchor)).values()].flatMap((group) => {
    const anchor = group[0]?.anchor as Anchor
    // Line numbers stay out of the fingerprint, so that an edit further up does not repeat the comment.
    const identity = group.map(({ note }) => [note.subject, note.message.replace(/line \d+/g, '')])
    const marker = findingMarker(key, sha256(JSON.stringify([anchor.path, identity])).slice(0, 16))
    const rest =
      group.length > NOTES_PER_COMMENT ? [`And ${group.length - NOTES_PER_COMMENT} more; see the summary.`] : []
    return [
      {
        ...anchor,
        marker,
        body: `${marker}\n${[...group.slice(0, NOTES_PER_COMMENT).map(({ note }) => describe(note)), ...rest].join('\n\n')}`,
      },
    ]
  })
}

/** Comments on the lines that cause errors and destructive changes, once each, and removes those that are settled. */
export async function keepReview(
  { github, pullRequest, key }: Thread,
  plan: Plan,
  commit: string,
  readLine: ReadLine,
): Promise<void> {
  const path = `pulls/${pullRequest}`
  const notes = notesOf(plan).filter(({ level }) => level === 'errors' || level === 'destructive')
  const all = await github.list<ReviewComment>(`${path}/comments`)
  const own = await github.ownAmong(all, findingPrefix(key))
  const wanted = wantedComments(
    notes,
    notes.length > 0 ? await github.list<ChangedFile>(`${path}/files`) : [],
    key,
    readLine,
  )
  const isPosted = (comments: ReviewComment[], { marker }: Wanted): boolean =>
    comments.some(({ body }) => body?.startsWith(marker))

  const shown = wanted.slice(0, COMMENTS_PER_REVIEW)
  const fresh = shown.filter((comment) => !isPosted(own, comment))
  if (fresh.length > 0) {
    const rest = wanted.length > shown.length ? ` ${wanted.length - shown.length} more are in the summary.` : ''
    const review = {
      commit_id: commit,
      event: 'COMMENT',
      body: `flux-plan: ${plural(fresh.length, 'line')} to look at.${rest}`,
      comments: fresh.map(({ marker: _, ...comment }) => comment),
    }
    const findResult = async (): Promise<true | undefined> => {
      const posted = await github.ownAmong(await github.list<ReviewComment>(`${path}/comments`), findingPrefix(key))
      return fresh.some((comment) => isPosted(posted, comment)) || undefined
    }
    await github.request('POST', `${path}/reviews`, review, findResult)
  }

  const answered = new Set(all.map((comment) => comment.in_reply_to_id))
  const settled = own.filter(
    (comment) => !answered.has(comment.id) && !wanted.some((each) => isPosted([comment], each)),
  )
  for (const { id } of settled) await github.request('DELETE', `pulls/comments/${id}`)
}
