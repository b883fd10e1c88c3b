import { readFileSync } from 'node:fs'
import { createServer as createTlsServer, request as forwardOverTls } from 'node:https'
import { connect, createServer } from 'node:net'
import { join } from 'node:path'
import { afterAll, beforeAll, expect, it } from 'vitest'
import { parse } from 'yaml'
import { ApiServer, SERVER_TOOLS, writeKubeconfig } from '../support/api-server.ts'
import { expectNoTrace, expectPlan } from '../support/assertions.ts'
import { liveFleet } from '../support/live-fleet.ts'
import { configMap, yaml } from '../support/manifests.ts'
import { execute, newDirectory, output, serve, writeTree } from '../support/programs.ts'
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
