import { sortBy, uniqueBy } from '../../lib/collections.ts'
import type { Reference } from '../../manifest/flux.ts'
import {
  at,
  entriesOf,
  isEqual,
  isMap,
  type Json,
  type JsonMap,
  listAt,
  mapAt,
  textAt,
} from '../../manifest/json.ts'
import { idOf, type KubeObject, namespaceOf, refOf } from '../../manifest/object.ts'
import { asFailure, errorFinding, type Finding, uncheckedFinding } from '../../plan/finding.ts'
import type { Scope } from '../kind.ts'
import { artifactSets } from './artifacts.ts'
import { dependsOnHidden, ExpansionFailure, type PositionedFinding, refused } from './faults.ts'
import { checksumId, type Exports, withoutNulls } from './input-sets.ts'
import { matchesLabelSelector } from './label-selector.ts'
import { isSuspended, resourceSetPolicy } from './policy.ts'
import { fetchTagSets } from './tags.ts'

export const PROVIDER = 'ResourceSetInputProvider'

/** All that the types other than ExternalService and ExternalArtifact export by themselves. */
const OWN_KEYS = ['id', 'sha', 'branch', 'tag', 'digest', 'author', 'title', 'labels', 'slug']

/** A provider that a ResourceSet takes inputs from. Without `object`, it is named but not known. */
export interface Chosen {
  reference: Reference
  object: KubeObject | undefined
  /** The index of the entry of `inputsFrom`. */
  entry: number
  /** The ResourceSet waits until it is ready. */
  isAwaited?: boolean
}

const typeOf = (provider: KubeObject): string => textAt(provider, 'spec', 'type') ?? ''

/**
 * The inputs reach the provider's status by a merge patch, which drops a null field at any depth.
 */
function withoutNullFields(value: Json): Json {
  if (Array.isArray(value)) return value.map(withoutNullFields)
  if (!isMap(value)) return value
  return Object.fromEntries(
    entriesOf(withoutNulls(value)).map(([key, item]) => [key, withoutNullFields(item)]),
  )
}

const defaultsOf = (provider: KubeObject): JsonMap =>
  mapAt(withoutNullFields(mapAt(provider, 'spec', 'defaultValues')))

export const readsArtifacts = ({ object }: Chosen): boolean =>
  !!object && typeOf(object) === 'ExternalArtifact'
export const readsTags = ({ object }: Chosen): boolean => !!object && typeOf(object).endsWith('Tag')

function chosenBy(choice: Json, entry: number, namespace: string, scope: Scope): Chosen[] {
  const position = { pointer: ['spec', 'inputsFrom', entry] }
  const name = textAt(choice, 'name')
  if (scope.tools.vault.hasTokens(choice))
    throw new ExpansionFailure(
      dependsOnHidden('A secret or unknown value chooses its input providers.'),
      position,
    )
  if (name !== undefined) {
    const reference = { kind: PROVIDER, namespace, name }
    const object = scope.findData(reference)
    if (object !== 'removed') return [{ reference, object, entry }]
    const message = `inputsFrom needs ${idOf(reference)}, which this change removes. The operator then applies and prunes nothing of this ResourceSet.`
    const remedy = 'Keep the provider, or remove the entry.'
    throw new ExpansionFailure(errorFinding('missing-reference', message, { remedy }), position)
  }
  const selector = at(choice, 'selector')
  if (!selector)
    throw refused('An entry of inputsFrom has neither name nor selector', 'Give it one.', position)
  return scope
    .list(PROVIDER)
    .filter((object) => namespaceOf(object) === namespace)
    .filter((object) => matchesLabelSelector(selector, mapAt(object, 'metadata', 'labels')))
    .map((object) => ({
      reference: { kind: PROVIDER, namespace, name: object.metadata.name },
      object,
      entry,
    }))
}

/** Each once, sorted by name. */
export function chooseProviders(resourceSet: KubeObject, scope: Scope): Chosen[] {
  const namespace = namespaceOf(resourceSet) ?? ''
  const all = listAt(resourceSet, 'spec', 'inputsFrom').flatMap((choice, entry) =>
    chosenBy(choice, entry, namespace, scope),
  )
  const nameOf = ({ reference }: Chosen): string => reference.name
  const awaited = resourceSetPolicy(resourceSet).dependsOn.map(idOf)
  return sortBy(uniqueBy(all, nameOf), nameOf).map((each) => ({
    ...each,
    isAwaited: awaited.includes(idOf(each.reference)),
  }))
}

