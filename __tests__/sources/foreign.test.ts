import { AwsClient } from 'aws4fetch'
import { beforeAll, expect, it } from 'vitest'
import { expectPlan, fieldsOf } from '../support/assertions.ts'
import { chart } from '../support/findings.ts'
import {
  configMap,
  fleet,
  helmRelease,
  kustomization,
  secret,
  source,
  variablesFrom,
  yaml,
} from '../support/manifests.ts'
import { newDirectory, output, serve, writeTree } from '../support/programs.ts'
import { planOf, pullRequest, Repository } from '../support/repository.ts'
import {
  MINIO_LOGIN,
  serveBefore,
  serveFiles,
  serveGit,
  startMinio,
  startRegistry,
} from '../support/servers.ts'
import { suite } from '../support/suite.ts'

const content = (version) => ({
  'deploy/page.yaml': yaml(configMap('shop/page', { version })),
  'deploy/kustomization.yaml': 'resources: [page.yaml]\n',
})
const reading = (kind, spec, path = './deploy', ...others) =>
  fleet({ path, sourceRef: { kind, name: 'far' } }, source(kind, 'far', spec), ...others)
const bump = (plan) => fieldsOf(plan, 'ConfigMap/shop/page')['data.version']

suite('--source for a chart', ['kustomize', 'helm'], () => {
  it('renders the directory that is published as the OCIRepository of a chartRef', async () => {
    const page = (version) => chart('till', { 'page.yaml': configMap('shop/page', { version }) })
    const base = {
      ...fleet(
        {},
        source('OCIRepository', 'till', { url: 'oci://registry.example.invalid/acme/till' }),
      ),
      'apps/till.yaml': yaml(
        helmRelease('flux-system/till', { chartRef: { kind: 'OCIRepository', name: 'till' } }),
      ),
      ...page('1'),
    }
    const plan = await planOf(
      base,
      page('2'),
      '--offline',
      '--source',
      'OCIRepository/flux-system/till=charts/till',
    )
    expect(bump(plan)).toEqual(['1', '2'])
  })
})

suite('--source', ['kustomize'], () => {
  it('reads a directory of the repository at both revisions, and another as it is', async () => {
    const base = {
      ...reading('Bucket', { endpoint: 'storage.invalid', bucketName: 'a' }, './'),
      ...content('1'),
    }
    expect(
      bump(await planOf(base, content('2'), '--source', 'Bucket/flux-system/far=deploy')),
    ).toEqual(['1', '2'])
    const outside = writeTree(newDirectory(), content('3'))
    expectPlan(
      await planOf(
        base,
        reading('Bucket', { endpoint: 'storage.invalid', bucketName: 'a' }),
        '--source',
        `Bucket/flux-system/far=${outside}`,
      ),
      'drifted Kustomization/flux-system/apps',
    )
  })
})

