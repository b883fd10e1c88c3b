import { OPERATOR_GROUP, withCommonMetadata } from '../../manifest/flux.ts'
import { at, type Json, type JsonMap, textAt } from '../../manifest/json.ts'
import {
  flattenLists,
  groupOf,
  idOf,
  isKubeObject,
  type KubeObject,
  keyOf,
  missingIdentityField,
  namespaceOf,
  refOf,
  withMetadata,
} from '../../manifest/object.ts'
import { describeSubject, type RenderedTemplate } from './documents.ts'
import { refused } from './faults.ts'
import type { InputOrigin } from './input-sets.ts'
import { isEntry, type Template } from './templates.ts'

export interface Generated {
  object: KubeObject
  template: Template
  inputs: InputOrigin[]
}

export function operatorAnnotation(holder: Json | undefined, name: string): string | undefined {
  const value = at(holder, 'metadata', 'annotations', `${OPERATOR_GROUP}/${name}`)
  return typeof value === 'string' ? value : undefined
}

export function ownerLabelsOf(resourceSet: KubeObject): JsonMap {
  return {
    [`resourceset.${OPERATOR_GROUP}/name`]: resourceSet.metadata.name,
    [`resourceset.${OPERATOR_GROUP}/namespace`]: namespaceOf(resourceSet) ?? '',
  }
}

function objectsIn(rendered: RenderedTemplate): KubeObject[] {
  const { template, documents } = rendered
  const incomplete = (field: string | undefined): Error =>
    refused(
      `${describeSubject(rendered)} yields an object without ${field}`,
      'Add it as a text, or check its spelling.',
      {
        pointer: template.pointer,
      },
    )
  if (isEntry(template)) {
    const [document = null] = documents
    if (!isKubeObject(document)) throw incomplete(missingIdentityField(document))
    return [document]
  }
  const all = flattenLists(documents)
  if (all.some((document) => !textAt(document, 'kind'))) throw incomplete('kind')
  // The operator drops the rest without a word.
  return all
    .filter(isKubeObject)
    .filter(({ apiVersion }) => groupOf(apiVersion) !== 'kustomize.config.k8s.io')
}

/**
 * The objects that the operator keeps, with its labels: the first of each name, unless that is
 * disabled.
 */
export function selectObjects(resourceSet: KubeObject, all: RenderedTemplate[]): Generated[] {
  const selected = new Map<string, Generated>()
  for (const rendered of all) {
    const { template, set } = rendered
    // Without an input set, the entries of `resources` are applied as they come.
    const isUnfiltered = !set && isEntry(template)
    for (const object of objectsIn(rendered)) {
      if (!isUnfiltered && operatorAnnotation(object, 'reconcile') === 'disabled') continue
      const ref = refOf(object)
      const earlier = selected.get(keyOf(ref))
      if (earlier && earlier.template.step !== template.step)
        throw refused(`Two steps yield ${idOf(ref)}`, 'Keep it in one.', {
          pointer: template.pointer,
        })
      if (earlier && !isUnfiltered) continue
      const labelled = withCommonMetadata(
        withMetadata(object, 'labels', ownerLabelsOf(resourceSet)),
        resourceSet,
      )
      selected.set(keyOf(ref), { object: labelled, template, inputs: set?.origins ?? [] })
    }
  }
  return [...selected.values()]
}
