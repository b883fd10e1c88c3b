import { mkdtempSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { at, type Json, textAt, withValue } from '../../manifest/json.ts'
import { flattenLists, isKubeObject, type KubeObject, missingIdentityField } from '../../manifest/object.ts'
import { parseYaml, splitDocuments, toFlowYaml, YamlError } from '../../manifest/yaml.ts'
import { failed } from '../../plan/finding.ts'
import { run, withCore } from '../../system/process.ts'
import { releaseName, releaseNamespace } from './inputs.ts'

export interface Capabilities {
  kubernetesVersion: string
  apiVersions: readonly string[]
  /** The list comes from a live cluster, so an API that it lacks is really missing. */
  isComplete: boolean
}

export interface TemplateRun {
  helm: string
  /** Holds the chart in `chart/`. */
  workspace: string
  release: KubeObject
  values: Json
  capabilities: Capabilities
  isUpgrade: boolean
  timeZone?: string
}

/** Stands for what is random or depends on the time. */
export const GENERATED = '<generated>'

export interface Templated {
  object: KubeObject
  /** Its file inside the chart. */
  template: string
}

function parseOutput(output: string): Templated[] {
  let template = ''
  return splitDocuments(output).flatMap((text) => {
    template = /^# Source: [^/]*\/(.*)/m.exec(text)?.[1] ?? template
    try {
      return flattenLists(parseYaml(text, { lastKeyWins: true })).map((document) => {
        const prefix = textAt(document, 'metadata', 'generateName')
        const object =
          prefix && !textAt(document, 'metadata', 'name')
            ? withValue(document, ['metadata', 'name'], prefix + GENERATED)
            : document
        if (isKubeObject(object)) return { object, template }
        throw failed(
          'helm-failed',
          `${template} renders an object without ${missingIdentityField(object)}. Mend the chart or its values.`,
        )
      })
    } catch (error) {
      throw error instanceof YamlError
        ? failed('helm-failed', `${template} renders invalid YAML: ${error.message}. Mend the chart or its values.`)
        : error
    }
  })
}

export async function helmTemplate({
  helm,
  workspace,
  release,
  values,
  capabilities,
  isUpgrade,
  timeZone = 'UTC',
}: TemplateRun): Promise<Templated[]> {
  const home = mkdtempSync(join(workspace, 'run-'))
  writeFileSync(join(home, 'values.json'), toFlowYaml(values))
  const runsHooks =
    at(release, 'spec', 'install', 'disableHooks') !== true || at(release, 'spec', 'upgrade', 'disableHooks') !== true
  const flags = [
    `--namespace=${releaseNamespace(release)}`,
    `--kube-version=${capabilities.kubernetesVersion}`,
    `--values=${join(home, 'values.json')}`,
    '--include-crds',
    ...(isUpgrade ? ['--is-upgrade'] : []),
    ...capabilities.apiVersions.map((version) => `--api-versions=${version}`),
    ...(at(release, 'spec', 'test', 'enable') === true ? [] : ['--skip-tests']),
    ...(runsHooks ? [] : ['--no-hooks']),
  ]
  const args = ['template', ...flags, '--', releaseName(release), './chart']
  const result = await withCore(() =>
    run(helm, args, { cwd: workspace, env: { HOME: home, TZ: timeZone, GOGC: '400' } }),
  )
  if (result.ok) return parseOutput(result.stdout.toString())
  const cause = result.stderr
    .replace(/^.*?Error: /s, '')
    .replace(/\s*Use --debug flag.*/s, '')
    .replace(/\s+/g, ' ')
    .trim()
    .slice(0, 1500)
  throw failed('helm-failed', `helm template failed: ${cause.replace(/\.$/, '')}. Mend the values or the chart.`)
}
