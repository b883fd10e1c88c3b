import { expect, it } from 'vitest'
import { expectPlan, fieldsOf } from '../support/assertions.ts'
import { bootstrap, configMap, kustomization, ORIGIN, object, yaml } from '../support/manifests.ts'
import { planOf } from '../support/repository.ts'
import { suite } from '../support/suite.ts'

const INSTANCE = 'drifted FluxInstance/flux-system/flux'
const syncing = (path) => ({
  sync: { kind: 'GitRepository', url: ORIGIN, ref: 'refs/heads/main', path },
})
const instance = (spec) =>
  yaml(
    object('fluxcd.controlplane.io/v1', 'FluxInstance', 'flux-system/flux', {
      spec: { distribution: { version: '2.8.x' }, ...spec },
    }),
  )

const BASE = {
  'clusters/prod/instance.yaml': instance(syncing('clusters/prod')),
  'clusters/prod/apps.yaml': yaml(
    kustomization('apps'),
    configMap('default/site', { host: '${HOST}' }),
  ),
  'apps/page.yaml': yaml(configMap('default/page')),
}
const OF_OLD_PATH = [
  'ConfigMap/default/site',
  'Kustomization/flux-system/apps',
  'ConfigMap/default/page',
].map((id) => `deleted ${id}`)
const changesOf = ({ changes }) => changes.map(({ action, id }) => `${action} ${id}`).sort()

suite('an edit to a FluxInstance', ['kustomize'], () => {
  it('prunes what only the old sync.path built', async () => {
    const moved = instance(syncing('clusters/next'))
    const plan = await planOf(BASE, {
      'clusters/prod/instance.yaml': moved,
      'clusters/next/instance.yaml': moved,
      'clusters/next/new.yaml': yaml(configMap('default/new')),
    })
    expect(changesOf(plan)).toEqual(
      [INSTANCE, 'created ConfigMap/default/new', ...OF_OLD_PATH].sort(),
    )
  })

  it('prunes by a new sync.path also where no cluster applies the instance', async () => {
    const { 'clusters/prod/instance.yaml': old, ...rest } = BASE
    const plan = await planOf(
      {
        ...rest,
        'setup/instance.yaml': old,
        'sites/next/new.yaml': yaml(configMap('default/new')),
      },
      { 'setup/instance.yaml': instance(syncing('sites/next')) },
    )
    expect(changesOf(plan)).toEqual(['created ConfigMap/default/new', ...OF_OLD_PATH].sort())
  })

  it('prunes by a new sync.path although a leftover of flux bootstrap names the old one', async () => {
    const plan = await planOf(
      { ...BASE, ...bootstrap() },
      {
        'clusters/prod/instance.yaml': instance(syncing('clusters/next')),
        'clusters/next/instance.yaml': instance(syncing('clusters/next')),
      },
    )
    expect(changesOf(plan)).toEqual(expect.arrayContaining(OF_OLD_PATH))
  })

  it('warns that deleting it uninstalls Flux', async () => {
    const plan = await planOf(BASE, { 'clusters/prod/instance.yaml': null })
    expectPlan(plan, 'deleted FluxInstance/flux-system/flux', 'warnings: cluster-removed')
  })

  it('prunes everything once sync is removed', async () => {
    const plan = await planOf(BASE, { 'clusters/prod/instance.yaml': instance({}) })
    expect(changesOf(plan)).toEqual(
      ['deleted FluxInstance/flux-system/flux', ...OF_OLD_PATH].sort(),
    )
    expect(plan.warnings).toMatchObject([{ code: 'cluster-removed' }])
  })

  it('prunes nothing without sync, if a patch had switched off the pruning of the root', async () => {
    const patch = yaml([{ op: 'replace', path: '/spec/prune', value: false }])
    const kustomize = { patches: [{ target: { kind: 'Kustomization' }, patch }] }
    const plan = await planOf(
      {
        ...BASE,
        'clusters/prod/instance.yaml': instance({ ...syncing('clusters/prod'), kustomize }),
      },
      { 'clusters/prod/instance.yaml': instance({}) },
    )
    expect(plan.changes.filter(({ action }) => action === 'deleted')).toEqual([])
  })

  it.each([
    ['its kind', { kind: 'Kustomization' }],
    ['a group alone', { group: 'kustomize.toolkit.fluxcd.io' }],
  ])('reaches the root with a patch that names %s', async (_, target) => {
    const patch = yaml([
      { op: 'add', path: '/spec/postBuild', value: { substitute: { HOST: 'quay' } } },
    ])
    const patched = instance({
      ...syncing('clusters/prod'),
      kustomize: { patches: [{ target, patch }] },
    })
    const plan = await planOf(BASE, { 'clusters/prod/instance.yaml': patched })
    expectPlan(plan, INSTANCE, 'drifted ConfigMap/default/site')
    expect(fieldsOf(plan, 'ConfigMap/default/site')).toEqual({ 'data.host': ['${HOST}', 'quay'] })
  })
})
