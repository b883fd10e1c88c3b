import { expect, it } from 'vitest'
import { changeTo, expectPlan, fieldsOf } from '../support/assertions.ts'
import {
  bootstrap,
  configMap,
  declare,
  definition,
  deployment,
  fleet,
  kustomization,
  namespace,
  object,
  policy,
  yaml,
} from '../support/manifests.ts'
import { planOf } from '../support/repository.ts'
import { suite } from '../support/suite.ts'

const apps = (...objects) => ({ 'apps/all.yaml': yaml(configMap('other/steady'), ...objects) })
const A = configMap('shop/a')

suite('deletions', ['kustomize'], () => {
  it.each([
    ['prune off', { prune: false }, {}, 'prune-off'],
    ['a suspended Kustomization', { suspend: true }, {}, 'suspended'],
    ['prune disabled', {}, policy('prune', 'Disabled'), 'prune-disabled'],
  ])('leaves an object with %s', async (_, spec, rest, reason) => {
    expectPlan(
      await planOf({ ...fleet(spec), ...apps(configMap('shop/a', {}, rest)) }, apps()),
      `untouched ConfigMap/shop/a: ${reason}`,
    )
  })

  it.each([
    [{}, 'deleted ConfigMap/shop/a'],
    [{ prune: false, deletionPolicy: 'WaitForTermination' }, 'deleted ConfigMap/shop/a'],
    [{ deletionPolicy: 'Orphan' }, 'untouched ConfigMap/shop/a: orphaned'],
    [{ suspend: true }, 'untouched ConfigMap/shop/a: suspended'],
  ])('cascades through a nested Kustomization with %j', async (spec, fate) => {
    const plan = await planOf(
      {
        ...fleet(),
        'apps/child.yaml': yaml(kustomization('child', spec)),
        'child/a.yaml': yaml(A),
      },
      { 'clusters/prod/declared.yaml': null },
    )
    expectPlan(
      plan,
      'deleted Kustomization/flux-system/apps',
      'deleted Kustomization/flux-system/child',
      fate,
    )
  })

  it('goes on planning a Kustomization that leaves Git without being pruned', async () => {
    const base = {
      ...fleet({ prune: false }),
      ...apps(kustomization('child')),
      'child/a.yaml': yaml(A),
      'child/b.yaml': yaml(configMap('shop/b')),
    }
    expectPlan(
      await planOf(base, { ...apps(), 'child/b.yaml': null }),
      'untouched Kustomization/flux-system/child: prune-off',
      'deleted ConfigMap/shop/b',
    )
  })

  it('fails, and deletes nothing, when the last file of a path goes', async () => {
    expectPlan(await planOf({ ...fleet(), ...apps(A) }, { apps: null }), 'errors: path-not-found')
  })

  it('lets a child go on applying and pruning while its parent fails', async () => {
    const base = {
      ...fleet(),
      ...apps(kustomization('child')),
      'child/all.yaml': yaml(A, configMap('shop/b')),
    }
    const plan = await planOf(base, {
      'apps/broken.yaml': '{',
      'child/all.yaml': yaml(configMap('shop/a', { key: 'new' })),
    })
    expectPlan(plan, 'errors: invalid-yaml', 'drifted ConfigMap/shop/a', 'deleted ConfigMap/shop/b')
  })

  it('shows a move as one drift with a warning, and sees a second owner that is not affected', async () => {
    const base = {
      ...fleet({}, kustomization('second')),
      ...apps(A),
      'second/b.yaml': yaml(configMap('shop/b')),
    }
    expectPlan(
      await planOf(base, { ...apps(), 'second/a.yaml': yaml(A) }),
      'drifted ConfigMap/shop/a',
      'warnings: object-moved',
    )
    expectPlan(
      await planOf(base, { 'second/a.yaml': yaml(A) }),
      'drifted ConfigMap/shop/a',
      'warnings: double-owner',
    )
    expectPlan(
      await planOf({ ...base, 'second/a.yaml': yaml(A) }, apps()),
      'drifted ConfigMap/shop/a',
      'warnings: object-moved',
    )
  })

  it('deletes what is in a deleted Namespace or of a deleted definition, protected or not', async () => {
    const contents = apps(
      configMap('shop/a', {}, policy('prune', 'disabled')),
      object('acme.example/v1', 'Berth', 'other/b'),
    )
    const plan = await planOf(
      { ...fleet({}, namespace('shop'), definition('Berth', 'acme.example', {})), ...contents },
      fleet(),
    )
    const containers = [
      'deleted Namespace/shop',
      'deleted CustomResourceDefinition/berths.acme.example',
      'warnings: contents-deleted',
      'warnings: contents-deleted',
    ]
    expectPlan(plan, ...containers, 'deleted ConfigMap/shop/a', 'deleted Berth/other/b')
  })

  it('takes neither a new API version nor a stamped namespace for a deletion', async () => {
    const docks = definition('Dock', 'acme.example', {}, 'Cluster')
    docks.spec.versions.push({ ...docks.spec.versions[0], name: 'v2', storage: false })
    const base = {
      ...fleet({ targetNamespace: 'one' }, docks),
      'apps/a.yaml': yaml(object('acme.example/v1', 'Dock', 'dock')),
    }
    const head = {
      ...fleet({ targetNamespace: 'two' }, docks),
      'apps/a.yaml': yaml(object('acme.example/v2', 'Dock', 'dock')),
    }
    expectPlan(
      await planOf(base, head),
      'drifted Kustomization/flux-system/apps',
      'drifted Dock/dock',
    )
  })

  it('warns that it cannot know the deletions when the base does not build', async () => {
    expectPlan(
      await planOf({ ...fleet(), 'apps/a.yaml': '{' }, { 'apps/a.yaml': yaml(A) }),
      'created ConfigMap/shop/a',
      'warnings: base-build-failed',
    )
  })
})

