import { expect, it } from 'vitest'
import { changeTo, expectPlan, fieldsOf } from '../support/assertions.ts'
import {
  annotated,
  chart,
  claim,
  fleetWith,
  HERE,
  page,
  RELEASE,
  release,
  template,
} from '../support/charts.ts'
import { deploymentTemplate } from '../support/generated-charts.ts'
import {
  configMap,
  DECRYPTS,
  declare,
  definition,
  deployment,
  helmRelease,
  kustomization,
  object,
  secret,
  yaml,
} from '../support/manifests.ts'
import { planOf, pullRequest } from '../support/repository.ts'
import { encryptData, SOPS_TOOLS } from '../support/sops.ts'
import { suite } from '../support/suite.ts'

const TEXT = page('text: {{ .Values.text | quote }}')
const PAGE = 'drifted ConfigMap/shop/page'
const hook = (name, events) =>
  page('text: {{ .Values.text | quote }}', name, annotated('hook', events))
const berths = (properties = {}) => yaml(definition('Berth', 'acme.example', properties))
const BERTHS = 'CustomResourceDefinition/berths.acme.example'

suite('what helm-controller does', ['kustomize', 'helm'], () => {
  it('reinstalls when the name of the chart changes, unless told to update in place', async () => {
    const renamed = { 'chart/Chart.yaml': 'apiVersion: v2\nname: other\nversion: 1.0.0\n' }
    const plan = await planOf(fleetWith(claim('data')), renamed)
    expectPlan(plan, 'drifted PersistentVolumeClaim/shop/data', 'warnings: helm-uninstall')
    expect(plan.changes[0].risks).toEqual(['data-loss', 'recreate'])
    const inPlace = { upgrade: { chartNameChangeStrategy: 'InPlaceUpdate' } }
    expectPlan(await planOf(fleetWith(claim('data'), inPlace), renamed))
    const tooLate = await planOf(fleetWith(claim('data')), { ...renamed, ...release(inPlace) })
    expectPlan(
      tooLate,
      RELEASE,
      'drifted PersistentVolumeClaim/shop/data',
      'warnings: helm-uninstall',
    )
  })

  it.each([
    ['by default', {}, `drifted ${BERTHS}`],
    ['not with Skip', { upgrade: { crds: 'Skip' } }, `untouched ${BERTHS}: helm-crd-policy`],
    [
      'not by client-side apply',
      { install: { serverSideApply: false } },
      `untouched ${BERTHS}: helm-crd-policy`,
    ],
  ])('updates crds/ on an upgrade %s', async (_, spec, expected) => {
    const plan = await planOf(
      { ...fleetWith(TEXT, spec), 'chart/crds/a.yaml': berths() },
      { ...chart(TEXT, '1.1.0'), 'chart/crds/a.yaml': berths({ size: { type: 'integer' } }) },
    )
    expectPlan(plan, expected)
  })

  it.each([
    ['deletes', {}, [`deleted ${BERTHS}`, 'warnings: object-moved']],
    [
      'spares by client-side apply',
      { install: { serverSideApply: false } },
      [`untouched ${BERTHS}: helm-crd-policy`],
    ],
  ])(
    '%s a kept definition that moves to crds/ without its annotation',
    async (_, spec, expected) => {
      const metadata = {
        name: 'berths.acme.example',
        annotations: { 'helm.sh/resource-policy': 'keep' },
      }
      const kept = yaml({ ...definition('Berth', 'acme.example', {}), metadata })
      expectPlan(
        await planOf(fleetWith(kept, spec), {
          ...chart('', '1.1.0'),
          'chart/crds/a.yaml': berths(),
        }),
        ...expected,
      )
    },
  )

  it('says that an object which only an install renders may be deleted', async () => {
    const base = fleetWith(`${TEXT}{{ if .Release.IsInstall }}\n${claim('data')}{{ end }}`)
    const plan = await planOf(base, release({ values: { text: 'new' } }))
    expectPlan(plan, RELEASE, PAGE, 'unchecked: not-validated')
    expect(plan.unchecked[0].id).toBe('PersistentVolumeClaim/shop/data')
  })

  it('lists the hooks that run, and an unchanged one only if that loses data', async () => {
    const templates = [
      hook('first', 'pre-install'),
      hook('each', 'pre-install, post-upgrade'),
      hook('last', 'pre-delete'),
      page('a: b', 'same', annotated('hook', 'pre-upgrade')),
      claim('cache', annotated('hook', 'pre-install,pre-upgrade')),
    ].join('')
    const base = { ...fleetWith(templates), 'apps/other.yaml': '# none' }
    const upgraded = await planOf(base, release({ values: { text: 'new' } }))
    expectPlan(
      upgraded,
      RELEASE,
      'drifted ConfigMap/shop/each',
      'drifted PersistentVolumeClaim/shop/cache',
    )
    expect(changeTo(upgraded, 'PersistentVolumeClaim/shop/cache').risks).toEqual([
      'data-loss',
      'recreate',
    ])
    expectPlan(await planOf(base, release({ interval: '5m' })), RELEASE)
    expectPlan(
      await planOf(base, release({ values: { text: 'new' }, upgrade: { disableHooks: true } })),
      RELEASE,
    )
    const removed = await planOf(base, { 'apps/app.yaml': null })
    expect(removed.changes.map(({ action, id }) => `${action} ${id}`).sort()).toEqual([
      'created ConfigMap/shop/last',
      'deleted HelmRelease/shop/app',
    ])
  })

  it('spares any resource policy on an uninstall, and only keep on an upgrade', async () => {
    const base = {
      ...fleetWith(claim('data', annotated('resource-policy', 'Keep'))),
      'apps/other.yaml': '# none',
    }
    expectPlan(await planOf(base, chart('', '1.1.0')), 'deleted PersistentVolumeClaim/shop/data')
    expectPlan(
      await planOf(base, { 'apps/app.yaml': null }),
      'deleted HelmRelease/shop/app',
      'untouched PersistentVolumeClaim/shop/data: helm-keep',
    )
  })

  it('shows a chart-version label where it has an effect', async () => {
    const labels = { chart: 'app-{{ .Chart.Version }}' }
    const job = object('batch/v1', 'Job', 'once', {
      metadata: { labels },
      spec: { template: { metadata: { labels } } },
    })
    const web = deployment('web', {}, {}, { metadata: { labels } })
    const plan = await planOf(fleetWith(yaml(job, web)), chart(yaml(job, web), '1.1.0'))
    expectPlan(plan, 'drifted Job/shop/once', 'warnings: likely-immutable')
    expect(Object.keys(fieldsOf(plan, 'Job/shop/once'))).toEqual([
      'spec.template.metadata.labels.chart',
    ])
  })

  it('names the objects whose random values an upgrade rewrites, unless the chart looks the old ones up', async () => {
    const password = (name, value) => template('Secret', name, `stringData: {a: {{ ${value} }} }`)
    const plan = await planOf(
      {
        ...fleetWith(TEXT + password('fresh', 'randAlphaNum 9')),
        'chart/templates/kept.yaml': password('kept', 'include "old" . | default (randAlphaNum 9)'),
        'chart/templates/_old.tpl':
          '{{ define "old" }}{{ (lookup "v1" "Secret" "shop" "kept").type | default "" }}{{ end }}',
      },
      release({ values: { text: 'new' } }),
    )
    expectPlan(plan, RELEASE, PAGE, 'warnings: random-values')
    expect(plan.warnings[0].id).toBe('Secret/shop/fresh')
  })

  it('warns when drift detection is switched on', async () => {
    const plan = await planOf(fleetWith(TEXT), release({ driftDetection: { mode: 'enabled' } }))
    expectPlan(plan, RELEASE, 'warnings: resumed')
  })

  it('finds the release in another Kustomization that renders the same object', async () => {
    const second = { 'other/a.yaml': yaml(helmRelease('shop/second', { chart: { spec: HERE } })) }
    const plan = await planOf(
      {
        ...fleetWith(TEXT),
        ...declare(kustomization('apps'), kustomization('other')),
        'other/a.yaml': '# none',
      },
      second,
    )
    expectPlan(plan, 'created HelmRelease/shop/second', PAGE, 'warnings: double-owner')
  })

  it('fails a second release that may not take the object over', async () => {
    const second = helmRelease('shop/second', {
      chart: { spec: HERE },
      install: { disableTakeOwnership: true },
    })
    const plan = await planOf(fleetWith(TEXT), { 'apps/second.yaml': yaml(second) })
    expectPlan(plan, 'created HelmRelease/shop/second', 'errors: helm-failed')
  })
})

