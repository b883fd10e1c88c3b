import { join } from 'node:path'
import { beforeAll, expect, it } from 'vitest'
import { chart, page, release } from '../support/charts.ts'
import { fleet, helmRelease, source, yaml } from '../support/manifests.ts'
import { newDirectory, output, writeTree } from '../support/programs.ts'
import { pullRequest } from '../support/repository.ts'
import { startRegistry } from '../support/servers.ts'
import { suite } from '../support/suite.ts'

suite('a chart bump in several releases', ['kustomize', 'helm', 'crane'], () => {
  let host: string
  beforeAll(async () => {
    host = await startRegistry()
    for (const version of ['1.0.0', '1.1.0']) {
      const cwd = writeTree(
        newDirectory(),
        chart(page(`of: "v${version}"`, '{{ .Release.Name }}'), version),
      )
      await output('helm', ['package', 'chart'], { cwd })
      await output('helm', [
        'push',
        join(cwd, `app-${version}.tgz`),
        `oci://${host}/charts`,
        '--plain-http',
      ])
    }
  })

  const releasesAt = (tag) => ({
    'apps/releases.yaml': yaml(
      ...['wiki', 'chat'].flatMap((name) => [
        source('OCIRepository', name, {
          url: `oci://${host}/charts/app`,
          insecure: true,
          ref: { tag },
        }),
        helmRelease(`flux-system/${name}`, { chartRef: { kind: 'OCIRepository', name } }),
      ]),
    ),
  })

  it('is routine, and goes by the name of the chart', async () => {
    const repository = await pullRequest(
      { ...fleet(), ...releasesAt('1.0.0') },
      releasesAt('1.1.0'),
    )
    expect((await repository.cli('diff')).stdout).toContain(
      'Routine · app 1.0.0 → 1.1.0 in 2 places.',
    )
  })

  it('does not cover an edit to a chart in this repository', async () => {
    const base = { ...fleet(), ...releasesAt('1.0.0'), ...chart(page('a: old')), ...release() }
    const plan = await (
      await pullRequest(base, { ...releasesAt('1.1.0'), ...chart(page('a: new'), '1.0.1') })
    ).plan()
    expect([plan.verdict, plan.changes.length, plan.warnings]).toEqual(['review', 5, []])
  })
})
