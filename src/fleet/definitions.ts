import { definitionsInFiles } from '../files/definitions.ts'
import type { Revisions } from '../git/revisions.ts'
import { cached } from '../lib/memo.ts'
import { SIDES } from '../lib/sides.ts'
import {
  definedKind,
  groupKindOf,
  isBuiltInGroup,
  isKnownClusterScoped,
  type ScopeTest,
  servedVersions,
  withDefinitions,
} from '../manifest/kinds.ts'
import { groupOf, isCrd, type KubeObject } from '../manifest/object.ts'

/**
 * The CustomResourceDefinitions that the rendered appliers put into one cluster at one revision.
 */
export interface Definitions {
  of(object: KubeObject): KubeObject | undefined
  /** Whether a definition serves the object's very version. */
  serves(object: KubeObject): boolean
}

export function definitionsAmong(objects: readonly KubeObject[]): Definitions {
  const byKind = new Map(objects.filter(isCrd).map((crd) => [definedKind(crd), crd]))
  const of = (object: KubeObject): KubeObject | undefined => byKind.get(groupKindOf(object))
  return { of, serves: (object) => servedVersions(of(object) ?? null).includes(object.apiVersion) }
}

/**
 * Read from the files and not from renderings, so that an id does not depend on which appliers were
 * rendered.
 */
export function scopeInGit({ trees }: Revisions): ScopeTest {
  const answers = new Map<string, boolean>()
  return (object) =>
    cached(answers, groupKindOf(object), () => {
      const group = groupOf(object.apiVersion)
      if (isBuiltInGroup(group) || group.endsWith('.fluxcd.io')) return isKnownClusterScoped(object)
      const definitions = SIDES.flatMap((side) =>
        definitionsInFiles(trees[side], group, object.kind, 'Cluster'),
      )
      return withDefinitions(isKnownClusterScoped, definitions)(object)
    })
}
