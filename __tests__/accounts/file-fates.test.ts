import { expect, it } from 'vitest'
import { expectPlan } from '../support/assertions.ts'
import {
  bootstrap,
  configMap,
  fleet,
  helmRelease,
  kustomization,
  source,
  yaml,
} from '../support/manifests.ts'
import { planOf } from '../support/repository.ts'
import { suite } from '../support/suite.ts'

const page = (name, key) => yaml(configMap(`shop/${name}`, { key }))
const fatesOf = (plan) => Object.fromEntries(plan.files.map(({ path, fate }) => [path, fate]))

suite('the fate of each changed file', ['kustomize', 'helm'], () => {
  it('tells an edit that counts from one that a patch overrides, a comment, and one that nothing reads', async () => {
    const patch = yaml([{ op: 'add', path: '/data/key', value: 'fixed' }])
    const base = {
      ...fleet({ patches: [{ target: { name: 'b' }, patch }] }),
      ...Object.fromEntries(
        ['a', 'b', 'c'].map((name) => [`apps/${name}.yaml`, page(name, 'old')]),
      ),
    }
    const plan = await planOf(base, {
      'apps/a.yaml': page('a', 'new'),
      'apps/b.yaml': page('b', 'new'),
      'apps/c.yaml': `# A comment.\n${page('c', 'old')}`,
      'elsewhere/d.yaml': page('d', 'new'),
      'README.md': 'text',
    })
    expect(fatesOf(plan)).toEqual({
      'apps/a.yaml': 'planned',
      'apps/b.yaml': 'no-effect',
      'apps/c.yaml': 'no-effect',
      'elsewhere/d.yaml': 'unread',
    })
    expectPlan(plan, 'drifted ConfigMap/shop/a', 'warnings: no-effect', 'warnings: unread-file')
    expect(plan.warnings.find(({ code }) => code === 'no-effect').message).toMatch(
      /apps\/b.yaml .* clusters\/prod\/declared.yaml:\d+/,
    )
  })

  it('says nothing of an edit that writes down what was applied anyway, or a variable for it', async () => {
    const base = {
      ...fleet({ targetNamespace: 'shop', postBuild: { substitute: { KEY: 'same' } } }),
      'apps/a.yaml': yaml(configMap('stale/a', { key: 'same' })),
    }
    expectPlan(await planOf(base, { 'apps/a.yaml': page('a', '${KEY}') }))
    expectPlan(
      await planOf(base, { 'apps/a.yaml': yaml(configMap('depot/a', { key: 'same' })) }),
      'warnings: no-effect',
    )
  })

  it('says nothing of a value that moves from a manifest into a patch', async () => {
    const patches = [{ patch: page('a', 'same') }]
    const plan = await planOf(
      {
        ...fleet(),
        'apps/a.yaml': page('a', 'same'),
        'apps/kustomization.yaml': yaml({ resources: ['a.yaml'] }),
      },
      {
        'apps/a.yaml': page('a', 'unset'),
        'apps/kustomization.yaml': yaml({ resources: ['a.yaml'], patches }),
      },
    )
    expectPlan(plan)
  })

  it.each([
    [
      'a remote base that was not read',
      {
        ...fleet(),
        'apps/kustomization.yaml': yaml({
          resources: ['https://git.example.invalid/acme/more//a?ref=v1'],
        }),
      },
      [],
    ],
    [
      'a parent that builds at neither revision',
      { ...fleet(), 'apps/leaf.yaml': yaml(kustomization('leaf')), 'apps/broken.yaml': '{' },
      ['warnings: existing-fault'],
    ],
    [
      'a root that builds at neither',
      { ...bootstrap(), 'clusters/prod/broken.yaml': '{' },
      ['warnings: existing-fault'],
    ],
  ])('is unknown below %s', async (_, base, others) => {
    const plan = await planOf(
      { ...base, 'leaf/a.yaml': page('a', 'old'), 'leaf/b.yaml': page('b', 'old') },
      { 'leaf/a.yaml': null },
      '--offline',
    )
    expectPlan(plan, 'unchecked: unread-file', ...others)
    expect(fatesOf(plan)).toEqual({ 'leaf/a.yaml': 'unknown' })
  })

  it('follows a Kustomization that a chart renders', async () => {
    const chart = {
      spec: { chart: './chart', sourceRef: { kind: 'GitRepository', name: 'flux-system' } },
    }
    const base = {
      ...fleet(),
      'apps/tenant.yaml': yaml(helmRelease('flux-system/tenant', { chart })),
      'chart/Chart.yaml': 'apiVersion: v2\nname: tenant\nversion: 1.0.0\n',
      'chart/templates/sync.yaml': yaml(kustomization('leaf')),
      'leaf/a.yaml': page('a', 'old'),
    }
    const plan = await planOf(base, { 'leaf/a.yaml': page('a', 'new') })
    expectPlan(plan, 'drifted ConfigMap/shop/a')
    expect(plan.changes[0].appliedBy.map((id) => id.replace('/flux-system/', ' '))).toEqual([
      'Kustomization flux-system',
      'Kustomization apps',
      'HelmRelease tenant',
      'Kustomization leaf',
    ])
  })

  it('says that a suspended source holds an edit back', async () => {
    const frozen = source('GitRepository', 'frozen', {
      url: 'https://git.example.invalid/acme/fleet',
      ref: { branch: 'main' },
      suspend: true,
    })
    const base = {
      ...fleet({ sourceRef: { kind: 'GitRepository', name: 'frozen' } }, frozen),
      'apps/a.yaml': page('a', 'old'),
    }
    expectPlan(await planOf(base, { 'apps/a.yaml': page('a', 'new') }), 'warnings: held-up')
  })
})
