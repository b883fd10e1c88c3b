import { expect, it } from 'vitest'
import { expectPlan } from '../support/assertions.ts'
import {
  bootstrap,
  configMap,
  declare,
  fleet,
  helmRelease,
  kustomization,
  ORIGIN,
  object,
  source,
  yaml,
} from '../support/manifests.ts'
import { planOf } from '../support/repository.ts'
import { suite } from '../support/suite.ts'

const before = { 'apps/a.yaml': yaml(configMap('shop/a')) }
const after = { 'apps/a.yaml': yaml(configMap('shop/a', { key: 'new' })) }
const EDIT = 'drifted ConfigMap/shop/a'
const sync = { kind: 'GitRepository', url: ORIGIN, ref: 'refs/heads/main', path: 'clusters/prod' }
const instance = (spec) => ({
  'setup/instance.yaml': yaml(
    object('fluxcd.controlplane.io/v1', 'FluxInstance', 'flux-system/flux', { spec }),
  ),
})

suite('finding clusters', ['kustomize'], () => {
  it.each([
    ['a FluxInstance', instance({ sync })],
    [
      'inline Helm values',
      {
        'setup/flux.yaml': yaml(
          helmRelease('flux-system/flux', { values: { instance: { sync } } }),
        ),
      },
    ],
    ['a values file', { 'setup/values.yaml': yaml({ instance: { sync } }) }],
    ['a placeholder', { 'clusters/prod/flux-system/gotk-sync.yaml': '# to be generated\n' }],
    ['nothing but its directory', {}],
  ])('finds a root declared by %s', async (_, root) => {
    const plan = await planOf({ ...root, ...declare(kustomization('apps')), ...before }, after)
    expectPlan(plan, EDIT)
    expect(plan.clusters).toMatchObject([
      { path: 'clusters/prod', affected: true, planned: true, target: 'git' },
    ])
  })

  it("applies the operator's patches to its root", async () => {
    const patches = [
      {
        target: { kind: 'Kustomization' },
        patch: yaml([{ op: 'add', path: '/spec/targetNamespace', value: 'patched' }]),
      },
    ]
    expectPlan(
      await planOf(
        { ...instance({ sync, kustomize: { patches } }), ...declare(configMap('a')) },
        declare(configMap('a', { key: 'new' })),
      ),
      'drifted ConfigMap/patched/a',
    )
  })

  it('finds a source that is rooted in a directory of the repository', async () => {
    const under = (files) =>
      Object.fromEntries(Object.entries(files).map(([path, text]) => [`kubernetes/${path}`, text]))
    const plan = await planOf(under({ ...fleet(), ...before }), under(after))
    expect(plan.changes).toMatchObject([
      { cluster: 'kubernetes/clusters/prod', source: { file: 'kubernetes/apps/a.yaml' } },
    ])
  })

  it('lists every cluster, but plans only those of --path', async () => {
    const staging = {
      ...bootstrap('clusters/staging'),
      'clusters/staging/apps.yaml': yaml(kustomization('apps')),
    }
    const plan = await planOf(
      { ...fleet(), ...staging, ...before },
      after,
      '--path',
      './clusters/staging/',
    )
    expect(plan.clusters.map(({ affected, planned }) => [affected, planned])).toEqual([
      [true, false],
      [true, true],
    ])
    expect(plan.changes.map(({ cluster }) => cluster)).toEqual(['clusters/staging'])
  })

  it('warns of a removed cluster, and fails if its root still points at it', async () => {
    expectPlan(
      await planOf({ ...fleet(), ...before }, { clusters: null }),
      'warnings: cluster-removed',
    )
    expectPlan(
      await planOf(
        { ...instance({ sync }), ...declare(kustomization('apps')), ...before },
        { clusters: null },
      ),
      'errors: path-not-found',
    )
  })

  it('fails if there is no entry point', async () => {
    expectPlan(await planOf(before, after), 'errors: no-entry-point')
  })

  it('takes another spelling of the URL for this repository, but not another branch', async () => {
    const via = (branch) => ({
      ...fleet(
        { sourceRef: { kind: 'GitRepository', name: 'twin' } },
        source('GitRepository', 'twin', {
          url: 'ssh://git@git.example.invalid/acme/fleet.git',
          ref: { branch },
        }),
      ),
      ...before,
    })
    expectPlan(await planOf(via('main'), after, '--offline'), EDIT)
    expectPlan(await planOf(via('other'), after, '--offline'), 'unchecked: unread-file')
  })

  it("says so when the root's source is pointed elsewhere", async () => {
    const plan = await planOf(
      { ...fleet(), ...before },
      bootstrap('clusters/prod', { ref: { branch: 'next' } }),
    )
    expectPlan(
      plan,
      'drifted GitRepository/flux-system/flux-system',
      'unchecked: root-source-changed',
    )
  })

  it('tells the same object on two remote clusters apart', async () => {
    const spoke = (name) =>
      kustomization(name, { path: './apps', kubeConfig: { secretRef: { name } } })
    const plan = await planOf(
      { ...bootstrap(), ...declare(spoke('east'), spoke('west')), ...before },
      after,
    )
    expectPlan(plan, EDIT, EDIT)
    expect(plan.changes.map(({ destination }) => destination)).toEqual([
      'flux-system/east',
      'flux-system/west',
    ])
  })

  it('warns of an edited manifest that nothing reads, and of a fault that was already there', async () => {
    const base = {
      ...fleet({}, kustomization('gone')),
      ...before,
      'apps/kustomization.yaml': 'resources: [a.yaml]',
    }
    expectPlan(
      await planOf(base, { 'apps/forgotten.yaml': yaml(configMap('shop/b')) }),
      'warnings: unread-file',
      'warnings: existing-fault',
    )
    expectPlan(await planOf(base, {}, '--all'), 'errors: path-not-found')
  })

  it('names a cycle of dependsOn, and a dependency that goes', async () => {
    const base = {
      ...fleet({ dependsOn: [{ name: 'db' }] }, kustomization('db')),
      ...before,
      'db/none.yaml': '# empty\n',
    }
    const cyclic = await planOf(
      base,
      fleet(
        { dependsOn: [{ name: 'db' }] },
        kustomization('db', { dependsOn: [{ name: 'apps' }] }),
      ),
    )
    expect(cyclic.errors).toMatchObject([
      {
        code: 'dependency-cycle',
        message: expect.stringContaining('flux-system/apps → flux-system/db → flux-system/apps'),
      },
    ])
    expectPlan(
      await planOf(base, fleet({ dependsOn: [{ name: 'db' }] })),
      'deleted Kustomization/flux-system/db',
      'errors: missing-reference',
    )
  })
})
