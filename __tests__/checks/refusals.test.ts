import { expect, it } from 'vitest'
import { expectPlan } from '../support/assertions.ts'
import { chart, expectFindings, linesOf, release } from '../support/findings.ts'
import {
  configMap,
  declare,
  definition,
  deployment,
  fleet,
  kustomization,
  namespace,
  object,
  policy,
  variablesFrom,
  yaml,
} from '../support/manifests.ts'
import { planOf } from '../support/repository.ts'
import { suite } from '../support/suite.ts'

const SHOP = fleet({}, namespace('shop'))
const apps = (...objects) => ({ 'apps/all.yaml': yaml(...objects) })
const claim = (name, storage, spec = {}) =>
  object('v1', 'PersistentVolumeClaim', name, {
    spec: { resources: { requests: { storage } }, ...spec },
  })
const job = (name, image, spec = {}, rest = {}) =>
  object('batch/v1', 'Job', name, {
    spec: { template: { spec: { containers: [{ name: 'main', image }] } }, ...spec },
    ...rest,
  })

suite('likely-immutable', ['kustomize', 'helm'], () => {
  it('finds an immutable field, and a claim that a chart shrinks', async () => {
    const state = (image, size) =>
      apps(job('shop/migrate', image), release('shop/till', 'till', { values: { size } }))
    const head = state('app:2', '1Gi')
    const plan = await planOf(
      {
        ...SHOP,
        ...chart('till', { 'a.yaml': claim('books', '{{ .Values.size }}') }),
        ...state('app:1', '2Gi'),
      },
      head,
    )
    expectFindings(
      plan,
      'likely-immutable',
      /^warnings Job\/shop\/migrate: spec.template.spec.containers\[name=main\].image cannot change.*force: enabled/,
      /^warnings PersistentVolumeClaim\/shop\/books: A claim cannot shrink.*HelmRelease\/shop\/till will fail/,
    )
    expect(linesOf(plan, 'likely-immutable', head)).toEqual(['image: app:2', 'size: 1Gi'])
  })

  it('is silent on what is forced, expires, is never updated, grows, or may be the same value', async () => {
    const state = (image, size, storageClassName) =>
      apps(
        job('shop/forced', image, {}, policy('force', 'enabled')),
        job('shop/once', image, {}, policy('ssa', 'IfNotPresent')),
        job('shop/brief', image, { ttlSecondsAfterFinished: 60 }),
        deployment('shop/web', { image }),
        claim('shop/books', size, { storageClassName }),
      )
    const base = {
      ...fleet(variablesFrom('ConfigMap', 'site'), namespace('shop')),
      ...state('app:1', '1Gi', 'fast'),
    }
    const plan = await planOf(base, state('app:2', '2Gi', '${CLASS}'))
    expectFindings(plan, 'likely-immutable')
    expect(plan.changes.find(({ id }) => id === 'Job/shop/forced').risks).toContain('recreate')
  })
})

suite('unknown-field', ['kustomize', 'helm'], () => {
  const values = { keep: true }
  const base = {
    ...SHOP,
    ...chart('till', {
      'a.yaml': `{{ if .Values.keep }}\n${yaml(claim('books', '1Gi'))}{{ end }}\n`,
    }),
    ...apps(release('shop/till', 'till', { values })),
  }

  it('finds a misspelled or misplaced field, and still plans what would follow from it', async () => {
    const head = apps(release('shop/till', 'till', { vaules: values, install: { retries: 3 } }))
    const plan = await planOf(base, head)
    expectFindings(
      plan,
      'unknown-field',
      /no field spec.install.retries.*Did you mean spec.install.remediation.retries\?/,
      /no field spec.vaules.*Did you mean spec.values\?/,
    )
    expectPlan(
      plan,
      'deleted PersistentVolumeClaim/shop/books',
      'drifted HelmRelease/shop/till',
      'warnings: unknown-field',
      'warnings: unknown-field',
    )
    expect(linesOf(plan, 'unknown-field', head)).toEqual(['retries: 3', 'vaules:'])
  })

  const inBeta = (spec) => ({
    ...release('shop/old', 'till', spec),
    apiVersion: 'helm.toolkit.fluxcd.io/v2beta1',
  })

  it('finds one in a withdrawn version', async () => {
    expectFindings(
      await planOf(base, { 'apps/old.yaml': yaml(inBeta({ vaules: {} })) }),
      'unknown-field',
      /spec.values/,
    )
  })

  it('is silent on free-form maps, recent fields, and the fields that only a beta version had', async () => {
    const spec = {
      values: { keep: true, vaules: {} },
      postRenderStrategy: 'combined',
      commonMetadata: { labels: { any: 'a' } },
    }
    const old = inBeta({ postRenderers: [{ kustomize: { patchesStrategicMerge: [] } }] })
    expectFindings(
      await planOf(base, apps(release('shop/till', 'till', spec), old)),
      'unknown-field',
    )
  })

  it("goes by the repository's own definition", async () => {
    const own = definition('Receiver', 'notification.toolkit.fluxcd.io', {
      future: { type: 'string' },
    })
    const receiver = object('notification.toolkit.fluxcd.io/v1', 'Receiver', 'shop/hook', {
      spec: { future: 'a', type: 'generic' },
    })
    const plan = await planOf(
      { ...base, ...fleet({}, namespace('shop'), own) },
      { 'apps/hook.yaml': yaml(receiver) },
    )
    expectFindings(plan, 'unknown-field', /no field spec.type/)
  })
})

