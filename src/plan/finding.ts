import { LimitError } from '../system/errors.ts'
import type { ProblemCode } from './codes.ts'
import type { Place, SourceLocation } from './plan.ts'

export type Level = 'errors' | 'warnings' | 'unchecked'

/** A problem before masking. */
export interface Finding extends Place {
  level: Level
  code: ProblemCode
  /** What will happen, or what is unknown. */
  message: string
  /** What to do about it. The plan prints it after the message. */
  remedy?: string | undefined
  source?: SourceLocation | undefined
  /** The change brings this warning, although its code usually tells of the base. */
  new?: true | undefined
  /** The keys of the applier's field that the finding is about. They choose its line. */
  keys?: readonly string[] | undefined
}

type Details = Omit<Finding, 'level' | 'code' | 'message'>

const findingOf =
  (level: Level) =>
  (code: ProblemCode, message: string, details: Details = {}): Finding => ({
    level,
    code,
    message,
    ...details,
  })

export const errorFinding = findingOf('errors')
export const warning = findingOf('warnings')
export const uncheckedFinding = findingOf('unchecked')

/** A finding that is thrown. It stops the work on one applier, and the rest of the plan goes on. */
export class Failure extends Error {
  readonly finding: Finding

  constructor(finding: Finding) {
    super(finding.message)
    this.finding = finding
  }
}

export const failed: (...args: Parameters<typeof errorFinding>) => Failure = (...args) =>
  new Failure(errorFinding(...args))

export const unknowable: typeof failed = (...args) => new Failure(uncheckedFinding(...args))

/** For a `catch`: yields what belongs in the plan, and throws anything else again. */
export function asFailure(error: unknown): Failure {
  if (error instanceof Failure) return error
  if (error instanceof LimitError) return failed('limit-exceeded', error.message)
  // V8 runs out of stack in a pattern or a call, or of room in a string, only on vast input.
  if (error instanceof RangeError && /call stack|(string|array) length/.test(error.message))
    return failed('limit-exceeded', 'A value in it is too large to be planned.', {
      remedy: 'Split it.',
    })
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
