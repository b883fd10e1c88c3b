import { it } from 'vitest'
import { LIMITS } from '../../src/system/limits.ts'
import { expectPlan } from '../support/assertions.ts'
import { chart, page, release } from '../support/charts.ts'
import { planInProcess } from '../support/in-process.ts'
import { configMap, fleet, kustomization, object, yaml } from '../support/manifests.ts'
import { pullRequest } from '../support/repository.ts'
import { suite } from '../support/suite.ts'

const aliases = (count) => `a: &a ${'x'.repeat(60_000)}\nb: [${Array(count).fill('*a')}]\n`
const aliased = (name, count) => yaml(configMap(`shop/${name}`)) + aliases(count)
const RUNAWAY = object('fluxcd.controlplane.io/v1', 'ResourceSet', 'shop/set', {
  spec: { resourcesTemplate: 'a: << repeat 1000000000 "x" >>' },
})

suite('input past a limit', ['kustomize', 'helm'], () => {
  it.each([
    ['a large file', () => ({ 'apps/b.yaml': `# ${'x'.repeat(LIMITS.fileBytes)}\n` })],
    [
      'aliases in several files',
      () => ({ 'apps/b.yaml': aliased('b', 50), 'apps/c.yaml': aliased('c', 50) }),
    ],
    [
      'aliases in a patch',
      () => ({
        'apps/kustomization.yaml': yaml({
          resources: ['a.yaml'],
          patches: [{ patch: aliased('a', 100) }],
        }),
      }),
    ],
    [
      "aliases in a chart's values",
      () => ({ ...chart(page('a: b')), 'chart/values.yaml': aliases(100), ...release() }),
      'created HelmRelease/shop/app',
    ],
    [
      'a runaway template',
      () => ({ 'apps/b.yaml': yaml(RUNAWAY) }),
      'created ResourceSet/shop/set',
    ],
  ])('fails only its own applier: %s', async (_, files, ...changes) => {
    const { directory } = await pullRequest(
      {
        ...fleet({}, kustomization('other')),
        'apps/a.yaml': yaml(configMap('shop/a')),
        'other/all.yaml': yaml(configMap('shop/kept'), configMap('shop/gone')),
      },
      { ...files(), 'other/all.yaml': yaml(configMap('shop/kept')) },
    )
    const plan = await planInProcess(directory, ['--base=main', '--validate=off'])
    expectPlan(plan, 'errors: limit-exceeded', 'deleted ConfigMap/shop/gone', ...changes)
  })
})