suite('an OCIRepository', ['kustomize', 'crane', 'flux'], () => {
  const registry = {}
  const at = (ref, host = registry.host, rest = {}) =>
    reading('OCIRepository', { url: `oci://${host}/apps/demo`, insecure: true, ref, ...rest })
  const SOURCE = 'drifted OCIRepository/flux-system/far'
  beforeAll(async () => {
    registry.host = await startRegistry()
    for (const tag of ['1.0.0', '1.1.0', '1.2.0-rc.1']) {
      const args = [
        `oci://${registry.host}/apps/demo:${tag}`,
        '--path',
        writeTree(newDirectory(), content(tag)),
        '--source=local',
        `--revision=main@sha1:${'0'.repeat(40)}`,
        '--output=json',
      ]
      registry[tag] = JSON.parse(await output('flux', ['push', 'artifact', ...args])).digest
    }
  })

  it('is planned by tag, range and digest', async () => {
    const from = async (ref, rest) =>
      bump(await planOf(at({ tag: '1.0.0' }), at(ref, registry.host, rest)))[1]
    expect(
      await from(
        { tag: '1.1.0' },
        { layerSelector: { mediaType: 'application/vnd.cncf.flux.content.v1.tar+gzip' } },
      ),
    ).toBe('1.1.0')
    expect([
      await from({ semver: '1.x' }),
      await from({ semver: '>=1.0.0-0', semverFilter: '.*-rc.*' }),
    ]).toEqual(['1.1.0', '1.2.0-rc.1'])
    expect(await from({ tag: '1.0.0', digest: registry['1.1.0'] })).toBe('1.1.0')
  })

  it.each([
    [{ tag: '9' }, {}, 'version-not-found'],
    [{ digest: `sha256:${'1'.repeat(64)}` }, {}, 'version-not-found'],
    [{ tag: '1.1.0' }, { layerSelector: { mediaType: 'other' } }, 'source-invalid'],
  ])('fails on %j %j', async (ref, rest, code) => {
    expectPlan(
      await planOf(at({ tag: '1.0.0' }), at(ref, registry.host, rest)),
      SOURCE,
      `errors: ${code}`,
    )
  })

  it.each([
    [
      'altered',
      (response, body) => response.end(Buffer.concat([body, Buffer.from('x')])),
      'errors: source-invalid',
    ],
    [
      'cut short',
      (response, body) =>
        response
          .writeHead(200, { 'content-length': body.length })
          .write(body.subarray(0, 9), () => response.destroy()) || true,
      'unchecked: fetch-failed',
    ],
  ])('never plans from a download that is %s', async (_, spoil, problem) => {
    const { host } = await serveBefore(
      registry.host,
      async (request, response, forward) =>
        request.url.includes('/blobs/') && spoil(response, (await forward()).body),
    )
    const repository = await pullRequest(at({ tag: '1.0.0' }, host), at({ tag: '1.1.0' }, host))
    repository.env = { FLUX_PLAN_CACHE: newDirectory() }
    expectPlan(await repository.plan(), SOURCE, problem)
  })

  it("gets a token with Docker's login for that host, and is unchecked when that is refused", async () => {
    const issuer = await serve(({ headers }, response) =>
      response
        .writeHead(headers.authorization === `Basic ${btoa('user:right')}` ? 200 : 401)
        .end('{"token":"issued"}'),
    )
    const { host } = await serveBefore(
      registry.host,
      ({ headers }, response) =>
        headers.authorization !== 'Bearer issued' &&
        response
          .writeHead(401, {
            'www-authenticate': `Bearer realm="${issuer.url}/token",service="test"`,
          })
          .end(),
    )
    const repository = await pullRequest(at({ tag: '1.0.0' }, host), at({ tag: '1.1.0' }, host))
    const planAs = (server, password) => {
      repository.env = {
        DOCKER_CONFIG: writeTree(newDirectory(), {
          'config.json': JSON.stringify({
            auths: { [server]: { auth: btoa(`user:${password}`) } },
          }),
        }),
      }
      return repository.plan()
    }
    expect(bump(await planAs(host, 'right'))).toEqual(['1.0.0', '1.1.0'])
    expectPlan(await planAs(host, 'wrong'), SOURCE, 'unchecked: fetch-failed')
    expectPlan(await planAs('other.invalid', 'right'), SOURCE, 'unchecked: fetch-failed')
  })

  it('is not fetched for an unrelated change, nor from an address that holds a secret', async () => {
    const { host, requests } = await serveBefore(registry.host, () => false)
    expectPlan(
      await planOf(
        { ...at({ tag: '1.0.0' }, host), 'clusters/prod/a.yaml': '# none' },
        { 'clusters/prod/a.yaml': yaml(configMap('default/a')) },
      ),
      'created ConfigMap/default/a',
    )
    const hidden = yaml(
      source('OCIRepository', 'far', { url: `oci://${host}/\${TOKEN}`, insecure: true }),
      kustomization('far', { sourceRef: { kind: 'OCIRepository', name: 'far' } }),
    )
    const plan = await planOf(
      {
        ...fleet(variablesFrom('Secret', 'vars')),
        'apps/vars.yaml': yaml(secret('flux-system/vars', { TOKEN: 'abc' })),
      },
      { 'apps/far.yaml': hidden },
    )
    expect([plan.unchecked.map(({ code }) => code), requests]).toEqual([['unknown-value'], []])
  })
})

