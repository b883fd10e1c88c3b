import { truncateSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { configMap, fleet, namespace, yaml } from '../__tests__/support/manifests.ts'
import { launch, newDirectory, writeTree } from '../__tests__/support/programs.ts'
import { CLI, pullRequest } from '../__tests__/support/repository.ts'
import { LIMITS } from '../src/system/limits.ts'
import { EXCESSIVE_INPUTS, inEnvironment } from './excessive-inputs.ts'
import { resourceSetFleet } from './fleets.ts'
import { type Measurement, race } from './measure.ts'
import type { Benchmark, Row } from './table.ts'

// How soon a run ends when its input is past a limit, or when it is cancelled.

const BUDGET = { seconds: 2, megabytes: 500 }
const DIFF = [CLI, 'diff', '--base=main', '--validate=off']
const NAMES_A_LIMIT = /(more|larger)\s+(than|memory)/
const SIGNALS = 12

/** GNU time reports the peak of the largest process, which may be helm or a worker. */
async function refusal(args: string[], cwd: string, runs: number) {
  const timed = ['--format=peak %M', process.execPath, ...args]
  const command = {
    program: '/usr/bin/time',
    args: timed,
    cwd,
    statuses: [2],
    prints: NAMES_A_LIMIT,
  }
  const [own] = await race([{ commands: [command] }], runs)
  return own
}

const limits: Benchmark = async (runs) => {
  const rows: Row[] = []
  const base = {
    ...fleet({}, namespace('shop')),
    ...inEnvironment(''),
    'apps/a.yaml': yaml(configMap('shop/a')),
  }
  for (const [work, filesOf] of Object.entries(EXCESSIVE_INPUTS)) {
    const { directory } = await pullRequest(base, await filesOf())
    const own = await refusal(DIFF, directory, runs)
    rows.push({ work, own, budget: BUDGET })
  }
  const directory = writeTree(newDirectory(), { 'plan.json': '' })
  truncateSync(join(directory, 'plan.json'), LIMITS.savedPlanBytes + 1)
  const own = await refusal([CLI, 'render', 'plan.json'], directory, runs)
  return [...rows, { work: 'A large saved plan', own, budget: BUDGET }]
}

/** The longest wait after a SIGTERM, among signals that are spread over a long plan. */
const signal: Benchmark = async () => {
  const { directory: cwd } = await pullRequest(resourceSetFleet(6000, 1), resourceSetFleet(6000, 2))
  const secondsToEnd = async (signalAfter?: number): Promise<number> => {
    const env = { FLUX_PLAN_CACHE: newDirectory() }
    const { child, done } = launch(process.execPath, DIFF, { cwd, env })
    if (signalAfter) await sleep(1000 * signalAfter).then(() => child.kill('SIGTERM'))
    const started = performance.now()
    await done
    return (performance.now() - started) / 1000
  }
  const whole = await secondsToEnd()
  const own: Measurement = { seconds: 0, cpuSeconds: 0, megabytes: 0, stopped: 0 }
  for (let index = 1; index <= SIGNALS; index++)
    own.seconds = Math.max(own.seconds, await secondsToEnd((whole * index) / (SIGNALS + 1)))
  const work = 'The longest wait after SIGTERM, with 6,000 edited inputs of a ResourceSet'
  return [{ work, own, budget: BUDGET }]
}

export const LIMIT_BENCHMARKS: Record<string, Benchmark> = { limits, signal }
