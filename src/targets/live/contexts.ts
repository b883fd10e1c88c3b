import { Api } from '../../cluster/api.ts'
import { Kubeconfig } from '../../cluster/kubeconfig.ts'
import type { TargetFacts } from '../../fleet/workspace.ts'
import { cached, once } from '../../lib/memo.ts'
import { errorFinding, type Finding, failed, uncheckedFinding } from '../../plan/finding.ts'
import { type Cluster, clusterPath } from '../../roots/clusters.ts'
import type { Vault } from '../../secrets/vault.ts'
import { UserError } from '../../system/errors.ts'
import { dryRunNeeds } from '../dry-run/needs.ts'
import { GIT_TARGET } from '../git.ts'
import type { Target, Targets } from '../target.ts'
import { liveFacts } from './facts.ts'
import { type Identity, identify } from './identify.ts'
import { LiveTarget } from './target.ts'

export interface LiveSettings {
  kubeconfig: string | undefined
  /** Each is `NAME` or `PATH=NAME`. */
  contexts: readonly string[]
  clusters: Cluster[]
  vault: Vault
}

interface IdentifiedServer extends Identity {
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
  readonly #servers = new Map<string, Promise<IdentifiedServer>>()

  constructor(settings: LiveSettings) {
    this.#settings = settings
    const kubeconfig = new Kubeconfig(settings.kubeconfig)
    const named: string[] = []
    for (const given of settings.contexts) {
      const [, path, name = given] =
        (kubeconfig.contexts.includes(given) ? undefined : /^([^=]+)=(.+)$/.exec(given)) ?? []
      if (
        path !== undefined &&
        !settings.clusters.some((cluster) => cluster.path === clusterPath(path))
      ) {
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
    this.#chosen =
      settings.contexts.length === 0
        ? kubeconfig.current
        : named.length === 1
          ? named[0]
          : undefined
    if (this.#candidates.length + this.#assigned.size === 0)
      throw new UserError('The kubeconfig has no current context. Name one with --context.')
    for (const context of [...this.#candidates, ...this.#assigned.values()])
      this.#apis.set(context, new Api(kubeconfig.connect(context)))
  }

  #server(context: string): Promise<IdentifiedServer> {
    const api = this.#apis.get(context) as Api
    return cached(this.#servers, context, async () => ({
      api,
      ...(await identify(api, this.#settings.clusters)),
    }))
  }

  async #assignedServer(cluster: Cluster, context: string): Promise<IdentifiedServer> {
    const server = await this.#server(context)
    const [other] = server.matches
    if (!other || cluster.flavour !== 'flux' || server.matches.includes(cluster)) return server
    throw failed(
      'cluster-unmatched',
      `The context ${context} is given for ${cluster.path}, but its Flux follows ${other.path}. Correct --context.`,
    )
  }

  async #match(cluster: Cluster): Promise<IdentifiedServer | undefined> {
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
    return (cluster.flavour === 'flux' ? server?.runsFlux === false : isOnlyOne)
      ? server
      : undefined
  }

  readonly needs = dryRunNeeds

  async open(cluster: Cluster): Promise<{ target: Target; findings: Finding[] }> {
    const server = await this.#match(cluster)
    if (server) {
      const target = new LiveTarget(
        server.api,
        this.#settings.vault,
        server.runsFlux || cluster.flavour !== 'flux',
      )
      return { target, findings: [] }
    }
    const others = await Promise.all(
      this.#settings.clusters
        .filter(({ selected }) => selected)
        .map((other) => this.#match(other).catch(() => undefined)),
    )
    const message = `No context of the kubeconfig belongs to this cluster, so it was compared through Git. Name one with --context ${cluster.path}=NAME.`
    const finding = (others.some(Boolean) ? uncheckedFinding : errorFinding)(
      'cluster-unmatched',
      message,
    )
    return { target: GIT_TARGET, findings: [finding] }
  }

  facts(cluster: Cluster): TargetFacts {
    const connect = once(async () => {
      const server = await this.#match(cluster)
      return (
        server && { api: server.api, isOwnCluster: server.runsFlux || cluster.flavour !== 'flux' }
      )
    })
    return liveFacts(connect, this.#settings.vault)
  }
}
