import type { Inputs } from '../../kustomize/inputs.ts'
import type { Kustomize } from '../../kustomize/run.ts'
import { cached } from '../../lib/memo.ts'
import { decrypts, ownerLabels } from '../../manifest/flux.ts'
import { at, type Json, toJsonText } from '../../manifest/json.ts'
import type { KubeObject } from '../../manifest/object.ts'
import { asFailure } from '../../plan/finding.ts'
import type { Vault } from '../../secrets/vault.ts'
import { type Build, finishBuild } from './post-build.ts'
import type { Variables } from './variables.ts'

/** Builds each distinct set of inputs once, across revisions and clusters. */
export class Builder {
  readonly kustomize: Kustomize
  readonly #vault: Vault
  readonly #onBuild: (done: number, started: number) => void
  readonly #outputs = new Map<string, Promise<string[]>>()
  readonly #builds = new Map<string, Promise<Build>>()
  readonly #parsed = new Map<string, Json>()
  #started = 0
  #done = 0

  constructor(
    kustomize: Kustomize,
    vault: Vault,
    onBuild: (done: number, started: number) => void,
  ) {
    this.kustomize = kustomize
    this.#vault = vault
    this.#onBuild = onBuild
  }

  get count(): number {
    return this.#started
  }

  async #counted<T>(work: () => Promise<T>): Promise<T> {
    this.#started++
    try {
      return await work()
    } finally {
      this.#onBuild(++this.#done, this.#started)
    }
  }

  async #run(inputs: Inputs, owner: KubeObject | undefined, variables: Variables): Promise<Build> {
    if (inputs.failure) throw inputs.failure
    const documents = await cached(this.#outputs, inputs.key, () =>
      this.#counted(() => this.kustomize.build(inputs)),
    )
    const withStandIns = await this.kustomize.buildWithStandIns(inputs)
    const build = finishBuild(documents, {
      inputs,
      owner,
      variables,
      vault: this.#vault,
      parsed: this.#parsed,
      withStandIns,
    })
    return variables.failure ? { ...build, failures: [variables.failure.finding] } : build
  }

  #once(key: string, work: () => Promise<Build>): Promise<Build> {
    return cached(this.#builds, key, () =>
      work().catch((error: unknown) => ({ objects: [], failures: [asFailure(error).finding] })),
    )
  }

  /** Equal requests get the very same Build. */
  build(inputs: Inputs, owner: KubeObject | undefined, variables: Variables): Promise<Build> {
    const finishing = owner
      ? [ownerLabels(owner), at(owner, 'spec', 'commonMetadata') ?? null, decrypts(owner)]
      : null
    return this.#once(toJsonText([inputs.key, variables.key, finishing]), () =>
      this.#run(inputs, owner, variables),
    )
  }

  /** As `build`, for a generator other than kustomize. */
  generate(key: string, work: () => Promise<Build>): Promise<Build> {
    return this.#once(key, () => this.#counted(work))
  }
}