/**
 * The live status, if it still holds for this provider. The defaults that are mixed into it may be
 * secret, or old.
 */
function liveSets(provider: KubeObject, reference: Reference, scope: Scope): JsonMap[] | undefined {
  const status = at(scope.findLive(reference), 'status')
  if (at(status, 'exportedInputs') === undefined && !textAt(status, 'lastExportedRevision'))
    return undefined
  const hasOwnKeys = !typeOf(provider).startsWith('External')
  const deciding = (object: KubeObject): Json => ({
    ...mapAt(object, 'spec'),
    ...(hasOwnKeys && { defaultValues: null }),
  })
  if (!isEqual(deciding(provider), deciding(scope.findAtBase(reference) ?? provider)))
    return undefined
  const defaults = defaultsOf(provider)
  const isKept = ([key]: [string, Json]): boolean =>
    (!hasOwnKeys || OWN_KEYS.includes(key)) &&
    !scope.tools.vault.hasTokens(at(defaults, key) ?? null)
  return listAt(status, 'exportedInputs').map((set) =>
    Object.fromEntries(entriesOf(mapAt(set)).filter(isKept)),
  )
}

/** The id is a checksum of the object's UID, which Git does not have. */
function staticSet(reference: Reference, scope: Scope): JsonMap {
  const uid = textAt(scope.findLive(reference), 'metadata', 'uid')
  const unknownId = (): string =>
    scope.tools.vault.conceal({ secret: false, template: '<id>' }, idOf(reference))
  return { id: uid ? checksumId(uid) : unknownId() }
}

function whyUnknown(provider: KubeObject): Finding {
  const message = `The inputs from ${idOf(refOf(provider))} (${typeOf(provider)}) are not in Git, so the objects made from them are not planned.`
  const remedy =
    'The cluster target reads them from the status of a provider whose spec stays as it is.'
  return uncheckedFinding('provider-unknown', message, { remedy })
}

async function exportedBy(
  provider: KubeObject,
  reference: Reference,
  scope: Scope,
  fetch: boolean,
): Promise<JsonMap[] | Finding> {
  const type = typeOf(provider)
  if (type === 'Static') return [staticSet(reference, scope)]
  const live = liveSets(provider, reference, scope)
  try {
    if (type === 'ExternalArtifact')
      return (await artifactSets(provider, scope, fetch)) ?? live ?? whyUnknown(provider)
    if (live) return live
    return fetch && type.endsWith('Tag')
      ? await fetchTagSets(provider, scope.tools.network)
      : whyUnknown(provider)
  } catch (error) {
    // A provider that fails keeps what it exported before.
    const { message, remedy } = asFailure(error).finding
    const lead = `The inputs from ${idOf(reference)} are unknown, so the objects made from them are not planned.`
    return live ?? uncheckedFinding('provider-unknown', `${lead} ${message}`, { remedy })
  }
}

/** Without `fetch`, what only a registry or a Git remote knows stays unknown. */
export async function exportsOf(
  { reference, object, entry, isAwaited }: Chosen,
  scope: Scope,
  fetch: boolean,
): Promise<Exports | PositionedFinding> {
  const position = { pointer: ['spec', 'inputsFrom', entry] }
  if (!object) {
    const message = `Git does not declare ${idOf(reference)}, so the objects made from its inputs are not planned. The ResourceSet fails unless the cluster has it.`
    return {
      finding: uncheckedFinding('provider-unknown', message, {
        remedy: 'Check its name and namespace.',
      }),
      position,
    }
  }
  // Until it runs, a provider keeps what it exported before this change, which for a new one is
  // nothing.
  const isYetToRun = scope.side !== scope.role && !isAwaited
  const running = isSuspended(object) || isYetToRun ? scope.findAtBase(reference) : object
  if (!running) return { provider: object, sets: [] }
  const exported = await exportedBy(running, reference, scope, fetch)
  if (!Array.isArray(exported)) return { finding: exported, position }
  return { provider: object, sets: exported.map((set) => ({ ...defaultsOf(running), ...set })) }
}
