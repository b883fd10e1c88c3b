import { at, listAt, textAt } from '../../manifest/json.ts'
import { groupOf, isCrd, type KubeObject } from '../../manifest/object.ts'

export interface Capabilities {
  kubernetesVersion: string
  /** Each is `group/version` or `group/version/Kind`. */
  apiVersions: readonly string[]
  /** The list comes from a live cluster, so an API that it lacks is really missing. */
  isComplete: boolean
  /** The `group/Kind` of the definitions at hand. Their other versions are known to be absent. */
  definedKinds?: readonly string[]
}

/** What a chart is told when it asks about an API. */
export interface ServedApis {
  served: readonly string[]
  /**
   * `group`, `group/` for its versions, or `group/Kind`: what is absent unless it is among the
   * served.
   */
  decided: readonly string[]
  isComplete: boolean
}

/**
 * What Kubernetes serves by default, with the first minor version that does and the first that no
 * longer does.
 */
const BUILT_IN: [apiVersion: string, kinds: string, since?: number, until?: number][] = [
  [
    'v1',
    'ConfigMap Endpoints Event LimitRange Namespace Node PersistentVolume PersistentVolumeClaim Pod PodTemplate',
  ],
  ['v1', 'ReplicationController ResourceQuota Secret Service ServiceAccount'],
  [
    'admissionregistration.k8s.io/v1',
    'MutatingWebhookConfiguration ValidatingWebhookConfiguration',
  ],
  [
    'admissionregistration.k8s.io/v1',
    'ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding',
    30,
  ],
  ['admissionregistration.k8s.io/v1', 'MutatingAdmissionPolicy MutatingAdmissionPolicyBinding', 36],
  ['apiextensions.k8s.io/v1', 'CustomResourceDefinition'],
  ['apiregistration.k8s.io/v1', 'APIService'],
  ['apps/v1', 'ControllerRevision DaemonSet Deployment ReplicaSet StatefulSet'],
  ['authentication.k8s.io/v1', 'TokenReview'],
  ['authorization.k8s.io/v1', 'SubjectAccessReview'],
  ['autoscaling/v1', 'HorizontalPodAutoscaler'],
  ['autoscaling/v2', 'HorizontalPodAutoscaler', 23],
  ['autoscaling/v2beta1', 'HorizontalPodAutoscaler', 0, 25],
  ['autoscaling/v2beta2', 'HorizontalPodAutoscaler', 0, 26],
  ['batch/v1', 'CronJob Job'],
  ['batch/v1beta1', 'CronJob', 0, 25],
  ['certificates.k8s.io/v1', 'CertificateSigningRequest'],
  ['coordination.k8s.io/v1', 'Lease'],
  ['discovery.k8s.io/v1', 'EndpointSlice'],
  ['events.k8s.io/v1', 'Event'],
  ['extensions/v1beta1', 'Ingress', 0, 22],
  ['flowcontrol.apiserver.k8s.io/v1', 'FlowSchema PriorityLevelConfiguration', 29],
  ['flowcontrol.apiserver.k8s.io/v1beta2', 'FlowSchema PriorityLevelConfiguration', 23, 29],
  ['flowcontrol.apiserver.k8s.io/v1beta3', 'FlowSchema PriorityLevelConfiguration', 26, 32],
  ['networking.k8s.io/v1', 'Ingress IngressClass NetworkPolicy'],
  ['networking.k8s.io/v1', 'IPAddress ServiceCIDR', 33],
  ['node.k8s.io/v1', 'RuntimeClass'],
  ['policy/v1', 'PodDisruptionBudget'],
  ['policy/v1beta1', 'PodDisruptionBudget PodSecurityPolicy', 0, 25],
  ['rbac.authorization.k8s.io/v1', 'ClusterRole ClusterRoleBinding Role RoleBinding'],
  ['resource.k8s.io/v1', 'DeviceClass ResourceClaim ResourceClaimTemplate ResourceSlice', 34],
  ['scheduling.k8s.io/v1', 'PriorityClass'],
  ['storage.k8s.io/v1', 'CSIDriver CSINode CSIStorageCapacity StorageClass VolumeAttachment'],
  ['storage.k8s.io/v1', 'VolumeAttributesClass', 34],
]

