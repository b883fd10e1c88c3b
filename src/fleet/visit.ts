import { failedRendering, type Mix, NEW_SPEC_ON_OLD_FILES, type Scope } from '../appliers/kind.ts'
import type { FindObject } from '../manifest/flux.ts'
import { idOf } from '../manifest/object.ts'
import { errorFinding } from '../plan/finding.ts'
import { allowInterruption } from '../system/interruptible.ts'
import { LIMITS } from '../system/limits.ts'
import { type Applier, awaitedBy, type Declaration, lineageOf, sourceOf } from './applier.ts'

/**
 * How far an applier is rendered. `local` leaves out foreign sources and remote bases, and `fetch`
 * reads them. With no depth, the applier is rendered only if it may nest.
 */
export type Depth = 'fetch' | 'local' | undefined

const TOO_DEEP = errorFinding(
  'limit-exceeded',
  `Kustomizations nest more than ${LIMITS.kustomizationDepth} deep.`,
  {
    remedy: 'Flatten them.',
  },
)

/** The new scope inherits from the old one, because a copy would freeze its `counterpart`. */
export const withDataFrom = (scope: Scope, findData: FindObject): Scope =>
  Object.create(scope, { findData: { value: findData } })

/** Finds an applier's policy and inputs, and runs nothing. */
export async function prepare(declaration: Declaration, scope: Scope): Promise<Applier> {
  const { kind, object, settings, home } = declaration
  const policy = kind.policy(object, settings)
  const dataRead = new Set<string>()
  const findData: FindObject = (reference) => {
    dataRead.add(idOf(reference))
    return scope.findData(reference)
  }
  const inputs = await kind.inputs(object, withDataFrom(scope, findData))
  const destination = policy.destination ?? home
  return {
    ...declaration,
    policy,
    destination,
    inputs,
    dataRead,
    outlook: kind.outlook(inputs),
    result: undefined,
  }
}

export async function render(applier: Applier, depth: Depth): Promise<Applier> {
  const { kind, inputs, outlook, parent } = applier
  if (lineageOf(parent).length > LIMITS.kustomizationDepth)
    return { ...applier, result: failedRendering(inputs.key, [TOO_DEEP]) }
  if (depth === undefined && !outlook.mayNest()) return applier
  const result = await kind.render(inputs, depth === 'fetch')
  await allowInterruption()
  return { ...applier, result }
}

type Others = (key: string) => Applier | undefined

/** Whether an applier depends on the one with this key, directly or not. */
export function waitsFor(applier: Applier, key: string, others: Others): boolean {
  return awaitedBy([applier], others).has(key) && others(key) !== undefined
}

/**
 * Whether an applier waits until another has applied the new revision. A dependency with another
 * source need only be ready (checkDependencies in kustomization_controller.go).
 */
export function runsAfter(applier: Applier, key: string, others: Others): boolean {
  return waitsFor(applier, key, (each) => {
    const other = others(each)
    return other && sourceOf(other) === sourceOf(applier) ? other : undefined
  })
}

/**
 * A source other than the parent's is fetched at its own interval, so its files may arrive after
 * the new spec. An ExternalArtifact follows its origin at once.
 */
function mayLagBehindParent(applier: Applier): boolean {
  const source = sourceOf(applier)
  return (
    source !== undefined &&
    source !== sourceOf(applier.parent ?? applier) &&
    !source.startsWith('ExternalArtifact/')
  )
}

/**
 * A child that depends on its parent gets its new spec before it reconciles, unless the parent may
 * itself reconcile by an old spec.
 */
function isBehindParent(base: Applier, head: Applier | undefined, others: Others): boolean {
  const { parent } = base
  if (!parent || !runsAfter(base, parent.key, others)) return false
  return head?.parent?.key !== parent.key || mixesOf(parent, head.parent, others).length === 0
}

/** The mixed states that an applier can really meet. */
export function mixesOf(base: Applier, head: Applier | undefined, others: Others): Mix[] {
  const mixes = base.kind.mixes(base.inputs, head?.inputs)
  const getsSpecFirst = base.policy.suspended || isBehindParent(base, head, others)
  const mayGetFilesLast =
    mixes.length > 0 && head && !head.policy.suspended && mayLagBehindParent(head)
  return [...(getsSpecFirst ? [] : mixes), ...(mayGetFilesLast ? [NEW_SPEC_ON_OLD_FILES] : [])]
}
