import type { Declared } from '../fleet/state.ts'
import { comparableBuilt, type Difference, diff } from '../manifest/field-diff.ts'
import { immutableChanges } from '../manifest/immutable-fields.ts'
import type { Pointer } from '../manifest/json.ts'
import { type KubeObject, refOf } from '../manifest/object.ts'
import { withDroppedIgnoredField } from './dropped-ignored-field.ts'
import { ignoredPointers, withoutPointers } from './ignore-rules.ts'
import {
  type ApplyResult,
  type InventoryItem,
  isForced,
  type ObjectPair,
  type Target,
  type Targets,
} from './target.ts'

/** What its applier leaves to others. */
export function pointersIgnoredBy({ applier }: Declared, object: KubeObject): Pointer[] {
  return ignoredPointers(applier.policy.apply.ignore, object)
}

export function diffBuilds(
  base: KubeObject,
  head: KubeObject,
  ignored: readonly Pointer[] = [],
): Difference[] {
  if (base === head) return []
  return diff(
    withoutPointers(comparableBuilt(base), ignored),
    withoutPointers(comparableBuilt(head), ignored),
  )
}

/** The verdict of a cluster that holds exactly the base, and refuses nothing. */
export function judgeByGit({ base, head }: Pick<ObjectPair, 'base' | 'head'>): ApplyResult {
  const skipped = head.applier.policy.apply.whySkipped(head.applied, base?.object, false)
  if (!base) return skipped ? { untouched: skipped } : { action: 'created', cause: 'change' }
  const all = diffBuilds(base.object, head.object)
  if (all.length === 0) return {}
  if (skipped) return { untouched: skipped }
  const ignored = pointersIgnoredBy(head, head.object)
  const fields = ignored.length > 0 ? diffBuilds(base.object, head.object, ignored) : all
  if (fields.length === 0) return { untouched: 'ignored' }
  return {
    action: 'drifted',
    cause: 'change',
    fields: fields.map((field) => ({ ...field, cause: 'change' })),
  }
}

export function changesImmutableField({ base, head }: Pick<ObjectPair, 'base' | 'head'>): boolean {
  return (
    base !== undefined &&
    base.object !== head.object &&
    immutableChanges(base.object, head.object).length > 0
  )
}

export function warnOfDroppedField({ base, head }: ObjectPair, verdict: ApplyResult): ApplyResult {
  if (!base || !verdict.action) return verdict
  return withDroppedIgnoredField(verdict, pointersIgnoredBy(head, head.object), {
    existing: base.object,
    desired: head.object,
  })
}

function judgeWithoutServer(objects: ObjectPair): ApplyResult {
  const verdict = warnOfDroppedField(objects, judgeByGit(objects))
  const recreates =
    verdict.action && isForced(objects, objects.base?.object) && changesImmutableField(objects)
  return recreates ? { ...verdict, recreates: true } : verdict
}

function heldByGit(declared: Declared): InventoryItem {
  return {
    ref: refOf(declared.object),
    apiVersion: declared.object.apiVersion,
    declared,
    current: async () => ({}),
  }
}

/**
 * Compares with what the base revision renders. The other targets fall back on this where a server
 * cannot answer.
 */
export const GIT_TARGET: Target = {
  name: 'git',
  isLive: false,
  reaches: () => true,
  isSuspended: async ({ head }) => head?.policy.suspended ?? false,
  apply: async (objects) => objects.map(judgeWithoutServer),
  inventory: async ({ pair }, state) => state.objectsOf(pair?.base).map(heldByGit),
}

export const GIT_TARGETS: Targets = {
  facts: () => ({}),
  needs: () => [],
  open: async () => ({ target: GIT_TARGET, findings: [] }),
}
