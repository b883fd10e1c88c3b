import { expect, it } from 'vitest'
import { verdictOf } from '../../src/plan/verdict.ts'
import { changeTo, expectPlan } from '../support/assertions.ts'
import { annotated, chart, fleetWith, page, RELEASE, release, template } from '../support/charts.ts'
import { expectFindings, externalSecret } from '../support/findings.ts'
import { planInProcess } from '../support/in-process.ts'
import { configMap, deployment, fleet, kustomization, object, yaml } from '../support/manifests.ts'
import { pullRequest } from '../support/repository.ts'
import { suite } from '../support/suite.ts'

async function planOf(base, head, ...args) {
  const { directory } = await pullRequest(base, head)
  return planInProcess(directory, ['--base=main', '--validate=off', '--offline', ...args])
}

const controller = (name, ...args) =>
  deployment(`flux-system/${name}`, {
    name: 'manager',
    image: `ghcr.io/fluxcd/${name.replace(/-controller.*/, '-controller')}:v1.9.4`,
    args,
  })
const running = (...objects) => ({ 'clusters/prod/flux-system/flux.yaml': yaml(...objects) })

suite('the objects that a controller watches', ['kustomize', 'helm'], () => {
  const KEY = 'sharding.fluxcd.io/key'
  const MAIN = controller('kustomize-controller', `--watch-label-selector=!${KEY}`)
  const inShards = (...shards) => ({
    'clusters/prod/more.yaml': yaml(
      ...shards.map((shard) =>
        kustomization(shard, { path: './apps' }, { metadata: { labels: { [KEY]: shard } } }),
      ),
    ),
  })
  const BASE = { ...fleet(), 'apps/kustomization.yaml': 'resources: []' }

  it('include those of the shards that Git deploys', async () => {
    const shard = controller('kustomize-controller-one', `--watch-label-selector=${KEY}=one`)
    const plan = await planOf({ ...BASE, ...running(MAIN, shard) }, inShards('one', 'two'))
    expectFindings(plan, 'not-watched', /Kustomization\/flux-system\/two: .*labels match !shard/)
  })

  it("include those of the operator's shards", async () => {
    const instance = object('fluxcd.controlplane.io/v1', 'FluxInstance', 'flux-system/flux', {
      spec: { distribution: { version: '2.9.4' }, sharding: { shards: ['one'] } },
    })
    const plan = await planOf({ ...BASE, ...running(instance) }, inShards('one', 'two'))
    expectFindings(plan, 'not-watched', /Kustomization\/flux-system\/two/)
  })

  it('are all of them by default', async () => {
    const plan = await planOf(
      { ...BASE, ...running(controller('kustomize-controller')) },
      inShards('one'),
    )
    expectFindings(plan, 'not-watched')
  })

  it('may be those of one namespace', async () => {
    const flux = running(MAIN, controller('helm-controller', '--watch-all-namespaces=false'))
    const plan = await planOf({ ...fleetWith(page('a: b')), ...flux }, release({ interval: '5m' }))
    expectFindings(plan, 'not-watched', /shop\/app: helm-controller .*namespace flux-system/)
  })
})

suite('a release', ['kustomize', 'helm'], () => {
  it('runs only the tests that its filters choose', async () => {
    const tests = ['a', 'b', 'c'].map((name) => page('a: b', name, annotated('hook', 'test')))
    const filters = [{ name: 'a' }, { name: 'b' }, { name: 'b', exclude: true }]
    const plan = await planOf(
      fleetWith(tests.join('')),
      release({ test: { enable: true, filters } }),
    )
    expectPlan(plan, RELEASE, 'created ConfigMap/shop/a')
  })

  it('keeps its random values out of the verdict only if the base had them too', async () => {
    const login = (data) => template('Secret', 'login', `stringData: {${data}}`)
    const [one, two] = ['a: {{ randAlpha 9 }}, b: x', 'a: {{ randAlpha 9 }}, b: {{ randAlpha 8 }} ']
    const warningsAfter = async (data) =>
      (await planOf(fleetWith(login(one)), chart(login(data), '1.1.0'))).warnings
    expect(await warningsAfter(one)).toEqual([expect.not.objectContaining({ new: true })])
    expect(await warningsAfter(two)).toMatchObject([{ code: 'random-values', new: true }])
  })

  it.each([
    [{ targetNamespace: 'shop' }, 'destructive'],
    [{ targetNamespace: 'shop', releaseName: 'app' }, 'review'],
    [{ targetNamespace: 'shop', suspend: true }, 'review'],
  ])('that is not rendered and gains %j is %s', async (spec, verdict) => {
    const plan = await planOf(fleetWith(page('a: b')), release(spec), '--no-helm')
    expect(verdictOf(plan)).toBe(verdict)
  })

  it('changes nothing while its new values are in the wrong namespace', async () => {
    const base = fleetWith(page('size: "{{ .Values.size }}"'), { values: { size: 2 } })
    const moved = (entry, ...more) => ({
      ...release({ valuesFrom: [{ kind: 'ConfigMap', name: 'values', ...entry }] }),
      'apps/values.yaml': yaml(configMap('other/values', { 'values.yaml': 'size: 2' }), ...more),
    })
    const maker = externalSecret('shop/values', { target: { manifest: { kind: 'ConfigMap' } } })
    const changesPage = async (head) => !!changeTo(await planOf(base, head), 'ConfigMap/shop/page')
    expect(await changesPage(moved({}))).toBe(false)
    expect(await changesPage(moved({ optional: true }))).toBe(true)
    expect(await changesPage(moved({}, maker))).toBe(true)
  })
})
