import type { Features } from '../../kustomize/controller-settings.ts'
import { at, isEqual, textAt } from '../../manifest/json.ts'
import { isCrd, type KubeObject, keyOf, refOf } from '../../manifest/object.ts'
import type { Vault } from '../../secrets/vault.ts'
import { isGenerated } from './noise.ts'
import { isKeptByUpgrade, type ReleaseObject } from './policy.ts'
import type { RenderedObject } from './render.ts'

/** What helm-controller does with a release. A `reinstall` is an uninstall and an install. */
export type Action = 'install' | 'upgrade' | 'reinstall' | 'none'

/** A release at one revision. */
export interface Revision {
  release: KubeObject
  objects: readonly RenderedObject[]
}

const LOSES_DATA = /^(PersistentVolumeClaim|PersistentVolume|Namespace)$/

export const keyOfRendered = ({ object }: { object: KubeObject }): string => keyOf(refOf(object))

const wordsOf = (text: string | undefined): string[] => text?.split(',').map((word) => word.trim().toLowerCase()) ?? []

const deletePolicyOf = ({ object }: RenderedObject): string[] =>
  wordsOf(textAt(object, 'metadata', 'annotations', 'helm.sh/hook-delete-policy') ?? 'before-hook-creation')

export const isTransient = (each: RenderedObject): boolean =>
  each.hook !== undefined && deletePolicyOf(each).includes('hook-succeeded')

function runsOn(
  step: 'install' | 'upgrade' | 'uninstall' | 'test',
  hook: string | undefined,
  release: KubeObject,
): boolean {
  const events = wordsOf(hook)
  if (step === 'test')
    return at(release, 'spec', 'test', 'enable') === true && events.some((e) => /^test(-success)?$/.test(e))
  const event = step === 'uninstall' ? 'delete' : step
  const isHooked = events.includes(`pre-${event}`) || events.includes(`post-${event}`)
  return isHooked && at(release, 'spec', step, 'disableHooks') !== true
}

/** With `auto`, an upgrade keeps the method of the installed release. Where that is not known, it is today's default. */
export function appliesServerSide(
  release: KubeObject,
  action: Action,
  settings: Features,
  installed?: boolean,
): boolean {
  const atInstall = settings.helmAppliesServerSide
    ? at(release, 'spec', 'install', 'serverSideApply') !== false
    : at(release, 'spec', 'install', 'serverSideApply') === true
  if (action === 'install' || action === 'reinstall') return atInstall
  const wanted = textAt(release, 'spec', 'upgrade', 'serverSideApply') ?? 'auto'
  return wanted === 'auto' ? (installed ?? atInstall) : wanted === 'enabled'
}

/**
 * Both policies default to `Create`, which under server-side apply also updates (helm-controller action/crds.go).
 * The controller no longer reads `install.skipCRDs`.
 */
function crdRuleOf(release: KubeObject, step: 'install' | 'upgrade', isServerSide: boolean): ReleaseObject['crdRule'] {
  const policy = textAt(release, 'spec', step, 'crds') ?? 'Create'
  if (policy === 'Skip') return 'skip'
  return policy === 'CreateReplace' || isServerSide ? 'apply' : 'create'
}

function toApplied(each: RenderedObject, crdRule: ReleaseObject['crdRule']): ReleaseObject {
  const { object, refusal, hook, isBundledCrd } = each
  return { object, refusal, hook, crdRule: isBundledCrd ? crdRule : undefined }
}

function hasRun({ hook }: RenderedObject, release: KubeObject): boolean {
  return runsOn('install', hook, release) || runsOn('upgrade', hook, release) || runsOn('test', hook, release)
}

/** What an installed release has put into the cluster: its manifest, its definitions and the hooks that have run. */
export function standingObjects({ release, objects }: Revision): ReleaseObject[] {
  const crdRule = crdRuleOf(release, 'install', false)
  return objects.filter((each) => !each.hook || hasRun(each, release)).map((each) => toApplied(each, crdRule))
}

/** The hooks that an uninstall runs. */
export function removalHooks({ release, objects }: Revision): ReleaseObject[] {
  return objects.filter(({ hook }) => runsOn('uninstall', hook, release)).map((each) => toApplied(each, undefined))
}

export interface Step {
  action: Action
  isServerSide: boolean
  /** The installed release was read from a live cluster. */
  isLive: boolean
  vault: Vault
}

/** Whether the action writes this object of the head. */
export function isWritten({ hook }: RenderedObject, release: KubeObject, action: Action): boolean {
  const step = action === 'upgrade' ? 'upgrade' : 'install'
  return !hook || runsOn(step, hook, release) || runsOn('test', hook, release)
}

/** What is in the cluster after the action. What is left out here and stands at the base is deleted or kept. */
export function objectsAfter(base: Revision | undefined, head: Revision, step: Step): ReleaseObject[] {
  const { action, isServerSide, isLive, vault } = step
  const standing = new Map(base && standingObjects(base).map((each) => [keyOfRendered(each), each]))
  if (action === 'none') {
    const newTests = head.objects.filter(
      (each) => runsOn('test', each.hook, head.release) && !standing.has(keyOfRendered(each)),
    )
    return [...standing.values(), ...newTests.map((each) => toApplied(each, undefined))]
  }
  const crdRule = crdRuleOf(head.release, action === 'upgrade' ? 'upgrade' : 'install', isServerSide)
  const verified = new Set(base?.objects.filter(({ isAsInstalled }) => isAsInstalled).map(keyOfRendered))

  const outcomeOf = (each: RenderedObject): ReleaseObject[] => {
    const before = standing.get(keyOfRendered(each))
    const isKnown = each.isBundledCrd ? crdRule === 'apply' : isServerSide && verified.has(keyOfRendered(each))
    const applied = { ...toApplied(each, crdRule), revertsEdits: isLive && action === 'upgrade' && isKnown }
    const wasInManifest = before !== undefined && !before.hook && !before.crdRule
    const leavesManifest = action === 'upgrade' && wasInManifest && (each.hook !== undefined || each.isBundledCrd)
    if (!isWritten(each, head.release, action)) return before?.hook ? [before] : []
    // The upgrade deletes what has left the manifest after it has applied crds/ and run the pre-upgrade hooks.
    if (leavesManifest && !isKeptByUpgrade(before.object))
      return wordsOf(each.hook).includes('post-upgrade') ? [{ ...applied, isReplaced: true }] : []
    const isDeletedFirst = each.hook && !isCrd(each.object) && deletePolicyOf(each).includes('before-hook-creation')
    const losesData = isDeletedFirst && LOSES_DATA.test(each.object.kind) && (wasInManifest || !isTransient(each))
    // An object with a random name is a new one after each upgrade.
    const hasNewName = !each.hook && each.isRewrittenByUpgrades && isGenerated(each.object.metadata.name, vault)
    const isNewObject =
      hasNewName && (LOSES_DATA.test(each.object.kind) || !isEqual(before?.object.spec, each.object.spec))
    return [losesData || isNewObject ? { ...applied, isReplaced: true } : applied]
  }
  const objects = head.objects.flatMap(outcomeOf)
  if (action !== 'reinstall' || !base) return objects
  const keys = new Set(objects.map(keyOfRendered))
  return [...objects, ...removalHooks(base).filter((each) => !keys.has(keyOfRendered(each)))]
}
