import { type Located, toSource } from '../../kustomize/locate-object.ts'
import { uniqueBy } from '../../lib/collections.ts'
import { sha256 } from '../../lib/hash.ts'
import { isResourceSet, type Reference } from '../../manifest/flux.ts'
import { at, isEqual, type Json, listAt, toJsonText } from '../../manifest/json.ts'
import { idOf, type KubeObject, keyOf, namespaceOf, refOf } from '../../manifest/object.ts'
import { type Finding, uncheckedFinding, warning } from '../../plan/finding.ts'
import {
  type ApplierInputs,
  type ApplierKind,
  failedRendering,
  type Rendering,
  type Scope,
  type Wanted,
} from '../kind.ts'
import { DATA_ANNOTATIONS } from './copies.ts'
import { type Collected, collectInputs, type Expansion, expand } from './expand.ts'
import type { PositionedFinding } from './faults.ts'
import { locateCause, locatePosition } from './lines.ts'
import { resourceSetPolicy } from './policy.ts'
import { PROVIDER, readsArtifacts, readsTags } from './providers.ts'

export interface ResourceSetInputs extends ApplierInputs {
  object: KubeObject
  scope: Scope<ResourceSetInputs>
  collected: Collected
  /** Its spec and its input sets. Whatever it yields is spelled in there. */
  text: string
  /** What it reads of each other object, by id. */
  read: ReadonlyMap<string, Json>
}

const APPLIER_KINDS = ['Kustomization', 'HelmRelease', 'ResourceSet', 'FluxInstance']

const textOf = (object: KubeObject, { sets }: Collected): string =>
  toJsonText([object.spec ?? null, sets.map(({ values }) => values)])

/** A reference can be put together by a template, so only rendering finds them all. */
async function dataReferences(object: KubeObject, collected: Collected, scope: Scope): Promise<Reference[]> {
  const { references, unknown, failure } = await expand(object, collected, scope)
  if (unknown.length === 0 && !failure) return uniqueBy(references, idOf)
  // What was not rendered may copy any object that it mentions.
  const text = textOf(object, collected)
  const mentioned = [...scope.list('ConfigMap'), ...scope.list('Secret')]
    .filter(({ metadata }) => text.includes(`/${metadata.name}`))
    .map((each) => ({ kind: each.kind, namespace: namespaceOf(each) ?? '', name: each.metadata.name }))
  return uniqueBy([...references, ...mentioned], idOf)
}

function contentOf(found: KubeObject | 'removed' | undefined): Json {
  if (typeof found !== 'object') return found ?? null
  return ['spec', 'data', 'binaryData', 'type'].map((field) => found[field] ?? null)
}

async function inputs(object: KubeObject, scope: Scope<ResourceSetInputs>): Promise<ResourceSetInputs> {
  const local = await collectInputs(object, scope, false)
  const takesData = DATA_ANNOTATIONS.some((name) => textOf(object, local).includes(name))
  const collected = takesData ? await collectInputs(object, scope, true) : local
  const data = takesData ? await dataReferences(object, collected, scope) : []
  const providers = collected.providers.map(({ reference }) => reference)
  const read = new Map(
    [...providers, ...data].map((reference) => [idOf(reference), contentOf(scope.findData(reference))]),
  )
  const selects = listAt(object, 'spec', 'inputsFrom').some((entry) => at(entry, 'selector') !== undefined)
  const missing: Wanted[] = [
    ...[...providers, ...data].filter((reference) => !scope.findData(reference)),
    ...(selects ? [{ kind: PROVIDER, namespace: namespaceOf(object) }] : []),
    ...(collected.providers.some(readsArtifacts) ? [{ kind: 'ArtifactGenerator' }, { kind: 'ExternalArtifact' }] : []),
  ]
  const text = textOf(object, collected)
  const reasonsUnknown = [...collected.unknown, collected.failure].map((each) => each?.finding.message ?? null)
  return {
    key: sha256(toJsonText([idOf(refOf(object)), text, [...read], reasonsUnknown])),
    files: [],
    missing,
    liveReferences: [...providers, ...data.filter((each) => each.kind === 'ConfigMap' && !scope.findData(each))],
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

async function expansionOf({ object, scope, collected }: ResourceSetInputs, fetch: boolean): Promise<Expansion> {
  return expand(object, fetch ? await collectInputs(object, scope, true) : collected, scope)
}

/** A new provider exports nothing until it first runs, and the ResourceSet may run before it. */
async function newProviderWarnings(own: ResourceSetInputs, { objects }: Expansion, fetch: boolean): Promise<Finding[]> {
  const { counterpart, role, findAtBase } = own.scope
  const isNew = (holder: KubeObject): boolean =>
    holder.kind === PROVIDER && !findAtBase({ ...refOf(holder), namespace: namespaceOf(holder) ?? '' })
  const fromNew = objects.filter(({ inputs }) => inputs.length > 0 && inputs.every(({ holder }) => isNew(holder)))
  if (role === 'base' || !counterpart || fromNew.length === 0) return []
  const existing = new Set((await expansionOf(counterpart, fetch)).objects.map(({ object }) => keyOf(refOf(object))))
  const { whyKept } = resourceSetPolicy(own.object)
  const atRisk = fromNew.filter(
    ({ object }) => existing.has(keyOf(refOf(object))) && !whyKept({ object }, 'removed', undefined),
  )
  const [first] = atRisk
  if (!first) return []
  const lost = idOf(refOf(first.object)) + (atRisk.length > 1 ? ` and ${atRisk.length - 1} more` : '')
  const message = `The new provider ${first.inputs[0]?.holder.metadata.name} exports nothing until it has run once. If the ResourceSet runs first, it deletes ${lost}, and then makes them again without their data.`
  return [
    warning('ordering-hazard', message, {
      remedy: 'Add the provider in one merge, and move the inputs to it in the next.',
    }),
  ]
}

/** Selectors that never found a provider in Git would otherwise pass for a ResourceSet that makes nothing. */
function emptySelectorFindings({ object, collected, scope }: ResourceSetInputs): Finding[] {
  const isEmpty = [collected, scope.counterpart?.collected].every((each) => !each || each.providers.length === 0)
  if (!isEmpty || listAt(object, 'spec', 'inputsFrom').length === 0) return []
  const message = 'No input provider in Git matches its selectors, so the objects made from any other are not planned.'
  return [uncheckedFinding('provider-unknown', message, { remedy: 'Check the labels and the namespace.' })]
}

async function render(own: ResourceSetInputs, fetch: boolean): Promise<Rendering> {
  const { object, scope } = own
  const expansion = await expansionOf(own, fetch)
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
    findings: [...emptySelectorFindings(own), ...(await newProviderWarnings(own, expansion, fetch))],
    unread: expansion.unknown.map(placed),
  }
}

export const RESOURCE_SET: ApplierKind<ResourceSetInputs> = {
  placeField: undefined,
  addsNoSecrets: true,
  matches: isResourceSet,
  policy: resourceSetPolicy,
  inputs,
  reasons,
  mixes: () => [],
  mayYield: ({ text }, { kind }) => text.includes(kind),
  mayNest: ({ text }) => APPLIER_KINDS.some((kind) => text.includes(kind)),
  mayRead: () => false,
  render,
  blindSpot({ text }, rendering, name) {
    const isIncomplete = !rendering || rendering.unread.length + rendering.failures.length > 0
    return isIncomplete && text.includes('Kustomization')
      ? `not all that the ResourceSet ${name} yields is known`
      : undefined
  },
  describe: () => ({ path: '' }),
}
