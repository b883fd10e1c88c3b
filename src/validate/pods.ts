import type { Declared } from '../fleet/state.ts'
import { at, entriesOf, isMap, listAt, mapAt, type Pointer, textAt } from '../manifest/json.ts'
import { isBuiltInGroup } from '../manifest/kinds.ts'
import { groupOf, type KubeObject } from '../manifest/object.ts'
import { isWorkload } from '../manifest/workloads.ts'

/** A throwaway cluster lacks the classes, and would refuse a pod for these fields alone. */
const OF_CLASSES = /^(priorityClassName|priority|preemptionPolicy|runtimeClassName|overhead)$/

/** Where a built-in workload holds its pod template. */
export function templatePointer(object: KubeObject): Pointer | undefined {
  if (!isWorkload(object) || !isBuiltInGroup(groupOf(object.apiVersion))) return undefined
  if (object.kind === 'Pod') return undefined
  return ['spec', ...(object.kind === 'CronJob' ? ['jobTemplate', 'spec'] : []), 'template']
}

/** A pod as the workload's controller would create it. Undefined if the workload runs none. */
export function podOf(workload: KubeObject): KubeObject | undefined {
  const pointer = templatePointer(workload)
  const template = pointer && at(workload, ...pointer)
  if (!isMap(template) || at(workload, 'spec', 'replicas') === 0) return undefined
  const spec = Object.fromEntries(
    entriesOf(mapAt(template, 'spec')).filter(([field]) => !OF_CLASSES.test(field)),
  )
  const claims = listAt(workload, 'spec', 'volumeClaimTemplates').map(
    (claim) => textAt(claim, 'metadata', 'name') ?? '',
  )
  const volumes = [
    ...listAt(spec, 'volumes').filter((volume) => !claims.includes(textAt(volume, 'name') ?? '')),
    ...claims.map((name) => ({ name, persistentVolumeClaim: { claimName: name } })),
  ]
  const { name, namespace } = workload.metadata
  const { labels, annotations } = mapAt(template, 'metadata')
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: {
      name: `${name}-0`,
      namespace,
      ...(labels && { labels }),
      ...(annotations && { annotations }),
    },
    spec: { ...spec, volumes },
  }
}

/** The pod of a workload, as an object of the workload's applier. No account of Flux creates it. */
export function declaredPodOf({ applier, object: workload }: Declared): Declared | undefined {
  const object = podOf(workload)
  if (!object) return undefined
  const apply = { ...applier.policy.apply, serviceAccount: undefined, appliesClientSide: true }
  const policy = { ...applier.policy, trigger: 'interval' as const, apply }
  return { applier: { ...applier, policy }, applied: { object }, object }
}
