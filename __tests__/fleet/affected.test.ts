import fc from 'fast-check'
import { expect, it } from 'vitest'
import {
  bootstrap,
  configMap,
  declare,
  deployment,
  kustomization,
  namespace,
  variablesFrom,
  yaml,
} from '../support/manifests.ts'
import { pullRequest } from '../support/repository.ts'
import { suite } from '../support/suite.ts'

const children = (...names) =>
  yaml(...names.map((name) => kustomization(name, { path: `./leaves/${name}`, ...variablesFrom('ConfigMap', 'vars') })))

const FLEET = {
  ...bootstrap(),
  ...declare(
    kustomization('parent'),
    kustomization('settings'),
    kustomization('plain'),
    kustomization('overlay', { components: ['../component'], ignoreMissingComponents: true }),
  ),
  'parent/children.yaml': children('one', 'two'),
  'settings/vars.yaml': yaml(configMap('flux-system/vars', { COLOUR: 'red', TAG: '1' })),
  'settings/namespace.yaml': yaml(namespace('shop')),
  'leaves/one/a.yaml': yaml(configMap('shop/one', { colour: '${COLOUR}' })),
  'leaves/one/b.yaml': yaml(configMap('shop/shared')),
  'leaves/two/kustomization.yaml': yaml({ resources: ['../../base'], namePrefix: 'two-' }),
  'leaves/three/a.yaml': yaml(configMap('shop/three')),
  'base/kustomization.yaml': yaml({
    resources: ['web.yaml'],
    configMapGenerator: [{ name: 'page', namespace: 'shop', files: ['page.txt'] }],
  }),
  'base/web.yaml': yaml(deployment('shop/web', { image: 'app:v${TAG}' })),
  'base/page.txt': 'value',
  'overlay/kustomization.yaml': yaml({ resources: ['../base'], patches: [{ path: 'patch.yaml' }] }),
  'overlay/patch.yaml': yaml(deployment('shop/web', { args: ['value'] })),
  'plain/a.yaml': yaml(configMap('shop/plain')),
  'plain/deep/b.yaml': yaml(configMap('shop/shared')),
}

const path = fc.constantFrom(...Object.keys(FLEET).filter((file) => !file.startsWith('clusters/')))
const directory = fc.constantFrom('plain', 'plain/deep', 'settings', 'leaves/one', 'leaves/three', 'parent')
const edit = fc.oneof(
  path.map((file) => ({ [file]: FLEET[file].replace(/value|red|"1"|two-/, 'edited') })),
  path.map((file) => ({ [file]: null })),
  fc.tuple(path, directory).map(([file, to]) => ({ [file]: null, [`${to}/moved.yaml`]: FLEET[file] })),
  fc
    .tuple(directory, fc.constantFrom('new', 'plain', 'two-page', 'one'))
    .map(([to, name]) => ({ [`${to}/added.yaml`]: yaml(configMap(`shop/${name}`, { from: to })) })),
  fc.constantFrom(
    { 'parent/children.yaml': children('one', 'three') },
    { 'plain/.sourceignore': 'deep/' },
    {
      'component/kustomization.yaml': yaml({
        apiVersion: 'kustomize.config.k8s.io/v1alpha1',
        kind: 'Component',
        nameSuffix: '-c',
      }),
    },
  ),
)

suite('building only what is affected', ['kustomize'], () => {
  it.each(
    fc
      .sample(fc.array(edit, { minLength: 1, maxLength: 3 }), { seed: 3, numRuns: 40 })
      .map((edits) => Object.assign({}, ...edits)),
  )('finds the changes of --all for random edit %#', async (head) => {
    const repository = await pullRequest(FLEET, head)
    const [some, all] = await Promise.all([repository.plan(), repository.plan('--all')])
    expect(some.changes, JSON.stringify(head)).toEqual(all.changes)
    expect(some.errors).toEqual(all.errors)
    expect(some.stats.builds).toBeLessThanOrEqual(all.stats.builds)
  })
})