// Many charts ask for these only to learn whether they run on OpenShift.
const OPENSHIFT_GROUPS = ['apps', 'config', 'project', 'route', 'security'].map(
  (name) => `${name}.openshift.io`,
)

const firstPart = (api: string): string => api.split('/')[0] as string

function builtInApis(kubernetesVersion: string): string[] {
  const minor = Number.parseInt(kubernetesVersion.split('.')[1] ?? '', 10)
  return BUILT_IN.filter(
    ([, , since = 0, until = Infinity]) => since <= minor && minor < until,
  ).flatMap(([apiVersion, kinds]) => [
    apiVersion,
    ...kinds.split(' ').map((kind) => `${apiVersion}/${kind}`),
  ])
}

/**
 * Adds what these objects show: a definition brings its API, and any other object could not be
 * applied without its own.
 */
export function withApisOf(
  capabilities: Capabilities,
  objects: readonly KubeObject[],
): Capabilities {
  const apiVersions = new Set(capabilities.apiVersions)
  const definedKinds = new Set(capabilities.definedKinds)
  for (const object of objects) {
    if (!isCrd(object)) {
      const isCustom = groupOf(object.apiVersion).includes('.') && !capabilities.isComplete
      if (isCustom) apiVersions.add(object.apiVersion).add(`${object.apiVersion}/${object.kind}`)
      continue
    }
    const [group, kind] = [textAt(object, 'spec', 'group'), textAt(object, 'spec', 'names', 'kind')]
    definedKinds.add(`${group}/${kind}`)
    for (const version of listAt(object, 'spec', 'versions').filter(
      (each) => at(each, 'served') !== false,
    )) {
      const apiVersion = `${group}/${textAt(version, 'name')}`
      apiVersions.add(apiVersion).add(`${apiVersion}/${kind}`)
    }
  }
  return {
    ...capabilities,
    apiVersions: [...apiVersions].sort(),
    definedKinds: [...definedKinds].sort(),
  }
}

/** `asked` are the APIs that the chart spells out. */
export function servedApis(capabilities: Capabilities, asked: readonly string[]): ServedApis {
  const { kubernetesVersion, apiVersions, isComplete, definedKinds = [] } = capabilities
  const withoutKind = (api: string): string => api.replace(/\/[A-Z]\w*$/, '')
  const given = apiVersions.flatMap((api) => [api, withoutKind(api)])
  // A chart that knows a served version of a kind asks about the others only to choose among them.
  const chosenKinds = apiVersions
    .filter(
      (api) =>
        api !== withoutKind(api) && (asked.includes(api) || asked.includes(withoutKind(api))),
    )
    .map((api) => api.replace(/\/.*\//, '/'))
  const isOpenShift = given.some((api) => firstPart(api).endsWith('.openshift.io'))
  return {
    served: [...new Set([...(isComplete ? [] : builtInApis(kubernetesVersion)), ...given])],
    decided: [
      ...BUILT_IN.map(([apiVersion]) => firstPart(apiVersion)),
      ...(isOpenShift ? [] : OPENSHIFT_GROUPS),
      ...chosenKinds,
      ...definedKinds.flatMap((kind) => [kind, `${firstPart(kind)}/`]),
    ],
    isComplete,
  }
}

export function isUndecided(api: string, { served, decided, isComplete }: ServedApis): boolean {
  const [group = '', , kind = ''] = api.split('/')
  return (
    !isComplete &&
    !served.includes(api) &&
    !decided.includes(group) &&
    !decided.includes(`${group}/${kind}`)
  )
}
