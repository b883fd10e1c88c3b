/** The one answer to "is this object there?". */
import type { ApplierKind, Need } from '../appliers/kind.ts'
import { groupBy } from '../lib/collections.ts'
import { indexBy } from '../lib/index-by.ts'
import { cached, once } from '../lib/memo.ts'
import type { Side } from '../lib/sides.ts'
import { fluxReferencesOf } from '../manifest/flux-references.ts'
import { isEqual, scalarsOf, toJsonText } from '../manifest/json.ts'
import {
  isFluxGroup,
  isSecretMaker,
  madeBy,
  makesUnspelledNames,
  mayMake,
  type NamedObject,
  namesInText,
} from '../manifest/makers.ts'
import { idOf, isCrd, type KubeObject, namespaceOf, refOf } from '../manifest/object.ts'
import type { Finding } from '../plan/finding.ts'
import {
  type Applier,
  type ApplierPair,
  hasFailed,
  isPartial,
  renderedBy,
  sourceOf,
} from './applier.ts'
import { mentions } from './mentions.ts'
import type { Declared, RenderedCluster } from './rendered.ts'

/** The objects to look for. A field that is left out matches anything. */
export interface ObjectQuery {
  group?: string | undefined
  kind: string
  namespace?: string | undefined
  name?: string | undefined
  where?(object: KubeObject): boolean
  /**
   * The asker knows that the cluster lacks the object, or loses it, so only the change can bring
   * it. Appliers and operators that the change leaves alone then raise no doubt.
   */
  isLacking?: boolean
}

export type Presence =
  /** An owner is the object itself, or a resource that is known to make it. */
  | { is: 'present'; owners: readonly Declared[] }
  | { is: 'absent' }
  /**
   * An operator may make the object, or an applier that was not read may hold it. `needs` names the
   * appliers to render next, and `why` holds the reasons why others could not be read.
   */
  | { is: 'unknown'; needs: Need[]; why: Finding[] }

export type Finder = (side: Side, destination: string | undefined, query: ObjectQuery) => Presence

const isUnread = (applier: Applier): boolean =>
  !applier.result || hasFailed(applier) || isPartial(applier)

/** Nothing but rendering tells what such an applier yields, as with a chart. */
export const isOpaque = ({ outlook }: Applier): boolean => outlook.cost === 'download'

/** The appliers that are not rendered, or not wholly. */
export function unreadAppliers(
  { appliers }: RenderedCluster,
  destination: string | undefined,
  side: Side = 'head',
): Applier[] {
  return [...appliers.values()]
    .flatMap((pair) => pair[side] ?? [])
    .filter((applier) => applier.destination === destination && isUnread(applier))
}

export const needAll = (appliers: readonly Applier[]): Need[] =>
  appliers.map(({ key }) => ({ applier: key }))

/**
 * An applier that renders into this namespace may hold the object under a name that no file spells
 * out. Flux's own objects have no such namespace, since their names are written in full.
 */
function namespaceToSearch({ group, kind, namespace, name }: ObjectQuery): string | undefined {
  if (kind === 'Namespace') return name
  return isFluxGroup(group) ? undefined : namespace
}

/** From the likeliest holder of an object to the least likely. */
const LIKELIHOODS = ['declares', 'installs-namesake', 'names', 'is-nearby', 'installs'] as const
type Likelihood = (typeof LIKELIHOODS)[number]

function likelihoodOfOpaque(applier: Applier, query: ObjectQuery): Likelihood | undefined {
  if (isFluxGroup(query.group)) return applier.outlook.mayNest() ? 'installs' : undefined
  const { kind, name } = query
  const namespace = namespaceToSearch(query)
  const isOwnInput = fluxReferencesOf(applier.object).some(
    ({ ref }) => ref.kind === kind && ref.namespace === namespace && ref.name === name,
  )
  if (isOwnInput) return undefined
  const isNamed = name !== undefined && mentions(applier, name)
  const isThere = namespace === undefined || applier.policy.apply.installNamespace === namespace
  if (!isThere) return isNamed ? 'installs' : undefined
  return isNamed || name?.includes(applier.object.metadata.name) ? 'installs-namesake' : 'installs'
}

