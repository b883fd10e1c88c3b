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
  const names = [
    ...new Set(blockers.flatMap(({ entry }) => entry.id ?? entry.source?.file ?? entry.kustomization ?? [])),
  ]
  const rest = names.length > NAMED_ITEMS ? [`${names.length - NAMED_ITEMS} more`] : []
  return names.length > 0 ? ` (${[...names.slice(0, NAMED_ITEMS).map((name) => quote(name)), ...rest].join(', ')})` : ''
}

const authorOf = ({ event }: Acknowledgement): string => event.actor?.login ?? 'ghost'

export function whoAcknowledged({ acknowledged, acknowledgement, label = '' }: Decision, quote: Quote): string {
  if (!acknowledgement || acknowledged.length === 0) return ''
  return `${quote(authorOf(acknowledgement))} acknowledged ${describeBlockers(acknowledged)} with the label ${quote(label)}.`
}

/** What the label can do about a failing check. */
export function howToAcknowledge({ failing, acknowledgement, label }: Decision, quote: Quote): string {
  const open = failing.filter(canBeAcknowledged)
  if (label === undefined || open.length === 0) return ''
  const others = open.length < failing.length ? ' It lets no other error through.' : ''
  if (!acknowledgement)
    return `To let ${describeBlockers(open)} through, put the label ${quote(label)} on the pull request.${others}`
  return [
    `When ${quote(authorOf(acknowledgement))} put the label ${quote(label)} on,`,
    `the comment did not show ${describeBlockers(open)}${namesOf(open, quote)}.`,
    `To acknowledge that too, take the label off and put it on again.${others}`,
  ].join(' ')
}

/** The paragraph under a report's headline. Errors need none: the headline says that they fail the check. */
export function noticeOf(decision: Decision, quote: Quote): string {
  const { failing } = decision
  const isByChoice = failing.some(({ reason }) => reason !== 'errors')
  const why = isByChoice ? `**The check fails for ${describeBlockers(failing)}.**` : ''
  return [why, whoAcknowledged(decision, quote), howToAcknowledge(decision, quote)].filter(Boolean).join(' ')
}
