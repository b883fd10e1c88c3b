import type { ChildProcess } from 'node:child_process'
import { readFile } from 'node:fs/promises'
import { basename } from 'node:path'
import { LimitError } from './errors.ts'
import { inMiB } from './limits.ts'

// Holds a Go program to an amount of memory. Only Linux enforces any of this.

const CHECK_MILLISECONDS = 20

/** The shell sets the limit and becomes the program. Go collects its garbage well before that. */
export function withMemoryLimit(
  command: readonly string[],
  bytes: number,
): { shellArguments: string[]; env: Record<string, string> } {
  const script = `ulimit -d ${bytes / 1024} 2>/dev/null; exec "$0" "$@"`
  return { shellArguments: ['-c', script, ...command], env: { GOMEMLIMIT: String(bytes / 2) } }
}

export const ranOutOfMemory = (stderr: string): boolean =>
  /^fatal error: .*(out of memory|cannot allocate memory)/m.test(stderr)

/**
 * Linux lets one block of any size pass the shell's limit, if Go has reserved its addresses before.
 * So the resident size is watched too.
 */
export function watchMemory(child: ChildProcess, bytes: number, onExcess: () => void): void {
  const check = async (): Promise<void> => {
    const status = await readFile(`/proc/${child.pid}/status`, 'utf8').catch(() => '')
    if (1024 * Number(/^VmRSS:\s*(\d+)/m.exec(status)?.[1]) > bytes) onExcess()
  }
  const timer = setInterval(check, CHECK_MILLISECONDS).unref()
  child.once('close', () => clearInterval(timer))
}

export function memoryError(program: string, bytes: number): LimitError {
  return new LimitError(
    `${basename(program)} needs more than ${inMiB(bytes)} of memory. Look for a runaway loop.`,
  )
}
