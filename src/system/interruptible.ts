import { setImmediate } from 'node:timers/promises'

const MILLISECONDS_BETWEEN_PAUSES = 100

let lastPause = 0

/**
 * Lets a pending signal end the program. Node runs signal handlers only between tasks, and awaiting
 * a settled promise does not end a task. Call this between steps whose time grows with the input.
 */
export async function allowInterruption(): Promise<void> {
  if (performance.now() - lastPause < MILLISECONDS_BETWEEN_PAUSES) return
  // The event loop may reach the first of these without having polled for signals.
  await setImmediate()
  await setImmediate()
  lastPause = performance.now()
}

/** Maps a list in turn, so that a cancelled job does not go on until the whole list is done. */
export async function mapInterruptibly<T, R>(
  items: readonly T[],
  transform: (item: T) => R,
): Promise<R[]> {
  const results: R[] = []
  for (const item of items) {
    await allowInterruption()
    results.push(transform(item))
  }
  return results
}
