import type { Plan } from '../plan/plan.ts'
import { type MarkdownOptions, renderMarkdown } from '../report/markdown/render.ts'
import { type Authored, type GitHub, GitHubError } from './client.ts'
import { runMarker, runOf, summaryMarker } from './markers.ts'

export interface Thread {
  github: GitHub
  pullRequest: number
  key: string
  order: [number, number]
}

const COMMENT_BYTES = 65_536

const hasNews = ({ changes, errors, warnings, unchecked, untouched }: Plan): boolean =>
  [changes, errors, warnings, unchecked, untouched].some((list) => list.length > 0)

/** Keeps the one summary comment up to date. False if a later run has already written it. */
export async function keepComment(
  { github, pullRequest, key, order }: Thread,
  plan: Plan,
  options: MarkdownOptions,
): Promise<boolean> {
  const path = `issues/${pullRequest}/comments`
  const findOwn = async (): Promise<Authored[]> =>
    github.ownAmong(await github.list<Authored>(path), summaryMarker(key))
  const [existing, ...twins] = await findOwn()
  const [id, attempt] = runOf(existing?.body ?? '')
  if (id > order[0] || (id === order[0] && attempt > order[1])) return false

  const markers = `${summaryMarker(key)}\n${runMarker(order)}\n`
  const body = markers + renderMarkdown(plan, { ...options, bytes: COMMENT_BYTES - markers.length })
  const create = async (): Promise<unknown> =>
    hasNews(plan) && github.request('POST', path, { body }, async () => (await findOwn())[0])
  if (!existing) await create()
  else if (existing.body !== body) {
    // Somebody may have deleted it a moment ago.
    await github
      .request('PATCH', `issues/comments/${existing.id}`, { body })
      .catch((error: unknown) =>
        error instanceof GitHubError && error.status === 404 ? create() : Promise.reject(error),
      )
  }
  // Two runs that started together may each have made one.
  for (const twin of twins) await github.request('DELETE', `issues/comments/${twin.id}`)
  return true
}
