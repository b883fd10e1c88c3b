import { expect, it } from 'vitest'
import { FORMATS, renderPlan } from '../../src/report/formats.ts'
import { expectNoTrace, expectPlan, fieldsOf } from '../support/assertions.ts'
import {
  bootstrap,
  configMap,
  kustomization,
  ORIGIN,
  secret,
  source,
  variablesFrom,
  yaml,
} from '../support/manifests.ts'
import { newDirectory, writeTree } from '../support/programs.ts'
import { serveGit } from '../support/servers.ts'
import { suite } from '../support/suite.ts'
import {
  changeIn,
  changesByCluster,
  clusterOf,
  plan,
  planThrough,
  refsByCluster,
  repositoryWith,
  tenantChange,
  tenantKustomization,
  tenantSource,
  tides,
} from '../support/tenants.ts'

const EDIT = 'drifted ConfigMap/wharf/tides'
const allReports = async (result) =>
  (await Promise.all(FORMATS.map((format) => renderPlan(result, format, false)))).join('\n')
const following = (name, ref) => clusterOf(name, [tenantSource({ ref }), tenantKustomization()])

suite('a fleet', ['kustomize'], () => {
  it('is fetched from a URL at a ref, with a login that no output shows', async () => {
    const fleet = await repositoryWith(clusterOf('prod'))
    const commit = await fleet.git('rev-parse', 'HEAD')
    await fleet.git('tag', 'v1')
    await fleet.commit(clusterOf('staging'))
    const token = 'hQ7p/fleet#token@hQ7p='
    const server = await serveGit({ fleet }, `Basic ${btoa(`bot:${token}`)}`)
    const withLogin = (password) => `--fleet=http://bot:${password}@${server.host}/acme/fleet.git`
    const tenant = await tenantChange()

    const pinned = await plan(tenant, `${withLogin(token)}#v1`)
    expect(changesByCluster(pinned)).toEqual([`clusters/prod: ${EDIT}`])
    const url = `${server.url}/acme/fleet`
    expect(pinned.fleet).toEqual({ name: `${url}.git#v1`, url, commit })
    expect((await plan(tenant, withLogin(encodeURIComponent(token)))).changes).toHaveLength(2)

    const failures = [
      await plan(tenant, withLogin('hQ7p-wrong-token')),
      await plan(tenant, `${withLogin(token)}#v2`),
      await plan(tenant, withLogin(token), '--offline'),
    ]
    for (const failure of failures) expectPlan(failure, 'errors: fleet-unreadable')
    for (const result of [pinned, ...failures])
      expect(await allReports(result)).not.toContain('hQ7p')
  })

  it('may be a plain directory, and is an error if it is missing or holds no cluster', async () => {
    const tenant = await tenantChange()
    const through = (files) => plan(tenant, `--fleet=${writeTree(newDirectory(), files)}`)
    expectPlan(await through(clusterOf('prod')), EDIT)
    expectPlan(await through({ 'README.md': '' }), 'errors: no-entry-point')
    expectPlan(await plan(tenant, '--fleet=../nowhere'), 'errors: fleet-unreadable')
  })

  it('is named by the configuration of the base, never by that of the head', async () => {
    const named = async (spec) => {
      const { directory } = await repositoryWith(
        clusterOf('prod', [tenantSource(), tenantKustomization(spec)]),
      )
      return { '.flux-plan.yaml': `fleet: ${directory}\n` }
    }
    const [real, decoy] = [await named({}), await named({ prune: false })]
    const files = { ...tides({ high: 'dawn' }), 'deploy/more.yaml': yaml(configMap('more')) }
    const edited = await tenantChange({ ...files, ...real }, { 'deploy/more.yaml': null, ...decoy })
    expectPlan(await plan(edited), 'deleted ConfigMap/wharf/more')
    expect((await plan(await tenantChange(files, decoy))).fleet).toBeUndefined()
  })

  it('is taken from the base if the checkout tracks its directory', async () => {
    const inside = (spec) =>
      Object.fromEntries(
        Object.entries(clusterOf('prod', [tenantSource(), tenantKustomization(spec)])).map(
          ([path, text]) => [`vendor/${path}`, text],
        ),
      )
    const tenant = await tenantChange(
      { ...tides({ high: 'dawn' }), ...inside({}) },
      { ...tides({ high: 'dusk' }), ...inside({ suspend: true }) },
    )
    expect(changesByCluster(await plan(tenant, '--fleet=vendor'))).toEqual([
      `clusters/prod: ${EDIT}`,
    ])
  })

  it('may be another branch of the same repository', async () => {
    const cluster = clusterOf('prod', [
      tenantSource({ url: ORIGIN, ref: { branch: 'team' } }),
      tenantKustomization(),
    ])
    const repository = await repositoryWith(cluster, ORIGIN)
    await repository.git('checkout', '--quiet', '-b', 'team')
    await repository.commit({ clusters: null, ...tides({ high: 'dawn' }) })
    await repository.git('checkout', '--quiet', '-b', 'change')
    await repository.commit(tides({ high: 'dusk' }))
    expectPlan(await plan(repository, '--base=team', '--fleet=.#main', '--offline'), EDIT)
  })

  it('lists the nearest sources if nothing in it reads the repository', async () => {
    const others = ['alpha', 'bravo', 'charlie', 'delta', 'echo'].map((name) =>
      source('GitRepository', name, { url: `https://example.invalid/others/${name}` }),
    )
    const mirror = tenantSource({ url: 'https://user:hQ7p@mirror.example.invalid/acme/harbor' })
    const files = clusterOf('prod', [...others, mirror, tenantKustomization()])
    const tenant = await tenantChange()
    const result = await planThrough(files, tenant)
    expectPlan(result, 'errors: fleet-unknown')
    expect(result.errors[0].message).toContain(
      'nearest sources are GitRepository/wharf/harbor (https://mirror.example.invalid/acme/harbor, branch main)',
    )
    expectPlan(await planThrough(files, tenant, '--source=GitRepository/wharf/harbor=.'), EDIT)
  })

  it('gives the lines of its own files as being in the fleet', async () => {
    const patch = yaml([{ op: 'replace', path: '/data/high', value: 'noon' }])
    const patches = [{ target: { name: 'tides' }, patch }]
    const files = clusterOf('prod', [tenantSource(), tenantKustomization({ patches })])
    const overridden = await planThrough(files, await tenantChange())
    expect(overridden.warnings[0].message).toMatch(/the fleet's clusters\/prod\/harbor.yaml:\d+ /)
    const moved = await planThrough(files, await tenantChange(undefined, { deploy: null }))
    expect(moved.errors).toMatchObject([
      { code: 'path-not-found', source: { file: 'clusters/prod/harbor.yaml', inFleet: true } },
    ])
    expect(await allReports(moved)).not.toContain('.git/')
  })

  it.each([[[]], [['--all']]])('shows nothing of the rest of the fleet, given %j', async (args) => {
    const password = 'Zk93-hQ7p-vault'
    const files = {
      ...clusterOf('prod', [
        tenantSource(),
        tenantKustomization(variablesFrom('Secret', 'settings')),
        secret('wharf/settings', { PASSWORD: password }),
        kustomization('bakery'),
        kustomization('brewery'),
        kustomization('butcher', { dependsOn: [{ name: 'butcher' }] }),
      ]),
      'brewery/kustomization.yaml': 'resources: [cellar.yaml]\n',
      'butcher/knives.yaml': yaml(configMap('butcher/knives')),
      ...bootstrap('clusters/backyard'),
      'clusters/backyard/shed.yaml': yaml(kustomization('shed')),
    }
    const tenant = await tenantChange(undefined, tides({ high: '${PASSWORD}' }))
    const result = await planThrough(files, tenant, ...args)
    expectPlan(result, EDIT)
    expect(fieldsOf(result, 'ConfigMap/wharf/tides')['data.high'][1]).toBe('${PASSWORD}')
    const reports = await allReports(result)
    expect(reports).not.toMatch(/bakery|brewery|butcher|cellar|backyard|\bshed\b/)
    expectNoTrace(reports, [password])
  })

  it('says that a cluster which does not build may apply the repository too', async () => {
    const broken = { ...clusterOf('staging'), 'clusters/staging/other.yaml': 'kind: [shed\n' }
    const result = await planThrough({ ...clusterOf('prod'), ...broken }, await tenantChange())
    expectPlan(result, EDIT, 'unchecked: fleet-unreadable')
    expect(await allReports(result)).not.toMatch(/other\.yaml|\bshed\b/)
  })

  it("still reports a fault that the tenant's own files had before", async () => {
    const files = clusterOf('prod', [tenantSource(), tenantKustomization({ path: './gone' })])
    const tenant = await tenantChange(undefined, { 'README.md': 'Harbor\n' })
    expectPlan(await planThrough(files, tenant), 'warnings: existing-fault')
    expectPlan(await planThrough(files, tenant, '--all'), 'errors: path-not-found')
  })

  it('gets the change only in the clusters whose ref the merge or a release moves', async () => {
    const files = {
      ...following('a', { branch: 'main' }),
      ...following('b', { branch: 'production' }),
      ...following('c', { branch: 'unborn' }),
      ...following('d', { semver: '1.x' }),
      ...following('e', { tag: 'v1.0.0' }),
      ...following('f', { tag: 'stable' }),
    }
    const tenant = await tenantChange()
    await tenant.git('branch', 'production', 'main')
    const result = await planThrough(files, tenant, '--offline')
    expect(refsByCluster(result)).toEqual([
      'clusters/a: branch main',
      'clusters/b: branch production unreached',
      'clusters/c: branch unborn',
      'clusters/d: semver 1.x',
      'clusters/e: tag v1.0.0 unreached',
      'clusters/f: tag stable',
    ])
    expect(changesByCluster(result)).toEqual([
      `clusters/a: ${EDIT}`,
      `clusters/c: ${EDIT}`,
      `clusters/d: ${EDIT} later`,
      `clusters/f: ${EDIT} later`,
    ])
    const pinnedOnly = await planThrough(following('e', { tag: 'v1.0.0' }), tenant, '--offline')
    expectPlan(pinnedOnly)
  })

  it('reads an artifact that each merge publishes from its directory', async () => {
    const url = 'oci://registry.example.invalid:5000/acme/harbor'
    const reading = (name, ref) =>
      clusterOf(name, [
        tenantSource({ url, ref }, 'OCIRepository'),
        tenantKustomization({ path: './', sourceRef: { kind: 'OCIRepository', name: 'harbor' } }),
      ])
    const files = {
      ...reading('a', undefined),
      ...reading('b', { tag: 'latest-stable' }),
      ...reading('c', { semver: '>=1.0.0' }),
      ...reading('d', { tag: '1.4.2' }),
      ...reading('e', { tag: 'main-3f9a2c1' }),
    }
    const tenant = await changeIn(
      'git@example.invalid:acme/harbor',
      tides({ a: '1' }),
      tides({ a: '2' }),
    )
    const result = await planThrough(files, tenant, `--source=${url}:latest=deploy`, '--offline')
    expectPlan(result, EDIT, EDIT, EDIT)
    expect(changesByCluster(result)).toEqual([
      `clusters/a: ${EDIT}`,
      `clusters/b: ${EDIT} later`,
      `clusters/c: ${EDIT} later`,
    ])
  })
})
