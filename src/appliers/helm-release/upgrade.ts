import type { Features } from '../../kustomize/controller-settings.ts'
import { at, isEqual, listAt, textAt } from '../../manifest/json.ts'
import { isCrd, type KubeObject, keyOf, refOf } from '../../manifest/object.ts'
import { errorFinding } from '../../plan/finding.ts'
import type { Vault } from '../../secrets/vault.ts'
import { isGenerated } from './generated.ts'
import { isKeptByUpgrade, type ReleaseObject } from './policy.ts'
import type { RenderedObject } from './render.ts'

/** What helm-controller does with a release. A `reinstall` is an uninstall and an install. */
export type ReleaseAction = 'install' | 'upgrade' | 'reinstall' | 'none'

/** A release at one revision. */
export interface ReleaseRevision {
  release: KubeObject
  objects: readonly RenderedObject[]
}

const LOSES_DATA = /^(PersistentVolumeClaim|PersistentVolume|Namespace)$/

const NOT_ADOPTED = errorFinding(
  'helm-failed',
  'It exists and belongs to someone else, and disableTakeOwnership is set, so the release fails.',
  {
    remedy:
      'Give it another name, or remove disableTakeOwnership so that this release takes it over.',
  },
)

export const keyOfRendered = ({ object }: { object: KubeObject }): string => keyOf(refOf(object))

const wordsOf = (text: string | undefined): string[] =>
  text?.split(',').map((word) => word.trim().toLowerCase()) ?? []

const deletePolicyOf = ({ object }: RenderedObject): string[] =>
  wordsOf(
    textAt(object, 'metadata', 'annotations', 'helm.sh/hook-delete-policy') ??
      'before-hook-creation',
  )

export const isTransient = (each: RenderedObject): boolean =>
  each.hook !== undefined && deletePolicyOf(each).includes('hook-succeeded')

/** Helm never deletes a definition that is a hook. */
const isDeletedFirst = (each: RenderedObject): boolean =>
  each.hook !== undefined &&
  !isCrd(each.object) &&
  deletePolicyOf(each).includes('before-hook-creation')

/** `test.filters` names the only tests to run, or tests to leave out (action/test.go). */
function runsTest(test: KubeObject, release: KubeObject): boolean {
  const namesIn = (exclude: boolean): (string | undefined)[] =>
    listAt(release, 'spec', 'test', 'filters')
      .filter((filter) => (at(filter, 'exclude') === true) === exclude)
      .map((filter) => textAt(filter, 'name'))
  const [included, excluded] = [namesIn(false), namesIn(true)]
  const { name } = test.metadata
  const isChosen = !excluded.includes(name) && (included.length === 0 || included.includes(name))
  return at(release, 'spec', 'test', 'enable') === true && isChosen
}

function runsOn(
  step: 'install' | 'upgrade' | 'uninstall' | 'test',
  { hook, object }: Pick<ReleaseObject, 'hook' | 'object'>,
  release: KubeObject,
): boolean {
  const events = wordsOf(hook)
  if (step === 'test')
    return events.some((event) => /^test(-success)?$/.test(event)) && runsTest(object, release)
  const event = step === 'uninstall' ? 'delete' : step
  const isHooked = events.includes(`pre-${event}`) || events.includes(`post-${event}`)
  return isHooked && at(release, 'spec', step, 'disableHooks') !== true
}

/**
 * With `auto`, an upgrade keeps the method of the installed release. Where that is not known, it is
 * today's default.
 */
export function appliesServerSide(
  release: KubeObject,
  action: ReleaseAction,
  settings: Features,
  installed?: boolean,
): boolean {
  const atInstall = settings.helm.appliesServerSide
    ? at(release, 'spec', 'install', 'serverSideApply') !== false
    : at(release, 'spec', 'install', 'serverSideApply') === true
  if (action === 'install' || action === 'reinstall') return atInstall
  if (keepsMethod(release)) return installed ?? atInstall
  return textAt(release, 'spec', 'upgrade', 'serverSideApply') === 'enabled'
}

export const keepsMethod = (release: KubeObject): boolean =>
  (textAt(release, 'spec', 'upgrade', 'serverSideApply') ?? 'auto') === 'auto'

/**
 * Both policies default to `Create`, which under server-side apply also updates (helm-controller
 * action/crds.go). The controller no longer reads `install.skipCRDs`.
 */
function crdRuleOf(
  release: KubeObject,
  step: 'install' | 'upgrade',
  isServerSide: boolean,
): ReleaseObject['crdRule'] {
  const policy = textAt(release, 'spec', step, 'crds') ?? 'Create'
  if (policy === 'Skip') return 'skip'
  return policy === 'CreateReplace' || isServerSide ? 'apply' : 'create'
}

function toApplied(each: RenderedObject, crdRule: ReleaseObject['crdRule']): ReleaseObject {
  const { object, refusal, hook, isBundledCrd } = each
  const isShortLived = isDeletedFirst(each) || isTransient(each)
  return { object, refusal, hook, isShortLived, crdRule: isBundledCrd ? crdRule : undefined }
}

function hasRun(each: RenderedObject, release: KubeObject): boolean {
  return (
    runsOn('install', each, release) ||
    runsOn('upgrade', each, release) ||
    runsOn('test', each, release)
  )
}

