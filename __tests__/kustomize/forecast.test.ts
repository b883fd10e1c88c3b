import fc from 'fast-check'
import { expect, it } from 'vitest'
import { memoryTree } from '../../src/files/tree.ts'
import { collectInputs } from '../../src/kustomize/collect-inputs.ts'
import { featuresOf } from '../../src/kustomize/controller-settings.ts'
import { forecastKustomizations } from '../../src/kustomize/forecast.ts'
import { Kustomize, ORIGIN } from '../../src/kustomize/run.ts'
import { sortBy } from '../../src/lib/collections.ts'
import { isKustomization } from '../../src/manifest/flux.ts'
import { isKubeObject, withoutMetadata } from '../../src/manifest/object.ts'
import { tryParseYaml } from '../../src/manifest/yaml.ts'
import { configMap, kustomization, namespace, yaml } from '../support/manifests.ts'
import { suite } from '../support/suite.ts'

const ALL = { kind: 'Kustomization', group: 'kustomize.toolkit.fluxcd.io' }
const merge = (spec, metadata = {}) =>
  yaml({ ...kustomization('any'), metadata: { name: 'any', ...metadata }, spec })
const patch = (text, target: object = ALL, rest = {}) => ({
  patches: [{ patch: text, target, ...rest }],
})
const operation = (op, path, rest = {}) => patch(yaml([{ op, path, ...rest }]))
const fromNamespace = (fieldPath) => ({
  namespace: 'shop',
  replacements: [
    {
      source: { kind: 'Namespace', fieldPath: 'metadata.name' },
      targets: [{ select: ALL, fieldPaths: [fieldPath], options: { create: true } }],
    },
  ],
})

const FOLLOWED = {
  nothing: {},
  'a namespace': { namespace: 'other' },
  'a merge patch': patch(
    merge({ postBuild: { substitute: { A: 'b' } }, prune: null, components: ['../c'] }),
  ),
  'a list of named items': patch(merge({ dependsOn: [{ name: 'other' }] })),
  'a patch by name': patch(merge({ path: './moved' }), { name: 'o.*' }),
  'a patch by label': patch(merge({ path: './labelled' }), { labelSelector: 'tier in (front)' }),
  'a patch from a file': { patches: [{ path: '../patch.yaml', target: ALL }] },
  'a patch of another kind': patch(yaml([{ op: 'add', path: '/metadata/labels', value: {} }]), {
    kind: 'ConfigMap',
  }),
  'an added list item': operation('add', '/spec/components/-', { value: '../d' }),
  'a replaced path': operation('replace', '/spec/path', { value: './replaced' }),
  'a target namespace': fromNamespace('spec.targetNamespace'),
  'a generator': {
    generatorOptions: { labels: { tier: 'front' } },
    images: [{ name: 'app', newTag: '2' }],
  },
}
const DOUBTED = {
  'a prefix': { namePrefix: 'my-' },
  labels: { labels: [{ pairs: { tier: 'front' } }] },
  'a patch of labels': patch(merge({}, { labels: { tier: 'front' } })),
  'a patch by namespace': patch(merge({ path: './moved' }), { namespace: 'flux-system' }),
  'a patch without a target': {
    patches: [{ patch: yaml(kustomization('one', { path: './moved' })) }],
  },
  'a deleting patch': patch(`$patch: delete\n${merge({})}`),
  'a renaming patch': patch(merge({}), { name: 'one' }, { options: { allowNameChange: true } }),
  'a patch that fails': operation('add', '/spec/images/-', { value: { name: 'app' } }),
  'a copying patch': operation('copy', '/spec/path', { from: '/metadata/name' }),
  'a replacement of the path': fromNamespace('spec.path'),
  'an old patch': { patchesStrategicMerge: ['../patch.yaml'] },
  'a plugin': {
    transformers: [
      yaml({ apiVersion: 'builtin', kind: 'PrefixTransformer', metadata: { name: 'p' } }),
    ],
  },
}

/** The edits are those of the top kustomization, of one of its directories, and of that directory's component. */
function inputsOf([top = {}, inner = {}, component = {}]: object[], part?: number) {
  const child = (name, rest = {}) =>
    kustomization(name, { components: ['../a'], dependsOn: [{ name: 'first' }] }, rest)
  const files = {
    'top/kustomization.yaml': yaml({ resources: ['../inner', 'two.yaml'], ...top }),
    'top/two.yaml': yaml(child('two'), configMap('shop/page')),
    'inner/kustomization.yaml': yaml({
      resources: ['one.yaml'],
      components: ['../component'],
      ...inner,
    }),
    'inner/one.yaml': yaml(
      child('one'),
      child('front', { metadata: { labels: { tier: 'front' } } }),
    ),
    'component/kustomization.yaml': yaml({
      kind: 'Component',
      resources: ['shared.yaml'],
      ...component,
    }),
    'component/shared.yaml': yaml(namespace('any'), child('shared')),
    'patch.yaml': merge({ sourceRef: { name: 'other' } }),
  }
  const tree = memoryTree(Object.entries(files).map(([path, text]) => [path, Buffer.from(text)]))
  return collectInputs(tree, {
    spec: {},
    path: 'top',
    decrypts: false,
    features: featuresOf(undefined),
    part,
  })
}

async function built(inputs) {
  const documents = await new Kustomize(true).build(inputs)
  const children = documents.flatMap(tryParseYaml).filter(isKubeObject).filter(isKustomization)
  return children.map((object) => withoutMetadata(object, 'annotations', ORIGIN))
}

const byName = (objects) =>
  sortBy(objects, (object: { metadata: { name: string } }) => object.metadata.name)

suite('the forecast of a build', ['kustomize'], () => {
  const name = fc.constantFrom(...Object.keys(FOLLOWED))
  const mixtures = fc.sample(fc.tuple(name, name, name), { seed: 1, numRuns: 25 })

  it.each([...Object.keys(FOLLOWED).map((each) => ['nothing', each, 'nothing']), ...mixtures])(
    'equals the build, for %s over %s over %s',
    async (...names) => {
      const inputs = inputsOf(names.map((each) => FOLLOWED[each]))
      const expected = forecastKustomizations(inputs)?.map(({ object }) => object)
      expect(byName(expected)).toEqual(byName(await built(inputs)))
    },
  )

  it('names for each child a part that builds it alike', async () => {
    const edits = [FOLLOWED['a merge patch'], FOLLOWED['a target namespace']]
    const expected = forecastKustomizations(inputsOf(edits))
    expect(expected.map(({ part }) => part)).toEqual([0, 0, 0, 1])
    for (const part of [0, 1]) {
      const objects = expected.filter((each) => each.part === part).map(({ object }) => object)
      expect(byName(await built(inputsOf(edits, part)))).toEqual(byName(objects))
    }
  })

  it.each(Object.keys(DOUBTED))('is not made with %s, at any level', (each) => {
    const placings = [[DOUBTED[each]], [{}, DOUBTED[each]], [{}, {}, DOUBTED[each]]]
    expect(placings.map((edits) => forecastKustomizations(inputsOf(edits)))).toEqual([
      undefined,
      undefined,
      undefined,
    ])
  })
})
