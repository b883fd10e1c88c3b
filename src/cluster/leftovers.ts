import { appendFileSync, existsSync, readFileSync, rmSync } from 'node:fs'
import { removeDirectory } from '../tools/cleanup.ts'
import { inherited, killGroup, runSync } from '../tools/process.ts'

/** Something that outlives this program if it is killed outright. */
export type Leftover =
  { processGroup: number; marker: string } | { kind: string; name: string; kubeconfig: string } | { directory: string }

export const KIND_VARIABLES = /^(PATH|HOME|USER|TMPDIR|XDG_\w+|DOCKER_\w+|KIND_\w+|CONTAINER\w+|(https?|no)_proxy)$/i

let journal: string | undefined

/** The action keeps a journal, so that its post step can clean up after a cancelled job. */
export function keepJournal(path: string): void {
  journal = path
}

export function recordLeftover(leftover: Leftover): void {
  if (journal) appendFileSync(journal, `${JSON.stringify(leftover)}\n`)
}

/** A process id may have been given to another program since. */
function isStillOurs(pid: number, marker: string): boolean {
  const command = existsSync('/proc')
    ? existsSync(`/proc/${pid}`) && readFileSync(`/proc/${pid}/cmdline`)
    : runSync('ps', ['-ww', '-o', 'command=', '-p', String(pid)], { env: inherited(/^PATH$/) }).stdout
  return command.toString().includes(marker)
}

export function remove(leftover: Leftover): void {
  if ('directory' in leftover) removeDirectory(leftover.directory)
  else if ('kind' in leftover)
    runSync(leftover.kind, ['delete', 'cluster', '--name', leftover.name, '--kubeconfig', leftover.kubeconfig], {
      env: inherited(KIND_VARIABLES),
    })
  else if (isStillOurs(leftover.processGroup, leftover.marker)) killGroup(leftover.processGroup)
}

export function removeLeftovers(path: string): void {
  if (!existsSync(path)) return
  for (const line of readFileSync(path, 'utf8').trim().split('\n').reverse()) remove(JSON.parse(line) as Leftover)
  rmSync(path)
}
