import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { create } from 'tar'
import { afterEach, beforeEach, describe, expect, it, vi } from 'vitest'
import { sha256 } from '../../src/lib/hash.ts'
import { readCache, writeCache } from '../../src/net/cache.ts'
import { findHelm } from '../../src/programs/helm.ts'
import { install } from '../../src/programs/install.ts'
import { PINNED, releaseOf } from '../../src/programs/pins.ts'
import { newDirectory, serve, writeTree } from '../support/programs.ts'

const folderWithHelm = (version) =>
  writeTree(newDirectory(), { helm: `#!/bin/sh\nprintf ${version}\n` })

beforeEach(() => void vi.stubEnv('FLUX_PLAN_CACHE', newDirectory()))
afterEach(() => void vi.unstubAllEnvs())

async function mirrorOf(content) {
  const mirror = await serve((_, response) => response.writeHead(content ? 200 : 404).end(content))
  vi.stubEnv('FLUX_PLAN_MIRROR', mirror.url)
  return mirror
}

/** A release whose checksum is that of a small archive on a mirror. */
async function mirroredRelease(version) {
  const release = releaseOf('helm', version)
  const cwd = writeTree(newDirectory(), { [release.members.helm]: 'program' })
  const archive = create({ cwd, gzip: true, sync: true }, [release.members.helm]).read()
  return {
    release: { ...release, pinnedHash: sha256(archive) },
    archive,
    mirror: await mirrorOf(archive),
  }
}

describe('choosing helm', () => {
  it('takes the first of the major version, however far along PATH', async () => {
    const folders = ['v3.21.4', 'v4.1.0', 'v4.2.4'].map(folderWithHelm)
    vi.stubEnv('PATH', folders.join(':'))
    expect(await findHelm(4, true)).toEqual({ path: join(folders[1], 'helm'), version: 'v4.1.0' })
    expect(await findHelm(3, true)).toEqual({ path: join(folders[0], 'helm'), version: 'v3.21.4' })
  })

  it.each([
    [4, 'v3.21.4', PINNED.helm],
    [3, 'v4.2.4', PINNED.helm3],
  ])(
    'asks for Helm %i where PATH has %s, and says so if that fails',
    async (major, installed, pinned) => {
      vi.stubEnv('PATH', folderWithHelm(installed))
      const mirror = await mirrorOf(undefined)
      expect(await findHelm(major, false)).toMatchObject({
        version: installed,
        mismatch: {
          message: expect.stringMatching(`with Helm ${major}, but ${installed} .* answered 404`),
        },
      })
      expect(mirror.requests[0].url).toContain(`/get.helm.sh/helm-${pinned}-`)

      const { release } = await mirroredRelease(pinned)
      const folder = join(process.env.FLUX_PLAN_CACHE, 'tools', release.name)
      await install(release, 'helm', folder)
      expect(await findHelm(major, true)).toEqual({ path: join(folder, 'helm'), version: pinned })
    },
  )

  it('fails with no helm at all', async () => {
    vi.stubEnv('PATH', newDirectory())
    await expect(findHelm(4, true)).rejects.toThrow(/helm is not on PATH .* --offline/)
  })
})

describe('a download of a program in a restored cache', () => {
  it('is used only if it has its checksum', async () => {
    const { release, archive, mirror } = await mirroredRelease()
    const installed = async () => {
      const folder = newDirectory()
      await install(release, 'helm', folder)
      return [readFileSync(join(folder, 'helm'), 'utf8'), mirror.requests.length]
    }
    expect([await installed(), await installed()]).toEqual([
      ['program', 1],
      ['program', 1],
    ])
    const key = `program ${release.pinnedHash}`
    expect(readCache(key)).toEqual(archive)
    writeCache(key, Buffer.from('another program'), 'shared')
    expect(await installed()).toEqual(['program', 2])
  })
})
