import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import type { Json } from '../../manifest/json.ts'
import type { KubeObject } from '../../manifest/object.ts'
import { toFlowYaml } from '../../manifest/yaml.ts'
import { errorFinding, Failure } from '../../plan/finding.ts'
import { run, withCore } from '../../system/process.ts'
import { releaseName, releaseNamespace } from './inputs.ts'

export type { Capabilities } from './capabilities.ts'

export const MEND_CHART = 'Mend the values or the chart.'

export interface TemplateRun {
  helm: string
  /** Holds the chart in `chart/`. */
  workspace: string
  release: KubeObject
  values: Json
  kubernetesVersion: string
  apiVersions: readonly string[]
  isUpgrade: boolean
  timeZone?: string
}

/** What `helm template` prints, with every hook and the definitions in `crds/`. One run at a time may use a workspace. */
export async function helmTemplate(options: TemplateRun): Promise<string | Failure> {
  const { helm, workspace, release, values, kubernetesVersion, apiVersions, isUpgrade, timeZone = 'UTC' } = options
  writeFileSync(join(workspace, 'values.json'), toFlowYaml(values))
  const flags = [
    `--namespace=${releaseNamespace(release)}`,
    `--kube-version=${kubernetesVersion}`,
    '--values=values.json',
    '--include-crds',
    ...(isUpgrade ? ['--is-upgrade'] : []),
    ...apiVersions.map((version) => `--api-versions=${version}`),
  ]
  const args = ['template', ...flags, '--', releaseName(release), './chart']
  const env = { HOME: workspace, TZ: timeZone, GOGC: '400', GOMAXPROCS: '1' }
  const result = await withCore(() => run(helm, args, { cwd: workspace, env }))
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
