import { failedRendering, type Mix, type Scope } from '../appliers/kind.ts'
import { errorFinding } from '../plan/finding.ts'
import { LIMITS } from '../system/limits.ts'
import { type Applier, type Declaration, dependenciesOf, lineageOf } from './applier.ts'

/** `fetch` also reads foreign sources and remote bases. Without either, an applier is rendered only if it may nest. */
export type Depth = 'fetch' | 'local' | undefined

const TOO_DEEP = errorFinding('limit-exceeded', `Kustomizations nest more than ${LIMITS.kustomizationDepth} deep.`, {
  remedy: 'Flatten them.',
})

/** Finds an applier's policy and inputs, and runs nothing. */
export async function prepare(declaration: Declaration, scope: Scope): Promise<Applier> {
  const { kind, object, settings, home } = declaration
  const policy = kind.policy(object, settings)
  const inputs = await kind.inputs(object, scope)
  return { ...declaration, policy, destination: policy.destination ?? home, inputs, result: undefined }
}

export async function render(applier: Applier, depth: Depth): Promise<Applier> {
  const { kind, inputs, parent } = applier
  if (lineageOf(parent).length > LIMITS.kustomizationDepth)
    return { ...applier, result: failedRendering(inputs.key, [TOO_DEEP]) }
  if (depth === undefined && !kind.mayNest(inputs)) return applier
  return { ...applier, result: await kind.render(inputs, depth === 'fetch') }
}

/** Whether it waits, directly or not, until another has applied the new revision. */
export function waitsFor(applier: Applier, key: string, others: (key: string) => Applier | undefined): boolean {
  const awaited = new Set(dependenciesOf(applier))
  for (const each of awaited) for (const next of dependenciesOf(others(each))) awaited.add(next)
  return awaited.has(key)
}

/** The mixed states that an applier can really meet. One that waits for its parent has its new spec before it runs. */
export function mixesOf(base: Applier, head: Applier | undefined, others: (key: string) => Applier | undefined): Mix[] {
  const waitsForParent = base.parent !== undefined && waitsFor(base, base.parent.key, others)
  return base.policy.suspended || waitsForParent ? [] : base.kind.mixes(base.inputs, head?.inputs)
}
