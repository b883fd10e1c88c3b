import {
  hasChanged,
  localChartNames,
  mayHoldChangedRelease,
  pairReleases,
  type ReleasePair,
} from '../appliers/helm-release/references.ts'
import { isPartial } from '../kustomize/inputs.ts'
import { outlineOf } from '../kustomize/may-yield.ts'
import { isDefined } from '../lib/collections.ts'
import { once } from '../lib/memo.ts'
import { bothSides, onBothSides, SIDES, type Sides } from '../lib/sides.ts'
import { isKustomization, qualifiedName, variableRefsOf } from '../manifest/flux.ts'
import { idOf, isCrd, isNamespace, type KubeObject, keyOf, refOf } from '../manifest/object.ts'
import { failed } from '../plan/finding.ts'
import { locationOf } from '../sources/location.ts'
import { reasonsFor } from './affected.ts'
import { type LiveFacts, objectsOf, type Unit, type Workspace } from './applier.ts'
import { Walk, type Wanted } from './pass.ts'
import type { Cluster } from './roots/clusters.ts'
import { initialRoot, originLocation, type Root, refineRoot } from './roots/root.ts'
import type { Need } from './visit.ts'

export interface UnitPair extends Partial<Sides<Unit>> {
  key: string
  name: string
  /** Empty if it is not affected. */
  reasons: string[]
}

const PASSES = 100

