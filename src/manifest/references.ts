/** The table of references: which field of which kind names which other object. */
import { cached } from '../lib/memo.ts'
import { decrypts, destinationOf, HELM_GROUP, KUSTOMIZE_GROUP, SOURCE_GROUP } from './flux.ts'
import { at, type Json, type Pointer, textAt } from './json.ts'
import { groupKindOf, isKnownClusterScoped } from './kinds.ts'
import { groupOf, type KubeObject, namespaceOf, type ObjectRef } from './object.ts'
import { pointersMatching } from './pointer-pattern.ts'
import { isClaimUsed, isMounted, podSpecOf } from './workloads.ts'

export const GATEWAY_GROUP = 'gateway.networking.k8s.io'
export const IMAGE_GROUP = 'image.toolkit.fluxcd.io'

/** What the named object is for. The references of Flux's own kinds are called by their field. */
export type ReferenceRole =
  | 'pod'
  | 'backend'
  | 'parent'
  | 'certificate'
  | 'dependsOn'
  | 'sourceRef'
  | 'chartRef'
  | 'substituteFrom'
  | 'valuesFrom'
  | 'decryption'
  | 'healthChecks'
  | 'imageRepositoryRef'

export type PartType = 'key' | 'port' | 'listener' | 'listener port'

/** Something that the named object must offer, such as a key of a Secret. */
export interface NamedPart {
  type: PartType
  value: string
  path: Pointer
}

export interface ObjectReference {
  role: ReferenceRole
  apiVersion: string
  ref: ObjectRef
  /** Where the name stands. */
  path: Pointer
  parts: NamedPart[]
}

interface ReferenceRow {
  role: ReferenceRole
  /** `Kind.group` of each kind that holds the reference, or `pods` for any kind of workload. */
  from: readonly string[] | 'pods'
  /** The entries that hold a name, as a pointer pattern from the spec or from the pod's spec. */
  at: string
  /** The field of an entry that holds the name. */
  name?: string
  /** `Kind.group`. Without a kind the entry gives it, and with `*` the API version too. */
  to: string
  /** An entry may name another namespace than its holder's. */
  crosses?: boolean
  /** Where an entry names parts of the object, as pointer patterns from the entry. */
  parts?: Partial<Record<PartType, string>>
  when?(holder: KubeObject, entry: Pointer): boolean
}

const ROUTES = ['HTTP', 'GRPC', 'TLS', 'TCP', 'UDP'].map((type) => `${type}Route.${GATEWAY_GROUP}`)
const INGRESS = ['Ingress.networking.k8s.io']
const GATEWAY = `Gateway.${GATEWAY_GROUP}`
const KUSTOMIZATION = `Kustomization.${KUSTOMIZE_GROUP}`
const RELEASE = `HelmRelease.${HELM_GROUP}`
const CONTAINER = 'initContainers|containers.*'

const hasNoAccountName = (holder: KubeObject, pod: Pointer): boolean =>
  !textAt(holder, ...pod, 'serviceAccountName')

/** The AWS Load Balancer Controller takes such a backend from an annotation. */
const isRealService = (holder: KubeObject, entry: Pointer): boolean =>
  at(holder, ...entry, 'port', 'name') !== 'use-annotation'

const getsTraffic = (holder: KubeObject, entry: Pointer): boolean =>
  at(holder, ...entry, 'weight') !== 0

/** `wait` replaces the list (kustomize-controller's kustomization_controller.go, checkHealth). */
function isCheckedInNamespace(holder: KubeObject, entry: Pointer): boolean {
  const [apiVersion = '', kind = '', namespace] = ['apiVersion', 'kind', 'namespace'].map((field) =>
    textAt(holder, ...entry, field),
  )
  const isClusterWide =
    /^Cluster.|Class$/.test(kind) ||
    isKnownClusterScoped({ apiVersion, kind, metadata: { name: '' } })
  const isChecked = at(holder, 'spec', 'wait') !== true && destinationOf(holder) === undefined
  return isChecked && Boolean(namespace) && !isClusterWide
}

const POD = { role: 'pod', from: 'pods' } as const
const KEY = { key: 'key' }
const ITEMS = { key: 'items.*.key' }
const PROJECTED = 'volumes.*.projected.sources.*'
const BY_INGRESS = { role: 'backend', from: INGRESS, to: 'Service.', when: isRealService } as const
const BY_ROUTE = { role: 'backend', from: ROUTES, to: 'Service.', crosses: true } as const
const NAME_OR_NUMBER = { port: 'port.name|number' }

