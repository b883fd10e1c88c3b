import { expect, it } from 'vitest'
import { changeTo, expectPlan } from '../support/assertions.ts'
import { chart, claim, fleetWith, page, RELEASE, release } from '../support/charts.ts'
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
    expect(plan.files.map(({ fate }) => fate)).toEqual(['planned', 'planned'])
  })

  it('loses nothing if the Kustomization was suspended first, or waits for its parent', async () => {
    expectPlan(await planOf(base({ suspend: true }), moved()), SPEC, 'warnings: resumed')
    const waits = { dependsOn: [{ name: 'flux-system' }] }
    expectPlan(await planOf(base(waits), moved(waits)), SPEC)
  })

  it('loses it behind a parent whose own spec brings the component', async () => {
    const patch = yaml([{ op: 'add', path: '/spec/components', value: components }])
    const parent = (spec) => declare(namespace('shop'), kustomization('parent', spec))
    const child = {
      'parent/apps.yaml': yaml(kustomization('apps', { dependsOn: [{ name: 'parent' }] })),
    }
    const plan = await planOf(
      { ...base(), ...parent({}), ...child },
      { ...file(), ...parent({ patches: [{ patch, target: { kind: 'Kustomization' } }] }) },
    )
    expectPlan(
      plan,
      SPEC,
      'drifted Kustomization/flux-system/parent',
      `drifted ${CLAIM}`,
      'warnings: ordering-hazard',
    )
  })

  it('loses it the other way round only if the files come from a source of their own', async () => {
    const own = source('GitRepository', 'own', { url: ORIGIN, ref: { branch: 'main' } })
    const movedBack = (spec) =>
      planOf(
        { ...base(), ...file(), ...apps({ components, ...spec }, own) },
        { ...file({ components }), ...apps(spec, own) },
      )
    expectPlan(await movedBack({}), SPEC)
    const plan = await movedBack({ sourceRef: { kind: 'GitRepository', name: 'own' } })
    expectPlan(plan, SPEC, `drifted ${CLAIM}`, 'warnings: ordering-hazard')
    expect(plan.warnings[0].message).toContain('three steps')
  })

  it('counts an edit to a path that only the old spec reads', async () => {
    const both = `${page('a: b', 'a', '  namespace: shop\n')}${claim('data', '  namespace: shop\n')}`
    const plan = await planOf(
      { ...bootstrap(), ...apps({}), 'apps/all.yaml': both },
      {
        ...apps({ path: './new' }),
        'apps/all.yaml': page('a: b', 'a', '  namespace: shop\n'),
        'new/all.yaml': both,
      },
    )
    expectPlan(plan, SPEC, `drifted ${CLAIM}`, 'warnings: ordering-hazard')
  })

  it('follows a release that has its patch taken away for a moment', async () => {
    const patch = yaml([{ op: 'add', path: '/spec/values', value: { storage: true } }])
    const patches = [{ patch, target: { kind: 'HelmRelease' } }]
    const resources = ['app.yaml']
    const plan = await planOf(
      {
        ...fleetWith(`${page('a: b')}{{ if .Values.storage }}\n${claim('data')}{{ end }}`),
        ...file({ resources, patches }),
      },
      { ...file({ resources }), ...declare(kustomization('apps', { patches })) },
    )
    expectPlan(plan, SPEC, `drifted ${CLAIM}`, 'warnings: ordering-hazard')
    expect(plan.warnings[0].kustomization).toBe('flux-system/apps')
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
    const keyed = (key, version) =>
      chart(`${page('a: b')}{{ if .Values.${key} }}\n${claim('data')}{{ end }}`, version)
    const head = { ...keyed('storage', '1.1.0'), ...release({ values: { storage: true } }) }
    const from = (values) =>
      planOf({ ...fleet(), ...keyed('persistent', '1.0.0'), ...release({ values }) }, head)
    expectPlan(
      await from({ persistent: true }),
      RELEASE,
      `drifted ${CLAIM}`,
      'warnings: ordering-hazard',
    )
    expectPlan(await from({ persistent: true, storage: true }), RELEASE)
  })
})

suite('a Kustomization that is suspended beside an edit', ['kustomize', 'helm'], () => {
  const files = { 'apps/a.yaml': yaml(configMap('shop/a')) }
  const suspended = (spec = {}, ...others) =>
    declare(kustomization('apps', { suspend: true, ...spec }), ...others)

  it('may still apply it, and so may its releases', async () => {
    const plan = await planOf(fleetWith(page('a: "{{ .Values.a }}"')), {
      ...release({ values: { a: 1 } }),
      ...suspended(),
    })
    expectPlan(plan, SPEC, RELEASE, 'drifted ConfigMap/shop/page')
    expect(plan.changes.filter(({ race }) => race).length).toBe(2)
  })

  it('does nothing if its old path is gone', async () => {
    const moved = { 'apps/a.yaml': null, 'new/a.yaml': files['apps/a.yaml'] }
    expectPlan(
      await planOf({ ...fleet(), ...files }, { ...moved, ...suspended({ path: './new' }) }),
      SPEC,
    )
  })

  it('holds up what depends on it', async () => {
    const dependent = kustomization('web', { dependsOn: [{ name: 'apps' }] })
    const base = { ...fleet({}, dependent), ...files, 'web/b.yaml': yaml(configMap('shop/b')) }
    expectPlan(await planOf(base, suspended({}, dependent)), SPEC, 'warnings: held-up')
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
