import { it } from 'vitest'
import { expectPlan } from '../support/assertions.ts'
import {
  configMap,
  fleet,
  helmRelease,
  kustomization,
  namespace,
  object,
  policy,
  source,
  yaml,
} from '../support/manifests.ts'
import { planOf } from '../support/repository.ts'
import { suite } from '../support/suite.ts'

suite('deletions on the sandbox', ['kustomize', 'etcd', 'kube-apiserver'], () => {
  it('stay when the definition of a kind is looked for in the charts of a dependency', async () => {
    const lamp = (watts) =>
      yaml(object('light.example.com/v1', 'Lamp', 'shop/desk', { spec: { watts } }))
    const chart = { spec: { chart: 'lamps', sourceRef: { kind: 'HelmRepository', name: 'lamps' } } }
    const base = {
      ...fleet(
        { dependsOn: [{ name: 'operators' }] },
        kustomization('operators'),
        namespace('shop'),
      ),
      'operators/lamps.yaml': yaml(
        source('HelmRepository', 'lamps', { url: 'https://charts.example.invalid' }),
        helmRelease('flux-system/lamps', { chart }),
      ),
      'apps/lamp.yaml': lamp(40),
      'apps/old.yaml': yaml(configMap('shop/old')),
    }
    const head = { 'apps/lamp.yaml': lamp(60), 'apps/old.yaml': null }
    expectPlan(
      await planOf(base, head, '--target', 'sandbox', '--offline'),
      'drifted Lamp/shop/desk',
      'deleted ConfigMap/shop/old',
      'unchecked: unknown-kind',
    )
  })
})

suite('deletions that Git seems to rule out', ['kustomize'], () => {
  const removal = { 'apps/old.yaml': null }

  it.each([
    ['an ignored file', { 'apps/diagram.png': 'picture' }],
    ['an ignored file further down', { 'apps/docs/diagram.png': 'picture' }],
    ['a symbolic link', { 'apps/link.yaml': { linkTo: '../elsewhere.yaml' } }],
  ])('happen under a path that keeps only %s', async (_, rest) => {
    const base = { ...fleet(), ...rest, 'apps/old.yaml': yaml(configMap('shop/old')) }
    expectPlan(await planOf(base, removal), 'deleted ConfigMap/shop/old')
  })

  it('do not happen if a rule excludes the directory itself', async () => {
    const base = { ...fleet(), 'apps/old.yaml': yaml(configMap('shop/old')) }
    expectPlan(await planOf(base, { '.sourceignore': 'apps/\n' }), 'errors: path-not-found')
  })

  it.each([
    ['reconcile: disabled', policy('reconcile', 'disabled')],
    ['ssa: Ignore', policy('ssa', 'ignore')],
    [
      'prune: disabled under IfNotPresent',
      {
        metadata: {
          ...policy('prune', 'disabled').metadata,
          labels: policy('ssa', 'IfNotPresent').metadata.annotations,
        },
      },
    ],
  ])('happen despite %s, which may never have been applied', async (_, marker) => {
    const base = {
      ...fleet(),
      'apps/kept.yaml': yaml(configMap('shop/kept')),
      'apps/old.yaml': yaml(configMap('shop/old', {}, marker)),
    }
    expectPlan(
      await planOf(base, removal),
      'deleted ConfigMap/shop/old',
      'warnings: marker-not-applied',
    )
  })
})
