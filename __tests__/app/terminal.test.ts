import { cpSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { expect, it } from 'vitest'
import { parse, parseAllDocuments } from 'yaml'
import { expectPlan } from '../support/assertions.ts'
import { chart, HERE, page } from '../support/charts.ts'
import {
  configMap,
  deployment,
  fleet,
  helmRelease,
  kustomization,
  object,
  secret,
  yaml,
} from '../support/manifests.ts'
import { execute, newDirectory, output, ROOT, writeTree } from '../support/programs.ts'
import { CLI, pullRequest, Repository } from '../support/repository.ts'
import { shallowCheckout } from '../support/runner.ts'
import { suite } from '../support/suite.ts'

const PASSWORD = 'first-Password-1'
const release = (name, values) =>
  helmRelease(name, {
    chart: { spec: HERE },
    values,
    valuesFrom: [{ kind: 'Secret', name: 'values', optional: true }],
  })
const BASE = {
  ...fleet({}, kustomization('tools')),
  ...chart(page('size: "{{ .Values.size }}"')),
  'chart/values.yaml': 'size: 1\ncolour: red\n',
  'apps/web/release.yaml': yaml(release('shop/web', { size: 2 })),
  'apps/web/values.yaml': yaml(secret('shop/values', { 'values.yaml': `password: ${PASSWORD}` })),
  'apps/api.yaml': yaml(deployment('shop/api')),
  'tools/all.yaml': yaml(release('lab/twin', {}), release('ops/twin', {}), configMap('ops/old')),
}
const HEAD = {
  'apps/web/release.yaml': yaml(release('shop/web', { size: 3 })),
  'apps/api.yaml': yaml(deployment('shop/api', { image: 'app:2' })),
  'tools/all.yaml': yaml(
    release('lab/twin', {}),
    release('ops/twin', {}),
    object('example.com/v1', 'Database', 'ops/db', { spec: { imageName: 'acme/db:17' } }),
    deployment('ops/same', { image: 'docker.io/library/app:1' }),
  ),
}

suite('at the terminal', ['kustomize', 'helm'], () => {
  const made = () => pullRequest(BASE, HEAD)

  it('builds by a name, a directory or a release, and only on request renders releases', async () => {
    const repository = await made()
    const built = async (...args) =>
      parseAllDocuments((await repository.cli('build', ...args)).stdout).map(
        (document) => `${document.get('kind')}/${document.getIn(['metadata', 'name'])}`,
      )
    const own = await built('apps')
    expect(own.toSorted()).toEqual(['Deployment/api', 'HelmRelease/web', 'Secret/values'])
    expect(await built('./apps/web', '--releases')).toEqual([...own, 'ConfigMap/page'])
    expect(await built('web', '--releases')).toEqual(['ConfigMap/page'])
  })

  it("prints a release's values over the chart's defaults, masked", async () => {
    const { stdout, status } = await (await made()).cli('build', '--values', 'web')
    expect([status, parse(stdout)]).toMatchObject([0, { colour: 'red', size: 3 }])
    expect(stdout).toContain('***')
    expect(stdout).not.toContain(PASSWORD)
  })

  it.each([
    [['build', 'tolos'], 'Did you mean flux-system/tools?'],
    [['build', 'twin'], 'twin is not unique. Name one of lab/twin, ops/twin.'],
    [['diff', '--only', 'shop/wbe'], 'Did you mean shop/web?'],
    [['diff', '--fail-on', 'everything'], '--fail-on must be one of'],
    [['diff', '--staged', '--head', 'HEAD'], 'cannot be combined with --head'],
    [['completion', 'csh'], 'must be one of bash, zsh, fish'],
  ])('answers %j with a remedy', async (args, message) => {
    expect(await (await made()).cli(...args)).toMatchObject({
      status: 2,
      stderr: expect.stringContaining(message),
    })
  })

  it('limits a plan and its images, and says so', async () => {
    const repository = await made()
    const ofRelease = await repository.plan('--only', 'web')
    expectPlan(ofRelease, 'drifted ConfigMap/shop/page', 'drifted HelmRelease/shop/web')
    expect(ofRelease).toMatchObject({ only: ['web'], images: [] })
    expect(await repository.cli('diff', '--only', 'lab/twin')).toMatchObject({
      status: 0,
      stdout: expect.stringContaining('covers only lab/twin'),
    })
    expect((await repository.cli('images', '--only', 'apps')).stdout).toBe('app:2\n')
  })

  it('lists the new images, but no old one under another spelling', async () => {
    expect(await (await made()).cli('images')).toMatchObject({
      status: 0,
      stdout: 'acme/db:17\napp:2\n',
    })
  })

  it('exits by --fail-on alone, and never by the configuration', async () => {
    const repository = await pullRequest(
      {
        ...fleet(),
        '.flux-plan.yaml': 'fail-on: [data-loss]\n',
        'apps/a.yaml': yaml(configMap('a/a')),
      },
      { 'apps/a.yaml': '# none\n' },
    )
    const statusOf = async (...args) => (await repository.cli('diff', ...args)).status
    expect([
      await statusOf(),
      await statusOf('--fail-on', 'nothing'),
      await statusOf('--fail-on', 'data-loss,destructive'),
    ]).toEqual([1, 0, 1])
    await repository.commit({ 'apps/a.yaml': 'a: [' })
    expect(await statusOf('--fail-on', 'nothing')).toBe(2)
  })

  it('plans what is staged, and nothing else of the working tree', async () => {
    const repository = await pullRequest({ ...fleet(), 'apps/a.yaml': yaml(configMap('a/a')) })
    writeTree(repository.directory, { 'apps/b.yaml': yaml(configMap('a/b')) })
    await repository.git('add', '--all')
    writeTree(repository.directory, { 'apps/b.yaml': 'a: [', 'apps/a.yaml': null })
    const before = await repository.git('status', '--porcelain')
    expectPlan(await repository.plan('--staged'), 'created ConfigMap/a/b')
    expect(await repository.git('status', '--porcelain')).toBe(before)
  })

  it('fetches the merge base of a shallow clone, or says that it has none', async () => {
    const origin = await pullRequest(
      { ...fleet(), 'apps/a.yaml': yaml(configMap('a/a')) },
      { 'apps/b.yaml': yaml(configMap('a/b')) },
    )
    await origin.git('checkout', '--quiet', 'main')
    await origin.commit({ 'apps/data.yaml': yaml(object('v1', 'PersistentVolumeClaim', 'a/data')) })
    const clone = new Repository()
    clone.directory = await shallowCheckout(origin, 'change')
    await clone.commit({ 'apps/c.yaml': yaml(configMap('a/c')) })
    const own = ['created ConfigMap/a/b', 'created ConfigMap/a/c']
    expectPlan(await clone.plan(), ...own)
    await clone.git('fetch', '--quiet', '--depth=1', 'origin', 'main:refs/remotes/origin/main')
    expectPlan(await clone.plan('--base', 'main'), ...own)
    expect((await clone.cli('diff', '--offline')).stderr).toContain('has no merge base')
    rmSync(origin.directory, { recursive: true })
    expect(await clone.cli('diff')).toMatchObject({
      status: 2,
      stderr: expect.stringContaining('merge base'),
    })
  })

  it('needs no history in a shallow clone whose head names the base as a parent', async () => {
    const origin = await pullRequest(
      { ...fleet(), 'apps/a.yaml': yaml(configMap('a/a')) },
      { 'apps/b.yaml': yaml(configMap('a/b')) },
    )
    const clone = new Repository()
    clone.directory = await shallowCheckout(origin, 'change')
    await clone.git('fetch', '--quiet', '--depth=1', 'origin', 'main:refs/remotes/origin/main')
    expectPlan(await clone.plan('--base', 'origin/main', '--offline'), 'created ConfigMap/a/b')
  })

  it.each([
    ['ver', 'verify'],
    ['build --rel', '--releases'],
    ['diff --fail-on d', 'destructive data-loss'],
    ['completion z', 'zsh'],
  ])('completes "%s" in bash', async (typed, offered) => {
    const script = `eval "$("$0" "$1" completion bash)"
      COMP_WORDS=(flux-plan ${typed}); COMP_CWORD=$((\${#COMP_WORDS[@]} - 1))
      _flux_plan; echo "\${COMPREPLY[*]}"`
    expect(await output('bash', ['-c', script, process.execPath, CLI])).toBe(`${offered}\n`)
  })
})

suite('the hook under the real pre-commit', ['kustomize', 'pre-commit'], () => {
  it('lets a change through, and stops a commit that Flux would fail', async () => {
    const hooks = new Repository()
    for (const part of ['.pre-commit-hooks.yaml', 'dist'])
      cpSync(join(ROOT, part), join(hooks.directory, part), { recursive: true })
    await hooks.git('init', '--quiet')
    const hook = { id: 'flux-plan', args: ['--validate=off', '--fail-on', 'destructive'] }
    const repos = [{ repo: hooks.directory, rev: await hooks.commit({}), hooks: [hook] }]
    const { directory: cwd } = await pullRequest({
      ...fleet(),
      '.pre-commit-config.yaml': yaml({ repos }),
      'apps/a.yaml': yaml(configMap('a/a')),
      'apps/b.yaml': yaml(configMap('a/b')),
    })
    const options = { cwd, env: { PRE_COMMIT_HOME: newDirectory() } }
    await output('pre-commit', ['install'], options)
    const commit = (files) => {
      writeTree(cwd, files)
      return execute('git', ['commit', '--all', '--message', 'edit'], options)
    }
    const edited = { 'apps/a.yaml': yaml(configMap('a/a', { key: 'new' })) }
    expect(await commit(edited)).toMatchObject({ status: 0 })
    expect(await commit({ 'apps/b.yaml': null })).toMatchObject({
      status: 1,
      stderr: expect.stringContaining('--fail-on finds 1 destructive change'),
    })
  })
})
