import { expect, it } from 'vitest'
import { expectPlan } from '../support/assertions.ts'
import {
  configMap,
  declare,
  fleet,
  kustomization,
  object,
  source,
  yaml,
} from '../support/manifests.ts'
import { planOf } from '../support/repository.ts'
import { suite } from '../support/suite.ts'

const page = (name) => yaml(configMap(`default/${name}`))
const listing = (...resources) => yaml({ resources })
const from = (kind, name) => ({ sourceRef: { kind, name } })
const base = { ...fleet(), 'apps/kustomization.yaml': listing('a.yaml'), 'apps/a.yaml': page('a') }
const NEW_APP = {
  'apps/till/kustomization.yaml': listing('b.yaml', 'c.yaml', 'd.yaml'),
  ...Object.fromEntries(['b', 'c', 'd'].map((name) => [`apps/till/${name}.yaml`, page(name)])),
}

suite('a file that nothing reads', ['kustomize'], () => {
  it('shares one warning with the others of its app, which says where the entry is missing', async () => {
    const plan = await planOf(base, NEW_APP)
    expectPlan(plan, 'warnings: unread-file')
    expect(plan.warnings[0].message).toMatch(
      /d.yaml and 1 more.* list apps\/till in apps\/kustomization.yaml/,
    )
    expect(plan.files.map(({ fate }) => fate)).toEqual(Array(4).fill('unread'))
  })

  it('is no surprise if the change itself comments its entry out, but is one later', async () => {
    const parked = { 'apps/kustomization.yaml': `${listing('a.yaml')}  # - ./till\n` }
    expectPlan(await planOf(base, { ...NEW_APP, ...parked }))
    expectPlan(await planOf({ ...base, ...parked }, NEW_APP), 'warnings: unread-file')
  })

  it('is a manifest of an API that a cluster uses, whatever a comment says', async () => {
    const job = { 'batch/job.yaml': yaml(object('looms.example/v1', 'Loom', 'default/b')) }
    const comment = { 'apps/a.yaml': `# see looms.example/v1\n${page('a')}` }
    const used = { 'apps/a.yaml': yaml(object('looms.example/v1', 'Loom', 'default/a')) }
    expectPlan(await planOf({ ...base, ...comment }, job))
    expectPlan(await planOf({ ...base, ...used }, job), 'warnings: unread-file')
  })

  it('is not mentioned if it is by its name a copy or a template', async () => {
    const paths = ['apps/a.old.yaml', 'apps/scripts/job.yaml', 'tmp/a.yaml']
    expectPlan(await planOf(base, Object.fromEntries(paths.map((path) => [path, page('a')]))))
  })

  it('is unknown, not forgotten, if its new Kustomization lies in a build that the change breaks', async () => {
    const head = {
      'apps/kustomization.yaml': listing('a.yaml', 'ks.yaml', 'missing.yaml'),
      'apps/ks.yaml': yaml(kustomization('till', { path: './apps/till' })),
      'apps/misspelled.yaml': page('e'),
      ...NEW_APP,
    }
    const plan = await planOf(base, head)
    expectPlan(plan, 'errors: path-not-found', 'unchecked: unread-file', 'warnings: unread-file')
    expect(plan.warnings[0].source.file).toBe('apps/misspelled.yaml')
  })

  it("is unknown below the path of a ResourceSet's Kustomization, and nowhere else", async () => {
    const previews = (path) =>
      object('fluxcd.controlplane.io/v1', 'ResourceSet', 'flux-system/previews', {
        spec: {
          inputsFrom: [{ kind: 'ResourceSetInputProvider', name: 'pulls' }],
          resources: [kustomization('pull-<< inputs.id >>', { path })],
        },
      })
    const pulls = object(
      'fluxcd.controlplane.io/v1',
      'ResourceSetInputProvider',
      'flux-system/pulls',
      {
        spec: { type: 'GitHubPullRequest', url: 'https://git.example.invalid/acme/fleet' },
      },
    )
    const planWith = (path) =>
      planOf(
        { ...base, ...fleet({}, pulls, previews(path)), 'preview/a.yaml': page('p') },
        NEW_APP,
        '--offline',
      )
    expectPlan(await planWith('./apps/till'), 'unchecked: unread-file')
    expectPlan(await planWith('./<< inputs.path >>'), 'unchecked: unread-file')
    expectPlan(await planWith('./preview'), 'warnings: unread-file')
  })

  it('is not in a repository of another name, whatever its host', async () => {
    const via = (name) => ({
      ...base,
      ...declare(
        kustomization('apps'),
        kustomization('far', { path: './apps/till', ...from('GitRepository', 'far') }),
        kustomization('sources', {
          postBuild: { substituteFrom: [{ kind: 'Secret', name: 'site' }] },
        }),
      ),
      'sources/far.yaml': yaml(
        source('GitRepository', 'far', { url: `ssh://git@\${HOST}/acme/${name}.git` }),
      ),
    })
    expectPlan(await planOf(via('fleet'), NEW_APP, '--offline'), 'unchecked: unread-file')
    expectPlan(await planOf(via('other'), NEW_APP, '--offline'), 'warnings: unread-file')
  })

  it('is in an artifact if the names suggest it, or if it lies outside the listed apps', async () => {
    const withArtifact = (name) => ({
      ...base,
      ...fleet(
        {},
        source('OCIRepository', name, { url: `oci://registry.example.invalid/acme/${name}` }),
        kustomization(name, { path: './', ...from('OCIRepository', name) }),
      ),
    })
    const plan = await planOf(withArtifact('till'), NEW_APP, '--offline')
    expectPlan(plan, 'unchecked: unread-file')
    expect(plan.unchecked[0].message).toContain('--source OCIRepository/flux-system/till=apps/till')
    expectPlan(await planOf(withArtifact('kiosk'), NEW_APP, '--offline'), 'warnings: unread-file')
    expectPlan(
      await planOf(withArtifact('kiosk'), { 'deploy/a.yaml': page('b') }, '--offline'),
      'unchecked: unread-file',
    )
  })

  it('can be planned with the --path that is offered, where Git holds no Flux object', async () => {
    const overlays = { 'web/kustomization.yaml': listing('a.yaml'), 'web/a.yaml': page('a') }
    const head = { 'policies/b.yaml': page('b') }
    expect((await planOf(overlays, head)).warnings[0].message).toContain('--path policies')
    expectPlan(await planOf(overlays, head, '--path', 'policies'), 'created ConfigMap/default/b')
  })
})
