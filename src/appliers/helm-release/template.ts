import { once } from '../../lib/memo.ts'
import type { Json } from '../../manifest/json.ts'
import type { KubeObject } from '../../manifest/object.ts'
import { toFlowYaml } from '../../manifest/yaml.ts'
import { errorFinding, Failure } from '../../plan/finding.ts'
import { run, withCore } from '../../system/process.ts'
import { temporaryDirectory } from '../../system/temp-dirs.ts'
import { releaseName, releaseNamespace } from './inputs.ts'

export const MEND_CHART = 'Mend the values or the chart.'

const emptyHome = once(() => temporaryDirectory('helm-home'))

export interface TemplateRun {
  helm: string
  chartDirectory: string
  release: KubeObject
  values: Json
  kubernetesVersion: string
  apiVersions: readonly string[]
  isUpgrade: boolean
  timeZone?: string
}

/** What `helm template` prints, with every hook and the definitions in `crds/`. */
export async function helmTemplate(options: TemplateRun): Promise<string | Failure> {
  const { helm, chartDirectory, release, values, kubernetesVersion, apiVersions, isUpgrade, timeZone = 'UTC' } = options
  const flags = [
    `--namespace=${releaseNamespace(release)}`,
    `--kube-version=${kubernetesVersion}`,
    '--values=-',
    '--include-crds',
    ...(isUpgrade ? ['--is-upgrade'] : []),
    ...apiVersions.map((version) => `--api-versions=${version}`),
  ]
  const args = ['template', ...flags, '--', releaseName(release), '.']
  // A render is one short thread, so it gains nothing from a parallel or eager garbage collector.
  const env = { HOME: emptyHome(), TZ: timeZone, GOGC: '800', GOMAXPROCS: '1' }
  const result = await withCore(() => run(helm, args, { cwd: chartDirectory, env, input: toFlowYaml(values) }))
  if (result.ok) return result.stdout.toString()
  const cause = result.stderr
    .replace(/^.*?Error: /s, '')
    .replace(/\s*Use --debug flag.*/s, '')
    .replace(/\s+/g, ' ')
    .trim()
    .slice(0, 1500)
  const message = `helm template failed: ${cause.replace(/\.$/, '')}.`
  return new Failure(errorFinding('helm-failed', message, { remedy: MEND_CHART }))
}
