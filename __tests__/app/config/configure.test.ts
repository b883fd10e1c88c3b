import { join } from 'node:path'
import { expect, it } from 'vitest'
import { expectPlan, fieldsOf } from '../../support/assertions.ts'
import {
  bootstrap,
  configMap,
  deployment,
  fleet,
  kustomization,
  object,
  variablesFrom,
  yaml,
} from '../../support/manifests.ts'
import { newDirectory, writeTree } from '../../support/programs.ts'
import { planOf, pullRequest } from '../../support/repository.ts'
import { runAction } from '../../support/runner.ts'
import { suite } from '../../support/suite.ts'
import { commitTo, githubFor } from '../../support/workflows.ts'

const config = (content) => ({ '.flux-plan.yaml': yaml(content) })
const web = (image, replicas) => ({
  'apps/web.yaml': yaml(deployment('shop/web', { image }, { replicas })),
})
const BASE = {
  ...fleet(),
  ...web('app:1', 1),
  'apps/data.yaml': yaml(object('v1', 'PersistentVolumeClaim', 'shop/data')),
}
const TWO_CLUSTERS = {
  ...BASE,
  ...bootstrap('clusters/test'),
  'clusters/test/apps.yaml': yaml(kustomization('apps')),
}
const STRAY = { 'manual/deep/stray.yaml': yaml(configMap('shop/stray')) }
const DELETION = { 'apps/data.yaml': null }
const DELETED = 'deleted PersistentVolumeClaim/shop/data'
const GUARD = { rules: [{ risk: 'data-loss', level: 'error' }] }
const REPLICAS = [{ paths: ['/spec/replicas'] }]
const planned = ({ clusters }) =>
  clusters.filter((cluster) => cluster.planned).map(({ path }) => path)