// biome-ignore format: one reference to a line
const ROWS: readonly ReferenceRow[] = [
  { ...POD, at: '', name: 'serviceAccountName', to: 'ServiceAccount.' },
  { ...POD, at: '', name: 'serviceAccount', to: 'ServiceAccount.', when: hasNoAccountName },
  { ...POD, at: `${CONTAINER}.envFrom.*.secretRef`, to: 'Secret.' },
  { ...POD, at: `${CONTAINER}.envFrom.*.configMapRef`, to: 'ConfigMap.' },
  { ...POD, at: `${CONTAINER}.env.*.valueFrom.secretKeyRef`, to: 'Secret.', parts: KEY },
  { ...POD, at: `${CONTAINER}.env.*.valueFrom.configMapKeyRef`, to: 'ConfigMap.', parts: KEY },
  { ...POD, at: 'volumes.*.secret', name: 'secretName', to: 'Secret.', parts: ITEMS,
    when: isMounted },
  { ...POD, at: 'volumes.*.configMap', to: 'ConfigMap.', parts: ITEMS, when: isMounted },
  { ...POD, at: `${PROJECTED}.secret`, to: 'Secret.', parts: ITEMS, when: isMounted },
  { ...POD, at: `${PROJECTED}.configMap`, to: 'ConfigMap.', parts: ITEMS, when: isMounted },
  { ...POD, at: 'volumes.*.persistentVolumeClaim', name: 'claimName', to: 'PersistentVolumeClaim.',
    when: isClaimUsed },

  { ...BY_INGRESS, at: 'defaultBackend.service', parts: NAME_OR_NUMBER },
  { ...BY_INGRESS, at: 'rules.*.http.paths.*.backend.service', parts: NAME_OR_NUMBER },
  { ...BY_ROUTE, at: 'rules.*.backendRefs.*', parts: { port: 'port' }, when: getsTraffic },
  { ...BY_ROUTE, at: 'rules.*.filters.*.requestMirror.backendRef', parts: { port: 'port' } },
  { role: 'parent', from: ROUTES, at: 'parentRefs.*', to: GATEWAY, crosses: true,
    parts: { listener: 'sectionName', 'listener port': 'port' } },
  { role: 'certificate', from: [GATEWAY], at: 'listeners.*.tls.certificateRefs.*', to: 'Secret.',
    crosses: true },

  { role: 'dependsOn', from: [KUSTOMIZATION], at: 'dependsOn.*', to: KUSTOMIZATION, crosses: true },
  { role: 'dependsOn', from: [RELEASE], at: 'dependsOn.*', to: RELEASE, crosses: true },
  { role: 'sourceRef', from: [KUSTOMIZATION], at: 'sourceRef', to: `.${SOURCE_GROUP}`,
    crosses: true },
  { role: 'sourceRef', from: [RELEASE], at: 'chart.spec.sourceRef', to: `.${SOURCE_GROUP}`,
    crosses: true },
  { role: 'chartRef', from: [RELEASE], at: 'chartRef', to: `.${SOURCE_GROUP}`, crosses: true },
  { role: 'substituteFrom', from: [KUSTOMIZATION], at: 'postBuild.substituteFrom.*', to: '.' },
  { role: 'valuesFrom', from: [RELEASE], at: 'valuesFrom.*', to: '.' },
  { role: 'decryption', from: [KUSTOMIZATION], at: 'decryption.secretRef', to: 'Secret.',
    when: decrypts },
  { role: 'healthChecks', from: [KUSTOMIZATION], at: 'healthChecks.*', to: '*', crosses: true,
    when: isCheckedInNamespace },
  { role: 'imageRepositoryRef', from: [`ImagePolicy.${IMAGE_GROUP}`], at: 'imageRepositoryRef',
    to: `ImageRepository.${IMAGE_GROUP}`, crosses: true },
]

/** The `Kind.group` of everything that a row names by a fixed kind. */
export const NAMED_TYPES = new Set(ROWS.map(({ to }) => to))

const VERSIONS: Record<string, string> = { '': 'v1', [HELM_GROUP]: `${HELM_GROUP}/v2` }

/** Undefined for an entry that names a kind of its own where the row fixes the kind. */
function typeNamedBy(entry: Json, to: string): { apiVersion: string; kind: string } | undefined {
  const written = textAt(entry, 'kind')
  // Flux assumes apps/v1 (kustomize-controller's internal/inventory/inventory.go).
  if (to === '*')
    return { apiVersion: textAt(entry, 'apiVersion') || 'apps/v1', kind: written ?? '' }
  const dot = to.indexOf('.')
  const [kind, group] = [to.slice(0, dot) || (written ?? ''), to.slice(dot + 1)]
  const isOther = (written ?? kind) !== kind || (textAt(entry, 'group') ?? group) !== group
  return isOther ? undefined : { apiVersion: VERSIONS[group] ?? `${group}/v1`, kind }
}

function partsOf(holder: KubeObject, entry: Pointer, { parts = {} }: ReferenceRow): NamedPart[] {
  return (Object.entries(parts) as [PartType, string][]).flatMap(([type, pattern]) =>
    pointersMatching(holder, entry, pattern).map((path) => ({
      type,
      value: String(at(holder, ...path)),
      path,
    })),
  )
}

function referenceAt(holder: KubeObject, pointer: Pointer, row: ReferenceRow): ObjectReference[] {
  const entry = at(holder, ...pointer) ?? null
  const field = row.name ?? 'name'
  const name = textAt(entry, field)
  const type = typeNamedBy(entry, row.to)
  if (!name || !type?.kind || at(entry, 'optional') === true) return []
  if (row.when && !row.when(holder, pointer)) return []
  const namespace = (row.crosses && textAt(entry, 'namespace')) || namespaceOf(holder)
  const { apiVersion, kind } = type
  const ref = { group: groupOf(apiVersion), kind, namespace, name }
  const parts = partsOf(holder, pointer, row)
  return [{ role: row.role, apiVersion, ref, path: [...pointer, field], parts }]
}

const references = new WeakMap<KubeObject, ObjectReference[]>()

/** All that an object names, apart from what is marked optional. */
export function referencesOf(holder: KubeObject): ObjectReference[] {
  return cached(references, holder, () => {
    const [type, pod] = [groupKindOf(holder), podSpecOf(holder)]
    return ROWS.flatMap((row) => {
      const start = row.from === 'pods' ? pod : row.from.includes(type) && ['spec']
      const entries = start ? pointersMatching(holder, start, row.at) : []
      return entries.flatMap((entry) => referenceAt(holder, entry, row))
    })
  })
}
