import { setImmediate } from 'node:timers/promises'

const ITEMS_BETWEEN_PAUSES = 200

/**
 * Maps a long list with pauses. Node runs signal handlers only between tasks, so a cancelled job
 * would otherwise go on until the whole list is done.
 */
export async function mapInterruptibly<T, R>(
  items: readonly T[],
  transform: (item: T) => R,
): Promise<R[]> {
  const results: R[] = []
  for (const item of items) {
    results.push(transform(item))
    if (results.length % ITEMS_BETWEEN_PAUSES === 0) await setImmediate()
  }
  return results
}
