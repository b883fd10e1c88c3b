import { setTimeout as sleep } from 'node:timers/promises'

/**
 * Each function gives the seconds to wait before the next attempt, or undefined if the outcome
 * stands.
 */
export interface RetryRule<T> {
  attempts: number
  afterResult?: (result: T, attempt: number) => number | undefined
  afterError?: (error: unknown, attempt: number) => number | undefined
}

/**
 * Repeats work while the rule asks for it. Attempts count from 1, and the outcome of the last one
 * always stands.
 */
export async function retrying<T>(
  rule: RetryRule<T>,
  work: (attempt: number) => Promise<T>,
): Promise<T> {
  for (let attempt = 1; attempt < rule.attempts; attempt++) {
    let seconds: number | undefined
    try {
      const result = await work(attempt)
      seconds = rule.afterResult?.(result, attempt)
      if (seconds === undefined) return result
    } catch (error) {
      seconds = rule.afterError?.(error, attempt)
      if (seconds === undefined) throw error
    }
    await sleep(seconds * 1000)
  }
  return work(rule.attempts)
}
