import type { Plan } from '../plan/plan.ts'
import { inertJson } from './escape.ts'
import { headline } from './wording.ts'

export type Format = 'text' | 'markdown' | 'json'

function isEmpty({ changes, untouched, errors, warnings, unchecked, stats }: Plan): boolean {
  return (
    [changes, untouched, errors, warnings, unchecked].every((list) => list.length === 0) && stats.kustomizations === 0
  )
}

/** The renderers load only when there is something to render. */
export async function renderPlan(plan: Plan, format: Format, colour: boolean): Promise<string> {
  if (format === 'json') return inertJson(plan)
  if (format === 'markdown') return (await import('./markdown/render.ts')).renderMarkdown(plan)
  return isEmpty(plan) ? `${headline(plan)}.\n` : (await import('./text.ts')).renderText(plan, colour)
}