/**
 * What an installed release has put into the cluster: its manifest, its definitions and the hooks
 * that have run.
 */
export function standingObjects({ release, objects }: ReleaseRevision): ReleaseObject[] {
  const crdRule = crdRuleOf(release, 'install', false)
  return objects
    .filter((each) => !each.hook || hasRun(each, release))
    .map((each) => toApplied(each, crdRule))
}

/** The hooks that an uninstall runs. */
export function removalHooks({ release, objects }: ReleaseRevision): ReleaseObject[] {
  return objects
    .filter((each) => runsOn('uninstall', each, release))
    .map((each) => toApplied(each, undefined))
}

export interface ReleaseStep {
  action: ReleaseAction
  isServerSide: boolean
  /** The installed release was read from a live cluster. */
  isLive: boolean
  vault: Vault
}

/** Whether the action writes this object of the head. */
export function isWritten(
  each: RenderedObject,
  release: KubeObject,
  action: ReleaseAction,
): boolean {
  const step = action === 'upgrade' ? 'upgrade' : 'install'
  return !each.hook || runsOn(step, each, release) || runsOn('test', each, release)
}

const isInManifest = (each: ReleaseObject | undefined): boolean =>
  each !== undefined && !each.hook && !each.crdRule

/**
 * An upgrade applies `crds/` and runs the pre-upgrade hooks, and then deletes what has left the
 * manifest. So where one of those has written the object again, its new annotations decide whether
 * it is kept.
 */
function isDeletedByUpgrade(
  before: ReleaseObject,
  after: ReleaseObject,
  release: KubeObject,
): boolean {
  const isEarlyHook =
    wordsOf(after.hook).includes('pre-upgrade') && runsOn('upgrade', after, release)
  return !isKeptByUpgrade(isEarlyHook || after.crdRule === 'apply' ? after.object : before.object)
}

/**
 * Whether an install or upgrade deletes the object and makes another, in a way that
 * matters.
 */
function isReplaced(
  each: RenderedObject,
  before: ReleaseObject | undefined,
  vault: Vault,
): boolean {
  const holdsData = LOSES_DATA.test(each.object.kind)
  if (each.hook)
    return holdsData && isDeletedFirst(each) && (isInManifest(before) || !isTransient(each))
  const hasNewName = each.rewrittenFields > 0 && isGenerated(each.object.metadata.name, vault)
  return hasNewName && (holdsData || !isEqual(before?.object.spec, each.object.spec))
}

/** What is in the cluster before and after an action. What only `before` has is deleted or kept. */
export interface Effect {
  before: ReleaseObject[]
  after: ReleaseObject[]
}

function effectOfNoAction(before: ReleaseObject[], head: ReleaseRevision): Effect {
  const standing = new Set(before.map(keyOfRendered))
  const newTests = head.objects.filter(
    (each) => runsOn('test', each, head.release) && !standing.has(keyOfRendered(each)),
  )
  return { before, after: [...before, ...newTests.map((each) => toApplied(each, undefined))] }
}

export function effectOf(
  base: ReleaseRevision | undefined,
  head: ReleaseRevision,
  step: ReleaseStep,
): Effect {
  const { action, isServerSide, isLive, vault } = step
  const { release } = head
  const standing = new Map(base && standingObjects(base).map((each) => [keyOfRendered(each), each]))
  if (action === 'none') return effectOfNoAction([...standing.values()], head)
  const isUpgrade = action === 'upgrade'
  const section = isUpgrade ? 'upgrade' : 'install'
  const crdRule = crdRuleOf(release, section, isServerSide)
  const takesOwnership = at(release, 'spec', section, 'disableTakeOwnership') !== true
  const verified = new Set(
    base?.objects.filter(({ isAsInstalled }) => isAsInstalled).map(keyOfRendered),
  )

  const after = new Map<string, ReleaseObject>()
  for (const each of head.objects) {
    const key = keyOfRendered(each)
    const before = standing.get(key)
    if (!isWritten(each, release, action)) {
      if (before?.hook) after.set(key, before)
      continue
    }
    const applied = toApplied(each, crdRule)
    const leavesManifest = isUpgrade && isInManifest(before) && !isInManifest(applied)
    if (before && leavesManifest && isDeletedByUpgrade(before, applied, release)) {
      if (isKeptByUpgrade(before.object)) standing.set(key, { ...before, losesKeep: true })
      if (wordsOf(each.hook).includes('post-upgrade'))
        after.set(key, { ...applied, isReplaced: true })
      continue
    }
    const isWrittenWhole = each.isBundledCrd
      ? crdRule === 'apply'
      : isServerSide && verified.has(key)
    after.set(key, {
      ...applied,
      isReplaced: isReplaced(each, before, vault),
      revertsEdits: isLive && isUpgrade && isWrittenWhole,
      refusalToAdopt: !takesOwnership && !before && isInManifest(applied) ? NOT_ADOPTED : undefined,
    })
  }
  const uninstallHooks = action === 'reinstall' && base ? removalHooks(base) : []
  return {
    before: [...standing.values()],
    after: [...after.values(), ...uninstallHooks.filter((each) => !after.has(keyOfRendered(each)))],
  }
}
