import type { ChildProcess } from 'node:child_process'
import { randomUUID } from 'node:crypto'
import { existsSync } from 'node:fs'
import type { Socket } from 'node:net'
import { constants } from 'node:os'
import type { Readable } from 'node:stream'
import { processSeconds } from './limits.ts'
import { capture, killedError, type RunResult, run, start, startError } from './process.ts'

interface Command {
  program: string
  args: readonly string[]
  cwd: string
  env: Record<string, string>
}

const SHELL = '/bin/sh'
const CANNOT_EXECUTE = [126, 127]
const SIGNAL_OFFSET = 128
const TAIL_CHARACTERS = 64

const idle = new Set<ChildProcess>()

/** Between single quotes a shell gives no character a meaning but the quote itself. */
const quoted = (word: string): string => `'${word.replaceAll("'", `'\\''`)}'`

/** The mark reaches only the shell, so the program cannot print it. */
function scriptOf({ program, args, cwd, env }: Command, mark: string): string {
  const assignments = Object.entries(env).map(([name, value]) => `${name}=${quoted(value)}`)
  const command = [...assignments, ...[program, ...args].map(quoted)].join(' ')
  return `cd ${quoted(cwd)} && ${command} </dev/null; end="${mark} $?"; echo "$end"; echo "$end" >&2\n`
}

/** An idle shell must not keep this program alive. */
function setBusy(shell: ChildProcess, isBusy: boolean): void {
  for (const handle of [shell, ...([shell.stdin, shell.stdout, shell.stderr] as (Socket | null)[])])
    handle?.[isBusy ? 'ref' : 'unref']()
  idle[isBusy ? 'delete' : 'add'](shell)
}

function startShell(): ChildProcess {
  const shell = start(SHELL, [], {}, true)
  return shell.once('exit', () => idle.delete(shell))
}

/** The exit status that follows the mark at the end of a stream. */
function statusAtEnd(stream: Readable | null, mark: string): Promise<number> {
  return new Promise((resolve) => {
    let tail = ''
    stream?.on('data', (chunk: Buffer | string) => {
      tail = (tail + chunk.slice(-TAIL_CHARACTERS).toString()).slice(-TAIL_CHARACTERS)
      if (tail.includes(mark) && tail.endsWith('\n')) resolve(Number(tail.split(mark)[1]))
    })
  })
}

function exchange(shell: ChildProcess, command: Command): Promise<Omit<RunResult, 'ok'> & { status: number }> {
  return new Promise((resolve, reject) => {
    const mark = randomUUID()
    const takeOutput = capture(shell, command.program, processSeconds(), reject)
    const fail = (error: Error): void => {
      takeOutput()
      reject(error)
    }
    const onError = (error: Error): void => fail(startError(command.program, error))
    const onExit = (_: number | null, signal: string | null): void =>
      fail(killedError(command.program, signal ?? 'the end of its shell'))
    shell.once('error', onError).once('exit', onExit)
    Promise.all([statusAtEnd(shell.stdout, mark), statusAtEnd(shell.stderr, mark)]).then(([status]) => {
      shell.off('error', onError).off('exit', onExit)
      const { stdout, stderr } = takeOutput()
      resolve({ status, stdout: stdout.subarray(0, stdout.lastIndexOf(mark)), stderr: stderr.split(mark)[0] ?? '' })
    })
    shell.stdin?.write(scriptOf(command, mark))
  })
}

/**
 * As `run`, for a program that is run many times. Node starts a child by copying its own address space, which takes a
 * third as long as a small build. A shell that is kept for the purpose starts one at almost no cost.
 */
export async function runInPool(command: Command): Promise<RunResult> {
  const { program, args, cwd, env } = command
  if (!existsSync(SHELL) || [cwd, ...args].some((word) => word.includes('\0'))) return run(program, args, { cwd, env })
  const [shell = startShell()] = idle
  setBusy(shell, true)
  const { status, ...output } = await exchange(shell, command)
  setBusy(shell, false)
  const signal = Object.entries(constants.signals).find(([, number]) => number === status - SIGNAL_OFFSET)
  if (signal) throw killedError(program, signal[0])
  // Run directly, it fails with the system's own reason.
  return CANNOT_EXECUTE.includes(status) ? run(program, args, { cwd, env }) : { ok: status === 0, ...output }
}