suite('a Bucket', ['kustomize', 'minio'], () => {
  const minio = {}
  const at = (prefix, endpoint = minio.host, rest = {}) =>
    reading(
      'Bucket',
      { endpoint, bucketName: 'manifests', insecure: true, prefix, region: 'us-east-1', ...rest },
      './',
    )
  const SOURCE = 'drifted Bucket/flux-system/far'
  const planWith = async (env, base, head) =>
    Object.assign(await pullRequest(base, head), { env }).plan()

  beforeAll(async () => {
    minio.host = await startMinio()
    const client = new AwsClient({
      accessKeyId: MINIO_LOGIN.AWS_ACCESS_KEY_ID,
      secretAccessKey: MINIO_LOGIN.AWS_SECRET_ACCESS_KEY,
      service: 's3',
      region: 'us-east-1',
    })
    const put = async (key, body) =>
      expect(
        (await client.fetch(`http://${minio.host}/manifests${key}`, { method: 'PUT', body }))
          .status,
      ).toBe(200)
    await put('')
    await put('/.sourceignore', 'ignored.yaml')
    await put('/v1/page.yaml', content('1')['deploy/page.yaml'])
    await put('/v2/ignored.yaml', '{')
    // It sorts last, so it is on the second page of the listing.
    await put(`/v2/${encodeURIComponent('z ö&+.yaml')}`, content('2')['deploy/page.yaml'])
    for (let batch = 0; batch < 105; batch++)
      await Promise.all(
        Array.from({ length: 10 }, (_, index) => put(`/v2/filler-${batch}-${index}.txt`, 'x')),
      )
  })

  it('is planned across a listing of more than 1,000 keys', async () => {
    expect(bump(await planWith(MINIO_LOGIN, at('v1/'), at('v2/')))).toEqual(['1', '2'])
  })

  it('is unchecked with a refused login or an unsupported provider, and fails if it does not exist', async () => {
    expectPlan(
      await planWith({ ...MINIO_LOGIN, AWS_SECRET_ACCESS_KEY: 'wrong' }, at('v1/'), at('v2/')),
      SOURCE,
      'unchecked: fetch-failed',
    )
    expectPlan(
      await planWith(MINIO_LOGIN, at('v1/'), at('v1/', minio.host, { provider: 'gcp' })),
      SOURCE,
      'unchecked: unsupported',
    )
    expectPlan(
      await planWith(MINIO_LOGIN, at('v1/'), at('v1/', minio.host, { bucketName: 'absent' })),
      SOURCE,
      'errors: version-not-found',
    )
  })

  it('gets no credentials at an endpoint that only the pull request names', async () => {
    const stranger = await serve((_, response) => response.writeHead(403).end())
    expectPlan(
      await planWith(MINIO_LOGIN, at('v1/'), at('v1/', stranger.host)),
      SOURCE,
      'unchecked: fetch-failed',
    )
    expect(stranger.requests.map(({ headers }) => headers.authorization)).toEqual([undefined])
  })
})

