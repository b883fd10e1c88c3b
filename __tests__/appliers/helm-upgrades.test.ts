import { isDeepStrictEqual } from 'node:util'
import { beforeAll, expect, it } from 'vitest'
import { ApiServer, SERVER_TOOLS } from '../support/api-server.ts'
import { changeTo, expectNoTrace, expectPlan, fieldsOf } from '../support/assertions.ts'
import { annotated, chart, fleetWith, HERE, page } from '../support/charts.ts'
import { deploymentTemplate, generatedUpgrades } from '../support/generated-charts.ts'
import { liveFleet } from '../support/live-fleet.ts'
import { configMap, definition, helmRelease, object, yaml } from '../support/manifests.ts'
import { execute, newDirectory, writeTree } from '../support/programs.ts'
import { pullRequest } from '../support/repository.ts'
import { suite } from '../support/suite.ts'

const KINDS = 'configmaps,secrets,persistentvolumeclaims,deployments,customresourcedefinitions'

suite('upgrades on a real API server', [...SERVER_TOOLS, 'helm'], () => {
  const server = new ApiServer()
  beforeAll(() => server.start())

  const filesOf = ({ templates, files }, version) => ({ ...chart(templates, version), ...files })

  /** Installs or upgrades with the flags that helm-controller sets. */
  function deploy(namespace, revision, version, ...flags) {
    const cwd = writeTree(newDirectory(), {
      ...filesOf(revision, version),
      values: yaml(revision.values ?? {}),
    })
    const fixed = [
      '--install',
      '--take-ownership',
      '--force-conflicts',
      '--values=values',
      `--namespace=${namespace}`,
    ]
    return execute(
      'helm',
      ['upgrade', 'app', 'chart', ...fixed, '--kubeconfig', server.admin, ...flags],
      { cwd },
    )
  }

  /** What the server holds, without what the plan counts as noise. */
  async function snapshot(namespace) {
    const { items } = JSON.parse(
      await server.kubectl('get', KINDS, `--namespace=${namespace}`, '--output=json'),
    )
    const isOurs = ({ kind, type, metadata, spec }) =>
      !metadata.deletionTimestamp &&
      type !== 'helm.sh/release.v1' &&
      (kind !== 'CustomResourceDefinition' || spec.group === 'upgrades.example')
    return new Map(
      items
        .filter(isOurs)
        .map(({ kind, metadata: { name, namespace, annotations }, data, spec }) => [
          [kind, namespace && 'ns', name].filter(Boolean).join('/'),
          { annotations, data, spec },
        ]),
    )
  }

  function changesBetween(before, after) {
    const actionOf = (id) => (!before.has(id) ? 'created' : after.has(id) ? 'drifted' : 'deleted')
    const ids = [...new Set([...before.keys(), ...after.keys()])]
    return ids
      .filter((id) => !isDeepStrictEqual(before.get(id), after.get(id)))
      .map((id) => `${actionOf(id)} ${id}`)
      .sort()
  }

  const changesIn = (plan) =>
    plan.changes
      .filter(({ release, kind }) => release && kind !== 'HelmRelease')
      .map(({ action, id }) => `${action} ${id}`)
      .sort()

  /**
   * A release that is installed, and a pull request that upgrades it. `running` is what was
   * installed, if not the base.
   */
  async function installed({ base, head, running = base, flags = [] }) {
    const declared =
      ({ values, spec }) =>
      (name) => [helmRelease(`${name}/app`, { chart: { spec: HERE }, values, ...spec })]
    const fleet = await liveFleet(server, { base: declared(base) })
    const { name, repository } = fleet
    await repository.git('checkout', '--quiet', 'main')
    await repository.commit(filesOf(base, '1.0.0'))
    await repository.git('checkout', '--quiet', '-B', 'change')
    await repository.commit({
      ...filesOf(head, head.version ?? '1.1.0'),
      'apps/all.yaml': yaml(...declared(head)(name)),
    })
    expect(await deploy(name, running, '1.0.0', ...flags)).toMatchObject({ status: 0 })
    const inGit = async () =>
      JSON.parse(JSON.stringify(await repository.plan('--target=git')).replaceAll(name, 'ns'))
    return { ...fleet, inGit }
  }

  const berths = yaml(definition('Berth', 'upgrades.example', {}))
  const WRITTEN = {
    'an object that becomes an install hook': {
      base: { templates: page('a: b') },
      head: { templates: page('a: b', 'page', annotated('hook', 'pre-install')) },
    },
    'a keep annotation that arrives too late': {
      base: { templates: page('a: b') + page('a: b', 'gone') },
      head: { templates: page('a: b', 'page', annotated('resource-policy', 'keep')) },
    },
    'a definition that moves to crds/': {
      base: { templates: berths },
      head: { templates: '', files: { 'chart/crds/a.yaml': berths } },
    },
    'preserved values and defaults': {
      base: {
        templates:
          page('a: "{{ .Values.a }}"', 'a') +
          page('b: "{{ .Values.b }}"', 'b') +
          page('c: "{{ .Values.c }}"', 'c'),
        files: { 'chart/values.yaml': 'c: old' },
        values: { a: 'stays', b: 'old' },
        spec: { upgrade: { preserveValues: true } },
      },
      get head() {
        return { ...this.base, files: { 'chart/values.yaml': 'c: new' }, values: { b: 'new' } }
      },
      valuesFlag: '--reuse-values',
    },
  }
  const GENERATED = generatedUpgrades(Number(process.env.FLUX_PLAN_TEST_CHARTS ?? 3), 1)

  it.each([
    ...Object.entries(WRITTEN),
    ...GENERATED.map((each, index) => [`generated chart ${index}`, each]),
  ])('names exactly what changes with %s', async (_, upgrade) => {
    const { name, plan, inGit } = await installed(upgrade)
    const [before, live, git] = [await snapshot(name), await plan(), await inGit()]
    const result = await deploy(name, upgrade.head, '1.1.0', upgrade.valuesFlag ?? '--reset-values')
    expect(result).toMatchObject({ status: 0 })
    const happened = changesBetween(before, await snapshot(name))
    expect(happened).not.toEqual([])
    expect({ git: changesIn(git), live: changesIn(live) }).toEqual({
      git: happened,
      live: happened,
    })
    expect([...git.errors, ...live.errors, ...live.unchecked]).toEqual([])
  })

  it.each([
    ['an immutable field', deploymentTemplate('other'), 'immutable-field', /selector/],
    [
      'an unknown field',
      `${deploymentTemplate('app')}      readOnly: true\n`,
      'dry-run-rejected',
      /readOnly/,
    ],
  ])('foresees that %s fails the upgrade', async (_, templates, code, cause) => {
    const head = { templates, spec: { upgrade: { force: true } } }
    const { name, plan } = await installed({ base: { templates: deploymentTemplate('app') }, head })
    const { errors } = await plan()
    expect(errors).toMatchObject([
      { code, id: 'Deployment/ns/web', message: expect.stringMatching(cause) },
    ])
    expect(errors[0].message).not.toContain('kustomize.toolkit.fluxcd.io')
    expect((await deploy(name, head, '1.1.0')).stderr).toMatch(cause)
  })

  it('shows what piled up while a release was suspended', async () => {
    const templates = `${page('text: {{ .Values.text }}')}{{ if .Values.extra }}\n${page('a: b', 'extra')}{{ end }}`
    const head = { templates, values: { text: 'new' }, version: '1.0.0' }
    const { name, plan } = await installed({
      running: { templates, values: { text: 'earlier-Password-1', extra: true } },
      base: { ...head, spec: { suspend: true } },
      head,
    })
    const [before, live] = [await snapshot(name), await plan()]
    await deploy(name, head, '1.0.0')
    expect(changesIn(live)).toEqual(changesBetween(before, await snapshot(name)))
    expect(changeTo(live, 'ConfigMap/ns/extra').action).toBe('deleted')
    expect(live.warnings).toMatchObject([{ code: 'resumed' }])
    expectNoTrace(JSON.stringify(live), ['earlier-Password-1'])
  })

  it('takes the installed manifest for the base where a chart was edited and never deployed', async () => {
    const base = { templates: page('a: new') }
    const running = { templates: page('a: old') + page('a: b', 'dropped') }
    const { name, plan } = await installed({ running, base, head: base })
    const [before, live] = [await snapshot(name), await plan()]
    await deploy(name, base, '1.1.0')
    expect(changesIn(live)).toEqual(changesBetween(before, await snapshot(name)))
    expect(changesIn(live)).toEqual(['deleted ConfigMap/ns/dropped', 'drifted ConfigMap/ns/page'])
  })

  it('shows what an upgrade reverts and brings back, as drift that was there before', async () => {
    const base = {
      templates: page('a: b', 'edited') + page('a: b', 'removed') + page('a: b', 'same'),
    }
    const { name, plan } = await installed({ base, head: base })
    await server.apply([configMap(`${name}/edited`, { a: 'by hand' })], 'kubectl-edit')
    await server.kubectl('delete', 'configmap', 'removed', `--namespace=${name}`)
    const [before, live] = [await snapshot(name), await plan()]
    await deploy(name, base, '1.1.0')
    expect(changesIn(live)).toEqual(changesBetween(before, await snapshot(name)))
    expect(live.changes.map(({ cause }) => cause)).toEqual(['existing-drift', 'existing-drift'])
  })

  it('shows the edits that drift detection reverts once it is on', async () => {
    const base = {
      templates: page('a: b', 'edited') + page('a: b', 'exempt') + page('a: b', 'same'),
    }
    const driftDetection = {
      mode: 'enabled',
      ignore: [{ paths: ['/data'], target: { name: 'exempt' } }],
    }
    const { name, plan } = await installed({
      base,
      head: { ...base, version: '1.0.0', spec: { driftDetection } },
    })
    await server.apply(
      ['edited', 'exempt'].map((each) => configMap(`${name}/${each}`, { a: 'by hand' })),
      'kubectl-edit',
    )
    const live = await plan()
    expect(changesIn(live)).toEqual(['drifted ConfigMap/ns/edited'])
    expect(fieldsOf(live, 'ConfigMap/ns/edited')).toEqual({ 'data.a': ['***', '***'] })
  })

  it('only warns of an unknown field in a release that was installed by client-side apply', async () => {
    const head = { templates: `${deploymentTemplate('app')}      readOnly: true\n` }
    const base = { templates: deploymentTemplate('app') }
    const { name, plan } = await installed({
      base,
      head,
      flags: ['--server-side=false', '--force-conflicts=false'],
    })
    expectPlan(await plan(), 'drifted Deployment/ns/web', 'warnings: dropped-field')
    expect(await deploy(name, head, '1.1.0', '--force-conflicts=false')).toMatchObject({
      status: 0,
    })
  })

  const withContainer = (line) => ({ templates: `${deploymentTemplate('app')}          ${line}\n` })
  const OTHER_PROBE = [
    'livenessProbe: {httpGet: {port: 80}}',
    'livenessProbe: {tcpSocket: {port: 80}}',
  ]
  const REPEATED = ['b', 'c'].map(
    (value) => `env: [{name: A, value: a}, {name: A, value: ${value}}]`,
  )

  it.each([
    ['another kind of probe', OTHER_PROBE],
    ['a repeated variable', REPEATED],
  ])('takes %s where a client-side apply does', async (_, lines) => {
    const [base, head] = lines.map(withContainer)
    const { name, plan } = await installed({
      base,
      head,
      flags: ['--server-side=false', '--force-conflicts=false'],
    })
    expectPlan(await plan(), 'drifted Deployment/ns/web')
    expect(await deploy(name, head, '1.1.0', '--force-conflicts=false')).toMatchObject({
      status: 0,
    })
  })

  it('lets a release remove its own fields in the sandbox', async () => {
    const [base, head] = OTHER_PROBE.map(withContainer)
    const repository = await pullRequest(fleetWith(base.templates), chart(head.templates, '1.1.0'))
    expectPlan(await repository.plan('--target=sandbox'), 'drifted Deployment/shop/web')
  })

  it('sees no change in a default that the chart spells out', async () => {
    const base = { templates: deploymentTemplate('app') }
    const { plan } = await installed({ base, head: withContainer('imagePullPolicy: IfNotPresent') })
    expect((await plan()).changes.flatMap(({ risks }) => risks)).toEqual([])
  })

  it('foresees that a definition and an object of its kind cannot arrive in one manifest', async () => {
    const templates = yaml(
      definition('Quay', 'quays.example', {}),
      object('quays.example/v1', 'Quay', 'one'),
    )
    const { name, plan, inGit } = await installed({
      base: { templates: page('a: b') },
      head: { templates },
    })
    expect((await plan()).errors).toMatchObject([{ code: 'deadlock', id: 'Quay/ns/one' }])
    expect((await inGit()).warnings).toMatchObject([{ code: 'deadlock' }])
    expect((await deploy(name, { templates }, '1.1.0')).stderr).toContain(
      'ensure CRDs are installed first',
    )
  })

  it('says so where the installed release may not be read', async () => {
    const { plan } = await installed({
      base: { templates: page('a: b') },
      head: { templates: page('a: c') },
    })
    const rules = [
      {
        apiGroups: ['*'],
        resources: ['configmaps', 'namespaces', 'helmreleases', 'kustomizations'],
        verbs: ['*'],
      },
    ]
    await server.apply([
      object('rbac.authorization.k8s.io/v1', 'ClusterRole', 'no-secrets', { rules }),
    ])
    await server.kubectl(
      'create',
      'clusterrolebinding',
      'limited',
      '--clusterrole=no-secrets',
      '--user=limited',
    )
    const live = await plan('--kubeconfig', server.kubeconfig({ token: 'limited-token' }))
    expectPlan(live, 'drifted ConfigMap/ns/page', 'unchecked: not-validated')
    expect(live.unchecked[0].message).toContain('installed release may not be read')
  })
})
