import type { Need } from '../../appliers/kind.ts'
import { withOperatorKinds } from '../../appliers/resource-set/definitions.ts'
import fluxDefinitions from '../../definitions/flux-crds.json' with { type: 'json' }
import { dependenciesOf, lineageOf } from '../../fleet/applier.ts'
import type { ClusterState } from '../../fleet/state.ts'
import { uniqueBy } from '../../lib/collections.ts'
import { definedKind, groupKindOf, isBuiltInGroup } from '../../manifest/kinds.ts'
import { groupOf, type KubeObject, refOf } from '../../manifest/object.ts'
import { judgeByGit } from '../git.ts'
import type { ObjectPair } from '../target.ts'

/** Definitions that hold at both revisions, by `Kind.group`: Flux's own, and those of `--crds`. */
export type GivenDefinitions = ReadonlyMap<string, KubeObject>

export function givenDefinitions(fromOptions: readonly KubeObject[]): GivenDefinitions {
  const all = [...withOperatorKinds(fluxDefinitions as unknown as KubeObject[]), ...fromOptions]
  return new Map(all.map((crd) => [definedKind(crd), crd]))
}

const isCustom = ({ apiVersion }: KubeObject): boolean => !isBuiltInGroup(groupOf(apiVersion))

/** For each custom kind in use, its definition at each revision. */
export function definitionsFor(
  objects: readonly ObjectPair[],
  state: ClusterState,
  given: GivenDefinitions,
): { base: KubeObject | undefined; head: KubeObject }[] {
  const examples = uniqueBy(
    objects.map(({ head }) => head),
    ({ object }) => groupKindOf(object),
  )
  return examples
    .filter(({ object }) => isCustom(object))
    .flatMap(({ object, applier }) => {
      const steady = given.get(groupKindOf(object))
      const inHead = state.definitions('head', applier.destination).of(object)
      const inBase = state.definitions('base', applier.destination).of(object)
      const head = inHead ?? steady
      return head ? [{ base: inBase ?? (inHead ? undefined : steady), head }] : []
    })
}

/**
 * A changed object whose definition is unknown may get it from a chart: one of its own applier, of an applier that
 * it depends on, or of this repository.
 */
export function chartsThatMayDefine(state: ClusterState, given: GivenDefinitions): Need[] {
  const undefinedKinds = state.affected
    .flatMap(({ head }) => state.objectsOf(head))
    .filter((head) => {
      const { object, applier } = head
      if (!isCustom(object) || given.has(groupKindOf(object))) return false
      if (state.definitions('head', applier.destination).of(object)) return false
      const [base] = state.owners('base', applier.destination, refOf(object))
      return judgeByGit({ base, head }).action !== undefined
    })
  if (undefinedKinds.length === 0) return []
  const holders = undefinedKinds.flatMap(({ applier }) =>
    applier.outlook.cost === 'local' ? [applier] : lineageOf(applier).slice(-2),
  )
  const near = new Set(holders.map(({ key }) => key))
  for (const key of near)
    for (const dependency of dependenciesOf(state.appliers.get(key)?.head)) near.add(dependency)
  return [...state.appliers.values()].flatMap(({ key, head }) => {
    if (!head) return []
    const mayHoldRelease = near.has(key) && head.outlook.mayYield({ kind: 'HelmRelease' })
    const isNearRelease =
      head.outlook.cost === 'download' && (near.has(head.parent?.key ?? '') || head.inputs.isLocal)
    return mayHoldRelease || isNearRelease ? [{ applier: key }] : []
  })
}
