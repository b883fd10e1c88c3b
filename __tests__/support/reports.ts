import { marked } from 'marked'
import type { Plan } from '../../src/plan/plan.ts'
import { renderHtml } from '../../src/report/html/render.ts'
import { renderMarkdown } from '../../src/report/markdown/render.ts'
import { renderText } from '../../src/report/text.ts'

const ENTITIES: Record<string, string> = { amp: '&', lt: '<', gt: '>', quot: '"' }

/** The words of a page, as a reader who opens everything sees them. */
export function wordsOf(html: string): string {
  return html
    .replace(/<(style|script|title)\b.*?<\/\1>/gs, '')
    .replace(/<(br|\/(li|p|div|summary|small|td|h\d))>/g, '\n')
    .replace(/<[^>]*>/g, '')
    .replace(/&#(\d+);|&(\w+);/g, (whole, number, name) =>
      number ? String.fromCharCode(Number(number)) : (ENTITIES[name] ?? whole),
    )
}

/** The text, the Markdown and the HTML report, without their markup. */
export const readEveryFormat = (plan: Plan): string[] => [
  renderText(plan, false),
  wordsOf(marked.parse(renderMarkdown(plan), { async: false })),
  wordsOf(renderHtml(plan)),
]
