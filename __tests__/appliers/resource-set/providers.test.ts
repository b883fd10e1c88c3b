import { expect, it } from 'vitest'
import { changeTo, expectPlan, fieldsOf } from '../../support/assertions.ts'
import {
  bootstrap,
  configMap,
  declare,
  kustomization,
  object,
  yaml,
} from '../../support/manifests.ts'
import { newDirectory, output, writeTree } from '../../support/programs.ts'
import { planOf, Repository } from '../../support/repository.ts'
import {
  marked,
  page,
  planBetween,
  provider,
  resourceSet,
  SET,
  staticProvider,
} from '../../support/resource-sets.ts'
import { serveGit, startRegistry } from '../../support/servers.ts'
import { suite } from '../../support/suite.ts'

const PROVIDER = 'drifted ResourceSetInputProvider/flux-system/from'
const reading = (data, inputsFrom = [{ name: 'from' }]) =>
  resourceSet({ inputsFrom, resources: [page(data)] })

suite('input providers', ['kustomize', 'helm'], () => {
  it('reach the ResourceSet from another Kustomization, and are the line to look at', async () => {
    const set = reading({ size: 'n<< inputs.size >>', id: '<< inputs.id | quote >>' }, [
      { selector: { matchLabels: { a: 'b' } } },
    ])
    const from = (size) => ({
      'providers/from.yaml': yaml(
        staticProvider('from', { name: 'a', size }, { metadata: { labels: { a: 'b' } } }),
      ),
    })
    const plan = await planOf(
      { ...bootstrap(), ...declare(set, kustomization('providers')), ...from(1) },
      from(2),
    )
    expectPlan(plan, PROVIDER, 'drifted ConfigMap/default/a')
    expect(changeTo(plan, 'ConfigMap/default/a').fields).toMatchObject([
      { after: 'n2', source: { file: 'providers/from.yaml' } },
    ])
  })

  it('are never taken for empty', async () => {
    const pulls = provider('from', {
      type: 'GitHubPullRequest',
      url: 'https://git.example.invalid/acme/shop',
    })
    const plan = await planBetween(
      [reading(), staticProvider('from', { name: 'a' })],
      [reading(), pulls],
    )
    expectPlan(plan, PROVIDER, 'unchecked: provider-unknown', 'unchecked: source-unknown')
  })

  it('leave an edit to a copied object unchecked while they are unknown', async () => {
    const set = resourceSet({
      inputsFrom: [{ name: 'absent' }],
      resources: [page({}, marked({ copyFrom: 'default/site' }))],
    })
    const plan = await planBetween(
      [set, configMap('default/site', { a: '1' })],
      [set, configMap('default/site', { a: '2' })],
    )
    expectPlan(plan, 'drifted ConfigMap/default/site', 'unchecked: provider-unknown')
  })

  it('must not be removed while a ResourceSet names them', async () => {
    const plan = await planBetween([reading(), staticProvider('from', { name: 'a' })], [reading()])
    expectPlan(
      plan,
      'deleted ResourceSetInputProvider/flux-system/from',
      'errors: missing-reference',
    )
  })

  it('keep their exports while they are suspended', async () => {
    const from = (name) => staticProvider('from', { name }, marked({ reconcile: 'disabled' }))
    expectPlan(await planBetween([reading(), from('a')], [reading(), from('b')]), PROVIDER)
  })

  const renaming = (name, spec = {}) => [
    resourceSet({ inputsFrom: [{ name }], resources: [page()], ...spec }),
    staticProvider(name, { name: 'a' }),
  ]
  const labelling = (rota) => [
    reading(undefined, [{ selector: { matchLabels: { rota } } }]),
    staticProvider('from', { name: 'a' }, { metadata: { labels: { rota } } }),
  ]
  const switching = (key) => [
    resourceSet({
      inputsFrom: [{ name: 'from' }],
      resourcesTemplate: `<< if get inputs "${key}" >>\n${yaml(page())}<< end >>`,
    }),
    staticProvider('from', { name: 'a', [key]: true }),
  ]

  it.each([
    ['a name', renaming],
    ['a label', labelling],
    ['a key', switching],
  ])(
    'may lose their objects for a moment when %s changes on both sides at once',
    async (_, state) => {
      const plan = await planBetween(state('old'), state('new'))
      expect(changeTo(plan, 'ConfigMap/default/a')).toMatchObject({
        action: 'drifted',
        risks: ['recreate'],
        race: true,
      })
      expect(plan.warnings).toMatchObject([
        {
          code: 'ordering-hazard',
          message: expect.stringMatching(/input providers.*ConfigMap\/default\/a/),
        },
      ])
    },
  )

  it('lose nothing by a new name if the ResourceSet waits for them', async () => {
    const dependsOn = [
      {
        apiVersion: 'fluxcd.controlplane.io/v1',
        kind: 'ResourceSetInputProvider',
        name: 'new',
        namespace: 'flux-system',
        ready: true,
      },
    ]
    const plan = await planBetween(renaming('old'), renaming('new', { dependsOn }))
    expect([changeTo(plan, 'ConfigMap/default/a'), plan.warnings]).toEqual([undefined, []])
  })

  it('export no null field, however deep', async () => {
    const plan = await planBetween(
      [],
      [
        reading({ a: '<< toJson inputs.quay | quote >>' }),
        staticProvider('from', { name: 'a', quay: { shed: null, cranes: 1 } }),
      ],
    )
    expect(changeTo(plan, 'ConfigMap/default/a').manifest.data).toEqual({ a: '{"cranes":1}' })
  })

  it('find the artifacts of a new directory', async () => {
    const generator = object(
      'source.extensions.fluxcd.io/v1beta1',
      'ArtifactGenerator',
      'flux-system/apps',
      {
        spec: {
          sources: [{ alias: 'repo', kind: 'GitRepository', name: 'flux-system' }],
          pathPattern: '@repo/apps/{app}/{env}',
          artifacts: [
            {
              name: '{app}-{env}',
              copy: [{ from: '@repo/apps/{app}/{env}/**', to: '@artifact/' }],
            },
          ],
        },
      },
    )
    const from = provider('from', {
      type: 'ExternalArtifact',
      selectors: [{ matchLabels: { env: 'prod' } }],
    })
    const sourceRef = { kind: 'ExternalArtifact', name: '<< inputs.name >>' }
    const set = resourceSet({
      inputsFrom: [{ name: 'from' }],
      resources: [kustomization('<< inputs.app >>', { path: './', sourceRef })],
    })
    const app = (name, env) => ({
      [`apps/${name}/${env}/page.yaml`]: yaml(configMap(`default/${name}`)),
    })
    const plan = await planOf(
      {
        ...bootstrap(),
        ...declare(generator, from, set),
        ...app('stays', 'prod'),
        ...app('old', 'prod'),
      },
      { ...app('new', 'prod'), 'apps/old': null },
    )
    const ids = (name) => [`Kustomization/flux-system/${name}`, `ConfigMap/default/${name}`]
    expect(plan.changes.map(({ action, id }) => `${action} ${id}`).sort()).toEqual(
      [
        ...ids('new').map((id) => `created ${id}`),
        ...ids('old').map((id) => `deleted ${id}`),
      ].sort(),
    )
    expect(plan.errors).toEqual([])
  })
})

