import { comparable, type Difference, diff } from '../../manifest/field-diff.ts'
import { overlaps, valueAtPath } from '../../manifest/field-path.ts'
import { isEqual, type Json, type Pointer } from '../../manifest/json.ts'
import type { KubeObject } from '../../manifest/object.ts'
import type { DraftField } from '../../plan/draft.ts'
import type { LiveGuard } from '../../secrets/live-values.ts'
import type { Vault } from '../../secrets/vault.ts'
import { diffBuilds, pointersIgnoredBy } from '../git.ts'
import { withoutPointers } from '../ignore-rules.ts'
import type { ApplyResult, ObjectPair } from '../target.ts'

export interface LiveComparison {
  objects: ObjectPair
  live: KubeObject
  /** The object after the head is applied. */
  result: KubeObject
  /** The object after the base is applied, if that can be found out. */
  resultOfBase(): Promise<KubeObject | undefined>
  guard: LiveGuard
  vault: Vault
}

function diffLive(live: KubeObject, result: KubeObject, ignored: readonly Pointer[]): Difference[] {
  return diff(
    withoutPointers(comparable(live), ignored),
    withoutPointers(comparable(result), ignored),
  )
}

/**
 * Compares base, head and live: which fields an apply alters, and whether this change or existing
 * drift is the cause.
 */
export async function compareWithLive({
  objects: { base, head },
  live,
  result,
  resultOfBase,
  guard,
  vault,
}: LiveComparison): Promise<ApplyResult> {
  const ignored = pointersIgnoredBy(head, result)
  const inGit = base
    ? diffBuilds(base.object, head.object, ignored)
    : diff({}, withoutPointers(comparable(head.object), ignored)).flatMap(splitMaps)
  // An edit to a hidden value is reported from Git, whatever is live: otherwise a pull request
  // could test guesses.
  const hidden = inGit.filter(({ before, after, path }) =>
    vault.hasTokens([before ?? null, after ?? null, path as Json]),
  )
  const drift = diffLive(live, result, ignored)
    .map((field) => ({ ...field, shown: guard.path(field.path) }))
    .filter(
      ({ shown }) =>
        !hidden.some(({ path }) => path.length <= shown.length && overlaps(path, shown)),
    )
  const isEdited = ({ shown }: (typeof drift)[number]): boolean =>
    !base || inGit.some(({ path }) => path.length === shown.length && overlaps(path, shown))
  // A default that follows from an edit is not in Git's diff, and an edited list may hold drift
  // too. Applying the base tells them apart.
  const baseResult = inGit.length > 0 && !drift.every(isEdited) ? await resultOfBase() : undefined
  const followsFromEdit = ({ path, shown }: (typeof drift)[number]): boolean =>
    baseResult
      ? !isEqual(valueAtPath(baseResult, path), valueAtPath(result, path))
      : inGit.some((edit) => overlaps(edit.path, shown))
  const fields: DraftField[] = [
    ...hidden.map((field) => ({ ...field, cause: 'change' as const })),
    ...drift.map((field): DraftField => {
      const isOwn = isEdited(field) || followsFromEdit(field)
      return {
        path: field.shown,
        before: guard.value(field.before, field.path),
        after: guard.value(field.after, field.path),
        cause: isOwn ? 'change' : 'existing-drift',
      }
    }),
  ]
  if (fields.length > 0)
    return {
      action: 'drifted',
      cause: fields.some(({ cause }) => cause === 'change') ? 'change' : 'existing-drift',
      fields,
    }
  return base && inGit.length === 0 && diffBuilds(base.object, head.object).length > 0
    ? { untouched: 'ignored' }
    : {}
}

/** For an object that Git adopts: each of its values is a field of its own. */
function splitMaps(field: Difference): Difference[] {
  const isContainer = typeof field.after === 'object' && field.after !== null
  return isContainer
    ? diff(Array.isArray(field.after) ? [] : {}, field.after, field.path).flatMap((inner) =>
        inner.path.length > field.path.length ? splitMaps(inner) : [inner],
      )
    : [field]
}
