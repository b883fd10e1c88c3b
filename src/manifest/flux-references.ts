import { type FieldPath, toFieldPath } from './field-path.ts'
import {
  decrypts,
  HELM_GROUP,
  isHelmRelease,
  isKustomization,
  KUSTOMIZE_GROUP,
  referenceIn,
  SOURCE_GROUP,
} from './flux.ts'
import { at, listAt, type Pointer, textAt } from './json.ts'
import { type KubeObject, namespaceOf, type ObjectRef } from './object.ts'

/** An object without which a Kustomization or HelmRelease is not reconciled. */
export interface FluxReference {
  field: 'dependsOn' | 'sourceRef' | 'chartRef' | 'substituteFrom' | 'valuesFrom' | 'decryption'
  apiVersion: string
  ref: ObjectRef
  /** Where the name stands. */
  path: FieldPath
}

const VERSIONS: Record<string, string> = { '': 'v1', [HELM_GROUP]: `${HELM_GROUP}/v2` }

/** What a Kustomization or HelmRelease names, apart from what is marked optional. */
export function fluxReferencesOf(object: KubeObject): FluxReference[] {
  const found: FluxReference[] = []
  const add = (
    field: FluxReference['field'],
    pointer: Pointer,
    group: string,
    impliedKind?: string,
  ): void => {
    const entry = at(object, 'spec', ...pointer)
    const { kind, namespace, name } = referenceIn(object, entry)
    const ref = { group, kind: impliedKind ?? kind, namespace, name }
    if (!ref.kind || !name || at(entry, 'optional') === true) return
    const path = toFieldPath(object, ['spec', ...pointer, 'name'])
    found.push({ field, apiVersion: VERSIONS[group] ?? `${group}/v1`, ref, path })
  }
  const itemsOf = (...list: string[]): Pointer[] =>
    listAt(object, 'spec', ...list).map((_, index) => [...list, index])

  if (isKustomization(object)) {
    for (const item of itemsOf('dependsOn')) add('dependsOn', item, KUSTOMIZE_GROUP, object.kind)
    add('sourceRef', ['sourceRef'], SOURCE_GROUP)
    for (const item of itemsOf('postBuild', 'substituteFrom')) add('substituteFrom', item, '')
    if (decrypts(object)) add('decryption', ['decryption', 'secretRef'], '', 'Secret')
  }
  if (isHelmRelease(object)) {
    for (const item of itemsOf('dependsOn')) add('dependsOn', item, HELM_GROUP, object.kind)
    add('sourceRef', ['chart', 'spec', 'sourceRef'], SOURCE_GROUP)
    add('chartRef', ['chartRef'], SOURCE_GROUP)
    for (const item of itemsOf('valuesFrom')) add('valuesFrom', item, '')
  }
  return found
}

/** The namespace that Helm creates when it installs a release. */
export function namespaceCreatedBy(object: KubeObject): string | undefined {
  if (!isHelmRelease(object) || at(object, 'spec', 'install', 'createNamespace') !== true)
    return undefined
  return textAt(object, 'spec', 'targetNamespace') ?? namespaceOf(object)
}
