/** Which references a change puts in doubt: the new ones, and those to what it removes or cuts. */
import type { Need } from '../../appliers/kind.ts'
import { applierKey } from '../../fleet/applier.ts'
import { needsToFindUsers } from '../../fleet/presence.ts'
import type { ClusterState, Declared } from '../../fleet/state.ts'
import { uniqueBy } from '../../lib/collections.ts'
import { indexBy } from '../../lib/index-by.ts'
import { cached, once } from '../../lib/memo.ts'
import { bothSides, type Side } from '../../lib/sides.ts'
import { isPrerequisite } from '../../manifest/flux-references.ts'
import { isEqual } from '../../manifest/json.ts'
import { isAlwaysThere, isSecretMaker, madeBy, outlivesItsMaker } from '../../manifest/makers.ts'
import {
  idOf,
  isKind,
  type KubeObject,
  keyOf,
  namespaceOf,
  type ObjectRef,
  refOf,
  withoutHashSuffix,
} from '../../manifest/object.ts'
import { offersLess } from '../../manifest/reference-parts.ts'
import {
  GATEWAY_GROUP,
  NAMED_TYPES,
  type ObjectReference,
  referencesOf,
} from '../../manifest/references.ts'
import { editsIn, removalsIn } from '../edits.ts'

/** One reference of one rendered object. */
export interface Use extends ObjectReference {
  user: Declared
}

export const usesOf = (user: Declared): Use[] =>
  referencesOf(user.object).map((reference) => ({ ...reference, user }))

/** The Gateway API lets a backend or a certificate be in another namespace only by a grant. */
export const needsGrant = ({ role, ref, user }: Use): boolean =>
  (role === 'backend' || role === 'certificate') && ref.namespace !== namespaceOf(user.object)

const isGrant = (object: KubeObject): boolean => isKind(object, GATEWAY_GROUP, 'ReferenceGrant')
const grantsIn = (namespace: string | undefined): string => `grants in ${namespace}`

/** The name by which references reach an object, or the Secret that the object makes. */
const targetOf = (object: KubeObject): ObjectRef =>
  isSecretMaker(object) ? { ...madeBy(object), group: '' } : refOf(object)

const signatureOf = ({ role, ref, parts }: ObjectReference): string =>
  [role, keyOf(ref), ...parts.map(({ type, value }) => `${type} ${value}`)].join()

/** The references of one cluster that a change bears on. */
export class DoubtedUses {
  readonly #state: ClusterState
  readonly #indexes = bothSides(() => new Map<string | undefined, Map<string, Use[]>>())

  constructor(state: ClusterState) {
    this.#state = state
  }

  #usesAt(side: Side, destination: string | undefined, key: string): Use[] {
    const keysOf = (use: Use): string[] =>
      needsGrant(use) ? [keyOf(use.ref), grantsIn(use.ref.namespace)] : [keyOf(use.ref)]
    const index = cached(this.#indexes[side], destination, () =>
      indexBy(this.#state.landingOn(side, destination).flatMap(usesOf), keysOf),
    )
    return index.get(key) ?? []
  }

  /** A reference that worked at the base shows that the cluster has what Git does not declare. */
  wasUsed({ user, ref }: Use): boolean {
    return this.#usesAt('base', user.applier.destination, keyOf(ref)).length > 0
  }

  /** The objects that go, and the makers that are given another target and so drop the old one. */
  readonly #losses = once(() => {
    const state = this.#state
    const retargeted = editsIn(state).flatMap(({ base, head }) =>
      base && !isEqual({ ...targetOf(base.object) }, { ...targetOf(head.object) }) ? base : [],
    )
    const losses = [...removalsIn(state), ...retargeted].filter(
      ({ applier, object }) =>
        !outlivesItsMaker(object) &&
        state.find('head', applier.destination, { ...targetOf(object), isLacking: true }).is !==
          'present',
    )
    return new Map(losses.map((loss) => [this.#placeOf(loss, targetOf(loss.object)), loss]))
  })

  #placeOf({ applier }: Declared, ref: ObjectRef): string {
    return this.#state.identity(applier.destination, ref)
  }

  /** The base's declaration of the named object, if the change takes that object away. */
  lossOf({ user, ref }: Use): Declared | undefined {
    return this.#losses().get(this.#placeOf(user, ref))
  }

  /** The objects of the base that go, or that offer less at the head. */
  readonly #reduced = once((): Declared[] => [
    ...this.#losses().values(),
    ...editsIn(this.#state).flatMap(({ base, head }) =>
      base && (isGrant(base.object) || offersLess(base.object, head.object)) ? base : [],
    ),
  ])

  /** The appliers that may hold an untouched object which names something that is reduced. */
  needs(): Need[] {
    return this.#reduced().flatMap(({ applier, object }) => {
      const { group, kind, namespace, name } = targetOf(object)
      if (isGrant(object)) return needsToFindUsers(this.#state, applier.destination, { namespace })
      // Only the build that generates a name with a hash can know that name.
      const isNamedElsewhere =
        NAMED_TYPES.has(`${kind}.${group}`) && withoutHashSuffix(name) === name
      const isApplier = this.#state.appliers.has(applierKey(applier.destination, refOf(object)))
      if (!isNamedElsewhere || isApplier) return []
      return needsToFindUsers(this.#state, applier.destination, { namespace, name })
    })
  }

  readonly all = once((): Use[] => {
    const added = editsIn(this.#state).flatMap(({ base, head }) => {
      const former = new Set(base ? referencesOf(base.object).map(signatureOf) : [])
      return usesOf(head).filter((use) => !former.has(signatureOf(use)))
    })
    const untouched = this.#reduced()
      .flatMap(({ applier, object }) => {
        const key = isGrant(object) ? grantsIn(namespaceOf(object)) : keyOf(targetOf(object))
        return this.#usesAt('head', applier.destination, key)
      })
      // An install hook has run already, and `missing-reference` covers Flux's prerequisites.
      .filter((use) => !use.user.applied.hook?.endsWith('install') && !isPrerequisite(use))
    const { vault, mappedSources } = this.#state.workspace
    const isPlain = ({ ref }: Use): boolean =>
      !isAlwaysThere(ref) && !vault.hasTokens(idOf(ref)) && !mappedSources.has(idOf(ref))
    return uniqueBy(
      [...added, ...untouched].filter(isPlain),
      (use) => `${this.#placeOf(use.user, refOf(use.user.object))} ${signatureOf(use)}`,
    )
  })
}
