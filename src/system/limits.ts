export const MIB = 1024 * 1024

/** docs/reference/limits.md explains each of these. */
export const LIMITS = {
  fileBytes: 64 * MIB,
  yamlDepth: 200,
  yamlNodesFromAliases: 100_000,
  yamlTextFromAliases: 4 * MIB,
  objectsPerBuild: 50_000,
  kustomizationDepth: 50,
  processOutputBytes: 256 * MIB,
  chartMemoryBytes: 470 * MIB,
  templateMemoryBytes: 400 * MIB,
  downloadBytes: 256 * MIB,
  archiveBytes: 512 * MIB,
  archiveFiles: 100_000,
  templateSteps: 5_000_000,
  templateOutputBytes: 16 * MIB,
  templateSeconds: 30,
  environmentMemoryBytes: 256 * MIB,
  environmentOutputBytes: 64 * MIB,
  searchedGzipBytes: 4 * MIB,
  savedPlanBytes: 256 * MIB,
} as const

function secondsFrom(variable: string, fallback: number): number {
  const seconds = Number(process.env[variable])
  return seconds > 0 ? seconds : fallback
}

export const processSeconds = (): number => secondsFrom('FLUX_PLAN_PROCESS_TIMEOUT', 300)
export const requestSeconds = (): number => secondsFrom('FLUX_PLAN_REQUEST_TIMEOUT', 30)

export const inMiB = (bytes: number): string => `${Math.round(bytes / MIB)} MiB`
