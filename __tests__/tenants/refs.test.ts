import { beforeAll, expect, it } from 'vitest'
import { verdictOf } from '../../src/plan/verdict.ts'
import { expectPlan, fieldsOf } from '../support/assertions.ts'
import { chart } from '../support/findings.ts'
import {
  bootstrap,
  configMap,
  fleet,
  helmRelease,
  kustomization,
  ORIGIN,
  source,
  yaml,
} from '../support/manifests.ts'
import { newDirectory, output, writeTree } from '../support/programs.ts'
import { pullRequest, Repository } from '../support/repository.ts'
import { serveGit, startRegistry } from '../support/servers.ts'
import { suite } from '../support/suite.ts'
import { changeIn, changesByCluster, plan, refsByCluster } from '../support/tenants.ts'

const EDIT = 'drifted ConfigMap/shop/page'
const page = (version, directory = 'apps') => ({
  [`${directory}/page.yaml`]: yaml(configMap('shop/page', { version })),
})
const versions = (result) => fieldsOf(result, 'ConfigMap/shop/page')['data.version']
const cluster = (name, ref, ...objects) => ({
  ...bootstrap(`clusters/${name}`, { ref }),
  [`clusters/${name}/apps.yaml`]: yaml(kustomization('apps'), ...objects),
})
const PROMOTED = {
  ...cluster('staging', { branch: 'main' }),
  ...cluster('prod', { branch: 'production' }),
  ...page('1'),
}

async function withProduction(base, head) {
  const repository = await changeIn(ORIGIN, base, head)
  await repository.git('branch', 'production', 'main')
  return repository
}

suite('a root that follows another branch', ['kustomize'], () => {
  it('gets a change from the pull request into that branch, and from no other', async () => {
    const repository = await withProduction(PROMOTED, page('2'))
    const intoMain = await plan(repository, '--offline')
    expect(changesByCluster(intoMain)).toEqual([`clusters/staging: ${EDIT}`])
    expect(intoMain.changes[0].source.file).toBe('apps/page.yaml')
    expect(refsByCluster(intoMain)).toEqual([
      'clusters/prod: branch production unreached',
      'clusters/staging: branch main',
    ])
    expect(changesByCluster(await plan(repository, '--offline', '--all'))).toHaveLength(1)
    const promotion = await plan(repository, '--offline', '--base=production')
    expect(changesByCluster(promotion)).toEqual([`clusters/prod: ${EDIT}`])
  })

  it('is planned if the base branch is not known, or if its own does not exist', async () => {
    const repository = await withProduction(PROMOTED, page('2'))
    expectPlan(await plan(repository, '--offline', '--base=HEAD~1'), EDIT, EDIT)
    await repository.commit({})
    writeTree(repository.directory, page('3'))
    expectPlan(await plan(repository, '--offline', '--base=HEAD'), EDIT, EDIT)
    await repository.git('branch', '--delete', 'production')
    expectPlan(await plan(repository, '--offline'), EDIT, EDIT)
  })

  it('is found from a shallow clone, by asking the origin', async () => {
    const repositories = {}
    const url = `${(await serveGit(repositories)).url}/acme/fleet`
    const files = Object.entries(PROMOTED).map(([path, text]) => [path, text.replace(ORIGIN, url)])
    repositories.fleet = await withProduction(Object.fromEntries(files), {})
    const clone = new Repository()
    await clone.git('clone', '--quiet', '--depth=1', '--branch=main', url, '.')
    writeTree(clone.directory, page('2'))
    expect(changesByCluster(await plan(clone))).toEqual([`clusters/staging: ${EDIT}`])
  })

  it('is told by the built source, which a patch may point at the base branch', async () => {
    const patch = '[{"op": "replace", "path": "/spec/ref/branch", "value": "main"}]'
    const patched = yaml({
      resources: ['flux-system/gotk-sync.yaml', 'apps.yaml'],
      patches: [{ target: { kind: 'GitRepository' }, patch }],
    })
    const base = { ...PROMOTED, 'clusters/prod/kustomization.yaml': patched }
    expectPlan(await plan(await withProduction(base, page('2')), '--offline'), EDIT, EDIT)
  })

  it('is planned at both branches when the change moves it to the base branch', async () => {
    const repository = await withProduction(PROMOTED, page('2'))
    await repository.git('branch', '--force', 'main')
    await repository.commit(cluster('prod', { branch: 'main' }))
    expect(changesByCluster(await plan(repository, '--offline')).sort()).toEqual([
      `clusters/prod: ${EDIT}`,
      'clusters/prod: drifted GitRepository/flux-system/flux-system',
    ])
  })

  it('has its own files accounted for, without a warning that nothing reads them', async () => {
    const head = {
      'clusters/prod/more.yaml': yaml(configMap('flux-system/more')),
      'forgotten/page.yaml': yaml(configMap('shop/other')),
    }
    const result = await plan(await withProduction(PROMOTED, head), '--offline')
    expectPlan(result, 'warnings: unread-file')
    expect(result.warnings[0].source.file).toBe('forgotten/page.yaml')
  })

  it('still gets the change through a child source that follows the base branch', async () => {
    const child = [
      source('GitRepository', 'trunk', { url: ORIGIN, ref: { branch: 'main' } }),
      kustomization('docs', { sourceRef: { kind: 'GitRepository', name: 'trunk' } }),
    ]
    const docs = (text) => ({ 'docs/index.yaml': yaml(configMap('shop/docs', { text })) })
    const base = {
      ...cluster('prod', { branch: 'production' }, ...child),
      ...page('1'),
      ...docs('a'),
    }
    const repository = await withProduction(base, { ...page('2'), ...docs('b') })
    const result = await plan(repository, '--offline')
    expectPlan(result, 'drifted ConfigMap/shop/docs')
    expect(refsByCluster(result)).toEqual(['clusters/prod: branch production'])
  })
})

