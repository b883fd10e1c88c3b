import { Releases } from '../appliers/helm-release/kind.ts'
import type { ReleaseRenderer } from '../appliers/helm-release/release-rendering.ts'
import { hasFailed, objectsOf, sourceOfUnit, type Unit, type Workspace } from '../fleet/applier.ts'
import type { ClusterTree, UnitPair } from '../fleet/expand.ts'
import { Declarations, objectsIn, type TargetFor } from '../fleet/state.ts'
import { isPartial } from '../kustomize/inputs.ts'
import { outlineOf } from '../kustomize/may-yield.ts'
import { isDefined, sortBy } from '../lib/collections.ts'
import { isSuspended } from '../manifest/flux.ts'
import type { Json } from '../manifest/json.ts'
import { isBuiltInGroup, type ScopeTest } from '../manifest/kinds.ts'
import { groupOf, namespaceOf, refOf } from '../manifest/object.ts'
import type { Draft } from '../plan/draft.ts'
import { uncheckedFinding, warning } from '../plan/finding.ts'
import { GitTarget, judgeByGit } from '../targets/git.ts'
import type { Candidate, Declared, Surroundings, Target, Verdict } from '../targets/target.ts'
import { Ledger, subjectOf } from './changes.ts'
import { isDeletedContainer, Pruner } from './deletions.ts'
import type { Blame } from './responsible-line.ts'

/** What the comparisons of all clusters share. */
export interface Comparer {
  workspace: Workspace
  blame: Blame
  ignoreRules: readonly Json[]
  isClusterScoped: ScopeTest
  renderer(): Promise<ReleaseRenderer>
  kubernetesVersion: string | undefined
}

const GIT = new GitTarget()

/** A server needs the Namespaces and definitions of what it is asked about, wherever they are declared. */
async function includeDependencies(tree: ClusterTree): Promise<void> {
  const objects = tree.affected.flatMap(({ head }) => objectsOf(head)).map(({ object }) => object)
  const namespaces = [...new Set(objects.map(namespaceOf))].filter(isDefined)
  const groups = [...new Set(objects.map(({ apiVersion }) => groupOf(apiVersion)))].filter(
    (group) => !isBuiltInGroup(group),
  )
  await tree.include(({ localInputs }) => {
    const outline = outlineOf(localInputs)
    return (
      namespaces.some((name) => outline.mayDeclare('Namespace', name)) ||
      (outline.mayDeclare('CustomResourceDefinition') && groups.some((group) => outline.mentions(group)))
    )
  })
}

class Comparison {
  readonly #tree: ClusterTree
  readonly #targetFor: TargetFor
  readonly #declarations: Declarations
  readonly #ledger: Ledger
  /** Kustomizations that fail to build or to apply. They and their children prune nothing. */
  readonly #stopped = new Set<string>()
  readonly #suspended = new Set<string>()
  readonly #judged: [Candidate, Verdict][] = []

  constructor(tree: ClusterTree, targetFor: TargetFor, declarations: Declarations, ledger: Ledger) {
    this.#tree = tree
    this.#targetFor = targetFor
    this.#declarations = declarations
    this.#ledger = ledger
  }

  #isStopped(unit: Unit | undefined): boolean {
    return unit !== undefined && (this.#stopped.has(unit.key) || this.#isStopped(unit.parent))
  }

  /** Against a base that is unknown, every object would only seem new. */
  #isComparable({ base, head }: UnitPair): boolean {
    const isBaseUnknown = base?.build?.failures.some(({ level }) => level === 'unchecked') ?? false
    return !hasFailed(head) && (!isBaseUnknown || this.#targetFor(head?.destination).name === 'cluster')
  }

