/** Which objects a controller makes from the objects that Git declares. */
import { namespaceCreatedBy } from './flux-references.ts'
import { at, type Json, listAt, mapAt, type Pointer, scalarsOf, textAt, textsAt } from './json.ts'
import { groupKindOf, isBuiltInGroup } from './kinds.ts'
import {
  groupOf,
  isNamespace,
  type KubeObject,
  namespaceOf,
  type ObjectRef,
  withoutHashSuffix,
} from './object.ts'
import { isWorkload } from './workloads.ts'

export type NamedObject = Omit<ObjectRef, 'group'> & { group?: string | undefined }

/** Kinds that make exactly one Secret in their own namespace, with the field that may name it. */
const SECRET_MAKERS: Record<string, Pointer> = {
  'Certificate.cert-manager.io': ['spec', 'secretName'],
  'ExternalSecret.external-secrets.io': ['spec', 'target', 'name'],
  'OnePasswordItem.onepassword.com': ['metadata', 'name'],
  'SealedSecret.bitnami.com': ['metadata', 'name'],
  'VaultStaticSecret.secrets.hashicorp.com': ['spec', 'destination', 'name'],
}

export const SECRET_MAKER_KINDS = Object.keys(SECRET_MAKERS).map((type) =>
  type.slice(0, type.indexOf('.')),
)

/**
 * Kinds of these groups name objects only to use them, and often share their application's name.
 */
const MAKES_NOTHING = new Set([
  'autoscaling.k8s.io',
  'cilium.io',
  'externaldns.k8s.io',
  'gateway.envoyproxy.io',
  'gateway.networking.k8s.io',
  'k8s.cni.cncf.io',
  'keda.sh',
  'traefik.containo.us',
  'traefik.io',
])
const MONITORING_KINDS =
  /^(ServiceMonitor|PodMonitor|PrometheusRule|Probe|ScrapeConfig|GrafanaDashboard)$/
/** Custom resources that configure or back up an application, and bring no server of their own. */
const RUNS_NO_SERVER = [
  /(Policy|Monitor|Rule|Dashboard|Folder|Datasource)$/,
  /(Schedule|Backup|Restore|^ReplicationDestination)$/,
  /(Secret|Store|Issuer|Claim|Password)$/,
]
const SERVER_KINDS = /^(Service|Pod|Deployment|StatefulSet|DaemonSet)$/

/** The annotations of Reflector, kubernetes-replicator, kubed and their like. */
const COPIES_ELSEWHERE = /reflect|replicat|kubed|mirror|sync/
/** The kinds with which OpenShift, Capsule and their like make a namespace. */
const MAKES_NAMESPACES = /Namespace|Subnamespace|^Project|^Tenant$|^Profile$/

export const isFluxGroup = (group: string | undefined): boolean =>
  group?.endsWith('.toolkit.fluxcd.io') ?? false

/** The names in a text, as in `--secret-name=NAME` or `namespace/NAME`. */
export const namesInText = (text: string): string[] => text.split(/[^\w.-]+/)

function holdsName(value: Json | undefined, name: string): boolean {
  return scalarsOf(value).some(
    (text) => typeof text === 'string' && text.includes(name) && namesInText(text).includes(name),
  )
}

export const isSecretMaker = (object: KubeObject): boolean => groupKindOf(object) in SECRET_MAKERS

/** The object that a Secret maker is known to make. Any other object stands for itself. */
export function madeBy(object: KubeObject): NamedObject {
  const own = { kind: object.kind, namespace: namespaceOf(object), name: object.metadata.name }
  const nameField = SECRET_MAKERS[groupKindOf(object)]
  if (!nameField) return own
  const kind = textAt(object, 'spec', 'target', 'manifest', 'kind') ?? 'Secret'
  return { ...own, kind, name: textAt(object, ...nameField) ?? own.name }
}

function isCopiedElsewhere(object: KubeObject): boolean {
  const holders = [
    ['metadata'],
    ['spec', 'secretTemplate'],
    ['spec', 'template', 'metadata'],
    ['spec', 'target', 'template', 'metadata'],
  ]
  return holders.some((holder) =>
    Object.keys(mapAt(object, ...holder, 'annotations')).some((key) => COPIES_ELSEWHERE.test(key)),
  )
}

