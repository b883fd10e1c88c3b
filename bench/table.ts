import type { Measurement } from './measure.ts'

const MOST_MEGABYTES = 400

interface ComparedRow {
  work: string
  own: Measurement
  baseline: string
  other: Measurement
  /** The highest ratio of our time to the baseline's that meets the goal. */
  goal?: number
  /** The goal is one of CPU time, and not of the clock. */
  isCpuGoal?: boolean
}

interface BudgetedRow {
  work: string
  own: Measurement
  budget: { seconds: number; megabytes: number }
}

export type Row = ComparedRow | BudgetedRow

/** Yields the rows of one benchmark, taking the median of that many runs. */
export type Benchmark = (runs: number) => Promise<Row[]>

export const HEADER = `| Work | flux-plan | Baseline | Its cost | By the clock | By CPU time | Goal |
|---|---|---|---|---|---|---|`

function inWords(ratio: number): string {
  const rounded = (number: number): number => Number(number.toFixed(number < 2 ? 2 : 1))
  return ratio < 1 ? `${rounded(1 / ratio)} times faster` : `${rounded(ratio)} times as long`
}

function costOf(cost: Measurement, mostMegabytes = MOST_MEGABYTES): string {
  const { seconds, cpuSeconds, megabytes, stopped } = cost
  const times = [seconds, cpuSeconds].filter(Boolean).map((time) => time.toFixed(2))
  const memory = `, ${megabytes.toFixed(0)} MB${megabytes > mostMegabytes ? ' (too much)' : ''}`
  const stops = `; ${stopped} of its commands stop at an error`
  return `${times.join(' / ')}${megabytes ? memory : ''}${stopped ? stops : ''}`
}

const outcomeOf = (goal: string, isMet: boolean): string => `${goal}: ${isMet ? 'met' : 'missed'}`

function comparedCells({ own, baseline, other, goal, isCpuGoal }: ComparedRow): string[] {
  const [byClock, byCpu] = [own.seconds / other.seconds, own.cpuSeconds / other.cpuSeconds]
  const outcome = goal ? outcomeOf(inWords(goal), (isCpuGoal ? byCpu : byClock) <= goal) : ''
  return [costOf(own), baseline, costOf(other), inWords(byClock), inWords(byCpu), outcome]
}

function budgetedCells({ own, budget: { seconds, megabytes } }: BudgetedRow): string[] {
  const isMet = own.seconds <= seconds && own.megabytes <= megabytes
  return [costOf(own, megabytes), '', '', '', '', outcomeOf(`${seconds} s`, isMet)]
}

export function formatRow(row: Row): string {
  const cells = 'budget' in row ? budgetedCells(row) : comparedCells(row)
  return `| ${[row.work, ...cells].join(' | ')} |`
}
