import type { Declared } from '../fleet/state.ts'
import { isCrd } from '../manifest/object.ts'

/** What to do about a changed immutable field. Recreating a claim or a definition loses data. */
export function immutableRemedy({ applier, object }: Declared, isShrunk: boolean): string {
  if (isShrunk) return 'Keep the size, or copy the data to a new claim.'
  if (object.kind === 'PersistentVolumeClaim')
    return 'Keep the old value, or copy the data to a new claim: recreating this one loses it.'
  if (isCrd(object))
    return 'Keep the old value, or migrate its objects first: recreating it deletes them all.'
  return applier.policy.advice.immutableRemedy.replace(/\.?$/, '.')
}
