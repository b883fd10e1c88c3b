import { beforeAll, expect, it } from 'vitest'
import { ApiServer, SERVER_TOOLS } from '../support/api-server.ts'
import { changeTo, expectNoTrace, expectPlan, fieldsOf } from '../support/assertions.ts'
import { liveFleet } from '../support/live-fleet.ts'
import {
  configMap,
  declare,
  definition,
  deployment,
  kustomization,
  namespace,
  object,
  policy,
  secret,
  variablesFrom,
} from '../support/manifests.ts'
import { suite } from '../support/suite.ts'

const RBAC = 'rbac.authorization.k8s.io'
const job = (ns, image, restartPolicy = 'Never') =>
  object('batch/v1', 'Job', `${ns}/job`, {
    spec: { template: { spec: { restartPolicy, containers: [{ name: 'main', image }] } } },
  })

suite('a live cluster', SERVER_TOOLS, () => {
  const server = new ApiServer()
  beforeAll(() => server.start())
  const grant = (user, name, ...rules) =>
    server.apply([
      object(`${RBAC}/v1`, 'ClusterRole', name, { rules }),
      object(`${RBAC}/v1`, 'ClusterRoleBinding', name, {
        roleRef: { apiGroup: RBAC, kind: 'ClusterRole', name },
        subjects: [{ kind: 'User', name: user }],
      }),
    ])

  const service = (ns, spec) =>
    object('v1', 'Service', `${ns}/web`, { spec: { ports: [{ port: 80 }], ...spec } })
  const role = (ns, ...verbs) =>
    object(`${RBAC}/v1`, 'ClusterRole', `system:${ns}`, {
      rules: [{ apiGroups: [''], resources: ['pods'], verbs }],
    })
  const limited = (ns, cpu) => deployment(`${ns}/web`, { resources: { limits: { cpu } } })
  it.each([
    [
      'values and keys',
      (ns) => [
        configMap(`${ns}/a`, { a: '1', b: '2' }),
        secret(`${ns}/s`, { a: '1', b: '2' }),
        configMap(`${ns}/same`),
      ],
      (ns) => [
        configMap(`${ns}/a`, { a: '1' }),
        secret(`${ns}/s`, { a: '1' }),
        configMap(`${ns}/same`),
      ],
    ],
    [
      'edits without effect',
      (ns) => [limited(ns, '1000m'), service(ns)],
      (ns) => [limited(ns, '1'), service(ns, { type: 'ClusterIP' }), configMap(`${ns}/new`)],
    ],
    [
      'creations and deletions',
      (ns) => [role(ns, 'get'), service(ns)],
      (ns) => [service(ns, { type: 'NodePort' }), deployment(`${ns}/web`)],
    ],
  ])('names exactly what applying the head for real changes: %s', async (_, base, head) => {
    const { name, plan } = await liveFleet(server, { base, head })
    const planned = await plan()
    const state = (objects) =>
      new Map(
        objects.map(
          ({ kind, metadata: { namespace: ns, name: own, labels }, status: _status, ...rest }) => [
            [kind, ns, own].filter(Boolean).join('/').replaceAll(name, 'ns'),
            JSON.stringify([labels, rest]),
          ],
        ),
      )
    const before = state(await server.reconcile(name, base(name)))
    const after = state(await server.reconcile(name, head(name)))
    const happened = [...new Set([...before.keys(), ...after.keys()])].flatMap((id) =>
      before.get(id) === after.get(id)
        ? []
        : [`${!before.has(id) ? 'created' : after.has(id) ? 'drifted' : 'deleted'} ${id}`],
    )
    expect(happened.length).toBeGreaterThan(0)
    expectPlan(planned, ...happened)
  })

  it('tells each field of this change from existing drift, and reports drift alone under --all', async () => {
    const { name, plan } = await liveFleet(server, {
      base: (ns) => [deployment(`${ns}/web`, {}, { replicas: 2 }), service(ns)],
      head: (ns) => [
        deployment(`${ns}/web`, { image: 'app:2' }, { replicas: 2 }),
        service(ns, { type: 'NodePort' }),
      ],
    })
    await server.apply(
      [object('apps/v1', 'Deployment', `${name}/web`, { spec: { replicas: 5 } })],
      'autoscaler',
    )
    const planned = await plan()
    expect(changeTo(planned, 'Deployment/ns/web').fields.map(({ cause }) => cause)).toEqual([
      'existing-drift',
      'change',
    ])
    expect(new Set(changeTo(planned, 'Service/ns/web').fields.map(({ cause }) => cause))).toEqual(
      new Set(['change']),
    )
    expectPlan(
      await plan('--all', '--base', 'main', '--head', 'main'),
      'drifted Deployment/ns/web (existing drift)',
    )
  })

  it('shows what Flux takes over from kubectl as removed, but not defaults or the fields of other managers', async () => {
    const { name, plan } = await liveFleet(server, {
      base: (ns) => [configMap(`${ns}/a`), deployment(`${ns}/web`)],
      live: (ns) => [configMap(`${ns}/a`)],
    })
    await server.kubectl('create', '--field-manager=kubectl-create', '--filename=-', [
      deployment(`${name}/web`, { env: [{ name: 'DEBUG', value: '1' }] }),
    ])
    await server.reconcile(name, [configMap(`${name}/a`), deployment(`${name}/web`)])
    await server.apply([configMap(`${name}/a`, { injected: 'x' })], 'injector')
    const planned = await plan('--all')
    expectPlan(planned, 'drifted Deployment/ns/web (existing drift)')
    expect(Object.keys(fieldsOf(planned, 'Deployment/ns/web'))).toEqual([
      'spec.template.spec.containers[name=main].env',
    ])
  })

  it('leaves an injected caBundle alone', async () => {
    const hook = (ns, caBundle) =>
      object('admissionregistration.k8s.io/v1', 'ValidatingWebhookConfiguration', ns, {
        webhooks: [
          {
            name: 'a.b.example',
            admissionReviewVersions: ['v1'],
            sideEffects: 'None',
            clientConfig: { url: 'https://127.0.0.1:1/', caBundle },
          },
        ],
      })
    const { name, plan } = await liveFleet(server, {
      base: (ns) => [hook(ns, '')],
      live: (ns) => [hook(ns)],
    })
    await server.apply([hook(name, 'Y2VydA==')], 'injector')
    expectPlan(await plan('--all'))
  })

  it('warns of a field that Flux drops, at its line', async () => {
    const planned = await (
      await liveFleet(server, {
        base: (ns) => [deployment(`${ns}/web`)],
        head: (ns) => [deployment(`${ns}/web`, { imagePulPolicy: 'Always' })],
      })
    ).plan()
    expectPlan(planned, 'warnings: dropped-field')
    expect(planned.warnings[0]).toMatchObject({
      message: expect.stringContaining('containers[name=main].imagePulPolicy'),
      source: { file: 'apps/all.yaml', line: 18 },
    })
  })

  it.each([
    ['without force', {}, 'Never', ['errors: immutable-field', 'created ConfigMap/ns/new']],
    [
      'with force',
      { force: true },
      'Never',
      ['drifted Job/ns/job', 'created ConfigMap/ns/new', 'deleted ConfigMap/ns/old'],
    ],
    [
      'with force, if it is also invalid',
      { force: true },
      'Sometimes',
      ['errors: force-would-delete', 'created ConfigMap/ns/new'],
    ],
  ])('judges an immutable field %s', async (_, spec, restartPolicy, expected) => {
    const { plan } = await liveFleet(server, {
      spec: () => spec,
      base: (ns) => [job(ns, 'a:1'), configMap(`${ns}/old`)],
      head: (ns) => [job(ns, 'a:2', restartPolicy), configMap(`${ns}/new`)],
    })
    const planned = await plan()
    expectPlan(planned, ...expected)
    expect(changeTo(planned, 'ConfigMap/ns/new').blocked).toBe(
      planned.errors.length > 0 || undefined,
    )
    expect(changeTo(planned, 'Job/ns/job')?.risks).toEqual(
      planned.errors.length > 0 ? undefined : ['recreate'],
    )
  })

  it('plans into a Namespace and a kind that another Kustomization brings, and still finds real faults', async () => {
    const fleetWith = (...objects) =>
      liveFleet(server, {
        base: (ns) => [configMap(`${ns}/a`)],
        head: (ns) => [configMap(`${ns}/a`), ...objects],
        headFiles: (_, root) =>
          declare(...root, namespace('fresh'), definition('Berth', 'new.example', {})),
      })
    const brought = [
      'created Namespace/fresh',
      'created CustomResourceDefinition/berths.new.example',
    ]
    expectPlan(
      await (
        await fleetWith(deployment('fresh/web'), object('new.example/v1', 'Berth', 'fresh/b'))
      ).plan(),
      ...brought,
      'created Deployment/fresh/web',
      'created Berth/fresh/b',
      'unchecked: not-validated',
    )
    const faulty = await fleetWith(
      deployment('fresh/web', {}, { replicas: -1 }),
      configMap('nowhere/a'),
      object('apps/v9', 'Deployment', 'fresh/old'),
    )
    expectPlan(
      await faulty.plan(),
      ...brought,
      'errors: dry-run-rejected',
      'errors: missing-namespace',
      'errors: unknown-kind',
    )
  })

  it('takes deletions from the inventory, through a removed Kustomization too', async () => {
    const { name, plan } = await liveFleet(server, {
      base: (ns) => [configMap(`${ns}/a`)],
      live: (ns) => [
        configMap(`${ns}/a`),
        configMap(`${ns}/only-live`),
        configMap(`${ns}/kept`, {}, policy('prune', 'disabled')),
        configMap(`${ns}/gone`),
      ],
      headFiles: (ns) => declare(namespace(ns)),
    })
    await server.kubectl('delete', 'configmap', 'gone', '--namespace', name)
    expectPlan(
      await plan(),
      'deleted Kustomization/flux-system/ns',
      'deleted ConfigMap/ns/a',
      'deleted ConfigMap/ns/only-live',
      'untouched ConfigMap/ns/kept: prune-disabled',
    )
  })

  it('leaves a Kustomization that was suspended in the cluster', async () => {
    const { name, plan } = await liveFleet(server, {
      base: (ns) => [configMap(`${ns}/a`)],
      head: (ns) => [configMap(`${ns}/b`)],
    })
    await server.apply([{ ...kustomization(name), spec: { suspend: true } }], 'flux')
    expectPlan(
      await plan(),
      'untouched ConfigMap/ns/a: suspended',
      'untouched ConfigMap/ns/b: suspended',
      'warnings: suspended-in-cluster',
    )
  })

  it('reads variables only through references that the base has', async () => {
    const { name, plan } = await liveFleet(server, {
      spec: (ns) => variablesFrom('ConfigMap', ns),
      base: (ns) => [configMap(`${ns}/a`)],
      head: (ns) => [configMap(`${ns}/a`, { key: '${ZONE} ${OTHER}' })],
      headFiles: (ns, [own]) =>
        declare(
          own,
          kustomization(ns, {
            path: './apps',
            postBuild: {
              substituteFrom: [ns, `${ns}-other`].map((each) => ({
                kind: 'ConfigMap',
                name: each,
              })),
            },
          }),
        ),
    })
    await server.apply(
      [
        configMap(`flux-system/${name}`, { ZONE: 'north' }),
        configMap(`flux-system/${name}-other`, { OTHER: 'private' }),
      ],
      'someone',
    )
    expect(fieldsOf(await plan(), 'ConfigMap/ns/a')).toEqual({
      'data.key': ['value', 'north ${OTHER}'],
    })
  })

  it('follows a live Secret that overrides a variable of Git, and hides it in list keys, map keys and names', async () => {
    const hosts = (ns, ip, hostnames) =>
      deployment(
        `${ns}/web`,
        {},
        {
          template: {
            metadata: { labels: { app: 'app' } },
            spec: { hostAliases: [{ ip, hostnames }], containers: [{ name: 'a', image: 'a' }] },
          },
        },
      )
    const fleetWith = async (hostnames) => {
      const made = await liveFleet(server, {
        spec: (ns) => ({
          postBuild: {
            substituteFrom: ['ConfigMap', 'Secret'].map((kind) => ({ kind, name: ns })),
          },
        }),
        declared: (ns) => [configMap(`flux-system/${ns}`, { IP: '192.0.2.1' })],
        base: (ns) => [hosts(ns, '${IP}', ['a']), configMap(`${ns}/a`)],
        live: (ns) => [
          hosts(ns, '203.0.113.77', ['a']),
          configMap(`${ns}/a`, { key: 'value', 'k7wq2zpx9m.conf': '' }),
          configMap(`${ns}/old-k7wq2zpx9m`),
        ],
        head: (ns) => [hosts(ns, '${IP}', hostnames), configMap(`${ns}/a`), configMap(`${ns}/new`)],
      })
      await server.apply(
        [secret(`flux-system/${made.name}`, { IP: '203.0.113.77', WORD: 'k7wq2zpx9m' })],
        'someone',
      )
      return made.plan()
    }
    const plans = [await fleetWith(['a']), await fleetWith(7)]
    expectPlan(
      plans[0],
      'created ConfigMap/ns/new',
      'drifted ConfigMap/ns/a (existing drift)',
      'deleted ConfigMap/ns/old-${WORD} (existing drift)',
    )
    expect(plans[1].errors[0].message).toContain('hostAliases[ip=${IP}].hostnames')
    expectNoTrace(JSON.stringify(plans), ['203.0.113.77', 'k7wq2zpx9m'])
  })

  it('compares with a plain read for an identity that may neither dry-run nor read Secrets', async () => {
    await grant(
      'reader',
      'reader',
      { apiGroups: ['apps', 'kustomize.toolkit.fluxcd.io'], resources: ['*'], verbs: ['get'] },
      { apiGroups: [''], resources: ['configmaps'], verbs: ['get'] },
    )
    const objects = (ns, key, hidden = '${V}') => [
      limited(ns, '1000m'),
      configMap(`${ns}/a`, { key, hidden }),
      secret(`${ns}/s`, { key }),
    ]
    const { plan } = await liveFleet(server, {
      spec: () => variablesFrom('Secret', 'unreadable'),
      base: (ns) => [...objects(ns, 'old'), configMap(`${ns}/old`)],
      live: (ns) => [...objects(ns, 'old', 'real'), configMap(`${ns}/old`)],
      head: (ns) => objects(ns, 'new'),
    })
    const planned = await plan('--kubeconfig', server.kubeconfig({ token: 'reader-token' }))
    expectPlan(
      planned,
      'drifted ConfigMap/ns/a',
      'drifted Secret/ns/s',
      'deleted ConfigMap/ns/old',
      'unchecked: not-validated',
      'unchecked: not-validated',
    )
    expect(fieldsOf(planned, 'ConfigMap/ns/a')).toEqual({ 'data.key': ['old', 'new'] })
  })

  it("tries as the Kustomization's service account where it may", async () => {
    const { plan } = await liveFleet(server, {
      spec: () => ({ serviceAccountName: 'powerless' }),
      base: (ns) => [configMap(`${ns}/a`)],
      head: (ns) => [configMap(`${ns}/a`, { key: 'new' })],
    })
    expectPlan(await plan(), 'errors: forbidden')
    await grant('limited', 'limited', {
      apiGroups: ['*'],
      resources: ['*'],
      verbs: ['get', 'create', 'patch'],
    })
    expectPlan(
      await plan('--kubeconfig', server.kubeconfig({ token: 'limited-token' })),
      'drifted ConfigMap/ns/a',
      'unchecked: not-validated',
    )
  })

  it('plans the same from one list as from single reads, and never lists Secrets', async () => {
    const objects = (ns, count, key) =>
      Array.from({ length: count }, (_, index) => [
        configMap(`${ns}/c${index}`, { key: index === 3 ? key : 'same' }),
        secret(`${ns}/s${index}`, { key: 'same' }),
      ]).flat()
    const { name, plan } = await liveFleet(server, {
      base: (ns) => objects(ns, 24, 'old'),
      head: (ns) => objects(ns, 25, 'new'),
    })
    // These sort first, and push half of the planned objects off the list's page.
    await server.apply(Array.from({ length: 38 }, (_, index) => configMap(`${name}/a${index}`)))
    const listed = await plan()
    expectPlan(
      listed,
      'drifted ConfigMap/ns/c3',
      'created ConfigMap/ns/c24',
      'created Secret/ns/s24',
    )
    const lists = server
      .auditLog()
      .filter(({ verb, objectRef }) => verb === 'list' && objectRef.namespace === name)
    expect(lists.map(({ objectRef }) => objectRef.resource)).toEqual(['configmaps'])
    await grant('limited', 'limited', {
      apiGroups: ['*'],
      resources: ['*'],
      verbs: ['get', 'create', 'patch'],
    })
    const single = await plan('--kubeconfig', server.kubeconfig({ token: 'limited-token' }))
    expect(single.changes).toEqual(listed.changes)
  })

  it('has sent nothing but reads and dry-runs in all these tests', () => {
    const writes = server.auditLog().filter(({ verb }) => verb !== 'get' && verb !== 'list')
    expect(writes.length).toBeGreaterThan(20)
    expect(
      writes.filter(
        ({ verb, requestURI }) => verb !== 'patch' || !requestURI.includes('dryRun=All'),
      ),
    ).toEqual([])
  })
})
