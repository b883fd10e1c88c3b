import { KEYS_ONLY } from '../../appliers/kustomization/variables.ts'
import { Api } from '../../cluster/api.ts'
import { ClusterError } from '../../cluster/client.ts'
import { Kubeconfig } from '../../cluster/kubeconfig.ts'
import type { LiveFacts } from '../../fleet/applier.ts'
import { type Cluster, clusterPath } from '../../fleet/roots/clusters.ts'
import { cached, once } from '../../lib/memo.ts'
import { labelledOwner } from '../../manifest/flux.ts'
import { mapAt, textAt } from '../../manifest/json.ts'
import { errorFinding, type Finding, failed, uncheckedFinding } from '../../plan/finding.ts'
import type { Vault } from '../../secrets/vault.ts'
import { UserError } from '../../system/errors.ts'
import type { Target, Targets } from '../target.ts'
import { type Identity, identify } from './identify.ts'
import { LiveTarget } from './target.ts'

export interface LiveSettings {
  kubeconfig: string | undefined
  /** Each is `NAME` or `PATH=NAME`. */
  contexts: readonly string[]
  clusters: Cluster[]
  vault: Vault
}

interface Server extends Identity {
  api: Api
}

/** Gives each entry point the API server that it belongs to, and never another. */
export class LiveTargets implements Targets {
  readonly #settings: LiveSettings
  readonly #apis = new Map<string, Api>()
  readonly #assigned = new Map<string, string>()
  /** The contexts that are tried, in order, for an entry point that has none assigned. */
  readonly #candidates: string[]
  /** The one context that the user plainly means, if there is one. */
  readonly #chosen: string | undefined
  readonly #servers = new Map<string, Promise<Server>>()

  constructor(settings: LiveSettings) {
    this.#settings = settings
    const kubeconfig = new Kubeconfig(settings.kubeconfig)
    const named: string[] = []
    for (const given of settings.contexts) {
      const [, path, name = given] =
        (kubeconfig.contexts.includes(given) ? undefined : /^([^=]+)=(.+)$/.exec(given)) ?? []
      if (path !== undefined && !settings.clusters.some((cluster) => cluster.path === clusterPath(path))) {
        throw new UserError(
          `The context ${name} is given for ${path}, which is no entry point. They are: ${settings.clusters.map((cluster) => cluster.path).join(', ')}.`,
        )
      }
      if (path === undefined) named.push(name)
      else this.#assigned.set(clusterPath(path), name)
    }
    // A user's own kubeconfig holds unrelated clusters, so its other contexts are not dialled unless it was named.
    const implied = [
      ...(kubeconfig.current ? [kubeconfig.current] : []),
      ...(settings.kubeconfig ? kubeconfig.contexts : []),
    ]
    this.#candidates = [...new Set(settings.contexts.length > 0 ? named : implied)]
    this.#chosen = settings.contexts.length === 0 ? kubeconfig.current : named.length === 1 ? named[0] : undefined
    if (this.#candidates.length + this.#assigned.size === 0)
      throw new UserError('The kubeconfig has no current context. Name one with --context.')
    for (const context of [...this.#candidates, ...this.#assigned.values()])
      this.#apis.set(context, new Api(kubeconfig.connect(context)))
  }

  #server(context: string): Promise<Server> {
    const api = this.#apis.get(context) as Api
    return cached(this.#servers, context, async () => ({ api, ...(await identify(api, this.#settings.clusters)) }))
  }

  async #assignedServer(cluster: Cluster, context: string): Promise<Server> {
    const server = await this.#server(context)
    const [other] = server.matches
    if (!other || cluster.flavour !== 'flux' || server.matches.includes(cluster)) return server
    throw failed(
      'cluster-unmatched',
      `The context ${context} is given for ${cluster.path}, but its Flux follows ${other.path}. Correct --context.`,
    )
  }

  async #match(cluster: Cluster): Promise<Server | undefined> {
    const assigned = this.#assigned.get(cluster.path)
    if (assigned) return this.#assignedServer(cluster, assigned)
    let unreachable: unknown
    for (const context of this.#candidates) {
      const server = await this.#server(context).catch((error: unknown) => {
        unreachable ??= error
      })
      if (server?.matches.includes(cluster)) return server
    }
    if (unreachable) throw unreachable
    const server = this.#chosen === undefined ? undefined : await this.#server(this.#chosen)
    const isOnlyOne = this.#settings.clusters.filter(({ selected }) => selected).length === 1
    // A server without Flux is no Flux cluster's own, so it cannot be mistaken for one. Nothing tells where an overlay belongs.
    return (cluster.flavour === 'flux' ? server?.runsFlux === false : isOnlyOne) ? server : undefined
  }

  async open(cluster: Cluster, findings: Finding[]): Promise<Target | undefined> {
    const server = await this.#match(cluster)
    if (server) return new LiveTarget(server.api, this.#settings.vault, server.runsFlux || cluster.flavour !== 'flux')
    const others = await Promise.all(
      this.#settings.clusters
        .filter(({ selected }) => selected)
        .map((other) => this.#match(other).catch(() => undefined)),
    )
    const message = `No context of the kubeconfig belongs to this cluster, so it was compared through Git. Name one with --context ${cluster.path}=NAME.`
    findings.push((others.some(Boolean) ? uncheckedFinding : errorFinding)('cluster-unmatched', message))
    return undefined
  }

  /** A cluster that fails here fails again when it is compared, and is reported then. */
  liveFacts(cluster: Cluster): LiveFacts {
    const read = async (
      apiVersion: string,
      kind: string,
      namespace: string | undefined,
      name: string,
    ): ReturnType<LiveFacts['variables']> => {
      try {
        const api = (await this.#match(cluster))?.api
        const object = await api?.get(await api.resource(apiVersion, kind), namespace, name)
        return object === 'forbidden' ? undefined : object
      } catch (error) {
        if (error instanceof ClusterError) return undefined
        throw error
      }
    }
    return {
      variables: async ({ kind, namespace, name }) => {
        const object = await read('v1', kind, namespace, name)
        // A ConfigMap that some Kustomization applied may have had a secret substituted into it.
        if (!object || kind === 'ConfigMap') return object && !labelledOwner(object) ? object : undefined
        const data = Object.keys(mapAt(object, 'data')).map((key) => [
          key,
          this.#settings.vault.conceal({ secret: true }, `${namespace}/${name}/${key}`),
        ])
        return {
          apiVersion: 'v1',
          kind,
          metadata: { name, namespace },
          data: Object.fromEntries(data),
          [KEYS_ONLY]: true,
        }
      },
      fluxVersion: once(
        async () =>
          /^v2\.\d+\.\d+/.exec(
            textAt(
              await read('v1', 'Namespace', undefined, 'flux-system'),
              'metadata',
              'labels',
              'app.kubernetes.io/version',
            ) ?? '',
          )?.[0],
      ),
    }
  }
}