suite('exported-object', ['kustomize'], () => {
  it('finds the marks of an export, unless they are empty, were there, or belong to another object', async () => {
    const marked = (name, metadata, data) => configMap(`shop/${name}`, data, { metadata })
    const head = apps(
      marked('old', { uid: 'a' }, { key: 'edited' }),
      marked('new', { resourceVersion: '12', uid: 'b' }),
      marked('clean', {
        resourceVersion: '',
        creationTimestamp: null,
        ownerReferences: [{ uid: 'c' }],
      }),
    )
    const plan = await planOf({ ...SHOP, ...apps(marked('old', { uid: 'a' })) }, head)
    expectFindings(
      plan,
      'exported-object',
      /^warnings ConfigMap\/shop\/new: .*resourceVersion and uid/,
    )
    expect(linesOf(plan, 'exported-object', head)).toEqual(['resourceVersion: "12"'])
  })
})

suite('version-not-served', ['kustomize', 'helm'], () => {
  const beacon = (name, version) => object(`harbour.example/${version}`, 'Beacon', name)
  function beacons(served) {
    const crd = definition('Beacon', 'harbour.example', {})
    crd.spec.versions.push({ ...crd.spec.versions[0], name: 'v1beta1', storage: false, served })
    return { 'crds/beacons.yaml': yaml(crd) }
  }
  const base = {
    ...fleet({}, namespace('shop'), kustomization('crds')),
    ...beacons(true),
    ...chart('light', { 'a.yaml': beacon('rendered', 'v1beta1') }),
  }

  it('finds each unchanged object that uses a withdrawn version, in a chart too', async () => {
    const users = apps(
      beacon('shop/north', 'v1beta1'),
      beacon('shop/south', 'v1'),
      release('shop/light', 'light'),
    )
    const plan = await planOf({ ...base, ...users }, beacons(false))
    expectFindings(
      plan,
      'version-not-served',
      /^errors Beacon\/shop\/north: .*Move it to harbour.example\/v1,/,
      /^errors Beacon\/shop\/rendered/,
    )
  })

  it('warns of a new object in a version that was gone before, unless the base relies on it', async () => {
    const gone = {
      ...fleet({}, namespace('shop')),
      'apps/crd.yaml': beacons(false)['crds/beacons.yaml'],
    }
    const head = {
      'apps/new.yaml': yaml(beacon('shop/north', 'v1beta1'), beacon('shop/south', 'v1')),
    }
    expectFindings(
      await planOf(gone, head),
      'version-not-served',
      /^warnings Beacon\/shop\/north: .*in harbour.example\/v1\./,
    )
    expectFindings(
      await planOf({ ...gone, ...apps(beacon('shop/old', 'v1beta1')) }, head),
      'version-not-served',
    )
  })

  it('is silent when the objects move on with it, or are of another kind', async () => {
    const other = object('harbour.example/v1beta1', 'Buoy', 'shop/red')
    const plan = await planOf(
      { ...base, ...apps(beacon('shop/north', 'v1beta1'), other) },
      { ...beacons(false), ...apps(beacon('shop/north', 'v1'), other) },
    )
    expectFindings(plan, 'version-not-served')
  })

  it.each([
    ['2.7.x', []],
    ['2.8.1', [/^errors OCIRepository\/shop\/charts: .*v1beta2, which Flux 2.8 no longer serves/]],
  ])('knows what an upgrade by the Flux Operator to %s withdraws', async (version, expected) => {
    const sync = {
      kind: 'GitRepository',
      url: 'https://git.example.invalid/acme/fleet',
      ref: 'refs/heads/main',
      path: 'clusters/prod',
    }
    const instance = (pinned) =>
      declare(
        object('fluxcd.controlplane.io/v1', 'FluxInstance', 'flux-system/flux', {
          spec: { distribution: { version: pinned }, sync },
        }),
        kustomization('apps'),
      )
    const user = apps(object('source.toolkit.fluxcd.io/v1beta2', 'OCIRepository', 'shop/charts'))
    expectFindings(
      await planOf({ ...instance('2.6.4'), ...user }, instance(version)),
      'version-not-served',
      ...expected,
    )
  })
})

suite('a changed definition', ['kustomize', 'etcd', 'kube-apiserver'], () => {
  it('has the unchanged objects of its kind validated', async () => {
    const crds = (maximum) => ({
      'crds/a.yaml': yaml(
        definition('Berth', 'harbour.example', { length: { type: 'integer', maximum } }),
      ),
    })
    const berth = (name, length) =>
      object('harbour.example/v1', 'Berth', `shop/${name}`, { spec: { length } })
    const base = {
      ...fleet({}, namespace('shop'), kustomization('crds')),
      ...crds(90),
      ...apps(berth('long', 80), berth('short', 8)),
    }
    const plan = await planOf(base, crds(50), '--target', 'sandbox', '--offline')
    expectFindings(
      plan,
      'dry-run-rejected',
      /^warnings Berth\/shop\/long.*could not create it again/,
    )
  })
})
