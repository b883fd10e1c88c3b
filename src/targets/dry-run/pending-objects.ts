import { type Applier, lineageOf } from '../../fleet/applier.ts'
import type { ObjectQuery } from '../../fleet/presence.ts'
import { type ClusterState, type Declared, objectsIn } from '../../fleet/state.ts'
import { waitsFor } from '../../fleet/visit.ts'
import { once } from '../../lib/memo.ts'
import { isEqual, type Json, listAt, textAt } from '../../manifest/json.ts'
import { definedKind, groupKindOf, servedVersions } from '../../manifest/kinds.ts'
import {
  groupOf,
  isCrd,
  isNamespace,
  type KubeObject,
  namespaceOf,
  refOf,
} from '../../manifest/object.ts'
import type { Owner } from '../target.ts'

const RBAC_GROUP = 'rbac.authorization.k8s.io'

/**
 * What Flux will have applied by the time that it gets to an object, which a dry-run does not see.
 */
export class PendingObjects {
  readonly #state: ClusterState
  readonly #destination: string | undefined

  constructor(state: ClusterState, destination: string | undefined) {
    this.#state = state
    this.#destination = destination
  }

  #mayBring(query: ObjectQuery): boolean {
    return (
      this.#state.find('head', this.#destination, { ...query, isLacking: true }).is === 'unknown'
    )
  }

  /** Whether a part of the change that could not be read may bring a Namespace. */
  mayBringNamespace(name: string | undefined): boolean {
    return this.#mayBring({ kind: 'Namespace', name })
  }

  /** Whether such a part may bring a definition that serves an object. */
  mayDefine(object: KubeObject): boolean {
    const where = (crd: KubeObject): boolean =>
      definedKind(crd) === groupKindOf(object) && servedVersions(crd).includes(object.apiVersion)
    return this.#mayBring({ kind: 'CustomResourceDefinition', where })
  }

  readonly #namespaces = once(() => {
    const declared = objectsIn(this.#state.landingOn('head', this.#destination)).filter(isNamespace)
    const made = [...this.#state.appliers.values()].flatMap(({ head }) =>
      head && head.destination === this.#destination
        ? (head.policy.apply.createsNamespace ?? [])
        : [],
    )
    return new Set([...declared.map(({ metadata }) => metadata.name), ...made])
  })

  readonly #edited = once(() =>
    this.#state.landingOn('head', this.#destination).filter(({ object }) => {
      const [before] = this.#state.owners('base', this.#destination, refOf(object))
      return !isEqual({ ...before?.object, metadata: null }, { ...object, metadata: null })
    }),
  )

  declaresNamespace(name: string | undefined): boolean {
    return name !== undefined && this.#namespaces().has(name)
  }

  defines(object: KubeObject): boolean {
    return this.#state.definitions('head', this.#destination).serves(object)
  }

  redefines(object: KubeObject): boolean {
    return objectsIn(this.#edited()).some(
      (crd) => isCrd(crd) && definedKind(crd) === groupKindOf(object),
    )
  }

  /**
   * Whether another applier's objects can be there before this one succeeds: not if it comes from
   * it, or waits for it.
   */
  #runsWithout(other: Applier, key: string | undefined): boolean {
    const head = (each: string): Applier | undefined => this.#state.appliers.get(each)?.head
    const isNew = (applier: Applier): boolean => !this.#state.appliers.get(applier.key)?.base
    const comesFromIt = lineageOf(other).some(
      (applier) => applier.parent?.key === key && isNew(applier),
    )
    return key === undefined || (other.key !== key && !comesFromIt && !waitsFor(other, key, head))
  }

  /** Whether this change may give an applier's service account a permission that it lacks now. */
  grantsTo({ object, policy, pair }: Owner): boolean {
    const namespace = namespaceOf(object)
    const names = [
      policy.apply.serviceAccount,
      `system:serviceaccount:${namespace}:${policy.apply.serviceAccount}`,
    ]
    const isForAccount = (subject: Json): boolean =>
      textAt(subject, 'kind') === 'Group' || names.includes(textAt(subject, 'name'))
    return this.#edited().some(({ applier, object: edited }) => {
      if (groupOf(edited.apiVersion) !== RBAC_GROUP || !this.#runsWithout(applier, pair?.key))
        return false
      // Git may not show who is bound to a role.
      return !edited.kind.endsWith('Binding') || listAt(edited, 'subjects').some(isForAccount)
    })
  }

  /** Whether a server's "not found" is about an object that this change brings, and in time. */
  bringsWhatIsMissing(message: string, needy: Declared): boolean {
    if (!/not found|was found/.test(message)) return false
    const words = new Set(message.split(/[\s"/,]+/))
    const { key, policy } = needy.applier
    return this.#edited().some(({ applier, object }) => {
      if (!/Role$|Class$|^ServiceAccount$/.test(object.kind) || !words.has(object.metadata.name))
        return false
      return applier.key === key
        ? !policy.apply.stageOf || policy.apply.stageOf(object) < policy.apply.stageOf(needy.object)
        : this.#runsWithout(applier, key)
    })
  }
}
