import { type Blocker, canBeAcknowledged, describeBlockers } from '../plan/gate.ts'
import type { Acknowledgement } from './acknowledgement.ts'

/** Whether the check passes, which it does if nothing is `failing`, and why. */
export interface Decision {
  failing: Blocker[]
  acknowledged: Blocker[]
  /** The name of `acknowledge-label`, where there is a pull request to put it on. */
  label?: string | undefined
  acknowledgement?: Acknowledgement | undefined
}

/** Wraps a name, so that it stays text. */
type Quote = (name: string) => string

const NAMED_ITEMS = 5

function namesOf(blockers: Blocker[], quote: Quote): string {
  const names = new Set(
    blockers.flatMap(({ entry }) => entry.id ?? entry.source?.file ?? entry.kustomization ?? []),
  )
  const parts = [...names].slice(0, NAMED_ITEMS).map((name) => quote(name))
  if (names.size > NAMED_ITEMS) parts.push(`${names.size - NAMED_ITEMS} more`)
  return parts.length > 0 ? ` (${parts.join(', ')})` : ''
}

const authorOf = ({ event }: Acknowledgement): string => event.actor?.login ?? 'ghost'

export function whoAcknowledged(
  { acknowledged, acknowledgement, label = '' }: Decision,
  quote: Quote,
): string {
  if (!acknowledgement || acknowledged.length === 0) return ''
  return `${quote(authorOf(acknowledgement))} acknowledged ${describeBlockers(acknowledged)} with the label ${quote(label)}.`
}

/** What the label can do about a failing check. */
export function howToAcknowledge(
  { failing, acknowledgement, label }: Decision,
  quote: Quote,
): string {
  const open = failing.filter(canBeAcknowledged)
  if (label === undefined || open.length === 0) return ''
  const others = open.length < failing.length ? ' It lets no other error through.' : ''
  if (!acknowledgement) {
    const what = others ? describeBlockers(open) : 'that'
    return `To let ${what} through, put the label ${quote(label)} on the pull request.${others}`
  }
  return [
    `When ${quote(authorOf(acknowledgement))} put the label ${quote(label)} on,`,
    `the comment did not show ${describeBlockers(open)}${namesOf(open, quote)}.`,
    `To acknowledge that too, take the label off and put it on again.${others}`,
  ].join(' ')
}

function statusOf({ failing, acknowledged }: Decision, advice: string): string {
  if (failing.length === 0) return acknowledged.length > 0 ? '**The check passes:**' : ''
  // The headline says that errors fail the check, but not that anything else does.
  const isNews = advice !== '' || failing.some(({ reason }) => reason !== 'errors')
  return isNews ? `**The check fails for ${describeBlockers(failing)}.**` : ''
}

/** The paragraph under a report's headline. */
export function noticeOf(decision: Decision, quote: Quote): string {
  const [who, advice] = [whoAcknowledged(decision, quote), howToAcknowledge(decision, quote)]
  return [statusOf(decision, advice), advice, who].filter(Boolean).join(' ')
}
