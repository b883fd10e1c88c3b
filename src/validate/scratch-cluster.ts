import { setTimeout as sleep } from 'node:timers/promises'
import type { Resource } from '../cluster/api.ts'
import type { ThrowawayApi } from '../cluster/throwaway.ts'
import { withoutDescriptions } from '../definitions/structural.ts'
import { uniqueBy } from '../lib/collections.ts'
import { at, entriesOf, isEqual, type JsonMap, mapAt, textAt, withValue } from '../manifest/json.ts'
import { servedVersions } from '../manifest/kinds.ts'
import { groupOf, isCrd, isNamespace, type KubeObject, namespaceOf } from '../manifest/object.ts'
import type { Vault } from '../secrets/vault.ts'
import { ClusterError } from '../system/errors.ts'
import { normalise } from '../targets/dry-run/normalise.ts'
import { Payload } from '../targets/dry-run/payload.ts'
import { submit } from '../targets/dry-run/send.ts'
import { NOTHING_LIVE } from '../targets/dry-run/variables.ts'
import { ADMISSION_GROUP, markerPolicy, PROBE } from './marker-policy.ts'

const WAIT_SECONDS = 60
const REMOVAL_SECONDS = 10
// These would run, make the server call out, or alter what it says of other objects.
const NEVER_SEEDED =
  /^(Pod|Node|Binding|APIService|ResourceQuota|LimitRange|FlowSchema|PriorityLevelConfiguration|ServiceCIDR|CertificateSigningRequest)$/

interface StoredObject {
  resource: Resource
  object: KubeObject
  fieldManager: string | undefined
  /** The server came with an object of this name, which cannot be put back. */
  wasBuiltIn: boolean
}

async function comesTrue(test: () => Promise<boolean>, seconds: number): Promise<boolean> {
  for (const deadline = Date.now() + seconds * 1000; Date.now() < deadline; await sleep(20))
    if (await test()) return true
  return false
}

const bareNamespace = (name: string): KubeObject => ({
  apiVersion: 'v1',
  kind: 'Namespace',
  metadata: { name },
})

/** Writes objects into a throwaway cluster so that none of them runs, and takes them out again. */
export class ScratchCluster {
  readonly api: ThrowawayApi
  readonly #vault: Vault
  #stored: StoredObject[] = []
  /** The definitions that `define` has stored, by name. They stay when the cluster is cleared. */
  readonly #defined = new Map<string, { definition: KubeObject; isLeftOver: boolean }>()
  #markers = 0
  #hasAdmission = false

  constructor(api: ThrowawayApi, vault: Vault) {
    this.api = api
    this.#vault = vault
  }

