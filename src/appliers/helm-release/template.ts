import { checkCount } from '../../kustomize/limits.ts'
import { once } from '../../lib/memo.ts'
import { at, type Json } from '../../manifest/json.ts'
import type { KubeObject } from '../../manifest/object.ts'
import { splitDocuments, toFlowYaml } from '../../manifest/yaml.ts'
import { errorFinding, Failure } from '../../plan/finding.ts'
import type { HelmProgram } from '../../programs/helm.ts'
import { LIMITS } from '../../system/limits.ts'
import { run, withCore } from '../../system/process.ts'
import { temporaryDirectory } from '../../system/temp-dirs.ts'
import { releaseName, releaseNamespace } from './inputs.ts'
import { parsePath } from './set-value.ts'

export const FIX_CHART = 'Fix the values or the chart.'

const emptyHome = once(() => temporaryDirectory('helm-home'))

export interface TemplateRun {
  helm: HelmProgram
  chartDirectory: string
  release: KubeObject
  values: Json
  targetPaths: readonly string[]
  kubernetesVersion: string
  apiVersions: readonly string[]
  isUpgrade: boolean
  timeZone?: string
}

/**
 * From a file, 123456789012 would be a float, which prints as 1.23456789012e+11 and equals no
 * integer.
 */
function integerFlags({
  values,
  targetPaths,
}: Pick<TemplateRun, 'values' | 'targetPaths'>): string[] {
  return targetPaths.flatMap((path) => {
    const value = at(values, ...parsePath(path))
    return Number.isSafeInteger(value) && !/[,=]/.test(path) ? [`--set=${path}=${value}`] : []
  })
}

export function templateArguments(options: Omit<TemplateRun, 'chartDirectory'>): string[] {
  const { release, kubernetesVersion, apiVersions, isUpgrade } = options
  const flags = [
    `--namespace=${releaseNamespace(release)}`,
    `--kube-version=${kubernetesVersion}`,
    '--values=-',
    ...integerFlags(options),
    '--include-crds',
    ...(isUpgrade ? ['--is-upgrade'] : []),
    ...apiVersions.map((version) => `--api-versions=${version}`),
  ]
  return ['template', ...flags, '--', releaseName(release), '.']
}

/** What `helm template` prints, with every hook and the definitions in `crds/`. */
export async function helmTemplate(options: TemplateRun): Promise<string | Failure> {
  const { helm, chartDirectory, values, timeZone = 'UTC' } = options
  const args = templateArguments(options)
  // A render is one short thread, so it gains nothing from a parallel or eager garbage collector.
  const env = { HOME: emptyHome(), TZ: timeZone, GOGC: '800', GOMAXPROCS: '1' }
  const result = await withCore(() =>
    run(helm.path, args, {
      cwd: chartDirectory,
      env,
      input: toFlowYaml(values),
      memoryBytes: LIMITS.chartMemoryBytes,
    }),
  )
  if (result.ok) {
    const output = result.stdout.toString()
    checkCount(splitDocuments(output).length)
    return output
  }
  const cause = result.stderr
    .replace(/^.*?Error: /s, '')
    .replace(/Use --debug flag.*/s, '')
    .replace(/\s+/g, ' ')
    .trim()
    .slice(0, 1500)
  const message = `helm template failed: ${cause.replace(/\.$/, '')}.`
  return new Failure(errorFinding('helm-failed', message, { remedy: FIX_CHART }))
}
