import { createHash } from 'node:crypto'
import { join, posix } from 'node:path'
import { escapeRegExp } from '../lib/glob.ts'
import { unpack } from '../net/archive.ts'
import { readCache, writeAtomically, writeCache } from '../net/cache.ts'
import { download } from '../net/http.ts'
import { UserError } from '../system/errors.ts'
import { ENVTEST_INDEX, type ProgramRelease, platform } from './pins.ts'

/** FLUX_PLAN_MIRROR stands in for `https://`, so one mirror can serve every release host. */
async function fetchFile(url: string): Promise<Buffer> {
  const mirror = process.env.FLUX_PLAN_MIRROR?.replace(/\/*$/, '/')
  const address = mirror ? url.replace('https://', () => mirror) : url
  const reply = await download(address)
  if (reply.status !== 200) throw new UserError(`${address} answered ${reply.status}`)
  return reply.body
}

async function publishedHash(release: ProgramRelease): Promise<string> {
  const listing = (await fetchFile(release.checksumUrl)).toString()
  const file = escapeRegExp(posix.basename(release.url))
  // The three published forms: "hash name", the envtest index, and a bare hash.
  const forms = [
    `^([0-9a-f]{64})\\s+\\*?${file}\\s*$`,
    `${file}:\\s+hash: ([0-9a-f]{128})`,
    '^([0-9a-f]{64})\\s*$',
  ]
  const hash = forms.map((form) => new RegExp(form, 'm').exec(listing)?.[1]).find(Boolean)
  if (!hash) throw new UserError(`${release.checksumUrl} has no checksum for ${release.name}`)
  return hash
}

/** The action saves the download and not the programs, so a restored one meets this check too. */
async function verifiedDownload(release: ProgramRelease): Promise<Buffer> {
  const expected = release.pinnedHash ?? (await publishedHash(release))
  const isIntact = (content: Buffer): boolean =>
    createHash(release.algorithm).update(content).digest('hex') === expected
  const key = `program ${expected}`
  const kept = readCache(key)
  if (kept && isIntact(kept)) return kept
  const content = await fetchFile(release.url)
  if (!isIntact(content))
    throw new UserError(`the checksum of ${posix.basename(release.url)} is wrong`)
  writeCache(key, content, 'shared')
  return content
}

/** Downloads a release, checks it, and only then writes its programs into the folder. */
export async function install(
  release: ProgramRelease,
  program: string,
  folder: string,
): Promise<void> {
  const content = await verifiedDownload(release)
  if (!release.members) return writeAtomically(join(folder, program), content, 0o755)
  const files = await unpack(content)
  for (const [name, member] of Object.entries(release.members)) {
    const binary = files.get(member)
    if (!binary) throw new UserError(`${posix.basename(release.url)} does not hold ${member}`)
    writeAtomically(join(folder, name), binary, 0o755)
  }
}

/** Every version that has an envtest release for this platform. */
export async function envtestVersions(): Promise<string[]> {
  const { os, arch } = platform()
  const index = (await fetchFile(ENVTEST_INDEX)).toString()
  return [...index.matchAll(new RegExp(`envtest-v([\\d.]+)-${os}-${arch}`, 'g'))].map(
    ([, version = '']) => version,
  )
}
