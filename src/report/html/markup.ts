import type { Plan } from '../../plan/plan.ts'
import type { DiffLine } from '../diff-lines.ts'
import { inline } from '../escape.ts'
import { helpUrlOf, type LinkOptions, urlOf } from '../links.ts'
import { type Phrase, type Printer, printPhrase } from '../phrase.ts'

/** For text and for quoted attributes. The page may also be printed to a log. */
export function escapeHtml(text: string): string {
  return inline(text).replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`)
}

export const details = (summary: string, html: string, isOpen = false): string =>
  `<details${isOpen ? ' open' : ''}><summary>${summary}</summary>${html}</details>`

export const small = (html: string): string => html && `<small>${html}</small>`

const code = (text: string): string => `<code>${escapeHtml(text)}</code>`

export const list = (entries: readonly string[]): string =>
  entries.length > 0 ? `<ul>${entries.join('\n')}</ul>` : ''

const LINE_TAGS: Record<DiffLine['mark'], string> = {
  '@': 'b',
  '+': 'ins',
  '-': 'del',
  '!': 'mark',
  ' ': 'span',
}

export function diffBlock(lines: readonly DiffLine[]): string {
  const print = ({ mark, text }: DiffLine): string => {
    const content = escapeHtml(mark === '@' ? text : `${mark} ${text}`)
    return `<${LINE_TAGS[mark]}>${content}\n</${LINE_TAGS[mark]}>`
  }
  return lines.length > 0 ? `<pre>${lines.map(print).join('')}</pre>` : ''
}

export type PhrasePrinter = (phrase: Phrase) => string

export function htmlPrinter(plan: Plan, links: LinkOptions): PhrasePrinter {
  const linked = (label: string, url: string | undefined): string =>
    url ? `<a href="${escapeHtml(url)}" rel="noreferrer">${code(label)}</a>` : code(label)
  const printer: Printer = {
    words: escapeHtml,
    strong: (text) => `<b>${escapeHtml(text)}</b>`,
    name: code,
    message: escapeHtml,
    source: (source, label) => linked(label, urlOf(source, plan, links)),
    code: (name) => linked(name, helpUrlOf(name, links)),
  }
  return (phrase) => printPhrase(phrase, printer)
}