suite('a child source of the same repository', ['kustomize'], () => {
  const through = (ref, spec = {}) => ({
    ...fleet(
      { sourceRef: { kind: 'GitRepository', name: 'twin' }, ...spec },
      source('GitRepository', 'twin', { url: ORIGIN, ref }),
    ),
    ...page('1'),
  })

  it('on another branch gets a change from the pull request into that branch', async () => {
    const repository = await withProduction(through({ branch: 'production' }), page('2'))
    const intoMain = await plan(repository, '--offline')
    expectPlan(intoMain)
    expect(refsByCluster(intoMain)).toEqual(['clusters/prod: branch production unreached'])
    expectPlan(await plan(repository, '--offline', '--base=production'), EDIT)
  })

  it('on a range of tags gets files when released, and a new spec at once', async () => {
    const range = { semver: '1.x' }
    const own = { 'clusters/prod/own.yaml': yaml(configMap('flux-system/own')) }
    const files = await changeIn(ORIGIN, through(range), { ...page('2'), ...own })
    expect(changesByCluster(await plan(files, '--offline')).sort()).toEqual([
      'clusters/prod: created ConfigMap/flux-system/own',
      `clusters/prod: ${EDIT} later`,
    ])
    const commonMetadata = { labels: { team: 'shop' } }
    const spec = await changeIn(ORIGIN, through(range), through(range, { commonMetadata }))
    expect(changesByCluster(await plan(spec, '--offline'))).toContain(`clusters/prod: ${EDIT}`)
  })
})

suite("the root's own tag", ['kustomize'], () => {
  const at = (tag) => cluster('prod', { tag })

  it('gets a change when it is released', async () => {
    const result = await plan(await changeIn(ORIGIN, { ...at('v1'), ...page('1') }, page('2')))
    expect(changesByCluster(result)).toEqual([`clusters/prod: ${EDIT} later`])
  })

  it('is planned at both tags when the change moves it', async () => {
    const repository = await changeIn(ORIGIN, { ...at('v1'), ...page('1') }, page('2'))
    await repository.git('tag', 'v1', 'main')
    await repository.git('tag', 'v2')
    await repository.git('branch', '--force', 'main')
    await repository.commit(at('v2'))
    const flapping = await plan(repository, '--offline')
    expectPlan(flapping, EDIT, 'warnings: root-source-changed')
    expect(changesByCluster(flapping)).toEqual([`clusters/prod: ${EDIT}`])
    expect(versions(flapping)).toEqual(['1', '2'])

    await repository.git('tag', '--force', 'v2')
    const moved = await plan(repository, '--offline')
    expectPlan(moved, EDIT, 'drifted GitRepository/flux-system/flux-system')
  })

  it('says that the rest of a merge which leaves the base branch is not shown', async () => {
    const base = { ...cluster('prod', { branch: 'main' }), ...page('1') }
    const repository = await changeIn(ORIGIN, base, { ...at('v1'), ...page('2') })
    await repository.git('tag', 'v1')
    const result = await plan(repository, '--offline')
    const source = 'drifted GitRepository/flux-system/flux-system'
    expectPlan(result, EDIT, source, 'unchecked: root-source-changed')
  })
})

