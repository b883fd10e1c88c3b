import { groupBy } from '../lib/collections.ts'
import type { Problem } from '../plan/plan.ts'
import { groupProblems, type ProblemGroup } from './groups.ts'

/** A message, and the other places that have it. */
export interface RepeatedFinding {
  first: ProblemGroup
  /** Each with the words of its message that the first one's lacks. */
  others: (ProblemGroup & { ownWords: string[] })[]
}

// Two messages that only resemble each other are easier to read whole.
const LEAST_SIMILAR = 3

const wordsOf = ({ problem }: ProblemGroup): string[] => problem.message.split(/\s+/)
const isOrdinary = (word: string): boolean => /^[A-Za-z']+[.,;:]?$/.test(word)

/** The message without its names, paths and numbers. */
function shapeOf(group: ProblemGroup): string {
  return [
    group.problem.code,
    ...wordsOf(group).map((word) => (isOrdinary(word) ? word : '*')),
  ].join(' ')
}

function toRepeated([first, ...others]: ProblemGroup[]): RepeatedFinding[] {
  if (!first) return []
  const words = wordsOf(first)
  const ownWords = (other: ProblemGroup): string[] =>
    wordsOf(other)
      .filter((word, index) => word !== words[index])
      .map((word) => word.replace(/[.,;:]$/, ''))
  return [{ first, others: others.map((other) => ({ ...other, ownWords: ownWords(other) })) }]
}

export function foldFindings(problems: readonly Problem[]): RepeatedFinding[] {
  return [...groupBy(groupProblems(problems), shapeOf).values()].flatMap((similar) => {
    if (similar.length >= LEAST_SIMILAR) return toRepeated(similar)
    return [...groupBy(similar, ({ problem }) => problem.message).values()].flatMap(toRepeated)
  })
}