suite('fields', ['kustomize'], () => {
  const env = (...names) => names.map((name) => ({ name, value: name }))

  it('matches list items by name, notices their order, and quotes odd keys', async () => {
    const labelled = { metadata: { labels: { 'app.kubernetes.io/name': 'web' } } }
    const plan = await planOf(
      { ...fleet(), ...apps(deployment('shop/web', { env: env('A', 'B') })) },
      apps(deployment('shop/web', { env: env('NEW', 'B', 'A') }, {}, labelled)),
    )
    expect(fieldsOf(plan, 'Deployment/shop/web')).toEqual({
      'metadata.labels["app.kubernetes.io/name"]': [undefined, 'web'],
      'spec.template.spec.containers[name=main].env': [
        ['A', 'B'],
        ['B', 'A'],
      ],
      'spec.template.spec.containers[name=main].env[name=NEW]': [
        undefined,
        { name: 'NEW', value: 'NEW' },
      ],
    })
  })

  it('points at the line that changed a field: in the manifest, a patch file or the kustomization', async () => {
    const files = (replicas, argument, newTag) => ({
      'apps/kustomization.yaml': yaml({
        resources: ['web.yaml'],
        patches: [{ path: 'patch.yaml' }],
        images: [{ name: 'app', newTag }],
      }),
      'apps/web.yaml': yaml(deployment('shop/web', { args: [argument] })),
      'apps/patch.yaml': yaml(object('apps/v1', 'Deployment', 'shop/web', { spec: { replicas } })),
    })
    const { fields } = changeTo(
      await planOf({ ...fleet(), ...files(1, '--old', 'v1') }, files(3, '--new', 'v2')),
      'Deployment/shop/web',
    )
    expect(fields.map(({ source }) => `${source.file}:${source.line}`)).toEqual([
      'apps/patch.yaml:7',
      'apps/web.yaml:19',
      'apps/kustomization.yaml:7',
    ])
  })

  it('leaves what spec.ignore and IfNotPresent leave', async () => {
    const machine = (running) =>
      object('kubevirt.io/v1', 'VirtualMachine', 'shop/vm', { spec: { running } })
    const once = (key) => configMap('shop/once', { key }, policy('ssa', 'IfNotPresent'))
    const base = {
      ...fleet({ ignore: [{ paths: ['/spec/running'], target: { kind: 'Virtual.*' } }] }),
      ...apps(machine(true), once('a')),
    }
    expectPlan(
      await planOf(base, apps(machine(false), once('b'))),
      'untouched VirtualMachine/shop/vm: ignored',
      'untouched ConfigMap/shop/once: if-not-present',
    )
  })

  it("hides and counts the fields of --ignore, by the base's rules alone", async () => {
    const rules = (...paths) => ({
      'ignore.yaml': yaml([{ paths, target: { kind: 'Deployment' } }]),
    })
    const base = {
      ...fleet(),
      ...apps(deployment('shop/web', {}, { replicas: 1 })),
      ...rules('/spec/template/spec/containers/0/image'),
    }
    const plan = await planOf(
      base,
      { ...apps(deployment('shop/web', { image: 'app:2' }, { replicas: 2 })), ...rules('/spec') },
      '--ignore',
      'ignore.yaml',
    )
    expect([fieldsOf(plan, 'Deployment/shop/web'), plan.stats.ignoredFields]).toEqual([
      { 'spec.replicas': [1, 2] },
      1,
    ])
  })

  it('links a regenerated ConfigMap to its predecessor, with their real diff', async () => {
    const generated = (value) => ({
      'apps/kustomization.yaml': yaml({
        configMapGenerator: [{ name: 'page', literals: [`a=${value}`, 'b=same'] }],
      }),
    })
    const { changes } = await planOf({ ...fleet(), ...generated('one') }, generated('two'))
    const [created, deleted] = ['created', 'deleted'].map((wanted) =>
      changes.find(({ action }) => action === wanted),
    )
    expect(created).toMatchObject({
      replaces: deleted.id,
      fields: [{ path: 'data.a', before: 'one', after: 'two' }],
    })
    expect(deleted.replacedBy).toBe(created.id)
  })

  it('names the risks of each change', async () => {
    const role = (name, ...rules) =>
      object('rbac.authorization.k8s.io/v1', 'Role', `shop/${name}`, {
        rules: rules.map((verbs) => ({ apiGroups: [''], resources: ['pods'], verbs })),
      })
    const service = (type) => object('v1', 'Service', 'shop/web', { spec: { type } })
    const before = [
      object('v1', 'PersistentVolumeClaim', 'shop/data'),
      role('wide', ['get']),
      role('same', ['get', 'list']),
      service('ClusterIP'),
      deployment('shop/web'),
      deployment('shop/idle'),
    ]
    const after = [
      role('wide', ['get', 'delete']),
      role('same', ['get'], ['list']),
      service('LoadBalancer'),
      deployment('shop/web', { image: 'app:2' }),
      deployment('shop/idle', {}, { replicas: 0 }),
    ]
    const { changes } = await planOf({ ...bootstrap(), ...declare(...before) }, declare(...after))
    expect(Object.fromEntries(changes.map(({ id, risks }) => [id, risks.join()]))).toEqual({
      'PersistentVolumeClaim/shop/data': 'data-loss',
      'Role/shop/wide': 'wider-rbac',
      'Role/shop/same': '',
      'Service/shop/web': 'public-exposure',
      'Deployment/shop/web': 'restart',
      'Deployment/shop/idle': 'scale-to-zero',
    })
  })
})
