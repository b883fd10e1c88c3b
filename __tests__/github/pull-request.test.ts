import { existsSync, readFileSync, writeFileSync } from 'node:fs'
import { expect, it } from 'vitest'
import { bootstrap, configMap, fleet, kustomization, object, yaml } from '../support/manifests.ts'
import { pullRequestEvent, runAction, shallowCheckout } from '../support/runner.ts'
import { suite } from '../support/suite.ts'
import {
  commitTo,
  githubFor,
  publishFromWorkflowRun,
  publishPlan,
  QUIET,
} from '../support/workflows.ts'

const page = (key) => ({ 'apps/page.yaml': yaml(configMap('shop/page', { key })) })
const CLAIM = { 'apps/data.yaml': yaml(object('v1', 'PersistentVolumeClaim', 'shop/data')) }
const DELETION = { 'apps/data.yaml': null }
const BASE = { ...fleet(), ...page('old'), ...CLAIM }

/** The event after the base is changed, while the test merge is still on the old one. */
async function retargeted(github, from, to) {
  const { pull_request: pullRequest, ...rest } = await pullRequestEvent(github.repository, from)
  github.pulls[0].base = to
  const base = { ref: to, sha: await github.repository.git('rev-parse', to) }
  return { ...rest, pull_request: { ...pullRequest, base } }
}

suite('a retargeted pull request', ['kustomize'], () => {
  const inputs = { 'fail-on': 'destructive' }

  it('shows the deletion that it takes over from its old base', async () => {
    const github = await githubFor(BASE, DELETION)
    await github.repository.git('branch', 'stacked')
    await github.repository.commit(page('new'))
    const { status, outputs } = await runAction(github, {
      payload: await retargeted(github, 'stacked', 'main'),
      inputs,
    })
    expect([status, outputs]).toMatchObject([1, { deleted: '1', drifted: '1' }])
    expect(github.reviewComments).toMatchObject([{ path: 'apps/data.yaml', side: 'LEFT' }])
  })

  it('shows the deletion of what only its new base has, though the old one is an ancestor of that', async () => {
    const following = bootstrap('clusters/prod', { ref: { branch: 'stacked' } })
    const github = await githubFor({ ...fleet(), ...following, ...page('old') }, CLAIM)
    await github.repository.git('branch', 'stacked')
    await github.repository.commit(DELETION)
    const { status, outputs } = await runAction(github, {
      payload: await retargeted(github, 'main', 'stacked'),
      inputs,
    })
    expect([status, outputs.deleted]).toEqual([1, '1'])
  })

  it('is told from one whose base has only moved on, which keeps its test merge', async () => {
    const github = await githubFor(BASE, page('new'))
    const payload = await pullRequestEvent(github.repository)
    payload.pull_request.base.sha = await commitTo(github.repository, 'main', DELETION)
    const { outputs } = await runAction(github, { payload })
    const plan = JSON.parse(readFileSync(outputs['plan-file'], 'utf8'))
    expect([plan.head, outputs.created]).toEqual([
      await github.repository.git('rev-parse', 'merge'),
      '0',
    ])
  })
})

suite('a closed pull request', ['kustomize'], () => {
  it('keeps its plan when it is edited, and when an old run is repeated', async () => {
    const github = await githubFor(BASE, DELETION)
    const payload = await pullRequestEvent(github.repository)
    await runAction(github, { payload })
    const before = structuredClone([github.comments, github.reviewComments])
    github.pulls[0].state = 'closed'
    await commitTo(github.repository, 'main', DELETION)
    const edited = {
      ...payload,
      action: 'edited',
      pull_request: { ...payload.pull_request, state: 'closed' },
    }
    expect((await runAction(github, { payload: edited, branch: 'main' })).status).toBe(0)
    await runAction(github, { payload, branch: 'main' })
    expect([github.comments, github.reviewComments]).toEqual(before)
  })
})

suite('workflow_run for a branch with two pull requests', ['kustomize'], () => {
  it('publishes on the one that was planned, and on none that the plan merely names', async () => {
    const github = await githubFor(BASE, page('new'))
    await commitTo(github.repository, 'release', { 'README.md': 'text' })
    github.pulls.unshift({ number: 8, state: 'open', base: 'release' })
    const file = (await runAction(github, { inputs: QUIET })).outputs['plan-file']
    const plan = JSON.parse(readFileSync(file, 'utf8'))
    // The fake takes comments on number 7 alone, and counts any other attempt as a violation.
    const commentsAfter = async (changes) => {
      writeFileSync(file, JSON.stringify({ ...plan, ...changes }))
      const { stdout } = await publishFromWorkflowRun(github, file, {
        pull_requests: [{ number: 8 }, { number: 7 }],
      })
      return [github.comments.splice(0).length, /several are open/.test(stdout)]
    }
    expect(await commentsAfter({})).toEqual([1, false])
    expect(await commentsAfter({ pullRequest: 99 })).toEqual([0, false])
    // A plan of the first release has no number.
    expect(await commentsAfter({ pullRequest: undefined })).toEqual([1, false])
    expect(await commentsAfter({ pullRequest: undefined, base: '1'.repeat(40) })).toEqual([0, true])
  })
})

