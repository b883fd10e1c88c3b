import { hasPolicy, isNeverUpdated, isSuspended, skipReason } from '../../manifest/flux.ts'
import { at, type Json, textAt } from '../../manifest/json.ts'
import type { UntouchedReason } from '../../plan/codes.ts'

/** Why a Kustomization that goes on reconciling leaves what it no longer builds. */
export function whyNotPruned(kustomization: Json): UntouchedReason | undefined {
  if (isSuspended(kustomization)) return 'suspended'
  return at(kustomization, 'spec', 'prune') === true ? undefined : 'prune-off'
}

/** Why the objects of a deleted Kustomization stay. */
export function whyNoCascade(kustomization: Json): UntouchedReason | undefined {
  if (isSuspended(kustomization)) return 'suspended'
  const policy = textAt(kustomization, 'spec', 'deletionPolicy') ?? 'MirrorPrune'
  const deletes = policy === 'MirrorPrune' ? at(kustomization, 'spec', 'prune') === true : policy !== 'Orphan'
  return deletes ? undefined : 'orphaned'
}

/** Why one object is spared, whatever its owner says. */
export function whyProtected(object: Json | undefined): UntouchedReason | undefined {
  return hasPolicy(object, 'prune', 'disabled') ? 'prune-disabled' : skipReason(object)
}

/** Only the live marker protects. One that stops the apply, or stands beside such a one, may never have got there. */
export function whyProtectedByGit(object: Json | undefined): UntouchedReason | undefined {
  return isNeverUpdated(object) ? undefined : whyProtected(object)
}
