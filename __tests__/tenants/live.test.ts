import { beforeAll, expect, it } from 'vitest'
import { FORMATS, renderPlan } from '../../src/report/formats.ts'
import { ApiServer, SERVER_TOOLS } from '../support/api-server.ts'
import { changeTo, expectNoTrace, expectPlan, fieldsOf } from '../support/assertions.ts'
import { chart } from '../support/findings.ts'
import {
  configMap,
  helmRelease,
  kustomization,
  namespace,
  object,
  secret,
  variablesFrom,
  yaml,
} from '../support/manifests.ts'
import { suite } from '../support/suite.ts'
import {
  changeIn,
  claim,
  clusterOf,
  plan,
  planThrough,
  TENANT_URL,
  tenantChange,
  tenantKustomization,
  tenantSource,
  tides,
} from '../support/tenants.ts'

const GROUP = 'kustomize.toolkit.fluxcd.io'
const RBAC = 'rbac.authorization.k8s.io'
const SECRETS = ['Zk93-hQ7p-inline', 'Zk93-mT4x-config', 'Zk93-wB2r-patch', 'Zk93-vL8n-values']

const ownedBy = (name, space) => ({
  metadata: { labels: { [`${GROUP}/name`]: name, [`${GROUP}/namespace`]: space } },
})
const OF_FLEET = ownedBy('tenants', 'flux-system')
const OF_TENANT = ownedBy('harbor', 'wharf')
const FILES = { ...tides({ high: 'dawn' }), 'deploy/claim.yaml': yaml(claim('logbook')) }
const DELETION = 'deleted PersistentVolumeClaim/wharf/logbook'

const allReports = async (result) =>
  (await Promise.all(FORMATS.map((format) => renderPlan(result, format, false)))).join('\n')

