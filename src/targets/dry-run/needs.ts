import type { Need } from '../../appliers/kind.ts'
import { type ClusterState, objectsIn } from '../../fleet/state.ts'
import { isDefined } from '../../lib/collections.ts'
import { isBuiltInGroup } from '../../manifest/kinds.ts'
import { groupOf, type KubeObject, namespaceOf } from '../../manifest/object.ts'

/** A server needs the Namespaces and definitions of the objects that it is asked about. */
export function needsOfObjects(objects: readonly KubeObject[]): Need[] {
  const namespaces = [...new Set(objects.map(namespaceOf))].filter(isDefined)
  const groups = [...new Set(objects.map(({ apiVersion }) => groupOf(apiVersion)))].filter(
    (group) => !isBuiltInGroup(group),
  )
  return [
    ...namespaces.map((name) => ({ kind: 'Namespace', name })),
    ...groups.map((group) => ({ kind: 'CustomResourceDefinition', mentions: group })),
  ]
}

export const dryRunNeeds = (state: ClusterState): Need[] =>
  needsOfObjects(objectsIn(state.affected.flatMap(({ head }) => state.objectsOf(head))))
