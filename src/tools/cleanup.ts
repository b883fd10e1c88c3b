import { mkdtempSync, realpathSync, rmSync } from 'node:fs'
import { constants, tmpdir } from 'node:os'
import { join } from 'node:path'

const pending = new Set<() => void>()
let listening = false
let scratchRoot: string | undefined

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

export function removeDirectory(directory: string): void {
  rmSync(directory, { recursive: true, force: true, maxRetries: 5 })
}

/** The private folder that holds every temporary file of this run. */
export function scratchDirectory(): string {
  if (scratchRoot === undefined) {
    const root = realpathSync(mkdtempSync(join(tmpdir(), 'flux-plan-')))
    onExit(() => removeDirectory(root))
    scratchRoot = root
  }
  return scratchRoot
}

export function temporaryDirectory(label: string): string {
  return mkdtempSync(join(scratchDirectory(), `${label}-`))
}

export async function inTemporaryDirectory<T>(label: string, work: (directory: string) => Promise<T>): Promise<T> {
  const directory = temporaryDirectory(label)
  try {
    return await work(directory)
  } finally {
    removeDirectory(directory)
  }
}
