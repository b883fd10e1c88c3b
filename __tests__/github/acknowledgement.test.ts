import { describe, expect, it } from 'vitest'
import { configMap, deployment, fleet, object, yaml } from '../support/manifests.ts'
import { runAction } from '../support/runner.ts'
import { suite } from '../support/suite.ts'
import {
  commitTo,
  githubFor,
  publishFromWorkflowRun,
  publishPlan,
  QUIET,
  runInMergeQueue,
} from '../support/workflows.ts'

const LABEL = 'Intended loss'
const claim = (name) => ({
  [`apps/${name}.yaml`]: yaml(object('v1', 'PersistentVolumeClaim', `shop/${name}`)),
})
const page = (key) => ({ 'apps/page.yaml': yaml(configMap('shop/page', { key })) })
const FILES = { ...fleet(), ...claim('one'), ...claim('two'), ...page('old') }
const configured = (config) => ({
  ...FILES,
  '.flux-plan.yaml': yaml({ 'acknowledge-label': LABEL, ...config }),
})
const BASE = configured({ 'fail-on': ['data-loss'] })
const DELETE_ONE = { 'apps/one.yaml': null }
const DELETE_TWO = { 'apps/two.yaml': null }

async function push(github, files, options) {
  await github.repository.commit(files)
  return runAction(github, options)
}

function relabel(github, login) {
  github.unlabel(LABEL, login)
  github.label(LABEL, login)
}

suite('acknowledge-label', ['kustomize'], () => {
  it('lets through what the comment showed, until a push adds to it or the label comes off', async () => {
    const github = await githubFor(BASE, DELETE_ONE)
    const outcome = ({ status }) => [status, github.comments[0].body]
    expect(outcome(await runAction(github))).toEqual([
      1,
      expect.stringContaining('put the label `Intended loss` on'),
    ])

    github.label(LABEL, 'maintainer')
    const acknowledged = await runAction(github, { inputs: { 'check-name': 'Plan' } })
    expect(outcome(acknowledged)).toEqual([
      0,
      expect.stringContaining('`maintainer` acknowledged 1 data-loss risk'),
    ])
    expect([acknowledged.outputs.verdict, github.checks[0].conclusion]).toEqual([
      'destructive',
      'success',
    ])

    // Neither another error nor a run that breaks off is let through, and neither costs the
    // acknowledgement.
    expect((await push(github, { 'apps/broken.yaml': 'a: [' })).status).toBe(1)
    expect((await runAction(github, { inputs: { helm: 'broken' } })).status).toBe(1)
    expect((await push(github, { 'apps/broken.yaml': null, ...page('new') })).status).toBe(0)

    const why =
      /did not show 1 data-loss risk \(`?PersistentVolumeClaim\/shop\/two`?\).*put it on again/
    const added = await push(github, DELETE_TWO)
    expect([...outcome(added), added.stdout]).toEqual([
      1,
      expect.stringMatching(why),
      expect.stringMatching(why),
    ])
    // The comment shows the second claim by now, but did not when the label went on.
    expect((await runAction(github)).status).toBe(1)

    relabel(github, 'owner')
    expect(outcome(await runAction(github))).toEqual([
      0,
      expect.stringContaining('`owner` acknowledged 2'),
    ])
    github.unlabel(LABEL, 'owner')
    expect(outcome(await runAction(github))).toEqual([
      1,
      expect.not.stringContaining('acknowledged'),
    ])
  })

  it('covers nothing that came before the comment, and heeds no copy of the comment by someone else', async () => {
    const github = await githubFor(BASE, DELETE_ONE)
    await runAction(github)
    const [{ body }] = github.comments.splice(0)
    github.add(github.comments, { body, user: { login: 'author', type: 'User' } })
    github.label(LABEL, 'author')
    expect([(await runAction(github)).status, (await runAction(github)).status]).toEqual([1, 1])
  })

  it('goes by the comment as it was, where the label goes on while a run is under way', async () => {
    const github = await githubFor(BASE, DELETE_ONE)
    await runAction(github)
    github.faults = [{ on: /PATCH .*comments/, before: () => github.label(LABEL, 'maintainer') }]
    expect([(await runAction(github)).status, (await runAction(github)).status]).toEqual([1, 0])

    github.faults = [{ on: /PATCH .*comments/, before: () => relabel(github, 'maintainer') }]
    expect([(await push(github, DELETE_TWO)).status, (await runAction(github)).status]).toEqual([
      1, 1,
    ])
  })

  it("lets a rule's error through only for the values that were shown", async () => {
    const github = await githubFor(
      configured({ rules: [{ kind: 'ConfigMap', level: 'error' }] }),
      page('new'),
    )
    await runAction(github)
    github.label(LABEL.toUpperCase(), 'maintainer')
    const moved = await push(github, {
      'apps/page.yaml': `# moved down\n${page('new')['apps/page.yaml']}`,
    })
    expect([moved.status, moved.outputs.verdict]).toEqual([0, 'error'])
    expect((await push(github, page('other'))).status).toBe(1)
  })

  it('lets nothing through while GitHub does not say who put it on', async () => {
    const github = await githubFor(FILES, DELETE_ONE)
    const inputs = { 'fail-on': 'destructive', 'acknowledge-label': LABEL }
    await runAction(github, { inputs })
    github.label(LABEL, 'maintainer')
    github.faults = [{ on: /GET .*events/, status: 422 }]
    expect(await runAction(github, { inputs })).toMatchObject({
      status: 1,
      stdout: expect.stringContaining('Could not read who put the label'),
    })
    expect((await runAction(github, { inputs })).status).toBe(0)
  })

  it('works for a fork, whose job only reads the comment that workflow_run writes', async () => {
    const github = await githubFor(BASE, DELETE_ONE)
    const bothWorkflows = async () => {
      github.permissions = {}
      const { status, outputs } = await runAction(github, { inputs: QUIET })
      github.permissions = { 'pull-requests': 'write' }
      return [status, (await publishFromWorkflowRun(github, outputs['plan-file'])).status]
    }
    expect(await bothWorkflows()).toEqual([1, 1])
    github.label(LABEL, 'maintainer')
    expect(await bothWorkflows()).toEqual([0, 0])
    expect(github.comments).toMatchObject([
      { body: expect.stringContaining('`maintainer` acknowledged') },
    ])
    await github.repository.commit(DELETE_TWO)
    expect(await bothWorkflows()).toEqual([1, 1])
    expect(github.comments[0].body).toContain('did not show 1 data-loss risk')
  })

  it('holds in a merge queue, except for what the newer base adds', async () => {
    const listed = (...resources) => ({ 'apps/kustomization.yaml': yaml({ resources }) })
    const base = {
      ...BASE,
      ...listed('page.yaml', 'old'),
      'apps/old/kustomization.yaml': yaml({ resources: ['a.yaml'] }),
    }
    const claims = (...names) => ({
      'apps/old/a.yaml': names.map((name) => claim(name)[`apps/${name}.yaml`]).join('---\n'),
    })
    const github = await githubFor({ ...base, ...claims('one') }, listed('page.yaml'))
    await runAction(github)
    expect((await runInMergeQueue(github)).status).toBe(1)

    github.label(LABEL, 'maintainer')
    const [{ body }] = github.comments
    await commitTo(github.repository, 'main', page('newer'))
    expect(await runInMergeQueue(github)).toMatchObject({
      status: 0,
      summary: expect.stringContaining('`maintainer` acknowledged'),
    })
    await commitTo(github.repository, 'main', claims('one', 'two'))
    expect(await runInMergeQueue(github)).toMatchObject({
      status: 1,
      stdout: expect.stringMatching(/did not show .*PersistentVolumeClaim\/shop\/two/),
    })
    expect(github.comments).toMatchObject([{ body }])
  })
})

