import { readFileSync } from 'node:fs'
import { createServer as createTlsServer, request as forwardOverTls } from 'node:https'
import { connect, createServer } from 'node:net'
import { join } from 'node:path'
import { afterAll, beforeAll, expect, it, onTestFinished, vi } from 'vitest'
import { parse } from 'yaml'
import { Kubeconfig } from '../../src/cluster/kubeconfig.ts'
import { ApiServer, SERVER_TOOLS, writeKubeconfig } from '../support/api-server.ts'
import { expectNoTrace, expectPlan } from '../support/assertions.ts'
import { liveFleet } from '../support/live-fleet.ts'
import { configMap, yaml } from '../support/manifests.ts'
import { eventually, execute, newDirectory, output, serve, writeTree } from '../support/programs.ts'
import { suite } from '../support/suite.ts'

suite('a kubeconfig that works in kubectl', SERVER_TOOLS, () => {
  const server = new ApiServer()
  const listeners = []
  const fleet = {}

  beforeAll(async () => {
    await server.start()
    const kept = (name) => configMap(`${name}/kept`)
    Object.assign(
      fleet,
      await liveFleet(server, {
        base: (name) => [kept(name), configMap(`${name}/gone`)],
        head: (name) => [kept(name)],
      }),
    )
  })
  afterAll(() => listeners.map((listener) => listener.close()))

  async function listen(listener) {
    listeners.push(listener)
    await new Promise((resolve) => listener.listen(0, '127.0.0.1', resolve))
    return listener.address().port
  }

  function tunnel(socket, greeting) {
    const upstream = connect(server.host.split(':')[1], '127.0.0.1', () => socket.write(greeting))
    socket
      .on('error', () => {})
      .pipe(upstream.on('error', () => {}))
      .pipe(socket)
  }

  function forward(request, response, body) {
    const options = {
      method: request.method,
      headers: request.headers,
      rejectUnauthorized: false,
      servername: '',
    }
    forwardOverTls(`https://${server.host}${request.url}`, options, (answer) =>
      answer.pipe(response.writeHead(answer.statusCode, answer.headers)),
    ).end(body)
  }

  function planWith(env) {
    fleet.repository.env = env
    return fleet.repository.plan('--target', 'cluster')
  }

  async function expectBothWork(env) {
    await output('kubectl', ['get', '--raw', '/version'], { env })
    const plan = await planWith(env)
    expectPlan(plan, `deleted ConfigMap/${fleet.name}/gone`)
    expect(plan.clusters[0].target).toBe('cluster')
  }

  async function expectBothRefuse(env) {
    expect((await execute('kubectl', ['get', '--raw', '/version'], { env })).status).toBe(1)
    expect((await planWith(env)).errors).toMatchObject([{ code: 'cluster-unreachable' }])
  }

  it('may name a SOCKS proxy, which resolves names, and the certificate is still checked', async () => {
    // SOCKS 5 without a login. Whatever is asked for, it leads to the test's server.
    const socks = createServer((socket) =>
      socket.once('data', () => {
        socket.write(Buffer.from([5, 0]))
        socket.once('data', () => tunnel(socket, Buffer.from([5, 0, 0, 1, 0, 0, 0, 0, 0, 0])))
      }),
    )
    const proxy = { 'proxy-url': `socks5://127.0.0.1:${await listen(socks)}` }
    const named = { ...proxy, server: 'https://api.invalid' }
    await expectBothWork({ KUBECONFIG: server.kubeconfig(undefined, proxy) })
    await expectBothWork({
      KUBECONFIG: server.kubeconfig(undefined, { ...named, 'tls-server-name': 'kubernetes' }),
    })
    await expectBothRefuse({ KUBECONFIG: server.kubeconfig(undefined, named) })
  })

  it('may go through a proxy that is named without a scheme', async () => {
    const proxy = await serve(() => {})
    proxy.server.on('connect', (_, socket) => tunnel(socket, 'HTTP/1.1 200 OK\r\n\r\n'))
    const KUBECONFIG = server.kubeconfig(undefined, {
      server: 'https://api.invalid',
      'tls-server-name': 'kubernetes',
    })
    await expectBothWork({ KUBECONFIG, HTTPS_PROXY: proxy.host })
  })

  it('may trust an intermediate authority without its root', async () => {
    const cwd = newDirectory()
    const issue = (name, issuer, extension) => {
      const key = `-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout ${name}.key`
      const signer = issuer ? ` -CA ${issuer}.crt -CAkey ${issuer}.key` : ''
      return output(
        'openssl',
        `req -x509 ${key} -out ${name}.crt -subj /CN=${name} -addext ${extension}${signer}`.split(
          ' ',
        ),
        { cwd },
      )
    }
    await issue('root', undefined, 'keyUsage=keyCertSign')
    await issue('intermediate', 'root', 'keyUsage=keyCertSign')
    await issue('other', 'root', 'keyUsage=keyCertSign')
    await issue('leaf', 'intermediate', 'subjectAltName=IP:127.0.0.1')
    const [key, cert] = ['leaf.key', 'leaf.crt'].map((file) => readFileSync(join(cwd, file)))
    const front = createTlsServer({ key, cert }, async (request, response) =>
      forward(request, response, Buffer.concat(await request.toArray())),
    )
    const address = `https://127.0.0.1:${await listen(front)}`
    const trusting = (name) => ({
      KUBECONFIG: server.kubeconfig(undefined, {
        server: address,
        'certificate-authority': join(cwd, `${name}.crt`),
      }),
    })
    await expectBothWork(trusting('intermediate'))
    await expectBothRefuse(trusting('other'))
  })

  it("may impersonate a user with groups, which an applier's account does not inherit", async () => {
    const KUBECONFIG = server.kubeconfig({
      token: 'planner-token',
      as: 'robot',
      'as-uid': '42',
      'as-groups': ['shop', 'system:masters'],
      'as-user-extra': { 'acme.example/team': ['one', 'two'] },
    })
    await expectBothWork({ KUBECONFIG })
    const client = new Kubeconfig(KUBECONFIG).connect('test')
    await client.request('/api/v1/namespaces/as-robot')
    await client.request('/api/v1/namespaces/as-account', { as: 'system:serviceaccount:shop:flux' })
    await client.close()
    const userOf = (name) =>
      eventually(
        () => server.auditLog().find(({ objectRef }) => objectRef?.name === name).impersonatedUser,
      )
    expect(await userOf('as-robot')).toEqual({
      username: 'robot',
      uid: '42',
      groups: ['shop', 'system:masters', 'system:authenticated'],
      extra: { 'acme.example/team': ['one', 'two'] },
    })
    expect((await userOf('as-account')).groups).not.toContain('system:masters')
  })

  it.each([true, false])(
    'tells an exec plugin what kubectl tells it, with provideClusterInfo: %s',
    async (provideClusterInfo) => {
      const folder = writeTree(newDirectory(), {
        login: `#!/bin/sh\necho "$KUBERNETES_EXEC_INFO" > "$0.log"\necho '{"apiVersion":"client.authentication.k8s.io/v1","kind":"ExecCredential","status":{"token":"planner-token"}}'\n`,
      })
      const exec = {
        apiVersion: 'client.authentication.k8s.io/v1',
        command: join(folder, 'login'),
        interactiveMode: 'Never',
        provideClusterInfo,
      }
      const extensions = [
        { name: 'other', extension: { unrelated: true } },
        { name: 'client.authentication.k8s.io/exec', extension: { audience: 'shop' } },
      ]
      const KUBECONFIG = server.kubeconfig(
        { exec },
        { extensions, 'tls-server-name': 'kubernetes' },
      )
      const told = () => JSON.parse(readFileSync(join(folder, 'login.log'), 'utf8'))
      const client = new Kubeconfig(KUBECONFIG).connect('test')
      expect(await client.isReady()).toBe(true)
      await client.close()
      const byUs = told()
      await output('kubectl', ['get', '--raw', '/version'], { env: { KUBECONFIG } })
      expect(byUs).toEqual(told())
      expect(byUs.spec.cluster?.config).toEqual(
        provideClusterInfo ? { audience: 'shop' } : undefined,
      )
    },
  )

  it('may be absent in a pod, whose service account is then used', async () => {
    const account = writeTree(newDirectory(), {
      token: 'planner-token\n',
      'ca.crt': readFileSync(join(server.directory, 'apiserver.crt')),
    })
    const [host, port] = server.host.split(':')
    const inPod = (KUBECONFIG, folder = account) => {
      const env = { KUBECONFIG, KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port }
      for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value)
      return new Kubeconfig(undefined, folder)
    }
    onTestFinished(() => void vi.unstubAllEnvs())
    const absent = join(account, 'absent')
    const client = inPod(absent).connect('in-cluster')
    expect((await client.request('/api/v1/namespaces/flux-system')).status).toBe(200)
    await client.close()
    expect(inPod(server.kubeconfig()).contexts).toEqual(['test'])
    expect(() => inPod(absent, newDirectory())).toThrow(/No kubeconfig was found/)
  })

  it('may hold incomplete entries, and be listed beside empty files', async () => {
    const config = parse(readFileSync(server.kubeconfig(), 'utf8'))
    config.contexts.unshift({ name: 'unfinished', context: { cluster: '', user: '' } })
    config.clusters.unshift({ name: 'unfinished', cluster: { server: '' } })
    const folder = writeTree(newDirectory(), {
      empty: '',
      comment: '# none\n',
      config: yaml(config),
    })
    await expectBothWork({
      KUBECONFIG: ['empty', 'comment', 'absent', 'config']
        .map((name) => join(folder, name))
        .join(':'),
    })
  })

  it.each([
    [
      'an exec plugin',
      (command) => ({ exec: { apiVersion: 'client.authentication.k8s.io/v1', command } }),
    ],
    [
      'an auth-provider',
      (command) => ({ 'auth-provider': { name: 'gcp', config: { 'cmd-path': command } } }),
    ],
  ])('never has the output of %s quoted', async (_, user) => {
    const token = 'k8s-aws-v1.aHR0cHM6Ly9zdHM'
    const folder = writeTree(newDirectory(), {
      login: `#!/bin/sh\necho ${token}\necho ${token} >&2\nexit 1\n`,
    })
    fleet.repository.env = { KUBECONFIG: server.kubeconfig(user(join(folder, 'login'))) }
    const { stdout, stderr } = await fleet.repository.cli('diff', '--target', 'cluster')
    expect(stdout).toContain('Logging in to the context test failed')
    expectNoTrace(stdout + stderr, [token])
  })

  it.each([
    ['the object', /\/configmaps\/gone/, '{}'],
    ['the Kustomizations', /\/kustomizations/, '{}'],
    ['discovery', /^\/api\/v1$/, '{}'],
    ['the object', /\/configmaps\/gone/, '{"kind":"Status","metadata":{}}'],
  ])(
    'loses no deletion if a read of %s is answered with 200 and nothing',
    async (_, path, answer) => {
      const front = await serve((request, response, body) =>
        path.test(request.url) ? response.end(answer) : forward(request, response, body),
      )
      const KUBECONFIG = writeKubeconfig({
        name: 'front',
        cluster: { server: front.url },
        user: { token: 'planner-token' },
      })
      expectPlan(
        await planWith({ KUBECONFIG }),
        `deleted ConfigMap/${fleet.name}/gone`,
        'errors: cluster-unreachable',
      )
    },
  )
})
