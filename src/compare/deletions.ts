import { releaseNamespace } from '../appliers/helm-release/inputs.ts'
import { whyNoCascade, whyNotPruned, whyProtected, whyProtectedByGit } from '../appliers/kustomization/prune-rules.ts'
import { hasFailed, unitKey } from '../fleet/applier.ts'
import type { ClusterTree, UnitPair } from '../fleet/expand.ts'
import type { Declarations, TargetFor } from '../fleet/state.ts'
import { isPartial } from '../kustomize/inputs.ts'
import {
  destinationOf,
  isHelmRelease,
  isKustomization,
  isNeverUpdated,
  isSuspended,
  labelledOwner,
  qualifiedName,
} from '../manifest/flux.ts'
import { definedKind, groupKindOf } from '../manifest/kinds.ts'
import { idOf, type KubeObject, namespaceOf, refOf } from '../manifest/object.ts'
import type { UntouchedReason } from '../plan/codes.ts'
import { uncheckedFinding, warning } from '../plan/finding.ts'
import { plural } from '../plan/verdict.ts'
import type { Declared, Held } from '../targets/target.ts'
import { type Entry, type Ledger, type Subject, subjectOf } from './changes.ts'

/** A Kustomization that lets objects go. */
interface Owner {
  definition: KubeObject
  name: string
  isFlux: boolean
  destination: string | undefined
  pair: UnitPair | undefined
  /** Why it keeps all of them, if it does. */
  keeps: UntouchedReason | undefined
  /** Its own deletion, if that is the occasion. */
  deletion?: Entry
}

const MARKER_NOT_APPLIED = warning(
  'marker-not-applied',
  'Its marker in Git stops Flux from updating it, so the live object may never have got that marker, and only the live one protects. To keep it, annotate it in the cluster with kustomize.toolkit.fluxcd.io/prune: disabled first.',
)

/** Decides what happens to each object that a Kustomization has applied and no longer builds. */
export class Pruner {
  readonly #pairs: Map<string, UnitPair>
  readonly #declarations: Declarations
  readonly #targetFor: TargetFor
  readonly #ledger: Ledger
  readonly #isRunByOperator: boolean
  readonly #suspended: ReadonlySet<string>
  readonly #deleted = new Set<string>()
  /** The Kustomizations that are themselves deleted. */
  readonly #doomed = new Set<string>()
  readonly #emptied = new Set<Entry>()

  constructor(
    tree: ClusterTree,
    declarations: Declarations,
    targetFor: TargetFor,
    ledger: Ledger,
    suspended: ReadonlySet<string>,
  ) {
    this.#isRunByOperator = tree.roots.head?.entry.instance !== undefined
    this.#suspended = suspended
    this.#pairs = new Map(tree.pairs.map((pair) => [pair.key, pair]))
    this.#declarations = declarations
    this.#targetFor = targetFor
    this.#ledger = ledger
  }

