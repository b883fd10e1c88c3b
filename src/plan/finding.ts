import { LimitError } from '../system/errors.ts'
import type { ProblemCode } from './codes.ts'
import type { Place, SourceLocation } from './plan.ts'

export type Level = 'errors' | 'warnings' | 'unchecked'

/** A problem before masking. */
export interface Finding extends Place {
  level: Level
  code: ProblemCode
  message: string
  source?: SourceLocation | undefined
}

/** Stops the work on one Kustomization or release. The rest of the plan goes on. */
export class Failure extends Error {
  readonly finding: Finding

  constructor(finding: Finding) {
    super(finding.message)
    this.finding = finding
  }
}

type Where = Place & Pick<Finding, 'source'>

export function failed(code: ProblemCode, message: string, where: Where = {}): Failure {
  return new Failure({ level: 'errors', code, message, ...where })
}

export function unknowable(code: ProblemCode, message: string, where: Where = {}): Failure {
  return new Failure({ level: 'unchecked', code, message, ...where })
}

export function warning(code: ProblemCode, message: string, where: Where = {}): Finding {
  return { level: 'warnings', code, message, ...where }
}

/** For a `catch`: yields what belongs in the plan, and throws anything else again. */
export function asFailure(error: unknown): Failure {
  if (error instanceof Failure) return error
  if (error instanceof LimitError) return failed('limit-exceeded', error.message)
  throw error
}

export function asExistingFault(finding: Finding): Finding {
  return {
    ...finding,
    level: 'warnings',
    code: 'existing-fault',
    message: `Already so before this change: ${finding.message}`,
  }
}
