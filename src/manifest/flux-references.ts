import { isHelmRelease, isKustomization, type Reference, referenceIn } from './flux.ts'
import { at, listAt, textAt } from './json.ts'
import { type KubeObject, namespaceOf } from './object.ts'
import { type ObjectReference, referencesOf } from './references.ts'

/** Whether Flux does not reconcile the holder at all without the named object. */
export const isPrerequisite = ({ role }: ObjectReference): boolean =>
  /^(dependsOn|sourceRef|chartRef|substituteFrom|valuesFrom|decryption)$/.test(role)

/** The objects without which a Kustomization or HelmRelease is not reconciled. */
export const fluxReferencesOf = (object: KubeObject): ObjectReference[] =>
  referencesOf(object).filter(isPrerequisite)

/** The applied objects that must be healthy before an object is ready. */
export function awaitedForHealth(object: KubeObject): Reference[] | 'all' {
  if (!isKustomization(object)) return []
  if (at(object, 'spec', 'wait') === true) return 'all'
  return listAt(object, 'spec', 'healthChecks').map((entry) => referenceIn(object, entry))
}

/** The namespace that Helm creates when it installs a release. */
export function namespaceCreatedBy(object: KubeObject): string | undefined {
  if (!isHelmRelease(object) || at(object, 'spec', 'install', 'createNamespace') !== true)
    return undefined
  return textAt(object, 'spec', 'targetNamespace') ?? namespaceOf(object)
}
