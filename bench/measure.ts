import { readFileSync } from 'node:fs'
import pLimit from 'p-limit'
import { launch } from '../__tests__/support/programs.ts'

export interface Command {
  program: string
  args: string[]
  cwd?: string
  /** The exit status that shows that it did its work. */
  status: number
  /** Another status is noted, and does not end the benchmark. */
  mayStop?: boolean
}

export interface Contender {
  commands: Command[]
  /** How many of them run at once. */
  parallel?: number
}

interface Cost {
  seconds: number
  /** Of the processes and all their descendants. */
  cpuSeconds: number
  hasStopped: boolean
}

export interface Measurement extends Cost {
  /** Of the first process itself, not its children. Undefined where /proc does not tell. */
  megabytes: number | undefined
}

// The last line of `times` has the user and the system time of all that the shell has waited for.
const TIMED = '"$@"; status=$?; times >&2; exit $status'
const CHILD_TIMES = /(\d+)m([\d.]+)s (\d+)m([\d.]+)s\n$/

const sum = (numbers: number[]): number => numbers.reduce((total, each) => total + each, 0)
const median = (numbers: number[]): number =>
  numbers.toSorted((a, b) => a - b)[Math.floor(numbers.length / 2)]

async function runTimed({
  program,
  args,
  cwd,
  status,
  mayStop,
}: Command): Promise<Omit<Cost, 'seconds'>> {
  const result = await launch('bash', ['-c', TIMED, 'bash', program, ...args], { cwd }).done
  const hasStopped = result.status !== status
  if (hasStopped && !mayStop)
    throw new Error(
      `${program} ${args.join(' ')} exited ${result.status}: ${result.stderr}${result.stdout.slice(-2000)}`,
    )
  const [, userMinutes, user, systemMinutes, system] = (CHILD_TIMES.exec(result.stderr) ?? []).map(
    Number,
  )
  return { cpuSeconds: 60 * (userMinutes + systemMinutes) + user + system, hasStopped }
}

async function costOf({ commands, parallel = 1 }: Contender): Promise<Cost> {
  const started = performance.now()
  const results = await pLimit(parallel).map(commands, runTimed)
  return {
    seconds: (performance.now() - started) / 1000,
    cpuSeconds: sum(results.map(({ cpuSeconds }) => cpuSeconds)),
    hasStopped: results.some(({ hasStopped }) => hasStopped),
  }
}

/** In a run of its own, since watching takes time from a small machine. */
async function peakMegabytes({ program, args, cwd }: Command): Promise<number | undefined> {
  const { child, done } = launch(program, args, { cwd })
  let peak: number | undefined
  const timer = setInterval(() => {
    try {
      peak =
        Number(/VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${child.pid}/status`, 'utf8'))?.[1]) /
          1024 || peak
    } catch {
      // It has ended.
    }
  }, 5)
  await done.finally(() => clearInterval(timer))
  return peak
}

/** Runs the contenders in turn, so that a busy moment hits all alike, and takes medians. */
export async function race(contenders: Contender[], runs: number): Promise<Measurement[]> {
  const costs = contenders.map((): Cost[] => [])
  for (let run = 0; run < runs; run++)
    for (const [index, contender] of contenders.entries())
      costs[index].push(await costOf(contender))
  const results: Measurement[] = []
  for (const [index, { commands }] of contenders.entries()) {
    results.push({
      seconds: median(costs[index].map(({ seconds }) => seconds)),
      cpuSeconds: median(costs[index].map(({ cpuSeconds }) => cpuSeconds)),
      hasStopped: costs[index].some(({ hasStopped }) => hasStopped),
      megabytes: await peakMegabytes(commands[0]),
    })
  }
  return results
}
