import * as z from 'zod/mini'
import { type GitHub, isGone, unless } from './client.ts'
import type { Forge } from './forge-requests.ts'
import * as replies from './replies.ts'

// The routes are those of Gitea's routers/api/v1/api.go, which Forgejo shares.

const review = z.object({ id: z.number(), comments_count: z.number() })
const reviewComment = z.extend(replies.comment, {
  pull_request_review_id: z.number(),
  path: z.string(),
  position: z.number(),
  original_position: z.number(),
})
const timelineEntry = z.object({
  id: z.number(),
  type: z.string(),
  body: z.nullish(z.string()),
  created_at: z.string(),
  user: replies.account,
  label: z.nullish(replies.label),
})
const definedLabel = z.object({ id: z.number(), name: z.string() })

const LABEL_COLOUR = '#ededed'

/** Undoes the quotes and octal escapes that Git puts around an unusual path. */
function unquoted(path: string): string {
  if (!path.startsWith('"')) return path
  const escapes: Record<string, string> = { t: '\t', n: '\n' }
  const bytes = Buffer.from(path.slice(1, -1))
    .toString('latin1')
    .replace(/\\([0-7]{3}|.)/g, (_, code: string) =>
      code.length === 3 ? String.fromCharCode(Number.parseInt(code, 8)) : (escapes[code] ?? code),
    )
  return Buffer.from(bytes, 'latin1').toString()
}

/** Gitea's list of files has no patches, so they are cut from the pull request's whole diff. */
export function filesInDiff(diff: string): replies.ChangedFile[] {
  return diff.split(/(?:^|\n)diff --git /).flatMap((part) => {
    const [, before, after, patch] = /\n--- (.+?)\t?\n\+\+\+ (.+?)\t?\n(@@[\s\S]*)/.exec(part) ?? []
    const [previous, current] = [before, after].map((path) =>
      path === undefined || path === '/dev/null' ? undefined : unquoted(path).slice('a/'.length),
    )
    const filename = current ?? previous
    return filename ? [{ filename, previous_filename: previous, patch }] : []
  })
}

export function giteaForge(github: GitHub): Forge {
  return {
    async pullRequestsOf(commit) {
      const request = github.request('GET', `commits/${commit}/pull`, {
        reply: replies.pullRequest,
      })
      const found = await request.catch(unless(isGone))
      return found ? [found] : []
    },

    changedFiles: async (number) =>
      filesInDiff(await github.request('GET', `pulls/${number}.diff`, { reply: z.string() })),

    /** Gitea has no replies. It shows all comments on one line as one conversation. */
    async lineComments(number) {
      const path = `pulls/${number}/reviews`
      const comments: z.output<typeof reviewComment>[] = []
      for (const { id, comments_count } of await github.listByPages(path, review)) {
        const reply = z.array(reviewComment)
        if (comments_count > 0)
          comments.push(...(await github.request('GET', `${path}/${id}/comments`, { reply })))
      }
      const placeOf = ({ path, position, original_position }: (typeof comments)[number]): string =>
        [path, position, original_position].join()
      return comments.map((comment) => ({
        ...comment,
        in_reply_to_id: comments.findLast(
          (earlier) =>
            earlier.id < comment.id &&
            earlier.user?.login !== comment.user?.login &&
            placeOf(earlier) === placeOf(comment),
        )?.id,
      }))
    },

    /** Only a whole review can be deleted, so each comment gets a review of its own. */
    async postReview(number, { commit, comments, findPosted }) {
      for (const comment of comments) {
        const { path, body, line, side } = comment
        const position = side === 'LEFT' ? { old_position: line } : { new_position: line }
        await github.request('POST', `pulls/${number}/reviews`, {
          reply: replies.created,
          data: { commit_id: commit, event: 'COMMENT', comments: [{ path, body, ...position }] },
          findResult: () => findPosted([comment]),
        })
      }
    },

    removeLineComment: (number, { pull_request_review_id: id }) =>
      github.remove(`pulls/${number}/reviews/${id}`),

    async labelEvents(number) {
      const timeline = await github.listByPages(`issues/${number}/timeline`, timelineEntry)
      return timeline
        .filter(({ type }) => type === 'label')
        .map(({ body, user, ...entry }) => ({
          ...entry,
          event: body === '1' ? 'labeled' : 'unlabeled',
          actor: user,
        }))
    },

    /** Gitea silently skips a name that is no label of the repository or its organisation. */
    async addLabel(number, name) {
      const add = (label: string | number) =>
        github.request('POST', `issues/${number}/labels`, {
          reply: z.array(replies.label),
          data: { labels: [label] },
        })
      if ((await add(name)).some((label) => label.name === name)) return
      const data = { name, color: LABEL_COLOUR }
      await add((await github.request('POST', 'labels', { reply: definedLabel, data })).id)
    },

    removeLabel: (number, { id }) => github.remove(`issues/${number}/labels/${id}`),
  }
}
