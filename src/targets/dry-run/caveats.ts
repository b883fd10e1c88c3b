import type { ProblemCode } from '../../plan/codes.ts'
import { type Finding, uncheckedFinding } from '../../plan/finding.ts'
import type { ApplyResult, ObjectFinding } from '../target.ts'

export const TRY_THE_SANDBOX = 'Set validate to sandbox to validate it there'
const NOT_VALIDATED = 'It was not validated'

export function notValidated(because: string, remedy: string): Finding {
  return uncheckedFinding('not-validated', `${NOT_VALIDATED}, because ${because}.`, {
    remedy: `${remedy}.`,
  })
}

/** Whether a finding says only that no dry-run was made. */
export const lacksOnlyDryRun = ({ message }: Finding): boolean => message.startsWith(NOT_VALIDATED)

export function throughGit(
  because: string,
  remedy: string,
  code: ProblemCode = 'not-validated',
): Finding {
  return uncheckedFinding(code, `It was compared through Git, because ${because}.`, {
    remedy: `${remedy}.`,
  })
}

export function withFinding(verdict: ApplyResult, finding: ObjectFinding): ApplyResult {
  return { ...verdict, findings: [...(verdict.findings ?? []), finding] }
}

/**
 * An object that does not change needs no caveat, except in a drift report, which must not pass for
 * complete.
 */
export function withCaveat(verdict: ApplyResult, finding: Finding): ApplyResult {
  return withFinding(verdict, verdict.action ? finding : { ...finding, onlyInDriftReport: true })
}
