import { messageOf } from '../system/errors.ts'
import { run } from '../system/process.ts'
import { releasedBinary } from './find.ts'
import { allOnPath } from './path.ts'
import { PINNED } from './pins.ts'
import { behindShim } from './shims.ts'

export type HelmMajor = 3 | 4

export interface HelmProgram {
  path: string
  /** As the program spells it, such as `v4.2.4`. Empty if the program does not say. */
  version: string
  /** Set if only another major version could be had. The words of the finding `helm-version`. */
  mismatch?: { message: string; remedy: string }
}

const majorOf = ({ version }: HelmProgram): number => Number(/^v(\d+)\./.exec(version)?.[1])

async function withVersion(path: string): Promise<HelmProgram> {
  const { ok, stdout } = await run(path, ['version', '--template={{.Version}}'], { cwd: '/' })
  return { path, version: ok ? stdout.toString().trim() : '' }
}

/**
 * A helm of the major version that Flux renders with: the first such on PATH, else a download, else
 * the first helm on PATH with a `mismatch`. Throws a UserError if there is no helm at all.
 */
export async function findHelm(major: HelmMajor, offline: boolean): Promise<HelmProgram> {
  let other: HelmProgram | undefined
  for (const entry of allOnPath('helm')) {
    const path = await behindShim(entry)
    const helm = path && (await withVersion(path))
    if (helm && majorOf(helm) === major) return helm
    if (helm) other ??= helm
  }
  const version = major === 3 ? PINNED.helm3 : PINNED.helm
  try {
    const asked = version === PINNED.helm ? undefined : version.slice(1)
    return { path: await releasedBinary('helm', offline, asked), version }
  } catch (error) {
    if (!other) throw error
    const message =
      `Flux renders charts with Helm ${major}, but ${other.version || 'an unknown version'} ` +
      `rendered this plan, so the objects may differ. Helm ${major} is not on PATH, and could ` +
      `not be downloaded: ${messageOf(error instanceof Error ? error.cause : error)}.`
    return { ...other, mismatch: { message, remedy: `Put Helm ${major} anywhere on PATH.` } }
  }
}
