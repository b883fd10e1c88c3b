import { cached } from './memo.ts'

export function groupBy<T, K>(items: Iterable<T>, keyOf: (item: T) => K): Map<K, T[]> {
  const groups = new Map<K, T[]>()
  for (const item of items) cached(groups, keyOf(item), (): T[] => []).push(item)
  return groups
}

/** Keeps the first item of each key. */
export function uniqueBy<T>(items: Iterable<T>, keyOf: (item: T) => unknown): T[] {
  return [...groupBy(items, keyOf).values()].map((group) => group[0] as T)
}

/** Code-unit order, which unlike locale order is the same on every machine. */
function compareText(a: string, b: string): number {
  return a < b ? -1 : a > b ? 1 : 0
}

export function sortBy<T>(items: Iterable<T>, keyOf: (item: T) => string): T[] {
  return [...items]
    .map((item) => ({ item, key: keyOf(item) }))
    .sort((a, b) => compareText(a.key, b.key))
    .map(({ item }) => item)
}

export function isDefined<T>(value: T | undefined): value is T {
  return value !== undefined
}

/** The first item of the highest score, among those that score at least `least`. */
export function best<T>(
  items: Iterable<T>,
  scoreOf: (item: T) => number,
  least = -Infinity,
): T | undefined {
  let winner: { item: T; score: number } | undefined
  for (const item of items) {
    const score = scoreOf(item)
    if (score >= least && (!winner || score > winner.score)) winner = { item, score }
  }
  return winner?.item
}
