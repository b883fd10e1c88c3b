import { at, type Json, listAt, textAt } from './json.ts'
import { groupOf, isCrd, type KubeObject } from './object.ts'

const BUILT_IN_GROUP =
  /^(|apps|batch|autoscaling|policy|extensions|(admissionregistration|apiextensions|apiregistration|authentication|authorization|certificates|coordination|discovery|events|flowcontrol\.apiserver|internal\.apiserver|networking|node|rbac\.authorization|resource|scheduling|storage|storagemigration)\.k8s\.io)$/

const CLUSTER_SCOPED_BUILT_INS = new Set(
  `APIService CSIDriver CSINode CertificateSigningRequest ClusterRole ClusterRoleBinding ClusterTrustBundle CustomResourceDefinition
  DeviceClass FlowSchema IPAddress IngressClass MutatingAdmissionPolicy MutatingAdmissionPolicyBinding MutatingWebhookConfiguration
  Namespace Node PersistentVolume PodSecurityPolicy PriorityClass PriorityLevelConfiguration ResourceSlice RuntimeClass ServiceCIDR
  StorageClass ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration VolumeAttachment
  VolumeAttributesClass`.split(/\s+/),
)

export function isBuiltInGroup(group: string): boolean {
  return BUILT_IN_GROUP.test(group)
}

export function groupKindOf(object: KubeObject): string {
  return `${object.kind}.${groupOf(object.apiVersion)}`
}

/** The `Kind.group` that a CustomResourceDefinition defines. */
export function definedKind(crd: Json): string {
  return `${textAt(crd, 'spec', 'names', 'kind')}.${textAt(crd, 'spec', 'group')}`
}

/** The API versions that a definition serves. */
export function servedVersions(crd: Json): string[] {
  return listAt(crd, 'spec', 'versions')
    .filter((version) => at(version, 'served') === true)
    .map((version) => `${textAt(crd, 'spec', 'group')}/${textAt(version, 'name')}`)
}

// Widespread kinds whose definitions come with a chart, so that Git does not show their scope.
const CLUSTER_SCOPED_CUSTOM_KINDS = new Set([
  'ClusterIssuer.cert-manager.io',
  'ClusterSecretStore.external-secrets.io',
  'ClusterExternalSecret.external-secrets.io',
  'ClusterPolicy.kyverno.io',
  'GatewayClass.gateway.networking.k8s.io',
  'VolumeSnapshotClass.snapshot.storage.k8s.io',
])

/** Tells whether an object lives outside any namespace, even if a build stamped one on it. */
export type ScopeTest = (object: KubeObject) => boolean

export const isKnownClusterScoped: ScopeTest = (object) =>
  isBuiltInGroup(groupOf(object.apiVersion))
    ? CLUSTER_SCOPED_BUILT_INS.has(object.kind)
    : CLUSTER_SCOPED_CUSTOM_KINDS.has(groupKindOf(object))

/** Extends a test by what some definitions say. */
export function withDefinitions(fallback: ScopeTest, objects: KubeObject[]): ScopeTest {
  const scopes = new Map(
    objects.filter(isCrd).map((crd) => [definedKind(crd), at(crd, 'spec', 'scope') === 'Cluster']),
  )
  return (object) => scopes.get(groupKindOf(object)) ?? fallback(object)
}

/** The usual name of a kind's resource. A definition is free to choose another. */
export function pluralOf(kind: string): string {
  const name = kind.toLowerCase()
  if (name === 'endpoints') return name
  return /(s|x|ch|sh)$/.test(name) ? `${name}es` : `${name.replace(/([^aeiou])y$/, '$1ie')}s`
}

const COMMON_WORD = /^(io|com|dev|org|net|sh|k8s|x-k8s|networking|storage)$/

/** Words in the names of the charts that bring a group, where the group's name does not tell. */
const SUPPLIERS: Record<string, string[]> = {
  'autoscaling.k8s.io': ['vpa', 'vertical-pod-autoscaler'],
  'gateway.networking.k8s.io': ['envoy'],
  'monitoring.coreos.com': ['prometheus'],
  'postgresql.cnpg.io': ['cloudnative-pg'],
}

/** Words that are likely in the name or address of whatever defines one of these API groups. */
export function wordsOfGroups(groups: readonly string[]): string[] {
  const words = groups.flatMap((group) => [...(SUPPLIERS[group] ?? []), ...group.split('.')])
  return [...new Set(['crd', ...words.filter((word) => !COMMON_WORD.test(word))])]
}
