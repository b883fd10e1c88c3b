import { describe, it } from 'vitest'
import { findOnPath } from '../../src/programs/find.ts'

/** A suite that needs real programs. Without them it is skipped by name, and in CI it fails. */
export function suite(name, programs, body) {
  const missing = programs.filter((program) => !findOnPath(program)).join(', ')
  if (!missing) return describe(name, body)
  if (process.env.CI === 'true')
    return it(name, () => Promise.reject(new Error(`needs ${missing}`)))
  process.stderr.write(`Skipping the suite "${name}", which needs ${missing}.\n`)
  return describe.skip(name, body)
}
