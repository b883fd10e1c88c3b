import { readFileSync } from 'node:fs'
import { launch } from '../__tests__/support/programs.ts'

export interface Command {
  program: string
  args: string[]
  cwd?: string
  /** The exit status that shows that it did its work. */
  status: number
}

export interface Measurement {
  seconds: number
  /** Of the process itself, not its children. Undefined where /proc does not tell. */
  megabytes: number | undefined
}

async function runOnce(
  { program, args, cwd, status }: Command,
  watch: (pid: number) => void = () => {},
): Promise<number> {
  const started = performance.now()
  const { child, done } = launch(program, args, { cwd })
  watch(child.pid)
  const result = await done
  if (result.status !== status)
    throw new Error(
      `${program} ${args.join(' ')} exited ${result.status}: ${result.stderr}${result.stdout.slice(-2000)}`,
    )
  return (performance.now() - started) / 1000
}

/** In a run of its own, since watching takes time from a small machine. */
async function peakMegabytes(command: Command): Promise<number | undefined> {
  let peak: number | undefined
  let timer: NodeJS.Timeout | undefined
  const read = (pid: number): void => {
    try {
      peak = Number(/VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1]) / 1024 || peak
    } catch {
      // It has ended.
    }
  }
  await runOnce(command, (pid) => {
    timer = setInterval(read, 5, pid)
  }).finally(() => clearInterval(timer))
  return peak
}

/** Runs the contenders in turn, so that a busy moment hits all alike, and takes medians. Each is a list of commands. */
export async function race(contenders: Command[][], runs: number): Promise<Measurement[]> {
  const times = contenders.map((): number[] => [])
  for (let run = 0; run < runs; run++) {
    for (const [index, commands] of contenders.entries()) {
      let seconds = 0
      for (const command of commands) seconds += await runOnce(command)
      times[index].push(seconds)
    }
  }
  const results: Measurement[] = []
  for (const [index, [first]] of contenders.entries()) {
    results.push({
      seconds: times[index].sort((a, b) => a - b)[Math.floor(runs / 2)],
      megabytes: await peakMegabytes(first),
    })
  }
  return results
}
