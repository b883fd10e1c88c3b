import type { VerificationState } from './codes.ts'
import type { Plan } from './plan.ts'

const EXIT_STATUSES: Record<VerificationState, 0 | 1 | 2> = {
  applied: 0,
  held: 1,
  pending: 1,
  failed: 2,
  differs: 2,
}

/**
 * The exit status of `verify`. An error that the plan foresees for an applier does not count, since
 * Flux has given the real answer. Any other error means that something went unverified.
 */
export function verificationStatus({ verification = [], errors }: Plan): number {
  if (errors.some(({ kustomization }) => kustomization === undefined)) return 2
  return Math.max(0, ...verification.map(({ state }) => EXIT_STATUSES[state]))
}

/** Such as "2 applied, 1 failed". */
export function countStates(entries: readonly { state: VerificationState }[]): string {
  return Object.keys(EXIT_STATUSES)
    .map((wanted) => [entries.filter(({ state }) => state === wanted).length, wanted] as const)
    .filter(([count]) => count > 0)
    .map((pair) => pair.join(' '))
    .join(', ')
}
