import type { AppliedObject } from '../appliers/applied-object.ts'
import type { ApplierKind, Mix, Rendering } from '../appliers/kind.ts'
import { uniqueBy } from '../lib/collections.ts'
import { cached } from '../lib/memo.ts'
import { type FindObject, qualifiedName } from '../manifest/flux.ts'
import { isEqual } from '../manifest/json.ts'
import { idOf, type KubeObject, refOf } from '../manifest/object.ts'
import {
  type Applier,
  applierKey,
  asInCluster,
  type Declaration,
  hasErrors,
  hasFailed,
  lineageOf,
  locateApplied,
  renderedBy,
} from './applier.ts'
import { isBroughtByFix } from './fixed-parent.ts'
import { Lookup, type LookupSettings } from './lookup.ts'
import { declarationOfRoot } from './root.ts'
import { belongsToFleet } from './tenant.ts'
import { type Depth, mixesOf, prepare, render, withDataFrom } from './visit.ts'

export interface PassSettings extends LookupSettings {
  /** How far each applier is to be rendered, by its key. */
  depths: ReadonlyMap<string, Depth>
  /** True for the key of an applier that Git suspends and the live cluster runs. */
  isRunning: ReadonlyMap<string, boolean>
  liveVersion: string | undefined
}

const children = new WeakMap<Rendering, { applied: AppliedObject; kind: ApplierKind }[]>()

/**
 * One walk down the appliers of one revision. An applier may need a source or variables that are
 * rendered later in the walk, so each pass also uses what the pass before it found.
 */
export class Pass {
  readonly lookup: Lookup
  /** Chains of appliers that declare their own ancestor. */
  readonly cycles: Applier[][] = []
  readonly #settings: PassSettings

  constructor(settings: PassSettings) {
    this.#settings = settings
    this.lookup = new Lookup(settings)
  }

  get appliers(): Map<string, Applier> {
    return this.lookup.appliers
  }

  /** The unrendered mixed states that differ from both revisions. Ask the head's pass. */
  async mixedStates(base: Applier, head: Applier | undefined): Promise<Applier[]> {
    const passes = { base: this.lookup.base, head: this.lookup }
    const prepareMix = (mix: Mix): Promise<Applier> => {
      const { spec, data, files } = mix
      const declaration = {
        ...(head ?? base),
        mix,
        object: (spec === 'head' && head ? head : base).object,
      }
      return prepare(declaration, this.lookup.scopeOf(declaration, passes[data], passes[files]))
    }
    const mixes = mixesOf(base, head, (key) => passes.base?.appliers.get(key))
    const isAnEnd = ({ inputs, mix }: Applier): boolean =>
      inputs.key === base.inputs.key || (mix?.spec === 'head' && inputs.key === head?.inputs.key)
    return (await Promise.all(mixes.map(prepareMix))).filter((state) => !isAnEnd(state))
  }

  /** The unrendered children to which a mixed state gives a spec that neither revision has. */
  statesHandedDown(mixed: Applier): Promise<Applier[]> {
    const isOfNeitherEnd = ({ key, object }: Declaration): boolean => {
      const [base, head] = [this.lookup.base, this].map((pass) => pass?.appliers.get(key))
      return (
        base?.parent !== undefined &&
        [base, head].every((end) => !isEqual(end?.object.spec, object.spec))
      )
    }
    const prepareChild = (child: Declaration): Promise<Applier> => {
      const scope = this.lookup.scopeOf(child)
      const findData: FindObject = (reference) =>
        renderedBy(mixed).find(({ object }) => idOf(refOf(object)) === idOf(reference))?.object ??
        scope.findData(reference)
      return prepare({ ...child, isHandedDown: true }, withDataFrom(scope, findData))
    }
    return Promise.all(this.#childrenOf(mixed).filter(isOfNeitherEnd).map(prepareChild))
  }

  async #visit(declared: Declaration): Promise<Applier> {
    const { workspace, depths, isRunning } = this.#settings
    const resumed = isRunning.get(declared.key) && declared.kind.resumed?.(declared.object)
    const declaration = resumed ? { ...declared, object: resumed } : declared
    const applier = await prepare(declaration, this.lookup.scopeOf(declaration))
    const base = this.lookup.base?.appliers.get(applier.key)
    const mixed = base && applier.policy.suspended ? await this.mixedStates(base, applier) : []
    const lastRun = mixed.find(({ policy }) => !policy.suspended)
    // A release waits for a later pass, in which both of its revisions are known.
    const isPlanned =
      workspace.all && applier.outlook.cost === 'local' && !belongsToFleet(applier, workspace)
    const depth = isPlanned ? 'fetch' : depths.get(applier.key)
    const rendered = lastRun && (await render({ ...lastRun, isLastRun: true }, depth))
    // If the reconcile before the suspension fails, plan the applier as suspended.
    return rendered && !hasErrors(rendered) ? rendered : render(applier, depth)
  }