function hasClaimTemplate(set: KubeObject, claim: string): boolean {
  return listAt(set, 'spec', 'volumeClaimTemplates').some((template) =>
    claim.startsWith(`${textAt(template, 'metadata', 'name')}-${set.metadata.name}-`),
  )
}

/** A Job or a kubectl container that is given the name may well create the object. */
function isToldTheName(workload: KubeObject, name: string): boolean {
  const template =
    at(workload, 'spec', 'jobTemplate', 'spec', 'template') ?? at(workload, 'spec', 'template')
  return ['initContainers', 'containers']
    .flatMap((list) => listAt(template ?? workload, 'spec', list))
    .some((container) => {
      const values = listAt(container, 'env').map((variable) => at(variable, 'value') ?? null)
      const words = [...textsAt(container, 'command'), ...textsAt(container, 'args')]
      const isAboutKubernetes =
        workload.kind.endsWith('Job') || words.some((word) => word.includes('kubectl'))
      return isAboutKubernetes && holdsName([...words, ...values], name)
    })
}

function builtInMayMake(object: KubeObject, { kind, name }: NamedObject): boolean {
  if (kind === 'PersistentVolumeClaim')
    return object.kind === 'StatefulSet' && hasClaimTemplate(object, name)
  if (kind !== 'Secret' && kind !== 'ConfigMap' && kind !== 'ServiceAccount') return false
  if (isWorkload(object)) return isToldTheName(object, name)
  if (object.kind === 'Role')
    return listAt(object, 'rules').some(
      (rule) =>
        textsAt(rule, 'resourceNames').includes(name) &&
        textsAt(rule, 'verbs').some((verb) => /^(\*|create|update|patch)$/.test(verb)),
    )
  if (object.kind === 'ConfigMap')
    return scalarsOf(object.data).some(
      (script) => String(script).includes('kubectl') && holdsName(script, name),
    )
  // OpenShift issues a certificate for a Service whose annotation names a Secret.
  return (
    object.kind === 'Service' &&
    holdsName(at(object, 'metadata', 'annotations'), name) &&
    name !== object.metadata.name
  )
}

/** cert-manager issues the certificates that an Ingress or Gateway names, if an annotation asks. */
function asksForCertificate(object: KubeObject, name: string): boolean {
  const annotations = Object.keys(mapAt(object, 'metadata', 'annotations'))
  return (
    annotations.some((key) => /^cert-manager\.io\/|^kubernetes\.io\/tls-acme$/.test(key)) &&
    holdsName([at(object, 'spec', 'tls') ?? null, at(object, 'spec', 'listeners') ?? null], name)
  )
}

export function makesNamespace(object: KubeObject, name: string): boolean {
  if (isNamespace(object)) return object.metadata.name === name
  if (namespaceCreatedBy(object) === name) return true
  return (
    MAKES_NAMESPACES.test(object.kind) &&
    [object.metadata.name, ...scalarsOf(object.spec)].includes(name)
  )
}

/** The Flux Operator makes the root and its source, and source-watcher makes ExternalArtifacts. */
function makesFluxObject(object: KubeObject, { kind, namespace, name }: NamedObject): boolean {
  if (namespaceOf(object) !== namespace) return false
  if (object.kind === 'FluxInstance')
    return name === (textAt(object, 'spec', 'sync', 'name') ?? namespace)
  return (
    object.kind === 'ArtifactGenerator' &&
    kind === 'ExternalArtifact' &&
    listAt(object, 'spec', 'artifacts').length > 0
  )
}

function isOperatorResource(object: KubeObject): boolean {
  const group = groupOf(object.apiVersion)
  return !(
    isBuiltInGroup(group) ||
    isSecretMaker(object) ||
    MAKES_NOTHING.has(group) ||
    isFluxGroup(group) ||
    group.endsWith('.istio.io') ||
    MONITORING_KINDS.test(object.kind) ||
    // VolSync's sources only read a claim and a Secret.
    groupKindOf(object) === 'ReplicationSource.volsync.backube'
  )
}

