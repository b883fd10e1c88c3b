import { existsSync, readdirSync, readFileSync, rmSync } from 'node:fs'
import type { Leftover } from '../system/cleanup.ts'
import { inherited, killGroup, runSync } from '../system/process.ts'
import { removeDirectory } from '../system/temp-dirs.ts'

export const KIND_VARIABLES =
  /^(PATH|HOME|USER|TMPDIR|XDG_\w+|DOCKER_\w+|KIND_\w+|CONTAINER\w+|(https?|no)_proxy)$/i

function commandOf(pid: string): string {
  try {
    return readFileSync(`/proc/${pid}/cmdline`, 'utf8')
  } catch {
    return ''
  }
}

/**
 * Servers are found by their arguments, since this program can be killed before it has noted a
 * process id.
 */
function processesNaming(directory: string): number[] {
  const processes = existsSync('/proc')
    ? readdirSync('/proc').map((pid) => `${pid} ${commandOf(pid)}`)
    : runSync('ps', ['-axww', '-o', 'pid=,command='], { env: inherited(/^PATH$/) })
        .stdout.toString()
        .split('\n')
  return processes
    .filter((line) => line.includes(`=${directory}`))
    .map((line) => Number.parseInt(line, 10))
    .filter((pid) => pid > 1)
}

export function remove(leftover: Leftover): void {
  if ('directory' in leftover) removeDirectory(leftover.directory)
  else if ('kind' in leftover)
    runSync(
      leftover.kind,
      ['delete', 'cluster', '--name', leftover.name, '--kubeconfig', leftover.kubeconfig],
      {
        env: inherited(KIND_VARIABLES),
      },
    )
  else for (const pid of processesNaming(leftover.serversIn)) killGroup(pid)
}

export function removeLeftovers(path: string): void {
  if (!existsSync(path)) return
  for (const line of readFileSync(path, 'utf8').trim().split('\n').reverse())
    remove(JSON.parse(line) as Leftover)
  rmSync(path)
}
