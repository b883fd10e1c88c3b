import { type Blocker, canBeAcknowledged } from '../plan/gate.ts'
import type { Plan } from '../plan/plan.ts'
import type { GitHub } from './client.ts'
import { fingerprint, fingerprinter } from './fingerprints.ts'
import { forgeOf } from './forge.ts'
import { type Memory, memoryOf, SUMMARY_PREFIX, summaryMarker } from './markers.ts'
import * as replies from './replies.ts'

// An acknowledgement is decided only by reading the pull request, because a fork's run and a merge
// queue cannot write to it.

export interface Acknowledgement {
  /** The event that put the label on. */
  event: replies.IssueEvent
  /** Fingerprints of what the comment showed at that moment. */
  covered: ReadonlySet<string>
}

// A longer list would crowd the report out of the comment.
const MOST_REMEMBERED = 500

/** One fingerprint for a whole list, which changes if any item does. */
const fingerprintOfAll = (fingerprints: readonly string[]): string =>
  fingerprint([...new Set(fingerprints)].sort())

function coveredBy(event: replies.IssueEvent, { body, updated_at }: replies.Comment): string[] {
  const memory = memoryOf(body ?? '')
  if (memory.labelEvent === event.id) return memory.covered
  // Both times are GitHub's own.
  const wasShown = Date.parse(memory.since ?? updated_at ?? '') <= Date.parse(event.created_at)
  return wasShown ? memory.shown : []
}

/** Undefined if the label is not on the pull request. */
export async function readAcknowledgement(
  github: GitHub,
  { number, labels }: replies.PullRequest,
  label: string,
  key: string,
): Promise<Acknowledgement | undefined> {
  const isLabel = (other?: { name: string } | null): boolean =>
    other?.name.toLowerCase() === label.toLowerCase()
  if (!labels?.some(isLabel)) return undefined
  const event = (await forgeOf(github).labelEvents(number)).findLast((each) => isLabel(each.label))
  if (event?.event !== 'labeled') return undefined
  const summaries = await github.ownAmong(
    await github.list(`issues/${number}/comments`, replies.comment),
    SUMMARY_PREFIX,
  )
  // A job without a comment of its own, such as a fork's, goes by the one that another workflow
  // publishes.
  const own = summaries.filter(({ body }) => body?.startsWith(summaryMarker(key)))
  const covered = (own.length > 0 ? own : summaries).flatMap((comment) => coveredBy(event, comment))
  return { event, covered: new Set(covered) }
}

export function acknowledgedAmong(
  blockers: Blocker[],
  plan: Plan,
  { covered }: Acknowledgement,
): Blocker[] {
  const fingerprintOf = fingerprinter(plan)
  const candidates = blockers.filter(canBeAcknowledged)
  if (covered.has(fingerprintOfAll(candidates.map(fingerprintOf)))) return candidates
  return candidates.filter((blocker) => covered.has(fingerprintOf(blocker)))
}

/** What a comment that shows these things has to remember, given the comment that it replaces. */
export function nextMemory(
  fingerprints: readonly string[],
  previous: replies.Comment | undefined,
  acknowledgement: Acknowledgement | undefined,
): Memory {
  const distinct = [...new Set(fingerprints)]
  const shown = distinct.length > MOST_REMEMBERED ? [fingerprintOfAll(distinct)] : distinct
  const before = memoryOf(previous?.body ?? '')
  // The label may go on while this run writes, and an edit that adds nothing must not void the
  // label.
  const addsNothing = shown.every((each) => before.shown.includes(each))
  const since = addsNothing ? (before.since ?? previous?.updated_at ?? undefined) : undefined
  // A run that broke off, or could not read the label, passes on what an earlier one found.
  if (!acknowledgement || !previous) return { ...before, shown, since }
  return {
    shown,
    since,
    labelEvent: acknowledgement.event.id,
    covered: coveredBy(acknowledgement.event, previous),
  }
}
