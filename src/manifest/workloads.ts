import { type FieldPath, toFieldPath } from './field-path.ts'
import { at, type Json, listAt, type Pointer, textAt } from './json.ts'
import { groupKindOf } from './kinds.ts'
import type { KubeObject } from './object.ts'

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
export const NEEDED_KINDS = [
  'Secret',
  'ConfigMap',
  'PersistentVolumeClaim',
  'ServiceAccount',
] as const
export type NeededKind = (typeof NEEDED_KINDS)[number]

/** An object of the workload's own namespace, without which its pods do not start. */
export interface PodNeed {
  kind: NeededKind
  name: string
  path: FieldPath
}

export const isWorkload = (object: KubeObject): boolean => groupKindOf(object) in POD_SPECS

function itemsOf(object: KubeObject, ...list: Pointer): Pointer[] {
  return listAt(object, ...list).map((_, index) => [...list, index])
}

function containersOf(object: KubeObject): Pointer[] {
  const pod = POD_SPECS[groupKindOf(object)]
  return pod
    ? ['initContainers', 'containers'].flatMap((list) => itemsOf(object, ...pod, list))
    : []
}

export function imagesOf(
  object: KubeObject,
): { image: string; path: FieldPath; pullPolicy: string | undefined }[] {
  return containersOf(object).flatMap((container) => {
    const image = textAt(object, ...container, 'image')
    const pullPolicy = textAt(object, ...container, 'imagePullPolicy')
    return image ? [{ image, path: toFieldPath(object, [...container, 'image']), pullPolicy }] : []
  })
}

/** What a workload's pods need, apart from what is marked optional. */
export function needsOf(object: KubeObject): PodNeed[] {
  const pod = POD_SPECS[groupKindOf(object)]
  if (!pod) return []
  const needs: PodNeed[] = []
  const add = (kind: NeededKind, holder: Pointer, field = 'name'): void => {
    const name = textAt(object, ...holder, field)
    if (name && at(object, ...holder, 'optional') !== true)
      needs.push({ kind, name, path: toFieldPath(object, [...holder, field]) })
  }
  const namesIn = (list: Pointer[], ...field: Pointer): Set<Json | undefined> =>
    new Set(list.map((item) => at(object, ...item, ...field)))

  add(
    'ServiceAccount',
    pod,
    textAt(object, ...pod, 'serviceAccountName') ? 'serviceAccountName' : 'serviceAccount',
  )
  const containers = containersOf(object)
  const inContainers = (list: string): Pointer[] =>
    containers.flatMap((each) => itemsOf(object, ...each, list))
  for (const source of inContainers('envFrom')) {
    add('Secret', [...source, 'secretRef'])
    add('ConfigMap', [...source, 'configMapRef'])
  }
  for (const variable of inContainers('env')) {
    add('Secret', [...variable, 'valueFrom', 'secretKeyRef'])
    add('ConfigMap', [...variable, 'valueFrom', 'configMapKeyRef'])
  }
  const mounted = namesIn(inContainers('volumeMounts'), 'name')
  const templated = namesIn(itemsOf(object, 'spec', 'volumeClaimTemplates'), 'metadata', 'name')
  for (const volume of itemsOf(object, ...pod, 'volumes')) {
    const name = at(object, ...volume, 'name')
    // A StatefulSet's claim template replaces the volume of its name.
    if (templated.has(name)) continue
    add('PersistentVolumeClaim', [...volume, 'persistentVolumeClaim'], 'claimName')
    // The scheduler waits for every claim, but the kubelet sets up only the volumes that are mounted.
    if (!mounted.has(name)) continue
    add('Secret', [...volume, 'secret'], 'secretName')
    for (const holder of [volume, ...itemsOf(object, ...volume, 'projected', 'sources')]) {
      add('Secret', [...holder, 'secret'])
      add('ConfigMap', [...holder, 'configMap'])
    }
  }
  return needs
}