suite('the APIs that a chart asks about', ['kustomize', 'helm'], () => {
  const berth = yaml(object('acme.example/v1', 'Berth', 'own'))
  const asking = `${TEXT}{{ if and .Values.berth (.Capabilities.APIVersions.Has "acme.example/v1") }}\n---\n${berth}{{ end }}`
  const base = {
    ...fleetWith(asking),
    ...declare(kustomization('apps'), kustomization('other')),
    'other/a.yaml': '# none',
  }
  const switchedOn = release({ values: { berth: true } })
  const CREATED = 'created Berth/shop/own'
  const supplier = {
    'other/a.yaml': yaml(
      helmRelease('infra/operator', { chart: { spec: { ...HERE, chart: './operator' } } }),
    ),
    'operator/Chart.yaml': 'apiVersion: v2\nname: operator\nversion: 1.0.0\n',
    'operator/crds/a.yaml': berths(),
  }

  it.each([
    ['a definition in Git', { 'other/a.yaml': berths() }],
    [
      'an object of that group in Git',
      { 'other/a.yaml': yaml(object('acme.example/v1', 'Buoy', 'shop/a')) },
    ],
    ['another chart', supplier],
  ])('are known from %s', async (_, files) => {
    expectPlan(await planOf({ ...base, ...files }, switchedOn), RELEASE, CREATED)
  })

  it('are unchecked where the answer alters the change, whatever lies in files that the cluster does not apply', async () => {
    const repository = await pullRequest({ ...base, 'unused/a.yaml': berths() }, switchedOn)
    const plan = await repository.plan()
    expectPlan(plan, RELEASE, 'unchecked: unknown-api')
    expect(plan.unchecked[0].message).toContain('acme.example/v1')
    expectPlan(await repository.plan('--api-versions', 'acme.example/v1'), RELEASE, CREATED)
  })

  it('do not matter where the change is the same under either answer', async () => {
    const plan = await planOf(
      { ...base, ...switchedOn },
      release({ values: { berth: true, text: 'new' } }),
    )
    expectPlan(plan, RELEASE, PAGE)
  })

  it('are those of each revision', async () => {
    const plan = await planOf(
      { ...base, ...switchedOn },
      { 'other/a.yaml': berths(), ...release({ values: { berth: true, text: 'new' } }) },
    )
    expectPlan(plan, RELEASE, PAGE, CREATED, `created ${BERTHS}`)
  })

  it('settle where a chart brings a definition only while its API is absent', async () => {
    const guarded = `${TEXT}{{ if not (.Capabilities.APIVersions.Has "acme.example/v1") }}\n---\n${berths()}{{ end }}`
    expectPlan(
      await planOf(fleetWith(guarded), release({ values: { text: 'new' } })),
      RELEASE,
      PAGE,
    )
  })
})