describe('acknowledge-label on a saved plan', () => {
  const inputs = { 'fail-on': 'destructive', 'acknowledge-label': LABEL }
  const place = { cluster: 'clusters/prod', kustomization: 'flux-system/apps' }
  const deletions = (count, name) =>
    Array.from({ length: count }, (_, index) => ({
      ...place,
      id: `PersistentVolumeClaim/shop/${name}-${index}`,
      apiVersion: 'v1',
      action: 'deleted',
      cause: 'change',
      risks: ['data-loss'],
    }))

  /** The outcome of a run after the label has gone on. */
  async function labelled(lists) {
    const github = await githubFor(FILES, page('new'))
    expect((await publishPlan(github, lists, inputs)).status).toBe(1)
    github.label(LABEL, 'maintainer')
    return { github, status: (await publishPlan(github, lists, inputs)).status }
  }

  it('lets an immutable field through', async () => {
    const error = {
      ...place,
      id: 'Job/shop/migrate',
      code: 'immutable-field',
      message: 'It cannot change.',
    }
    expect((await labelled({ errors: [error] })).status).toBe(0)
  })

  it('covers more deletions than it can list one by one, as long as they stay the same', async () => {
    const { github, status } = await labelled({ changes: deletions(600, 'a') })
    const other = await publishPlan(
      github,
      { changes: [...deletions(599, 'a'), ...deletions(1, 'b')] },
      inputs,
    )
    expect([status, other.status]).toEqual([0, 1])
  })

  it('does not cover what was cut from the comment', async () => {
    const { github, status } = await labelled({ changes: deletions(400, 'long'.repeat(60)) })
    expect([status, github.comments[0].body]).toEqual([
      1,
      expect.stringContaining('split the pull request'),
    ])
  })
})

suite('verdict-label', ['kustomize'], () => {
  it('keeps one label with the verdict, and touches no other', async () => {
    const web = (tag) => ({
      'apps/web.yaml': yaml(deployment('shop/web', { image: `web:${tag}` })),
    })
    const github = await githubFor({ ...FILES, ...web('2.4.1') }, web('2.4.2'))
    github.label('dependencies', 'maintainer')
    expect([(await runAction(github)).outputs.verdict, github.labels]).toEqual([
      'routine',
      ['dependencies'],
    ])
    const options = { inputs: { 'verdict-label': 'true' } }
    github.definedLabels = ['flux-plan:routine']
    await runAction(github, options)
    await runAction(github, options)
    expect(github.labels).toEqual(['dependencies', 'flux-plan:routine'])
    // A label that cannot be made leaves none, and not the old one.
    expect([(await push(github, DELETE_ONE, options)).stdout, github.labels]).toEqual([
      expect.stringMatching(/no label flux-plan:destructive. Create it, or grant "issues: write"/),
      ['dependencies'],
    ])
    github.permissions.issues = 'write'
    expect([(await runAction(github, options)).outputs.verdict, github.labels]).toEqual([
      'destructive',
      ['dependencies', 'flux-plan:destructive'],
    ])
  })
})
