import { appendFileSync } from 'node:fs'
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

/**
 * Runs a synchronous step when the program ends, by a signal too. Returns a function that cancels
 * it.
 */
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

/** Something that outlives this program if it is killed outright. */
export type Leftover =
  { serversIn: string } | { kind: string; name: string; kubeconfig: string } | { directory: string }

let journal: string | undefined

/** The action keeps a journal, so that its post step can clean up after a cancelled job. */
export function keepJournal(path: string): void {
  journal = path
}

export function recordLeftover(leftover: Leftover): void {
  if (journal) appendFileSync(journal, `${JSON.stringify(leftover)}\n`)
}
