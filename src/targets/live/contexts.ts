import { Api } from '../../cluster/api.ts'
import { type ContextChoice, chooseContexts } from '../../cluster/context-choice.ts'
import { Kubeconfig } from '../../cluster/kubeconfig.ts'
import type { TargetFacts } from '../../fleet/workspace.ts'
import { cached, once } from '../../lib/memo.ts'
import { errorFinding, type Finding, failed, uncheckedFinding } from '../../plan/finding.ts'
import { type Cluster, clusterPath } from '../../roots/clusters.ts'
import { isInFleet } from '../../roots/providers/fleet-mount.ts'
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
  /** The values of `--context`: `NAME` or `PATH=NAME`. */
  contexts: readonly string[]
  clusters: Cluster[]
  vault: Vault
}

interface IdentifiedServer extends Identity {
  api: Api
}

const belongsTo = ({ path }: Cluster, { matches }: Identity): boolean =>
  matches.some((match) => match.path === path)

/** Gives each entry point the API server that it belongs to, and never another. */
export class LiveTargets implements Targets {
  readonly #settings: LiveSettings
  readonly #apis = new Map<string, Api>()
  readonly #assigned = new Map<string, string>()
  readonly #candidates: ContextChoice['candidates']
  readonly #chosen: ContextChoice['chosen']
  readonly #servers = new Map<string, Promise<IdentifiedServer>>()

  constructor(settings: LiveSettings) {
    this.#settings = settings
    const kubeconfig = new Kubeconfig(settings.kubeconfig)
    const { clusters, contexts } = settings
    const choice = chooseContexts(kubeconfig, contexts, settings.kubeconfig !== undefined)
    for (const [path, context] of choice.assigned) {
      if (!clusters.some((cluster) => cluster.path === clusterPath(path)))
        throw new UserError(
          `The context ${context} is given for ${path}, which is no entry point. They are: ${clusters.map((cluster) => cluster.path).join(', ')}.`,
        )
      this.#assigned.set(clusterPath(path), context)
    }
    this.#candidates = choice.candidates
    this.#chosen = choice.chosen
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
    if (!other || cluster.flavour !== 'flux' || belongsTo(cluster, server)) return server
    throw failed(
      'cluster-unmatched',
      `The context ${context} is given for ${cluster.path}, but its Flux follows ${other.path}. Correct --context.`,
    )
  }

  async #match(cluster: Cluster): Promise<IdentifiedServer | undefined> {
    const entry = cluster.entries.head
    if (entry?.context !== undefined)
      return { api: this.#apis.get(entry.context) as Api, runsFlux: true, matches: [cluster] }
    const assigned = this.#assigned.get(cluster.path)
    if (assigned) return this.#assignedServer(cluster, assigned)
    let unreachable: unknown
    for (const context of this.#candidates) {
      const server = await this.#server(context).catch((error: unknown) => {
        unreachable ??= error
      })
      if (server && belongsTo(cluster, server)) return server
    }
    if (unreachable) throw unreachable
    const server = this.#chosen === undefined ? undefined : await this.#server(this.#chosen)
    const isOnlyOne = this.#settings.clusters.filter(({ selected }) => selected).length === 1
    // Nothing in a cluster tells which overlay it runs, and a tenant may not see the fleet's root.
    const cannotTell =
      cluster.flavour !== 'flux' || (server?.hidesRoot && isInFleet(entry?.sourceRoot))
    if (cannotTell) return isOnlyOne ? server : undefined
    // A server without Flux cannot be mistaken for another of the repository's clusters.
    return server?.runsFlux === false ? server : undefined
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
