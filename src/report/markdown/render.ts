import type { Change, Plan, Problem } from '../../plan/plan.ts'
import { asInput, lastLine, revisionsOf } from '../last-line.ts'
import { outlineOf } from '../outline.ts'
import { CUT_NOTE_BYTES, cutNote, fitInto } from './budget.ts'
import { details, MarkdownItems } from './items.ts'
import type { MarkdownOptions } from './options.ts'
import { sectionsOf } from './sections.ts'

export type { MarkdownOptions }

export interface FittedMarkdown {
  text: string
  /**
   * The entries of the plan for which there was no room. What is folded or collapsed counts as
   * shown, but a loss of data only if it is named.
   */
  omitted: ReadonlySet<Change | Problem>
}

const paragraphs = (...texts: (string | undefined)[]): string => texts.filter(Boolean).join('\n\n')

export function fitMarkdown(plan: Plan, options: MarkdownOptions = {}): FittedMarkdown {
  const { bytes = Infinity, runUrl, notice } = options
  const outline = outlineOf(plan)
  const items = new MarkdownItems(plan, options)
  const heading = `### ${outline.heading.icon} Flux plan: ${items.print(outline.heading.phrase)}`
  const notes = outline.notes.map((note) => items.print(note))
  const about = `<sub>${items.print(lastLine(plan, asInput, revisionsOf(plan)))}</sub>`
  const isCollapsed = outline.verdict === 'routine' && !plan.verification
  const page = (body: string): string => {
    const rest = paragraphs(body, about)
    const shown = isCollapsed ? details('Details', rest) : rest
    return `${paragraphs(heading, notice, ...notes, shown)}\n`
  }
  const room = bytes - Buffer.byteLength(page(runUrl ?? '')) - CUT_NOTE_BYTES
  const fitted = fitInto(sectionsOf(plan, outline, items), room)
  return { text: page(paragraphs(fitted.text, cutNote(fitted, runUrl))), omitted: fitted.omitted }
}

export function renderMarkdown(plan: Plan, options: MarkdownOptions = {}): string {
  return fitMarkdown(plan, options).text
}
