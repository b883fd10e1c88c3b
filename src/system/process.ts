import { type ChildProcess, spawn, spawnSync } from 'node:child_process'
import { availableParallelism } from 'node:os'
import { basename } from 'node:path'
import pLimit from 'p-limit'
import { onExit } from './cleanup.ts'
import { LimitError, systemCodeOf, UserError } from './errors.ts'
import { inMiB, LIMITS, processSeconds } from './limits.ts'
import { memoryError, ranOutOfMemory, watchMemory, withMemoryLimit } from './memory-limit.ts'

export type Environment = Record<string, string | undefined>

export interface RunOptions {
  cwd?: string
  /** The child's whole environment: nothing is inherited. */
  env?: Environment
  input?: string | Buffer
  seconds?: number
  /** For a Go program: the most memory that it may take. Only Linux enforces this. */
  memoryBytes?: number
}

export interface RunResult {
  ok: boolean
  stdout: Buffer
  stderr: string
}

const STDERR_CHARACTERS = 1 << 20
const TOO_TALKATIVE = `printed more than ${inMiB(LIMITS.processOutputBytes)}. Split the work into smaller parts.`

const tooSlow = (seconds: number): string =>
  `did not finish in ${seconds} s. Raise FLUX_PLAN_PROCESS_TIMEOUT if it needs longer.`

/** The variables of this process whose names match. */
export function inherited(names: RegExp): Environment {
  return Object.fromEntries(Object.entries(process.env).filter(([name]) => names.test(name)))
}

function startError(program: string, error: unknown): UserError {
  const reason =
    systemCodeOf(error) === 'ENOENT' ? 'it was not found' : (systemCodeOf(error) ?? 'unknown cause')
  return new UserError(`Cannot run ${basename(program)}: ${reason}. Install it and put it on PATH.`)
}

/** Kills a process together with everything that it started. */
export function killGroup(pid: number | undefined): void {
  try {
    if (pid !== undefined) process.kill(-pid, 'SIGKILL')
  } catch {
    // It has already ended.
  }
}

/** Starts a program in a process group of its own, which is killed when this program ends. */
export function start(
  program: string,
  args: readonly string[],
  options: RunOptions = {},
): ChildProcess {
  const stdin = options.input === undefined ? 'ignore' : 'pipe'
  const child = spawn(program, args, {
    cwd: options.cwd,
    env: options.env ?? {},
    stdio: [stdin, 'pipe', 'pipe'],
    detached: true,
  })
  const cancel = onExit(() => killGroup(child.pid))
  child.once('close', cancel)
  // A child may end without reading its input; its exit status then tells the story.
  child.stdin?.on('error', () => {})
  child.stdin?.end(options.input)
  return child
}

function startWithin(program: string, args: readonly string[], options: RunOptions): ChildProcess {
  const { memoryBytes, env } = options
  if (!memoryBytes) return start(program, args, options)
  const limited = withMemoryLimit([program, ...args], memoryBytes)
  return start('/bin/sh', limited.shellArguments, { ...options, env: { ...env, ...limited.env } })
}

function killedError(program: string, signal: string): LimitError {
  return new LimitError(
    `${basename(program)} was killed by ${signal}. Check the machine's memory, then run again.`,
  )
}

/**
 * Gathers what a child prints, until the returned function takes it. One that is too slow or too
 * talkative is killed.
 */
function capture(
  child: ChildProcess,
  program: string,
  seconds: number,
  fail: (error: LimitError) => void,
): () => Omit<RunResult, 'ok'> {
  const chunks: Buffer[] = []
  let size = 0
  let stderr = ''
  const stop = (reason: string): void => {
    killGroup(child.pid)
    fail(new LimitError(`${basename(program)} ${reason}`))
  }
  const timer = setTimeout(stop, seconds * 1000, tooSlow(seconds))
  child.stdout?.on('data', (chunk: Buffer) => {
    size += chunk.length
    if (size > LIMITS.processOutputBytes) stop(TOO_TALKATIVE)
    else chunks.push(chunk)
  })
  child.stderr?.setEncoding('utf8').on('data', (text: string) => {
    if (stderr.length < STDERR_CHARACTERS) stderr += text
  })
  return () => {
    clearTimeout(timer)
    return { stdout: Buffer.concat(chunks), stderr }
  }
}

/**
 * Runs a program to its end. One that is killed, too slow or too talkative throws: its output is
 * incomplete.
 */
export function run(
  program: string,
  args: readonly string[],
  options: RunOptions = {},
): Promise<RunResult> {
  return new Promise((resolve, reject) => {
    const { memoryBytes } = options
    const child = startWithin(program, args, options)
    const takeOutput = capture(child, program, options.seconds ?? processSeconds(), reject)
    let isTooLarge = false
    if (memoryBytes)
      watchMemory(child, memoryBytes, () => {
        isTooLarge = true
        killGroup(child.pid)
      })
    child.once('error', (error) => {
      takeOutput()
      reject(startError(program, error))
    })
    child.once('close', (status, signal) => {
      const output = takeOutput()
      if (memoryBytes && status !== 0 && (isTooLarge || ranOutOfMemory(output.stderr)))
        reject(memoryError(program, memoryBytes))
      else if (signal) reject(killedError(program, signal))
      else resolve({ ok: status === 0, ...output })
    })
  })
}

/** For lazy reads and for clean-up at exit, where nothing can be awaited. */
export function runSync(
  program: string,
  args: readonly string[],
  options: RunOptions = {},
): RunResult {
  const { cwd, input, env = {}, seconds = processSeconds() } = options
  const result = spawnSync(program, args, {
    cwd,
    env,
    input,
    timeout: seconds * 1000,
    maxBuffer: LIMITS.processOutputBytes,
  })
  const code = systemCodeOf(result.error)
  if (code === 'ETIMEDOUT') throw new LimitError(`${basename(program)} ${tooSlow(seconds)}`)
  if (code === 'ENOBUFS') throw new LimitError(`${basename(program)} ${TOO_TALKATIVE}`)
  // A child may end without reading its input.
  if (result.error && code !== 'EPIPE') throw startError(program, result.error)
  return { ok: result.status === 0, stdout: result.stdout, stderr: result.stderr.toString() }
}

export function lastLine(text: string): string {
  return text.trim().split('\n').at(-1) ?? ''
}

/**
 * Shared by every build. The extra slot keeps the cores busy while this process prepares the next
 * one.
 */
export const withCore = pLimit(availableParallelism() + 1)
