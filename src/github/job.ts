import { appendFileSync, mkdtempSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import * as core from '@actions/core'
import { sha256 } from '../lib/hash.ts'
import type { Plan } from '../plan/plan.ts'
import { countOf, verdictOf } from '../plan/verdict.ts'
import { inline, shortened } from '../report/escape.ts'
import { renderJson } from '../report/formats.ts'
import { ACTIONS } from '../report/headline.ts'
import { renderHtml } from '../report/html/render.ts'
import { type MarkdownOptions, renderMarkdown } from '../report/markdown/render.ts'
import { type Note, notesOf, verificationNotes } from './notes.ts'

const SUMMARY_BYTES = 1024 * 1024
// The runner shows no more than this of each level, and one error is kept for the verdict.
const ANNOTATIONS = { error: 9, warning: 10, notice: 10 }
const COMMANDS = { error: core.error, warning: core.warning, notice: core.notice }
const LEVELS = {
  errors: 'error',
  destructive: 'warning',
  warnings: 'warning',
  unchecked: 'notice',
} as const

function annotate(notes: readonly Note[]): void {
  const left = { ...ANNOTATIONS }
  for (const { level, subject, message, sources } of notes) {
    const [source] = sources
    if (left[LEVELS[level]]-- <= 0) continue
    const place = {
      file: source && inline(source.file),
      startLine: source?.side === 'base' ? undefined : source?.line,
    }
    COMMANDS[LEVELS[level]](inline(shortened(message, 4000)), {
      ...place,
      title: inline(shortened(subject ?? 'flux-plan', 250)),
    })
  }
}

/** Everything that needs no permission: annotations, the job summary, the files and the outputs. */
export function reportToJob(plan: Plan, options: MarkdownOptions, key: string): void {
  annotate(plan.verification ? verificationNotes(plan) : notesOf(plan))
  const directory = mkdtempSync(join(process.env.RUNNER_TEMP || tmpdir(), 'flux-plan-report-'))
  // The jobs of a matrix get different names, so that their artifacts can be downloaded into one
  // folder.
  const name = sha256(key).slice(0, 8)
  const save = (file: string, content: string): string => {
    writeFileSync(join(directory, file), content)
    return join(directory, file)
  }
  const report = renderMarkdown(plan, options)
  const summary = process.env.GITHUB_STEP_SUMMARY
  if (summary)
    appendFileSync(
      summary,
      Buffer.byteLength(report) < SUMMARY_BYTES
        ? report
        : renderMarkdown(plan, { ...options, bytes: SUMMARY_BYTES }),
    )

  core.setOutput('verdict', verdictOf(plan))
  core.setOutput('has-changes', plan.changes.length > 0)
  for (const action of ACTIONS) core.setOutput(action, countOf(plan.changes, action))
  core.setOutput('errors', plan.errors.length)
  core.setOutput(
    'clusters',
    JSON.stringify(plan.clusters.filter(({ affected }) => affected).map(({ path }) => path)),
  )
  core.setOutput('images', JSON.stringify(plan.images ?? []))
  core.setOutput('plan-file', save(`plan-${name}.json`, renderJson(plan)))
  core.setOutput('report-file', save(`report-${name}.md`, report))
  core.setOutput('html-file', save(`report-${name}.html`, renderHtml(plan, options)))
}