  /** The revisions of an applier that tell what it has in the cluster, the most telling first. */
  #inCluster(applier: Applier): (Applier & { result: Rendering })[] {
    const other = this.lookup.counterpart(applier.key)
    const isHead = this.#settings.side === 'head'
    const rendered = (...candidates: (Applier | undefined)[]) =>
      candidates.filter(
        (each): each is Applier & { result: Rendering } => each?.result !== undefined,
      )
    if (isHead && applier.policy.suspended) return rendered(other)
    if (!other || !hasFailed(applier) || hasFailed(other)) return rendered(applier)
    // Flux applies nothing from a failed rendering, so the other revision fills in.
    return isHead ? rendered(other, applier) : rendered(applier, other)
  }

  #appliersIn(rendering: Rendering): { applied: AppliedObject; kind: ApplierKind }[] {
    const { followed } = this.#settings.workspace.kinds
    return cached(children, rendering, () =>
      rendering.objects.flatMap((applied) => {
        const kind = followed.find((candidate) => candidate.matches(applied.object))
        return kind ? [{ applied, kind }] : []
      }),
    )
  }

  #childrenOf(parent: Applier): Declaration[] {
    const { destination: home, settings, policy } = parent
    const declared = (
      kind: ApplierKind,
      object: KubeObject,
      declaredAt: Declaration['declaredAt'],
    ): Declaration => {
      const names = {
        key: applierKey(home, refOf(object)),
        id: idOf(refOf(object)),
        name: qualifiedName(object),
      }
      return {
        ...names,
        kind,
        object,
        home,
        parent,
        declaredAt,
        isOrphaned: parent.isOrphaned,
        settings,
      }
    }
    return this.#inCluster(parent).flatMap((holder) =>
      this.#appliersIn(holder.result).flatMap(({ applied, kind }): Declaration[] => {
        const standsInAtBase = this.#settings.side === 'base' && holder !== parent
        if (standsInAtBase && isBroughtByFix(parent, applied, this.#settings.workspace.revisions))
          return []
        const key = applierKey(home, refOf(applied.object))
        const existing = this.lookup.base?.appliers.get(key)?.object
        const staysAsItWas =
          this.#settings.side === 'head' &&
          (applied.refusal ?? policy.apply.whySkipped(applied, existing, false))
        const object = staysAsItWas ? existing : asInCluster(kind, policy, applied)
        return object ? [declared(kind, object, () => locateApplied(holder, applied))] : []
      }),
    )
  }

  #noteCycle({ key, parent }: Declaration): void {
    const lineage = lineageOf(parent)
    const start = lineage.findIndex((ancestor) => ancestor.key === key)
    // An applier that declares itself, as a root does, is no cycle.
    if (start >= 0 && start < lineage.length - 1) this.cycles.push(lineage.slice(start))
  }

  async #descend(first: Declaration): Promise<void> {
    for (let level = [first]; level.length > 0; ) {
      for (const declaration of level)
        if (this.appliers.has(declaration.key)) this.#noteCycle(declaration)
      const fresh = uniqueBy(level, ({ key }) => key).filter(({ key }) => !this.appliers.has(key))
      const appliers = await Promise.all(fresh.map((declaration) => this.#visit(declaration)))
      for (const applier of appliers) {
        this.appliers.set(applier.key, applier)
        for (const holder of this.#inCluster(applier))
          this.lookup.index.add(applier.destination, holder.result, holder)
      }
      level = appliers.flatMap((applier) => this.#childrenOf(applier))
    }
  }

  /** An applier that leaves Git without being pruned goes on applying the new revision. */
  async #keepOrphans(): Promise<void> {
    const deleted = new Set<string>()
    for (const former of this.lookup.base?.appliers.values() ?? []) {
      if (this.appliers.has(former.key) || !former.parent) continue
      const parent = this.appliers.get(former.parent.key)
      // Whether the applier has left Git is unknown until its parent is rendered.
      if (parent && !parent.result) continue
      const applied = { object: former.object }
      const isKept = parent
        ? parent.policy.prune.whyKept(applied, 'removed', undefined)
        : !deleted.has(former.parent.key) ||
          former.parent.policy.prune.whyKept(applied, 'owner-deleted', undefined)
      if (isKept)
        await this.#descend({ ...former, parent: parent ?? former.parent, isOrphaned: true })
      else deleted.add(former.key)
    }
  }

  async run(): Promise<this> {
    const { workspace, side, root, liveVersion } = this.#settings
    if (!root) return this
    await this.#descend(declarationOfRoot(root, workspace, side, liveVersion))
    await this.#keepOrphans()
    return this
  }

  /** Equal for two passes that found the same appliers, inputs and renderings. */
  signature(): string {
    return [...this.appliers.values()]
      .map(({ key, inputs, result }) => [key, inputs.key, result?.key].join())
      .join('\n')
  }
}
