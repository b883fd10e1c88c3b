import {
  at,
  type Json,
  listAt,
  mapAt,
  type Pointer,
  scalarsOf,
  textAt,
  textsAt,
} from '../manifest/json.ts'
import { groupKindOf, isBuiltInGroup } from '../manifest/kinds.ts'
import { groupOf, type KubeObject, namespaceOf, type ObjectRef } from '../manifest/object.ts'
import { isWorkload } from '../manifest/workloads.ts'

type Named = Omit<ObjectRef, 'group'>

/** Kinds that make exactly one Secret in their own namespace, with the field that may give it another name. */
const SECRET_MAKERS: Record<string, Pointer> = {
  'Certificate.cert-manager.io': ['spec', 'secretName'],
  'ExternalSecret.external-secrets.io': ['spec', 'target', 'name'],
  'OnePasswordItem.onepassword.com': ['metadata', 'name'],
  'SealedSecret.bitnami.com': ['metadata', 'name'],
}

/** Kinds of these groups name Secrets only to read them, and often share the name of their application. */
const MAKES_NOTHING =
  /^(\w+\.toolkit\.fluxcd\.io|gateway\.networking\.k8s\.io|gateway\.envoyproxy\.io|traefik\.(io|containo\.us)|cilium\.io|\w+\.istio\.io|keda\.sh|autoscaling\.k8s\.io|externaldns\.k8s\.io|k8s\.cni\.cncf\.io)$/
const MONITORING_KINDS =
  /^(ServiceMonitor|PodMonitor|PrometheusRule|Probe|ScrapeConfig|GrafanaDashboard)$/

/** The annotations of Reflector, kubernetes-replicator, kubed and their like. */
const COPIES_ELSEWHERE = /reflect|replicat|kubed|mirror|sync/

/** The name as a whole word of a text, as in `--secret-name=NAME` or `namespace/NAME`. */
function mentions(value: Json | undefined, name: string): boolean {
  return scalarsOf(value).some(
    (text) =>
      typeof text === 'string' && text.includes(name) && text.split(/[^\w.-]+/).includes(name),
  )
}

/** The object that this one is, or is known to make. */
export function madeBy(object: KubeObject): Named {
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

/** A Job or an init container that is given the name may well create the object. */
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
      return isAboutKubernetes && mentions([...words, ...values], name)
    })
}

function builtInMayMake(object: KubeObject, { kind, name }: Named): boolean {
  if (kind === 'PersistentVolumeClaim')
    return object.kind === 'StatefulSet' && hasClaimTemplate(object, name)
  if (isWorkload(object)) return isToldTheName(object, name)
  if (object.kind === 'Role')
    return listAt(object, 'rules').some(
      (rule) =>
        textsAt(rule, 'resourceNames').includes(name) &&
        textsAt(rule, 'verbs').some((verb) => /^(\*|create|update|patch)$/.test(verb)),
    )
  if (object.kind === 'ConfigMap')
    return scalarsOf(object.data).some(
      (script) => String(script).includes('kubectl') && mentions(script, name),
    )
  // OpenShift issues a certificate for a Service whose annotation names a Secret.
  return (
    object.kind === 'Service' &&
    mentions(at(object, 'metadata', 'annotations'), name) &&
    name !== object.metadata.name
  )
}

/** cert-manager issues the certificates that an Ingress or Gateway names, if an annotation asks for it. */
function asksForCertificate(object: KubeObject, name: string): boolean {
  const annotations = Object.keys(mapAt(object, 'metadata', 'annotations'))
  return (
    annotations.some((key) => /^cert-manager\.io\/|^kubernetes\.io\/tls-acme$/.test(key)) &&
    mentions([at(object, 'spec', 'tls') ?? null, at(object, 'spec', 'listeners') ?? null], name)
  )
}

/** Whether the object is the wanted one, or a controller may make that from it. True when in doubt. */
export function mayMake(object: KubeObject, wanted: Named): boolean {
  const made = madeBy(object)
  const isBeside = made.namespace === undefined || made.namespace === wanted.namespace
  if (made.kind === wanted.kind && made.name === wanted.name)
    return isBeside || isCopiedElsewhere(object)
  if (isBeside && wanted.kind === 'Secret' && asksForCertificate(object, wanted.name)) return true
  const group = groupOf(object.apiVersion)
  if (isBuiltInGroup(group)) return isBeside && builtInMayMake(object, wanted)
  if (
    groupKindOf(object) in SECRET_MAKERS ||
    MAKES_NOTHING.test(group) ||
    MONITORING_KINDS.test(object.kind)
  )
    return false
  // VolSync's sources only read a claim and a Secret.
  if (groupKindOf(object) === 'ReplicationSource.volsync.backube') return false
  // Operators name what they make after their resource, as in NAME-app or user.NAME.credentials, or as its spec says.
  const wordsOf = (name: string): string => `-${name.replaceAll('.', '-')}-`
  const isNamedAfter = wordsOf(wanted.name).includes(wordsOf(made.name))
  if (isBeside) return isNamedAfter || mentions(object.spec, wanted.name)
  // A build may stamp a namespace on a cluster-wide resource, and some kinds write to other namespaces.
  const reachesOthers = /^Cluster|Policy$|^Bundle$/.test(object.kind) && object.kind !== 'Cluster'
  if (reachesOthers) return made.name === wanted.name || mentions(object.spec, wanted.name)
  return (
    (isNamedAfter || mentions(object.spec, wanted.name)) &&
    mentions(object.spec, wanted.namespace ?? '')
  )
}

/** Kubernetes or OpenShift puts these in every namespace. */
export function isAlwaysThere({ kind, name }: Named): boolean {
  if (kind === 'ServiceAccount') return name === 'default'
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
