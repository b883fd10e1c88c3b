import type { Build } from '../appliers/kustomization/post-build.ts'
import { whyNoCascade, whyNotPruned, whyProtected } from '../appliers/kustomization/prune-rules.ts'
import type { FindObject } from '../appliers/kustomization/variables.ts'
import { locateObject } from '../kustomize/locate-object.ts'
import { cached } from '../lib/memo.ts'
import type { Side, Sides } from '../lib/sides.ts'
import {
  destinationOf,
  isNeverUpdated,
  isSuspended,
  qualifiedName,
  type Reference,
  skipReason,
  sourceRefOf,
} from '../manifest/flux.ts'
import { idOf, type KubeObject } from '../manifest/object.ts'
import { hasFailed, locateBuilt, type Unit, unitKey, type Workspace } from './applier.ts'
import { digestOfBuild, Facts } from './object-index.ts'
import { featuresOfRoot, type Root } from './roots/root.ts'
import { SourceResolver } from './source-resolver.ts'
import { type Declaration, evaluate, type Need } from './visit.ts'

/** An object to look for among the Kustomizations that are not built yet. Without a name, any of the kind. */
export interface Wanted {
  kind: string
  name?: string | undefined
}

export interface WalkSettings {
  workspace: Workspace
  side: Side
  root: Root | undefined
  ownLocations: readonly string[]
  needs: ReadonlyMap<string, Need>
  /** ConfigMaps that only the live cluster has, by id. */
  liveObjects: ReadonlyMap<string, KubeObject | undefined>
  liveVersion: string | undefined
}

/**
 * One pass down the Kustomizations of one revision. A Kustomization may need a source or variables that are built
 * later in the pass, so each pass also draws on the one before; they are repeated until nothing changes.
 */
export class Walk {
  readonly units = new Map<string, Unit>()
  readonly facts = new Facts()
  readonly wanted = new Map<string, Wanted>()
  /** Chains of Kustomizations that declare their own ancestor. */
  readonly cycles: Unit[][] = []
  readonly #settings: WalkSettings
  readonly #resolvers = new Map<string | undefined, SourceResolver>()
  readonly #base: Pick<Walk, 'units' | 'facts'> | undefined
  #previous: Partial<Sides<Walk>>

  constructor(settings: WalkSettings, previous: Partial<Sides<Walk>>) {
    this.#settings = settings
    this.#previous = previous
    this.#base = settings.side === 'head' ? previous.base : undefined
  }

  finder(home: string | undefined): FindObject {
    const { side, root, liveObjects } = this.#settings
    return (reference: Reference) => {
      const before = this.#previous[side]?.facts
      const found = this.facts.get(home, reference) ?? before?.get(home, reference)
      if (home === undefined && root && idOf(reference) === idOf(sourceRefOf(root.kustomization)))
        return root.source ?? found
      if (found) return (isNeverUpdated(found) && this.#base?.facts.get(home, reference)) || found
      const isPromised = this.facts.isPromised(home, reference) || before?.isPromised(home, reference)
      if (this.#base?.facts.get(home, reference) && !isPromised) return 'removed'
      return home === undefined ? liveObjects.get(idOf(reference)) : undefined
    }
  }

  sources(home: string | undefined): SourceResolver {
    const { workspace, side, root, ownLocations } = this.#settings
    return cached(this.#resolvers, home, () => {
      const ownReference = home === undefined && root ? sourceRefOf(root.kustomization) : undefined
      const generators = (): KubeObject[] => [
        ...this.facts.generators(home),
        ...(this.#previous[side]?.facts.generators(home) ?? []),
      ]
      const onMissing = (kind: string, name?: string): void => void this.wanted.set(`${kind}/${name}`, { kind, name })
      return new SourceResolver({
        workspace,
        side,
        sourceRoot: root?.entry.sourceRoot ?? '',
        ownReference,
        ownLocations,
        find: this.finder(home),
        generators,
        onMissing,
      })
    })
  }

  /** The builds that stand for what a Kustomization has in the cluster, best first. */
  #applied(unit: Unit): { unit: Unit; build: Build }[] {
    const other = this.#previous[this.#settings.side === 'base' ? 'head' : 'base']?.units.get(unit.key)
    const usable = (candidate: Unit | undefined): { unit: Unit; build: Build }[] =>
      candidate?.build ? [{ unit: candidate, build: candidate.build }] : []
    if (this.#settings.side === 'head' && isSuspended(unit.definition)) return usable(other)
    // Flux applies nothing from a failed build, so what the other revision builds is the better picture.
    return hasFailed(unit) && !hasFailed(other) ? [...usable(unit), ...usable(other)] : usable(unit)
  }

  #childrenOf(parent: Unit): Declaration[] {
    return this.#applied(parent).flatMap(({ unit, build }) =>
      digestOfBuild(build).children.flatMap((built) => {
        const name = qualifiedName(built.object)
        const key = unitKey(parent.destination, name)
        const existing = this.#base?.units.get(key)?.definition
        const isKeptAsItWas =
          this.#settings.side === 'head' && (skipReason(built.object) || (existing && isNeverUpdated(built.object)))
        const definition = isKeptAsItWas ? existing : built.object
        if (!definition) return []
        const destination = destinationOf(definition) ?? parent.destination
        return [
          {
            ...parent,
            key,
            name,
            definition,
            home: parent.destination,
            destination,
            parent,
            declaredAt: () => locateBuilt(unit, built),
          },
        ]
      }),
    )
  }

