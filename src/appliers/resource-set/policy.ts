import { hasLabels, OPERATOR_GROUP, referenceIn } from '../../manifest/flux.ts'
import { at, type Json, listAt, textAt, withValue } from '../../manifest/json.ts'
import type { KubeObject } from '../../manifest/object.ts'
import type { ApplyPolicy } from '../policy.ts'
import { stageOf } from '../stages.ts'
import { operatorAnnotation, ownerLabelsOf } from './objects.ts'

export const resumed = (object: KubeObject): KubeObject =>
  withValue(object, ['metadata', 'annotations', `${OPERATOR_GROUP}/reconcile`], undefined)

/** The operator's only way to suspend a ResourceSet or a provider. */
export function isSuspended(object: KubeObject): boolean {
  return operatorAnnotation(object, 'reconcile')?.toLowerCase() === 'disabled'
}

function hasMarker(object: KubeObject | undefined, name: string, value: string): boolean {
  return ['labels', 'annotations'].some(
    (section) =>
      textAt(object, 'metadata', section, `${OPERATOR_GROUP}/${name}`)?.toLowerCase() === value,
  )
}

/** A `readyExpr` replaces the test, and often asks only whether the object has been seen. */
function waitsUntilReady(dependency: Json): boolean {
  return (
    at(dependency, 'ready') === true && (textAt(dependency, 'readyExpr')?.includes('Ready') ?? true)
  )
}

/** The markers of kustomize-controller mean nothing to the operator, and it always prunes. */
export function resourceSetPolicy(resourceSet: KubeObject): ApplyPolicy {
  const suspended = isSuspended(resourceSet)
  const forcesAll = operatorAnnotation(resourceSet, 'force')?.toLowerCase() === 'enabled'
  const ownerLabels = ownerLabelsOf(resourceSet)
  return {
    suspended,
    destination: undefined,
    dependsOn: listAt(resourceSet, 'spec', 'dependsOn')
      .filter(waitsUntilReady)
      .map((entry) => referenceIn(resourceSet, entry)),
    trigger: 'interval',
    apply: {
      serviceAccount: textAt(resourceSet, 'spec', 'serviceAccountName'),
      ignore: [],
      fieldManager: 'flux-operator',
      absorbs: () => ['kustomize-controller', 'helm', 'kubectl', 'before-first-apply'],
      ownerLabels,
      dropsUnknownFields: true,
      readsSecrets: true,
      forces: (desired, live) =>
        forcesAll || [desired, live].some((each) => hasMarker(each, 'force', 'enabled')),
      whySkipped: () => undefined,
      replacesOwnerLabels: true,
      // The operator gives Roles a stage of their own, before the last.
      stageOf: (object) => stageOf(object) - (object.kind === 'Role' ? 1 : 0),
    },
    prune: {
      hasInventory: true,
      reinstallsOnRefusal: false,
      whyKept({ object }, _, live) {
        if (suspended) return 'suspended'
        if (hasMarker(live ?? object, 'prune', 'disabled')) return 'prune-disabled'
        return live && !hasLabels(live, ownerLabels) ? 'other-owner' : undefined
      },
    },
    advice: {
      missingNamespaceRemedy:
        'Set metadata.namespace in the template: a ResourceSet gives its objects none.',
      immutableRemedy: `Keep the old value, rename the object, or annotate it with ${OPERATOR_GROUP}/force: enabled to recreate it.`,
      howToChangeBoth:
        'Merge in two steps: first add the new provider, label or input beside the old one, then switch over and remove the old one.',
      howToKeep: `annotate it with ${OPERATOR_GROUP}/prune: disabled`,
    },
  }
}
