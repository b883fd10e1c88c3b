import type { Change, Plan, SourceLocation } from '../../plan/plan.ts'
import { plural } from '../../plan/verdict.ts'
import { type DiffLine, diffLines } from '../diff-lines.ts'
import { inline, shortened } from '../escape.ts'
import type { ChangeGroup, ProblemGroup } from '../groups.ts'
import { locationText, notesOn, placeParts } from '../wording.ts'
import { code, encodePath, fenced, htmlCode, prose } from './escape.ts'

const NAMED_CLUSTERS = 4
const LINKED_LINES = 4
const ABRIDGED = { lines: 30, width: 200 }
const ICONS = { created: '🟢', drifted: '🟡', deleted: '🔴' }

const iconOf = (change: Change): string => ICONS[change.replaces ? 'drifted' : change.action]

export function clusterList(clusters: string[], wrap: (text: string) => string = code): string {
  const named = clusters.slice(0, clusters.length > NAMED_CLUSTERS ? NAMED_CLUSTERS - 1 : NAMED_CLUSTERS)
  return (
    named.map((cluster) => wrap(cluster)).join(', ') +
    (named.length < clusters.length ? ` and ${clusters.length - named.length} more clusters` : '')
  )
}

/** The single bullets and diffs of a Markdown report. */
export class Items {
  readonly #plan: Plan
  readonly #repositoryUrl: string | undefined

  constructor(plan: Plan, repositoryUrl: string | undefined) {
    this.#plan = plan
    this.#repositoryUrl = repositoryUrl
  }

  clusters(paths: string[], wrap?: (text: string) => string): string {
    return paths.length > 1 && paths.length === this.#plan.clusters.length ? 'every cluster' : clusterList(paths, wrap)
  }

  link(source: SourceLocation): string {
    // Parsers disagree on backticks and brackets inside a link's text.
    const label = code(locationText(source).replace(/[`[\]]/g, '?'))
    const commit = source.side === 'base' ? this.#plan.base : this.#plan.head
    if (!this.#repositoryUrl || !commit) return label
    return `[${label}](${this.#repositoryUrl}/blob/${commit}/${encodePath(shortened(source.file, 1000))}${source.line ? `#L${source.line}` : ''})`
  }

  problem({ problem, clusters }: ProblemGroup): string {
    const subject = problem.id ?? problem.kustomization
    const owners = placeParts(problem)
      .filter((part) => part !== subject)
      .map((part) => code(part))
    const where = [problem.source && this.link(problem.source), clusterList(clusters), ...owners]
      .filter(Boolean)
      .join(' · ')
    return `- ${subject ? `**${code(subject)}**: ` : ''}${prose(problem.message)}${where && `<br><sub>${where}</sub>`}`
  }

  destructive({ change, clusters }: ChangeGroup, isBrief: boolean): string {
    const losesData = change.risks.includes('data-loss') ? ' 💥 **data loss**' : ''
    const what = `- ${code(change.id)}${change.action === 'deleted' ? '' : ' is deleted and recreated'}`
    if (isBrief) return what + losesData
    const where = [change.source && this.link(change.source), ...placeParts(change).map((part) => code(part))]
      .filter(Boolean)
      .join(' · ')
    return `${what}${change.action === 'deleted' ? ' is deleted' : ''} in ${clusterList(clusters)}${losesData}<br><sub>${where}</sub>`
  }

  #summary({ change, clusters, differsFrom }: ChangeGroup): string {
    const title = change.replaces
      ? `${htmlCode(change.replaces)} renamed to ${htmlCode(change.id.split('/').at(-1) ?? '')}`
      : `${htmlCode(change.id)} ${change.action}`
    const notes = notesOn(change).map((note) => ` · <b>${/^[a-zA-Z ]+$/.test(note) ? note : htmlCode(note)}</b>`)
    const outlier = differsFrom ? ` · ⚠️ <b>differs from ${plural(differsFrom, 'other cluster')}</b>` : ''
    const where = this.#plan.clusters.length > 1 ? ` in ${this.clusters(clusters, htmlCode)}` : ''

    const chart = change.release ? ` · from the chart of ${htmlCode(change.release)}` : ''
    const secret =
      change.id.startsWith('Secret/') && change.fields.some(({ masked }) => masked) ? ' · <b>secret changed</b>' : ''
    return `${iconOf(change)} ${title}${where}${chart}${secret}${notes.slice(0, 8).join('')}${outlier}`
  }

  /** The collapsed diff, abridged and whole. */
  diff(group: ChangeGroup): [abridged: string, whole: string] {
    const { change } = group
    const sources = [
      ...change.fields.map((field) => field.source),
      ...(change.fields.some((field) => field.source) ? [] : [change.source]),
      change.template ? { file: change.template } : undefined,
    ]
    const links = [...new Set(sources.flatMap((source) => (source ? [this.link(source)] : [])))].slice(0, LINKED_LINES)
    const context = [...placeParts(change).map((part) => code(part)), ...links].join(' · ')
    const print = ({ mark, text }: DiffLine): string => inline(mark === '@' ? `@@ ${text} @@` : `${mark} ${text}`)
    const lines = diffLines(change).map(print)
    const wrap = (body: string[]): string =>
      `<details><summary>${this.#summary(group)}</summary>\n\n${context}\n\n${body.length > 0 ? `${fenced(body.join('\n'), 'diff')}\n\n` : ''}</details>\n`
    const rest =
      lines.length > ABRIDGED.lines
        ? [`  … ${plural(lines.length - ABRIDGED.lines, 'more line')} in the full report`]
        : []
    return [
      wrap([...lines.slice(0, ABRIDGED.lines).map((line) => shortened(line, ABRIDGED.width)), ...rest]),
      wrap(lines),
    ]
  }
}