/** Undefined if an applier that was not read cannot hold the object. */
function likelihoodOf(applier: Applier, query: ObjectQuery): Likelihood | undefined {
  const { kind, name } = query
  // Nothing that is read from a source can declare that source.
  if (name && sourceOf(applier) === idOf({ kind, namespace: query.namespace, name }))
    return undefined
  if (isOpaque(applier)) return likelihoodOfOpaque(applier, query)
  const namespace = namespaceToSearch(query)
  const isNamed = name !== undefined && mentions(applier, name)
  const isNearby = namespace !== undefined && mentions(applier, namespace)
  const isOpen = name === undefined && namespace === undefined
  if ((isNamed || isOpen) && applier.outlook.mayYield({ kind, name })) return 'declares'
  if (isNamed) return 'names'
  const mayLeadToChart = isOpen && applier.outlook.mayYield({ kind: 'HelmRelease' })
  return isNearby || mayLeadToChart || !applier.inputs.isLocal ? 'is-nearby' : undefined
}

/** Asks for the likeliest holders only, since one of them usually ends the search. */
function needsOf(holders: ReadonlyMap<Likelihood | undefined, Applier[]>): Need[] {
  const groups = LIKELIHOODS.map((likelihood) => holders.get(likelihood) ?? [])
  const unrendered = groups.map((group) => group.filter(({ result }) => !result))
  return needAll(unrendered.find((group) => group.length > 0) ?? groups.flat())
}

function unknownBecauseOf(holders: readonly Applier[], needs: Need[] = []): Presence {
  const why = holders.flatMap(({ result }) =>
    result ? [...result.failures, ...result.unread] : [],
  )
  return { is: 'unknown', needs, why }
}

const wordsOfObjects = new WeakMap<KubeObject, Set<string>>()

function wordsIn(object: KubeObject): Set<string> {
  return cached(wordsOfObjects, object, () => {
    const texts = isCrd(object) ? [] : scalarsOf(object).filter((text) => typeof text === 'string')
    return new Set(texts.flatMap(namesInText).filter((word) => word !== ''))
  })
}

/** The rendered objects of one side and destination, indexed so that a query reads few of them. */
class Landing {
  readonly #all: readonly Declared[]
  readonly #state: RenderedCluster
  readonly #destination: string | undefined

  constructor(state: RenderedCluster, side: Side, destination: string | undefined) {
    this.#state = state
    this.#destination = destination
    this.#all = state.landingOn(side, destination)
  }

  #keyOf({ kind, name }: Pick<NamedObject, 'kind' | 'name'>): string {
    return this.#state.identity(this.#destination, { group: '', kind, namespace: undefined, name })
  }

  readonly #byKind = once(() => groupBy(this.#all, ({ object }) => object.kind))

  readonly #byName = once(() => {
    const named = this.#all.flatMap((declared) => {
      const { object } = declared
      const names: NamedObject[] = isSecretMaker(object)
        ? [refOf(object), madeBy(object)]
        : [refOf(object)]
      return names.map((ref) => ({ ref, declared }))
    })
    return groupBy(named, ({ ref }) => this.#keyOf(ref))
  })

  readonly #byWord = once(() => indexBy(this.#all, ({ object }) => wordsIn(object)))

  /** By each word that may be a namespace in which they act. Cluster-wide ones are under ''. */
  readonly #operatorsByNamespace = once(() =>
    indexBy(
      this.#all.filter(({ object }) => makesUnspelledNames(object)),
      ({ object }) => (namespaceOf(object) === undefined ? [''] : wordsIn(object)),
    ),
  )

  owners({ group, kind, namespace, name, where }: ObjectQuery): Declared[] {
    const candidates =
      name === undefined
        ? (this.#byKind().get(kind) ?? []).map((declared) => ({
            ref: refOf(declared.object),
            declared,
          }))
        : (this.#byName().get(this.#keyOf({ kind, name })) ?? [])
    return candidates
      .filter(({ ref }) => group === undefined || group === (ref.group ?? ''))
      .filter(({ ref }) => namespace === undefined || namespace === ref.namespace)
      .map(({ declared }) => declared)
      .filter(({ object }) => where?.(object) ?? true)
  }

  /** The objects from which a controller may make the wanted one. */
  makers(wanted: NamedObject): Declared[] {
    const operators = this.#operatorsByNamespace()
    const candidates = [
      ...(this.#byWord().get(wanted.name) ?? []),
      ...(operators.get(wanted.namespace ?? '') ?? []),
      ...(operators.get('') ?? []),
    ]
    return candidates.filter(({ object }) => mayMake(object, wanted))
  }
}