  #noteCycle({ key, parent }: Declaration): void {
    const chain: Unit[] = []
    for (let unit = parent; unit; unit = unit.parent) {
      chain.unshift(unit)
      if (unit.key === key && chain.length > 1) this.cycles.push([...chain])
    }
  }

  async #descend(first: Declaration, flavour: Root['entry']['flavour']): Promise<void> {
    const { workspace, side, needs } = this.#settings
    const checkout = workspace.revisions.trees[side]
    for (let level = [first]; level.length > 0; ) {
      const fresh = new Map<string, Declaration>()
      for (const declaration of level) {
        if (this.units.has(declaration.key)) this.#noteCycle(declaration)
        else if (!fresh.has(declaration.key)) fresh.set(declaration.key, declaration)
      }
      const units = await Promise.all(
        [...fresh.values()].map((declaration) => {
          const surroundings = {
            workspace,
            flavour,
            checkout,
            sources: this.sources(declaration.home),
            find: this.finder(declaration.home),
          }
          return evaluate(declaration, surroundings, workspace.all ? 'fetch' : needs.get(declaration.key))
        }),
      )
      for (const unit of units) {
        this.units.set(unit.key, unit)
        for (const { build } of this.#applied(unit)) this.facts.add(unit.destination, build)
        for (const { kind, name } of unit.build ? unit.variables.unknownSources : [])
          this.wanted.set(`${kind}/${name}`, { kind, name })
      }
      level = units.filter((unit) => unit.isFlux).flatMap((unit) => this.#childrenOf(unit))
    }
  }

  /** A Kustomization that leaves Git without being pruned goes on applying the new revision. */
  async #keepOrphans(): Promise<void> {
    const deleted = new Set<string>()
    for (const unit of this.#base?.units.values() ?? []) {
      if (this.units.has(unit.key) || !unit.parent) continue
      const parent = this.units.get(unit.parent.key)
      const wasKept = parent
        ? whyNotPruned(parent.definition)
        : deleted.has(unit.parent.key)
          ? whyNoCascade(unit.parent.definition)
          : 'orphaned'
      if (wasKept || whyProtected(unit.definition)) await this.#descend({ ...unit, parent, isOrphaned: true }, 'flux')
      else deleted.add(unit.key)
    }
  }

  async run(): Promise<this> {
    const { workspace, side, root, liveVersion } = this.#settings
    if (root) {
      const { entry, kustomization } = root
      const isFlux = entry.flavour === 'flux'
      const name = isFlux ? qualifiedName(kustomization) : entry.path || '.'
      const file = workspace.revisions.trees[side].files.get(entry.declaredIn ?? '')
      const features = featuresOfRoot(root, workspace, liveVersion)
      const place = {
        home: undefined,
        destination: undefined,
        parent: undefined,
        declaredAt: () => locateObject(file, kustomization),
      }
      await this.#descend(
        {
          ...place,
          key: unitKey(undefined, name),
          name,
          definition: kustomization,
          isFlux,
          isOrphaned: false,
          features,
        },
        entry.flavour,
      )
      await this.#keepOrphans()
    }
    // Each pass would otherwise keep all earlier ones alive.
    this.#previous = {}
    return this
  }

  /** Equal for two passes that found the same. */
  signature(): string {
    return [...this.units.values()]
      .map(({ key, inputs, variables, build }) => [key, inputs.key, variables.key, build?.objects.length].join())
      .join('\n')
  }
}
