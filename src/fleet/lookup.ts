import type { Query, Scope, ServerFacts } from '../appliers/kind.ts'
import { uniqueBy } from '../lib/collections.ts'
import { cached } from '../lib/memo.ts'
import type { Side, Sides } from '../lib/sides.ts'
import { type FindObject, hasOwnerLabels, type Reference } from '../manifest/flux.ts'
import { withValue } from '../manifest/json.ts'
import { idOf, type KubeObject, namespaceOf, refOf } from '../manifest/object.ts'
import { isThirdParty, locationOf } from '../sources/location.ts'
import { type Applier, type Declaration, locateApplied } from './applier.ts'
import { type IndexEntry, ObjectIndex } from './object-index.ts'
import { isSourceOfRoot, ownSourceOf, type Root } from './root.ts'
import { SourceResolver } from './source-resolver.ts'
import { fetchesNothing, mappedStanding, reachedTrees, type SourceUse } from './source-standing.ts'
import { tenantSourceQueries } from './tenant.ts'
import type { Workspace } from './workspace.ts'

export interface LookupSettings {
  workspace: Workspace
  side: Side
  root: Root | undefined
  /** What the root's source fetches at either revision. */
  ownLocations: readonly string[]
  /** What has been read from the live cluster, by id. */
  liveObjects: ReadonlyMap<string, KubeObject | undefined>
  server(destination: string | undefined): Promise<ServerFacts>
  /** The latest finished pass of each revision. A running pass gets its predecessors here. */
  latest(): Partial<Sides<{ lookup: Lookup }>>
}

/** Finds objects and sources among what a pass has rendered so far, or the previous pass had. */
export class Lookup {
  readonly appliers = new Map<string, Applier>()
  readonly index = new ObjectIndex()
  /** The sources that were named and not found. */
  readonly missingSources = new Map<string, Query>()
  readonly #settings: LookupSettings
  readonly #resolvers = new Map<string | undefined, SourceResolver>()

  constructor(settings: LookupSettings) {
    this.#settings = settings
    for (const query of tenantSourceQueries(settings.workspace))
      this.missingSources.set(query.kind, query)
  }

