import type { AppliedObject } from '../appliers/applied-object.ts'
import type { ApplierInputs, ApplierKind, Mix, Outlook, Rendering } from '../appliers/kind.ts'
import type { ApplyPolicy } from '../appliers/policy.ts'
import type { Features } from '../kustomize/controller-settings.ts'
import { type Located, toSource } from '../kustomize/locate-object.ts'
import type { Sides } from '../lib/sides.ts'
import type { Reference } from '../manifest/flux.ts'
import { idOf, type KubeObject } from '../manifest/object.ts'
import type { Finding } from '../plan/finding.ts'
import type { Place, SourceLocation } from '../plan/plan.ts'

/** What a parent, or the entry point, says of an applier. */
export interface Declaration {
  /** Names the applier, and is the same at both revisions. */
  key: string
  /** `Kind/namespace/name`. */
  id: string
  /** `namespace/name`; for an overlay or an environment, its path. */
  name: string
  kind: ApplierKind
  object: KubeObject
  /** The remote cluster that holds the object. Undefined means the entry point's own. */
  home: string | undefined
  parent: Applier | undefined
  declaredAt(): Located | undefined
  /** Git no longer declares the applier and nothing prunes it, so it goes on reconciling. */
  isOrphaned: boolean
  /** The spec comes from a mixed state of the parent, which makes this a mixed state too. */
  isHandedDown?: boolean
  /** Set for a mixed state that is not handed down. */
  mix?: Mix
  settings: Features
}

/** One applier at one revision, or in a mixed state. */
export interface Applier extends Declaration {
  policy: ApplyPolicy
  /** The remote cluster that the applier's objects land on. */
  destination: string | undefined
  inputs: ApplierInputs
  /** The ids of the objects that the applier takes variables, values or inputs from. */
  dataRead: ReadonlySet<string>
  outlook: Outlook
  /** Undefined while nothing needs the applier rendered. */
  result: Rendering | undefined
  /** The change suspends the applier, and this is its last reconcile: old spec, new files. */
  isLastRun?: boolean
}

/** One applier through the change. */
export interface ApplierPair extends Partial<Sides<Applier>> {
  key: string
  /** The states that the applier may pass through on the way from the base to the head. */
  mixed: readonly Applier[]
  /** Why the applier is affected. Empty if it is not. */
  reasons: readonly string[]
}

export function applierKey(
  home: string | undefined,
  reference: Parameters<typeof idOf>[0],
): string {
  return `${home ?? ''}|${idOf(reference)}`
}

export const latestOf = ({ base, head }: Partial<Sides<Applier>>): Applier =>
  (head ?? base) as Applier
export const sourceOf = ({ kind, inputs }: Applier): string | undefined =>
  kind.describe(inputs).source
export const renderedBy = (applier: Applier | undefined): readonly AppliedObject[] =>
  applier?.result?.objects ?? []
export const hasFailed = (applier: Applier | undefined): boolean =>
  (applier?.result?.failures.length ?? 0) > 0
export const isPartial = (applier: Applier | undefined): boolean =>
  (applier?.result?.unread.length ?? 0) > 0

/** Why an applier cannot be applied. Some faults are known before it is rendered. */
export function failuresOf(applier: Applier | undefined): readonly Finding[] {
  return applier?.result?.failures ?? applier?.inputs.failures ?? []
}

export function hasErrors(applier: Applier | undefined): boolean {
  return failuresOf(applier).some(({ level }) => level === 'errors')
}

/** A suspension in a manifest that its owner does not update may never have reached the cluster. */
export function asInCluster(
  kind: ApplierKind,
  owner: ApplyPolicy,
  applied: AppliedObject,
): KubeObject {
  const { object } = applied
  return (owner.apply.whySkipped(applied, object, false) && kind.resumed?.(object)) || object
}

/** The keys of an applier's direct dependencies. */
export function dependenciesOf(applier: Applier | undefined): string[] {
  return (
    applier?.policy.dependsOn.map((reference: Reference) => applierKey(applier.home, reference)) ??
    []
  )
}

/** The keys of the direct and indirect dependencies of some appliers. */
export function awaitedBy(
  appliers: readonly Applier[],
  find: (key: string) => Applier | undefined,
): Set<string> {
  const awaited = new Set(appliers.flatMap(dependenciesOf))
  for (const key of awaited) for (const next of dependenciesOf(find(key))) awaited.add(next)
  return awaited
}

/** An applier's ancestors from the root down, and then the applier itself. */
export function lineageOf(applier: Applier | undefined): Applier[] {
  return applier ? [...lineageOf(applier.parent), applier] : []
}

/** How the plan names where an applier's objects come from. */
export function placeOf(applier: Applier): Pick<Place, 'release'> & { kustomization: string } {
  const holder =
    lineageOf(applier).findLast(({ kind }) => kind.placeField === 'kustomization') ?? applier
  return {
    kustomization: holder.name,
    release: applier.kind.placeField === 'release' ? applier.name : undefined,
  }
}

/** The place of a finding about an applier. A hint picks the line that holds that text. */
export function whereIs(
  applier: Applier,
  hint?: string,
): Place & { source: SourceLocation | undefined } {
  const isNamedByPlace = applier.kind.placeField === 'kustomization'
  const own = isNamedByPlace ? {} : { id: applier.id, destination: applier.home }
  return { ...placeOf(applier), ...own, source: toSource(applier.declaredAt(), hint) }
}

/** An object from a chart or from another repository is placed at its applier's declaration. */
export function locateApplied(applier: Applier, applied: AppliedObject): Located | undefined {
  return applied.locate?.() ?? applier.declaredAt()
}
