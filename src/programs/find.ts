import { accessSync, constants, existsSync, mkdirSync, readdirSync } from 'node:fs'
import { join } from 'node:path'
import { cacheDirectory } from '../net/cache.ts'
import { messageOf, UserError } from '../system/errors.ts'
import { scratchDirectory } from '../system/temp-dirs.ts'
import { nearestVersion } from './kubernetes-versions.ts'
import { allOnPath, findOnPath } from './path.ts'
import { PINNED, releaseOf, type ToolName } from './pins.ts'
import { behindShim } from './shims.ts'

export { findOnPath }

/** The first on PATH that can run without the user's environment. */
export async function findInstalled(program: string): Promise<string | undefined> {
  for (const path of allOnPath(program)) {
    const found = await behindShim(path)
    if (found) return found
  }
  return undefined
}

const cachedTools = (): string => join(cacheDirectory(), 'tools')

/** Where the cache cannot be written, a download serves this run alone. */
function writableTools(): string {
  try {
    mkdirSync(cachedTools(), { recursive: true, mode: 0o700 })
    accessSync(cachedTools(), constants.W_OK)
    return cachedTools()
  } catch {
    return join(scratchDirectory(), 'tools')
  }
}

async function installer(offline: boolean): Promise<typeof import('./install.ts')> {
  if (offline) throw new UserError('--offline forbids it')
  return import('./install.ts')
}

function unavailable(tool: ToolName, version: string | undefined, error: unknown): UserError {
  const reason = `could not be downloaded: ${messageOf(error)}`
  const shim = version === undefined && findOnPath(tool)
  if (shim)
    return new UserError(
      `${shim} is a shim that gives no program outside the repository, and ${tool} ${reason}. Put the program itself on PATH, or set a global version for it.`,
      { cause: error },
    )
  return new UserError(
    `${version ? `${tool} ${version}` : tool} is not on PATH and ${reason}. Install it and put it on PATH.`,
    { cause: error },
  )
}

/**
 * The version of kube-apiserver to run for `1.34` or `1.34.1`, among the installed one and the
 * envtest releases, which exist only for some patches. The list of those is fetched only if nothing
 * here is as asked.
 */
export async function nearestServerVersion(
  asked: string,
  installed: string | undefined,
  offline: boolean,
): Promise<string> {
  const folders = existsSync(cachedTools()) ? readdirSync(cachedTools()) : []
  const downloaded = folders.flatMap((name) => /^envtest-v([\d.]+)-/.exec(name)?.[1] ?? [])
  const local = installed ? [installed, ...downloaded] : downloaded
  const asAsked = local.find((version) => `${version}.`.startsWith(`${asked}.`))
  if (asAsked) return asAsked
  if (`v${asked}` === PINNED.kubernetes) return asked
  try {
    const nearest = nearestVersion(asked, [
      ...local,
      ...(await (await installer(offline)).envtestVersions()),
    ])
    if (nearest) return nearest
    throw new UserError('that minor version has no envtest release')
  } catch (error) {
    const nearest = nearestVersion(asked, local)
    if (nearest) return nearest
    throw unavailable('kube-apiserver', asked, error)
  }
}

/**
 * A release from the cache, downloaded first if need be. `version` is spelled like `1.34.1`, and is
 * the pinned version by default.
 */
export async function releasedBinary(
  tool: ToolName,
  offline: boolean,
  version?: string,
): Promise<string> {
  try {
    const release = releaseOf(tool, version && `v${version}`)
    const cached = join(cachedTools(), release.name, tool)
    if (existsSync(cached)) return cached
    const { install } = await installer(offline)
    const folder = join(writableTools(), release.name)
    if (!existsSync(join(folder, tool))) await install(release, tool, folder)
    return join(folder, tool)
  } catch (error) {
    throw unavailable(tool, version, error)
  }
}

export async function findBinary(tool: ToolName, offline: boolean): Promise<string> {
  return (await findInstalled(tool)) ?? releasedBinary(tool, offline)
}
