import { appendFileSync } from 'node:fs'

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