  async #store(object: KubeObject, payload?: Payload, fieldManager?: string): Promise<boolean> {
    const resource = await this.api.resource(object.apiVersion, object.kind)
    if (!resource) return false
    const send = async (whole: KubeObject) => {
      // No controller would remove a finalizer.
      const sent = withValue(whole, ['metadata', 'finalizers'], undefined)
      const answer = await this.api.apply(resource, sent, fieldManager)
      if (answer.status < 300)
        this.#stored.push({
          resource,
          object: sent,
          fieldManager,
          wasBuiltIn: answer.status === 200,
        })
      return answer
    }
    return payload
      ? (await submit(payload, send, () => true)).type === 'accepted'
      : (await send(normalise(object))).status < 300
  }

  #storeFilledIn(object: KubeObject, fieldManager?: string): Promise<boolean> {
    const payload = new Payload(object, undefined, undefined, this.#vault, NOTHING_LIVE.resolve)
    return this.#store(object, payload, fieldManager)
  }

  async #setStatus(stored: StoredObject | undefined, status: JsonMap): Promise<void> {
    if (stored) await this.api.setStatus(stored.resource, stored.object, status)
  }

  #lastStored({ kind, metadata }: KubeObject): StoredObject | undefined {
    return this.#stored.findLast(
      ({ object }) =>
        object.kind === kind &&
        object.metadata.name === metadata.name &&
        object.metadata.namespace === metadata.namespace,
    )
  }

  /**
   * Stores the base of an object, and tells whether it was stored. A later apply removes a field
   * only if it has the same manager.
   */
  async seed(object: KubeObject, fieldManager: string): Promise<boolean> {
    if (groupOf(object.apiVersion) === ADMISSION_GROUP || NEVER_SEEDED.test(object.kind))
      return false
    if (isCrd(object)) return this.#store(harmlessDefinition(object), undefined, fieldManager)
    if (isNamespace(object)) return this.storeNamespace(object, fieldManager)
    const isStored = await this.#storeFilledIn(object, fieldManager)
    // A claim that is not bound may not even grow, and a real claim is bound.
    const claim = object.kind === 'PersistentVolumeClaim' ? this.#lastStored(object) : undefined
    const capacity = at(claim?.object, 'spec', 'resources', 'requests')
    await this.#setStatus(claim, { phase: 'Bound', capacity })
    return isStored
  }

  /** Takes a seeded object out again, and tells whether that worked. */
  async unseed(object: KubeObject): Promise<boolean> {
    const stored = this.#lastStored(object)
    return stored !== undefined && this.#remove(stored)
  }

  /** A policy can quote a Namespace in its message about another object, so secrets stay out. */
  async storeNamespace(namespace: KubeObject | string, fieldManager?: string): Promise<boolean> {
    const declared = typeof namespace === 'string' ? bareNamespace(namespace) : namespace
    const publicPart = (section: string): JsonMap =>
      Object.fromEntries(
        entriesOf(mapAt(declared.metadata, section)).filter(
          (entry) => !this.#vault.hasTokens(entry),
        ),
      )
    const { name } = declared.metadata
    const metadata = { name, labels: publicPart('labels'), annotations: publicPart('annotations') }
    const isStored = await this.#storeFilledIn({ ...bareNamespace(name), metadata }, fieldManager)
    if (!isStored) await this.#storeFilledIn(bareNamespace(name))
    return isStored
  }

  /** Removes the definition of this name if an earlier use of the cluster has left one. */
  async discardLeftover({ apiVersion, kind, metadata }: KubeObject): Promise<void> {
    if (!this.#defined.get(metadata.name)?.isLeftOver) return
    this.#defined.delete(metadata.name)
    const resource = (await this.api.resource(apiVersion, kind)) as Resource
    if (!(await this.#remove({ resource, object: { apiVersion, kind, metadata } })))
      throw new ClusterError(`The definition ${metadata.name} could not be replaced. Run again.`)
  }

  /** Gives a test of whether the definition is served. A short name shows that it has arrived. */
  async #storeDefinition(definition: KubeObject): Promise<() => Promise<boolean>> {
    const { name } = definition.metadata
    if (isEqual(this.#defined.get(name)?.definition.spec, definition.spec)) {
      this.#defined.set(name, { definition, isLeftOver: false })
      return async () => true
    }
    await this.discardLeftover(definition)
    const marker = `fluxplan${++this.#markers}`
    const marked = withValue(definition, ['spec', 'names', 'shortNames'], [marker])
    const isStored = await this.#store(harmlessDefinition(marked))
    if (isStored) this.#defined.set(name, { definition, isLeftOver: false })
    const [apiVersion] = servedVersions(definition)
    const kind = textAt(definition, 'spec', 'names', 'kind') ?? ''
    return async () => {
      if (!isStored || !apiVersion) return true
      this.api.forgetDiscovery(apiVersion)
      return (await this.api.resource(apiVersion, kind))?.shortNames.includes(marker) ?? false
    }
  }

  /** Stores definitions and waits until they are served. */
  async define(definitions: readonly KubeObject[]): Promise<void> {
    const tests = await Promise.all(definitions.map((each) => this.#storeDefinition(each)))
    for (const [index, isServed] of tests.entries())
      if (!(await comesTrue(isServed, WAIT_SECONDS)))
        throw new ClusterError(
          `The definition ${definitions[index]?.metadata.name} was not served after ${WAIT_SECONDS} s. Check that no other definition has the same names.`,
        )
    this.api.forgetDiscovery()
  }

  /** Stores objects that admission reads, with any token left in, and tells which were stored. */
  async govern(objects: readonly KubeObject[]): Promise<KubeObject[]> {
    const govern = async (object: KubeObject): Promise<KubeObject[]> => {
      if (!(await this.#store(object))) return []
      this.#hasAdmission = true
      if (object.kind !== 'ResourceQuota') return [object]
      // The server reads only the status, which a controller fills in. What is used is not known.
      const hard = mapAt(object, 'spec', 'hard')
      const used = Object.fromEntries(Object.keys(hard).map((name) => [name, '0']))
      await this.#setStatus(this.#lastStored(object), { hard, used })
      return [object]
    }
    return (await Promise.all(objects.map(govern))).flat()
  }

  /**
   * Admission reads from caches. They are current once a policy that was stored last is in force.
   */
  async awaitAdmission(): Promise<void> {
    if (!this.#hasAdmission) return
    const marker = `fluxplan${++this.#markers}`
    for (const object of markerPolicy(marker)) {
      const resource = await this.api.resource(object.apiVersion, object.kind)
      // Kubernetes before 1.30 has no such policies.
      if (!resource) return sleep(1000)
      await this.api.apply(resource, object)
    }
    const resource = (await this.api.resource(PROBE.apiVersion, PROBE.kind)) as Resource
    const isInForce = async (): Promise<boolean> => {
      const { warnings } = await this.api.dryRun(resource, PROBE, {})
      return warnings.some((text) => text.endsWith(`'${marker}': ${marker}`))
    }
    if (!(await comesTrue(isInForce, WAIT_SECONDS)))
      throw new ClusterError(
        `The admission policies were not in force after ${WAIT_SECONDS} s. Check the machine's load.`,
      )
  }

  async #remove({ resource, object }: Pick<StoredObject, 'resource' | 'object'>): Promise<boolean> {
    const [namespace, { name }] = [namespaceOf(object), object.metadata]
    await this.api.delete(resource, namespace, name)
    return comesTrue(async () => !(await this.api.get(resource, namespace, name)), REMOVAL_SECONDS)
  }

  /** Takes out what was stored. False if the cluster is not as good as new afterwards. */
  async clear(): Promise<boolean> {
    const isKept = (object: KubeObject): boolean =>
      isCrd(object) && this.#defined.has(object.metadata.name)
    const stored = this.#stored.filter(({ object }) => !isKept(object))
    for (const each of this.#defined.values()) each.isLeftOver = true
    this.#stored = []
    const namespaces = stored.filter(({ object }) => isNamespace(object))
    const others = uniqueBy(
      stored.filter(({ object }) => !isNamespace(object)),
      ({ resource, object }) =>
        this.api.pathOf(resource, namespaceOf(object), object.metadata.name),
    )
    if (others.some(({ wasBuiltIn }) => wasBuiltIn)) return false
    const removeAll = async (test: (object: KubeObject) => boolean): Promise<boolean> => {
      const chosen = others.filter(({ object }) => test(object))
      return (await Promise.all(chosen.map((each) => this.#remove(each)))).every(Boolean)
    }
    // A policy could refuse the other deletions.
    const isPolicy = ({ apiVersion }: KubeObject): boolean =>
      groupOf(apiVersion) === ADMISSION_GROUP
    if (!(await removeAll(isPolicy))) return false
    await this.awaitAdmission()
    this.#hasAdmission = false
    // Only a controller can finish the deletion of a Namespace, so each is emptied instead.
    await Promise.all(
      namespaces.map(({ resource, object, fieldManager }) =>
        this.api.apply(resource, bareNamespace(object.metadata.name), fieldManager),
      ),
    )
    const isClear =
      (await removeAll((object) => !isPolicy(object) && !isCrd(object))) && (await removeAll(isCrd))
    this.api.forgetDiscovery()
    return isClear
  }
}

/** The server would call a conversion webhook at whatever address the repository names. */
function harmlessDefinition(definition: KubeObject): KubeObject {
  return withValue(withoutDescriptions(definition), ['spec', 'conversion'], undefined)
}
