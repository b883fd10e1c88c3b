import { expect, it } from 'vitest'
import { changeTo, expectPlan } from '../support/assertions.ts'
import { chart, claim, page, RELEASE, release } from '../support/charts.ts'
import {
  bootstrap,
  configMap,
  declare,
  fleet,
  kustomization,
  namespace,
  ORIGIN,
  source,
  yaml,
} from '../support/manifests.ts'
import { planOf } from '../support/repository.ts'
import { suite } from '../support/suite.ts'

const CLAIM = 'PersistentVolumeClaim/shop/data'
const SPEC = 'drifted Kustomization/flux-system/apps'
const file = (fields = {}) => ({
  'apps/kustomization.yaml': yaml({ namespace: 'shop', resources: ['a.yaml'], ...fields }),
})
const apps = (spec, ...others) => declare(namespace('shop'), kustomization('apps', spec), ...others)
const edit = { 'apps/a.yaml': yaml(configMap('shop/a', { key: 'new' })) }

suite('the way from the base to the head', ['kustomize', 'helm'], () => {
  const components = ['../store']
  const base = (spec = {}) => ({
    ...bootstrap(),
    ...apps(spec),
    ...file({ components }),
    'apps/a.yaml': yaml(configMap('shop/a')),
    'store/kustomization.yaml': yaml({ kind: 'Component', resources: ['claim.yaml'] }),
    'store/claim.yaml': claim('data'),
  })
  const moved = (spec = {}) => ({ ...file(), ...apps({ components, ...spec }) })

  it('loses a claim when its component moves from the file into the spec', async () => {
    const plan = await planOf(base(), moved())
    expectPlan(plan, SPEC, `drifted ${CLAIM}`, 'warnings: ordering-hazard')
    expect(changeTo(plan, CLAIM)).toMatchObject({ race: true, risks: ['data-loss', 'recreate'] })
    expect(plan.warnings[0].message).toContain('suspend')
  })

  it('loses nothing if the Kustomization was suspended first, or waits for its parent', async () => {
    expectPlan(await planOf(base({ suspend: true }), moved()), SPEC, 'warnings: resumed')
    const waits = { dependsOn: [{ name: 'flux-system' }] }
    expectPlan(await planOf(base(waits), moved(waits)), SPEC)
  })

  it('ends in the mixed state if the parent fails', async () => {
    const plan = await planOf(base(), { ...moved(), 'clusters/prod/broken.yaml': 'kind: [' })
    expectPlan(plan, `deleted ${CLAIM}`, 'errors: invalid-yaml')
    expect(changeTo(plan, CLAIM).race).toBeUndefined()
  })

  it('builds no mixed state for a change to the files alone, or to the spec alone', async () => {
    expect((await planOf(base(), edit)).stats.builds).toBe(3)
    expect((await planOf(base(), apps({ namePrefix: 'new-' }))).stats.builds).toBe(4)
  })

  it('upgrades a release with the old values on the new chart, unless both spellings are there', async () => {
    const keyed = (key, version) => chart(`${page('a: b')}{{ if .Values.${key} }}\n${claim('data')}{{ end }}`, version)
    const head = { ...keyed('storage', '1.1.0'), ...release({ values: { storage: true } }) }
    const from = (values) => planOf({ ...fleet(), ...keyed('persistent', '1.0.0'), ...release({ values }) }, head)
    expectPlan(await from({ persistent: true }), RELEASE, `drifted ${CLAIM}`, 'warnings: ordering-hazard')
    expectPlan(await from({ persistent: true, storage: true }), RELEASE)
  })
})

suite('a source', ['kustomize'], () => {
  const files = { 'apps/a.yaml': yaml(configMap('shop/a')) }
  const readingFrom = (spec) => ({
    ...fleet(
      { sourceRef: { kind: 'GitRepository', name: 'fleet' } },
      source('GitRepository', 'fleet', { url: ORIGIN, ref: { branch: 'main' }, ...spec }),
    ),
    ...files,
  })

  it('brings no new commit while it is suspended', async () => {
    expectPlan(await planOf(readingFrom({ suspend: true }), edit), 'warnings: held-up')
  })

  it('checks out whatever begins like an entry of sparseCheckout', async () => {
    const base = { ...readingFrom({ sparseCheckout: ['app'] }), 'app/readme.txt': 'text' }
    expectPlan(await planOf(base, edit), 'drifted ConfigMap/shop/a')
  })

  it('fails as a whole on a name that Windows reserves', async () => {
    const plan = await planOf({ ...fleet(), ...files }, { ...edit, 'docs/Aux.md': 'text' })
    expectPlan(plan, 'drifted ConfigMap/shop/a', 'errors: source-invalid')
    expect(plan.changes[0].blocked).toBe(true)
    expectPlan(
      await planOf({ ...fleet(), ...files }, { ...edit, 'docs/auxiliary.md': 'text' }),
      'drifted ConfigMap/shop/a',
    )
  })
})