/** The Kustomizations of one cluster at both revisions, of which only the affected and the needed are built. */
export class ClusterTree {
  readonly cluster: Cluster
  roots: Partial<Sides<Root>> = {}
  pairs: UnitPair[] = []
  releases: ReleasePair[] = []
  #walks: Sides<Walk> | undefined
  #liveVersion: string | undefined
  readonly #workspace: Workspace
  readonly #live: LiveFacts | undefined
  readonly #needs = new Map<string, Need>()
  readonly #searched = new Set<string>()
  readonly #liveObjects = new Map<string, KubeObject | undefined>()
  readonly #originLocation = once(async () =>
    this.cluster.flavour === 'flux' ? originLocation(this.#workspace) : undefined,
  )
  readonly #chartNames = once(() =>
    this.#workspace.revisions.changedPaths.length > 0 ? localChartNames(this.#workspace.revisions) : [],
  )

  private constructor(cluster: Cluster, workspace: Workspace, live: LiveFacts | undefined) {
    this.cluster = cluster
    this.#workspace = workspace
    this.#live = live
  }

  static async discover(cluster: Cluster, workspace: Workspace, live?: LiveFacts): Promise<ClusterTree> {
    const tree = new ClusterTree(cluster, workspace, live)
    tree.roots = await onBothSides(
      async (side) => cluster.entries[side] && initialRoot(cluster.entries[side], workspace),
    )
    await tree.#complete()
    return tree
  }

  get walks(): Sides<Walk> {
    return this.#walks as Sides<Walk>
  }

  get affected(): UnitPair[] {
    return this.pairs.filter(({ reasons }) => reasons.length > 0)
  }

  async #ownLocations(): Promise<string[]> {
    const locations = Object.values(this.roots)
      .filter(isDefined)
      .map(({ source }) => (source ? locationOf(source) : this.#originLocation()))
    return (await Promise.all(locations)).filter(isDefined)
  }

  async #settle(): Promise<void> {
    const seen: string[] = []
    for (let pass = 0; pass < PASSES; pass++) {
      const shared = {
        workspace: this.#workspace,
        ownLocations: await this.#ownLocations(),
        needs: this.#needs,
        liveObjects: this.#liveObjects,
        liveVersion: this.#liveVersion,
      }
      const previous = this.#walks ?? {}
      const walks = await onBothSides((side) => new Walk({ ...shared, side, root: this.roots[side] }, previous).run())
      this.#walks = walks
      this.roots = bothSides(
        (side) => this.roots[side] && refineRoot(this.roots[side], walks[side].units.values().next().value),
      )
      const signature = SIDES.map((side) => walks[side].signature()).join('\n\n')
      if (signature === seen.at(-1)) return
      if (seen.includes(signature)) break
      seen.push(signature)
    }
    throw failed(
      'dependency-cycle',
      'The Kustomizations never settle: one of them builds a source or a variable that undoes its own build. Break that loop.',
    )
  }

  #need(pair: UnitPair, need: NonNullable<Need>): boolean {
    const current = this.#needs.get(pair.key)
    if (current === 'fetch' || current === need) return false
    this.#needs.set(pair.key, need)
    const isDone = (unit: Unit | undefined): boolean =>
      !unit || (unit.build !== undefined && (need === 'build' || !isPartial(unit.inputs)))
    return !isDone(pair.base) || !isDone(pair.head)
  }

  #buildWhere(test: (unit: Unit) => boolean): boolean {
    const unbuilt = (unit: Unit | undefined): boolean => unit !== undefined && unit.build === undefined && test(unit)
    return (
      this.pairs
        .filter(({ base, head }) => unbuilt(head) || (base?.localInputs.key !== head?.localInputs.key && unbuilt(base)))
        .filter((pair) => this.#need(pair, 'build')).length > 0
    )
  }

  #search(wanted: Wanted[]): boolean {
    // A search is repeated once more Kustomizations are known.
    const generation = this.pairs.length
    const fresh = wanted.filter(({ kind, name }) => !this.#searched.has(`${generation}/${kind}/${name}`))
    for (const { kind, name } of fresh) this.#searched.add(`${generation}/${kind}/${name}`)
    return (
      fresh.length > 0 &&
      this.#buildWhere((unit) => fresh.some(({ kind, name }) => outlineOf(unit.localInputs).mayDeclare(kind, name)))
    )
  }

  /** Whether an object that comes or goes is created or deleted depends on who else declares it. */
  #findRivals(): boolean {
    const only = (unit: Unit | undefined, other: Unit | undefined): KubeObject[] => {
      const others = new Set(objectsOf(other).map(({ object }) => keyOf(refOf(object))))
      return objectsOf(unit).flatMap(({ object }) => (others.has(keyOf(refOf(object))) ? [] : [object]))
    }
    const differing = this.affected.filter(({ base, head }) => base?.build !== head?.build)
    const removed = differing.flatMap(({ base, head }) => only(base, head))
    // A deleted Namespace, definition or root takes objects with it that any Kustomization may hold.
    const isRoot = (object: KubeObject): boolean =>
      isKustomization(object) && qualifiedName(object) === this.pairs[0]?.name
    if (removed.some((object) => isNamespace(object) || isCrd(object) || isRoot(object)))
      return this.#buildWhere(() => true)
    return this.#search(
      [...removed, ...differing.flatMap(({ base, head }) => only(head, base))].map(({ kind, metadata }) => ({
        kind,
        name: metadata.name,
      })),
    )
  }

  async #findReleases(): Promise<boolean> {
    if (!this.#workspace.helm) return false
    if (this.#buildWhere(mayHoldChangedRelease(this.walks, this.#chartNames()))) return true
    this.releases = await pairReleases(this.walks)
    const changed = this.releases.filter(hasChanged).flatMap(({ base, head }) => [base, head].filter(isDefined))
    const pairs = new Map(this.pairs.map((pair) => [pair.key, pair]))
    for (const { unit, object } of changed) {
      const reasons = pairs.get(unit.key)?.reasons
      if (reasons?.length === 0) reasons.push(`the chart or values of HelmRelease ${object.metadata.name} changed`)
    }
    return this.#search([
      ...changed.flatMap(({ missing }) => missing),
      ...SIDES.flatMap((side) => [...this.walks[side].wanted.values()]),
    ])
  }

  /** Only references that the base already has are read, so a pull request cannot choose what is. */
  async #askCluster(): Promise<boolean> {
    const users = this.pairs.flatMap(({ base, head }) => (base?.build && head && base.home === undefined ? [base] : []))
    if (
      !this.#live ||
      (this.affected.length === 0 && users.every((unit) => unit.variables.unknownSources.length === 0))
    )
      return false
    const known = this.#liveObjects.size
    for (const unit of users) {
      for (const reference of variableRefsOf(unit.definition)) {
        const isUnknown = unit.variables.unknownSources.some((source) => idOf(source) === idOf(reference))
        if (isUnknown && !this.#liveObjects.has(idOf(reference)))
          this.#liveObjects.set(idOf(reference), await this.#live.variables(reference))
      }
    }
    const version = this.#liveVersion
    if (!this.#workspace.fluxVersion && !this.roots.head?.fluxVersion)
      this.#liveVersion = await this.#live.fluxVersion()
    return this.#liveObjects.size > known || this.#liveVersion !== version
  }

  async #widen(): Promise<boolean> {
    const { base, head } = this.walks
    this.pairs = [...new Set([...head.units.keys(), ...base.units.keys()])].map((key) => {
      const units = { base: base.units.get(key), head: head.units.get(key) }
      const reasons = reasonsFor(units.base, units.head)
      return {
        key,
        name: (units.head ?? units.base)?.name ?? '',
        ...units,
        reasons: this.#workspace.all && reasons.length === 0 ? ['--all is set'] : reasons,
      }
    })
    // Sources come first: until they are found, a Kustomization may only seem affected.
    if (this.#search(SIDES.flatMap((side) => [...this.walks[side].wanted.values()]))) return true
    if (this.affected.filter((pair) => this.#need(pair, 'fetch')).length > 0) return true
    return (await this.#askCluster()) || this.#findRivals() || this.#findReleases()
  }

  async #complete(): Promise<void> {
    do await this.#settle()
    while (await this.#widen())
  }

  /** Also builds the Kustomizations that pass the test, for what they may hold. False if they all were built. */
  async include(test: (unit: Unit) => boolean): Promise<boolean> {
    const isWidened = this.#buildWhere(test)
    if (isWidened) await this.#complete()
    return isWidened
  }

  /** Builds these Kustomizations in full, foreign sources and remote bases included. */
  async fetch(names: readonly string[]): Promise<void> {
    if (this.pairs.filter((pair) => names.includes(pair.name) && this.#need(pair, 'fetch')).length > 0)
      await this.#complete()
  }

  /** Also builds the Kustomizations that may declare these objects. */
  async search(wanted: Wanted[]): Promise<void> {
    if (this.#search(wanted)) await this.#complete()
  }
}
