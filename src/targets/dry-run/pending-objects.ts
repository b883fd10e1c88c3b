import { releaseNamespace } from '../../appliers/helm-release/inputs.ts'
import { once } from '../../lib/memo.ts'
import { isHelmRelease } from '../../manifest/flux.ts'
import { at, isEqual, listAt, textAt } from '../../manifest/json.ts'
import { definedKind, groupKindOf } from '../../manifest/kinds.ts'
import { groupOf, isCrd, isNamespace, type KubeObject, keyOf, refOf, versionOf } from '../../manifest/object.ts'
import type { Surroundings } from '../target.ts'

/** What Flux will have applied by the time that it gets to an object, which a dry-run does not see. */
export class Expectations {
  readonly #surroundings: Surroundings

  constructor(surroundings: Surroundings) {
    this.#surroundings = surroundings
  }

  get hasUnreadParts(): boolean {
    return this.#surroundings.hasUnreadParts
  }

  readonly #namespaces = once(() => {
    const { head } = this.#surroundings
    const made = head
      .filter((object) => isHelmRelease(object) && at(object, 'spec', 'install', 'createNamespace') === true)
      .map(releaseNamespace)
    return new Set([...head.filter(isNamespace).map(({ metadata }) => metadata.name), ...made])
  })

  readonly #edited = once(() => {
    const before = new Map(this.#surroundings.base.map((object) => [keyOf(refOf(object)), object]))
    return this.#surroundings.head.filter(
      (object) => !isEqual({ ...before.get(keyOf(refOf(object))), metadata: null }, { ...object, metadata: null }),
    )
  })

  declaresNamespace(name: string | undefined): boolean {
    return name !== undefined && this.#namespaces().has(name)
  }

  readonly #definitions = once(
    () => new Map(this.#surroundings.head.filter(isCrd).map((crd) => [definedKind(crd), crd])),
  )

  knowsKindOf(object: KubeObject): boolean {
    return this.#definitions().has(groupKindOf(object))
  }

  defines(object: KubeObject): boolean {
    const versions = listAt(this.#definitions().get(groupKindOf(object)), 'spec', 'versions')
    return versions.some(
      (version) => textAt(version, 'name') === versionOf(object.apiVersion) && at(version, 'served') === true,
    )
  }

  redefines(object: KubeObject): boolean {
    return this.#edited().some((crd) => isCrd(crd) && definedKind(crd) === groupKindOf(object))
  }

  editsPermissions(): boolean {
    return this.#edited().some(({ apiVersion }) => groupOf(apiVersion) === 'rbac.authorization.k8s.io')
  }

  /** Whether a server's "not found" is about an object that this change brings. */
  bringsWhatIsMissing(message: string): boolean {
    const words = new Set(message.split(/[\s"/,]+/))
    return (
      /not found|was found/.test(message) &&
      this.#edited().some(
        ({ kind, metadata }) => /Role$|Class$|^ServiceAccount$/.test(kind) && words.has(metadata.name),
      )
    )
  }
}
