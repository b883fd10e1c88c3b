import { type ClusterState, objectsIn } from '../../fleet/state.ts'
import { once } from '../../lib/memo.ts'
import { isEqual } from '../../manifest/json.ts'
import { definedKind, groupKindOf } from '../../manifest/kinds.ts'
import { groupOf, isCrd, isNamespace, type KubeObject, refOf } from '../../manifest/object.ts'

/** What Flux will have applied by the time that it gets to an object, which a dry-run does not see. */
export class PendingObjects {
  readonly #state: ClusterState
  readonly #destination: string | undefined

  constructor(state: ClusterState, destination: string | undefined) {
    this.#state = state
    this.#destination = destination
  }

  get hasUnreadParts(): boolean {
    return this.#state.hasUnreadParts
  }

  readonly #namespaces = once(() => {
    const declared = objectsIn(this.#state.landingOn('head', this.#destination)).filter(isNamespace)
    const made = [...this.#state.appliers.values()].flatMap(({ head }) =>
      head && head.destination === this.#destination ? (head.policy.createsNamespace ?? []) : [],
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

  knowsKindOf(object: KubeObject): boolean {
    return this.#state.definitions('head', this.#destination).of(object) !== undefined
  }

  defines(object: KubeObject): boolean {
    return this.#state.definitions('head', this.#destination).serves(object)
  }

  redefines(object: KubeObject): boolean {
    return objectsIn(this.#edited()).some((crd) => isCrd(crd) && definedKind(crd) === groupKindOf(object))
  }

  editsPermissions(): boolean {
    return objectsIn(this.#edited()).some(({ apiVersion }) => groupOf(apiVersion) === 'rbac.authorization.k8s.io')
  }

  /** Whether a server's "not found" is about an object that this change brings. */
  bringsWhatIsMissing(message: string): boolean {
    const words = new Set(message.split(/[\s"/,]+/))
    return (
      /not found|was found/.test(message) &&
      objectsIn(this.#edited()).some(
        ({ kind, metadata }) => /Role$|Class$|^ServiceAccount$/.test(kind) && words.has(metadata.name),
      )
    )
  }
}
