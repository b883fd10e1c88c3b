import type { Features } from '../../kustomize/controller-settings.ts'
import {
  decrypts,
  destinationOf,
  hasLabels,
  hasPolicy,
  KUSTOMIZE_GROUP,
  ownerLabels,
  referenceIn,
  variableRefsOf,
} from '../../manifest/flux.ts'
import type { KubeObject } from '../../manifest/object.ts'
import type { UntouchedReason } from '../../plan/codes.ts'
import { warning } from '../../plan/finding.ts'
import type { ApplyPolicy, Occasion } from '../kind.ts'
import { specOf } from './spec.ts'

// The rules are those of kustomize-controller's internal/controller/kustomization_controller.go.

const PRUNE_DISABLED = `${KUSTOMIZE_GROUP}/prune: disabled`

const MARKER_NOT_APPLIED = warning(
  'marker-not-applied',
  'Its marker in Git stops Flux from updating it, so the live object may never have got that marker, and only the live one protects.',
  { remedy: `To keep it, annotate it in the cluster with ${PRUNE_DISABLED} first.` },
)

/** The marker that makes Flux neither create nor update an object, if it has one. */
function skipMarker(object: KubeObject | undefined): UntouchedReason | undefined {
  if (hasPolicy(object, 'reconcile', 'disabled')) return 'reconcile-disabled'
  return hasPolicy(object, 'ssa', 'ignore') ? 'ssa-ignore' : undefined
}

const isCreatedOnce = (object: KubeObject): boolean => hasPolicy(object, 'ssa', 'IfNotPresent')

function protectingMarker(object: KubeObject): UntouchedReason | undefined {
  return hasPolicy(object, 'prune', 'disabled') ? 'prune-disabled' : skipMarker(object)
}

/** Only the live marker protects. One that stops the apply, or stands beside such a one, may never have got there. */
function protectingMarkerByGit(object: KubeObject): UntouchedReason | undefined {
  return skipMarker(object) || isCreatedOnce(object) ? undefined : protectingMarker(object)
}

function whyAllKept(kustomization: KubeObject, occasion: Occasion): UntouchedReason | undefined {
  const { suspend, prune, deletionPolicy = 'MirrorPrune' } = specOf(kustomization)
  if (suspend) return 'suspended'
  if (occasion === 'removed') return prune ? undefined : 'prune-off'
  const deletes = deletionPolicy === 'MirrorPrune' ? prune : deletionPolicy !== 'Orphan'
  return deletes ? undefined : 'orphaned'
}

/** What holds for any manifests that are applied server-side and pruned, by Flux or by another tool. */
export const PLAIN_POLICY: ApplyPolicy = {
  suspended: false,
  destination: undefined,
  serviceAccount: undefined,
  dependsOn: [],
  ignore: [],
  // Under any other name a dry-run would not show the fields that Flux removes.
  fieldManager: 'kustomize-controller',
  absorbs: (desired, live) =>
    [desired, live].some((each) => hasPolicy(each, 'ssa', 'Merge')) ? [] : ['kubectl'],
  ownerLabels: {},
  correctsDrift: true,
  hasInventory: false,
  dropsUnknownFields: true,
  readsSecrets: true,
  reinstallsOnRefusal: false,
  missingNamespaceRemedy: undefined,
  immutableRemedy: `Keep the old value, rename the object, or annotate it with ${KUSTOMIZE_GROUP}/force: enabled to recreate it.`,
  forces: (desired, live) => [desired, live].some((each) => hasPolicy(each, 'force', 'enabled')),
  whySkipped({ object }, existing, isLive) {
    const marker = skipMarker(object) ?? (isLive ? skipMarker(existing) : undefined)
    return marker ?? (existing && isCreatedOnce(object) ? 'if-not-present' : undefined)
  },
  whyKept: ({ object }, _, live) => (live ? protectingMarker(live) : protectingMarkerByGit(object)),
  whyNotKept: ({ object }) =>
    protectingMarker(object) && !protectingMarkerByGit(object) ? MARKER_NOT_APPLIED : undefined,
  howToChangeBoth:
    'Merge in two steps: first only set spec.suspend: true on it, then make this change and resume it in one commit.',
  howToKeep: `annotate it with ${PRUNE_DISABLED}`,
}

export function kustomizationPolicy(kustomization: KubeObject, settings: Features): ApplyPolicy {
  const spec = specOf(kustomization)
  const labels = ownerLabels(kustomization)
  return {
    ...PLAIN_POLICY,
    suspended: spec.suspend,
    destination: destinationOf(kustomization),
    serviceAccount: spec.serviceAccountName ?? settings.defaultServiceAccount,
    dependsOn: spec.dependsOn.map((entry) => ({
      ...referenceIn(kustomization, entry),
      kind: kustomization.kind,
    })),
    ignore: settings.hasFlux29Fields ? spec.ignore : [],
    ownerLabels: labels,
    hasInventory: true,
    readsSecrets:
      decrypts(kustomization) ||
      variableRefsOf(kustomization).some(({ kind }) => kind === 'Secret'),
    missingNamespaceRemedy: 'Set metadata.namespace, or spec.targetNamespace on the Kustomization.',
    forces: (desired, live) => spec.force || PLAIN_POLICY.forces(desired, live),
    whyKept: (applied, occasion, live) =>
      whyAllKept(kustomization, occasion) ??
      PLAIN_POLICY.whyKept(applied, occasion, live) ??
      (live && !hasLabels(live, labels) ? 'other-owner' : undefined),
  }
}
