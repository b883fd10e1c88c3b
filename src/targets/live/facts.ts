import type { Api } from '../../cluster/api.ts'
import { readStoredRelease } from '../../cluster/helm-storage.ts'
import { inventoryOf } from '../../cluster/inventory.ts'
import { type Applier, renderedBy } from '../../fleet/applier.ts'
import type { TargetFacts } from '../../fleet/workspace.ts'
import { once } from '../../lib/memo.ts'
import { OPERATOR_GROUP, type Reference } from '../../manifest/flux.ts'
import { mapAt, textAt } from '../../manifest/json.ts'
import { KEYS_ONLY } from '../../manifest/keys-only.ts'
import {
  groupOf,
  type KubeObject,
  keyOf,
  namespaceOf,
  refOf,
  withoutHashSuffix,
} from '../../manifest/object.ts'
import type { Vault } from '../../secrets/vault.ts'
import { ClusterError } from '../../system/errors.ts'

type LiveConnection = { api: Api; isOwnCluster: boolean }

/**
 * The cluster's own copy of an object, in any version. Undefined if it has none, or may not be
 * read.
 */
export async function readLive(api: Api, object: KubeObject): Promise<KubeObject | undefined> {
  const { apiVersion, kind, metadata } = object
  const resource =
    (await api.resource(apiVersion, kind)) ?? (await api.anyVersion(groupOf(apiVersion), kind))
  const live = await api.get(resource, namespaceOf(object), metadata.name)
  return live === 'forbidden' ? undefined : live
}

async function readReferenced(
  api: Api,
  { kind, namespace, name }: Reference,
  vault: Vault,
): Promise<KubeObject | undefined> {
  const named = {
    apiVersion: kind === 'ResourceSetInputProvider' ? `${OPERATOR_GROUP}/v1` : 'v1',
    kind,
    metadata: { name, namespace },
  }
  const object = await readLive(api, named)
  if (!object || kind !== 'Secret') return object
  const keys = Object.keys(mapAt(object, 'data'))
  const data = keys.map((key) => [
    key,
    vault.conceal({ secret: true }, `${namespace}/${name}/${key}`),
  ])
  return { ...named, data: Object.fromEntries(data), [KEYS_ONLY]: true }
}

async function generatedNames(api: Api, base: Applier, vault: Vault): Promise<Map<string, string>> {
  const isHashed = (name: string): boolean => withoutHashSuffix(name) !== name
  const generated = renderedBy(base)
    .map(({ object }) => object)
    .filter(
      ({ metadata, data }) =>
        isHashed(metadata.name) && vault.entriesIn(data).some((hidden) => hidden.encrypted),
    )
  if (generated.length === 0 || !base.policy.prune.hasInventory) return new Map()
  const inventory = (inventoryOf(await readLive(api, base.object)) ?? []).filter(({ name }) =>
    isHashed(name),
  )
  const byStem = new Map(
    inventory.map((entry) => [
      keyOf({ ...entry, name: withoutHashSuffix(entry.name) }),
      entry.name,
    ]),
  )
  return new Map(
    generated.flatMap((object) => {
      const live = byStem.get(
        keyOf({ ...refOf(object), name: withoutHashSuffix(object.metadata.name) }),
      )
      return live ? [[object.metadata.name, live] as const] : []
    }),
  )
}

async function fluxVersion(api: Api): Promise<string | undefined> {
  const namespace = await readLive(api, {
    apiVersion: 'v1',
    kind: 'Namespace',
    metadata: { name: 'flux-system' },
  })
  return /^v2\.\d+\.\d+/.exec(
    textAt(namespace, 'metadata', 'labels', 'app.kubernetes.io/version') ?? '',
  )?.[0]
}

/**
 * A cluster that fails here fails again when it is compared, and is reported then. It is asked only
 * once.
 */
export function liveFacts(
  connect: () => Promise<LiveConnection | undefined>,
  vault: Vault,
): TargetFacts {
  let hasFailed = false
  async function ask<T>(
    question: (connection: LiveConnection) => Promise<T>,
  ): Promise<T | undefined> {
    try {
      const connection = hasFailed ? undefined : await connect()
      return connection && (await question(connection))
    } catch (error) {
      if (!(error instanceof ClusterError)) throw error
      hasFailed = true
      return undefined
    }
  }
  const server = async ({ api, isOwnCluster }: LiveConnection) => {
    const [kubernetesVersion, apiVersions] = await Promise.all([
      api.kubernetesVersion(),
      api.apiVersions(),
    ])
    const readRelease = (namespace: string, name: string) =>
      ask(() => readStoredRelease(api, namespace, name))
    return {
      kubernetesVersion,
      apiVersions,
      isComplete: isOwnCluster,
      readRelease: isOwnCluster ? readRelease : undefined,
    }
  }
  return {
    server: once(async () => (await ask(server)) ?? {}),
    read: (reference) => ask(({ api }) => readReferenced(api, reference, vault)),
    fluxVersion: once(() => ask(({ api }) => fluxVersion(api))),
    isClusterScoped: ({ apiVersion, kind }) =>
      ask(async ({ api }) => {
        const resource = await api.resource(apiVersion, kind)
        return resource && !resource.namespaced
      }),
    isRunning: ({ object, kind, settings }) =>
      ask(async ({ api, isOwnCluster }) => {
        const live =
          isOwnCluster && !vault.hasTokens(keyOf(refOf(object))) && (await readLive(api, object))
        return live ? !kind.policy(live, settings).suspended : undefined
      }),
    generatedNames: async (base) =>
      (await ask(({ api }) => generatedNames(api, base, vault))) ?? new Map(),
  }
}
