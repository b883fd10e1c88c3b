import type { ProblemCode } from '../../plan/codes.ts'
import { uncheckedFinding } from '../../plan/finding.ts'
import type { Remark, Verdict } from '../target.ts'

export const TRY_THE_SANDBOX = 'The sandbox target can validate it'

export function notValidated(because: string, remedy: string): Remark {
  return { finding: uncheckedFinding('not-validated', `It was not validated, because ${because}. ${remedy}.`) }
}

export function throughGit(because: string, remedy: string, code: ProblemCode = 'not-validated'): Remark {
  return { finding: uncheckedFinding(code, `It was compared through Git, because ${because}. ${remedy}.`) }
}

export function withRemark(verdict: Verdict, remark: Remark): Verdict {
  return { ...verdict, remarks: [...(verdict.remarks ?? []), remark] }
}

/** An object that does not change needs no caveat, except in a drift report, which must not pass for complete. */
export function withCaveat(verdict: Verdict, remark: Remark): Verdict {
  return withRemark(verdict, verdict.action ? remark : { ...remark, onlyInDriftReport: true })
}
