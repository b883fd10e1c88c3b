import { constants } from 'node:os'

const pending = new Set<() => void>()
let listening = false

function runPending(): void {
  // Newest first: processes die before the folder that they write to is removed.
  for (const cleanUp of [...pending].reverse()) {
    try {
      cleanUp()
    } catch {
      // One failed step must not keep the others from running.
    }
  }
  pending.clear()
}

/** Runs a synchronous step when the program ends, by a signal too. Returns a function that cancels it. */
export function onExit(cleanUp: () => void): () => void {
  if (!listening) {
    listening = true
    process.once('exit', runPending)
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) {
      process.on(signal, () => process.exit(128 + constants.signals[signal]))
    }
  }
  pending.add(cleanUp)
  return () => pending.delete(cleanUp)
}