suite('a release that is installed afresh', ['kustomize', 'helm'], () => {
  const CLAIM = 'PersistentVolumeClaim/shop/data'
  const RENAMED = { 'chart/Chart.yaml': 'apiVersion: v2\nname: other\nversion: 1.0.0\n' }
  const UNINSTALLS = { upgrade: { remediation: { strategy: 'uninstall', retries: 1 } } }

  it('loses its objects although the new chart does not render', async () => {
    const plan = await planOf(fleetWith(claim('data')), { ...chart('{{ fail "no" }}'), ...RENAMED })
    expectPlan(plan, `deleted ${CLAIM}`, 'errors: helm-failed', 'warnings: helm-uninstall')
    expect(changeTo(plan, CLAIM).blocked).toBeUndefined()
  })

  it('keeps them while its values cannot be read', async () => {
    const valuesFrom = [{ kind: 'ConfigMap', name: 'values', valuesKey: 'absent' }]
    const plan = await planOf(
      { ...fleetWith(claim('data')), 'apps/values.yaml': yaml(configMap('shop/values', {})) },
      release({ releaseName: 'other', valuesFrom }),
    )
    expectPlan(plan, RELEASE, 'errors: missing-reference')
  })

  it('still meets the immutable fields of what the uninstall spares', async () => {
    const spared = deploymentTemplate('{{ .Chart.Name }}').replace(
      'spec:',
      `${annotated('resource-policy', 'keep')}spec:`,
    )
    const plan = await planOf(fleetWith(spared), RENAMED)
    expectPlan(
      plan,
      'drifted Deployment/shop/web',
      'warnings: helm-uninstall',
      'warnings: likely-immutable',
    )
  })

  it('risks data if it holds some, or if its chart cannot be fetched', async () => {
    const risksOf = (plan) => changeTo(plan, 'HelmRelease/shop/app').risks
    const moved = release({ releaseName: 'other' })
    expect(risksOf(await planOf(fleetWith(claim('data')), moved))).toEqual(['data-loss'])
    expect(risksOf(await planOf(fleetWith(TEXT), moved))).toEqual([])

    const from = (name) =>
      release({}, { chart: name, sourceRef: { kind: 'HelmRepository', name: 'unknown' } })
    const source = object('source.toolkit.fluxcd.io/v1', 'HelmRepository', 'shop/unknown', {
      spec: { url: 'https://charts.example.invalid' },
    })
    const base = { ...fleetWith(TEXT), ...from('one'), 'apps/source.yaml': yaml(source) }
    const plan = await (await pullRequest(base, from('two'))).plan('--offline')
    expect(risksOf(plan)).toEqual(['data-loss'])
    expect(plan.warnings).toMatchObject([{ code: 'helm-uninstall' }])
  })

  it('is certain when a HelmRelease is renamed and keeps its release name', async () => {
    const renamed = helmRelease('shop/second', { chart: { spec: HERE }, releaseName: 'app' })
    const plan = await planOf(fleetWith(claim('data')), { 'apps/app.yaml': yaml(renamed) })
    expect(changeTo(plan, CLAIM)).toMatchObject({
      action: 'drifted',
      risks: ['data-loss', 'recreate'],
    })
    expect(changeTo(plan, CLAIM).race).toBeUndefined()
  })

  it.each([
    ['does not follow from a changed hook that is deleted first', 'before-hook-creation', []],
    [
      'follows from a changed hook that stays',
      'hook-failed',
      [`drifted ${CLAIM}`, 'warnings: likely-immutable', 'warnings: ordering-hazard'],
    ],
  ])('%s', async (_, deletion, expected) => {
    const job = object('batch/v1', 'Job', 'migrate', {
      metadata: {
        annotations: { 'helm.sh/hook': 'pre-upgrade', 'helm.sh/hook-delete-policy': deletion },
      },
      spec: {
        template: { spec: { containers: [{ name: 'main', image: 'app:{{ .Chart.Version }}' }] } },
      },
    })
    const templates = yaml(job) + claim('data')
    expectPlan(
      await planOf(fleetWith(templates, UNINSTALLS), chart(templates, '1.1.0')),
      'drifted Job/shop/migrate',
      ...expected,
    )
  })
})

