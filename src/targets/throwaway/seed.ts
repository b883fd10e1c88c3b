import { setTimeout as sleep } from 'node:timers/promises'
import type { ThrowawayApi } from '../../cluster/throwaway.ts'
import { at, listAt, textAt, withValue } from '../../manifest/json.ts'
import { groupOf, isCrd, type KubeObject } from '../../manifest/object.ts'
import type { Vault } from '../../secrets/vault.ts'
import { ClusterError } from '../../system/errors.ts'
import { Payload } from '../dry-run/payload.ts'
import { submit } from '../dry-run/send.ts'
import { NOTHING_LIVE } from '../dry-run/variables.ts'

const ESTABLISH_SECONDS = 30
// These would run, make the server call out, or alter what it says of other objects.
const NEVER_STORED =
  /^(Pod|Node|Binding|APIService|ResourceQuota|LimitRange|FlowSchema|PriorityLevelConfiguration|ServiceCIDR|CertificateSigningRequest)$/

function mayBeStored({ apiVersion, kind }: KubeObject): boolean {
  return groupOf(apiVersion) !== 'admissionregistration.k8s.io' && !NEVER_STORED.test(kind)
}

/** Writes objects into a throwaway cluster, in a form in which nothing of them takes effect. */
export class Seeder {
  readonly #api: ThrowawayApi
  readonly #vault: Vault
  #markers = 0

  constructor(api: ThrowawayApi, vault: Vault) {
    this.#api = api
    this.#vault = vault
  }

  /** False if it was not stored. A later apply removes a field only if it has the same manager. */
  async store(object: KubeObject, fieldManager?: string): Promise<boolean> {
    const resource = mayBeStored(object)
      ? await this.#api.resource(object.apiVersion, object.kind)
      : undefined
    if (!resource) return false
    const payload = new Payload(
      isCrd(object) ? withValue(object, ['spec', 'conversion'], undefined) : object,
      undefined,
      undefined,
      this.#vault,
      NOTHING_LIVE.resolve,
    )
    const outcome = await submit(
      payload,
      (sent) => this.#api.apply(resource, sent, fieldManager),
      () => true,
    )
    // A claim that is not bound may not even grow, and a real one is bound.
    if (outcome.type === 'accepted' && object.kind === 'PersistentVolumeClaim') {
      await this.#api.setStatus(resource, outcome.result, {
        phase: 'Bound',
        capacity: at(outcome.result, 'spec', 'resources', 'requests'),
      })
    }
    return outcome.type === 'accepted'
  }

  /** Stores definitions and waits until they are served. A short name of our own shows when an update has arrived. */
  async define(definitions: KubeObject[]): Promise<void> {
    const stored = await Promise.all(
      definitions.map(async (crd) => {
        const marker = `fluxplan${++this.#markers}`
        const served = listAt(crd, 'spec', 'versions').find(
          (version) => at(version, 'served') === true,
        )
        const isStored = await this.store(withValue(crd, ['spec', 'names', 'shortNames'], [marker]))
        return isStored && served
          ? [
              {
                marker,
                apiVersion: `${textAt(crd, 'spec', 'group')}/${textAt(served, 'name')}`,
                kind: textAt(crd, 'spec', 'names', 'kind') ?? '',
              },
            ]
          : []
      }),
    )
    const deadline = Date.now() + ESTABLISH_SECONDS * 1000
    for (const { marker, apiVersion, kind } of stored.flat()) {
      while (!(await this.#api.resource(apiVersion, kind))?.shortNames.includes(marker)) {
        if (Date.now() > deadline)
          throw new ClusterError(
            `The definition of ${kind} was not served after ${ESTABLISH_SECONDS} s. Check that no other definition has the same names.`,
          )
        await sleep(20)
        this.#api.forgetDiscovery()
      }
    }
  }
}
