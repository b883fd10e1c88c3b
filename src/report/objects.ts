import { kindOf } from '../plan/ids.ts'
import type { Change } from '../plan/plan.ts'
import { plural } from '../plan/verdict.ts'

/** The ids of an object's owners, outermost first. An older saved plan knows only the last two. */
export function ownersOf({ appliedBy, kustomization, release }: Change): string[] {
  return (
    appliedBy ?? [`Kustomization/${kustomization}`, ...(release ? [`HelmRelease/${release}`] : [])]
  )
}

/** Such as `2 NetworkPolicies`, or `5 objects` where kinds differ. The result needs no escaping. */
export function countByKind(ids: Iterable<string>): string {
  const all = [...new Set(ids)]
  const [kind = '', ...otherKinds] = new Set(all.map(kindOf))
  if (otherKinds.length > 0 || !/^[A-Za-z]{1,63}$/.test(kind)) return plural(all.length, 'object')
  if (all.length === 1) return `1 ${kind}`
  const stem = kind.replace(/([^aeiou])y$/, '$1ie').replace(/(ss|x|ch|sh)$/, '$1e')
  return `${all.length} ${stem.endsWith('s') ? stem : `${stem}s`}`
}
