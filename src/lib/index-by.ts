import { cached } from './memo.ts'

/** Like `groupBy`, for items that belong under several keys. */
export function indexBy<T, K>(items: Iterable<T>, keysOf: (item: T) => Iterable<K>): Map<K, T[]> {
  const index = new Map<K, T[]>()
  for (const item of items)
    for (const key of keysOf(item)) cached(index, key, (): T[] => []).push(item)
  return index
}
