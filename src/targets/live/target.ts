import type { Api } from '../../cluster/api.ts'
import { batchedReads } from '../../cluster/batched-reads.ts'
import { type InventoryEntry, inventoryOf } from '../../cluster/inventory.ts'
import { type ApplierPair, latestOf } from '../../fleet/applier.ts'
import type { ClusterState, Declared } from '../../fleet/state.ts'
import { escapeRegExp } from '../../lib/glob.ts'
import { cached } from '../../lib/memo.ts'
import { hasOwnerLabels } from '../../manifest/flux.ts'
import { at } from '../../manifest/json.ts'
import {
  type KubeObject,
  keyOf,
  type ObjectRef,
  refOf,
  withMetadata,
} from '../../manifest/object.ts'
import { errorFinding, type Finding, uncheckedFinding } from '../../plan/finding.ts'
import type { Vault } from '../../secrets/vault.ts'
import { dryRun, userOf } from '../dry-run/apply.ts'
import { type ResolveLive, realText } from '../dry-run/payload.ts'
import { PendingObjects } from '../dry-run/pending-objects.ts'
import { messageOfAnswer } from '../dry-run/status-causes.ts'
import { type LiveVariables, NOTHING_LIVE, readLiveVariables } from '../dry-run/variables.ts'
import type { ApplyResult, InventoryItem, ObjectPair, Owner, Target } from '../target.ts'
import { readLive } from './facts.ts'

const UNREADABLE = uncheckedFinding(
  'not-validated',
  'The object could not be read, so a label or annotation that protects it in the cluster would be missed.',
  { remedy: 'Grant get to check it.' },
)

/**
 * Compares with a live cluster, by reads and dry-runs alone. Remote clusters that this one manages
 * are not reached.
 */
export class LiveTarget implements Target {
  readonly name = 'cluster'
  readonly isLive = true
  readonly #api: Api
  readonly #vault: Vault
  readonly #isOwnCluster: boolean
  readonly #appliers = new Map<string, Promise<KubeObject | undefined>>()
  readonly #variables = new Map<string, Promise<LiveVariables>>()

  constructor(api: Api, vault: Vault, isOwnCluster: boolean) {
    this.#api = api
    this.#vault = vault
    this.#isOwnCluster = isOwnCluster
  }

  get liveApi(): Api | undefined {
    return this.#isOwnCluster ? this.#api : undefined
  }

  reaches(destination: string | undefined): boolean {
    return destination === undefined
  }

