import { existsSync, readdirSync } from 'node:fs'
import { join } from 'node:path'
import { afterEach, beforeEach, describe, expect, it, vi } from 'vitest'
import { memoryTree } from '../../src/files/tree.ts'
import { sha256 } from '../../src/lib/hash.ts'
import { pathOfCacheFolder } from '../../src/net/cache.ts'
import { Downloads } from '../../src/sources/remote/downloads.ts'
import { KnownHosts } from '../../src/sources/remote/known-hosts.ts'
import { configMap, source, yaml } from '../support/manifests.ts'
import { newDirectory, serve, writeTree } from '../support/programs.ts'

const CHART_LAYER = 'application/vnd.cncf.helm.chart.content.v1.tar+gzip'

/** The downloads of a new run. The cache lasts for a test. */
const run = () =>
  new Downloads(new KnownHosts(memoryTree([]), async () => undefined), { origin: {} }, false)
const findingOf = (work) =>
  work.then(
    () => undefined,
    (error) => error.finding,
  )
const keptIn = (folder) => {
  const path = pathOfCacheFolder(folder)
  return existsSync(path) ? readdirSync(path).length : 0
}

beforeEach(() => {
  vi.stubEnv('HOME', newDirectory())
  vi.stubEnv('FLUX_PLAN_CACHE', newDirectory())
})
afterEach(() => void vi.unstubAllEnvs())

/** A registry whose chart `web` has its tag as its content. `intercept` may answer first. */
async function serveRegistry(tags, { mediaType = CHART_LAYER, intercept = () => false } = {}) {
  const server = await serve((request, response) => {
    if (intercept(request, response)) return
    const [, kind, name] = /^\/v2\/charts\/web\/(\w+)\/([^?]+)/.exec(request.url)
    const blob = tags.find((tag) => name === `sha256:${sha256(tag)}`)
    // As in the distribution project's registry, an OCI manifest is unknown unless it is accepted.
    const isAccepted = request.headers.accept?.includes('application/vnd.oci.image.manifest.v1')
    if (kind === 'tags') response.end(JSON.stringify({ name: 'charts/web', tags }))
    else if (kind === 'blobs' && blob) response.end(blob)
    else if (tags.includes(name) && isAccepted)
      response.end(JSON.stringify({ layers: [{ mediaType, digest: `sha256:${sha256(name)}` }] }))
    else response.writeHead(404).end('{"errors":[{"code":"MANIFEST_UNKNOWN"}]}')
  })
  return {
    ...server,
    chart: async (range) =>
      String(await run().chart(`oci://${server.host}/charts`, 'web', range, true)),
  }
}

describe('a registry', () => {
  it('may redirect to another origin, which gets Accept but no login', async () => {
    const mirror = await serveRegistry(['1.0.0'])
    const front = await serveRegistry([], {
      intercept: ({ url, headers }, response) =>
        headers.authorization
          ? response.writeHead(307, { location: mirror.url + url }).end()
          : response.writeHead(401, { 'www-authenticate': 'Basic realm="front"' }).end(),
    })
    const config = JSON.stringify({ auths: { [front.host]: { auth: 'bWU6cGFzcw==' } } })
    vi.stubEnv('DOCKER_CONFIG', writeTree(newDirectory(), { 'config.json': config }))
    expect(await front.chart('1.0.0')).toBe('1.0.0')
    expect(mirror.requests.map(({ headers }) => headers.authorization)).toEqual([
      undefined,
      undefined,
    ])
    expect([keptIn('shared'), keptIn('private')]).toEqual([0, 1])
  })

  it.each([
    ['seconds', () => '1'],
    ['a date', () => new Date(Date.now() + 2000).toUTCString()],
  ])('is waited for when its 429 gives %s', async (_, retryAfter) => {
    let opensAt = 0
    const registry = await serveRegistry(['1.0.0'], {
      intercept(_request, response) {
        opensAt ||= Date.now() + 950
        return (
          Date.now() < opensAt && response.writeHead(429, { 'retry-after': retryAfter() }).end()
        )
      },
    })
    expect(await registry.chart('1.0.0')).toBe('1.0.0')
    expect(registry.requests).toHaveLength(3)
    expect([keptIn('shared'), keptIn('private')]).toEqual([1, 0])
  })

  it('is given up at once when it asks to wait past the limit', async () => {
    const intercept = (_, response) => response.writeHead(429, { 'retry-after': '61' }).end()
    const registry = await serveRegistry(['1.0.0'], { intercept })
    expect(await findingOf(registry.chart('1.0.0'))).toMatchObject({
      level: 'unchecked',
      message: expect.stringContaining('asks to wait 61 s'),
    })
    expect(registry.requests).toHaveLength(1)
  })

  it('has only strict versions in the range of a HelmRepository, but all in that of an OCIRepository', async () => {
    const registry = await serveRegistry(['1.1.0', '1.2.0_build', 'v1.3.0', '1.4', 'v2.0.0'])
    expect([await registry.chart('1.x'), await registry.chart('v1.3.0')]).toEqual([
      '1.2.0_build',
      'v1.3.0',
    ])
    expect(await findingOf(registry.chart('2.x'))).toMatchObject({
      code: 'version-not-found',
      message: expect.stringContaining('skips tags like v2.0.0'),
    })
    const spec = {
      url: `oci://${registry.host}/charts/web`,
      insecure: true,
      ref: { semver: '1.x' },
    }
    expect((await run().ociLayer(source('OCIRepository', 'web', spec))).reference).toBe('v1.3.0')
  })

  it('may hold a chart in the legacy layer, but in no other', async () => {
    const holding = async (mediaType) =>
      (await serveRegistry(['1.0.0'], { mediaType })).chart('1.0.0')
    expect(await holding('application/tar+gzip')).toBe('1.0.0')
    expect(await findingOf(holding('application/zip'))).toMatchObject({ code: 'source-invalid' })
  })

  it.each([
    ['never ends', (page) => page, 'limit-exceeded', 1000],
    ['goes round', (page) => page % 2, 'fetch-failed', 3],
  ])('is not followed in a list of tags that %s', async (_, cursorOf, code, requests) => {
    let page = 0
    const registry = await serveRegistry(['1.0.0'], {
      intercept: (_request, response) =>
        void response.setHeader(
          'link',
          `</v2/charts/web/tags/list?last=${cursorOf(++page)}>; rel="next"`,
        ),
    })
    expect(await findingOf(registry.chart('1.x'))).toMatchObject({ code })
    expect(registry.requests).toHaveLength(requests)
  })
})

