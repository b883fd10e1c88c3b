import {
  type Change,
  type ChangeData,
  emptyPlan,
  type FieldChange,
  type Plan,
  type PlanValue,
  type Problem,
  type ProblemData,
} from '../../src/plan/plan.ts'

export const IMAGE = 'spec.template.spec.containers[name=main].image'

/** A plan of the cluster `prod`, and of any other that its changes name. */
export function planOf(changes: Change[], rest: Partial<Plan> = {}): Plan {
  const paths = new Set(['prod', ...changes.map(({ cluster }) => cluster)])
  const clusters = [...paths].map((path) => ({
    path,
    affected: true,
    planned: true,
    target: 'git' as const,
  }))
  return { ...emptyPlan('a'.repeat(40), 'b'.repeat(40)), clusters, changes, ...rest }
}

export function field(
  path: string,
  before: PlanValue | undefined,
  after: PlanValue | undefined,
): FieldChange {
  return { path, before, after, cause: 'change' }
}

export function drifted(id: string, fields: FieldChange[], rest: Partial<ChangeData> = {}): Change {
  const place = { cluster: 'prod', kustomization: 'flux-system/apps', id, apiVersion: 'v1' }
  return { ...place, action: 'drifted', cause: 'change', risks: [], fields, ...rest } as Change
}

export const deleted = (id: string, rest: Partial<ChangeData> = {}): Change =>
  drifted(id, [], { action: 'deleted', ...rest })

export const created = (id: string, manifest: PlanValue, rest: Partial<ChangeData> = {}): Change =>
  drifted(id, [], { action: 'created', manifest, ...rest })

export const imageBump = (
  name: string,
  from: string,
  to: string,
  rest: Partial<ChangeData> = {},
): Change =>
  drifted(
    `Deployment/shop/${name}`,
    [field(IMAGE, `r.example:5000/${name}:${from}`, `r.example:5000/${name}:${to}`)],
    {
      risks: ['restart'],
      ...rest,
    },
  )

export const problem = (code: string, message: string, rest: Partial<ProblemData> = {}): Problem =>
  ({ code, message, ...rest }) as Problem

export const times = <T>(count: number, make: (index: number) => T): T[] =>
  Array.from({ length: count }, (_, index) => make(index))