/** Whether an operator may run pods and Services for a custom resource. */
export function mayRunServers(object: KubeObject): boolean {
  if (groupKindOf(object) === 'Gateway.gateway.networking.k8s.io') return true
  return isOperatorResource(object) && !RUNS_NO_SERVER.some((kinds) => kinds.test(object.kind))
}

const wordsOf = (name: string): string => `-${name.replaceAll('.', '-')}-`

/** Operators name objects after their resource, as in NAME-app, or as its spec says. */
function isNamedBy(resource: KubeObject, name: string): boolean {
  return wordsOf(name).includes(wordsOf(resource.metadata.name)) || holdsName(resource.spec, name)
}

/** Servers are also named after the kind or the product: prometheus-operated, rook-ceph-mgr. */
export function mayNameServer(resource: KubeObject, name: string): boolean {
  // Flux's own servers, such as webhook-receiver, have names that tell nothing.
  if (resource.kind === 'FluxInstance' || isNamedBy(resource, name)) return true
  const [product = ''] = groupOf(resource.apiVersion).split('.')
  return [resource.kind.toLowerCase(), product].some((word) => name.includes(word))
}

/** Whether an object is the wanted one, or a controller may make that from it. True in doubt. */
export function mayMake(object: KubeObject, wanted: NamedObject): boolean {
  if (wanted.kind === 'Namespace') return makesNamespace(object, wanted.name)
  if (isFluxGroup(wanted.group)) return makesFluxObject(object, wanted)
  const made = madeBy(object)
  const isBeside = made.namespace === undefined || made.namespace === wanted.namespace
  if (made.kind === wanted.kind && made.name === wanted.name)
    return isBeside || isCopiedElsewhere(object)
  if (isBeside && wanted.kind === 'Secret' && asksForCertificate(object, wanted.name)) return true
  if (isBuiltInGroup(groupOf(object.apiVersion))) return isBeside && builtInMayMake(object, wanted)

  const isServer = SERVER_KINDS.test(wanted.kind)
  if (!(isServer ? mayRunServers(object) : isOperatorResource(object))) return false
  if (isBeside) return (isServer ? mayNameServer : isNamedBy)(object, wanted.name)
  // A build may stamp a namespace on a cluster-wide resource, and some kinds write elsewhere.
  const reachesOthers = /^Cluster|Policy$|^Bundle$/.test(object.kind) && object.kind !== 'Cluster'
  if (reachesOthers) return made.name === wanted.name || holdsName(object.spec, wanted.name)
  return isNamedBy(object, wanted.name) && holdsName(object.spec, wanted.namespace ?? '')
}

/** Whether the object can make objects whose names it does not spell out. */
export function makesUnspelledNames(object: KubeObject): boolean {
  return (
    isOperatorResource(object) ||
    mayRunServers(object) ||
    listAt(object, 'spec', 'volumeClaimTemplates').length > 0
  )
}

/** Kubernetes, OpenShift or Istio makes these objects without being asked. */
export function isAlwaysThere({ kind, namespace, name }: NamedObject): boolean {
  if (kind === 'ServiceAccount') return name === 'default'
  if (kind === 'Service')
    return ['default/kubernetes', 'kube-system/kube-dns'].includes(`${namespace}/${name}`)
  return (
    kind === 'ConfigMap' &&
    /^(kube-root-ca\.crt|openshift-service-ca\.crt|istio-ca-root-cert)$/.test(name)
  )
}

/** Whether the Secret stays in the cluster when the object that made it is deleted. */
export function outlivesItsMaker(maker: KubeObject): boolean {
  const policy = textAt(maker, 'spec', 'target', 'creationPolicy') ?? 'Owner'
  return maker.kind === 'Certificate' || (maker.kind === 'ExternalSecret' && policy !== 'Owner')
}

/**
 * Whether an object is, or makes, the wanted ConfigMap or Secret in the wrong place: in another
 * namespace, or under a name to which kustomize added a hash.
 */
export function isMisplaced(object: KubeObject, wanted: NamedObject): boolean {
  const { kind, namespace, name } = madeBy(object)
  const isWanted = namespace === wanted.namespace && name === wanted.name
  return kind === wanted.kind && !isWanted && [name, withoutHashSuffix(name)].includes(wanted.name)
}
