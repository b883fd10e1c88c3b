import { accessSync, constants, existsSync, statSync } from 'node:fs'
import { delimiter, isAbsolute, join } from 'node:path'
import { cacheDirectory } from '../net/cache.ts'
import { messageOf, UserError } from '../system/errors.ts'
import { releaseOf, type ToolName } from './pins.ts'

function isProgram(path: string): boolean {
  try {
    accessSync(path, constants.X_OK)
    return statSync(path).isFile()
  } catch {
    return false
  }
}

/** Relative PATH entries are skipped: they would point into the pull request's checkout. */
export function findOnPath(program: string): string | undefined {
  return (process.env.PATH ?? '')
    .split(delimiter)
    .filter((directory) => isAbsolute(directory))
    .map((directory) => join(directory, program))
    .find(isProgram)
}

/** The pinned release from the cache, downloaded first if need be. `kubernetesVersion` is `1.34` or `1.34.1`. */
export async function releasedBinary(tool: ToolName, offline: boolean, kubernetesVersion?: string): Promise<string> {
  try {
    const installer = (): Promise<typeof import('./install.ts')> => {
      if (offline) throw new UserError('--offline forbids it')
      return import('./install.ts')
    }
    const lacksPatch = kubernetesVersion?.split('.').length === 2
    const release = releaseOf(
      tool,
      lacksPatch
        ? await (await installer()).newestEnvtest(kubernetesVersion)
        : kubernetesVersion && `v${kubernetesVersion}`,
    )
    const folder = join(cacheDirectory(), 'tools', release.name)
    if (!existsSync(join(folder, tool))) await (await installer()).install(release, tool, folder)
    return join(folder, tool)
  } catch (error) {
    const wanted = kubernetesVersion ? `${tool} ${kubernetesVersion}` : tool
    throw new UserError(
      `${wanted} is not on PATH and could not be downloaded: ${messageOf(error)}. Install it and put it on PATH.`,
    )
  }
}

export async function findBinary(tool: ToolName, offline: boolean): Promise<string> {
  return findOnPath(tool) ?? releasedBinary(tool, offline)
}
