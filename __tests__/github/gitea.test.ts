import { beforeAll, expect, it } from 'vitest'
import { Gitea } from '../support/gitea.ts'
import { configMap, fleet, object, yaml } from '../support/manifests.ts'
import { eventually, newDirectory } from '../support/programs.ts'
import { pullRequest, type Repository } from '../support/repository.ts'
import { startAction } from '../support/runner.ts'
import { suite } from '../support/suite.ts'

const claim = (name) => yaml(object('v1', 'PersistentVolumeClaim', `shop/${name}`))
const page = (key) => ({ 'apps/page.yaml': yaml(configMap('shop/page', { key })) })

suite('the action on a real Gitea', ['kustomize', 'gitea'], () => {
  const gitea = new Gitea()
  let repository: Repository
  beforeAll(async () => {
    const claims = { 'apps/däta.yaml': claim('data'), 'apps/logs.yaml': claim('logs') }
    repository = await pullRequest(
      { ...fleet(), ...page('old'), ...claims, 'apps/kept.yaml': claim('kept') },
      { ...page('new'), 'apps/däta.yaml': null, 'apps/logs.yaml': null },
    )
    await gitea.start()
    await gitea.push(repository, 'main', 'change')
    await eventually(() =>
      gitea.request('POST', 'pulls', { base: 'main', head: 'change', title: 'Edit' }),
    )
  }, 240_000)

  async function run(options, inputs) {
    const server = { url: `${gitea.url}/api/v1`, repository }
    const { result } = await startAction(server, {
      branch: 'change',
      ...options,
      inputs: { 'github-token': gitea.tokens.bot, ...inputs },
    })
    const finished = await result
    expect(finished.stdout).not.toContain('Could not')
    return finished
  }

  /** Gitea has no test merge, so a job checks out the head. */
  async function plan(files) {
    const head = await (files ? repository.commit(files) : repository.git('rev-parse', 'change'))
    if (files) await gitea.push(repository, 'change')
    const payload = await eventually(async () => {
      const found = await gitea.request('GET', 'pulls/1')
      expect(found.head.sha).toBe(head)
      return { number: 1, pull_request: found }
    })
    const inputs = {
      'fail-on': 'destructive',
      'acknowledge-label': 'accepted',
      'verdict-label': 'true',
      'check-name': 'Flux',
    }
    return (await run({ payload }, inputs)).status
  }

  async function lineComments() {
    const reviews = await gitea.request('GET', 'pulls/1/reviews')
    const comments = reviews.map(({ id }) => gitea.request('GET', `pulls/1/reviews/${id}/comments`))
    return (await Promise.all(comments))
      .flat()
      .map((each) => `${each.user.login} ${each.path} -${each.original_position} +${each.position}`)
      .sort()
  }
  const labels = async () => (await gitea.request('GET', 'issues/1/labels')).map(({ name }) => name)

  it('comments, also on lines and only once, labels, and sets a commit status', async () => {
    expect([await plan(), await plan()]).toEqual([1, 1])
    expect(await gitea.request('GET', 'issues/1/comments')).toHaveLength(1)
    expect(await lineComments()).toEqual(['bot apps/däta.yaml -1 +0', 'bot apps/logs.yaml -1 +0'])
    expect(await labels()).toEqual(['flux-plan:destructive'])
    expect((await gitea.request('GET', 'commits/change/status')).statuses).toMatchObject([
      { context: 'Flux', status: 'failure' },
    ])
  })

  it('lets a label acknowledge what the comment showed, and nothing later', async () => {
    const { id } = await gitea.request('POST', 'labels', { name: 'accepted', color: '#00aa00' })
    await gitea.request('POST', 'issues/1/labels', { labels: [id] })
    expect(await plan()).toBe(0)
    const [{ body }] = await gitea.request('GET', 'issues/1/comments')
    expect(body).toMatch(/acme.* acknowledged 2 destructive changes/)
    expect(await plan({ 'apps/page.yaml': null })).toBe(1)
  })

  it('removes settled line comments unless someone answered, and swaps the label', async () => {
    const comments = [{ path: 'apps/logs.yaml', old_position: 1, body: 'On purpose.' }]
    await gitea.request('POST', 'pulls/1/reviews', { event: 'COMMENT', comments })
    const restored = { 'apps/däta.yaml': claim('data'), ...page('new') }
    expect(await plan({ ...restored, 'apps/logs.yaml': `${claim('logs')}a: b: c\n` })).toBe(1)
    expect(await lineComments()).toEqual([
      'acme apps/logs.yaml -1 +0',
      expect.stringMatching(/^bot apps\/logs.yaml -0 \+\d$/),
      'bot apps/logs.yaml -1 +0',
    ])
    expect(await labels()).toEqual(['accepted', 'flux-plan:error'])
  })

  it('finds the pull request that a squash merged', async () => {
    await plan({ 'apps/logs.yaml': claim('logs') })
    const before = await repository.git('rev-parse', 'main')
    await eventually(() => gitea.request('POST', 'pulls/1/merge', { Do: 'squash' }))
    const merged = (await gitea.request('GET', 'pulls/1')).merge_commit_sha
    await repository.git('fetch', '--quiet', `${gitea.url}/acme/fleet.git`, 'main:main')
    const push = { name: 'push', branch: 'main', payload: { before }, env: { GITHUB_SHA: merged } }
    const kubeconfig = `${newDirectory()}/missing`
    expect((await run(push, { verify: 'true', kubeconfig })).status).toBe(1)
    const [{ body }, ...others] = await gitea.request('GET', 'issues/1/comments')
    expect([body, others]).toEqual([expect.stringContaining('After the merge'), []])
  })
})
