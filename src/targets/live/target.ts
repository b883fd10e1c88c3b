import type { Capabilities } from '../../appliers/helm-release/template.ts'
import type { Api, Read } from '../../cluster/api.ts'
import { batchedReads } from '../../cluster/batched-reads.ts'
import { type InventoryEntry, inventoryOf } from '../../cluster/inventory.ts'
import { objectsOf } from '../../fleet/applier.ts'
import type { UnitPair } from '../../fleet/expand.ts'
import { escapeRegExp } from '../../lib/glob.ts'
import { cached } from '../../lib/memo.ts'
import { isSuspended, KUSTOMIZE_GROUP, labelledOwner, ownerLabels, qualifiedName } from '../../manifest/flux.ts'
import { at } from '../../manifest/json.ts'
import {
  type KubeObject,
  keyOf,
  namespaceOf,
  type ObjectRef,
  refOf,
  withMetadata,
  withoutHashSuffix,
} from '../../manifest/object.ts'
import type { TargetName } from '../../plan/codes.ts'
import { uncheckedFinding } from '../../plan/finding.ts'
import type { Vault } from '../../secrets/vault.ts'
import { examine } from '../dry-run/apply.ts'
import { type ResolveLive, realText } from '../dry-run/payload.ts'
import { Expectations } from '../dry-run/pending-objects.ts'
import { type LiveVariables, NOTHING_LIVE, readLiveVariables } from '../dry-run/variables.ts'
import { GitTarget } from '../git.ts'
import type { Candidate, Declared, Held, Judgement, Surroundings } from '../target.ts'

/** Compares with a live cluster, by reads and dry-runs alone. */
export class LiveTarget extends GitTarget {
  override readonly name: TargetName = 'cluster'
  readonly #api: Api
  readonly #vault: Vault
  readonly #runsFlux: boolean
  readonly #kustomizations = new Map<string, Promise<Read>>()
  readonly #variables = new Map<string, Promise<LiveVariables>>()

  constructor(api: Api, vault: Vault, runsFlux: boolean) {
    super()
    this.#api = api
    this.#vault = vault
    this.#runsFlux = runsFlux
  }

  async #liveKustomization(definition: KubeObject | undefined): Promise<Read> {
    if (!definition || !this.#runsFlux) return undefined
    return cached(this.#kustomizations, qualifiedName(definition), async () => {
      const resource =
        (await this.#api.resource(`${KUSTOMIZE_GROUP}/v1`, 'Kustomization')) ??
        (await this.#api.anyVersion(KUSTOMIZE_GROUP, 'Kustomization'))
      return this.#api.get(resource, namespaceOf(definition), definition.metadata.name)
    })
  }

  async #variablesOf(pair: UnitPair | undefined): Promise<LiveVariables> {
    if (!pair) return NOTHING_LIVE
    return cached(this.#variables, pair.key, async () => {
      const unit = pair.head ?? pair.base
      const live = unit?.isFlux ? await this.#liveKustomization(unit.definition) : undefined
      return readLiveVariables(this.#api, pair, live === 'forbidden' ? undefined : live, this.#vault)
    })
  }

