import type { Plan } from '../plan/plan.ts'
import { verdictOf } from '../plan/verdict.ts'
import { inertJson } from './escape.ts'
import { headline } from './wording.ts'

export type Format = 'text' | 'markdown' | 'json'

function isEmpty({ changes, untouched, errors, warnings, unchecked, stats }: Plan): boolean {
  return (
    [changes, untouched, errors, warnings, unchecked].every((list) => list.length === 0) && stats.kustomizations === 0
  )
}

export function renderJson(plan: Plan): string {
  const { schemaVersion, verdict: _, ...rest } = plan
  return inertJson({ schemaVersion, verdict: verdictOf(plan), ...rest })
}

/** The renderers load only when there is something to render. */
export async function renderPlan(plan: Plan, format: Format, colour: boolean): Promise<string> {
  if (format === 'json') return renderJson(plan)
  if (format === 'markdown') return (await import('./markdown/render.ts')).renderMarkdown(plan)
  return isEmpty(plan) ? `${headline(plan)}.\n` : (await import('./text.ts')).renderText(plan, colour)
}