suite('what starts an upgrade', ['kustomize', 'helm', ...SOPS_TOOLS], () => {
  it('is not another chart of the same name and version', async () => {
    const twin = {
      'twin/Chart.yaml': chart('')['chart/Chart.yaml'],
      'twin/templates/a.yaml': page('a: b', 'twin'),
    }
    const plan = await planOf({ ...fleetWith(TEXT), ...twin }, release({}, { chart: './twin' }))
    expectPlan(plan, RELEASE, 'warnings: chart-not-deployed')
  })

  it('is a new ciphertext of a whole file of values', async () => {
    const values = await encryptData(yaml(secret('shop/values', { 'values.yaml': 'text: old' })))
    const base = {
      ...fleetWith(TEXT, { valuesFrom: [{ kind: 'Secret', name: 'values' }] }),
      ...declare(kustomization('apps', DECRYPTS)),
      'apps/values.yaml': values.text,
    }
    const plan = await planOf(base, {
      'apps/values.yaml': await values.set('["stringData"]["values.yaml"]', 'text: new'),
    })
    expectPlan(plan, 'drifted Secret/shop/values', 'unchecked: unknown-value')
  })

  it('drops the values that were preserved, once that is switched off', async () => {
    const base = fleetWith(TEXT, { values: { text: 'old' }, upgrade: { preserveValues: true } })
    expectPlan(
      await planOf(base, release({ values: { text: 'new' } })),
      RELEASE,
      PAGE,
      'warnings: resumed',
    )
  })
})
