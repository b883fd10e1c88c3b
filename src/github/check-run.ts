import { randomUUID } from 'node:crypto'
import type { Plan } from '../plan/plan.ts'
import { shortened } from '../report/escape.ts'
import { headline } from '../report/headline.ts'
import { type MarkdownOptions, renderMarkdown } from '../report/markdown/render.ts'
import type { GitHub } from './client.ts'
import { type Note, notesOf } from './notes.ts'
import * as replies from './replies.ts'

export interface CheckRun {
  name: string
  commit: string
  passes: boolean
}

const SUMMARY_BYTES = 65_535
const ANNOTATIONS_PER_REQUEST = 50
const LEVELS: Record<Note['level'], string> = {
  errors: 'failure',
  destructive: 'warning',
  warnings: 'warning',
  unchecked: 'notice',
}

function toAnnotation({ level, subject, message, clusters, sources: [source] }: Note): object {
  // An annotation's line counts in the head, where a removed line has no place.
  const line = source?.side === 'base' ? 1 : (source?.line ?? 1)
  const text = shortened(
    clusters.length > 0 ? `${message} (${clusters.join(', ')})` : message,
    8000,
  )
  return {
    path: source?.file ?? '.github',
    start_line: line,
    end_line: line,
    annotation_level: LEVELS[level],
    title: shortened(subject ?? 'flux-plan', 250),
    message: text,
  }
}

/** A check run that carries every annotation, where a job itself shows only ten of each level. */
export async function createCheck(
  github: GitHub,
  { name, commit, passes }: CheckRun,
  plan: Plan,
  options: MarkdownOptions,
): Promise<void> {
  if (github.isGitea) {
    // Gitea and Forgejo have commit statuses, and no check runs.
    const state = passes ? 'success' : 'failure'
    const description = shortened(headline(plan), 250)
    const data = { context: name, state, description, target_url: options.runUrl }
    await github.request('POST', `statuses/${commit}`, { reply: replies.created, data })
    return
  }
  const annotations = notesOf(plan).map(toAnnotation)
  const summary = renderMarkdown(plan, { ...options, bytes: SUMMARY_BYTES })
  const output = (): object => ({
    title: shortened(headline(plan), 250),
    summary,
    annotations: annotations.splice(0, ANNOTATIONS_PER_REQUEST),
  })
  const externalId = randomUUID()
  const findResult = async () => {
    const path = `commits/${commit}/check-runs?check_name=${encodeURIComponent(name)}&filter=all&per_page=100`
    const runs = await github.request('GET', path, { reply: replies.checkRuns })
    return runs.check_runs.find((run) => run.external_id === externalId)
  }
  const data = {
    name,
    head_sha: commit,
    external_id: externalId,
    status: 'completed',
    conclusion: passes ? 'success' : 'failure',
    details_url: options.runUrl,
    output: output(),
  }
  const reply = replies.created
  const { id } = await github.request('POST', 'check-runs', { reply, data, findResult })
  while (annotations.length > 0)
    await github.request('PATCH', `check-runs/${id}`, { reply, data: { output: output() } })
}
