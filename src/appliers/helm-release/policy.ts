import type { Features } from '../../kustomize/controller-settings.ts'
import { destinationOf, isSuspended, ownerLabels, referenceIn } from '../../manifest/flux.ts'
import { at, listAt, textAt } from '../../manifest/json.ts'
import type { KubeObject } from '../../manifest/object.ts'
import type { UntouchedReason } from '../../plan/codes.ts'
import type { AppliedObject, ApplyPolicy } from '../kind.ts'
import { releaseNamespace } from './inputs.ts'

export interface ReleaseObject extends AppliedObject {
  /** For a definition from `crds/`: `Skip`, `Create` or `CreateReplace`. */
  crdPolicy?: string | undefined
}

const VERSION_LABELS = new Set(['helm.sh/chart', 'chart', 'app.kubernetes.io/version'])

export function crdPolicyOf(release: KubeObject, action: 'install' | 'upgrade'): string {
  const skips = action === 'upgrade' || at(release, 'spec', 'install', 'skipCRDs') === true
  return textAt(release, 'spec', action, 'crds') ?? (skips ? 'Skip' : 'Create')
}

function whyKept({ object, hook, crdPolicy }: ReleaseObject): UntouchedReason | undefined {
  if (crdPolicy) return 'helm-crd-policy'
  if (hook) return 'helm-hook'
  return textAt(object, 'metadata', 'annotations', 'helm.sh/resource-policy') === 'keep' ? 'helm-keep' : undefined
}

function whySkipped({ crdPolicy }: ReleaseObject, existing: KubeObject | undefined): UntouchedReason | undefined {
  return crdPolicy === 'Skip' || (crdPolicy === 'Create' && existing) ? 'helm-crd-policy' : undefined
}

/** An upgrade is only remediated if a retry is left, or the last failure is remediated too. */
function remediatesByUninstall(release: KubeObject): boolean {
  const remediation = at(release, 'spec', 'upgrade', 'remediation')
  const remediates = Boolean(at(remediation, 'retries')) || at(remediation, 'remediateLastFailure') === true
  const retriesInstead = textAt(release, 'spec', 'upgrade', 'strategy', 'name') === 'RetryOnFailure'
  return textAt(remediation, 'strategy') === 'uninstall' && remediates && !retriesInstead
}

export function releasePolicy(release: KubeObject, settings: Features): ApplyPolicy {
  return {
    suspended: isSuspended(release),
    destination: destinationOf(release),
    serviceAccount: textAt(release, 'spec', 'serviceAccountName') ?? settings.defaultServiceAccount,
    dependsOn: listAt(release, 'spec', 'dependsOn').map((entry) => ({
      ...referenceIn(release, entry),
      kind: release.kind,
    })),
    ignore: [],
    fieldManager: 'helm-controller',
    absorbs: () => [],
    ownerLabels: ownerLabels(release),
    correctsDrift: false,
    hasInventory: false,
    dropsUnknownFields: false,
    readsSecrets: true,
    reinstallsOnRefusal: remediatesByUninstall(release),
    createsNamespace:
      at(release, 'spec', 'install', 'createNamespace') === true ? releaseNamespace(release) : undefined,
    missingNamespaceRemedy: undefined,
    immutableRemedy:
      'Keep the old value, or delete the object by hand just before the merge so that Helm creates it anew, which loses any data in it.',
    forces: () => false,
    whySkipped,
    whyKept: (applied) => (isSuspended(release) ? 'suspended' : whyKept(applied)),
    howToChangeBoth:
      'Merge in two steps: first give the values in both spellings, the old and the new, then change the chart.',
    howToKeep: 'have the chart annotate it with helm.sh/resource-policy: keep',
    isNoise: ({ path }) => path.at(-2) === 'labels' && VERSION_LABELS.has(String(path.at(-1))),
  }
}