/** Whether the change to an applier may bring objects that were not seen. */
function hidesPartOfChange({ base, head }: ApplierPair, skipped: readonly ApplierKind[]): boolean {
  if (head && (isPartial(head) || (hasFailed(head) && isOpaque(head)))) return true
  const notFollowed = (applier: Applier | undefined): KubeObject[] =>
    renderedBy(applier)
      .map(({ object }) => object)
      .filter(
        (object) => object.kind === 'OCIRepository' || skipped.some((kind) => kind.matches(object)),
      )
  return skipped.length > 0 && !isEqual(notFollowed(base), notFollowed(head))
}

/** Builds `ClusterState.find`. `skipped` are the kinds of applier that this run does not render. */
export function finderIn(state: RenderedCluster, skipped: readonly ApplierKind[]): Finder {
  const landings = new Map<string, Landing>()
  const unread = new Map<string, Applier[]>()
  const skippedTexts = new Map<string, string[]>()
  const hiding = once(() => state.affected.filter((pair) => hidesPartOfChange(pair, skipped)))

  function amongChanged(makers: readonly Declared[]): Presence {
    const isEdited = ({ applier, object }: Declared): boolean =>
      !state
        .owners('base', applier.destination, refOf(object))
        .some((former) => isEqual(former.object, object))
    if (hiding().length === 0 && !makers.some(isEdited)) return { is: 'absent' }
    return unknownBecauseOf(hiding().flatMap(({ head }) => head ?? []))
  }

  function maySkippedHold(
    side: Side,
    destination: string | undefined,
    query: ObjectQuery,
  ): boolean {
    if (skipped.length === 0 || isFluxGroup(query.group)) return false
    const texts = cached(skippedTexts, `${side} ${destination}`, () =>
      state
        .landingOn(side, destination)
        .filter(({ object }) => skipped.some((kind) => kind.matches(object)))
        .map(({ object }) => toJsonText(object)),
    )
    return texts.some((text) => text.includes(namespaceToSearch(query) ?? ''))
  }

  return (side, destination, query) => {
    const place = `${side} ${destination}`
    const landing = cached(landings, place, () => new Landing(state, side, destination))
    const owners = landing.owners(query)
    if (owners.length > 0) return { is: 'present', owners }

    const { group, kind, namespace, name } = query
    const makers = name === undefined ? [] : landing.makers({ group, kind, namespace, name })
    if (query.isLacking) return amongChanged(makers)
    if (makers.length > 0) return unknownBecauseOf([])

    const appliers = cached(unread, place, () => unreadAppliers(state, destination, side))
    const holders = groupBy(appliers, (applier) => likelihoodOf(applier, query))
    holders.delete(undefined)
    if (holders.size === 0 && !maySkippedHold(side, destination, query)) return { is: 'absent' }
    return unknownBecauseOf([...holders.values()].flat(), needsOf(holders))
  }
}

export const needsToDecide = (presence: Presence): Need[] =>
  presence.is === 'unknown' ? presence.needs : []

/** The unread appliers that may name an object, by what their inputs mention. */
export function needsToFindUsers(
  state: RenderedCluster,
  destination: string | undefined,
  { namespace = '', name }: Pick<ObjectQuery, 'namespace' | 'name'>,
): Need[] {
  const mayName = (applier: Applier): boolean =>
    (applier.policy.apply.installNamespace === namespace || mentions(applier, namespace)) &&
    mentions(applier, name ?? '')
  return needAll(unreadAppliers(state, destination).filter(mayName))
}