  override async capabilities(): Promise<Partial<Capabilities>> {
    const [kubernetesVersion, apiVersions] = await Promise.all([this.#api.kubernetesVersion(), this.#api.apiVersions()])
    return { kubernetesVersion, apiVersions, isComplete: this.#runsFlux }
  }

  override async isClusterScoped({ apiVersion, kind }: KubeObject): Promise<boolean | undefined> {
    const resource = await this.#api.resource(apiVersion, kind)
    return resource && !resource.namespaced
  }

  override async liveNames({ base }: UnitPair): Promise<ReadonlyMap<string, string>> {
    const generated = objectsOf(base)
      .map(({ object }) => object)
      .filter(
        (object) =>
          withoutHashSuffix(object.metadata.name) !== object.metadata.name &&
          this.#vault.entriesIn(object.data ?? null).some((hidden) => hidden.encrypted),
      )
    const inventory =
      generated.length > 0 && base?.isFlux ? (inventoryOf(await this.#liveKustomization(base.definition)) ?? []) : []
    return new Map(
      generated.flatMap((object) => {
        const stem = keyOf({ ...refOf(object), name: withoutHashSuffix(object.metadata.name) })
        const entry = inventory.find(
          ({ name, ...ref }) =>
            withoutHashSuffix(name) !== name && keyOf({ ...ref, name: withoutHashSuffix(name) }) === stem,
        )
        return entry ? [[object.metadata.name, entry.name] as const] : []
      }),
    )
  }

  /** `flux suspend` holds until Git says otherwise. */
  override async isSuspended({ base, head }: UnitPair): Promise<boolean> {
    const inGit = at(head?.definition, 'spec', 'suspend')
    if (inGit !== undefined || !head?.isFlux || isSuspended(base?.definition)) return inGit === true
    return isSuspended(await this.#liveKustomization(head.definition))
  }

  override async judge(candidates: Candidate[], surroundings: Surroundings): Promise<Judgement> {
    const examiner = {
      api: this.#api,
      read: batchedReads(this.#api),
      vault: this.#vault,
      expectations: new Expectations(surroundings),
      isThrowaway: false,
      isScratch: !this.#runsFlux,
    }
    return {
      verdicts: await Promise.all(
        candidates.map(async (candidate) => examine(examiner, candidate, await this.#variablesOf(candidate.pair))),
      ),
    }
  }

  /** Finds the declaration behind a live name, which may have been filled in from a Secret. */
  #matcher(declarations: Declared[], resolveLive: ResolveLive): (ref: ObjectRef) => Declared | undefined {
    const exact = new Map<string, Declared>()
    const patterns: [RegExp, Declared][] = []
    for (const declared of declarations) {
      const key = keyOf(refOf(declared.object))
      const real = realText(key, this.#vault, ({ template }) => template && resolveLive(template))
      if (real !== undefined) exact.set(real, declared)
      else patterns.push([new RegExp(`^${this.#vault.replaceTokens(escapeRegExp(key), () => '[^/]*')}$`), declared])
    }
    return (ref) => exact.get(keyOf(ref)) ?? patterns.find(([pattern]) => pattern.test(keyOf(ref)))?.[1]
  }

  #held(
    entry: InventoryEntry,
    shown: ObjectRef,
    declared: Declared | undefined,
    owner: KubeObject,
    fromInventory: boolean,
  ): Held {
    const current: Held['current'] = async () => {
      const resource =
        (await this.#api.resource(entry.apiVersion, entry.kind)) ??
        (await this.#api.anyVersion(entry.group, entry.kind))
      const live = this.#vault.hasTokens(keyOf(entry))
        ? 'forbidden'
        : await this.#api.get(resource, entry.namespace, entry.name)
      const asOwned = (object: KubeObject): KubeObject => withMetadata(object, 'labels', ownerLabels(owner))
      // Without Flux nothing has set owner labels, so their absence protects nothing.
      if (live !== 'forbidden') return live && { object: fromInventory || labelledOwner(live) ? live : asOwned(live) }
      const remark = uncheckedFinding(
        'not-validated',
        'It could not be read, so a label or annotation that protects it in the cluster would be missed. Grant get to check it.',
      )
      return {
        object: asOwned(
          declared?.object ?? { apiVersion: entry.apiVersion, kind: entry.kind, metadata: { name: entry.name } },
        ),
        remark,
      }
    }
    return { ref: shown, apiVersion: entry.apiVersion, declared, current }
  }

  override async holdings(
    owner: KubeObject,
    pair: UnitPair | undefined,
    declared: Declared[],
    wanted: Declared[],
  ): Promise<Held[]> {
    const isFlux = (pair?.head ?? pair?.base)?.isFlux ?? true
    const inventory = isFlux ? inventoryOf(await this.#liveKustomization(owner)) : undefined
    const { resolve: resolveLive, templated } = await this.#variablesOf(pair)
    const real = (text: string): string =>
      realText(text, this.#vault, ({ template }) => template && resolveLive(template)) ?? text
    if (!inventory) {
      return declared.map((each) => {
        const ref = refOf(each.object)
        return this.#held(
          {
            ...ref,
            name: real(ref.name),
            namespace: ref.namespace && real(ref.namespace),
            apiVersion: each.object.apiVersion,
          },
          ref,
          each,
          owner,
          false,
        )
      })
    }
    const inBase = this.#matcher(declared, resolveLive)
    const isWanted = new Set(wanted.map(({ object }) => keyOf(refOf(object))))
    // An earlier revision may have named an object after a secret.
    return inventory.map((entry) => {
      const known = inBase(entry)
      const shown = known
        ? refOf(known.object)
        : isWanted.has(keyOf(entry))
          ? entry
          : { ...entry, name: templated(entry.name), namespace: entry.namespace && templated(entry.namespace) }
      return this.#held(entry, shown, known, owner, true)
    })
  }
}
