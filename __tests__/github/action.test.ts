import { cpSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, it } from 'vitest'
import { FakeGitHub, TOKEN } from '../support/fake-github.ts'
import {
  bootstrap,
  configMap,
  deployment,
  fleet,
  kustomization,
  object,
  yaml,
} from '../support/manifests.ts'
import { execute, newDirectory, output, ROOT, writeTree } from '../support/programs.ts'
import { pullRequest } from '../support/repository.ts'
import { pullRequestEvent, runAction, shallowCheckout } from '../support/runner.ts'
import { suite } from '../support/suite.ts'

const page = (key) => ({ 'apps/page.yaml': yaml(configMap('shop/page', { key })) })
const CLAIM = yaml(object('v1', 'PersistentVolumeClaim', 'shop/data'))
const BASE = { ...fleet(), ...page('old'), 'apps/data.yaml': CLAIM }
const githubWith = async (head, base = BASE, prefix = '') =>
  new FakeGitHub().start(await pullRequest(base, head), prefix)

suite('the action under act', ['kustomize', 'act'], () => {
  it('creates the comment, edits it, and fails on a broken manifest, from a clone without node_modules', async () => {
    const workflow = yaml({
      on: 'pull_request',
      jobs: {
        plan: {
          'runs-on': 'ubuntu-latest',
          steps: [
            { uses: 'actions/checkout@v6' },
            { uses: './.flux-plan', with: { validate: 'off' } },
          ],
        },
      },
    })
    const github = await githubWith(page('first'))
    const push = async (files) => {
      await github.repository.commit(files)
      const setup = writeTree(newDirectory(), {
        'event.json': JSON.stringify(await pullRequestEvent(github.repository)),
        'plan.yml': workflow,
      })
      const cwd = await shallowCheckout(github.repository, 'merge')
      for (const part of ['action.yml', 'dist'])
        cpSync(join(ROOT, part), join(cwd, '.flux-plan', part), { recursive: true })
      const flags = `pull_request -W ${setup}/plan.yml -e ${setup}/event.json -P ubuntu-latest=-self-hosted --action-offline-mode --no-cache-server --container-daemon-socket - --artifact-server-addr 127.0.0.1 --cache-server-addr 127.0.0.1
        -s GITHUB_TOKEN=${TOKEN} --env GITHUB_REPOSITORY=acme/fleet --env GITHUB_API_URL=${github.url}`
      const { status, stdout, stderr } = await execute('act', flags.split(/\s+/), {
        cwd,
        env: { ACT_DISABLE_VERSION_CHECK: '1' },
      })
      expect(github.comments, stdout + stderr).toHaveLength(1)
      return [status, github.comments[0].body]
    }
    expect(await push({})).toEqual([0, expect.stringContaining('+ first')])
    expect(await push(page('second'))).toEqual([0, expect.stringContaining('+ second')])
    expect(await push({ 'apps/broken.yaml': 'a: [' })).toEqual([
      1,
      expect.stringMatching(/1 error.*apps\/broken\.yaml/s),
    ])
    expect(github.violations).toEqual([])
  })
})

