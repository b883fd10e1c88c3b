import { it } from 'vitest'
import { expectPlan } from '../support/assertions.ts'
import { configMap, fleet, helmRelease, kustomization, namespace, object, source, yaml } from '../support/manifests.ts'
import { planOf } from '../support/repository.ts'
import { suite } from '../support/suite.ts'

suite('deletions on the sandbox', ['kustomize', 'etcd', 'kube-apiserver'], () => {
  it('stay when the definition of a kind is looked for in the charts of a dependency', async () => {
    const lamp = (watts) => yaml(object('light.example.com/v1', 'Lamp', 'shop/desk', { spec: { watts } }))
    const chart = { spec: { chart: 'lamps', sourceRef: { kind: 'HelmRepository', name: 'lamps' } } }
    const base = {
      ...fleet({ dependsOn: [{ name: 'operators' }] }, kustomization('operators'), namespace('shop')),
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