describe('a chart repository', () => {
  /** Each chart has its own path as its content. */
  async function serveIndex(entries) {
    const index = yaml({ apiVersion: 'v1', entries: { web: entries } })
    const server = await serve(({ url }, response) =>
      response.end(url === '/index.yaml' ? index : url),
    )
    return {
      ...server,
      chart: async (version) => String(await run().chart(server.url, 'web', version, false)),
    }
  }
  const entry = (version, digestOf = version) => ({
    version,
    urls: [`web-${version}.tgz`],
    digest: sha256(`/web-${digestOf}.tgz`),
  })

  it('never gets one version for another through a wrong digest', async () => {
    const repository = await serveIndex([entry('1.0.0'), entry('1.1.0', '1.0.0')])
    for (const version of ['1.0.0', '1.1.0', '1.0.0', '1.1.0'])
      expect(await repository.chart(version)).toBe(`/web-${version}.tgz`)
    const downloaded = repository.requests
      .map(({ url }) => url)
      .filter((url) => url.endsWith('tgz'))
    expect(downloaded).toEqual(['/web-1.0.0.tgz', '/web-1.1.0.tgz', '/web-1.1.0.tgz'])
  })

  it('has what needed a login kept apart', async () => {
    const repository = await serveIndex([entry('1.0.0')])
    const repositories = yaml({
      repositories: [{ url: repository.url, username: 'me', password: 'x' }],
    })
    vi.stubEnv(
      'HELM_REPOSITORY_CONFIG',
      join(writeTree(newDirectory(), { repositories }), 'repositories'),
    )
    const downloads = run()
    expect(downloads.mayHaveLoggedIn).toBe(false)
    await downloads.chart(repository.url, 'web', '1.0.0', false)
    expect([downloads.mayHaveLoggedIn, keptIn('shared'), keptIn('private')]).toEqual([true, 0, 1])
  })

  it('cannot point to a registry', async () => {
    const registry = await serveRegistry(['1.0.0'])
    const repository = await serveIndex([
      { version: '1.0.0', urls: [`oci://${registry.host}/charts/web:1.0.0`] },
    ])
    expect(await findingOf(repository.chart('1.0.0'))).toMatchObject({
      level: 'errors',
      code: 'source-invalid',
      remedy: `Use a HelmRepository with "type: oci" and the URL oci://${registry.host}/charts.`,
    })
  })
})

describe('a file whose URL names a commit', () => {
  const MANIFEST = yaml(configMap('shop/page'))

  it.each([
    ['nothing', '\n', 'fetch-failed'],
    ['a web page', '<!DOCTYPE html>\n<title>Sign in</title>', 'fetch-failed'],
    ['an error as JSON', '{"message": "try later"}', undefined],
  ])('is asked for again after an answer of %s, and then kept', async (_, first, code) => {
    const answers = [first, MANIFEST]
    const server = await serve((_request, response) => response.end(answers.shift()))
    const get = () => run().file(`${server.url}/${'a'.repeat(40)}/page.yaml`)
    expect((await findingOf(get()))?.code).toBe(code)
    expect([String(await get()), String(await get())]).toEqual([MANIFEST, MANIFEST])
    expect(server.requests).toHaveLength(2)
  })
})

