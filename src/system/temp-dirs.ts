import { accessSync, constants, mkdtempSync, realpathSync, rmSync, statfsSync } from 'node:fs'
import { homedir, tmpdir } from 'node:os'
import { join } from 'node:path'
import { once } from '../lib/memo.ts'
import { onExit, recordLeftover } from './cleanup.ts'

const SHARED_MEMORY = '/dev/shm'
const ROOMY_BYTES = 1024 ** 3

export function removeDirectory(directory: string): void {
  rmSync(directory, { recursive: true, force: true, maxRetries: 5 })
}

function privateFolderIn(parent: string): string {
  const folder = realpathSync(mkdtempSync(join(parent, 'flux-plan-')))
  recordLeftover({ directory: folder })
  onExit(() => removeDirectory(folder))
  return folder
}

/** The private folder that holds this run's temporary files. */
export const scratchDirectory: () => string = once(() => privateFolderIn(tmpdir()))

/**
 * Making and removing a build's folders on a disk can take as long as the build, so they go into
 * memory where there is room.
 */
const buildDirectory = once((): string => {
  try {
    const { bavail, bsize } = statfsSync(SHARED_MEMORY)
    accessSync(SHARED_MEMORY, constants.W_OK)
    if (!process.env.TMPDIR && bavail * bsize > ROOMY_BYTES) return privateFolderIn(SHARED_MEMORY)
  } catch {
    // This system has no such place.
  }
  return scratchDirectory()
})

/**
 * A container's user may have no home. This run's own folder then stands in, so nothing is found or
 * kept there.
 */
export function homeDirectory(): string {
  try {
    return homedir() || scratchDirectory()
  } catch {
    return scratchDirectory()
  }
}

export function temporaryDirectory(label: string): string {
  return mkdtempSync(join(scratchDirectory(), `${label}-`))
}

/** For many small files that a program reads. The directory lasts until the run ends. */
export function newBuildDirectory(): string {
  return mkdtempSync(join(buildDirectory(), 'build-'))
}

export async function inBuildDirectory<T>(work: (directory: string) => Promise<T>): Promise<T> {
  const directory = newBuildDirectory()
  try {
    return await work(directory)
  } finally {
    removeDirectory(directory)
  }
}
