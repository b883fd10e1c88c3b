import { RE2JS, RE2JSSyntaxException } from 're2js'
import { cached } from './memo.ts'

const compiled = new Map<string, RE2JS | undefined>()

/**
 * A pattern from a manifest, with Go's syntax and in linear time, so that a pull request cannot
 * hang the run. Undefined if Go would refuse it.
 */
export function goRegExp(pattern: string): RE2JS | undefined {
  return cached(compiled, pattern, () => {
    try {
      return RE2JS.compile(pattern)
    } catch (error) {
      if (error instanceof RE2JSSyntaxException) return undefined
      throw error
    }
  })
}
