import { at, type Json, type JsonMap, listAt, mapAt, type Pointer, textAt } from './json.ts'
import { groupKindOf } from './kinds.ts'
import type { KubeObject } from './object.ts'
import { pointersMatching } from './pointer-pattern.ts'

const IN_TEMPLATE = ['spec', 'template', 'spec']
const POD_SPECS: Record<string, Pointer> = {
  'Pod.': ['spec'],
  'CronJob.batch': ['spec', 'jobTemplate', ...IN_TEMPLATE],
  'DaemonSet.apps': IN_TEMPLATE,
  'Deployment.apps': IN_TEMPLATE,
  'Job.batch': IN_TEMPLATE,
  'ReplicaSet.apps': IN_TEMPLATE,
  'ReplicationController.': IN_TEMPLATE,
  'Rollout.argoproj.io': IN_TEMPLATE,
  'StatefulSet.apps': IN_TEMPLATE,
}

/** The kinds that replace their pods when the pod template changes. */
export const ROLLS_PODS = /^(Deployment|StatefulSet|DaemonSet|Rollout)$/

export const isWorkload = (object: KubeObject): boolean => groupKindOf(object) in POD_SPECS

export const podSpecOf = (object: KubeObject): Pointer | undefined => POD_SPECS[groupKindOf(object)]

export function containersOf(object: KubeObject): Pointer[] {
  const pod = podSpecOf(object)
  return pod ? pointersMatching(object, pod, 'initContainers|containers.*') : []
}

export function podLabelsOf(object: KubeObject): JsonMap {
  const pod = podSpecOf(object)
  return pod ? mapAt(object, ...pod.slice(0, -1), 'metadata', 'labels') : {}
}

/** The names of the ports that some containers declare. */
export function portNamesOf(object: KubeObject, containers = containersOf(object)): string[] {
  return containers.flatMap((container) =>
    listAt(object, ...container, 'ports').flatMap((port) => textAt(port, 'name') ?? []),
  )
}

const volumeNameAt = (object: KubeObject, inVolume: Pointer): Json | undefined =>
  at(object, ...inVolume.slice(0, inVolume.indexOf('volumes') + 2), 'name')

/** A StatefulSet's claim template replaces the volume of its name. */
export function isClaimUsed(object: KubeObject, inVolume: Pointer): boolean {
  const name = volumeNameAt(object, inVolume)
  return !listAt(object, 'spec', 'volumeClaimTemplates').some(
    (template) => at(template, 'metadata', 'name') === name,
  )
}

/** The scheduler waits for every claim, but the kubelet sets up only the mounted volumes. */
export function isMounted(object: KubeObject, inVolume: Pointer): boolean {
  const name = volumeNameAt(object, inVolume)
  const mounts = containersOf(object).flatMap((each) => listAt(object, ...each, 'volumeMounts'))
  return isClaimUsed(object, inVolume) && mounts.some((mount) => at(mount, 'name') === name)
}
