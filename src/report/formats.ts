import type { Plan } from '../plan/plan.ts'
import { verdictOf } from '../plan/verdict.ts'
import { inertJson } from './escape.ts'
import type { LinkOptions } from './links.ts'
import { scopeNotes } from './scope.ts'

export const FORMATS = ['text', 'markdown', 'json', 'html'] as const
export type Format = (typeof FORMATS)[number]

function isEmpty(plan: Plan): boolean {
  const { changes, untouched, errors, warnings, unchecked, files, stats } = plan
  const lists = [changes, untouched, errors, warnings, unchecked, files, scopeNotes(plan)]
  const hasFigures = stats.kustomizations > 0 || stats.hiddenFindings
  return lists.every((list) => list.length === 0) && !hasFigures && !plan.verification
}

export function renderJson(plan: Plan): string {
  const { schemaVersion, verdict: _, ...rest } = plan
  return inertJson({ schemaVersion, verdict: verdictOf(plan), ...rest })
}

/** The renderers load only when there is something to render. */
export async function renderPlan(
  plan: Plan,
  format: Format,
  colour: boolean,
  links: LinkOptions = {},
): Promise<string> {
  if (format === 'json') return renderJson(plan)
  if (format === 'html') return (await import('./html/render.ts')).renderHtml(plan, links)
  if (format === 'markdown') {
    // Markdown is posted somewhere else, where a file of this machine means nothing.
    const helpUrl = links.helpUrl?.startsWith('file:') ? undefined : links.helpUrl
    return (await import('./markdown/render.ts')).renderMarkdown(plan, { ...links, helpUrl })
  }
  if (isEmpty(plan)) return 'No changes.\n'
  return (await import('./text.ts')).renderText(plan, colour, links)
}
