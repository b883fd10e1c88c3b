import { spawnSync } from 'node:child_process'
import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { AwsClient } from 'aws4fetch'
import { beforeAll, expect, it } from 'vitest'
import { expectPlan, fieldsOf } from '../support/assertions.ts'
import { configMap, fleet, helmRelease, source, yaml } from '../support/manifests.ts'
import {
  daemon,
  eventually,
  execute,
  freeHost,
  newDirectory,
  output,
  serve,
  writeTree,
} from '../support/programs.ts'
import { CLI, planOf, pullRequest } from '../support/repository.ts'
import { MINIO_LOGIN, startRegistry } from '../support/servers.ts'
import { suite } from '../support/suite.ts'

const page = (version) => yaml(configMap('shop/page', { version }))
const reading = (kind, spec) =>
  fleet({ path: './', sourceRef: { kind, name: 'far' } }, source(kind, 'far', spec))
const bump = (plan) => fieldsOf(plan, 'ConfigMap/shop/page')['data.version']

suite('an OCIRepository', ['kustomize', 'crane', 'flux'], () => {
  const registry = {}
  const at = (ref) =>
    reading('OCIRepository', { url: `oci://${registry.host}/apps/demo`, insecure: true, ref })

  async function pushIndex(tag, platforms) {
    const address = `http://${registry.host}/v2/apps/demo/manifests`
    const entryOf = async ([version, platform]) => {
      const { headers } = await fetch(`${address}/${version}`)
      const [mediaType, digest, size] = [
        'content-type',
        'docker-content-digest',
        'content-length',
      ].map((name) => headers.get(name))
      return { mediaType, digest, size: Number(size), platform }
    }
    const mediaType = 'application/vnd.oci.image.index.v1+json'
    const manifests = await Promise.all(platforms.map(entryOf))
    const body = JSON.stringify({ schemaVersion: 2, mediaType, manifests })
    expect(
      (
        await fetch(`${address}/${tag}`, {
          method: 'PUT',
          headers: { 'content-type': mediaType },
          body,
        })
      ).status,
    ).toBe(201)
  }

  beforeAll(async () => {
    registry.host = await startRegistry()
    for (const tag of ['1.0.0', '2.0.0', '3.0.0-rc.1']) {
      const path = writeTree(newDirectory(), { 'page.yaml': page(tag) })
      const origin = ['--source=local', `--revision=main@sha1:${'0'.repeat(40)}`]
      await output('flux', [
        'push',
        'artifact',
        `oci://${registry.host}/apps/demo:${tag}`,
        '--path',
        path,
        ...origin,
      ])
    }
  })

  it('takes the entry of an index that the flux command takes', async () => {
    const arm = ['3.0.0-rc.1', { os: 'linux', architecture: 'arm64' }]
    await pushIndex('both', [arm, ['2.0.0', { os: 'linux', architecture: 'amd64' }]])
    await pushIndex('nested', [arm, ['both', undefined]])
    await pushIndex('arm', [arm])
    const pulled = newDirectory()
    const pull = (tag) =>
      execute('flux', [
        'pull',
        'artifact',
        `oci://${registry.host}/apps/demo:${tag}`,
        '--output',
        pulled,
      ])
    for (const tag of ['both', 'nested']) {
      expect([(await pull(tag)).status, readFileSync(join(pulled, 'page.yaml'), 'utf8')]).toEqual([
        0,
        page('2.0.0'),
      ])
      expect(bump(await planOf(at({ tag: '1.0.0' }), at({ tag })))).toEqual(['1.0.0', '2.0.0'])
    }
    expect((await pull('arm')).status).toBe(1)
    expect((await planOf(at({ tag: '1.0.0' }), at({ tag: 'arm' }))).errors).toMatchObject([
      { code: 'source-invalid' },
    ])
  })

  it("reads semverFilter with Go's syntax", async () => {
    const filtered = (semverFilter) =>
      planOf(at({ tag: '1.0.0' }), at({ semver: '>=1.0.0-0', semverFilter }))
    expect(bump(await filtered('(?i)RC\\.[[:digit:]]'))).toEqual(['1.0.0', '3.0.0-rc.1'])
    expect((await filtered('(?!rc)')).errors).toMatchObject([{ code: 'source-invalid' }])
  })
})

