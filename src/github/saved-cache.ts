import { existsSync, readdirSync } from 'node:fs'
import { setTimeout as sleep } from 'node:timers/promises'
import * as core from '@actions/core'
import { sha256 } from '../lib/hash.ts'
import { pathOfCacheFolder } from '../net/cache.ts'
import { messageOf } from '../system/errors.ts'
import { takesShortcuts } from '../system/shortcuts.ts'

// Carries the shared folder of the cache from job to job, through GitHub's cache service.

type CacheService = typeof import('@actions/cache')

const KEY_PREFIX = `flux-plan-${process.platform}-${process.arch}-`
const LONGEST_WAIT_SECONDS = 60

/** Undefined for an empty folder. A change that is worth saving adds or removes an entry. */
function keyOfFolder(folder: string): string | undefined {
  const names = existsSync(folder) ? readdirSync(folder).sort() : []
  return names.length > 0 ? KEY_PREFIX + sha256(names.join()) : undefined
}

/** The cache only saves time, so a service that fails or hangs fails nothing. */
async function withService(work: (service: CacheService) => Promise<unknown>): Promise<void> {
  try {
    const service = await import('@actions/cache')
    if (!service.isFeatureAvailable()) return
    const late = sleep(LONGEST_WAIT_SECONDS * 1000, undefined, { ref: false }).then(() => {
      throw new Error(`no answer in ${LONGEST_WAIT_SECONDS} s`)
    })
    await Promise.race([work(service), late])
  } catch (error) {
    core.info(`The cache service was not used: ${messageOf(error)}`)
  }
}

/** Restores the newest cache that this job may read, and has the post step save it again. */
export async function restoreSavedCache(): Promise<void> {
  if (!takesShortcuts()) return
  await withService(async ({ restoreCache }) => {
    const restored = await restoreCache([pathOfCacheFolder('shared')], KEY_PREFIX, [KEY_PREFIX])
    core.saveState('cache', restored ?? KEY_PREFIX)
  })
}

/** For the post step. Saves nothing unless the main step restored, and then changed, the cache. */
export async function saveChangedCache(): Promise<void> {
  const restored = core.getState('cache')
  if (!restored) return
  await withService(async ({ saveCache }) => {
    const folder = pathOfCacheFolder('shared')
    const key = keyOfFolder(folder)
    if (key && key !== restored) await saveCache([folder], key)
  })
}