suite('.flux-plan.yaml', ['kustomize'], () => {
  it('holds for the change that removes it', async () => {
    const plan = await planOf(
      { ...BASE, ...config(GUARD) },
      { ...DELETION, '.flux-plan.yaml': null },
    )
    expectPlan(plan, DELETED, 'errors: rule-matched')
    expect([plan.verdict, plan.config.pending, plan.errors[0].source.file]).toEqual([
      'error',
      ['rules'],
      'apps/data.yaml',
    ])
  })

  it('holds for a branch that started before it was written, in the command and the action', async () => {
    const github = await githubFor(BASE, DELETION)
    await commitTo(github.repository, 'main', {
      ...bootstrap('clusters/new'),
      ...config({ ...GUARD, path: ['clusters/prod', 'clusters/new'] }),
    })
    expectPlan(await github.repository.plan(), DELETED, 'errors: rule-matched')
    expect((await runAction(github, { branch: 'change' })).outputs).toMatchObject({
      errors: '1',
      deleted: '1',
    })
  })

  it('ignores fields, silences findings and counts both, with any line endings', async () => {
    const text = yaml({ ignore: REPLICAS, rules: [{ code: 'unread-file', level: 'off' }] })
    const saved = `\uFEFF${text.replaceAll('\n', '\r\n')}`
    const plan = await planOf(
      { ...BASE, '.flux-plan.yml': saved },
      { ...web('app:2', 2), ...STRAY },
    )
    expectPlan(plan, 'drifted Deployment/shop/web')
    expect(Object.keys(fieldsOf(plan, 'Deployment/shop/web'))).toEqual([
      'spec.template.spec.containers[name=main].image',
    ])
    expect(plan.stats).toMatchObject({ ignoredFields: 1, hiddenFindings: 1 })
  })

  it('says nothing of files that are not deployed, and still plans those that are', async () => {
    const base = { ...BASE, ...config({ 'not-deployed': ['manual/**', 'apps'] }) }
    expectPlan(await planOf(base, { ...STRAY, ...DELETION }), DELETED)
  })

  it('gives way to flags, and shares its variables with them', async () => {
    const base = {
      ...TWO_CLUSTERS,
      ...fleet(variablesFrom('ConfigMap', 'elsewhere')),
      ...config({
        path: ['clusters/prod'],
        var: { A: 'file', B: 'file' },
        all: true,
        format: 'markdown',
      }),
    }
    const repository = await pullRequest(base, {
      'apps/new.yaml': yaml(configMap('shop/new', { key: '${A} ${B}' })),
    })
    const plan = await repository.plan('--var', 'B=flag')
    expect([planned(plan), plan.changes[0].manifest.data]).toEqual([
      ['clusters/prod'],
      { key: 'file flag' },
    ])
    const other = await repository.plan('--path', 'clusters/test', '--no-all')
    expect([planned(other), plan.stats.affected, other.stats.affected]).toEqual([
      ['clusters/test'],
      2,
      1,
    ])
  })

  it("is not overridden by the action's defaults, only by its inputs", async () => {
    const github = await githubFor(
      { ...BASE, ...config({ 'fail-on': ['changes'], format: 'json' }) },
      web('app:2', 1),
    )
    expect(await runAction(github)).toMatchObject({
      status: 1,
      stdout: expect.stringContaining('"schemaVersion"'),
    })
    expect(github.comments[0].body).toContain('The check fails for 1 change')
    expect((await runAction(github, { inputs: { 'fail-on': 'data-loss' } })).status).toBe(0)
  })

  it('serves the change that adds it only with the keys that hide nothing', async () => {
    const rules = [
      { code: 'unread-file', level: 'off' },
      { kind: 'Deployment', cluster: 'clusters/test', level: 'error' },
    ]
    const hiding = {
      path: ['clusters/prod'],
      ignore: REPLICAS,
      'not-deployed': ['manual'],
      helm: false,
      rules,
    }
    const plan = await planOf(TWO_CLUSTERS, {
      ...web('app:1', 2),
      ...STRAY,
      ...config({ ...hiding, var: { A: 'b' } }),
    })
    expect([plan.changes.length, plan.errors, plan.warnings]).toMatchObject([
      2,
      [{ cluster: 'clusters/test', rule: 2 }],
      [{ code: 'unread-file' }],
    ])
    expect(plan.config.pending.sort()).toEqual(Object.keys(hiding).sort())
  })

  it("is an error in the head's copy, beside the plan that the base's gives", async () => {
    const repository = await pullRequest(
      { ...BASE, ...config(GUARD) },
      { ...DELETION, '.flux-plan.yaml': '\nrule: []' },
    )
    const plan = await repository.plan()
    expectPlan(plan, DELETED, 'errors: invalid-config', 'errors: rule-matched')
    expect(plan.errors[0].source).toEqual({ file: '.flux-plan.yaml', line: 2 })
    expect(await repository.cli('list')).toMatchObject({
      status: 2,
      stderr: expect.stringMatching(/unknown key.*line 2/),
    })
  })

  it('fails every change while it is invalid at the base, except the one that fixes it', async () => {
    const repository = await pullRequest(
      { ...BASE, ...config({ rule: [] }) },
      { 'README.md': 'text' },
    )
    expectPlan(await repository.plan(), 'errors: invalid-config')
    await repository.commit(config(GUARD))
    expectPlan(await repository.plan(), 'warnings: invalid-config')
  })

  it('warns the change that adds a rule for no cluster, and refuses a path that is not there', async () => {
    const rules = [{ cluster: 'prod', level: 'error' }]
    const repository = await pullRequest({ ...BASE, ...config({}) }, config({ rules }))
    expect((await repository.plan()).warnings).toMatchObject([
      { message: expect.stringMatching(/cluster prod.*such as clusters\/prod/) },
    ])
    await repository.commit(config({ path: ['clusters/prod', 'cluster/test'] }))
    expect((await repository.plan()).errors).toMatchObject([
      { message: expect.stringContaining('path[1] is not a directory'), source: { line: 3 } },
    ])
  })

  it('can be another file, which a link in the head does not replace, or one outside the repository', async () => {
    const repository = await pullRequest(
      { ...BASE, 'ci/plan.yaml': yaml(GUARD), 'lax/plan.yaml': '{}' },
      { ...DELETION, ci: { linkTo: 'lax' } },
    )
    expect((await repository.plan('--config', 'ci/plan.yaml')).errors).toMatchObject([
      { code: 'rule-matched' },
    ])
    const outside = join(writeTree(newDirectory(), { 'plan.yaml': yaml(GUARD) }), 'plan.yaml')
    expect((await repository.plan('--config', outside)).errors).toMatchObject([
      { code: 'rule-matched' },
    ])
    expect(await repository.cli('diff', '--config', 'absent.yaml')).toMatchObject({
      status: 2,
      stderr: expect.stringContaining('configuration absent.yaml does not exist'),
    })
  })
})

suite('the ignore file', ['kustomize'], () => {
  it('hides nothing by a misshapen rule, which only the change that fixes it gets past', async () => {
    const rules = (target) => ({ 'ignore.yaml': yaml([{ paths: ['/spec/replicas'], target }]) })
    const repository = await pullRequest({ ...BASE, ...rules('Deployment') }, web('app:1', 2))
    const edit = 'drifted Deployment/shop/web'
    expectPlan(await repository.plan('--ignore', 'ignore.yaml'), edit, 'errors: invalid-config')
    await repository.commit(rules({ kind: 'Deployment' }))
    expectPlan(await repository.plan('--ignore', 'ignore.yaml'), edit, 'warnings: invalid-config')
  })
})
