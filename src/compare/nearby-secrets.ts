import { type Applier, applierKey, renderedBy } from '../fleet/applier.ts'
import type { ClusterState } from '../fleet/state.ts'
import { isDefined } from '../lib/collections.ts'
import { cached } from '../lib/memo.ts'
import type { ObjectRef } from '../manifest/object.ts'

export type NearbySecrets = (
  appliers: readonly (Applier | undefined)[],
  ref: ObjectRef,
) => readonly string[]

/**
 * The plain-text secrets that an object may have copied: those of its applier's build and
 * variables and, if the object is an applier, those of what it renders. All objects of one applier
 * get the same array, which the masker uses as a cache key.
 */
export function nearbySecretsIn(state: ClusterState): NearbySecrets {
  const known = new Map<string, string[]>()
  const secretsOf = (key: string): string[] => {
    const appliers = [state.appliers.get(key)?.base, state.appliers.get(key)?.head].filter(
      isDefined,
    )
    const variables = appliers.flatMap(({ inputs }) => [
      ...(inputs.variables?.values.values() ?? []),
    ])
    const sources = appliers.filter(({ kind }) => !kind.addsNoSecrets)
    const objects = sources.flatMap(renderedBy).map(({ object }) => object)
    return state.workspace.vault.plaintexts([
      ...objects,
      ...variables.map(({ identity }) => identity),
    ])
  }
  return (candidates, ref) => {
    const appliers = candidates.filter(isDefined)
    // A chart or a template gets its values from what the parent built.
    const holders = appliers.flatMap(({ key, kind, parent }) =>
      kind.placeField === 'kustomization' || !parent ? [key] : [key, parent.key],
    )
    const own = appliers
      .map(({ destination }) => applierKey(destination, ref))
      .filter((key) => state.appliers.has(key))
    const keys = [...new Set([...holders, ...own])]
    return cached(known, keys.join('\n'), () => keys.flatMap(secretsOf))
  }
}
