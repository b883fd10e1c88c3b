import { createHash } from 'node:crypto'
import { existsSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { gzipSync } from 'node:zlib'
import { Header } from 'tar'
import { afterEach, describe, expect, it, vi } from 'vitest'
import { checkHost, RefusedAddress } from '../../src/net/address-guard.ts'
import { unpack } from '../../src/net/archive.ts'
import { download } from '../../src/net/http.ts'
import { nearestServerVersion, releasedBinary } from '../../src/programs/find.ts'
import { install } from '../../src/programs/install.ts'
import { releaseOf } from '../../src/programs/pins.ts'
import { newDirectory, output, serve } from '../support/programs.ts'

function archive(entries) {
  const blocks = entries.flatMap(({ content = '', ...fields }) => {
    const header = new Header({ type: 'File', mode: 0o755, size: content.length, ...fields })
    header.encode()
    return [header.block, Buffer.from(content.padEnd(Math.ceil(content.length / 512) * 512, '\0'))]
  })
  return gzipSync(Buffer.concat([...blocks, Buffer.alloc(1024)]))
}

async function mirrorOf(files) {
  const mirror = await serve((request, response) => {
    const content = files[`https:/${request.url}`]
    response.writeHead(content ? 200 : 404).end(content)
  })
  vi.stubEnv('FLUX_PLAN_MIRROR', mirror.url)
  vi.stubEnv('FLUX_PLAN_CACHE', newDirectory())
  return mirror
}

const hashOf = (algorithm, content) => createHash(algorithm).update(content).digest('hex')

afterEach(() => vi.unstubAllEnvs())

describe('downloading a program', () => {
  it('finds the newest patch of a Kubernetes version, verifies it, and keeps it', async () => {
    const release = releaseOf('etcd', 'v1.33.2')
    const content = archive(
      Object.values(release.members).map((path) => ({
        path,
        content: `#!/bin/sh\necho ${path}\n`,
      })),
    )
    const index = `releases:\n  v1.33.0:\n    ${releaseOf('etcd', 'v1.33.0').name}.tar.gz:\n      hash: 0\n  v1.33.2:\n    ${release.name}.tar.gz:\n      hash: ${hashOf('sha512', content)}\n`
    const mirror = await mirrorOf({ [release.url]: content, [release.checksumUrl]: index })
    const nearest = (asked, offline = false) => nearestServerVersion(asked, undefined, offline)
    expect([await nearest('1.33'), await nearest('1.33.5'), await nearest('1.33.0')]).toEqual([
      '1.33.2',
      '1.33.2',
      '1.33.0',
    ])
    await expect(nearest('1.20.1')).rejects.toThrow(/1\.20\.1 .* no envtest release/)
    expect(await output(await releasedBinary('etcd', false, '1.33.2'), [])).toBe(
      'controller-tools/envtest/etcd\n',
    )
    await mirror.close()
    expect([await nearest('1.33', true), await nearest('1.33.5')]).toEqual(['1.33.2', '1.33.2'])
    expect(existsSync(await releasedBinary('kube-apiserver', true, '1.33.2'))).toBe(true)
  })

  it.each([
    ['kustomize', (hash, file) => `${'0'.repeat(64)}  other.tar.gz\n${hash}  ${file}\n`],
    ['helm', (hash) => `${hash}\n`],
    ['kind', (hash, file) => `${hash}  ${file}\n`],
  ])('reads the published checksum of %s where none is pinned', async (tool, listing) => {
    const release = { ...releaseOf(tool), pinnedHash: undefined }
    const content = release.members
      ? archive([{ path: release.members[tool], content: 'program' }])
      : 'program'
    await mirrorOf({
      [release.url]: content,
      [release.checksumUrl]: listing(hashOf('sha256', content), release.url.split('/').at(-1)),
    })
    const folder = newDirectory()
    await install(release, tool, folder)
    expect(readFileSync(join(folder, tool), 'utf8')).toBe('program')
  })

  it('refuses a download that differs from the pinned checksum, whatever the server says, and keeps nothing', async () => {
    const release = releaseOf('etcd')
    const content = archive(
      Object.values(release.members).map((path) => ({ path, content: 'tampered' })),
    )
    await mirrorOf({
      [release.url]: content,
      [release.checksumUrl]: `${release.name}.tar.gz:\n hash: ${hashOf('sha512', content)}`,
    })
    await expect(releasedBinary('etcd', false)).rejects.toThrow(/checksum of envtest.* is wrong/)
    await expect(releasedBinary('etcd', true)).rejects.toThrow(/--offline/)
  })
})

describe('addresses from a pull request', () => {
  // These call the check alone, which makes no connection and no look-up.
  it.each([
    '169.254.169.254',
    '[fe80::1]',
    '[::ffff:a9fe:a9fe]',
    '[fd00:ec2::254]',
    '100.100.100.200',
    '0.0.0.0',
    'metadata.google.internal.',
    new URL('http://0xa9fea9fe').hostname,
  ])('refuses %s', (host) => expect(() => checkHost(host)).toThrow(RefusedAddress))

  it('refuses a redirect to a file, and takes no header to another origin', async () => {
    const other = await serve((_, response) => response.end('there'))
    const first = await serve((request, response) =>
      response
        .writeHead(302, { location: request.url === '/file' ? 'file:///nonexistent' : other.url })
        .end(),
    )
    await expect(download(`${first.url}/file`)).rejects.toThrow(RefusedAddress)
    expect(String((await download(first.url, { authorization: 'mine' })).body)).toBe('there')
    expect([
      first.requests[1].headers.authorization,
      other.requests[0].headers.authorization,
    ]).toEqual(['mine', undefined])
  })
})

describe('unpacking', () => {
  it('drops links, and refuses entries outside the folder', async () => {
    expect([
      ...(
        await unpack(
          archive([
            { path: 'a/./b', content: 'x' },
            { path: 'link', type: 'SymbolicLink', linkpath: '/etc' },
          ]),
        )
      ).keys(),
    ]).toEqual(['a/b'])
    for (const path of ['../up', 'a/../../up', '/absolute'])
      await expect(unpack(archive([{ path }]))).rejects.toThrow(/outside its folder/)
  })

  it('refuses an archive that is cut short, too large or of too many files', async () => {
    await expect(
      unpack(archive([{ path: 'a', content: 'x'.repeat(5000) }]).subarray(0, -12)),
    ).rejects.toThrow(/cut short/)
    await expect(
      unpack(Buffer.concat(Array(600).fill(gzipSync(Buffer.alloc(1 << 20))))),
    ).rejects.toThrow(/more than 512 MiB/)
    await expect(
      unpack(archive(Array.from({ length: 100_001 }, (_, index) => ({ path: `f${index}` })))),
    ).rejects.toThrow(/more than 100000 files/)
    await expect(
      unpack(archive(Array(100_001).fill({ path: 'folder/', type: 'Directory' }))),
    ).rejects.toThrow(/more than 100000 files or folders/)
  })
})
