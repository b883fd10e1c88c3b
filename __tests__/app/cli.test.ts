import { readdirSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { expect, it } from 'vitest'
import { parseAllDocuments } from 'yaml'
import { changeTo, expectPlan, fieldsOf } from '../support/assertions.ts'
import {
  configMap,
  definition,
  deployment,
  fleet,
  kustomization,
  object,
  secret,
  yaml,
} from '../support/manifests.ts'
import { execute, newDirectory, output, pathWith, ROOT, writeTree } from '../support/programs.ts'
import { CLI, pullRequest } from '../support/repository.ts'
import { suite } from '../support/suite.ts'

const BASE = {
  ...fleet(),
  'apps/api.yaml': yaml(deployment('shop/api')),
  'apps/old.yaml': yaml(configMap('shop/old')),
  'apps/login.yaml': yaml(secret('shop/login', { password: 'first-Password-1' })),
}
const HEAD = {
  'apps/api.yaml': yaml(deployment('shop/api', { image: 'app:2' })),
  'apps/old.yaml': null,
  'apps/new.yaml': yaml(configMap('shop/new', { opens: 'dawn' })),
  'apps/login.yaml': yaml(secret('shop/login', { password: 'second-Password-2' })),
}
const EVERYDAY = [
  'created ConfigMap/shop/new',
  'deleted ConfigMap/shop/old',
  'drifted Deployment/shop/api',
  'drifted Secret/shop/login',
]

suite('the command line', ['kustomize'], () => {
  it('plans an everyday change, and gives the same bytes each time', async () => {
    const repository = await pullRequest(BASE, HEAD)
    const plan = await repository.plan()
    expectPlan(plan, ...EVERYDAY)
    expect(fieldsOf(plan, 'Deployment/shop/api')).toEqual({
      'spec.template.spec.containers[name=main].image': ['app:1', 'app:2'],
    })
    expect(changeTo(plan, 'Secret/shop/login').fields).toMatchObject([
      { path: 'data.password', before: '***', after: '***', masked: true },
    ])
    expect(changeTo(plan, 'ConfigMap/shop/new').manifest).toEqual(
      configMap('shop/new', { opens: 'dawn' }),
    )
    expect(JSON.stringify(await repository.plan())).toBe(JSON.stringify(plan))
  })

  it('colours its text only when asked or on a terminal', async () => {
    const repository = await pullRequest(BASE, HEAD)
    const { stdout } = await repository.cli('diff')
    expect(stdout).toContain('1 created, 2 drifted, 1 deleted.')
    expect(stdout).not.toContain('\u001b')
    repository.env = { FORCE_COLOR: '1' }
    expect((await repository.cli('diff')).stdout).toContain('\u001b[32m        + app:2')
  })

  it('plans the working tree as Git would commit it, and writes nothing to the checkout', async () => {
    const repository = await pullRequest({ ...BASE, '.gitignore': 'scratch.yaml\n' })
    writeTree(repository.directory, { ...HEAD, 'apps/scratch.yaml': 'not: [valid' })
    const snapshot = () =>
      readdirSync(repository.directory, { recursive: true }).map((path) => [
        path,
        statSync(join(repository.directory, path)).size,
      ])
    const before = snapshot()
    const plan = await repository.plan()
    expectPlan(plan, ...EVERYDAY)
    expect(plan.uncommitted).toBe(true)
    expect(snapshot()).toEqual(before)
    expectPlan(await repository.plan('--head', 'HEAD'))
  })

  it('compares from the merge base, so later commits on the base are not blamed on the change', async () => {
    const repository = await pullRequest(BASE, HEAD)
    await repository.git('checkout', '--quiet', 'main')
    await repository.commit({ 'apps/later.yaml': yaml(configMap('shop/later')) })
    expectPlan(await repository.plan('--head', 'change'), ...EVERYDAY)
  })

  it('builds nothing for a file that no manifest names, but does for one that a generator reads', async () => {
    const base = {
      ...fleet(),
      'apps/kustomization.yaml': yaml({
        configMapGenerator: [
          { name: 'page', files: ['page.md'], options: { disableNameSuffixHash: true } },
        ],
      }),
      'apps/page.md': 'a',
      'clusters/prod/flux-system/gotk-components.yaml': yaml(
        definition('Alert', 'notification.toolkit.fluxcd.io', {
          kind: { type: 'string', enum: ['ArtifactGenerator'] },
        }),
      ),
    }
    const unread = await (await pullRequest(base, { 'README.md': 'b' })).plan()
    expect(unread).toMatchObject({
      changes: [],
      clusters: [{ path: 'clusters/prod', affected: false }],
      stats: { builds: 0 },
    })
    expectPlan(
      await (await pullRequest(base, { 'apps/page.md': 'b' })).plan(),
      'drifted ConfigMap/page',
    )
  })

  it.each([
    ['a generator that is configured in JSON', 'page.md', 'generators: [made.json]'],
    ['an escaped name', 'page.md', 'configMapGenerator: [{name: page, files: ["p\\x61ge.md"]}]'],
    [
      'a folded name',
      'my page.md',
      'configMapGenerator:\n- name: page\n  files:\n  - page=my\n    page.md',
    ],
    [
      'a quote in a name',
      "it's.md",
      "configMapGenerator: [{name: page, files: ['page=it''s.md']}]",
    ],
  ])('finds the reader of a file through %s', async (_, file, entries) => {
    const options = { disableNameSuffixHash: true }
    const base = {
      ...fleet(),
      'apps/kustomization.yaml': `${entries}\n${yaml({ generatorOptions: options })}`,
      'apps/made.json': JSON.stringify(
        object('builtin', 'ConfigMapGenerator', 'page', { files: ['page.md'], options }),
      ),
      [`apps/${file}`]: 'a',
    }
    expectPlan(
      await (await pullRequest(base, { [`apps/${file}`]: 'b' })).plan(),
      'drifted ConfigMap/page',
    )
  })

  it('prints masked builds, and lists why each Kustomization is affected', async () => {
    const repository = await pullRequest(
      { ...BASE, ...fleet({}, kustomization('idle')), 'idle/a.yaml': yaml(configMap('shop/idle')) },
      HEAD,
    )
    const built = await repository.cli('build', 'flux-system/apps')
    const objects = parseAllDocuments(built.stdout).map((document) => document.toJS())
    expect([built.status, objects.map(({ metadata }) => metadata.name).sort()]).toEqual([
      0,
      ['api', 'login', 'new'],
    ])
    expect(objects.find(({ kind }) => kind === 'Secret').data).toEqual({ password: '***' })
    const listed = await repository.cli('list')
    expect(listed.stdout).toMatch(/flux-system\/apps .*apps\/api.yaml changed/)
    expect(listed.stdout).toMatch(
      /flux-system\/idle +GitRepository\/flux-system\/flux-system +\.\/idle +-\n/,
    )
  })

  it.each([
    [['diff', '--repo', '/nonexistent'], /not a Git checkout.*--repo/],
    [['diff', '--base', 'nope'], /revision nope is not in this clone/],
    [['diff', '--head', 'nope'], /revision nope is not in this clone. Check --head/],
    [['diff', '--kubeconfig', 'absent'], /kubeconfig absent does not exist/],
    [['diff', '--kubeconfig', 'apps/api.yaml'], /no current context/],
    [['diff', '--target', 'cluster'], /No kubeconfig was found/],
    [['diff', '--target', 'sandbox', '--kubeconfig', 'x'], /refuses --kubeconfig/],
    [['diff', '--target', 'moon'], /--target must be one of git, cluster/],
    [['diff', '--var', 'oops'], /--var must be of the form NAME=VALUE/],
    [['diff', '--ignore', 'absent.yaml'], /ignore file absent.yaml does not exist/],
    [['diff', '--nonsense'], /unknown option/],
    [['build', 'flux-system/nope'], /no Kustomization flux-system\/nope/],
    [['render', 'apps/api.yaml'], /apps\/api.yaml is not a flux-plan plan/],
  ])('answers %j with one clear line and status 2', async (args, message) => {
    const { status, stdout, stderr } = await (await pullRequest(BASE, HEAD)).cli(...args)
    expect([status, stdout, stderr.trim().split('\n')]).toEqual([
      2,
      '',
      [expect.stringMatching(message)],
    ])
  })

  it('says what to do when kustomize is missing', async () => {
    const repository = await pullRequest(BASE, HEAD)
    repository.env = { PATH: pathWith('git') }
    expect(await repository.cli('diff', '--offline')).toMatchObject({
      status: 2,
      stderr: expect.stringMatching(/^flux-plan: kustomize is not on PATH.*Install it.*\n$/),
    })
  })
})

suite('the last resort for kustomize', ['kubectl'], () => {
  it('is kubectl, with a warning', async () => {
    const repository = await pullRequest(BASE, HEAD)
    repository.env = { PATH: pathWith('git', 'kubectl') }
    expectPlan(await repository.plan('--offline'), ...EVERYDAY, 'warnings: kubectl-fallback')
  })
})

suite('an installation', ['kustomize', 'helm', 'npm'], () => {
  it('from npm pack plans a change outside the checkout', async () => {
    const [prefix, repository] = [newDirectory(), await pullRequest(BASE, HEAD)]
    const tarball = (
      await output('npm', ['pack', '--silent', '--pack-destination', prefix], { cwd: ROOT })
    ).trim()
    await output('npm', [
      'install',
      '--global',
      '--offline',
      '--prefix',
      prefix,
      join(prefix, tarball),
    ])
    const { status, stdout } = await execute(join(prefix, 'bin/flux-plan'), ['diff'], {
      cwd: repository.directory,
    })
    expect([status, stdout]).toEqual([1, expect.stringContaining('Deployment/shop/api drifted')])
  })

  it('runs the demo, with its chart bump and its deletion', async () => {
    const plan = JSON.parse(
      await output(process.execPath, [join(ROOT, 'scripts/demo.mjs'), '--format', 'json']),
    )
    expect(plan.clusters.map(({ path }) => path)).toEqual([
      'clusters/production',
      'clusters/staging',
    ])
    expect(changeTo(plan, 'Deployment/shop/cache').release).toBe('shop/cache')
    expect(changeTo(plan, 'PersistentVolumeClaim/shop/uploads')).toMatchObject({
      action: 'deleted',
      risks: ['data-loss'],
    })
    expect([plan.errors, plan.warnings, plan.unchecked]).toEqual([[], [], []])
  })

  it('prints its help and version', async () => {
    expect(await output(process.execPath, [CLI, 'diff', '--help'])).toContain(
      '--kubernetes-version <VERSION>',
    )
    expect(await output(process.execPath, [CLI, '--version'])).toMatch(/^\d+\.\d+\.\d+\n$/)
  })
})