  async #delete(subject: Subject, current: KubeObject, follows: Entry | undefined): Promise<void> {
    const identity = this.#declarations.identity(subject.destination, subject.ref)
    if (this.#deleted.has(identity)) return
    this.#deleted.add(identity)
    const entry: Entry = {
      ...subject,
      head: undefined,
      action: 'deleted',
      cause: follows?.cause ?? (subject.base || hasFailed(subject.pair?.base) ? 'change' : 'existing-drift'),
      fields: [],
      follows,
    }
    this.#ledger.entries.push(entry)
    if (isKustomization(current)) {
      const name = qualifiedName({ ...current, metadata: { name: subject.ref.name, namespace: subject.ref.namespace } })
      const pair = this.#pairs.get(unitKey(subject.destination, name))
      // The operator makes the root anew, so handing it over to one deletes nothing.
      if (this.#isRunByOperator && pair?.head && !pair.head.parent && !pair.head.isOrphaned) return
      this.#doomed.add(unitKey(subject.destination, name))
      await this.#release({
        definition: current,
        name,
        isFlux: true,
        destination: destinationOf(current) ?? subject.destination,
        pair,
        keeps: whyNoCascade(current),
        deletion: entry,
      })
    }
  }

  /** Only an owner that applies the object puts its own labels on it, which is what spares it. */
  #takesOver({ unit, object }: Declared): boolean {
    const isApplied = !this.#suspended.has(unit.key) && !isSuspended(unit.definition) && !this.#doomed.has(unit.key)
    return isApplied && !isNeverUpdated(object)
  }

  async #judge(held: Held, owner: Owner): Promise<void> {
    const { destination, pair, deletion } = owner
    const subject = {
      pair,
      kustomization: owner.name,
      destination,
      ref: held.ref,
      apiVersion: held.apiVersion,
      base: held.declared,
      head: undefined,
    }
    const declarers = this.#declarations.owners('head', destination, held.ref)
    const rivals = declarers.filter(({ unit }) => unit.key !== pair?.key)
    if (!deletion && declarers.length > rivals.length) return
    const rival = rivals.find((declared) => this.#takesOver(declared))
    if (rival) {
      const wasShared = this.#declarations
        .owners('base', destination, held.ref)
        .some(({ unit }) => unit.key === rival.unit.key)
      if (wasShared && held.declared) this.#ledger.leave(subject, 'other-owner')
      const message = `It passes from ${owner.name} to ${rival.unit.name}. If ${owner.name} reconciles first, it deletes the object, which is then created anew. Disable pruning for it first.`
      if (held.declared && !owner.keeps && !whyProtected(held.declared.object))
        this.#ledger.remark(
          { ...subject, kustomization: rival.unit.name, head: rival },
          { finding: warning('object-moved', message) },
        )
      return
    }
    if (
      !deletion &&
      pair?.head &&
      isPartial(pair.head.inputs) &&
      (!held.declared || pair.base?.inputs.missingRemotes.size !== pair.head.inputs.missingRemotes.size)
    ) {
      const message =
        'Nothing that was read builds it any more. It is deleted unless a part that was left out builds it. Plan with that part to be sure.'
      if (held.declared) this.#ledger.remark(subject, { finding: uncheckedFinding('source-unknown', message) })
      return
    }
    const state = await held.current()
    if (!state) return
    const isFromGit = state.object === held.declared?.object
    const marker = isFromGit ? whyProtectedByGit(state.object) : whyProtected(state.object)
    const reason =
      owner.keeps ??
      marker ??
      (owner.isFlux && labelledOwner(state.object) !== qualifiedName(owner.definition) ? 'other-owner' : undefined)
    if (reason) return this.#ledger.leave(subject, reason)
    if (whyProtected(state.object)) this.#ledger.remark(subject, { finding: MARKER_NOT_APPLIED })
    if (state.remark) this.#ledger.remark(subject, { finding: state.remark })
    await this.#delete(subject, state.object, deletion)
  }

  async #release(owner: Owner): Promise<void> {
    const { definition, pair, destination, deletion } = owner
    const holdings = await this.#targetFor(destination).holdings(
      definition,
      pair,
      this.#declarations.of(pair?.base),
      deletion ? [] : this.#declarations.of(pair?.head),
    )
    await Promise.all(holdings.map((held) => this.#judge(held, owner)))
  }

  async prune(pair: UnitPair): Promise<void> {
    const { base, head = base } = pair
    if (!head) return
    // With another kubeConfig, the objects stay behind in the old cluster.
    if (base && base.destination !== head.destination) {
      for (const declared of this.#declarations.of(base))
        this.#ledger.leave(subjectOf(pair, declared, undefined), 'orphaned')
      return
    }
    const { definition, name, isFlux, destination } = head
    await this.#release({
      definition,
      name,
      isFlux,
      destination,
      pair,
      keeps: this.#suspended.has(pair.key) ? 'suspended' : whyNotPruned(definition),
    })
  }

  async #empty(container: Entry): Promise<void> {
    const { destination, ref, base } = container
    const isInside = ({ object }: Declared): boolean =>
      ref.kind === 'Namespace'
        ? namespaceOf(object) === ref.name
        : base !== undefined && groupKindOf(object) === definedKind(base.object)
    const installsThere = ({ object }: Declared): boolean =>
      ref.kind === 'Namespace' && isHelmRelease(object) && releaseNamespace(object) === ref.name
    const stillDeclared = this.#declarations
      .landingOn('head', destination)
      .filter((declared) => isInside(declared) || installsThere(declared))
    for (const declared of this.#declarations.landingOn('base', destination).filter(isInside)) {
      await this.#delete(
        subjectOf(this.#pairs.get(declared.unit.key) as UnitPair, declared, undefined),
        declared.object,
        container,
      )
    }
    const [example] = stillDeclared
    if (!example) return
    const message = `Deleting it also deletes what Git still declares in it (${plural(stillDeclared.length, 'object')}, such as ${idOf(refOf(example.object))}). Flux then fails to create that again.`
    this.#ledger.remark(container, { finding: warning('contents-deleted', message) })
  }

  /** A deleted Namespace or definition takes its contents with it, whoever owns them and however they are protected. */
  async deleteContents(): Promise<void> {
    for (const entry of this.#ledger.entries) {
      if (!isDeletedContainer(entry) || this.#emptied.has(entry)) continue
      this.#emptied.add(entry)
      await this.#empty(entry)
    }
  }
}

export function isDeletedContainer({ action, ref }: Entry): boolean {
  return (
    action === 'deleted' &&
    ['Namespace.', 'CustomResourceDefinition.apiextensions.k8s.io'].includes(`${ref.kind}.${ref.group}`)
  )
}
