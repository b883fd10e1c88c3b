import type { Revisions } from '../git/revisions.ts'
import type { Plan } from '../plan/plan.ts'
import type { Options } from './options.ts'
import { planWithStates } from './pipeline.ts'

/** The plan with its images, limited to the appliers that `only` names if it names any. */
export async function planFor(
  revisions: Revisions,
  options: Options,
  only: readonly string[],
  progress: (message: string) => void,
): Promise<Plan> {
  const { plan, compared } = await planWithStates(revisions, options, progress)
  if (compared.length === 0 && only.length === 0) return { ...plan, images: [] }
  const { narrowPlan } = await import('./narrow-plan.ts')
  const states = compared.map(({ state }) => state).filter(({ cluster }) => cluster.selected)
  return narrowPlan(plan, states, only, { revisions, options, progress })
}
