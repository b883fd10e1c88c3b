import { isPartial } from '../build/inputs.ts'
import type { ClusterTree, UnitPair } from '../discover/cluster-tree.ts'
import { hasFailed, unitKey } from '../discover/unit.ts'
import { destinationOf, isKustomization, labelledOwner, qualifiedName } from '../manifest/flux.ts'
import { definedKind, groupKindOf } from '../manifest/kinds.ts'
import { isCrd, type KubeObject, namespaceOf, refOf } from '../manifest/object.ts'
import { whyNoCascade, whyNotPruned, whyProtected } from '../manifest/prune-rules.ts'
import type { UntouchedReason } from '../plan/codes.ts'
import { unknowable, warning } from '../plan/failure.ts'
import type { Declarations, TargetFor } from './declarations.ts'
import { type Entry, type Ledger, type Subject, subjectOf } from './ledger.ts'
import type { Held } from './target.ts'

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

/** Decides what happens to each object that a Kustomization has applied and no longer builds. */
export class Pruner {
  readonly #pairs: Map<string, UnitPair>
  readonly #declarations: Declarations
  readonly #targetFor: TargetFor
  readonly #ledger: Ledger
  readonly #deleted = new Set<string>()
  readonly #containers: [Entry, KubeObject][] = []

  constructor(tree: ClusterTree, declarations: Declarations, targetFor: TargetFor, ledger: Ledger) {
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
      // The root goes on as long as something else, such as the operator, declares it.
      if (pair?.head && !pair.head.parent && !pair.head.isOrphaned) return
      await this.#release({
        definition: current,
        name,
        isFlux: true,
        destination: destinationOf(current) ?? subject.destination,
        pair,
        keeps: whyNoCascade(current),
        deletion: entry,
      })
    } else if (isCrd(current) || (current.kind === 'Namespace' && subject.ref.group === ''))
      this.#containers.push([entry, current])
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
    const [rival] = rivals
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
      if (held.declared) this.#ledger.remark(subject, { finding: unknowable('source-unknown', message).finding })
      return
    }
    const state = await held.current()
    if (!state) return
    const reason =
      owner.keeps ??
      whyProtected(state.object) ??
      (owner.isFlux && labelledOwner(state.object) !== qualifiedName(owner.definition) ? 'other-owner' : undefined)
    if (reason) return this.#ledger.leave(subject, reason)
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

  async prune(pair: UnitPair, isSuspended: boolean): Promise<void> {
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
      keeps: isSuspended ? 'suspended' : whyNotPruned(definition),
    })
  }

  /** A deleted Namespace or definition takes its contents with it, whoever owns them and however they are protected. */
  async deleteContents(): Promise<void> {
    for (const [container, object] of this.#containers) {
      const { destination, ref } = container
      const isInside = (other: KubeObject): boolean =>
        isCrd(object) ? groupKindOf(other) === definedKind(object) : namespaceOf(other) === ref.name
      const stillDeclared = this.#declarations
        .landingOn('head', destination)
        .filter((declared) => isInside(declared.object))
      const { entries } = this.#ledger
      const doomed = new Set(
        stillDeclared.map((declared) => this.#declarations.identity(destination, refOf(declared.object))),
      )
      entries.splice(
        0,
        entries.length,
        ...entries.filter(
          (entry) =>
            entry.action !== 'drifted' || !doomed.has(this.#declarations.identity(entry.destination, entry.ref)),
        ),
      )
      for (const declared of this.#declarations
        .landingOn('base', destination)
        .filter((each) => isInside(each.object))) {
        await this.#delete(
          subjectOf(this.#pairs.get(declared.unit.key) as UnitPair, declared, undefined),
          declared.object,
          container,
        )
      }
      const message = `Deleting it also deletes ${stillDeclared.length} objects that Git still declares, such as ${stillDeclared[0]?.object.kind} ${stillDeclared[0]?.object.metadata.name}, and Flux then fails to create them again.`
      if (stillDeclared.length > 0) this.#ledger.remark(container, { finding: warning('contents-deleted', message) })
    }
  }
}
