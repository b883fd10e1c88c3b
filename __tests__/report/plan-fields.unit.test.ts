import { describe, expect, it } from 'vitest'
import { mergePlans } from '../../src/app/merge-plans.ts'
import type { Plan, Verification } from '../../src/plan/plan.ts'
import { renderPlan } from '../../src/report/formats.ts'
import { headline } from '../../src/report/headline.ts'
import { renderMarkdown } from '../../src/report/markdown/render.ts'
import { renderVerification } from '../../src/report/markdown/verification.ts'
import { deleted, drifted, field, imageBump, planOf, problem, times } from '../support/plans.ts'
import { readEveryFormat } from '../support/reports.ts'

const EDIT = drifted('ConfigMap/shop/settings', [field('data.mode', 'slow', 'quick')])
const repositoryUrl = 'https://host.example/shop/apps'

function expectEverywhere(plan: Plan, wanted: RegExp): void {
  for (const text of readEveryFormat(plan)) expect(text).toMatch(wanted)
}

describe('validation', () => {
  it('is counted in the last line, with what was left out and the remedy', () => {
    const validation = { objects: 7, notValidated: ['Boat/a/b'], policiesNotEvaluated: 2 }
    expectEverywhere(
      planOf([EDIT], { validation }),
      /7 objects validated.*1 object not validated.*Boat.*crds.*schemas.*2 admission policies not evaluated/,
    )
  })

  it('says why no server could be had', () => {
    const validation = { objects: 0, notValidated: [], unavailable: 'There is no etcd.' }
    expectEverywhere(
      planOf([EDIT], { validation }),
      /not validated by an API server: There is no etcd/,
    )
  })

  it('gives no advice where nothing needed a server', () => {
    const plan = planOf([EDIT], { validation: { objects: 0, notValidated: [] } })
    expect(readEveryFormat(plan).join()).not.toContain('validated')
  })
})

describe('what a plan does not cover', () => {
  const cluster = { affected: false, planned: true, target: 'git' as const }

  it('is said even where nothing changes', async () => {
    const clusters = [{ ...cluster, path: 'prod', follows: 'branch stable', reached: false }]
    const plan = planOf([], { clusters, only: ['apps'] })
    expectEverywhere(plan, /covers only apps.*does not reach prod, which follows branch stable/s)
    expect(await renderPlan(plan, 'text', false)).toContain('does not reach prod')
  })

  it('includes what applies a plain directory', () => {
    const clusters = [{ ...cluster, path: 'prod', affected: true, plain: true }]
    expectEverywhere(planOf([EDIT], { clusters }), /what applies prod.*plain kustomize.*--fleet/)
  })

  it('keeps what comes when released apart from what comes now', () => {
    const claim = 'PersistentVolumeClaim/shop/data'
    const plan = planOf([deleted(claim, { later: true }), deleted(claim, { cluster: 'test' })])
    expect(headline(plan)).toMatch(/1 change when released$/)
    expect(renderMarkdown(plan).match(/^- .*/gm)).toEqual([
      expect.stringMatching(/in `prod` · \*\*when released/),
      expect.stringMatching(/in `test`<br>/),
    ])
    expect(headline(planOf([imageBump('web', '1.0.0', '1.0.1', { later: true })]))).toMatch(
      /^Routine.*when released$/,
    )
  })
})

describe('a line in the fleet', () => {
  const errors = [
    problem('build-failed', 'Bad.', { source: { file: 'a.yaml', line: 3, inFleet: true } }),
  ]
  const withFleet = (url: string): Plan =>
    planOf([], { errors, fleet: { name: 'fleet', url, commit: 'c'.repeat(40) } })

  it('is marked, and links to the fleet', () => {
    const plan = withFleet('https://host.example/platform/fleet')
    expectEverywhere(plan, /a\.yaml:3 \(in the fleet\)/)
    expect(renderMarkdown(plan, { repositoryUrl })).toContain(
      `(https://host.example/platform/fleet/blob/${'c'.repeat(40)}/a.yaml#L3)`,
    )
  })

  it.each(['https://other.example/a/b', 'https://host.example/a)[b](c', 'javascript:x'])(
    'does not link to %s',
    (url) => expect(renderMarkdown(withFleet(url), { repositoryUrl })).not.toContain(']('),
  )
})

