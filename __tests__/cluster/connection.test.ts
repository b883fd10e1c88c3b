import { readFileSync } from 'node:fs'
import { request as forwardOverTls } from 'node:https'
import { connect } from 'node:net'
import { join } from 'node:path'
import { beforeAll, expect, it } from 'vitest'
import { ApiServer, SERVER_TOOLS, writeKubeconfig } from '../support/api-server.ts'
import { expectPlan } from '../support/assertions.ts'
import { bootstrap, configMap, kustomization, namespace, yaml } from '../support/manifests.ts'
import { freeHost, newDirectory, serve, writeTree } from '../support/programs.ts'
import { pullRequest } from '../support/repository.ts'
import { suite } from '../support/suite.ts'

const EDIT = 'drifted ConfigMap/shop/a'
const cluster = (name) => ({
  ...bootstrap(`clusters/${name}`),
  [`clusters/${name}/apps.yaml`]: yaml(namespace('shop'), kustomization('apps')),
})
const targetsOf = (plan) => plan.clusters.map(({ target }) => target)

suite('reaching clusters', SERVER_TOOLS, () => {
  const [prod, bare] = [new ApiServer(), new ApiServer()]
  const repositories = {}
  const planWith = (kubeconfig, ...args) =>
    repositories.one.plan('--kubeconfig', kubeconfig, ...args)

  beforeAll(async () => {
    await Promise.all([prod.start(), bare.start({ withFlux: false })])
    await prod.reconcile('flux-system', Object.values(cluster('prod')))
    await prod.reconcile('apps', [configMap('shop/a')])
    const [before, after] = ['value', 'new'].map((key) => ({
      'apps/a.yaml': yaml(configMap('shop/a', { key })),
    }))
    repositories.one = await pullRequest({ ...cluster('prod'), ...before }, after)
    repositories.two = await pullRequest(
      { ...cluster('prod'), ...cluster('staging'), ...before },
      after,
    )
    repositories.other = await pullRequest({ ...cluster('staging'), ...before }, after)
  })

  /**
   * A kubeconfig for a plain-HTTP front of the server, as with `kubectl proxy`, that can misbehave.
   */
  async function behindFront(intercept) {
    const front = await serve((request, response, body) => {
      if (intercept(request, response)) return
      const options = {
        method: request.method,
        headers: request.headers,
        rejectUnauthorized: false,
      }
      forwardOverTls(`https://${prod.host}${request.url}`, options, (answer) =>
        answer.pipe(response.writeHead(answer.statusCode, answer.headers)),
      ).end(body)
    })
    return writeKubeconfig({
      name: 'front',
      cluster: { server: front.url },
      user: { token: 'planner-token' },
    })
  }

  it('logs in with a certificate', async () => {
    expectPlan(
      await planWith(
        prod.kubeconfig({
          'client-certificate': join(prod.directory, 'client.crt'),
          'client-key': join(prod.directory, 'client.key'),
        }),
      ),
      EDIT,
    )
  })

  it('runs an exec plugin once', async () => {
    const folder = writeTree(newDirectory(), {
      login: `#!/bin/sh\necho "$KUBERNETES_EXEC_INFO" >> "$LOG"\necho '{"status":{"token":"planner-token"}}'\n`,
    })
    const exec = {
      apiVersion: 'client.authentication.k8s.io/v1',
      command: join(folder, 'login'),
      env: [{ name: 'LOG', value: join(folder, 'log') }],
    }
    expectPlan(await planWith(prod.kubeconfig({ exec })), EDIT)
    expect(JSON.parse(readFileSync(join(folder, 'log'), 'utf8')).kind).toBe('ExecCredential')
  })

  it('goes through proxy-url', async () => {
    const [proxy, tunnels] = [await serve(() => {}), []]
    proxy.server.on('connect', (request, socket) => {
      tunnels.push(request.url)
      const upstream = connect(prod.host.split(':')[1], '127.0.0.1', () =>
        socket.write('HTTP/1.1 200 OK\r\n\r\n'),
      )
      socket
        .on('error', () => {})
        .pipe(upstream.on('error', () => {}))
        .pipe(socket)
    })
    expectPlan(await planWith(prod.kubeconfig(undefined, { 'proxy-url': proxy.url })), EDIT)
    expect(new Set(tunnels)).toEqual(new Set([prod.host]))
  })

  it('retries a 429 and a lost connection', async () => {
    const faults = [
      (response) => response.writeHead(429, { 'retry-after': '1' }).end(),
      (response) => response.destroy(),
    ]
    expectPlan(
      await planWith(
        await behindFront(
          (request, response) => request.method === 'PATCH' && faults.shift()?.(response),
        ),
      ),
      EDIT,
    )
    expect(faults).toEqual([])
  })

  it.each([
    [
      'drops every dry-run',
      (request, response) => request.method === 'PATCH' && response.destroy(),
    ],
    [
      'fails every dry-run',
      (request, response) =>
        request.method === 'PATCH' &&
        response.writeHead(500).end('{"message":"etcdserver: no leader"}'),
    ],
    ['stops answering', (request) => request.url.includes('/configmaps/')],
    [
      "answers with a proxy's 404",
      (request, response) =>
        request.url.includes('/configmaps/') && response.writeHead(404).end('<html>'),
    ],
  ])('is an error, with the changes that Git shows, if the server %s', async (_, intercept) => {
    repositories.one.env = { FLUX_PLAN_REQUEST_TIMEOUT: '5' }
    const plan = await planWith(await behindFront(intercept)).finally(() =>
      Object.assign(repositories.one, { env: {} }),
    )
    expectPlan(plan, EDIT, 'errors: cluster-unreachable')
    expect(targetsOf(plan)).toEqual(['git'])
  })

  it('is an error if the server is down or refuses the login', async () => {
    expectPlan(
      await planWith(prod.kubeconfig(undefined, { server: `https://${await freeHost()}` })),
      EDIT,
      'errors: cluster-unreachable',
    )
    expect((await planWith(prod.kubeconfig({ token: 'expired' }))).errors[0].message).toContain(
      '401',
    )
  })

  it('matches an entry point by the live root, in any context, and compares the others through Git', async () => {
    const elsewhere = await repositories.one.plan(
      '--kubeconfig',
      writeKubeconfig(bare.context('bare'), prod.context('prod')),
    )
    expectPlan(elsewhere, EDIT)
    const plan = await repositories.two.plan('--kubeconfig', prod.kubeconfig())
    expectPlan(plan, EDIT, EDIT, 'unchecked: cluster-unmatched')
    expect(targetsOf(plan)).toEqual(['cluster', 'git'])
  })

  it("never compares with another cluster's server", async () => {
    expectPlan(
      await repositories.other.plan('--kubeconfig', prod.kubeconfig()),
      EDIT,
      'errors: cluster-unmatched',
    )
    const plan = await repositories.two.plan(
      '--kubeconfig',
      prod.kubeconfig(),
      '--context',
      'clusters/staging=test',
      '--path',
      'clusters/staging',
    )
    expect(plan.errors).toMatchObject([
      { code: 'cluster-unmatched', message: expect.stringContaining('follows clusters/prod') },
    ])
  })

  it('works with a cluster that has no Flux', async () => {
    const kubeconfig = writeKubeconfig(prod.context('prod'), bare.context('bare'))
    const plan = await repositories.two.plan(
      '--kubeconfig',
      kubeconfig,
      '--context',
      'prod',
      '--context',
      'clusters/staging=bare',
    )
    expectPlan(plan, EDIT, 'created ConfigMap/shop/a')
    expect(targetsOf(plan)).toEqual(['cluster', 'cluster'])
  })
})