suite('providers of tags', ['kustomize', 'helm', 'crane', 'flux'], () => {
  const newest = (type, url, semver) =>
    provider('from', { type, url, defaultValues: { name: 'a' }, filter: { semver, limit: 1 } })

  it('read a registry, unless the run is offline', async () => {
    const url = `oci://${await startRegistry()}/apps/demo`
    const digests = []
    for (const tag of ['1.0.0', '1.1.0']) {
      const path = writeTree(newDirectory(), { 'a.txt': tag })
      const args = [
        `${url}:${tag}`,
        '--path',
        path,
        '--source=local',
        '--revision=1',
        '--output=json',
      ]
      digests.push(JSON.parse(await output('flux', ['push', 'artifact', ...args])).digest)
    }
    const state = (semver) => [
      reading({ at: '<< inputs.tag >>@<< inputs.digest >>' }),
      newest('OCIArtifactTag', url, semver),
    ]
    const plan = await planBetween(state('1.0.x'), state('1.x'))
    expect(fieldsOf(plan, 'ConfigMap/default/a')).toEqual({
      'data.at': [`1.0.0@${digests[0]}`, `1.1.0@${digests[1]}`],
    })
    expectPlan(
      await planBetween(state('1.0.x'), state('1.x'), '--offline'),
      PROVIDER,
      'unchecked: provider-unknown',
    )
  })

  it('read a Git remote', async () => {
    const far = new Repository()
    await far.git('init', '--quiet')
    const commit = await far.commit({ 'a.txt': 'a' })
    await far.git('tag', '--annotate', '--message', 'one', 'v1.0.0')
    const from = newest('GiteaTag', `${(await serveGit({ far })).url}/acme/far`, '1.x')
    const plan = await planBetween(
      [reading({ at: '<< inputs.tag >>' }), from],
      [reading({ at: 'at << inputs.sha >>' }), from],
    )
    expectPlan(plan, SET, 'drifted ConfigMap/default/a')
    expect(fieldsOf(plan, 'ConfigMap/default/a')).toEqual({ 'data.at': ['v1.0.0', `at ${commit}`] })
  })
})
