import { groupBy } from '../lib/collections.ts'
import type { VerificationState } from '../plan/codes.ts'
import type { Plan, Problem, Verification } from '../plan/plan.ts'
import { plural } from '../plan/verdict.ts'
import { countByKind } from './objects.ts'
import { type Heading, joined, namesOf, type Phrase } from './phrase.ts'

/** What became of the change in one cluster. */
export interface ClusterVerification {
  cluster: string
  /** The worst among its appliers. */
  state: VerificationState
  line: Phrase
  /** What is not applied, worst first. */
  problems: Verification[]
}

const WORST_FIRST: VerificationState[] = ['failed', 'differs', 'held', 'pending', 'applied']
const NAMED_CLUSTERS = 2

export const STATE_ICONS: Record<VerificationState, string> = {
  failed: '❌',
  differs: '❌',
  held: '⏸️',
  pending: '⏳',
  applied: '✅',
}

const HEADLINES: Record<VerificationState, string> = {
  failed: 'Flux failed',
  differs: 'The result differs from the plan',
  held: 'Flux is holding the change back',
  pending: 'Flux has not answered yet',
  applied: 'Flux applied the change',
}

const STATE_WORDS: Record<VerificationState, string> = {
  failed: 'failed',
  differs: 'not as planned',
  held: 'held',
  pending: 'pending',
  applied: 'applied',
}

const worstFirst = (entries: readonly Verification[]): Verification[] =>
  WORST_FIRST.flatMap((wanted) => entries.filter(({ state }) => state === wanted))

const worstState = (entries: readonly Verification[]): VerificationState =>
  worstFirst(entries)[0]?.state ?? 'applied'

function outcomePhrase(entries: readonly Verification[]): Phrase {
  const worst = worstState(entries)
  const clusters = new Set(entries.filter(({ state }) => state === worst).map((it) => it.cluster))
  const where =
    clusters.size > NAMED_CLUSTERS ? [plural(clusters.size, 'cluster')] : namesOf(clusters)
  return clusters.size > 0 ? [`${HEADLINES[worst]} in `, ...where] : []
}

const isUnwatched = ({ code }: Problem): boolean => /^cluster-(unreachable|unmatched)$/.test(code)

/** What kept the run from watching a cluster, or from starting at all. */
export const faultsOfRun = ({ errors, unchecked }: Plan): Problem[] => [
  ...errors.filter((error) => isUnwatched(error) || !error.kustomization),
  ...unchecked.filter(isUnwatched),
]

/** Green only if everything is applied, the plan has no error and every cluster was watched. */
export function verificationHeading(plan: Plan): Heading {
  const { verification = [], errors } = plan
  const worst = worstState(verification)
  const isPartial = [...errors, ...plan.unchecked].some(isUnwatched)
  const phrase = joined([
    outcomePhrase(verification),
    errors.length > 0 ? [plural(errors.length, 'error')] : [],
    isPartial ? ['not every cluster could be verified'] : [],
  ])
  if (errors.length > 0) return { icon: STATE_ICONS.failed, phrase }
  if (isPartial && worst === 'applied') return { icon: '❔', phrase }
  return {
    icon: STATE_ICONS[worst],
    phrase: phrase.length > 0 ? phrase : ['Nothing for Flux to do'],
  }
}

/** The clusters with the worst results come first. */
export function verificationsByCluster(entries: readonly Verification[]): ClusterVerification[] {
  return [...groupBy(worstFirst(entries), ({ cluster }) => cluster)].map(([cluster, here]) => {
    const counts = [...groupBy(here, ({ state }) => state)].map(
      ([state, alike]) => `${countByKind(alike.map(({ id }) => id))} ${STATE_WORDS[state]}`,
    )
    return {
      cluster,
      state: worstState(here),
      line: [{ name: cluster }, `: ${counts.join(', ')}`],
      problems: here.filter(({ state }) => state !== 'applied'),
    }
  })
}

export function verificationProblem({ id, state, message, source }: Verification): Phrase {
  const said: Phrase = message ? [': ', { message }] : []
  const blamed: Phrase = source ? [' Likely cause: ', { source }] : []
  return [{ name: id }, ' ', { strong: STATE_WORDS[state] }, ...said, ...blamed]
}
