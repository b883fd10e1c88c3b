import { cpSync } from 'node:fs'
import { join } from 'node:path'
import pLimit from 'p-limit'
import { launch, newDirectory, writeTree } from '../__tests__/support/programs.ts'
import { CLI } from '../__tests__/support/repository.ts'

export type Variables = Record<string, string>

export interface Command {
  program: string
  args: string[]
  cwd?: string
  env?: Variables
  /** The exit statuses which show that the command did its work. */
  statuses: number[]
  /** What it must print, to show that it did its work. */
  prints?: RegExp
  /** Another status is noted, and does not end the benchmark. */
  mayStop?: boolean
}

export interface Contender {
  commands: Command[]
  /** How many of the commands run at once. */
  parallel?: number
  /** Each run starts with a copy of this cache. Without it, each run is cold. */
  cache?: string
}

export interface Measurement {
  seconds: number
  /** Of the processes and all their descendants. */
  cpuSeconds: number
  /** The peak of flux-plan's own process. Zero for other programs. */
  megabytes: number
  /** How many of the commands ended with an error. */
  stopped: number
}

// The last line of `times` has the user and the system time of all that the shell has waited for.
const TIMED = '"$@"; status=$?; times >&2; exit $status'
const CHILD_TIMES = /(\d+)m([\d.]+)s (\d+)m([\d.]+)s\n$/
const PEAK_HOOK = join(
  writeTree(newDirectory(), {
    'peak.cjs': `process.on('exit', () => require('fs').writeSync(2, 'peak ' + process.resourceUsage().maxRSS + '\\n'))`,
  }),
  'peak.cjs',
)

const sum = (numbers: number[]): number => numbers.reduce((total, each) => total + each, 0)
const median = (numbers: number[]): number =>
  numbers.toSorted((a, b) => a - b)[Math.floor((numbers.length - 1) / 2)]

/** `flux-plan diff` of the branch against main. */
export function planning(
  cwd: string,
  statuses: number[],
  flags: string[],
  env?: Variables,
): Contender {
  const args = ['--require', PEAK_HOOK, CLI, 'diff', '--base=main', ...flags]
  return { commands: [{ program: process.execPath, args, cwd, env, statuses }] }
}

async function runTimed(command: Command, cache: string): Promise<Omit<Measurement, 'seconds'>> {
  const { program, args, cwd, statuses, prints, mayStop } = command
  const env = { ...command.env, FLUX_PLAN_CACHE: cache, XDG_CACHE_HOME: cache }
  const timed = launch('bash', ['-c', TIMED, 'bash', program, ...args], { cwd, env })
  const { status, stdout, stderr } = await timed.done
  const hasStopped = !statuses.includes(status) || prints?.test(stdout + stderr) === false
  if (hasStopped && !mayStop)
    throw new Error(
      `${program} ${args.join(' ')} exited ${status}: ${stderr}${stdout.slice(-2000)}`,
    )
  const [, userMinutes, user, systemMinutes, system] = (CHILD_TIMES.exec(stderr) ?? []).map(Number)
  return {
    cpuSeconds: 60 * (userMinutes + systemMinutes) + user + system,
    megabytes: Number(/peak (\d+)$/m.exec(stderr)?.[1] ?? 0) / 1024,
    stopped: Number(hasStopped),
  }
}

/** One run, and the cache that it leaves. */
export async function measure(contender: Contender): Promise<Measurement & { cache: string }> {
  const { commands, parallel = 1 } = contender
  const cache = newDirectory()
  if (contender.cache) cpSync(contender.cache, cache, { recursive: true })
  const started = performance.now()
  const results = await pLimit(parallel).map(commands, (command) => runTimed(command, cache))
  return {
    seconds: (performance.now() - started) / 1000,
    cpuSeconds: sum(results.map(({ cpuSeconds }) => cpuSeconds)),
    megabytes: Math.max(...results.map(({ megabytes }) => megabytes)),
    stopped: sum(results.map(({ stopped }) => stopped)),
    cache,
  }
}

/** The contender, starting from the cache that one run of `filler` leaves. */
export async function warmed(contender: Contender, filler = contender): Promise<Contender> {
  return { ...contender, cache: (await measure(filler)).cache }
}

/** Runs the contenders in turn, so that a busy moment hits all alike, and takes medians. */
export async function race(contenders: Contender[], runs: number): Promise<Measurement[]> {
  const costs = contenders.map((): Measurement[] => [])
  for (let run = 0; run < runs; run++)
    for (const [index, contender] of contenders.entries())
      costs[index].push(await measure(contender))
  return costs.map((each) => ({
    seconds: median(each.map(({ seconds }) => seconds)),
    cpuSeconds: median(each.map(({ cpuSeconds }) => cpuSeconds)),
    megabytes: Math.max(...each.map(({ megabytes }) => megabytes)),
    stopped: Math.max(...each.map(({ stopped }) => stopped)),
  }))
}
