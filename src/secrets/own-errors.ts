import type { Finding, Level } from '../plan/finding.ts'
import type { Plan } from '../plan/plan.ts'
import { Masker } from './masker.ts'
import { Vault } from './vault.ts'

/** For findings that arise outside any build, and so have had no secret within reach. */
export function toProblems(findings: readonly Finding[]): Pick<Plan, Level> {
  return new Masker(new Vault()).problems(findings)
}

export function withFindings(plan: Plan, findings: readonly Finding[]): Plan {
  const { errors, warnings, unchecked } = toProblems(findings)
  return {
    ...plan,
    errors: [...plan.errors, ...errors],
    warnings: [...plan.warnings, ...warnings],
    unchecked: [...plan.unchecked, ...unchecked],
  }
}
