import { groupOf } from '../manifest/object.ts'
import { changesSecret, ownFields } from './bumps.ts'
import { kindOf, nameOf } from './ids.ts'
import type { Change, FieldChange } from './plan.ts'

/** A version that a custom resource asks an operator for. Such a change is never routine. */
export interface Upgrade {
  change: Change
  /** `Kubernetes`, `Talos`, or else the object's kind and name. */
  name: string
  from: string
  to: string
}

const VERSION_FIELD = /^spec\.(.*\.)?(version|(?!api)\w+Version)$/
const VERSION = /^v?\d+\.\d/
// Kubernetes' own groups have no such field, and plan/bumps.ts knows the versions in Flux's.
const OTHER_GROUPS = /^([a-z]*|[a-z.]+\.k8s\.io|[a-z]+\.toolkit\.fluxcd\.io)$/
// The control planes and machines of Cluster API, whose `version` is that of Kubernetes.
const CLUSTER_API = /(^|\.)cluster\.x-k8s\.io$/
const KUBERNETES_WORDS = /kubernetes|kubelet|k8s|k3s|k0s|rke2/i

function platformOf(change: Change, { path, after }: FieldChange): string | undefined {
  // A Plan of the system-upgrade-controller tells what it upgrades only in its name or version.
  const isPlan = groupOf(change.apiVersion) === 'upgrade.cattle.io'
  const words = isPlan ? `${nameOf(change.id)} ${after}` : path
  if (KUBERNETES_WORDS.test(words)) return 'Kubernetes'
  if (/talos/i.test(words)) return 'Talos'
  return CLUSTER_API.test(groupOf(change.apiVersion)) &&
    /Cluster|ControlPlane|Machine/.test(kindOf(change.id))
    ? 'Kubernetes'
    : undefined
}

export function upgradesIn(changes: readonly Change[]): Upgrade[] {
  const custom = changes.filter((change) => !OTHER_GROUPS.test(groupOf(change.apiVersion)))
  return custom.flatMap((change) =>
    ownFields(change).flatMap((field): Upgrade[] => {
      const { path, before: from, after: to } = field
      if (typeof from !== 'string' || typeof to !== 'string' || changesSecret(field)) return []
      if (!VERSION_FIELD.test(path) || !VERSION.test(from) || !VERSION.test(to)) return []
      const platform = platformOf(change, field)
      // Any other version in what a chart renders follows from the chart's or an image's.
      if (!platform && change.release) return []
      return [{ change, name: platform ?? `${kindOf(change.id)} ${nameOf(change.id)}`, from, to }]
    }),
  )
}