suite("a tenant's live cluster", ['helm', ...SERVER_TOOLS], () => {
  const server = new ApiServer()
  const asAdmin = () => `--kubeconfig=${server.kubeconfig()}`
  const asTenant = () => `--kubeconfig=${server.kubeconfig({ token: server.tenantToken })}`
  const removal = () => tenantChange(FILES, { 'deploy/claim.yaml': null })
  const setSpec = (spec) => server.apply([tenantKustomization(spec, OF_FLEET)])
  const setStatus = (status, resource = 'kustomizations') =>
    server.kubectl(
      ...['patch', resource, 'harbor', '--namespace=wharf'],
      ...['--subresource=status', '--type=merge', `--patch=${JSON.stringify({ status })}`],
    )

  beforeAll(async () => {
    await server.start()
    const account = { kind: 'ServiceAccount', name: 'plan', namespace: 'wharf' }
    await server.apply([
      namespace('wharf'),
      kustomization('tenants'),
      tenantSource({}, 'GitRepository', OF_FLEET),
      tenantKustomization({}, OF_FLEET),
      configMap('wharf/tides', { high: 'dawn' }, OF_TENANT),
      {
        ...claim('logbook'),
        metadata: { name: 'logbook', namespace: 'wharf', ...OF_TENANT.metadata },
      },
      object('v1', 'ServiceAccount', 'wharf/plan'),
      object(`${RBAC}/v1`, 'RoleBinding', 'wharf/plan', {
        roleRef: { apiGroup: RBAC, kind: 'ClusterRole', name: 'cluster-admin' },
        subjects: [account],
      }),
    ])
    const entries = ['wharf_tides__ConfigMap', 'wharf_logbook__PersistentVolumeClaim']
    await setStatus({ inventory: { entries: entries.map((id) => ({ id, v: 'v1' })) } })
    server.tenantToken = (await server.kubectl('create', 'token', 'plan', '-n', 'wharf')).trim()
  })

  it("is planned by an identity that may read only the tenant's namespace", async () => {
    const result = await plan(await removal(), asTenant())
    expectPlan(result, DELETION)
    expect(result.clusters).toMatchObject([{ path: 'deploy', follows: 'branch main' }])
    expect(result.changes[0].appliedBy).toEqual(['Kustomization/wharf/harbor'])
  })

  it('is matched with the only cluster of a fleet by that identity, and else by name', async () => {
    const tenant = await removal()
    const alone = await planThrough(clusterOf('prod'), tenant, asTenant())
    expectPlan(alone, DELETION)
    expect(alone.clusters[0].target).toBe('cluster')
    const two = { ...clusterOf('prod'), ...clusterOf('staging') }
    const named = await planThrough(two, tenant, asTenant(), '--context=clusters/prod=test')
    expectPlan(named, DELETION, DELETION, 'unchecked: cluster-unmatched')
  })

  it('is incomplete if the identity sees no applier', async () => {
    const files = { ...FILES, 'deploy/kustomization.yaml': 'resources: [tides.yaml]\n' }
    const stranger = `--kubeconfig=${server.kubeconfig({ token: 'limited-token' })}`
    const result = await plan(await tenantChange(files), stranger)
    expect(result.unchecked.map(({ code }) => code)).toContain('fleet-unknown')
  })

  it('leaves an overlay that it does not apply to be compared through Git', async () => {
    const overlay = (high) => ({
      'elsewhere/kustomization.yaml': 'resources: [tides.yaml]\n',
      'elsewhere/tides.yaml': yaml(configMap('quay/tides', { high })),
    })
    const tenant = await tenantChange({ ...FILES, ...overlay('dawn') }, overlay('dusk'))
    const result = await plan(tenant, asAdmin())
    expectPlan(result, 'drifted ConfigMap/quay/tides', 'unchecked: cluster-unmatched')
  })

  it('names an artifact that is made from the repository, and plans it once it is mapped', async () => {
    const origin = `${TENANT_URL}-published`
    await server.apply([
      tenantSource({ url: 'oci://registry.example.invalid/harbor', ref: {} }, 'OCIRepository'),
    ])
    const artifact = {
      ...{ path: 'a', url: 'a', revision: 'a', digest: `sha256:${'0'.repeat(64)}` },
      lastUpdateTime: '2026-01-01T00:00:00Z',
      metadata: { 'org.opencontainers.image.source': origin },
    }
    await setStatus({ artifact }, 'ocirepositories')
    await setSpec({ path: './', sourceRef: { kind: 'OCIRepository', name: 'harbor' } })
    const listing = (...files) => ({ 'deploy/kustomization.yaml': yaml({ resources: files }) })
    const tenant = await changeIn(
      origin,
      { ...FILES, ...listing('tides.yaml', 'claim.yaml') },
      listing('tides.yaml'),
    )
    const { unchecked } = await plan(tenant, asAdmin())
    expect(unchecked[0].message).toContain('--source OCIRepository/wharf/harbor=DIR')
    expectPlan(
      await plan(tenant, asAdmin(), '--source=OCIRepository/wharf/harbor=deploy'),
      DELETION,
    )
    await setSpec({})
  })

  it('is known by the commit that it applied, where its source cannot be read', async () => {
    const tenant = await removal()
    await setSpec({
      sourceRef: { kind: 'GitRepository', name: 'shared', namespace: 'flux-system' },
    })
    await setStatus({ lastAppliedRevision: `main@sha1:${await tenant.git('rev-parse', 'main')}` })
    expectPlan(await plan(tenant, asTenant()), DELETION)
    await setSpec({})
  })

  it("takes a child's spec from the repository, and not from the cluster", async () => {
    const child = (spec, rest) => ({
      ...tenantKustomization({ path: './jobs', ...spec }),
      metadata: { name: 'jobs', namespace: 'wharf', ...rest?.metadata },
    })
    await server.apply([child({}, OF_TENANT)])
    const jobs = { 'jobs/job.yaml': yaml(configMap('job')) }
    const tenant = await tenantChange(
      { ...FILES, ...jobs, 'deploy/jobs.yaml': yaml(child({})) },
      { 'deploy/jobs.yaml': yaml(child({ namePrefix: 'new-' })) },
    )
    const result = await plan(tenant, asAdmin())
    expect(changeTo(result, 'ConfigMap/wharf/new-job').action).toBe('created')
    await server.kubectl('delete', `kustomizations.${GROUP}`, 'jobs', '--namespace=wharf')
  })

  it("shows the fleet's variables and patches only if no secret can be in them", async () => {
    const [inline, config, patched] = SECRETS
    const patch = yaml(configMap('any', { extra: patched }))
    await server.apply([configMap('wharf/settings', { DOMAIN: config }, OF_FLEET)])
    await setSpec({
      patches: [{ target: { name: 'fresh' }, patch }],
      postBuild: {
        ...variablesFrom('ConfigMap', 'settings').postBuild,
        substitute: { ZONE: inline },
      },
    })
    const fresh = {
      'deploy/fresh.yaml': yaml(configMap('fresh', { a: '${ZONE}', b: '${DOMAIN}' })),
    }
    const tenant = await tenantChange(FILES, fresh)
    const dataFor = async (identity) => {
      const result = await plan(tenant, identity)
      expectPlan(result, 'created ConfigMap/wharf/fresh')
      return { data: result.changes[0].manifest.data, reports: await allReports(result) }
    }
    expect((await dataFor(asAdmin())).data).toEqual({ a: inline, b: config, extra: patched })

    const masked = [await dataFor(asTenant())]
    await server.apply([
      kustomization('tenants', variablesFrom('Secret', 'vault')),
      secret('flux-system/vault', {}),
    ])
    masked.push(await dataFor(asAdmin()))
    for (const { data, reports } of masked) {
      expect(data).toEqual({ a: '${ZONE}', b: '${DOMAIN}', extra: '***' })
      expectNoTrace(reports, SECRETS)
    }
    await setSpec({})
  })

  it("plans a repository that holds only a chart, with the live release's values masked", async () => {
    const url = `${TENANT_URL}-chart`
    const sourceRef = { kind: 'GitRepository', name: 'chart' }
    const release = helmRelease('wharf/till', {
      chart: { spec: { chart: './charts/till', reconcileStrategy: 'Revision', sourceRef } },
      values: { password: SECRETS[3] },
    })
    await server.apply([
      { ...tenantSource({ url }), metadata: { name: 'chart', namespace: 'wharf' } },
      { ...release, metadata: { ...release.metadata, ...OF_FLEET.metadata } },
    ])
    await server.apply([configMap('wharf/till', { a: '1' })], 'helm-controller')
    const till = (data) => chart('till', { 'till.yaml': configMap('wharf/till', data) })
    const tenant = await changeIn(
      url,
      till({ a: '1' }),
      till({ a: '2', b: '{{ .Values.password }}' }),
    )
    const result = await plan(tenant, asTenant())
    expect(fieldsOf(result, 'ConfigMap/wharf/till')).toMatchObject({
      'data.a': ['1', '2'],
      'data.b': [undefined, '***'],
    })
    expectNoTrace(await allReports(result), SECRETS)
  })
})
