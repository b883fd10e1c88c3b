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
import type { ApplyPolicy, Occasion } from '../policy.ts'
import { stageOf } from '../stages.ts'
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

/**
 * Only a marker on the live object protects. If the manifest also stops Flux from updating the
 * object, the marker in Git may never have reached the cluster.
 */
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

/**
 * What holds for any manifests that are applied server-side and pruned, by Flux or by another tool.
 */
export const PLAIN_POLICY: ApplyPolicy = {
  suspended: false,
  destination: undefined,
  dependsOn: [],
  trigger: 'interval',
  apply: {
    serviceAccount: undefined,
    ignore: [],
    // Under any other name a dry-run would not show the fields that Flux removes.
    fieldManager: 'kustomize-controller',
    absorbs: (desired, live) =>
      [desired, live].some((each) => hasPolicy(each, 'ssa', 'Merge')) ? [] : ['kubectl'],
    ownerLabels: {},
    dropsUnknownFields: true,
    readsSecrets: true,
    forces: (desired, live) => [desired, live].some((each) => hasPolicy(each, 'force', 'enabled')),
    whySkipped({ object }, existing, isLive) {
      const marker = skipMarker(object) ?? (isLive ? skipMarker(existing) : undefined)
      return marker ?? (existing && isCreatedOnce(object) ? 'if-not-present' : undefined)
    },
    replacesOwnerLabels: true,
    stageOf,
  },
  prune: {
    hasInventory: false,
    reinstallsOnRefusal: false,
    whyKept: ({ object }, _, live) =>
      live ? protectingMarker(live) : protectingMarkerByGit(object),
    whyNotKept: ({ object }) =>
      protectingMarker(object) && !protectingMarkerByGit(object) ? MARKER_NOT_APPLIED : undefined,
  },
  advice: {
    missingNamespaceRemedy: undefined,
    immutableRemedy: `Keep the old value, rename the object, or annotate it with ${KUSTOMIZE_GROUP}/force: enabled to recreate it.`,
    howToChangeBoth:
      'Merge in two steps: first only set spec.suspend: true on it, then make this change and resume it in one commit.',
    howToKeep: `annotate it with ${PRUNE_DISABLED}`,
  },
}

export function kustomizationPolicy(kustomization: KubeObject, settings: Features): ApplyPolicy {
  const spec = specOf(kustomization)
  const labels = ownerLabels(kustomization)
  return {
    ...PLAIN_POLICY,
    suspended: spec.suspend,
    destination: destinationOf(kustomization),
    dependsOn: spec.dependsOn.map((entry) => ({
      ...referenceIn(kustomization, entry),
      kind: kustomization.kind,
    })),
    apply: {
      ...PLAIN_POLICY.apply,
      serviceAccount: spec.serviceAccountName ?? settings.defaultServiceAccount,
      ignore: settings.hasFlux29Fields ? spec.ignore : [],
      ownerLabels: labels,
      absorbs(desired, live) {
        const managers = PLAIN_POLICY.apply.absorbs(desired, live)
        return managers.length > 0 ? [...managers, ...settings.overriddenManagers] : []
      },
      stageOf: (object) => stageOf(object, settings.customStageKinds),
      readsSecrets:
        decrypts(kustomization) ||
        variableRefsOf(kustomization).some(({ kind }) => kind === 'Secret'),
      forces: (desired, live) => spec.force || PLAIN_POLICY.apply.forces(desired, live),
    },
    prune: {
      ...PLAIN_POLICY.prune,
      hasInventory: true,
      whyKept: (applied, occasion, live) =>
        whyAllKept(kustomization, occasion) ??
        PLAIN_POLICY.prune.whyKept(applied, occasion, live) ??
        (live && !hasLabels(live, labels) ? 'other-owner' : undefined),
    },
    advice: {
      ...PLAIN_POLICY.advice,
      missingNamespaceRemedy:
        'Set metadata.namespace, or spec.targetNamespace on the Kustomization.',
    },
  }
}