describe('a bucket', () => {
  const listing = (body) =>
    `<?xml version="1.0"?>\n<ListBucketResult xmlns="http://s3.amazonaws.com/doc/2006-03-01/">${body}</ListBucketResult>`
  const contents = (key, size = 4) => `<Contents><Key>${key}</Key><Size>${size}</Size></Contents>`

  async function fetchListed(list, { prefix, status = () => 200 } = {}) {
    const { host } = await serve(({ url }, response) =>
      url.includes('list-type')
        ? response.end(list())
        : response.writeHead(status(url)).end('text'),
    )
    return run().bucket(
      source('Bucket', 'far', { endpoint: host, bucketName: 'far', insecure: true, prefix }),
    )
  }

  it('has keys that are the text of the XML', async () => {
    const keys = ['007', ' a b ', 'a&amp;b&#39;&#x22;', '&amp;lt;', '<![CDATA[c<d]]>', 'true']
    const { files } = await fetchListed(() => listing(keys.map((key) => contents(key)).join('\n')))
    expect([...files.keys()]).toEqual(['007', ' a b ', `a&b'"`, '&lt;', 'c<d', 'true'])
    expect((await fetchListed(() => listing('<KeyCount>0</KeyCount>'))).files.size).toBe(0)
  })

  it.each([
    ['an object is shorter than listed', listing(contents('a.yaml', 5))],
    ['an object is longer than listed', listing(contents('a.yaml', 3))],
    ['a listed object is gone', listing(contents('gone.yaml'))],
    ['an object has no size', listing('<Contents><Key>a.yaml</Key></Contents>')],
    ['the XML is cut short', listing(contents('a.yaml')).slice(0, -10)],
    ['the listing is truncated with no token', listing('<IsTruncated>true</IsTruncated>')],
    ['the answer is a web page', '<html><body>Sign in</body></html>'],
  ])('is unchecked if %s', async (_, text) => {
    const status = (url) => (url.includes('gone') ? 404 : 200)
    expect(await findingOf(fetchListed(() => text, { status }))).toMatchObject({
      level: 'unchecked',
      code: 'fetch-failed',
    })
  })

  it('is unchecked if ignore rules outside its prefix cannot be read', async () => {
    const withRules = (answer) =>
      findingOf(
        fetchListed(() => listing(contents('v1/a.yaml')), {
          prefix: 'v1/',
          status: (url) => (url.endsWith('.sourceignore') ? answer : 200),
        }),
      )
    expect([await withRules(404), (await withRules(500)).code]).toEqual([undefined, 'fetch-failed'])
  })

  it.each([
    [
      'objects',
      `${contents('a').repeat(60_000)}<NextContinuationToken>{page}</NextContinuationToken>`,
    ],
    ['bytes', contents('a', 300 * 2 ** 20) + contents('b', 300 * 2 ** 20)],
  ])('is refused with too many %s', async (_, content) => {
    let pages = 0
    const next = () => listing(content.replace('{page}', ++pages))
    expect((await findingOf(fetchListed(next))).code).toBe('limit-exceeded')
    expect(pages).toBeLessThan(3)
  })

  it('is refused with pages that are too large together', async () => {
    let pages = 0
    const padding = `<!--${'x'.repeat(100 * 2 ** 20)}-->`
    const next = () =>
      listing(`${padding}<NextContinuationToken>${++pages}</NextContinuationToken>`)
    expect([(await findingOf(fetchListed(next))).code, pages]).toEqual(['limit-exceeded', 3])
  })

  it('is listed in full if its tags have a namespace prefix', async () => {
    const pages = [
      `${contents('a')}<NextContinuationToken>2</NextContinuationToken>`,
      contents('b'),
    ]
    const next = () => listing(pages.shift()).replace(/<(\/?)(?=[A-Z])/g, '<$1s3:')
    expect([...(await fetchListed(next)).files.keys()]).toEqual(['a', 'b'])
  })

  it('is not followed in a listing that never ends', async () => {
    let pages = 0
    const next = () =>
      listing(
        `<IsTruncated>true</IsTruncated><NextContinuationToken>${++pages}</NextContinuationToken>`,
      )
    expect([(await findingOf(fetchListed(next))).code, pages]).toEqual(['limit-exceeded', 1000])
  })
})
