import { type FieldPath, toFieldPath } from './field-path.ts'
import {
  at,
  child,
  isEqual,
  isMap,
  type Json,
  listAt,
  mapAt,
  type Pointer,
  textAt,
} from './json.ts'
import { groupKindOf } from './kinds.ts'
import type { KubeObject } from './object.ts'
import { parseQuantity } from './quantity.ts'

/**
 * Gives the fields whose change the API server refuses. The rules follow the Validate…Update
 * functions of Kubernetes.
 */
type ImmutabilityRule = (before: KubeObject, after: KubeObject) => Pointer[]

/**
 * What the server may fill in for an absent field, by the field's name. Writing one of these out
 * changes nothing.
 */
const DEFAULTS = new Map<string | number | undefined, Json[]>(
  Object.entries({
    apiGroup: ['rbac.authorization.k8s.io'],
    apiVersion: ['v1'],
    attachRequired: [true],
    completionMode: ['NonIndexed'],
    completions: [1],
    defaultMode: [0o644],
    dnsPolicy: ['ClusterFirst'],
    imagePullPolicy: ['IfNotPresent', 'Always'],
    kind: ['PersistentVolumeClaim'],
    phase: ['Pending'],
    podManagementPolicy: ['OrderedReady'],
    preemptionPolicy: ['PreemptLowerPriority'],
    protocol: ['TCP'],
    reclaimPolicy: ['Delete'],
    schedulerName: ['default-scheduler'],
    terminationGracePeriodSeconds: [30],
    terminationMessagePath: ['/dev/termination-log'],
    terminationMessagePolicy: ['File'],
    type: ['Opaque'],
    volumeBindingMode: ['Immediate'],
    volumeLifecycleModes: [['Persistent']],
    volumeMode: ['Filesystem'],
  }),
)

/** Maps whose keys are the author's, so that no key has a default and an empty value is a value. */
const FREE_MAPS =
  /^(data|binaryData|labels|annotations|matchLabels|nodeSelector|parameters|volumeAttributes)$/
const QUANTITY_MAPS = /^(requests|limits)$/

function equalsAbsence(value: Json | undefined, pointer: Pointer): boolean {
  if (value === undefined || value === null) return true
  if (FREE_MAPS.test(String(pointer.at(-2)))) return false
  if (isMap(value))
    return Object.entries(value).every(([key, item]) => equalsAbsence(item, [...pointer, key]))
  const defaults = DEFAULTS.get(pointer.at(-1))
  if (defaults) return value === '' || defaults.some((each) => isEqual(each, value))
  return !value || isEqual(value, [])
}

/** The fields that still differ once the server has filled in defaults and parsed quantities. */
function differences(
  before: Json | undefined,
  after: Json | undefined,
  pointer: Pointer,
): Pointer[] {
  if (isEqual(before, after)) return []
  if ((before ?? null) === null || (after ?? null) === null)
    return equalsAbsence(before ?? after, pointer) ? [] : [pointer]
  const inside = (step: string | number): Pointer[] =>
    differences(child(before, step), child(after, step), [...pointer, step])
  if (isMap(before) && isMap(after)) return Object.keys({ ...before, ...after }).flatMap(inside)
  if (Array.isArray(before) && Array.isArray(after) && before.length === after.length)
    return before.flatMap((_, index) => inside(index))
  const size = QUANTITY_MAPS.test(String(pointer.at(-2))) ? parseQuantity(before) : undefined
  return size !== undefined && size === parseQuantity(after) ? [] : [pointer]
}

const fixed =
  (...fields: string[]): ImmutabilityRule =>
  (before, after) =>
    fields
      .map((field) => field.split('.'))
      .flatMap((pointer) => differences(at(before, ...pointer), at(after, ...pointer), pointer))

/** For a field that may be given late, or that the cluster fills in where Git leaves it out. */
const fixedOnceSet =
  (...fields: string[]): ImmutabilityRule =>
  (before, after) =>
    fixed(...fields.filter((field) => (at(before, ...field.split('.')) ?? null) !== null))(
      before,
      after,
    )

/** A version that objects have been stored in must stay listed until they are migrated. */
const storedVersion: ImmutabilityRule = (before, after) => {
  const stored = listAt(before, 'spec', 'versions').find(
    (version) => at(version, 'storage') === true,
  )
  const isListed = listAt(after, 'spec', 'versions').some(
    (version) => at(version, 'name') === at(stored, 'name'),
  )
  return stored && !isListed ? [['spec', 'versions']] : []
}

const frozenData: ImmutabilityRule = (before, after) =>
  before.immutable === true ? fixed('immutable', 'data', 'binaryData')(before, after) : []

const CLAIM_SIZE = ['spec', 'resources', 'requests', 'storage']

const claimShrinks: ImmutabilityRule = (before, after) => {
  const [old, current] = [before, after].map((claim) => parseQuantity(at(claim, ...CLAIM_SIZE)))
  return old !== undefined && current !== undefined && current < old ? [CLAIM_SIZE] : []
}

