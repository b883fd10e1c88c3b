import type { Features, HelmFeatures } from '../../kustomize/controller-settings.ts'
import { destinationOf, isSuspended, ownerLabels, referenceIn } from '../../manifest/flux.ts'
import { at, type Json, listAt, textAt } from '../../manifest/json.ts'
import type { KubeObject } from '../../manifest/object.ts'
import { ROLLS_PODS } from '../../manifest/workloads.ts'
import type { UntouchedReason } from '../../plan/codes.ts'
import type { AppliedObject } from '../applied-object.ts'
import type { ApplyPolicy, Occasion } from '../policy.ts'
import { releaseNamespace } from './inputs.ts'

export interface ReleaseObject extends AppliedObject {
  /** For a definition from `crds/`: what the action may do to it. */
  crdRule?: 'skip' | 'create' | 'apply' | undefined
  /** The upgrade overwrites its `helm.sh/resource-policy: keep` before it looks at that. */
  losesKeep?: boolean
}

const VERSION_LABELS = new Set(['helm.sh/chart', 'chart', 'app.kubernetes.io/version'])

/**
 * A chart-version label is noise only where it has no effect, or where the plan tells of the
 * restart that it causes. In a selector, a claim template or a Job's pod template it is a change
 * like any other.
 */
export function isVersionLabel(path: readonly unknown[], object: KubeObject): boolean {
  if (
    path.at(-3) !== 'metadata' ||
    path.at(-2) !== 'labels' ||
    !VERSION_LABELS.has(String(path.at(-1)))
  )
    return false
  const holder = path.slice(0, -3).join('.')
  if (holder === 'spec.template')
    return ROLLS_PODS.test(object.kind) || hookOf(object) !== undefined
  return (
    holder === '' ||
    (object.kind === 'CronJob' && /^spec\.jobTemplate(\.spec\.template)?$/.test(holder))
  )
}

export const hookOf = (object: Json): string | undefined =>
  textAt(object, 'metadata', 'annotations', 'helm.sh/hook')

const resourcePolicyOf = (object: KubeObject): Json | undefined =>
  at(object, 'metadata', 'annotations', 'helm.sh/resource-policy')

export const isKeptByUpgrade = (object: KubeObject): boolean => resourcePolicyOf(object) === 'keep'

/**
 * An upgrade spares exactly `keep` on the live object; an uninstall spares any value in its
 * manifest.
 */
function whyKept(
  { object, hook, crdRule, losesKeep }: ReleaseObject,
  occasion: Occasion,
  live: KubeObject | undefined,
): UntouchedReason | undefined {
  if (crdRule) return 'helm-crd-policy'
  if (hook) return 'helm-hook'
  const isKept =
    occasion === 'removed'
      ? !losesKeep && isKeptByUpgrade(live ?? object)
      : resourcePolicyOf(object) !== undefined
  return isKept ? 'helm-keep' : undefined
}

function whySkipped(
  { crdRule }: ReleaseObject,
  existing: KubeObject | undefined,
): UntouchedReason | undefined {
  return crdRule === 'skip' || (crdRule === 'create' && existing) ? 'helm-crd-policy' : undefined
}

/** An upgrade is only remediated if a retry is left, or the last failure is remediated too. */
function remediatesByUninstall(release: KubeObject, { retriesByDefault }: HelmFeatures): boolean {
  const remediation = at(release, 'spec', 'upgrade', 'remediation')
  const remediates =
    Boolean(at(remediation, 'retries')) || at(remediation, 'remediateLastFailure') === true
  // See Upgrade.GetRetry in helm-controller's api/v2/helmrelease_types.go.
  const strategy = textAt(release, 'spec', 'upgrade', 'strategy', 'name')
  const retriesInstead = strategy ? strategy === 'RetryOnFailure' : retriesByDefault
  return textAt(remediation, 'strategy') === 'uninstall' && remediates && !retriesInstead
}

export function releasePolicy(release: KubeObject, settings: Features): ApplyPolicy {
  return {
    suspended: isSuspended(release),
    destination: destinationOf(release),
    dependsOn: listAt(release, 'spec', 'dependsOn').map((entry) => ({
      ...referenceIn(release, entry),
      kind: release.kind,
    })),
    trigger: 'change',
    apply: {
      serviceAccount:
        textAt(release, 'spec', 'serviceAccountName') ?? settings.helm.defaultServiceAccount,
      ignore: [],
      fieldManager: 'helm-controller',
      absorbs: () => [],
      ownerLabels: ownerLabels(release),
      dropsUnknownFields: false,
      readsSecrets: true,
      createsNamespace:
        at(release, 'spec', 'install', 'createNamespace') === true
          ? releaseNamespace(release)
          : undefined,
      forces: () => false,
      whySkipped,
      isNoise: ({ path }, object) => isVersionLabel(path, object),
      replacesOwnerLabels: false,
      installNamespace: releaseNamespace(release),
    },
    prune: {
      hasInventory: false,
      reinstallsOnRefusal: remediatesByUninstall(release, settings.helm),
      whyKept: (...question) => (isSuspended(release) ? 'suspended' : whyKept(...question)),
    },
    advice: {
      missingNamespaceRemedy: undefined,
      immutableRemedy:
        'Helm never recreates an object, whatever force says. Keep the old value, or delete the object by hand just before the merge so that Helm creates it anew. That loses any data in it, though a StatefulSet deleted with --cascade=orphan keeps its pods and claims.',
      howToChangeBoth:
        'Merge in two steps: first give the values in both spellings, the old and the new, then change the chart.',
      howToKeep: 'have the chart annotate it with helm.sh/resource-policy: keep',
    },
  }
}
