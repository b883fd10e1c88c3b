import { readdirSync, readFileSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { beforeAll, expect, it } from 'vitest'
import { findOnPath } from '../../src/programs/path.ts'
import { expectPlan, fieldsOf } from '../support/assertions.ts'
import { FakeGitHub, TOKEN } from '../support/fake-github.ts'
import {
  bootstrap,
  configMap,
  declare,
  fleet,
  kustomization,
  source,
  yaml,
} from '../support/manifests.ts'
import { newDirectory, output, writeTree } from '../support/programs.ts'
import { pullRequest, Repository } from '../support/repository.ts'
import { pullRequestEvent, runAction, shallowCheckout } from '../support/runner.ts'
import { serveGit } from '../support/servers.ts'
import { suite } from '../support/suite.ts'

const JOB_AUTHORIZATION = `Basic ${btoa(`x-access-token:${TOKEN}`)}`
const EDIT = 'drifted ConfigMap/shop/page'
const page = (key) => ({ 'apps/page.yaml': yaml(configMap('shop/page', { key })) })
const many = (count, entry) =>
  Object.fromEntries(Array.from({ length: count }, (_, index) => entry(index)))
const at = (directory) => Object.assign(new Repository(), { directory })

/** 40 manifests, and 40 other files that a generator reads, each in a folder of its own. */
const DASHBOARDS = many(40, (index) => [
  `apps/boards/${index}/board-${index}.json`,
  `{"id":${index}}`,
])
const MANIFESTS = many(40, (index) => [
  `apps/more/${index}.yaml`,
  yaml(configMap(`shop/more-${index}`)),
])
const inApps = (files) => Object.keys(files).map((path) => path.slice('apps/'.length))
const LARGE = {
  ...fleet(),
  ...page('old'),
  ...DASHBOARDS,
  ...MANIFESTS,
  'apps/kustomization.yaml': yaml({
    resources: ['page.yaml', ...inApps(MANIFESTS)],
    configMapGenerator: [{ name: 'boards', namespace: 'shop', files: inApps(DASHBOARDS) }],
  }),
  'media/film.bin': 'never needed',
}

/** A PATH whose git runs some shell first. */
function pathWithGitAfter(shell) {
  const bin = writeTree(newDirectory(), {
    git: `#!/bin/sh\n${shell}\nexec ${findOnPath('git')} "$@"\n`,
  })
  return `${bin}:${process.env.PATH}`
}

function gitFiles(directory) {
  const root = join(directory, '.git')
  return readdirSync(root, { recursive: true })
    .sort()
    .map((path) => [path, statSync(join(root, path)).size])
}

async function planOfAction(github, options) {
  const { outputs, stdout } = await runAction(github, options)
  expect(outputs['plan-file'], stdout).toBeDefined()
  return JSON.parse(readFileSync(outputs['plan-file'], 'utf8'))
}

suite('Git processes', ['kustomize'], () => {
  it('are few at the start, and do not grow with the files that a build reads', async () => {
    const repository = await pullRequest(LARGE, { 'README.md': 'new' })
    const commandsOfPlan = async () => {
      const log = join(newDirectory(), 'log')
      repository.env = { PATH: pathWithGitAfter(`echo "$3" >> ${log}`) }
      await repository.plan()
      return readFileSync(log, 'utf8').trim().split('\n')
    }
    const atStart = await commandsOfPlan()
    // One batch reads the manifests, and one the other files that a kustomization lists.
    expect(atStart.length, atStart.join(' ')).toBeLessThanOrEqual(8)
    await repository.commit(page('new'))
    expect((await commandsOfPlan()).filter((command) => command === 'cat-file')).toHaveLength(2)
  })
})

suite('a partial clone', ['kustomize'], () => {
  const origin = {}
  beforeAll(async () => {
    origin.repository = await pullRequest(LARGE, page('new'))
    await origin.repository.git('config', 'uploadpack.allowFilter', 'true')
    origin.payload = await pullRequestEvent(origin.repository)
    origin.server = await serveGit({ fleet: origin.repository })
  })

  async function clone(...flags) {
    const directory = newDirectory()
    await output('git', [
      'clone',
      '--quiet',
      ...flags,
      `${origin.server.url}/acme/fleet`,
      directory,
    ])
    origin.server.requests.length = 0
    return at(directory)
  }

  it.each([
    ['sparse and blobless', ['--filter=blob:none', '--sparse'], 2],
    ['blobless', ['--filter=blob:none'], 1],
    ['treeless', ['--filter=tree:0'], 2],
  ])('that is %s is filled in batches, elsewhere, and never offline', async (_, flags, fetches) => {
    const checkout = await clone(...flags)
    const before = gitFiles(checkout.directory)
    const offline = await checkout.cli('diff', '--base', 'origin/main', '--offline')
    expect([offline.status, offline.stderr]).toEqual([
      2,
      expect.stringContaining('--offline forbids fetching'),
    ])
    expect(origin.server.requests).toEqual([])

    expectPlan(await checkout.plan('--base', 'origin/main'), EDIT)
    expect(origin.server.requests.filter(({ method }) => method === 'GET')).toHaveLength(fetches)
    expect(gitFiles(checkout.directory)).toEqual(before)
  })

  it('has its uncommitted files planned, and those outside its folders kept', async () => {
    const checkout = await clone('--filter=blob:none', '--sparse')
    const before = gitFiles(checkout.directory)
    writeTree(checkout.directory, { 'clusters/prod/added.yaml': yaml(configMap('shop/added')) })
    expectPlan(await checkout.plan('--base', 'origin/main'), EDIT, 'created ConfigMap/shop/added')
    expect(gitFiles(checkout.directory)).toEqual(before)
  })

  it('works as the shallow, sparse checkout of a workflow', async () => {
    const { directory } = await clone(
      '--filter=blob:none',
      '--sparse',
      '--depth=1',
      '--branch=merge',
    )
    const before = gitFiles(directory)
    const github = await new FakeGitHub().start(origin.repository)
    expectPlan(await planOfAction(github, { payload: origin.payload, workspace: directory }), EDIT)
    expect(origin.server.requests.filter(({ method }) => method === 'GET')).toHaveLength(3)
    expect(gitFiles(directory)).toEqual(before)
  })
})

suite("a workflow's checkout of a private repository", ['kustomize'], () => {
  const following = (url, tag) =>
    declare(
      source('GitRepository', 'released', { url, ref: { tag } }),
      kustomization('apps', { sourceRef: { kind: 'GitRepository', name: 'released' } }),
    )

  /** The head promotes the tag v2. The checkout has one commit, and no credentials of its own. */
  async function promotion() {
    const repository = await pullRequest(page('one'))
    await repository.git('checkout', '--quiet', 'main')
    await repository.git('tag', 'v1')
    await repository.commit(page('two'))
    await repository.git('tag', '--annotate', '--message', 'v2', 'v2')
    const server = await serveGit({ fleet: repository }, JOB_AUTHORIZATION)
    const url = `${server.url}/acme/fleet`
    await repository.commit({ ...bootstrap('clusters/prod', { url }), ...following(url, 'v1') })
    await repository.git('checkout', '--quiet', '-B', 'change')
    await repository.commit(following(url, 'v2'))
    const payload = await pullRequestEvent(repository)
    const workspace = await shallowCheckout(repository, 'merge')
    await output('git', ['-C', workspace, 'remote', 'set-url', 'origin', url])
    const github = await new FakeGitHub().start(repository)
    const plan = (env) =>
      planOfAction(github, { payload, workspace, env: { GITHUB_SERVER_URL: server.url, ...env } })
    return { repository, server, workspace, plan }
  }
  const PROMOTED = [EDIT, 'drifted GitRepository/flux-system/released']

  it("reads itself at another ref with the job's token, or with what the checkout persisted", async () => {
    const { server, workspace, plan } = await promotion()
    const promoted = await plan()
    expectPlan(promoted, ...PROMOTED)
    expect(fieldsOf(promoted, 'ConfigMap/shop/page')['data.key']).toEqual(['one', 'two'])
    await at(workspace).git(
      'config',
      `http.${server.url}/.extraheader`,
      `AUTHORIZATION: ${JOB_AUTHORIZATION}`,
    )
    expectPlan(await plan({ GITHUB_SERVER_URL: 'https://elsewhere.invalid' }), ...PROMOTED)
  })

  it("sends the job's token to no other server than GitHub", async () => {
    const { server, plan } = await promotion()
    const { errors } = await plan({ GITHUB_SERVER_URL: 'https://elsewhere.invalid' })
    expect(errors).toMatchObject([{ message: expect.stringContaining('could not be fetched') }])
    expect(server.requests.filter(({ headers }) => headers.authorization)).toEqual([])
  })

  it('is read in a container, where it belongs to another user, but only inside the workspace', async () => {
    const { workspace, plan } = await promotion()
    const PATH = pathWithGitAfter('export GIT_TEST_ASSUME_DIFFERENT_OWNER=1')
    expectPlan(await plan({ PATH, GITHUB_WORKSPACE: workspace }), ...PROMOTED)
    const { errors } = await plan({ PATH, GITHUB_WORKSPACE: newDirectory() })
    expect(errors).toMatchObject([{ message: expect.stringContaining('safe.directory') }])
  })

  it('fetches the base with the key of ssh-key, and with the token where that key is gone', async () => {
    const repository = await pullRequest({ ...fleet(), ...page('old') }, page('new'))
    const payload = await pullRequestEvent(repository)
    const checkout = at(await shallowCheckout(repository, 'merge'))
    const server = await serveGit({ fleet: repository }, JOB_AUTHORIZATION)
    // It stands for GitHub's end of SSH, and demands the key. The runner's event file serves as
    // that.
    const github = `#!/bin/sh\n[ -f "$2" ] || exit 255\nexec git upload-pack ${repository.directory}\n`
    const ssh = join(writeTree(newDirectory(), { ssh: github }), 'ssh')
    await checkout.git('remote', 'set-url', 'origin', 'git@127.0.0.1:acme/fleet.git')
    await checkout.git(
      'config',
      'core.sshCommand',
      `"${ssh}" -i "$RUNNER_TEMP/event" -o StrictHostKeyChecking=yes`,
    )
    const options = {
      payload,
      workspace: checkout.directory,
      env: { GITHUB_SERVER_URL: server.url },
    }
    expectPlan(await planOfAction(await new FakeGitHub().start(repository), options), EDIT)
    expect(server.requests).toEqual([])

    await checkout.git('config', '--unset', 'core.sshCommand')
    // Should the address not be rewritten, no real SSH is tried.
    const PATH = `${writeTree(newDirectory(), { ssh: '#!/bin/sh\nexit 255\n' })}:${process.env.PATH}`
    expectPlan(
      await planOfAction(await new FakeGitHub().start(repository), {
        ...options,
        env: { ...options.env, PATH },
      }),
      EDIT,
    )
  })

  it('is read at another ref from a full clone, if the origin cannot be asked', async () => {
    const { repository, server } = await promotion()
    await repository.git('remote', 'add', 'origin', `${server.url}/acme/fleet`)
    expectPlan(await repository.plan(), ...PROMOTED)
    server.requests.length = 0
    expectPlan(await repository.plan('--offline'), ...PROMOTED)
    expect(server.requests).toEqual([])
    await repository.git('remote', 'remove', 'origin')
    expectPlan(await repository.plan(), ...PROMOTED)
    await repository.git('tag', '--delete', 'v2')
    expectPlan(await repository.plan(), PROMOTED[1], 'unchecked: fetch-failed')
  })
})