const boundVolume: ImmutabilityRule = (before, after) =>
  textAt(before, 'spec', 'volumeName') ? fixed('spec.volumeName')(before, after) : []

/** The server copies each of the two fields into the other, so it keeps a source that Git drops. */
const claimSource: ImmutabilityRule = (before, after) => {
  const field = ['dataSourceRef', 'dataSource'].find((name) => at(after, 'spec', name))
  if (!field) return []
  const old = at(before, 'spec', 'dataSourceRef') ?? at(before, 'spec', 'dataSource')
  return differences(old, at(after, 'spec', field), ['spec', field])
}

const serviceAddress: ImmutabilityRule = (before, after) => {
  if ([before, after].some((service) => at(service, 'spec', 'type') === 'ExternalName')) return []
  const [old, current] = [before, after].map((service) => textAt(service, 'spec', 'clusterIP'))
  // An address that Git drops is kept, and one that Git adds may be the one that was allocated.
  const isRefused =
    current !== undefined && current !== old && (old !== undefined || current === 'None')
  return isRefused ? [['spec', 'clusterIP']] : []
}

const loadBalancerClass: ImmutabilityRule = (before, after) =>
  [before, after].every((service) => at(service, 'spec', 'type') === 'LoadBalancer')
    ? fixed('spec.loadBalancerClass')(before, after)
    : []

/** A suspended Job accepts changes to where and how its pods are scheduled. */
const jobTemplate: ImmutabilityRule = (before, after) => {
  const changed = fixed('spec.template')(before, after)
  if (at(before, 'spec', 'suspend') !== true) return changed
  const scheduling = /^(metadata|nodeSelector|affinity|tolerations|schedulingGates|resources)$/
  return changed.filter((pointer) => !pointer.some((step) => scheduling.test(String(step))))
}

const jobCompletions: ImmutabilityRule = (before, after) =>
  at(after, 'spec', 'completionMode') === 'Indexed' ? [] : fixed('spec.completions')(before, after)

const VOLUME_SOURCES = ['csi', 'nfs', 'hostPath', 'local', 'iscsi', 'fc']

const volumeSource: ImmutabilityRule = (before, after) => {
  const mayGainExpandSecret = mapAt(before, 'spec', 'csi').controllerExpandSecretRef === undefined
  return fixed(...VOLUME_SOURCES.map((source) => `spec.${source}`))(before, after).filter(
    (pointer) => !(mayGainExpandSecret && pointer.includes('controllerExpandSecretRef')),
  )
}

const RULES: Record<string, ImmutabilityRule[]> = {
  'ClusterRoleBinding.rbac.authorization.k8s.io': [fixed('roleRef')],
  'ConfigMap.': [frozenData],
  'CSIDriver.storage.k8s.io': [fixed('spec.attachRequired', 'spec.volumeLifecycleModes')],
  'CustomResourceDefinition.apiextensions.k8s.io': [
    fixed('spec.scope', 'spec.names.kind'),
    storedVersion,
  ],
  'DaemonSet.apps': [fixed('spec.selector')],
  'Deployment.apps': [fixed('spec.selector')],
  'EndpointSlice.discovery.k8s.io': [fixed('addressType')],
  'IngressClass.networking.k8s.io': [fixed('spec.controller')],
  'Job.batch': [jobTemplate, jobCompletions, fixed('spec.completionMode')],
  'PersistentVolume.': [volumeSource, fixed('spec.volumeMode'), fixedOnceSet('spec.nodeAffinity')],
  'PersistentVolumeClaim.': [
    fixed('spec.accessModes', 'spec.volumeMode', 'spec.selector'),
    fixedOnceSet('spec.storageClassName'),
    boundVolume,
    claimSource,
    claimShrinks,
  ],
  'PriorityClass.scheduling.k8s.io': [fixed('value', 'preemptionPolicy')],
  'ReplicaSet.apps': [fixed('spec.selector')],
  'RoleBinding.rbac.authorization.k8s.io': [fixed('roleRef')],
  'RuntimeClass.node.k8s.io': [fixed('handler')],
  'Secret.': [fixed('type'), frozenData],
  'Service.': [serviceAddress, loadBalancerClass],
  'StatefulSet.apps': [
    fixed(
      'spec.selector',
      'spec.serviceName',
      'spec.podManagementPolicy',
      'spec.volumeClaimTemplates',
    ),
  ],
  'StorageClass.storage.k8s.io': [
    fixed('provisioner', 'parameters', 'reclaimPolicy', 'volumeBindingMode'),
  ],
}

/**
 * The well-known immutable fields of a built-in kind that differ, and the size of a claim that
 * shrinks. A value that is hidden behind a token counts as different from any other.
 */
export function immutableChanges(before: KubeObject, after: KubeObject): FieldPath[] {
  const rules = RULES[groupKindOf(after)] ?? []
  return rules.flatMap((rule) => rule(before, after)).map((pointer) => toFieldPath(after, pointer))
}