  get #previous(): Lookup | undefined {
    return this.#settings.latest()[this.#settings.side]?.lookup
  }

  /** The base's lookup, for a pass of the head. Undefined in a pass of the base. */
  get base(): Lookup | undefined {
    return this.#settings.side === 'head' ? this.#settings.latest().base?.lookup : undefined
  }

  /** The same applier at the other revision. */
  counterpart(key: string): Applier | undefined {
    const { latest, side } = this.#settings
    return latest()[side === 'base' ? 'head' : 'base']?.lookup.appliers.get(key)
  }

  #entry(home: string | undefined, reference: Reference): IndexEntry | undefined {
    return this.index.get(home, reference) ?? this.#previous?.index.get(home, reference)
  }

  #findLive(home: string | undefined, reference: Reference): KubeObject | undefined {
    return home === undefined ? this.#settings.liveObjects.get(idOf(reference)) : undefined
  }

  /** Whether an object that has left Git stays in the cluster, since nothing prunes it. */
  #keeps({ holder: { key }, applied }: IndexEntry): boolean {
    const holder = this.appliers.get(key) ?? this.#previous?.appliers.get(key)
    return holder?.policy.prune.whyKept(applied, 'removed', undefined) !== undefined
  }

  #finder(home: string | undefined): FindObject {
    const { root } = this.#settings
    const own = home === undefined && root ? ownSourceOf(root) : undefined
    return (reference: Reference) => {
      const found = this.#entry(home, reference)
      if (own && idOf(reference) === idOf(own)) return root?.source ?? found?.applied.object
      const former = this.base?.index.get(home, reference)
      const before = former?.applied.object
      if (found?.applied.hasUnknownData) return undefined
      if (found)
        return before && found.holder.policy.apply.whySkipped(found.applied, before, false)
          ? before
          : found.applied.object
      const isPromised = [this, this.#previous].some((pass) =>
        pass?.index.isPromised(home, reference),
      )
      if (former && !isPromised) return this.#keeps(former) ? before : 'removed'
      // A live object that an applier wrote may hold substituted secrets, so it is not used.
      const live = this.#findLive(home, reference)
      return live && !hasOwnerLabels(live) ? live : undefined
    }
  }

  #list(home: string | undefined, kind?: string): KubeObject[] {
    const objects = [this, this.#previous].flatMap((pass) => pass?.index.list(home, kind) ?? [])
    return uniqueBy(objects, (object) => `${idOf(refOf(object))} ${object.apiVersion}`)
  }

  /** Finds a source with the spec that its artifact was fetched by. */
  #sourceFinder(home: string | undefined): FindObject {
    const find = this.#finder(home)
    return (reference) => {
      const source = find(reference)
      if (typeof source !== 'object' || !fetchesNothing(source) || !this.base) return source
      const former = this.base.#finder(home)(reference)
      return typeof former === 'object' ? withValue(former, ['spec', 'suspend'], true) : source
    }
  }

  #useOf(home: string | undefined, reference: Reference): SourceUse {
    const { root, side, ownLocations, latest } = this.#settings
    const sourceIn = (pass: Lookup): KubeObject | undefined => {
      const found = pass.#sourceFinder(home)(reference)
      return found === 'removed' ? undefined : found
    }
    const source = sourceIn(this)
    const other = latest()[side === 'base' ? 'head' : 'base']?.lookup
    // If Git does not declare the root's source, `ownLocations` holds a guess at it.
    const isGuessed = !root?.source && source && ownLocations.includes(locationOf(source))
    return {
      reference,
      source,
      // The first pass knows nothing of the other revision, and most sources are unchanged.
      counterpart: other ? sourceIn(other) : source,
      declaredIn: () => {
        const found = this.#entry(home, reference)
        return found && locateApplied(found.holder, found.applied)?.file
      },
      isOfRoot:
        isGuessed || isSourceOfRoot(root, home === undefined ? reference : undefined, source),
      root,
    }
  }

  #sources(home: string | undefined): SourceResolver {
    const { workspace, side } = this.#settings
    return cached(
      this.#resolvers,
      home,
      () =>
        new SourceResolver({
          workspace,
          side,
          find: this.#sourceFinder(home),
          findAtBase: (reference) => (this.base ?? this).#finder(home)(reference),
          useOf: (reference) => this.#useOf(home, reference),
          generators: () => this.#list(home, 'ArtifactGenerator'),
          onMissing: (kind, name) =>
            void this.missingSources.set(`${kind}/${name}`, { kind, name }),
        }),
    )
  }

  /** What an applier sees. In a mixed state, its data and its files come from different passes. */
  scopeOf(
    { key, home, settings, kind, object, declaredAt }: Declaration,
    data: Lookup = this,
    files: Lookup = this,
  ): Scope {
    const { workspace, side, ownLocations, server } = this.#settings
    const counterpart = (): Applier | undefined => this.counterpart(key)
    const own = ownLocations.map((location) => `https://${location.split(' ')[0]}`)
    return {
      tools: workspace,
      settings,
      side: files.#settings.side,
      role: side,
      get counterpart() {
        return counterpart()?.inputs
      },
      findData: data.#finder(home),
      findAtBase: (reference) => {
        const found = (this.base ?? this).#finder(home)(reference)
        return found === 'removed' ? undefined : found
      },
      findLive: (reference) => this.#findLive(home, reference),
      locate: (other) => {
        if (other === object) return declaredAt()
        const found = data.#entry(home, { ...refOf(other), namespace: namespaceOf(other) ?? '' })
        return found && locateApplied(found.holder, found.applied)
      },
      findSource: files.#sourceFinder(home),
      isMapped: (reference) => {
        const use = files.#useOf(home, reference)
        return reachedTrees(mappedStanding(use, workspace), use) !== undefined
      },
      openSource: (reference, fetch) => files.#sources(home).open(reference, fetch),
      list: (wanted) => data.#list(home, wanted),
      isThirdParty: (address) => isThirdParty(address, own),
      server: () => server(kind.policy(object, settings).destination ?? home),
    }
  }
}
