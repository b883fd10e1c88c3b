import { expect, it } from 'vitest'
import { fluxDefinitions } from '../../src/definitions/flux.ts'
import { schemaLocation } from '../../src/definitions/schemas.ts'
import { toStructural } from '../../src/definitions/structural.ts'
import { unknownFields } from '../../src/definitions/unknown-fields.ts'
import { definedKind } from '../../src/manifest/kinds.ts'

it("fills in kubeconform's locations", () => {
  const at = (template: string) => schemaLocation(template, 'cert-manager.io/v1', 'ClusterIssuer')
  expect(at('s/{{ .Group }}/{{.ResourceKind}}_{{.ResourceAPIVersion}}.json')).toBe(
    's/cert-manager.io/clusterissuer_v1.json',
  )
  expect(at('s/')).toBe('s/master-standalone-strict/clusterissuer-cert-manager-v1.json')
  expect(() => at('{{.Plural}}.json')).toThrow('{{.Plural}} is not known')
})

it('turns a JSON Schema into a structural one that refuses no more', () => {
  const anything = { 'x-kubernetes-preserve-unknown-fields': true }
  const properties = {
    description: { type: ['string', 'null'], description: 'Text.' },
    port: { oneOf: [{ type: 'string' }, { type: 'integer' }] },
    either: { anyOf: [{ type: 'string' }, { type: 'array' }] },
    values: { type: 'object' },
  }
  expect(toStructural({ type: 'object', additionalProperties: false, properties })).toEqual({
    type: 'object',
    properties: {
      description: { type: 'string', nullable: true },
      port: { 'x-kubernetes-int-or-string': true },
      either: anything,
      values: { type: 'object', ...anything },
    },
  })
})

it("follows a pinned release of Flux in that release's fields", async () => {
  const release = {
    apiVersion: 'helm.toolkit.fluxcd.io/v2',
    kind: 'HelmRelease',
    metadata: { name: 'a' },
    spec: { waitStrategy: {}, valuesFrom: [{ literal: true }] },
  }
  const unknownTo = async (minor: number) => {
    const definition = (await fluxDefinitions(minor)).find((each) =>
      definedKind(each).startsWith('HelmRelease.'),
    )
    return unknownFields(release, definition).map(({ pointer }) => pointer.at(-1))
  }
  expect(await Promise.all([9, 8, 7].map(unknownTo))).toEqual([
    [],
    ['literal'],
    ['waitStrategy', 'literal'],
  ])
})
