import { beforeAll, expect, it } from 'vitest'
import { ApiServer, SERVER_TOOLS } from '../support/api-server.ts'
import { documentedObjects } from '../support/documented.ts'
import { answer, suspend } from '../support/flux-status.ts'
import { liveFleet } from '../support/live-fleet.ts'
import { configMap, helmRelease, kustomization, yaml } from '../support/manifests.ts'
import { eventually } from '../support/programs.ts'
import { suite } from '../support/suite.ts'

const page = (key) => (ns) => [configMap(`${ns}/page`, { key })]
const EDIT = { base: page('old'), head: page('new') }
const summaryOf = ({ warnings, changes }) => [
  ...warnings.map(({ code, kustomization }) => `${code} ${kustomization}`),
  ...changes.map(({ id, blocked }) => `${blocked ? 'blocked' : 'free'} ${id}`),
]

suite('the state of live appliers', SERVER_TOOLS, () => {
  const server = new ApiServer()
  beforeAll(() => server.start())

  it('names a suspension by hand, also in a drift report', async () => {
    const { name, repository, plan } = await liveFleet(server, EDIT)
    await suspend(server, `Kustomization/flux-system/${name}`)
    const found = await plan()
    expect([summaryOf(found), found.untouched]).toMatchObject([
      ['suspended-in-cluster flux-system/ns'],
      [{ id: 'ConfigMap/ns/page', reason: 'suspended' }],
    ])
    const args = ['--all', '--head=main', '--format=markdown', '--kubeconfig', server.kubeconfig()]
    const { stdout } = await repository.cli('diff', ...args)
    expect([stdout.includes('✅'), stdout.includes('suspended in the cluster')]).toEqual([
      false,
      true,
    ])
  })

  it.each([
    ['not-ready', (name, base) => answer(server, name, base, { reason: 'HealthCheckFailed' })],
    ['suspended-in-cluster', (name) => suspend(server, `Kustomization/flux-system/${name}`)],
  ])('marks what an untouched dependency holds up: %s', async (code, trouble) => {
    const { name, repository, plan } = await liveFleet(server, {
      ...EDIT,
      spec: (ns) => ({ dependsOn: [{ name: `${ns}-first` }] }),
      declared: (ns) => [kustomization(`${ns}-first`, { path: './first' })],
      baseFiles: { 'first/none.yaml': '# none\n' },
    })
    expect(summaryOf(await plan())).toEqual(['free ConfigMap/ns/page'])
    await trouble(`${name}-first`, await repository.git('rev-parse', 'main'))
    expect(summaryOf(await plan())).toEqual([
      `${code} flux-system/ns-first`,
      'blocked ConfigMap/ns/page',
    ])
  })

  it('warns of an old revision only where the missing commits concern the applier', async () => {
    const { name, repository, plan } = await liveFleet(server, { base: page('old') })
    await answer(server, name, await repository.git('rev-parse', 'HEAD'))
    const planOn = async (files, key) => {
      const base = await repository.commit(files)
      await repository.commit({ 'apps/all.yaml': yaml(...page(key)(name)) })
      return summaryOf(await plan('--base', base))
    }
    expect(await planOn({ 'README.md': 'Unrelated.' }, 'a')).toEqual(['free ConfigMap/ns/page'])
    expect(await planOn({}, 'b')).toEqual(['behind flux-system/ns', 'blocked ConfigMap/ns/page'])
  })

  it('plans a release as running if its suspension never arrived', async () => {
    const chart = {
      spec: {
        chart: './chart',
        sourceRef: { kind: 'GitRepository', name: 'flux-system', namespace: 'flux-system' },
      },
    }
    const release = (ns, spec) => [helmRelease(`${ns}/web`, { chart, ...spec })]
    const { name, repository, plan } = await liveFleet(server, {
      base: (ns) => release(ns, { suspend: true }),
      live: (ns) => release(ns),
    })
    const chartOf = (version) => ({
      'chart/Chart.yaml': yaml({ apiVersion: 'v2', name: 'web', version }),
      'chart/templates/page.yaml': yaml(configMap(`${name}/page`, { version })),
    })
    const base = await repository.commit(chartOf('1.0.0'))
    await repository.commit(chartOf('1.1.0'))
    const found = await plan('--base', base)
    expect(found.changes).toMatchObject([{ id: 'ConfigMap/ns/page', release: 'ns/web' }])
    expect(found.warnings).toMatchObject([{ code: 'behind', id: 'HelmRelease/ns/web' }])
  })

  it('gets verdicts with the documented dry-run identity, which cannot write', async () => {
    await server.apply(documentedObjects('guide/identities.md'))
    const user = 'system:serviceaccount:flux-system:flux-plan'
    const token = await server.kubectl('create', 'token', 'flux-plan', '--namespace=flux-system')
    const { name, plan } = await liveFleet(server, {
      base: page('old'),
      head: (ns) => [...page('new')(ns), configMap(`${ns}/added`)],
    })
    const write = (...args) => server.kubectl('--as', user, `--namespace=${name}`, ...args)
    let attempt = 0
    await eventually(() =>
      expect(write('create', 'configmap', `probe-${attempt++}`)).rejects.toThrow(
        /only make dry-runs/,
      ),
    )
    await expect(write('label', 'configmap', 'page', 'a=b')).rejects.toThrow(/only make dry-runs/)
    await expect(write('label', 'ks', name, '-n', 'flux-system', 'a=b')).rejects.toThrow(
      /only make dry-runs/,
    )
    await expect(write('delete', 'configmap', 'page')).rejects.toThrow(/forbidden/)
    await expect(write('create', 'token', 'flux-plan', '-n', 'flux-system')).rejects.toThrow(
      /forbidden/,
    )

    const found = await plan('--kubeconfig', server.kubeconfig({ token: token.trim() }))
    expect([summaryOf(found), found.unchecked, found.errors]).toEqual([
      ['free ConfigMap/ns/added', 'free ConfigMap/ns/page'],
      [],
      [],
    ])
  })
})