  async #liveApplier({ object }: Pick<Owner, 'object'>): Promise<KubeObject | undefined> {
    // An overlay is no object of the cluster.
    if (!this.#isOwnCluster || !object.apiVersion) return undefined
    return cached(this.#appliers, keyOf(refOf(object)), () => readLive(this.#api, object))
  }

  async #variablesOf(pair: ApplierPair | undefined): Promise<LiveVariables> {
    if (!pair) return NOTHING_LIVE
    return cached(this.#variables, pair.key, async () =>
      readLiveVariables(this.#api, pair, await this.#liveApplier(latestOf(pair)), this.#vault),
    )
  }

  /** `flux suspend` holds until Git says otherwise. */
  async isSuspended({ base, head }: ApplierPair): Promise<boolean> {
    if (!head) return false
    const gitDecides =
      head.policy.suspended ||
      base?.policy.suspended ||
      at(head.object, 'spec', 'suspend') !== undefined
    const live = gitDecides ? undefined : await this.#liveApplier(head)
    return (live ? head.kind.policy(live, head.settings) : head.policy).suspended
  }

  async has(
    apiVersion: string,
    { kind, namespace, name }: ObjectRef,
  ): Promise<boolean | undefined> {
    if (!this.#isOwnCluster || this.#vault.hasTokens([name, namespace ?? null])) return undefined
    const live = await this.#api.get(await this.#api.resource(apiVersion, kind), namespace, name)
    return live === 'forbidden' ? undefined : live !== undefined
  }

  apply(objects: readonly ObjectPair[], state: ClusterState): Promise<ApplyResult[]> {
    const server = {
      api: this.#api,
      read: batchedReads(this.#api),
      vault: this.#vault,
      pending: new PendingObjects(state, undefined),
      isOwnCluster: this.#isOwnCluster,
      isSeeded: false,
    }
    return Promise.all(
      objects.map(async (each) => dryRun(server, each, await this.#variablesOf(each.pair))),
    )
  }

  /** Finds the declaration behind a live name, which may have been filled in from a Secret. */
  #matcher(
    declarations: readonly Declared[],
    resolveLive: ResolveLive,
  ): (ref: ObjectRef) => Declared | undefined {
    const exact = new Map<string, Declared>()
    const patterns: [RegExp, Declared][] = []
    for (const declared of declarations) {
      const key = keyOf(refOf(declared.object))
      const real = realText(key, this.#vault, ({ template }) => template && resolveLive(template))
      if (real !== undefined) exact.set(real, declared)
      else
        patterns.push([
          new RegExp(`^${this.#vault.replaceTokens(escapeRegExp(key), () => '[^/]*')}$`),
          declared,
        ])
    }
    return (ref) =>
      exact.get(keyOf(ref)) ?? patterns.find(([pattern]) => pattern.test(keyOf(ref)))?.[1]
  }

  /**
   * `entry` names the object as the cluster does. Where it comes from Git, no inventory vouches for
   * it.
   */
  #probes(
    entry: InventoryEntry,
    owner: Owner,
    state: ClusterState,
    isFromGit: boolean,
  ): Pick<InventoryItem, 'current' | 'deletionRefusal'> {
    const { apiVersion, group, kind, namespace, name } = entry
    const isNameKnown = !this.#vault.hasTokens(keyOf(entry))
    const findResource = async () =>
      (await this.#api.resource(apiVersion, kind)) ?? this.#api.anyVersion(group, kind)
    return {
      current: async () => {
        // Flux asks for the version in its inventory, and forgets the object if that is no longer
        // served.
        if (!isFromGit && !(await this.#api.resource(apiVersion, kind))) return undefined
        const live = isNameKnown
          ? await this.#api.get(await findResource(), namespace, name)
          : 'forbidden'
        if (live === 'forbidden') return { finding: UNREADABLE }
        // Without Flux nothing has set owner labels, so their absence protects nothing.
        const isUnlabelled = live && isFromGit && !hasOwnerLabels(live)
        return (
          live && {
            live: isUnlabelled
              ? withMetadata(live, 'labels', owner.policy.apply.ownerLabels)
              : live,
          }
        )
      },
      deletionRefusal: async (): Promise<Finding | undefined> => {
        const user = this.#isOwnCluster && isNameKnown ? userOf(owner) : undefined
        const resource = user && (await findResource())
        if (!resource || new PendingObjects(state, undefined).grantsTo(owner)) return undefined
        const answer = await this.#api.dryRunDelete(resource, namespace, name, user)
        if (answer.status !== 403 || !messageOfAnswer(answer).includes('cannot delete resource'))
          return undefined
        const message = `The service account ${owner.policy.apply.serviceAccount} may not delete it, so pruning fails and it stays.`
        return errorFinding('deletion-refused', message, { remedy: 'Grant that permission first.' })
      },
    }
  }

  async inventory(owner: Owner, state: ClusterState): Promise<InventoryItem[]> {
    const { pair, policy } = owner
    const declared = state.objectsOf(pair?.base)
    const inventory = policy.prune.hasInventory
      ? inventoryOf(await this.#liveApplier(owner))
      : undefined
    const { resolve, templated } = await this.#variablesOf(pair)
    if (!inventory) {
      const real = (text: string): string =>
        realText(text, this.#vault, ({ template }) => template && resolve(template)) ?? text
      return declared.map((each) => {
        const [ref, { apiVersion }] = [refOf(each.object), each.object]
        const entry = {
          ...ref,
          apiVersion,
          name: real(ref.name),
          namespace: ref.namespace && real(ref.namespace),
        }
        return { ref, apiVersion, declared: each, ...this.#probes(entry, owner, state, true) }
      })
    }
    const inBase = this.#matcher(declared, resolve)
    const inHead = new Set(state.objectsOf(pair?.head).map(({ object }) => keyOf(refOf(object))))
    // An earlier revision may have named an object after a secret.
    const shown = (entry: InventoryEntry): ObjectRef =>
      inHead.has(keyOf(entry))
        ? entry
        : {
            ...entry,
            name: templated(entry.name),
            namespace: entry.namespace && templated(entry.namespace),
          }
    return inventory.map((entry) => {
      const known = inBase(entry)
      const ref = known ? refOf(known.object) : shown(entry)
      return {
        ref,
        apiVersion: entry.apiVersion,
        declared: known,
        ...this.#probes(entry, owner, state, false),
      }
    })
  }
}
