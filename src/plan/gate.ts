import type { Change, Plan, Problem } from './plan.ts'
import { isDestructive, isNewWarning, isOwn, plural } from './verdict.ts'

export const FAIL_REASONS = [
  'unchecked',
  'destructive',
  'data-loss',
  'warnings',
  'changes',
] as const
export type FailReason = (typeof FAIL_REASONS)[number]

/** An entry of the plan that fails the check. One entry may do so for several reasons. */
export type Blocker =
  | { reason: 'errors' | 'unchecked' | 'warnings'; entry: Problem }
  | { reason: 'destructive' | 'data-loss' | 'changes'; entry: Change }

const NOUNS: Record<Blocker['reason'], string> = {
  errors: 'error',
  unchecked: 'unchecked item',
  destructive: 'destructive change',
  'data-loss': 'data-loss risk',
  warnings: 'warning',
  changes: 'change',
}

export const isFailReason = (text: string): text is FailReason =>
  Object.hasOwn(NOUNS, text) && text !== 'errors'

/** What fails the check. Existing drift and existing faults are not this change's doing. */
export function blockersOf(plan: Plan, failOn: readonly FailReason[]): Blocker[] {
  const own = plan.changes.filter(isOwn)
  const because = <Reason extends Blocker['reason'], Entry>(reason: Reason, entries: Entry[]) =>
    reason === 'errors' || failOn.includes(reason)
      ? entries.map((entry) => ({ reason, entry }))
      : []
  return [
    ...because('errors', plan.errors),
    ...because('unchecked', plan.unchecked),
    ...because('destructive', own.filter(isDestructive)),
    ...because(
      'data-loss',
      own.filter(({ risks }) => risks.includes('data-loss')),
    ),
    ...because('warnings', plan.warnings.filter(isNewWarning)),
    ...because('changes', own),
  ]
}

/**
 * A label can let through what a team chose to fail on, and an immutable field that someone will
 * fix by hand.
 */
export function canBeAcknowledged({ reason, entry }: Blocker): boolean {
  return reason !== 'errors' || entry.rule !== undefined || entry.code === 'immutable-field'
}

/** Such as "1 error and 2 destructive changes". */
export function describeBlockers(blockers: readonly Blocker[]): string {
  return Object.entries(NOUNS)
    .map(([reason, noun]) => ({
      noun,
      count: blockers.filter((blocker) => blocker.reason === reason).length,
    }))
    .filter(({ count }) => count > 0)
    .map(({ noun, count }) => plural(count, noun))
    .join(' and ')
}
