import type { Api, ReadResult, Resource } from '../cluster/api.ts'
import { cached } from '../lib/memo.ts'
import { type KubeObject, keyOf, type ObjectRef, refOf } from '../manifest/object.ts'
import type { Vault } from '../secrets/vault.ts'
import { artifactSourceOf } from './status.ts'

/** One look at a live cluster. Each object is read once, and with `get` alone. */
export class LiveReader {
  readonly #api: Api
  readonly #vault: Vault
  readonly #resources = new Map<string, Promise<Resource | undefined>>()
  readonly #objects = new Map<string, Promise<ReadResult>>()

  constructor(api: Api, vault: Vault) {
    this.#api = api
    this.#vault = vault
  }

  #resource({ group, kind }: ObjectRef, apiVersion = ''): Promise<Resource | undefined> {
    return cached(
      this.#resources,
      `${kind} ${group} ${apiVersion}`,
      async () => (await this.#api.resource(apiVersion, kind)) ?? this.#api.anyVersion(group, kind),
    )
  }

  /** An object whose name holds a secret or an unknown variable counts as forbidden. */
  read(ref: ObjectRef, apiVersion?: string): Promise<ReadResult> {
    return cached(this.#objects, `${keyOf(ref)} ${apiVersion}`, async () =>
      this.#vault.hasTokens(keyOf(ref))
        ? 'forbidden'
        : this.#api.get(await this.#resource(ref, apiVersion), ref.namespace, ref.name),
    )
  }

  copyOf(object: KubeObject): Promise<ReadResult> {
    return this.read(refOf(object), object.apiVersion)
  }

  /** The source of a live applier or HelmChart, if that exists and may be read. */
  async sourceOf(live: KubeObject): Promise<KubeObject | undefined> {
    const ref = artifactSourceOf(live)
    const source = ref && (await this.read(ref))
    return source === 'forbidden' ? undefined : source
  }
}