  #candidate(pair: UnitPair, head: Declared): Candidate {
    const earlier = this.#declarations.owners('base', head.unit.destination, refOf(head.object))
    return { pair, head, base: earlier.find(({ unit }) => unit.key === pair.key) ?? earlier[0] }
  }

  async #candidatesOf(pair: UnitPair): Promise<Candidate[]> {
    const { base, head } = pair
    const failsAnew = head?.build !== base?.build && head?.build?.failures.some(({ level }) => level === 'errors')
    if (failsAnew) this.#stopped.add(pair.key)
    if (!head || !this.#isComparable(pair)) return []
    const place = { kustomization: pair.name, source: sourceOfUnit(head) }
    if (this.#targetFor(head.destination) === GIT && this.#targetFor(undefined) !== GIT) {
      this.#ledger.note(
        uncheckedFinding(
          'remote-cluster',
          `It applies to the remote cluster ${head.destination}, and was compared through Git. The sandbox target can validate it.`,
          place,
        ),
      )
    }
    const candidates = this.#declarations.of(head).map((declared) => this.#candidate(pair, declared))
    if (await this.#targetFor(head.home).isSuspended(pair)) {
      this.#suspended.add(pair.key)
      for (const candidate of candidates)
        this.#judged.push([candidate, judgeByGit(candidate).action ? { untouched: 'suspended' } : {}])
      return []
    }
    if (isSuspended(base?.definition))
      this.#ledger.note(
        warning(
          'resumed',
          'It is resumed, so everything that changed while it was suspended is applied too. Plan against the cluster to see that.',
          place,
        ),
      )
    for (const candidate of candidates) {
      const { refusal } = candidate.head.built
      if (refusal)
        this.#judged.push([
          candidate,
          refusal.level === 'errors' || judgeByGit(candidate).action ? { remarks: [{ finding: refusal }] } : {},
        ])
    }
    return candidates.filter(({ head: { built } }) => !built.refusal)
  }

  async judge(releases: Releases): Promise<void> {
    const candidates = (await Promise.all(this.#tree.affected.map((pair) => this.#candidatesOf(pair)))).flat()
    const changes = await releases.render()
    const hasUnreadParts =
      releases.hasUnreadParts() || this.#tree.affected.some(({ head }) => head && isPartial(head.inputs))
    // One at a time, since each destination may start a cluster of its own.
    for (const destination of new Set([
      ...candidates.map(({ head }) => head.unit.destination),
      ...changes.map((release) => release.destination),
    ])) {
      const own = candidates.filter(({ head }) => head.unit.destination === destination)
      const charts = changes.filter((release) => release.destination === destination)
      const rendered = charts.flatMap((release) => release.candidates().map((candidate) => ({ release, candidate })))
      const objectsAt = (side: 'base' | 'head'): Surroundings['base'] => [
        ...objectsIn(this.#declarations.landingOn(side, destination)),
        ...charts.flatMap((release) => release.objects(side)),
      ]
      const chartDefinitions = (): Promise<Surroundings['base']> =>
        releases.definitionsNear(own.map(({ head }) => head.unit))
      const surroundings = {
        base: objectsAt('base'),
        head: objectsAt('head'),
        rendered: rendered.map(({ candidate }) => candidate),
        hasUnreadParts,
        chartDefinitions,
      }
      const { verdicts, renderedRemarks = [] } = await this.#targetFor(destination).judge(own, surroundings)
      for (const [index, candidate] of own.entries()) this.#judged.push([candidate, verdicts[index] ?? {}])
      for (const [index, { release, candidate }] of rendered.entries())
        release.addRemarks(candidate.head.object, renderedRemarks[index] ?? [])
    }
  }

  #warnOfRivals({ pair, base, head }: Candidate): void {
    const owners = this.#declarations
      .owners('head', head.unit.destination, refOf(head.object))
      .map(({ unit }) => unit.name)
    const message = `${owners.sort().join(' and ')} each declare it, and will overwrite each other. Declare it in one place.`
    if (owners.length > 1)
      this.#ledger.remark(subjectOf(pair, base, head), { finding: warning('double-owner', message) })
  }

  record(): void {
    for (const [{ pair }, { remarks = [] }] of this.#judged)
      if (remarks.some(({ finding }) => finding.level === 'errors')) this.#stopped.add(pair.key)
    const recorded = new Set<string>()
    // Of two owners, the one whose manifest this change edits speaks for the object.
    for (const [candidate, verdict] of sortBy(
      this.#judged,
      ([{ pair }, { cause }]) => `${cause === 'change' ? 0 : 1}${pair.key}`,
    )) {
      const { pair, base, head } = candidate
      const { action, cause = 'change', fields = [], recreates, untouched, remarks = [] } = verdict
      const subject = subjectOf(pair, base, head)
      const identity = this.#declarations.identity(subject.destination, subject.ref)
      for (const remark of remarks) this.#ledger.remark(subject, remark)
      if (recorded.has(identity)) continue
      if (action || untouched) recorded.add(identity)
      if (action) this.#warnOfRivals(candidate)
      const isRenamed = base !== undefined && base.object.metadata.name !== head.object.metadata.name
      const blocked = pair.base ? this.#stopped.has(pair.key) : this.#isStopped(pair.head)
      if (action)
        this.#ledger.entries.push({ ...subject, action, cause, fields, recreates: recreates || isRenamed, blocked })
      else if (untouched) this.#ledger.leave(subject, untouched)
    }
  }

  async prune(releases: Releases): Promise<void> {
    const pruner = new Pruner(this.#tree, this.#declarations, this.#targetFor, this.#ledger, this.#suspended)
    // A removed Kustomization lets go only if it is itself deleted, which the pruner follows. A removed root has nobody to do that.
    const pruning = this.#tree.affected.filter((pair) =>
      pair.head ? this.#isComparable(pair) && !this.#isStopped(pair.head) : !pair.base?.parent,
    )
    await Promise.all(pruning.map((pair) => pruner.prune(pair)))
    await pruner.deleteContents()
    await releases.record(this.#ledger, this.#declarations)
    await pruner.deleteContents()
  }
}

/** Compares the head of one cluster with a target. A live cluster stands only for itself, not for those that it manages. */
export async function compareCluster(
  tree: ClusterTree,
  target: Target | undefined,
  comparer: Comparer,
): Promise<Draft> {
  const { workspace, blame, ignoreRules, isClusterScoped } = comparer
  const targetFor: TargetFor = (destination) =>
    !target || (target.name === 'cluster' && destination !== undefined) ? GIT : target
  if (target) await includeDependencies(tree)
  const declarations = await Declarations.collect(tree, targetFor, isClusterScoped, workspace.vault)
  const ledger = new Ledger(tree, workspace, blame, ignoreRules)
  const releases = new Releases(tree, targetFor, comparer)
  const comparison = new Comparison(tree, targetFor, declarations, ledger)
  await comparison.judge(releases)
  comparison.record()
  await comparison.prune(releases)
  // Only now is it known that a chart drops a Namespace or a definition, whose contents any Kustomization may hold.
  if (ledger.entries.some(isDeletedContainer) && (await tree.include(() => true)))
    return compareCluster(tree, target, comparer)
  return ledger.finish()
}