suite('a Bucket outside us-east-1', ['kustomize', 'minio'], () => {
  it('is found without spec.region, but not with a wrong one', async () => {
    const [host, region] = [await freeHost(), 'eu-west-2']
    const { AWS_ACCESS_KEY_ID: accessKeyId, AWS_SECRET_ACCESS_KEY: secretAccessKey } = MINIO_LOGIN
    const env = {
      MINIO_UPDATE: 'off',
      MINIO_BROWSER: 'off',
      MINIO_SITE_REGION: region,
      MINIO_ROOT_USER: accessKeyId,
      MINIO_ROOT_PASSWORD: secretAccessKey,
    }
    daemon('minio', ['server', newDirectory(), '--address', host], { env })
    const client = new AwsClient({ accessKeyId, secretAccessKey, service: 's3', region })
    const put = async (key, body) =>
      expect(
        (await client.fetch(`http://${host}/manifests${key}`, { method: 'PUT', body })).status,
      ).toBe(200)
    await eventually(() => put(''))
    for (const version of ['1', '2']) await put(`/v${version}/page.yaml`, page(version))

    const at = (prefix, rest) =>
      reading('Bucket', {
        endpoint: host,
        bucketName: 'manifests',
        insecure: true,
        prefix,
        ...rest,
      })
    const planWith = async (head) =>
      Object.assign(await pullRequest(at('v1/'), head), { env: MINIO_LOGIN }).plan()
    expect(bump(await planWith(at('v2/')))).toEqual(['1', '2'])
    expectPlan(
      await planWith(at('v2/', { region: 'us-east-1' })),
      'drifted Bucket/flux-system/far',
      'unchecked: fetch-failed',
    )
  })
})

suite('a chart in a HelmRepository whose URL has a query', ['kustomize', 'helm'], () => {
  const QUERY = '?sv=1&sig=a%2Fsignature'
  const chartBump = {}

  beforeAll(async () => {
    const charts = newDirectory()
    for (const version of ['1.0.0', '2.0.0']) {
      const files = {
        'Chart.yaml': yaml({ apiVersion: 'v2', name: 'web', version }),
        'templates/page.yaml': page(version),
      }
      await output('helm', ['package', writeTree(newDirectory(), files), '--destination', charts])
    }
    await output('helm', ['repo', 'index', charts])
    const { url } = await serve((request, response) => {
      const name = readdirSync(charts).find((file) => request.url === `/charts/${file}${QUERY}`)
      response.writeHead(name ? 200 : 403).end(name && readFileSync(join(charts, name)))
    })
    const sourceRef = { kind: 'HelmRepository', name: 'far', namespace: 'flux-system' }
    const release = (version) => ({
      'apps/web.yaml': yaml(
        helmRelease('shop/web', { chart: { spec: { chart: 'web', version, sourceRef } } }),
      ),
    })
    const declared = fleet({}, source('HelmRepository', 'far', { url: `${url}/charts${QUERY}` }))
    chartBump.repository = await pullRequest({ ...declared, ...release('1.0.0') }, release('2.0.0'))
  })

  async function planWith(HOME, ...launcher) {
    const [program, ...args] = [
      ...launcher,
      process.execPath,
      CLI,
      'diff',
      '--validate=off',
      '--format=json',
    ]
    const { stdout, stderr } = await execute(program, args, {
      cwd: chartBump.repository.directory,
      env: { HOME },
    })
    expect(stderr).toBe('')
    expect(await chartBump.repository.git('status', '--porcelain')).toBe('')
    return JSON.parse(stdout)
  }

  it('is fetched with that query', async () => {
    expect(bump(await planWith(newDirectory()))).toEqual(['1.0.0', '2.0.0'])
  })

  it('is fetched with an empty HOME, and nothing is kept in the checkout', async () => {
    expect(bump(await planWith(''))).toEqual(['1.0.0', '2.0.0'])
  })

  const AS_UNKNOWN_USER = ['--user', '--map-user=54321']
  it.runIf(spawnSync('unshare', [...AS_UNKNOWN_USER, 'true']).status === 0)(
    'is fetched by a user with no home at all',
    async () => {
      expect(bump(await planWith(undefined, 'unshare', ...AS_UNKNOWN_USER))).toEqual([
        '1.0.0',
        '2.0.0',
      ])
    },
  )
})