suite("GitHub's replies", ['kustomize'], () => {
  const answer = (type, text) => (response) =>
    response.writeHead(200, { 'content-type': type }).end(text)
  const cutShort = (response, text) => {
    response.writeHead(200, { 'content-type': 'application/json', 'content-length': text.length })
    response.write(text.slice(0, -1), () => response.destroy())
  }
  const signInPage = answer('text/html', '<html>Sign in</html>')

  it('do not count as an empty list when they are cut short or of another shape', async () => {
    const github = await githubFor(BASE, DELETION)
    await runAction(github)
    const reviewComments = [...github.reviewComments]
    github.faults = [
      { on: /GET .*issues\/7\/comments/, reply: cutShort, after: true },
      { on: /GET \/user/, reply: signInPage },
      { on: /GET .*pulls\/7\/files/, reply: answer('application/json', '') },
      { on: /GET .*pulls\/7\/comments/, reply: answer('application/json', '{}') },
    ]
    const { stdout } = await runAction(github)
    expect([github.faults, github.comments.length, github.reviewComments]).toEqual([
      [],
      1,
      reviewComments,
    ])
    expect(stdout).not.toContain('Could not')
  })

  it('do not count as success for a write, which is repeated and then reported', async () => {
    const github = await githubFor(BASE, DELETION)
    github.faults = [
      ...Array(4).fill({ on: /POST .*issues/, reply: signInPage }),
      { on: /POST .*reviews/, reply: answer('application/json', '{}') },
    ]
    expect((await runAction(github)).stdout).toMatch(
      /::warning::Could not comment: .*not the expected JSON/,
    )
    expect([github.comments.length, github.reviewComments.length]).toEqual([0, 1])
  })
})

suite('a full disk on the runner', ['kustomize'], () => {
  it.skipIf(!existsSync('/dev/full'))(
    'fails the step and says why, and the comment is still renewed',
    async () => {
      const github = await githubFor(BASE, page('new'))
      const { status, stdout } = await runAction(github, {
        env: { GITHUB_STEP_SUMMARY: '/dev/full' },
      })
      expect([status, stdout, github.comments.length]).toEqual([
        1,
        expect.stringMatching(/::error::.*disk is full/),
        1,
      ])
    },
  )
})

suite('two runs at once', ['kustomize'], () => {
  /** Holds the first such request until the second has come too. */
  function meeting(on) {
    let release: () => void
    const second = new Promise((resolve) => {
      release = resolve
    })
    return [
      { on, before: () => second },
      { on, before: () => release() },
    ]
  }

  it.each([
    ['summary comment', /POST .*issues/, {}],
    ['review comment', /POST .*reviews/, { comment: 'false' }],
  ])('leave one %s', async (_, write, inputs) => {
    const github = await githubFor(BASE, DELETION)
    const payload = await pullRequestEvent(github.repository)
    const workspace = await shallowCheckout(github.repository, 'merge')
    github.faults = meeting(write)
    await Promise.all(
      ['1', '2'].map((id) =>
        runAction(github, { payload, workspace, inputs, env: { GITHUB_RUN_ID: id } }),
      ),
    )
    expect([github.faults, github.reviewComments.length]).toEqual([[], 1])
    expect(github.comments).toMatchObject(
      inputs.comment ? [] : [{ body: expect.stringContaining('run 2.1') }],
    )
  })
})

suite('review comments', ['kustomize'], () => {
  it("carry a check's warning with its remedy, until it is fixed", async () => {
    // This version blanks a variable that nothing defines, where a later one refuses it.
    const base = {
      ...BASE,
      ...fleet({ postBuild: { substitute: { USED: 'value' } } }),
      '.flux-plan.yaml': 'flux-version: 2.7',
    }
    const github = await githubFor(base, page('echo ${item}'))
    expect((await runAction(github)).status).toBe(0)
    expect(github.reviewComments).toMatchObject([
      { path: 'apps/page.yaml', side: 'RIGHT', line: 7, body: expect.stringContaining('$${item}') },
    ])
    await github.repository.commit(page('echo $${item}'))
    await runAction(github)
    expect(github.reviewComments).toEqual([])
  })

  it('are one for a removed app, with its volume first', async () => {
    const app = {
      'clusters/prod/wiki.yaml': yaml(kustomization('wiki')),
      'wiki/page.yaml': yaml(configMap('shop/wiki')),
      'wiki/volume.yaml': yaml(object('v1', 'PersistentVolumeClaim', 'shop/wiki')),
    }
    const github = await githubFor(
      { ...BASE, ...app },
      Object.fromEntries(Object.keys(app).map((path) => [path, null])),
    )
    await runAction(github)
    expect(github.reviewComments).toMatchObject([
      {
        path: 'clusters/prod/wiki.yaml',
        body: expect.stringMatching(
          /Kustomization.*will delete.*Claim\/shop\/wiki.*ConfigMap.*data may be lost/,
        ),
      },
    ])
  })

  it('go on the line of every finding that has one in the diff, but not of an existing fault', async () => {
    const github = await githubFor(BASE, { 'apps/new.yaml': yaml(configMap('shop/new')) })
    const finding = (code, line, file = 'apps/new.yaml') => ({
      code,
      message: `It is ${code}.`,
      source: { file, line },
    })
    await publishPlan(github, {
      warnings: [
        finding('suspect-variable', 7),
        finding('existing-fault', 2),
        finding('unread-file', undefined),
        finding('dangling-reference', 1, 'apps/page.yaml'),
      ],
      unchecked: [finding('offline', 4)],
    })
    expect(github.reviewComments).toMatchObject([
      {
        path: 'apps/new.yaml',
        line: 7,
        body: expect.stringContaining('⚠️ It is suspect-variable.'),
      },
      { path: 'apps/new.yaml', line: 4, body: expect.stringContaining('It is offline.') },
    ])
  })
})