suite('another Git repository', ['kustomize'], () => {
  const [far, outer] = [new Repository(), new Repository()]
  const [commits, servers] = [{}, {}]
  const at = (ref, rest = {}, path = './deploy') =>
    reading('GitRepository', { url: `${servers.open.url}/acme/far`, ref, ...rest }, path)
  const SOURCE = 'drifted GitRepository/flux-system/far'

  beforeAll(async () => {
    for (const repository of [far, outer]) await repository.git('init', '--quiet')
    for (const version of ['1.0.0', '1.1.0', '2.0.0']) {
      commits[version] = await far.commit(content(version))
      await far.git('tag', '--annotate', '--message', version, `v${version}`)
    }
    await outer.commit({ '.gitmodules': '[submodule "far"]\n\tpath = vendor\n\turl = ../far\n' })
    for (const version of ['1.0.0', '2.0.0']) {
      await outer.git('update-index', '--add', '--cacheinfo', `160000,${commits[version]},vendor`)
      await outer.git('commit', '--quiet', '--message', version)
      await outer.git('tag', `v${version}`)
    }
    servers.open = await serveGit({ far, outer })
  })

  it('is planned by branch, tag, range and commit', async () => {
    const from = async (ref) => bump(await planOf(at({ tag: 'v1.0.0' }), at(ref)))[1]
    expect([
      await from({ branch: 'main' }),
      await from({ semver: '^1.0' }),
      await from({ commit: commits['1.1.0'] }),
    ]).toEqual(['2.0.0', '1.1.0', '1.1.0'])
    expectPlan(
      await planOf(at({ tag: 'v1.0.0' }), at({ tag: 'v9' })),
      SOURCE,
      'errors: version-not-found',
    )
  })

  it('is planned through a submodule and through an include', async () => {
    const withModules = (tag) =>
      at(
        { tag },
        { url: `${servers.open.url}/acme/outer`, recurseSubmodules: true },
        './vendor/deploy',
      )
    expect(bump(await planOf(withModules('v1.0.0'), withModules('v2.0.0')))).toEqual([
      '1.0.0',
      '2.0.0',
    ])
    const including = (tag) =>
      reading(
        'GitRepository',
        {
          url: `${servers.open.url}/acme/outer`,
          ref: { branch: 'main' },
          include: [{ repository: { name: 'inner' }, fromPath: 'deploy', toPath: 'in' }],
        },
        './in',
        source('GitRepository', 'inner', { url: `${servers.open.url}/acme/far`, ref: { tag } }),
      )
    expect(bump(await planOf(including('v1.0.0'), including('v1.1.0')))).toEqual(['1.0.0', '1.1.0'])
  })

  it('gets the credentials of a catch-all helper only at a host that the base uses, and is never a file', async () => {
    const guarded = await serveGit({ far }, `Basic ${btoa('user:token')}`)
    const env = {
      GIT_CONFIG_COUNT: '1',
      GIT_CONFIG_KEY_0: 'credential.helper',
      GIT_CONFIG_VALUE_0: '!f() { echo username=user; echo password=token; }; f',
    }
    const there = (tag) => at({ tag }, { url: `${guarded.url}/acme/far` })
    expectPlan(
      await Object.assign(await pullRequest(at({ tag: 'v1.0.0' }), there('v1.1.0')), {
        env,
      }).plan(),
      SOURCE,
      'unchecked: fetch-failed',
    )
    expect(guarded.requests.filter(({ headers }) => headers.authorization)).toEqual([])
    expect(
      bump(
        await Object.assign(await pullRequest(there('v1.0.0'), there('v1.1.0')), { env }).plan(),
      ),
    ).toEqual(['1.0.0', '1.1.0'])
    expectPlan(
      await planOf(
        at({ tag: 'v1.0.0' }),
        at({ tag: 'v1.1.0' }, { url: `file://${far.directory}` }),
      ),
      SOURCE,
      'unchecked: fetch-refused',
    )
  })

  it('serves as a remote base, which is kept when pinned and left out when offline', async () => {
    const server = await serveGit({ far })
    const files = await serveFiles(
      writeTree(newDirectory(), { 'extra.yaml': yaml(configMap('shop/extra')) }),
    )
    const basedOn = (ref, ...more) => ({
      'apps/kustomization.yaml': yaml({
        resources: [`${server.url}/acme/far//deploy?ref=${ref}`, ...more],
      }),
    })
    const moving = await planOf(
      { ...fleet(), ...basedOn('v1.0.0') },
      basedOn('v1.1.0', `${files.url}/extra.yaml`),
    )
    expectPlan(moving, 'drifted ConfigMap/shop/page', 'created ConfigMap/shop/extra')

    const repository = await pullRequest(
      { ...fleet(), ...basedOn(commits['1.0.0']) },
      basedOn(commits['2.0.0']),
    )
    repository.env = { FLUX_PLAN_CACHE: newDirectory() }
    expectPlan(await repository.plan('--offline'), 'unchecked: offline', 'unchecked: offline')
    expect(bump(await repository.plan())).toEqual(['1.0.0', '2.0.0'])
    await server.close()
    expect(bump(await repository.plan())).toEqual(['1.0.0', '2.0.0'])
  })
})
