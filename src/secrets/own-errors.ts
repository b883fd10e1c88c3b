import type { ProblemCode } from '../plan/codes.ts'
import { errorFinding } from '../plan/finding.ts'
import type { Plan } from '../plan/plan.ts'
import { Masker } from './masker.ts'
import { Vault } from './vault.ts'

/** Adds an error that arises outside any build, and so has had no secret within reach. */
export function withError(plan: Plan, code: ProblemCode, message: string, cluster?: string): Plan {
  const { errors } = new Masker(new Vault()).problems([errorFinding(code, message, { cluster })])
  return { ...plan, errors: [...plan.errors, ...errors] }
}
