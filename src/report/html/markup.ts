import type { Plan, SourceLocation } from '../../plan/plan.ts'
import { inline } from '../escape.ts'
import { type LinkOptions, urlOf } from '../links.ts'
import { locationText, type Printer } from '../phrase.ts'

/** For text and for quoted attributes. The page may also be printed to a log. */
export function escapeHtml(text: string): string {
  return inline(text).replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`)
}

export const link = (url: string, html: string): string =>
  `<a href="${escapeHtml(url)}" rel="noreferrer">${html}</a>`

const code = (text: string): string => `<code>${escapeHtml(text)}</code>`

export function htmlPrinter(plan: Plan, links: LinkOptions): Printer {
  const linkTo = (source: SourceLocation): string => {
    const url = urlOf(source, plan, links)
    const label = code(locationText(source))
    return url ? link(url, label) : label
  }
  return {
    words: escapeHtml,
    strong: (text) => `<b>${escapeHtml(text)}</b>`,
    name: code,
    message: escapeHtml,
    source: linkTo,
  }
}
