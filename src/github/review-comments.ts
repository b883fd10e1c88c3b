import { groupBy } from '../lib/collections.ts'
import { sha256 } from '../lib/hash.ts'
import type { Plan, SourceLocation } from '../plan/plan.ts'
import { plural } from '../plan/verdict.ts'
import { code, prose } from '../report/markdown/escape.ts'
import { clusterList } from '../report/markdown/items.ts'
import { forgeOf } from './forge.ts'
import { type Anchor, findAnchor } from './hunks.ts'
import { findingMarker, findingPrefix } from './markers.ts'
import { type Note, notesOf } from './notes.ts'
import type * as replies from './replies.ts'
import type { Thread } from './summary-comment.ts'

export type ReadLine = (source: SourceLocation) => string | undefined

interface PlannedComment extends Anchor {
  marker: string
  body: string
}

const COMMENTS_PER_REVIEW = 30
const NOTES_PER_COMMENT = 10
const ICONS = { errors: '❌', destructive: '🔴', warnings: '⚠️', unchecked: '❔' }

function describe({ level, subject, message, clusters }: Note): string {
  const where = [
    subject && `**${code(subject)}**`,
    clusters.length > 0 && `in ${clusterList(clusters)}`,
  ].filter(Boolean)
  return `${ICONS[level]} ${where.length > 0 ? `${where.join(' ')}: ` : ''}${prose(message)}`
}

/**
 * An error or a deletion is worth a comment anywhere in its file. Other findings need their line.
 */
function belongsInReview({ level, code: findingCode, sources }: Note): boolean {
  if (level === 'errors' || level === 'destructive') return true
  return findingCode !== 'existing-fault' && sources.some(({ line }) => line !== undefined)
}

/** Notes that share a line, such as objects that one removed entry listed, become one comment. */
function wantedComments(
  notes: Note[],
  files: replies.ChangedFile[],
  key: string,
  readLine: ReadLine,
): PlannedComment[] {
  const anchored = notes.flatMap((note) => {
    const anchor = note.sources
      .map((source) => findAnchor(files, source, readLine(source)))
      .find(Boolean)
    return anchor ? [{ note, anchor }] : []
  })
  return [...groupBy(anchored, ({ anchor }) => JSON.stringify(anchor)).values()].flatMap(
    (group) => {
      const anchor = group[0]?.anchor as Anchor
      // Line numbers stay out of the fingerprint, so that an edit further up does not repeat the
      // comment.
      const identity = group.map(({ note }) => [
        note.subject,
        note.message.replace(/line \d+/g, ''),
      ])
      const marker = findingMarker(
        key,
        sha256(JSON.stringify([anchor.path, identity])).slice(0, 16),
      )
      const rest =
        group.length > NOTES_PER_COMMENT
          ? [`And ${group.length - NOTES_PER_COMMENT} more; see the summary.`]
          : []
      return [
        {
          ...anchor,
          marker,
          body: `${marker}\n${[...group.slice(0, NOTES_PER_COMMENT).map(({ note }) => describe(note)), ...rest].join('\n\n')}`,
        },
      ]
    },
  )
}

const markerOf = ({ body }: Pick<replies.Comment, 'body'>): string | undefined =>
  body?.split(/\r?\n/, 1)[0]

/**
 * The comments whose cause is fixed, and the duplicates that two runs at once leave. A comment with
 * a reply always stays.
 */
function superfluous(
  own: replies.Comment[],
  all: replies.Comment[],
  wanted: PlannedComment[],
): replies.Comment[] {
  const answered = new Set(all.map((comment) => comment.in_reply_to_id))
  return [...groupBy(own, markerOf)].flatMap(([marker, twins]) => {
    const unanswered = twins.filter(({ id }) => !answered.has(id)).sort((a, b) => a.id - b.id)
    const needsOne =
      unanswered.length === twins.length && wanted.some((comment) => comment.marker === marker)
    return unanswered.slice(needsOne ? 1 : 0)
  })
}

/**
 * Comments on the lines that cause findings and destructive changes, once each, and removes those
 * that are settled.
 */
export async function keepReview(
  { github, pullRequest, key }: Thread,
  plan: Plan,
  commit: string,
  readLine: ReadLine,
): Promise<void> {
  const forge = forgeOf(github)
  const notes = notesOf(plan).filter(belongsInReview)
  const files = notes.length > 0 ? await forge.changedFiles(pullRequest) : []
  const wanted = wantedComments(notes, files, key, readLine)
  const listComments = async () => {
    const all = await forge.lineComments(pullRequest)
    return { all, own: await github.ownAmong(all, findingPrefix(key)) }
  }

  let posted = await listComments()
  const shown = wanted.slice(0, COMMENTS_PER_REVIEW)
  const fresh = shown.filter(
    ({ marker }) => !posted.own.some((comment) => markerOf(comment) === marker),
  )
  if (fresh.length > 0) {
    const rest =
      wanted.length > shown.length
        ? ` ${wanted.length - shown.length} more are in the summary.`
        : ''
    await forge.postReview(pullRequest, {
      commit,
      body: `flux-plan: ${plural(fresh.length, 'line')} to look at.${rest}`,
      comments: fresh.map(({ marker: _, ...comment }) => comment),
      findPosted: async (comments) =>
        (await listComments()).own.find((own) =>
          comments.some((comment) => markerOf(comment) === markerOf(own)),
        ),
    })
    posted = await listComments()
  }
  for (const comment of superfluous(posted.own, posted.all, wanted))
    await forge.removeLineComment(pullRequest, comment)
}
