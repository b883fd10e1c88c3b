import { failedRendering, type Mix, NEW_SPEC_ON_OLD_FILES, type Scope } from '../appliers/kind.ts'
import { errorFinding } from '../plan/finding.ts'
import { LIMITS } from '../system/limits.ts'
import { type Applier, awaitedBy, type Declaration, lineageOf, sourceOf } from './applier.ts'

/** `fetch` also reads foreign sources and remote bases. Without either, an applier is rendered only if it may nest. */
export type Depth = 'fetch' | 'local' | undefined

const TOO_DEEP = errorFinding(
  'limit-exceeded',
  `Kustomizations nest more than ${LIMITS.kustomizationDepth} deep.`,
  {
    remedy: 'Flatten them.',
  },
)

/** Finds an applier's policy and inputs, and runs nothing. */
export async function prepare(declaration: Declaration, scope: Scope): Promise<Applier> {
  const { kind, object, settings, home } = declaration
  const policy = kind.policy(object, settings)
  const inputs = await kind.inputs(object, scope)
  const destination = policy.destination ?? home
  return {
    ...declaration,
    policy,
    destination,
    inputs,
    outlook: kind.outlook(inputs),
    result: undefined,
  }
}

export async function render(applier: Applier, depth: Depth): Promise<Applier> {
  const { kind, inputs, outlook, parent } = applier
  if (lineageOf(parent).length > LIMITS.kustomizationDepth)
    return { ...applier, result: failedRendering(inputs.key, [TOO_DEEP]) }
  if (depth === undefined && !outlook.mayNest()) return applier
  return { ...applier, result: await kind.render(inputs, depth === 'fetch') }
}

type Others = (key: string) => Applier | undefined

/** Whether it waits for another, directly or not. */
export function waitsFor(applier: Applier, key: string, others: Others): boolean {
  return awaitedBy([applier], others).has(key) && others(key) !== undefined
}

/** Whether it waits until another has applied the new revision. A dependency on another source need only be ready. */
export function runsAfter(applier: Applier, key: string, others: Others): boolean {
  return waitsFor(applier, key, (each) => {
    const other = others(each)
    return other && sourceOf(other) === sourceOf(applier) ? other : undefined
  })
}

/** A source other than its parent's fetches at a time of its own. An ExternalArtifact follows its origin at once. */
function mayLagBehindParent(applier: Applier): boolean {
  const source = sourceOf(applier)
  return (
    source !== undefined &&
    source !== sourceOf(applier.parent ?? applier) &&
    !source.startsWith('ExternalArtifact/')
  )
}

/** One that waits for its parent has its new spec before it runs, unless the parent may itself run by an old spec. */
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
