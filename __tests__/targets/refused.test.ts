import { beforeAll, expect, it } from 'vitest'
import { ApiServer, SERVER_TOOLS } from '../support/api-server.ts'
import { changeTo, expectPlan } from '../support/assertions.ts'
import { liveFleet } from '../support/live-fleet.ts'
import { configMap, declare, definition, deployment, object } from '../support/manifests.ts'
import { suite } from '../support/suite.ts'

const RBAC = 'rbac.authorization.k8s.io'
const role = (name, resources, verbs) =>
  object(`${RBAC}/v1`, 'Role', name, { rules: [{ apiGroups: ['', RBAC], resources, verbs }] })
const binding = (name, account) =>
  object(`${RBAC}/v1`, 'RoleBinding', name, {
    roleRef: { apiGroup: RBAC, kind: 'Role', name: name.split('/')[1] },
    subjects: [{ kind: 'ServiceAccount', name: account, namespace: 'flux-system' }],
  })

suite('what a live cluster refuses', SERVER_TOOLS, () => {
  const server = new ApiServer()
  beforeAll(() => server.start())
  const WRITES = ['get', 'create', 'patch']
  const asTenant = (verbs) => ({
    spec: (ns) => ({ serviceAccountName: ns }),
    declared: (ns) => [
      role(`${ns}/tenant`, ['configmaps', 'roles', 'rolebindings'], verbs),
      binding(`${ns}/tenant`, ns),
    ],
  })
  const a = (ns, key = 'old') => configMap(`${ns}/a`, { key })

  it('includes a deletion that the service account may not make, unless the change grants it', async () => {
    const removal = {
      ...asTenant(WRITES),
      base: (ns) => [a(ns), configMap(`${ns}/b`)],
      head: (ns) => [a(ns)],
    }
    expectPlan(await (await liveFleet(server, removal)).plan(), 'errors: deletion-refused')

    const headFiles = (ns, root) =>
      declare(...root.slice(0, 2), ...asTenant([...WRITES, 'delete']).declared(ns))
    const granted = await liveFleet(server, { ...removal, headFiles })
    expectPlan(await granted.plan(), 'deleted ConfigMap/ns/b', 'drifted Role/ns/tenant')
  })

  it('includes a binding beside its new Role, for an account that may not bind', async () => {
    const head = (ns) => [
      a(ns),
      role(`${ns}/reader`, ['configmaps'], ['get']),
      binding(`${ns}/reader`, 'other'),
    ]
    const tenant = await liveFleet(server, { ...asTenant(WRITES), base: (ns) => [a(ns)], head })
    const plan = await tenant.plan()
    expect(plan.errors.map(({ id }) => id)).toEqual(['RoleBinding/ns/reader'])
    expect(changeTo(plan, 'Role/ns/reader').blocked).toBe(true)

    const admin = await liveFleet(server, { base: (ns) => [a(ns)], head })
    expectPlan(await admin.plan(), 'created Role/ns/reader', 'created RoleBinding/ns/reader')
  })

  it('leaves an object deleted that force removes beside a refused one', async () => {
    const selecting = (ns, app) =>
      deployment(
        `${ns}/web`,
        {},
        {
          selector: { matchLabels: { app } },
          template: {
            metadata: { labels: { app } },
            spec: { containers: [{ name: 'main', image: 'app:1' }] },
          },
        },
      )
    const { plan } = await liveFleet(server, {
      spec: () => ({ force: true }),
      base: (ns) => [selecting(ns, 'one')],
      head: (ns) => [selecting(ns, 'two'), configMap(`${ns}/bad`, { 'not a key': 'x' })],
    })
    expectPlan(await plan(), 'deleted Deployment/ns/web', 'errors: dry-run-rejected')
  })

  it('lets force recreate a definition that drops its stored version, without its objects', async () => {
    const defined = (version) => {
      const lamps = definition('Lamp', 'light.example.com', {})
      lamps.spec.versions[0].name = version
      return lamps
    }
    const lamp = (ns, version) => object(`light.example.com/${version}`, 'Lamp', `${ns}/desk`)
    const { plan } = await liveFleet(server, {
      spec: () => ({ force: true }),
      base: (ns) => [defined('v1'), lamp(ns, 'v1')],
      head: (ns) => [defined('v2'), lamp(ns, 'v2')],
    })
    for (const { changes, errors } of [await plan(), await plan('--target', 'git')]) {
      expect(errors).toEqual([])
      expect(changes.map(({ risks }) => risks)).toEqual([['data-loss', 'recreate'], ['recreate']])
    }
  })

  it('includes an edit beside an ignored field that Git drops', async () => {
    const ignoring = {
      spec: () => ({ ignore: [{ paths: ['/spec/replicas'] }] }),
      base: (ns) => [deployment(`${ns}/web`, {}, { replicas: 3 })],
    }
    const dropped = await liveFleet(server, {
      ...ignoring,
      head: (ns) => [deployment(`${ns}/web`, { image: 'app:2' })],
    })
    expectPlan(await dropped.plan(), 'errors: ignored-field-dropped')
    expectPlan(
      await dropped.plan('--target', 'git'),
      'drifted Deployment/ns/web',
      'warnings: ignored-field-dropped',
    )
  })
})
