import { at, entriesOf, type Json, type JsonMap, listAt, mapAt, textAt, withValue } from './json.ts'
import { groupOf, isKind, type KubeObject, namespaceOf, withMetadata } from './object.ts'

export const KUSTOMIZE_GROUP = 'kustomize.toolkit.fluxcd.io'
export const SOURCE_GROUP = 'source.toolkit.fluxcd.io'
export const HELM_GROUP = 'helm.toolkit.fluxcd.io'
export const OPERATOR_GROUP = 'fluxcd.controlplane.io'

/** How Flux objects point at each other. */
export interface Reference {
  kind: string
  namespace: string
  name: string
}

/** `removed` is for an object that the base builds and the head does not. */
export type FindObject = (reference: Reference) => KubeObject | 'removed' | undefined

export const isKustomization = (object: KubeObject): boolean =>
  isKind(object, KUSTOMIZE_GROUP, 'Kustomization')
export const isHelmRelease = (object: KubeObject): boolean =>
  isKind(object, HELM_GROUP, 'HelmRelease')
export const isResourceSet = (object: KubeObject): boolean =>
  isKind(object, OPERATOR_GROUP, 'ResourceSet')

/** Whether an applier can name this object as a source of files, variables, values or inputs. */
export function isReferable(object: KubeObject): boolean {
  const group = groupOf(object.apiVersion)
  if (group === OPERATOR_GROUP) return object.kind === 'ResourceSetInputProvider'
  return group === ''
    ? object.kind === 'ConfigMap' || object.kind === 'Secret'
    : /^source\.(toolkit|extensions)\.fluxcd\.io$/.test(group)
}

export function qualifiedName(object: KubeObject): string {
  const namespace = namespaceOf(object)
  return namespace ? `${namespace}/${object.metadata.name}` : object.metadata.name
}

/** Reads a reference, whose namespace defaults to its holder's. */
export function referenceIn(holder: KubeObject, value: Json | undefined): Reference {
  return {
    kind: textAt(value, 'kind') ?? '',
    namespace: textAt(value, 'namespace') ?? namespaceOf(holder) ?? '',
    name: textAt(value, 'name') ?? '',
  }
}

export function sourceRefOf(kustomization: KubeObject): Reference {
  return referenceIn(kustomization, at(kustomization, 'spec', 'sourceRef'))
}

export function variableRefsOf(kustomization: KubeObject): (Reference & { optional: boolean })[] {
  return listAt(kustomization, 'spec', 'postBuild', 'substituteFrom').map((entry) => ({
    ...referenceIn(kustomization, entry),
    namespace: namespaceOf(kustomization) ?? '',
    optional: at(entry, 'optional') === true,
  }))
}

export const decrypts = (kustomization: Json): boolean =>
  at(kustomization, 'spec', 'decryption', 'provider') === 'sops'
export const resumed = (object: KubeObject): KubeObject =>
  withValue(object, ['spec', 'suspend'], undefined)
export const isSuspended = (object: Json | undefined): boolean =>
  at(object, 'spec', 'suspend') === true

/**
 * Names the remote cluster that a Kustomization or HelmRelease applies to. Undefined for its own.
 */
export function destinationOf(object: KubeObject): string | undefined {
  const name =
    textAt(object, 'spec', 'kubeConfig', 'secretRef', 'name') ??
    textAt(object, 'spec', 'kubeConfig', 'configMapRef', 'name')
  return name && `${namespaceOf(object)}/${name}`
}

/**
 * The values of a `kustomize.toolkit.fluxcd.io/` setting, which may be a label or an annotation.
 */
export function settingsOf(object: Json | undefined, name: string): string[] {
  return ['labels', 'annotations'].flatMap(
    (section) => textAt(object, 'metadata', section, `${KUSTOMIZE_GROUP}/${name}`) ?? [],
  )
}

export function hasPolicy(object: Json | undefined, name: string, value: string): boolean {
  return settingsOf(object, name).some((setting) => setting.toLowerCase() === value.toLowerCase())
}

export function ownerLabels(owner: KubeObject): JsonMap {
  const group = groupOf(owner.apiVersion)
  return {
    [`${group}/name`]: owner.metadata.name,
    [`${group}/namespace`]: namespaceOf(owner) ?? '',
  }
}

export function hasLabels(object: Json, labels: JsonMap): boolean {
  return entriesOf(labels).every(([key, value]) => at(object, 'metadata', 'labels', key) === value)
}

/** Whether the controller of any applier has put its owner labels on an object. */
export function hasOwnerLabels(object: Json): boolean {
  return [KUSTOMIZE_GROUP, HELM_GROUP, `resourceset.${OPERATOR_GROUP}`].some((group) =>
    textAt(object, 'metadata', 'labels', `${group}/name`),
  )
}

export function withCommonMetadata(object: KubeObject, owner: KubeObject): KubeObject {
  const labelled = withMetadata(object, 'labels', mapAt(owner, 'spec', 'commonMetadata', 'labels'))
  return withMetadata(
    labelled,
    'annotations',
    mapAt(owner, 'spec', 'commonMetadata', 'annotations'),
  )
}