suite('a published artifact', ['kustomize', 'helm', 'crane', 'flux'], () => {
  const registry = {}
  const SOURCE = 'drifted OCIRepository/flux-system/far'
  const reading = (ref, rest = {}) =>
    fleet(
      { path: './', sourceRef: { kind: 'OCIRepository', name: 'far' } },
      source('OCIRepository', 'far', { url: registry.url, insecure: true, ref, ...rest }),
    )
  const planOf = async (base, head, ...args) => plan(await pullRequest(base, head), ...args)
  beforeAll(async () => {
    registry.url = `oci://${await startRegistry()}/acme/apps`
    for (const tag of ['1.0.0', '1.1.0']) {
      const path = writeTree(newDirectory(), page(tag, '.'))
      const origin = ['--source=local', `--revision=main@sha1:${'0'.repeat(40)}`]
      await output('flux', [
        'push',
        'artifact',
        `${registry.url}:${tag}`,
        '--path',
        path,
        ...origin,
      ])
    }
  })

  it('is fetched at both pins if its pin moves and its directory does not', async () => {
    const base = { ...reading({ tag: '1.0.0' }), ...page('unpublished') }
    const mappings = [
      'OCIRepository/flux-system/far=apps',
      'OCIRepository/flux-system/far=.',
      `${registry.url}:latest=apps`,
    ]
    for (const mapping of mappings) {
      const result = await planOf(base, reading({ tag: '1.1.0' }), `--source=${mapping}`)
      expect(versions(result), mapping).toEqual(['1.0.0', '1.1.0'])
    }
  })

  it('is rendered from its directory where it is a chart', async () => {
    const till = (version) => chart('till', { 'page.yaml': configMap('shop/page', { version }) })
    const release = helmRelease('flux-system/till', {
      chartRef: { kind: 'OCIRepository', name: 'till' },
    })
    const url = 'oci://registry.example.invalid/acme/till'
    const base = {
      ...fleet({}, source('OCIRepository', 'till', { url, ref: { semver: '*' } })),
      'apps/till.yaml': yaml(release),
      ...till('1'),
    }
    const result = await planOf(base, till('2'), '--offline', `--source=${url}:latest=charts/till`)
    expect(changesByCluster(result)).toEqual([`clusters/prod: ${EDIT} later`])
  })

  it('is no all-clear where its directory is outside the repository', async () => {
    const outside = `--source=OCIRepository/flux-system/far=${writeTree(newDirectory(), page('1'))}`
    const result = await planOf(reading({ tag: 'latest' }), { 'generator.cue': 'a: 1\n' }, outside)
    expectPlan(result, 'unchecked: source-unknown')
    expect(verdictOf(result)).toBe('incomplete')
  })

  it('is not fetched by a suspended source, until that is resumed', async () => {
    const suspended = (tag) => reading({ tag }, { suspend: true })
    const held = [SOURCE, 'warnings: held-up']
    expectPlan(await planOf(suspended('1.0.0'), suspended('1.1.0')), ...held)
    expectPlan(await planOf(reading({ tag: '1.0.0' }), suspended('1.1.0')), ...held)
    expectPlan(await planOf(reading({ tag: '1.0.0' }), suspended('1.0.0')), SOURCE)
    expectPlan(await planOf(suspended('1.0.0'), reading({ tag: '1.1.0' })), SOURCE, EDIT)
  })
})
