import type { Change, Plan, Problem } from '../../plan/plan.ts'
import { plural } from '../../plan/verdict.ts'
import { VERDICT_ICONS } from '../headline.ts'
import { outlineOf } from '../outline.ts'
import { aboutPlan, pendingConfig } from '../wording.ts'
import { type Fitted, fitInto } from './budget.ts'
import { details, MarkdownItems } from './items.ts'
import { sectionsOf } from './sections.ts'

export interface MarkdownOptions {
  /** The report never takes more bytes than this. */
  bytes?: number
  /** Such as `https://github.com/acme/fleet`, for links to files. */
  repositoryUrl?: string
  /** Where the full report is. */
  runUrl?: string
  /** Markdown that stands right under the verdict, and is never cut. */
  notice?: string | undefined
}

export interface FittedMarkdown {
  text: string
  /** The entries of the plan for which there was no room. What is folded or collapsed is shown, but a loss of data only if it is named. */
  omitted: ReadonlySet<Change | Problem>
}

// Room for the longest note on what was cut, without its link.
const CUT_NOTE_BYTES = 600

function cutNote({ cut, isAbridged }: Fitted, runUrl: string | undefined): string {
  const losses = [
    ...cut.map(([noun, count]) => plural(count, noun)),
    ...(isAbridged ? ['some details'] : []),
  ]
  if (losses.length === 0) return ''
  const summary = runUrl ? `the [job summary](${runUrl})` : 'the job summary'
  return `> [!NOTE]\n> Cut to fit: ${losses.join(', ')}. See ${summary}, and the \`html-file\` or \`report-file\` output for everything.`
}

const paragraphs = (...texts: (string | undefined)[]): string => texts.filter(Boolean).join('\n\n')

export function fitMarkdown(plan: Plan, options: MarkdownOptions = {}): FittedMarkdown {
  const { bytes = Infinity, repositoryUrl, runUrl, notice } = options
  const outline = outlineOf(plan)
  const items = new MarkdownItems(plan, repositoryUrl)
  const heading = `### ${VERDICT_ICONS[outline.verdict]} Flux plan: ${items.print(outline.headline)}`
  const page = (body: string): string => {
    const rest = paragraphs(body, `<sub>${items.print(aboutPlan(plan))}</sub>`)
    const shown = outline.verdict === 'routine' ? details('Details', rest) : rest
    return `${paragraphs(heading, notice, items.print(pendingConfig(plan)), shown)}\n`
  }
  const room = bytes - Buffer.byteLength(page(runUrl ?? '')) - CUT_NOTE_BYTES
  const fitted = fitInto(sectionsOf(plan, outline, items), room)
  return { text: page(paragraphs(fitted.text, cutNote(fitted, runUrl))), omitted: fitted.omitted }
}

export function renderMarkdown(plan: Plan, options: MarkdownOptions = {}): string {
  return fitMarkdown(plan, options).text
}
