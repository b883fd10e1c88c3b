import type { Verdict } from './codes.ts'
import type { Action, Change, Plan, Problem } from './plan.ts'
import { isRoutine } from './routine.ts'

export const isOwn = (change: Change): boolean => change.cause === 'change'

/** A generated object that a regenerated one replaces loses nothing, so it is not destructive. */
export function isDestructive(change: Change): boolean {
  return (
    (change.action === 'deleted' && change.replacedBy === undefined) ||
    change.risks.includes('recreate')
  )
}

/**
 * These tell of the base, of a chart or of the run itself, so they would be there without the
 * change.
 */
const STANDING_WARNINGS = [
  'existing-fault',
  'random-values',
  'kubectl-fallback',
  'helm-version',
  'nearest-version',
]

export const isNewWarning = (problem: Problem): boolean =>
  problem.new === true || !STANDING_WARNINGS.includes(problem.code)

export const isDangerous = (change: Change): boolean =>
  isDestructive(change) || change.risks.includes('data-loss')

export function isIncomplete({ unchecked, files }: Plan): boolean {
  return unchecked.length > 0 || files.some(({ fate }) => fate === 'unknown')
}

/**
 * Always worked out from the plan's lists: a saved plan may lack its verdict, or be merged with
 * others.
 */
export function verdictOf(plan: Plan): Verdict {
  const own = plan.changes.filter(isOwn)
  if (plan.errors.length > 0) return 'error'
  if (own.some(isDangerous)) return 'destructive'
  if (isIncomplete(plan)) return 'incomplete'
  if (plan.warnings.some(isNewWarning)) return 'review'
  if (own.length === 0) return 'none'
  return isRoutine(plan) ? 'routine' : 'review'
}

export function countOf(changes: readonly Change[], action: Action): number {
  return changes.filter((change) => change.action === action).length
}

export function exitStatus(plan: Plan): 0 | 1 | 2 {
  return plan.errors.length > 0 ? 2 : plan.changes.length > 0 ? 1 : 0
}

export function plural(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`
}
