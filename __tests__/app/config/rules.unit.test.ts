import { describe, expect, it } from 'vitest'
import { applyRules } from '../../../src/app/config/rules.ts'
import type { Rule } from '../../../src/app/config/schema.ts'
import {
  blockersOf,
  canBeAcknowledged,
  describeBlockers,
  type FailReason,
} from '../../../src/plan/gate.ts'
import {
  type Change,
  type ChangeData,
  emptyPlan,
  type Plan,
  type Problem,
} from '../../../src/plan/plan.ts'

const change = (id: string, rest: Partial<ChangeData>): Change =>
  ({
    id,
    cluster: 'clusters/prod',
    kustomization: 'flux-system/apps',
    apiVersion: 'v1',
    action: 'deleted',
    cause: 'change',
    risks: [],
    fields: [],
    ...rest,
  }) as Change
const problem = (code: string, id?: string): Problem =>
  ({ code, id, cluster: 'clusters/prod', message: 'So.' }) as Problem

const PLAN: Plan = {
  ...emptyPlan('', ''),
  changes: [
    change('PersistentVolumeClaim/shop/data', { risks: ['data-loss'] }),
    change('Namespace/shop', { cluster: 'clusters/test', risks: ['data-loss'] }),
    change('Service/edge/web', { action: 'created' }),
    change('ConfigMap/shop/page-abc', { replacedBy: 'ConfigMap/shop/page-def' }),
    change('Secret/shop/stray', { cause: 'existing-drift' }),
  ],
  errors: [problem('build-failed')],
  warnings: [problem('dangling-reference', 'Deployment/edge/web'), problem('existing-fault')],
  unchecked: [problem('offline')],
}

const judged = (...rules: Rule[]): Plan =>
  applyRules(
    PLAN,
    rules.map((rule, index) => ({ ...rule, number: index + 1 })),
    'plan.yaml',
  )
const names = (problems: Problem[]): string[] => problems.map(({ id, code }) => id ?? code)

describe('rules', () => {
  it.each<[Omit<Rule, 'level'>, string[]]>([
    [{ risk: 'data-loss' }, ['PersistentVolumeClaim/shop/data', 'Namespace/shop']],
    [{ risk: 'data-loss', cluster: './clusters/pr*/' }, ['PersistentVolumeClaim/shop/data']],
    [
      { action: 'deleted', namespace: 'shop' },
      ['PersistentVolumeClaim/shop/data', 'Namespace/shop'],
    ],
    [{ kind: 'service' }, ['Service/edge/web']],
    [{ namespace: 'edge' }, ['Deployment/edge/web', 'Service/edge/web']],
    [
      { cluster: 'clusters/prod' },
      ['Deployment/edge/web', 'offline', 'PersistentVolumeClaim/shop/data', 'Service/edge/web'],
    ],
    [{ code: 'existing-fault' }, ['existing-fault']],
    [{ code: 'offline', kind: '*' }, []],
  ])('raise %j to errors, and keep the changes', (conditions, raised) => {
    const plan = judged({ ...conditions, level: 'error' })
    expect([names(plan.errors), plan.changes]).toEqual([['build-failed', ...raised], PLAN.changes])
  })

  it('follow the last that matches, and name it', () => {
    const plan = judged(
      { risk: 'data-loss', level: 'error' },
      { kind: 'Namespace', level: 'off' },
      { action: 'deleted', cluster: 'clusters/prod', level: 'warning' },
    )
    expect([names(plan.errors), plan.warnings.at(-1)]).toMatchObject([
      ['build-failed'],
      {
        id: 'PersistentVolumeClaim/shop/data',
        rule: 3,
        message: expect.stringContaining('plan.yaml warns of changes with action=deleted'),
      },
    ])
  })

  it('lower warnings and unchecked items but no error, and count what they hide', () => {
    expect(judged({ cluster: 'clusters/prod', level: 'off' })).toMatchObject({
      errors: PLAN.errors,
      warnings: [],
      unchecked: [],
      stats: { hiddenFindings: 3 },
    })
    const lowered = judged(
      { code: 'offline', level: 'warning' },
      { code: 'build-failed', level: 'warning' },
    )
    expect([lowered.errors, lowered.unchecked, names(lowered.warnings).at(-1)]).toEqual([
      PLAN.errors,
      [],
      'offline',
    ])
  })
})

describe('the check', () => {
  it.each<[FailReason, string]>([
    ['unchecked', '1 unchecked item'],
    ['destructive', '2 destructive changes'],
    ['data-loss', '2 data-loss risks'],
    ['warnings', '1 warning'],
    ['changes', '4 changes'],
  ])('fails on %s for what the change itself brings', (reason, count) => {
    expect(describeBlockers(blockersOf(PLAN, [reason]))).toBe(`1 error and ${count}`)
  })

  it("lets a label pass a rule's error and an immutable field, and no other error", () => {
    const plan = judged(
      { code: 'offline', level: 'error' },
      { code: 'build-failed', level: 'error' },
    )
    const blockers = blockersOf(
      { ...plan, errors: [...plan.errors, problem('immutable-field')] },
      [],
    )
    expect(blockers.filter(canBeAcknowledged).map(({ entry }) => entry)).toMatchObject([
      { code: 'offline' },
      { code: 'immutable-field' },
    ])
  })
})