suite('the action', ['kustomize'], () => {
  it('fetches the base into a shallow checkout without writing to it, and sets its outputs', async () => {
    const github = await githubWith({ ...page('new'), 'apps/data.yaml': null })
    const { status, outputs, summary, workspace } = await runAction(github)
    expect([status, outputs]).toMatchObject([
      0,
      {
        'has-changes': 'true',
        created: '0',
        drifted: '1',
        deleted: '1',
        errors: '0',
        clusters: '["clusters/prod"]',
      },
    ])
    expect(readFileSync(outputs['report-file'], 'utf8')).toBe(summary)
    expect(github.comments[0].body).toContain(summary)
    expect(readFileSync(outputs['html-file'], 'utf8')).toMatch(/^<!doctype html>.*shop\/data/is)
    expect(
      (
        await execute('git', ['cat-file', '-e', await github.repository.git('rev-parse', 'main')], {
          cwd: workspace,
        })
      ).status,
    ).not.toBe(0)
  })

  it.each(['merge', 'change'])(
    "does not blame the pull request for the base's later commits when %s is checked out",
    async (branch) => {
      const github = await githubWith(page('new'))
      const stale = await pullRequestEvent(github.repository)
      await github.repository.git('checkout', '--quiet', 'main')
      await github.repository.commit({ 'apps/later.yaml': yaml(configMap('shop/later')) })
      const fresh = await pullRequestEvent(github.repository)
      expect(
        (await runAction(github, { payload: branch === 'merge' ? stale : fresh, branch })).outputs,
      ).toMatchObject({
        created: '0',
        drifted: '1',
        deleted: '0',
      })
    },
  )

  it("plans the event's head when the checkout is the test merge of the previous head", async () => {
    const github = await githubWith(page('previous'))
    await pullRequestEvent(github.repository)
    const workspace = await shallowCheckout(github.repository, 'merge')
    await github.repository.commit(page('latest'))
    expect((await runAction(github, { workspace })).status).toBe(0)
    expect(github.comments[0].body).toContain('+ latest')
    expect((await runAction(github, { workspace, name: 'pull_request_target' })).status).toBe(1)
  })

  it('gives up on a list that never ends, and sets the output images', async () => {
    const github = await githubWith({ 'apps/web.yaml': yaml(deployment('shop/web')) })
    const link = `<${github.url}/repos/acme/fleet/issues/7/comments?page=2>; rel="next"`
    const reply = (response) =>
      response.writeHead(200, { 'content-type': 'application/json', link }).end('[]')
    github.faults = Array.from({ length: 200 }, () => ({ on: /^GET .*issues\/7\/comments/, reply }))
    const { status, stdout, outputs } = await runAction(github)
    expect([status, outputs.images, github.faults.length]).toEqual([0, '["app:1"]', 100])
    expect(stdout).toContain('Could not comment: the list has more than 100 pages')
  })

  it('fails, and says so in the comment, when the checkout is not the pull request or an input is wrong', async () => {
    const github = await githubWith(page('new'))
    expect((await runAction(github, { name: 'pull_request_target', branch: 'main' })).status).toBe(
      1,
    )
    expect(github.comments[0].body).toContain('neither the head of this pull request nor its merge')
    expect((await runAction(github, { inputs: { helm: 'perhaps' } })).stdout).toContain(
      'The input helm must be true or false',
    )
  })

  it.each([
    ['merge_group', (base, head) => ({ merge_group: { base_sha: base, head_sha: head } }), '1'],
    ['push', (base) => ({ before: base }), '1'],
    ['push', () => ({ before: '0'.repeat(40), repository: { default_branch: 'main' } }), '1'],
    ['schedule', () => ({}), '0'],
  ])('plans a %s event without talking to GitHub', async (name, payloadOf, drifted) => {
    const github = await githubWith(page('new'))
    const { status, outputs } = await runAction(github, {
      name,
      branch: 'change',
      payload: payloadOf(await github.repository.git('rev-parse', 'main'), github.head),
    })
    expect([status, outputs.drifted, github.requests]).toEqual([0, drifted, []])
  })

  it.each([
    ['destructive', page('new'), 0],
    ['destructive', { 'apps/data.yaml': null }, 1],
    ['unchecked\nchanges', page('new'), 1],
  ])('with fail-on %j', async (reasons, head, status) => {
    expect(
      (await runAction(await githubWith(head), { inputs: { 'fail-on': reasons } })).status,
    ).toBe(status)
  })

  it('opens no comment when nothing changes, but brings an existing one up to date', async () => {
    const github = await githubWith({ 'README.md': 'text' })
    await runAction(github)
    expect(github.comments).toEqual([])
    for (const key of ['new', 'old'])
      await github.repository.commit(page(key)).then(() => runAction(github))
    expect(github.comments).toMatchObject([{ body: expect.stringContaining('No changes') }])
  })

  it.each([
    ['the job', { login: 'github-actions[bot]', type: 'Bot' }],
    ['an App', { login: 'planner[bot]', type: 'Bot' }],
    ['a person', { login: 'owner', type: 'User' }],
  ])(
    'finds its own comment of the first format, pages on, with the token of %s on an Enterprise Server',
    async (_, actor) => {
      const github = Object.assign(await githubWith(page('new'), BASE, '/api/v3'), { actor })
      const body = '<!-- flux-plan:v1 key=my%2Dkey -->\n<!-- flux-plan:run 1.1 -->\nold'
      for (const user of [
        { login: 'forger', type: 'User' },
        { login: 'other[bot]', type: 'Bot' },
      ])
        github.add(github.comments, { body, user })
      for (let count = 0; count < 130; count++)
        github.add(github.comments, { body: `quoting ${body}` })
      const own = github.add(github.comments, { body })
      await runAction(github, {
        inputs: { 'comment-key': 'my-key' },
        env: { GITHUB_SERVER_URL: 'https://ghe.example' },
      })
      expect(
        github.comments.filter((comment) =>
          comment.body.includes('https://ghe.example/acme/fleet/blob/'),
        ),
      ).toEqual([own])
    },
  )

  it('never lets an older run, or a run for an older commit, overwrite a newer one', async () => {
    const github = await githubWith(page('first'))
    const payload = await pullRequestEvent(github.repository)
    const workspace = await shallowCheckout(github.repository, 'merge')
    await runAction(github, { env: { GITHUB_RUN_ID: '50' } })
    await runAction(github, { env: { GITHUB_RUN_ID: '49' }, inputs: { helm: 'broken' } })
    await github.repository.commit(page('second'))
    await runAction(github, { payload, workspace, inputs: { helm: 'broken' } })
    expect(github.comments).toMatchObject([{ body: expect.stringContaining('+ first') }])
  })

  it('degrades to the summary and annotations with a read-only token', async () => {
    const github = Object.assign(await githubWith({ 'apps/data.yaml': null }), { permissions: {} })
    const { status, stdout, summary } = await runAction(github, {
      inputs: { 'check-name': 'Plan' },
    })
    expect([status, summary]).toEqual([0, expect.stringContaining('1 deleted')])
    expect(stdout).toMatch(/::warning .*file=apps\/data.yaml.*pull-requests: write.*checks: write/s)
  })

  it('waits out rate limits, and makes no duplicate when an answer is lost', async () => {
    const github = await githubWith({ 'apps/data.yaml': null })
    github.faults = [
      {
        on: /GET .*issues/,
        status: 403,
        message: 'secondary rate limit',
        headers: { 'retry-after': '1' },
      },
      {
        on: /GET .*files/,
        status: 429,
        headers: { 'x-ratelimit-remaining': '0', 'x-ratelimit-reset': '0' },
      },
      ...[/POST .*comments/, /POST .*reviews/, /POST .*check-runs/].map((on) => ({
        on,
        status: 502,
        after: true,
      })),
    ]
    await runAction(github, { inputs: { 'check-name': 'Plan' } })
    expect(
      [github.faults, github.comments, github.reviews, github.checks].map(({ length }) => length),
    ).toEqual([0, 1, 1, 1])
  })

  it('comments on the responsible lines in one review, once, and removes what is fixed unless answered', async () => {
    const listed = (...resources) => ({ 'other/kustomization.yaml': yaml({ resources }) })
    const base = {
      ...BASE,
      ...fleet({}, kustomization('other'), kustomization('third')),
      ...listed('a.yaml', 'b.yaml'),
      'other/a.yaml': yaml(configMap('shop/a')),
      'other/b.yaml': yaml(configMap('shop/b')),
      'third/c.yaml': yaml(configMap('shop/c')),
    }
    const github = await githubWith(
      {
        'apps/data.yaml': null,
        ...listed('a.yaml'),
        'third/c.yaml': `${base['third/c.yaml']}  key: again\n`,
      },
      base,
    )
    // The base moves the lines of the test merge away from those of the pull request.
    await github.repository.git('checkout', '--quiet', 'main')
    await github.repository.commit({ 'third/c.yaml': `# one\n# two\n${base['third/c.yaml']}` })
    await runAction(github)
    await runAction(github)
    expect([
      github.reviews.length,
      github.reviewComments.map(({ path, side, line }) => `${path} ${side} ${line}`),
    ]).toEqual([
      1,
      ['third/c.yaml RIGHT 8', 'apps/data.yaml LEFT 1', 'other/kustomization.yaml LEFT 3'],
    ])

    const answered = github.reviewComments[1]
    const reply = github.add(github.reviewComments, {
      body: 'On purpose',
      in_reply_to_id: answered.id,
      user: { login: 'author', type: 'User' },
    })
    await github.repository.commit(base)
    await runAction(github)
    expect(github.reviewComments).toEqual([answered, reply])
  })

  it('fits 5,000 objects, and never cuts a deletion for a dashboard', async () => {
    const dashboards = Array.from({ length: 4800 }, (_, index) =>
      configMap(`shop/dashboard-${index}`, { json: `{"panel": "größe ${index}"}\n`.repeat(12) }),
    )
    const claims = Array.from({ length: 200 }, (_, index) =>
      object('v1', 'PersistentVolumeClaim', `zone/claim-${index}`),
    )
    const parts = Array.from({ length: 48 }, (_, part) => part)
    const base = {
      ...BASE,
      ...fleet({}, ...parts.map((part) => kustomization(`part${part}`))),
      ...Object.fromEntries(parts.map((part) => [`part${part}/a.yaml`, '# none'])),
      'apps/claims.yaml': yaml(...claims),
    }
    const github = await githubWith(
      {
        'apps/claims.yaml': null,
        ...Object.fromEntries(
          parts.map((part) => [
            `part${part}/a.yaml`,
            yaml(...dashboards.slice(part * 100, part * 100 + 100)),
          ]),
        ),
      },
      base,
    )
    const { outputs, summary } = await runAction(github, { inputs: { 'check-name': 'Plan' } })
    const [{ body }] = github.comments
    expect(
      claims.filter(
        ({ metadata }) => !body.includes(`\`PersistentVolumeClaim/zone/${metadata.name}\``),
      ),
    ).toEqual([])
    expect(body).toMatch(/4800 created, 0 drifted, 200 deleted.*Cut to fit: .*\d+ diffs/s)
    expect(Buffer.byteLength(summary)).toBeLessThanOrEqual(1024 * 1024)
    expect(
      readFileSync(outputs['report-file'], 'utf8').match(/<details><summary>🟢/g),
    ).toHaveLength(4800)
    expect([
      github.reviewComments.length,
      github.checks[0].annotations.length,
      github.checks[0].head_sha,
    ]).toEqual([30, 200, github.head])
  })

  it('lets no text of the repository act in the log or the comment', async () => {
    const hostile =
      '```\n::error::forged\n  ::add-mask::x\n##[group]x\n</details><img src=x> @someone #12\n\u001b[2J'
    const name = 'a`b|<i>@someone\n::error::forged'
    const github = await githubWith({
      ...page(hostile),
      'apps/data.yaml': null,
      'apps/`##[x] @someone.yaml': yaml({
        ...configMap('shop/x', { [hostile]: hostile }),
        metadata: { name },
      }),
    })
    const { stdout } = await runAction(github, { env: { NO_COLOR: '1' } })
    expect(
      stdout
        .split('\n')
        .filter((line) => /^\s*::(?!warning )|##\[/.test(line) || line.includes('\u001b')),
    ).toEqual([])
    const { marked } = await import('marked')
    const outsideCode = marked
      .parse(github.comments[0].body)
      .replace(/<code.*?<\/code>|href="[^"]*"/gs, '')
    expect(outsideCode).not.toMatch(/someone|forged|<img|<i>|#12/)
    expect(outsideCode.match(/<\/details>/g)).toHaveLength(2)
  })
})

suite('saved plans', ['kustomize'], () => {
  const STAGING = {
    ...bootstrap('clusters/staging'),
    'clusters/staging/apps.yaml': yaml(kustomization('apps')),
  }
  async function matrix() {
    const github = await githubWith(page('new'), { ...BASE, ...STAGING })
    const quiet = { comment: 'false', 'review-comments': 'false' }
    const payload = await pullRequestEvent(github.repository)
    const plans = newDirectory()
    for (const path of JSON.parse(
      (await runAction(github, { payload, inputs: quiet })).outputs.clusters,
    )) {
      cpSync(
        (await runAction(github, { payload, inputs: { ...quiet, path } })).outputs['plan-file'],
        join(plans, path, 'plan.json'),
      )
    }
    return {
      github,
      plans,
      publish: (inputs, options) =>
        runAction(github, { payload, workspace: newDirectory(), inputs, ...options }),
    }
  }

  it('merge into one comment and one verdict, in which a missing plan is an error', async () => {
    const { github, plans, publish } = await matrix()
    expect(github.requests).toEqual([])
    expect((await publish({ plans })).outputs).toMatchObject({ drifted: '2', errors: '0' })
    expect(github.comments[0].body.match(/\+ new/g)).toHaveLength(1)
    expect((await publish({ plans: `${plans}/**/prod/*.json` })).status).toBe(1)
    expect(github.comments).toMatchObject([
      {
        body: expect.stringMatching(/clusters\/staging.* is affected, but no saved plan covers it/),
      },
    ])
    expect((await publish({ plans: join(plans, 'absent') })).status).toBe(1)
  })

  it("publish a fork's plan from workflow_run, only for the commit that ran and only if it is a plan", async () => {
    const { github, plans, publish } = await matrix()
    const event = (sha) => ({
      name: 'workflow_run',
      payload: {
        workflow_run: {
          id: 5,
          head_sha: sha,
          head_branch: 'change',
          head_repository: { owner: { login: 'fork' } },
          pull_requests: [],
        },
      },
    })
    expect((await publish({ plans }, event('1'.repeat(40)))).status).toBe(1)
    expect(github.comments).toEqual([])
    expect((await publish({ plans }, event(github.head))).status).toBe(0)
    expect(github.comments[0].body).toContain('2 drifted')
    writeTree(plans, { 'forged.json': '{"schemaVersion": 1, "head": "](https://evil.invalid)"}' })
    expect((await publish({ plans }, event(github.head))).status).toBe(1)
    expect(github.comments[0].body).toMatch(/^(?!.*evil).*is not a flux-plan plan/s)
  })

  it('of format 1 open whole, and do not merge across revisions', async () => {
    const saved = join(ROOT, '__tests__/fixtures/plan-v1.json')
    const render = (...args) =>
      execute(process.execPath, [join(ROOT, 'dist/cli.js'), 'render', ...args])
    const { status, stdout } = await render(saved, '--format', 'json')
    expect([status, JSON.parse(stdout)]).toEqual([
      1,
      { ...JSON.parse(readFileSync(saved, 'utf8')), files: [], verdict: 'destructive' },
    ])
    const other = writeTree(newDirectory(), {
      'plan.json': (await output('cat', [saved]))
        .replace(/"head": "./, '"head": "0')
        .replace(/"base": "\w+"/, `"base": "${'0'.repeat(40)}"`),
    })
    expect(await render(saved, other)).toMatchObject({
      status: 2,
      stdout: expect.stringContaining('different revisions'),
    })
  })
})
