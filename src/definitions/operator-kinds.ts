import { OPERATOR_GROUP } from '../manifest/flux.ts'
import { at, listAt, textAt, withValue } from '../manifest/json.ts'
import type { KubeObject } from '../manifest/object.ts'

const NOTIFYING_KINDS = ['FluxInstance', 'ResourceSet', 'ResourceSetInputProvider']

/** The list in which each of Flux's kinds names the objects that it is about. */
const REFERENCE_LISTS = new Map([
  ['alerts.notification.toolkit.fluxcd.io', 'eventSources'],
  ['receivers.notification.toolkit.fluxcd.io', 'resources'],
])

function schemalessDefinition(kind: string): KubeObject {
  const plural = `${kind.toLowerCase()}s`
  const schema = {
    openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true },
  }
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.${OPERATOR_GROUP}` },
    spec: {
      group: OPERATOR_GROUP,
      scope: 'Namespaced',
      names: { kind, plural },
      versions: [{ name: 'v1', served: true, storage: true, schema }],
    },
  }
}

function admitOperatorKinds(definition: KubeObject): KubeObject {
  const list = REFERENCE_LISTS.get(textAt(definition, 'metadata', 'name') ?? '')
  if (!list) return definition
  const pointer =
    `schema/openAPIV3Schema/properties/spec/properties/${list}/items/properties/kind/enum`.split(
      '/',
    )
  const versions = listAt(definition, 'spec', 'versions').map((version) =>
    at(version, ...pointer)
      ? withValue(version, pointer, [...listAt(version, ...pointer), ...NOTIFYING_KINDS])
      : version,
  )
  return withValue(definition, ['spec', 'versions'], versions)
}

/**
 * Flux's definitions as the Flux Operator installs them, and definitions of its own kinds that
 * accept any field.
 */
export function withOperatorKinds(fluxDefinitions: readonly KubeObject[]): KubeObject[] {
  return [
    ...fluxDefinitions.map(admitOperatorKinds),
    ...[...NOTIFYING_KINDS, 'FluxReport'].map(schemalessDefinition),
  ]
}