describe('a verified merge', () => {
  const entry = (
    cluster: string,
    name: string,
    rest: Partial<Verification> = {},
  ): Verification => ({
    cluster,
    id: `Kustomization/flux-system/${name}`,
    state: 'applied',
    message: 'Ready.',
    ...rest,
  })
  const failure = {
    state: 'failed',
    message: 'No room.',
    source: { file: 'a.yaml', line: 3 },
  } as const

  it('has a line for each cluster, and the message and line of a failure', () => {
    const verification = [
      entry('test', 'apps'),
      entry('prod', 'db'),
      entry('prod', 'apps', failure),
    ]
    const plan = planOf([EDIT], { verification })
    expect(headline(plan)).toBe('Flux failed in prod')
    expectEverywhere(
      plan,
      /prod: 1 Kustomization failed, 1 Kustomization applied.*apps failed: No room.*a\.yaml:3.*test: 1 Kustomization applied/s,
    )
    expect(renderVerification(plan, { repositoryUrl })).toMatch(
      /^### ❌ After the merge: Flux failed in `prod`\n\n- ❌ .*a\.yaml#L3.*\n- ✅ `test`/s,
    )
  })

  it('is not green while a cluster could not be watched', () => {
    const unchecked = [problem('cluster-unmatched', 'No context fits.', { cluster: 'prod' })]
    const plan = planOf([EDIT], { verification: [entry('test', 'apps')], unchecked })
    expect(renderVerification(plan)).toMatch(/^### ❔.*No context fits/s)
    const errors = [problem('fatal', 'There is no kubeconfig.')]
    expect(renderVerification(planOf([], { errors }))).toMatch(/^### ❌.*no kubeconfig/s)
    expect(headline(planOf([], { verification: [] }))).toBe('Nothing for Flux to do')
  })

  it('stays short', () => {
    const verification = times(900, (index) => entry(`c${index % 9}`, `k${index}`, failure))
    const text = renderVerification(planOf([], { verification }))
    expect([Buffer.byteLength(text) <= 6000, text.match(/^- /gm)?.length]).toEqual([true, 9])
  })
})

describe('a drift report', () => {
  it('leads with its drift', () => {
    const drift = { cause: 'existing-drift' as const }
    const change = drifted(EDIT.id, [{ ...field('data.mode', 'slow', 'quick'), ...drift }], drift)
    const plan = planOf([change], { base: 'b'.repeat(40) })
    expect(renderMarkdown(plan)).toMatch(
      /^### 🟠 Flux plan: Drift in 1 object\n\n#### Drift[^\n]*\n\n<details open>/,
    )
    expect(headline(planOf([change]))).toBe('Drift in 1 object · nothing from this change')
  })
})

describe('merged plans', () => {
  const planFor = (paths: string[], rest: Partial<Plan> = {}): Plan => {
    const clusters = ['a', 'b', 'c'].map((path) => ({
      path,
      affected: true,
      planned: paths.includes(path),
      target: 'git' as const,
      counts: { kustomizations: 10, affected: 1, ignoredFields: 0, noiseFields: 0 },
    }))
    const count = paths.length
    const stats = { ...planOf([]).stats, kustomizations: 10 * count, affected: count }
    return planOf([], {
      clusters,
      stats,
      validation: { objects: count, notValidated: paths },
      ...rest,
    })
  }

  it('count a cluster once, and are the same in any order', () => {
    const plans = [
      planFor(['a']),
      planFor(['a', 'b'], { images: ['web:2'] }),
      planFor(['c'], { helm: false, images: ['api:2', 'web:2'] }),
    ]
    expect(mergePlans(plans)).toMatchObject({
      helm: false,
      images: ['api:2', 'web:2'],
      stats: { kustomizations: 30, affected: 3 },
      validation: { objects: 3, notValidated: ['a', 'b', 'c'] },
    })
    expect(mergePlans([planFor(['a', 'b']), planFor(['b', 'c'])]).stats.affected).toBe(3)
    expect(mergePlans([...plans].reverse())).toEqual(mergePlans(plans))
  })
})
