import type { Measurement } from './measure.ts'

const MOST_MEGABYTES = 400

export interface Row {
  work: string
  own: Measurement
  baseline: string
  other: Measurement
  /** The highest ratio of our time to the baseline's that meets the goal. */
  goal?: number
  /** The goal is one of CPU time, and not of the clock. */
  isCpuGoal?: boolean
}

/** Yields the rows of one benchmark, taking the median of that many runs. */
export type Benchmark = (runs: number) => Promise<Row[]>

export const HEADER = `| Work | flux-plan | Baseline | Its cost | By the clock | By CPU time | Goal |
|---|---|---|---|---|---|---|`

function inWords(ratio: number): string {
  const rounded = (number: number): number => Number(number.toFixed(number < 2 ? 2 : 1))
  return ratio < 1 ? `${rounded(1 / ratio)} times faster` : `${rounded(ratio)} times as long`
}

function costOf({ seconds, cpuSeconds, megabytes, stopped }: Measurement): string {
  const memory = `, ${megabytes.toFixed(0)} MB${megabytes > MOST_MEGABYTES ? ' (too much)' : ''}`
  const stops = `; ${stopped} of its commands stop at an error`
  return `${seconds.toFixed(2)} / ${cpuSeconds.toFixed(2)}${megabytes ? memory : ''}${stopped ? stops : ''}`
}

export function formatRow({ work, own, baseline, other, goal, isCpuGoal }: Row): string {
  const [byClock, byCpu] = [own.seconds / other.seconds, own.cpuSeconds / other.cpuSeconds]
  const outcome =
    goal && `${inWords(goal)}: ${(isCpuGoal ? byCpu : byClock) <= goal ? 'met' : 'missed'}`
  const cells = [
    work,
    costOf(own),
    baseline,
    costOf(other),
    inWords(byClock),
    inWords(byCpu),
    outcome,
  ]
  return `| ${cells.join(' | ')} |`
}
