import { beforeAll, it } from 'vitest'
import { ApiServer, SERVER_TOOLS } from '../support/api-server.ts'
import { expectFindings } from '../support/findings.ts'
import { liveFleet } from '../support/live-fleet.ts'
import {
  configMap,
  deployment,
  kustomization,
  secret,
  variablesFrom,
} from '../support/manifests.ts'
import { suite } from '../support/suite.ts'

suite('checks on a live cluster', SERVER_TOOLS, () => {
  const server = new ApiServer()
  beforeAll(() => server.start())

  it('asks the cluster before it reports an absence', async () => {
    const note = (namespace) => configMap(`${namespace}/note`)
    const envFrom = ['by-hand', 'absent'].map((name) => ({ secretRef: { name } }))
    const dependsOn = [{ name: 'by-hand' }, { name: 'absent' }]
    const child = kustomization('child', {
      path: './child',
      dependsOn,
      ...variablesFrom('Secret', 'unset'),
    })
    const { name, plan } = await liveFleet(server, {
      base: (namespace) => [note(namespace)],
      head: (namespace) => [note(namespace), deployment(`${namespace}/web`, { envFrom }), child],
      headFiles: () => ({ 'child/none.yaml': '# none\n' }),
    })
    await server.apply([secret(`${name}/by-hand`, {}), kustomization('by-hand')], 'person')
    const found = await plan()
    expectFindings(
      found,
      'unknown-reference',
      /^errors .*dependsOn names Kustomization\/flux-system\/absent, which neither Git nor the cluster has/,
      /^errors .*substituteFrom names Secret\/flux-system\/unset/,
    )
    expectFindings(
      { ...found, errors: [] },
      'dangling-reference',
      /Secret\/ns\/absent, which neither Git nor the cluster has/,
    )
  })
})
