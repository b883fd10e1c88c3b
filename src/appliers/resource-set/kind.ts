import { type Located, toSource } from '../../kustomize/locate-object.ts'
import { uniqueBy } from '../../lib/collections.ts'
import { sha256 } from '../../lib/hash.ts'
import { isResourceSet, type Reference } from '../../manifest/flux.ts'
import { at, isEqual, type Json, listAt, toJsonText } from '../../manifest/json.ts'
import { idOf, type KubeObject, namespaceOf, refOf } from '../../manifest/object.ts'
import type { Finding } from '../../plan/finding.ts'
import {
  type ApplierInputs,
  type ApplierKind,
  failedRendering,
  type Mix,
  NEW_SPEC_ON_OLD_FILES,
  type Query,
  type Rendering,
  type Scope,
} from '../kind.ts'
import { DATA_ANNOTATIONS } from './copies.ts'
import { type Collected, collectInputs, expand, type SetRevision } from './expand.ts'
import type { PositionedFinding } from './faults.ts'
import { findingsOf } from './findings.ts'
import { locateCause, locatePosition } from './lines.ts'
import { resourceSetPolicy, resumed } from './policy.ts'
import { PROVIDER, readsArtifacts, readsTags } from './providers.ts'

export interface ResourceSetInputs extends ApplierInputs, SetRevision {
  scope: Scope<ResourceSetInputs>
  /** The spec and the input sets, which spell whatever the ResourceSet yields. */
  text: string
}

const APPLIER_KINDS = ['Kustomization', 'HelmRelease', 'ResourceSet', 'FluxInstance']

const textOf = (object: KubeObject, { sets }: Collected): string =>
  toJsonText([object.spec ?? null, sets.map(({ values }) => values)])

/** A reference can be put together by a template, so only rendering finds them all. */
async function dataReferences(
  object: KubeObject,
  collected: Collected,
  scope: Scope,
): Promise<Reference[]> {
  const { references, unknown, failure } = await expand(object, collected, scope)
  if (unknown.length === 0 && !failure) return uniqueBy(references, idOf)
  // What was not rendered may copy any object that it mentions.
  const text = textOf(object, collected)
  const mentioned = [...scope.list('ConfigMap'), ...scope.list('Secret')]
    .filter(({ metadata }) => text.includes(`/${metadata.name}`))
    .map((each) => ({
      kind: each.kind,
      namespace: namespaceOf(each) ?? '',
      name: each.metadata.name,
    }))
  return uniqueBy([...references, ...mentioned], idOf)
}

function contentOf(found: KubeObject | 'removed' | undefined): Json {
  if (typeof found !== 'object') return found ?? null
  return ['spec', 'data', 'binaryData', 'type'].map((field) => found[field] ?? null)
}

async function inputs(
  object: KubeObject,
  scope: Scope<ResourceSetInputs>,
): Promise<ResourceSetInputs> {
  const local = await collectInputs(object, scope, false)
  const takesData = DATA_ANNOTATIONS.some((name) => textOf(object, local).includes(name))
  const collected = takesData ? await collectInputs(object, scope, true) : local
  const data = takesData ? await dataReferences(object, collected, scope) : []
  const providers = collected.providers.map(({ reference }) => reference)
  const read = new Map(
    [...providers, ...data].map((reference) => [
      idOf(reference),
      contentOf(scope.findData(reference)),
    ]),
  )
  const selects = listAt(object, 'spec', 'inputsFrom').some(
    (entry) => at(entry, 'selector') !== undefined,
  )
  const missing: Query[] = [
    ...[...providers, ...data].filter((reference) => !scope.findData(reference)),
    ...(selects ? [{ kind: PROVIDER, namespace: namespaceOf(object) }] : []),
    ...(collected.providers.some(readsArtifacts)
      ? [{ kind: 'ArtifactGenerator' }, { kind: 'ExternalArtifact' }]
      : []),
  ]
  const text = textOf(object, collected)
  const reasonsUnknown = [...collected.unknown, collected.failure].map(
    (each) => each?.finding.message ?? null,
  )
  return {
    key: sha256(toJsonText([idOf(refOf(object)), text, [...read], reasonsUnknown])),
    files: [],
    missing,
    liveReferences: [
      ...providers,
      ...data.filter((each) => each.kind === 'ConfigMap' && !scope.findData(each)),
    ],
    failures: [],
    isLocal: !collected.providers.some(readsTags),
    object,
    scope,
    collected,
    text,
    read,
  }
}

function reasons(base: ResourceSetInputs, head: ResourceSetInputs): string[] {
  if (base.key === head.key || !isEqual(base.object.spec, head.object.spec)) return []
  const ids = new Set([...base.read.keys(), ...head.read.keys()])
  const changed = [...ids].filter((id) => !isEqual(base.read.get(id), head.read.get(id)))
  return changed.length > 0 ? changed.map((id) => `${id} changed`) : ['its inputs changed']
}

/**
 * The ResourceSet and its providers are applied one by one, and a provider exports its new inputs
 * only once it has run. Their exports stand for the files of a mix.
 */
function mixes(base: ResourceSetInputs, head: ResourceSetInputs | undefined): Mix[] {
  const providersOf = ({ collected }: ResourceSetInputs): Json =>
    collected.providers.map(({ object }) => object ?? null)
  if (!head || isEqual(providersOf(base), providersOf(head))) return []
  if (isEqual(base.object.spec, head.object.spec)) return [NEW_SPEC_ON_OLD_FILES]
  return [
    NEW_SPEC_ON_OLD_FILES,
    { spec: 'head', data: 'base', files: 'base' },
    { spec: 'base', data: 'head', files: 'head' },
  ]
}

async function render(own: ResourceSetInputs, fetch: boolean): Promise<Rendering> {
  const { object, scope } = own
  const expansion = await expand(
    object,
    fetch ? await collectInputs(object, scope, true) : own.collected,
    scope,
  )
  const placed = ({ finding, position }: PositionedFinding): Finding => ({
    ...finding,
    source: toSource(locatePosition(scope.locate(object), position)),
  })
  if (expansion.failure) return failedRendering(own.key, [placed(expansion.failure)])
  return {
    key: sha256(toJsonText([own.key, expansion.objects.map((each) => each.object)])),
    objects: expansion.objects.map((completed) => ({
      object: completed.object,
      refusal: completed.refusal,
      hasUnknownData: completed.hasUnknownData,
      locate: (): Located | undefined => locateCause(completed, own, scope.counterpart),
    })),
    failures: [],
    findings: (await findingsOf(own, scope.counterpart, expansion)).map(placed),
    unread: expansion.unknown.map(placed),
  }
}

export const RESOURCE_SET: ApplierKind<ResourceSetInputs> = {
  placeField: undefined,
  addsNoSecrets: true,
  matches: isResourceSet,
  policy: resourceSetPolicy,
  resumed,
  inputs,
  reasons,
  mixes,
  outlook: ({ text }) => ({
    cost: 'local',
    mayYield: ({ kind }) => text.includes(kind),
    mayNest: () => APPLIER_KINDS.some((kind) => text.includes(kind)),
    mayRead: () => false,
    blindSpot(rendering, name) {
      const isIncomplete = !rendering || rendering.unread.length + rendering.failures.length > 0
      return isIncomplete && text.includes('Kustomization')
        ? `not all that the ResourceSet ${name} yields is known`
        : undefined
    },
  }),
  render,
  describe: () => ({ path: '' }),
}
