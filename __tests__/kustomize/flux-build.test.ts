import { join } from 'node:path'
import fc from 'fast-check'
import { expect, it } from 'vitest'
import { parseAllDocuments } from 'yaml'
import { memoryTree } from '../../src/files/tree.ts'
import { collectInputs } from '../../src/kustomize/collect-inputs.ts'
import { featuresOf } from '../../src/kustomize/controller-settings.ts'
import { needsNoSchema } from '../../src/kustomize/empty-schema.ts'
import { Kustomize } from '../../src/kustomize/run.ts'
import {
  configMap,
  deployment,
  fleet,
  helmRelease,
  kustomization,
  namespace,
  object,
  policy,
  yaml,
} from '../support/manifests.ts'
import { execute, newDirectory, writeTree } from '../support/programs.ts'
import { pullRequest } from '../support/repository.ts'
import { suite } from '../support/suite.ts'

const some = (fields) =>
  fc.record(
    Object.fromEntries(
      Object.entries(fields).map(([name, choices]) => [name, fc.constantFrom(...choices)]),
    ),
    {
      requiredKeys: [],
    },
  )
const replicas = (count) => ({
  patch: yaml([{ op: 'add', path: '/spec/replicas', value: count }]),
  target: { kind: 'Deployment' },
})
const releasePatch = {
  patch: yaml(helmRelease('web', { values: { list: [{ name: 'b' }] } })),
  target: { kind: 'HelmRelease' },
}
const containerPatch = {
  patch: yaml(deployment('web', { name: 'side' })),
  target: { kind: 'Deployment' },
}

const FILES = {
  'apps/web.yaml': yaml(
    deployment('web', { image: 'nginx:1', env: [{ name: 'A', value: 'x-${TEXT:=none}' }] }),
    helmRelease('web', { values: { list: [{ name: 'a' }], typed: '${TYPED:=1}', cost: '$$5' } }),
  ),
  'apps/more/other.yml': yaml(
    namespace('own'),
    configMap('raw', { script: 'echo ${HOME}' }, policy('substitute', 'disabled')),
    object('acme.example/v1', 'Thing', 'thing', { spec: { on: 'yes' } }),
  ),
  'apps/settings.env': 'A=${TEXT:=b}\n',
  'extra/kustomization.yaml': yaml({
    apiVersion: 'kustomize.config.k8s.io/v1alpha1',
    kind: 'Component',
    resources: ['extra.yaml'],
  }),
  'extra/extra.yaml': yaml(configMap('extra')),
}
const files = some({
  resources: [['web.yaml', 'more/other.yml']],
  namespace: ['file'],
  namePrefix: ['k-'],
  patches: [[replicas(2)], [releasePatch]],
  images: [[{ name: 'nginx', newName: 'mirror/nginx' }], [{ name: 'nginx', newTag: 1.1 }]],
  labels: [[{ pairs: { team: 'a' } }]],
  configMapGenerator: [[{ name: 'settings', envs: ['settings.env'] }]],
  buildMetadata: [['originAnnotations'], ['transformerAnnotations']],
  unknownField: [true],
})
const specs = some({
  targetNamespace: ['target'],
  namePrefix: ['f-'],
  nameSuffix: ['-s'],
  patches: [[replicas(5)], [releasePatch], [containerPatch, releasePatch]],
  images: [[{ name: 'nginx', newTag: '2' }], [{ name: 'other', newName: 'x' }]],
  components: [['../extra']],
  commonMetadata: [{ labels: { team: 'b' }, annotations: { note: '${TEXT}' } }],
  postBuild: [
    {},
    ...['on', '0644', '1e3', '[a, b]', '"5"', '1:30', ''].map((TYPED) => ({
      substitute: { TEXT: 'some text', TYPED },
    })),
  ],
})

const objectsIn = (text) =>
  parseAllDocuments(text, { schema: 'core' })
    .flatMap((document) => document.toJS() ?? [])
    .sort((a, b) => `${a.kind}${a.metadata.name}`.localeCompare(`${b.kind}${b.metadata.name}`))

suite('our build beside flux build', ['kustomize', 'flux'], () => {
  const cases = fc.sample(fc.tuple(fc.option(files, { freq: 4 }), specs), { seed: 11, numRuns: 30 })
  it.each(cases)('gives the same objects for generated case %#', async (file, spec) => {
    const repository = await pullRequest({
      ...fleet(spec),
      ...FILES,
      ...(file && { 'apps/kustomization.yaml': yaml(file) }),
    })
    const ours = await repository.cli('build', 'flux-system/apps', '--flux-version', '2.8')
    const definition = join(
      writeTree(newDirectory(), { 'apps.yaml': yaml(kustomization('apps', spec)) }),
      'apps.yaml',
    )
    const theirs = await execute(
      'flux',
      [
        'build',
        'kustomization',
        'apps',
        '--dry-run',
        '--path=apps',
        '--kustomization-file',
        definition,
      ],
      { cwd: repository.directory },
    )
    expect([ours.status, theirs.status], ours.stderr + theirs.stderr).toEqual([0, 0])
    expect(objectsIn(ours.stdout)).toEqual(objectsIn(theirs.stdout))
  })
})

suite('the empty-schema shortcut', ['kustomize'], () => {
  const tree = memoryTree(Object.entries(FILES).map(([path, text]) => [path, Buffer.from(text)]))
  it.each([
    ['a custom kind', [releasePatch], true],
    ['a custom kind without a target', [{ patch: releasePatch.patch }], true],
    ['a custom kind beside a JSON patch', [releasePatch, replicas(2)], true],
    ['a built-in kind', [releasePatch, containerPatch], false],
    [
      'a built-in kind, written as a custom one',
      [
        {
          patch: yaml({ ...deployment('web', { name: 'side' }), apiVersion: 'a.example/v1' }),
          target: { kind: 'Deployment' },
        },
      ],
      false,
    ],
    ['any kind', [{ ...releasePatch, target: { name: 'web' } }], false],
  ])('gives the bytes of the plain build for a patch of %s', async (_, patches, applies) => {
    const inputs = collectInputs(tree, {
      spec: { patches, targetNamespace: 'target' },
      path: 'apps',
      decrypts: false,
      features: featuresOf(undefined),
    })
    expect(needsNoSchema(inputs)).toBe(applies)
    expect(await new Kustomize(true).build(inputs)).toEqual(
      await new Kustomize(true, false).build(inputs),
    )
  })
})
