import { connect, createServer } from 'node:net'
import { beforeAll, expect, it, vi } from 'vitest'
import { parsePlanOptions } from '../../src/app/options.ts'
import { revisionsToVerify, verifyChange } from '../../src/app/verify.ts'
import { verificationStatus } from '../../src/plan/verification.ts'
import { ApiServer, SERVER_TOOLS } from '../support/api-server.ts'
import { documentedObjects } from '../support/documented.ts'
import { FakeGitHub } from '../support/fake-github.ts'
import { answer, revisionOf, setStatus, suspend } from '../support/flux-status.ts'
import { liveFleet } from '../support/live-fleet.ts'
import {
  configMap,
  declare,
  deployment,
  helmRelease,
  kustomization,
  object,
  secret,
  source,
  variablesFrom,
  yaml,
} from '../support/manifests.ts'
import { BASE_ENV, eventually, freeHost, launch } from '../support/programs.ts'
import { CLI } from '../support/repository.ts'
import { runAction } from '../support/runner.ts'
import { suite } from '../support/suite.ts'

const page = (key) => (ns) => [configMap(`${ns}/page`, { key })]
const EDIT = { base: page('old'), head: page('new') }

suite('verify', SERVER_TOOLS, () => {
  const server = new ApiServer()
  beforeAll(async () => {
    for (const [name, value] of Object.entries(BASE_ENV)) vi.stubEnv(name, value)
    await server.start()
    const name = 'flux-plan-read'
    await server.apply([
      documentedObjects('guide/identities.md').find(({ metadata }) => metadata?.name === name),
      object('rbac.authorization.k8s.io/v1', 'ClusterRoleBinding', name, {
        roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name },
        subjects: [{ kind: 'User', name: 'reader' }],
      }),
    ])
  })

  /** A cluster that is ready at the base. `verify` runs with the documented read-only role. */
  async function merged(settings) {
    const { name, repository } = await liveFleet(server, settings)
    const [base, head] = (await repository.git('rev-parse', 'main', 'change')).split('\n')
    await Promise.all([answer(server, name, base), answer(server, 'flux-system', base)])
    const kubeconfig = server.kubeconfig({ token: 'reader-token' })
    const run = (...args) => repository.cli('verify', '--kubeconfig', kubeconfig, ...args)
    const verify = async ({ wait = 0, ...given } = {}) => {
      const flags = { given: { repo: repository.directory, kubeconfig, ...given }, spell: String }
      const comparison = await revisionsToVerify(parsePlanOptions(flags))
      const { plan } = await verifyChange(flags, comparison, wait, () => {})
      const [status, stdout] = [verificationStatus(plan), JSON.stringify(plan)]
      const { verification } = JSON.parse(stdout.replaceAll(name, 'ns'))
      const states = verification.map(({ id, state }) => `${state} ${id.split('/').at(-1)}`)
      return { status, states, verification, stdout }
    }
    const apply = async (objects, commit = head) => {
      await server.reconcile(name, objects(name))
      await answer(server, name, commit)
    }
    return { name, repository, base, head, kubeconfig, run, verify, apply }
  }

  it('is pending until Flux has the head, and then applied, by reads alone', async () => {
    const { verify, apply, run, head } = await merged({
      base: (ns) => [deployment(`${ns}/web`, { resources: { limits: { cpu: '2' } } })],
      head: (ns) => [deployment(`${ns}/web`, { resources: { limits: { cpu: '1000m' } } })],
    })
    expect(await verify()).toMatchObject({ status: 1, states: ['pending ns'] })
    await apply((ns) => [deployment(`${ns}/web`, { resources: { limits: { cpu: '1' } } })])
    expect(await verify({ kubeconfig: server.kubeconfig() })).toMatchObject({
      status: 0,
      verification: [
        {
          cluster: 'clusters/prod',
          id: 'Kustomization/flux-system/ns',
          state: 'applied',
          message: `Ready at ${head.slice(0, 7)}.`,
        },
      ],
    })
    expect(new Set(server.auditLog().map(({ verb }) => verb))).toEqual(new Set(['get']))
    for (const format of ['text', 'markdown', 'html'])
      expect(await run('--format', format)).toMatchObject({
        status: 0,
        stdout: expect.stringMatching(/applied/),
      })
  })

  it.each([
    ['a value', EDIT, page('other'), 'ConfigMap/ns/page differs from the plan at data.key.'],
    [
      'a removed key',
      {
        base: (ns) => [configMap(`${ns}/a`, { a: '1', b: '2' })],
        head: (ns) => [configMap(`${ns}/a`, { a: '1' })],
      },
      (ns) => [configMap(`${ns}/a`, { a: '1', b: '2' })],
      'ConfigMap/ns/a differs from the plan at data.b.',
    ],
    [
      'a deletion',
      { base: (ns) => [...page('a')(ns), configMap(`${ns}/gone`)], head: page('a') },
      page('a'),
      'ConfigMap/ns/gone still exists.',
    ],
    [
      'a Secret that may not be read',
      { base: page('a'), head: (ns) => [...page('a')(ns), secret(`${ns}/new`, { a: 'b' })] },
      page('a'),
      'Secret/ns/new is not in its inventory.',
    ],
  ])('differs if Flux succeeds without %s', async (_, change, live, message) => {
    const { verify, apply } = await merged(change)
    await apply(live)
    expect(await verify()).toMatchObject({
      status: 2,
      verification: [{ state: 'differs', message, source: { file: 'apps/all.yaml' } }],
    })
  })

  it('takes a squash or a later commit for the head, unless that explains nothing', async () => {
    const { name, repository, verify, apply, base } = await merged(EDIT)
    await repository.git('checkout', '--quiet', 'main')
    const before = await repository.commit({ 'apps/other.yaml': yaml(configMap(`${name}/other`)) })
    await repository.git('merge', '--quiet', '--squash', 'change')
    const squash = await repository.commit({})
    const overtaking = await repository.commit({ 'apps/all.yaml': yaml(...page('newer')(name)) })
    await repository.git('checkout', '--quiet', 'change')
    const statesAt = async (commit, value) => {
      await apply(page(value), commit)
      return (await verify({ base })).states
    }
    expect(await statesAt(before, 'old')).toEqual(['pending ns'])
    expect(await statesAt(squash, 'new')).toEqual(['applied ns'])
    expect(await statesAt(squash, 'newer')).toEqual(['differs ns'])
    expect(await statesAt(overtaking, 'newer')).toEqual(['applied ns'])
  })

  it('verifies all commits of a branch that a merge commit brought in', async () => {
    const { repository, verify, apply } = await merged(EDIT)
    await repository.commit({ 'README.md': 'The last commit changes no manifest.' })
    await repository.git('checkout', '--quiet', 'main')
    await repository.git('merge', '--quiet', '--no-ff', '--message', 'merge', 'change')
    expect((await verify({ head: 'change' })).states).toEqual(['pending ns'])
    await apply(page('new'), await repository.git('rev-parse', 'main'))
    expect((await verify()).states).toEqual(['applied ns'])
  })

  it('reads the Git revision that an artifact names', async () => {
    const { name, verify, base, head } = await merged({
      ...EDIT,
      spec: () => ({ path: './', sourceRef: { kind: 'OCIRepository', name: 'apps' } }),
      declared: () => [source('OCIRepository', 'apps', { url: 'oci://registry.invalid/apps' })],
    })
    await server.reconcile(name, page('new')(name))
    const statesFrom = async (commit) => {
      const revision = `latest@sha256:${'a'.repeat(64)}`
      await setStatus(server, `Kustomization/flux-system/${name}`, {
        lastAttemptedRevision: revision,
        lastAppliedRevision: revision,
        lastAppliedOriginRevision: revisionOf(commit),
      })
      return (await verify({ source: ['OCIRepository/flux-system/apps=apps'] })).states
    }
    expect([await statesFrom(base), await statesFrom(head)]).toEqual([
      ['pending ns'],
      ['applied ns'],
    ])
  })

  it("fails with Flux's message and the line to blame, and holds a dependent", async () => {
    const { name, verify, base, head } = await merged({
      ...EDIT,
      declared: (ns) => [kustomization('after', { dependsOn: [{ name: ns }] })],
      baseFiles: { 'after/none.yaml': '# none\n' },
    })
    const message = `ConfigMap/${name}/page dry-run failed (Invalid): data.key: not today`
    await answer(server, name, base, { reason: 'ReconciliationFailed', message })
    expect((await verify()).states).toEqual(['pending ns'])
    await answer(server, name, head, { reason: 'ReconciliationFailed', message })
    await answer(server, 'after', base, { reason: 'DependencyNotReady' })
    expect(await verify()).toMatchObject({
      status: 2,
      verification: [
        { state: 'held', message: 'It waits for flux-system/ns, which has failed.' },
        {
          state: 'failed',
          message: `ReconciliationFailed: ${message.replace(name, 'ns')}.`,
          source: { file: 'apps/all.yaml', line: 7 },
        },
      ],
    })
  })

  it('rebuilds the message of an applier that substitutes Secrets', async () => {
    const { name, verify, head } = await merged({
      ...EDIT,
      spec: () => variablesFrom('Secret', 'only-in-cluster'),
    })
    const message = `ConfigMap/${name}/page dry-run failed (Invalid): Invalid value: "hunter2"`
    await answer(server, name, head, { reason: 'ReconciliationFailed', message })
    const { verification, stdout } = await verify()
    expect(verification[0].message).toMatch(
      /^ReconciliationFailed: dry-run failed, Invalid value \(ConfigMap\/ns\/page\)\. .*withheld/,
    )
    expect(stdout).not.toContain('hunter2')
  })

  it('is held by a suspension', async () => {
    const { name, verify } = await merged(EDIT)
    await suspend(server, `Kustomization/flux-system/${name}`)
    expect(await verify({ wait: 3600 })).toMatchObject({ status: 1, states: ['held ns'] })
  })

  it('takes a planned suspension as applied, unless it freezes a failure', async () => {
    const suspended = (ns) => kustomization(ns, { path: './apps', suspend: true })
    const { name, verify, base, head } = await merged({
      base: page('a'),
      headFiles: (ns, [namespace]) => declare(namespace, suspended(ns)),
    })
    await answer(server, name, base, { reason: 'DependencyNotReady' })
    await server.apply([suspended(name)])
    await answer(server, 'flux-system', head)
    expect((await verify()).states).toEqual(['held ns', 'applied flux-system'])
    await answer(server, name, base)
    expect((await verify()).states).toEqual(['applied ns', 'applied flux-system'])
  })

  it('waits for a deleted Kustomization to be gone with its objects', async () => {
    const { name, verify, head } = await merged({
      base: page('a'),
      headFiles: (_, [namespace]) => ({ ...declare(namespace), 'apps/all.yaml': null }),
    })
    expect((await verify()).states).toEqual(['pending ns', 'pending flux-system'])
    await server.kubectl('delete', 'ks', name, '--namespace=flux-system')
    await answer(server, 'flux-system', head)
    expect((await verify()).states).toEqual(['differs ns', 'applied flux-system'])
    await server.kubectl('delete', 'configmap', 'page', `--namespace=${name}`)
    expect((await verify()).states).toEqual(['applied ns', 'applied flux-system'])
  })

  it('ends the wait when a release stalls on its new spec, and not on its old one', async () => {
    const chart = { spec: { chart: 'web', sourceRef: { kind: 'HelmRepository', name: 'charts' } } }
    const release = (size) => (ns) => [helmRelease(`${ns}/web`, { chart, values: { size } })]
    const { name, verify } = await merged({ base: release(1), head: release(2) })
    const stall = { reason: 'UpgradeFailed', message: 'Helm upgrade failed', stalled: true }
    await setStatus(server, `HelmRelease/${name}/web`, stall)
    expect((await verify({ offline: true })).states).toEqual(['pending web', 'pending ns'])
    await server.reconcile(name, release(2)(name))
    await setStatus(server, `HelmRelease/${name}/web`, stall)
    expect(await verify({ offline: true, wait: 3600 })).toMatchObject({
      status: 2,
      states: ['failed web', 'pending ns'],
    })
  })

  it('shows progress, and goes on waiting through a lost connection', async () => {
    const { repository, apply } = await merged(EDIT)
    const host = await freeHost()
    const kubeconfig = server.kubeconfig({ token: 'reader-token' }, { server: `https://${host}` })
    const args = [CLI, 'verify', '--kubeconfig', kubeconfig]
    const { child, done } = launch(process.execPath, args, { cwd: repository.directory })
    let progress = ''
    child.stderr.on('data', (text) => (progress += text))
    await eventually(() => expect(progress).toMatch(/Trying again.*cannot be reached/))
    await apply(page('new'))
    const relay = createServer((socket) => {
      const upstream = connect(Number(server.host.split(':')[1]), '127.0.0.1')
      for (const each of [socket, upstream]) each.on('error', () => {})
      socket.pipe(upstream).pipe(socket)
    }).listen(Number(host.split(':')[1]), '127.0.0.1')
    const { status } = await done
    relay.close()
    expect(status).toBe(0)
  })

  it('is an error if the cluster never answers, or the wait has no unit', async () => {
    const { run } = await merged(EDIT)
    const refused = server.kubeconfig({ token: 'wrong' })
    expect(await run('--kubeconfig', refused, '--wait=0s')).toMatchObject({
      status: 2,
      stdout: expect.stringContaining('refuses the credentials'),
    })
    expect((await run('--wait=5')).stderr).toContain('--wait must be a duration with a unit')
  })

  it("adds one section to the merged pull request's comment, or writes the summary", async () => {
    const { name, repository, base, head, kubeconfig, apply } = await merged(EDIT)
    const github = await new FakeGitHub().start(repository)
    await runAction(github)
    const [{ body: plan }] = github.comments
    const push = () =>
      runAction(github, {
        name: 'push',
        branch: 'change',
        payload: { before: base, ref: 'refs/heads/main' },
        inputs: { verify: 'true', wait: '0s', kubeconfig },
        env: { GITHUB_SHA: head, GITHUB_WORKFLOW: 'Flux verify' },
      })
    await answer(server, name, head, { reason: 'HealthCheckFailed', message: 'too slow' })
    expect(await push()).toMatchObject({ status: 1, summary: expect.stringContaining('too slow') })
    expect(github.comments[0].body).toBe(plan)

    Object.assign(github.pulls[0], { state: 'closed', mergedAs: head })
    expect((await push()).status).toBe(1)
    expect(github.comments[0].body).toMatch(/After the merge.*too slow.*apps\/all\.yaml#L7/s)
    await apply(page('new'))
    expect((await push()).status).toBe(0)
    const [{ body }, ...others] = github.comments
    expect([body.startsWith(plan), body.match(/After the merge/g), others]).toEqual([
      true,
      ['After the merge'],
      [],
    ])
    expect(body).not.toContain('too slow')
  })
})
