import type { Plan, SourceLocation } from '../plan/plan.ts'
import { shortened } from './escape.ts'

const LONGEST_PATH = 1000

function encodePath(path: string): string {
  const encode = (segment: string): string =>
    /^\.+$/.test(segment) ? '_' : encodeURIComponent(Buffer.from(segment).toString())
  return path
    .split('/')
    .map(encode)
    .join('/')
    .replace(/[()'!*]/g, (character) => `%${character.charCodeAt(0).toString(16)}`)
}

/** The address of a line at the commit that has it. */
export function urlOf(
  source: SourceLocation,
  plan: Plan,
  repositoryUrl: string | undefined,
): string | undefined {
  const commit = source.side === 'base' ? plan.base : plan.head
  if (!repositoryUrl || !commit) return undefined
  const line = source.line ? `#L${source.line}` : ''
  return `${repositoryUrl}/blob/${commit}/${encodePath(shortened(source.file, LONGEST_PATH))}${line}`
}
