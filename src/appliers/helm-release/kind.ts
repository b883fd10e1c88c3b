import { dependenciesOf } from '../../checks/build-failures.ts'
import type { Ledger } from '../../compare/changes.ts'
import type { Comparer } from '../../compare/compare.ts'
import { documentsOf } from '../../files/tree.ts'
import { hasFailed, objectsOf, type Unit } from '../../fleet/applier.ts'
import type { ClusterTree, UnitPair } from '../../fleet/expand.ts'
import { yamlFilesWhere } from '../../fleet/roots/entry-points.ts'
import type { Declarations, TargetFor } from '../../fleet/state.ts'
import { outlineOf } from '../../kustomize/may-yield.ts'
import { cached } from '../../lib/memo.ts'
import { isHelmRelease } from '../../manifest/flux.ts'
import { isEqual, listAt, textAt } from '../../manifest/json.ts'
import { idOf, isCrd, isKubeObject, type KubeObject, refOf } from '../../manifest/object.ts'
import { Failure } from '../../plan/finding.ts'
import { PINNED } from '../../programs/pins.ts'
import { ReleaseChanges } from './policy.ts'
import { hasChanged, type PlacedRelease, type ReleasePair } from './references.ts'
import type { RenderedPair } from './release-rendering.ts'
import type { Capabilities } from './template.ts'

/** The HelmReleases of one cluster that the change reaches. */
export class Releases {
  readonly #tree: ClusterTree
  readonly #targetFor: TargetFor
  readonly #comparer: Comparer
  readonly #pairs: Map<string, UnitPair>
  readonly #releases: ReleasePair[]
  readonly #capabilities = new Map<string | undefined, Promise<Capabilities>>()
  #changes: ReleaseChanges[] = []

  constructor(tree: ClusterTree, targetFor: TargetFor, comparer: Comparer) {
    this.#tree = tree
    this.#targetFor = targetFor
    this.#comparer = comparer
    this.#pairs = new Map(tree.pairs.map((pair) => [pair.key, pair]))
    this.#releases = tree.releases.filter(hasChanged)
  }

  async #findCapabilities(destination: string | undefined): Promise<Capabilities> {
    const { kubernetesVersion, apiVersions, isComplete = false } = await this.#targetFor(destination).capabilities()
    // From the files and not from builds, so that a render does not depend on which Kustomizations were built.
    const files = yamlFilesWhere(
      this.#comparer.workspace.revisions.trees.head,
      (text) => /^kind: CustomResourceDefinition/m.test(text) && !text.includes('# Flux Version'),
    )
    const definitions = files
      .flatMap(([, file]) => documentsOf(file))
      .filter(isKubeObject)
      .filter(isCrd)
    const inGit = definitions.flatMap((crd) =>
      listAt(crd, 'spec', 'versions').flatMap((version) => {
        const apiVersion = `${textAt(crd, 'spec', 'group')}/${textAt(version, 'name')}`
        return [apiVersion, `${apiVersion}/${textAt(crd, 'spec', 'names', 'kind')}`]
      }),
    )
    return {
      kubernetesVersion: this.#comparer.kubernetesVersion ?? kubernetesVersion ?? PINNED.kubernetes,
      apiVersions: [...(apiVersions ?? []), ...inGit],
      isComplete,
    }
  }

  async #renderPair(release: ReleasePair): Promise<RenderedPair> {
    const { destination } = ((release.head ?? release.base) as PlacedRelease).unit
    const capabilities = await cached(this.#capabilities, destination, () => this.#findCapabilities(destination))
    return (await this.#comparer.renderer()).renderPair(release, capabilities)
  }

  async #changesOf(releases: ReleasePair[]): Promise<ReleaseChanges[]> {
    const pairOf = ({ base, head }: ReleasePair): UnitPair =>
      this.#pairs.get(((head ?? base) as PlacedRelease).unit.key) as UnitPair
    return Promise.all(
      releases.map(async (release) => new ReleaseChanges(await this.#renderPair(release), pairOf(release))),
    )
  }

  /** Renders the releases that Flux will install or upgrade. */
  async render(): Promise<ReleaseChanges[]> {
    const isKnown = (unit: Unit): boolean => !hasFailed(unit) && !hasFailed(this.#pairs.get(unit.key)?.base)
    const wanted = this.#releases.filter(({ head }) => head && isKnown(head.unit) && !head.built.refusal)
    this.#changes = await this.#changesOf(wanted)
    return this.#changes
  }

  hasUnreadParts(): boolean {
    const releasesOf = (unit: Unit | undefined): KubeObject[] =>
      objectsOf(unit).flatMap(({ object }) =>
        isHelmRelease(object) || object.kind === 'OCIRepository' ? [object] : [],
      )
    const isSkipped =
      !this.#comparer.workspace.helm &&
      this.#tree.affected.some(({ base, head }) => !isEqual(releasesOf(base), releasesOf(head)))
    return isSkipped || this.#changes.some((release) => release.isUnread)
  }

  /** The definitions in the charts of these Kustomizations, of those that they depend on, and of this repository. */
  async definitionsNear(units: Unit[]): Promise<KubeObject[]> {
    const near = new Set(units.map(({ key }) => key))
    for (const key of near) for (const dependency of dependenciesOf(this.#pairs.get(key)?.head)) near.add(dependency)
    if (!this.#comparer.workspace.helm) return []
    await this.#tree.include((unit) => near.has(unit.key) && outlineOf(unit.localInputs).mayDeclare('HelmRelease'))
    await this.#tree.search(
      this.#tree.releases.flatMap(({ head }) => (head && near.has(head.unit.key) ? head.missing : [])),
    )
    const unchanged = this.#tree.releases.filter((release) => !hasChanged(release)).flatMap(({ head }) => head ?? [])
    const chosen = unchanged.filter(
      ({ unit, chart }) => near.has(unit.key) || (chart.type === 'files' && chart.isLocal),
    )
    const rendered = await Promise.all(chosen.map(async (head) => (await this.#renderPair({ head })).renderings.head))
    return rendered
      .flatMap((rendering) => (rendering instanceof Failure ? [] : (rendering?.objects ?? [])))
      .map(({ object }) => object)
      .filter(isCrd)
  }

  /** A release that leaves Git is uninstalled only if its HelmRelease is really deleted. */
  async record(ledger: Ledger, declarations: Declarations): Promise<void> {
    const entries = new Map(ledger.entries.map((entry) => [declarations.identity(entry.destination, entry.ref), entry]))
    const spared = new Set(
      [...ledger.draft.untouched, ...ledger.draft.findings.filter(({ level }) => level === 'errors')].map(
        ({ destination, id }) => `${destination}|${id}`,
      ),
    )
    const occasionOf = ({ unit, object }: PlacedRelease): Ledger['entries'][number] | undefined =>
      entries.get(declarations.identity(unit.destination, refOf(object)))
    const uninstalled = this.#tree.releases.flatMap(({ base }) =>
      base && occasionOf(base)?.action === 'deleted' ? [{ base }] : [],
    )
    for (const release of [...this.#changes, ...(await this.#changesOf(uninstalled))]) {
      const { destination, ref, base, head } = release.own
      const occasion = entries.get(declarations.identity(destination, ref))
      const isHeldBack = spared.has(`${destination}|${idOf(ref)}`) && !isEqual(base?.object.spec, head?.object.spec)
      const isApplied = occasion ? occasion.action !== 'deleted' : !isHeldBack
      if (!head || isApplied) release.record(ledger, occasion)
    }
  }
}
