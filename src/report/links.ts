import { PROBLEM_CODES } from '../plan/codes.ts'
import type { Plan, SourceLocation } from '../plan/plan.ts'
import { shortened } from './escape.ts'

export interface LinkOptions {
  /** Such as `https://github.com/acme/fleet`, for links to files. */
  repositoryUrl?: string | undefined
  /** The address of docs/guide/troubleshooting.md, which has an anchor for each code. */
  helpUrl?: string | undefined
}

const LONGEST_PATH = 1000
const PLAIN_ADDRESS = /^(https?:\/\/[\w.-]+(?::\d+)?)(?:\/\w[\w.~-]*|\/\.\w[\w.~-]*)+$/

function encodePath(path: string): string {
  const encode = (segment: string): string =>
    /^\.+$/.test(segment) ? '_' : encodeURIComponent(Buffer.from(segment).toString())
  return path
    .split('/')
    .map(encode)
    .join('/')
    .replace(/[()'!*]/g, (character) => `%${character.charCodeAt(0).toString(16)}`)
}

/** A saved plan may come from a fork, so a comment links to a fleet only on its own host. */
function fleetUrl({ fleet }: Plan, { repositoryUrl }: LinkOptions): string | undefined {
  const [url, origin] = PLAIN_ADDRESS.exec(fleet?.url?.replace(/\/$/, '') ?? '') ?? []
  return !repositoryUrl || repositoryUrl.startsWith(`${origin}/`) ? url : undefined
}

/** The address of a line at the commit that has it. */
export function urlOf(source: SourceLocation, plan: Plan, links: LinkOptions): string | undefined {
  const ownCommit = source.side === 'base' ? plan.base : plan.head
  const [repository, commit] = source.inFleet
    ? [fleetUrl(plan, links), plan.fleet?.commit]
    : [links.repositoryUrl, ownCommit]
  if (!repository || !commit) return undefined
  const line = source.line ? `#L${source.line}` : ''
  return `${repository}/blob/${commit}/${encodePath(shortened(source.file, LONGEST_PATH))}${line}`
}

/** The address of a code's entry in the docs. A saved plan may hold codes that have none. */
export function helpUrlOf(code: string, { helpUrl }: LinkOptions): string | undefined {
  return helpUrl && PROBLEM_CODES.some((known) => known === code) ? `${helpUrl}#${code}` : undefined
}
