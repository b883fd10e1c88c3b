import { expect, it } from 'vitest'
import { bootstrap, configMap, fleet, kustomization, yaml } from '../support/manifests.ts'
import { pullRequest } from '../support/repository.ts'
import { suite } from '../support/suite.ts'

const WORKFLOW = '.github/workflows/release.yaml'
const APPS = {
  ...fleet(),
  'apps/release.yaml': yaml(configMap('shop/page')),
  [WORKFLOW]: 'on: push\n',
}
// One rule of the user's switches off Flux's default list, which leaves out .github/.
const OWN_RULES = { '.sourceignore': '*.md\n' }

const withoutCounts = ({ stats: _, clusters, ...plan }) => ({
  ...plan,
  clusters: clusters.map((cluster) => ({ ...cluster, counts: undefined })),
})

async function planBothWays(base, head = { [WORKFLOW]: 'on: pull_request\n' }) {
  const repository = await pullRequest(base, head)
  const quick = await repository.plan()
  repository.env = { FLUX_PLAN_SHORTCUTS: 'off' }
  const plain = await repository.plan()
  expect(withoutCounts(quick)).toEqual(withoutCounts(plain))
  expect(plain.stats.builds).toBeGreaterThan(0)
  return quick
}

suite('a change that no build can read', ['kustomize'], () => {
  it.each([
    ['an edited workflow', { [WORKFLOW]: 'on: pull_request\n' }],
    [
      'a new workflow and a note',
      { '.github/workflows/lint.yml': 'on: push\n', 'NOTES.md': 'Text' },
    ],
  ])('builds nothing for %s', async (_, head) => {
    const listed = { 'apps/kustomization.yaml': yaml({ resources: ['release.yaml'] }) }
    const plan = await planBothWays({ ...APPS, ...listed }, head)
    expect([plan.verdict, plan.stats.builds]).toEqual(['none', 0])
  })

  it('sees a workflow that a generator reads', async () => {
    const generator = yaml({
      configMapGenerator: [{ name: 'ci', namespace: 'shop', files: [`../${WORKFLOW}`] }],
    })
    const plan = await planBothWays({ ...APPS, ...OWN_RULES, 'apps/kustomization.yaml': generator })
    expect(plan.changes).not.toEqual([])
  })

  it.each([
    ['a Kustomization', fleet({}, kustomization('top', { path: undefined }))],
    ['the root', { 'flux-system/gotk-sync.yaml': bootstrap('.')['./flux-system/gotk-sync.yaml'] }],
  ])('sees a workflow that breaks %s which scans the whole repository', async (_, files) => {
    const base = {
      ...files,
      ...OWN_RULES,
      'apps/a.yaml': yaml(configMap('shop/a')),
      '.github/workflows/README': '',
    }
    const plan = await planBothWays(base, { [WORKFLOW]: 'on: push\n' })
    expect(plan.errors).not.toEqual([])
  })
})
