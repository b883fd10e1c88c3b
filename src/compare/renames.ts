import { groupBy } from '../lib/collections.ts'
import { idOf, withoutHashSuffix } from '../manifest/object.ts'
import type { Entry } from './entry.ts'

/** Pairs each generated ConfigMap or Secret whose hash changes with its successor. */
export function findRenames(entries: readonly Entry[]): { deleted: Entry; created: Entry }[] {
  const hashed = entries.filter(
    ({ ref }) => /^(ConfigMap|Secret)$/.test(ref.kind) && withoutHashSuffix(ref.name) !== ref.name,
  )
  const families = groupBy(hashed, ({ kustomization, destination, ref }) =>
    [kustomization, destination, idOf({ ...ref, name: withoutHashSuffix(ref.name) })].join(),
  )
  return [...families.values()].flatMap((family) => {
    const deleted = family.find(({ action, base }) => action === 'deleted' && base)
    const created = family.find(({ action }) => action === 'created')
    return deleted && created ? [{ deleted, created }] : []
  })
}
