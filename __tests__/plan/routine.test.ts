// One random further edit beside a routine bump: in a manifest, in a release's values or in a
// chart.
import fc from 'fast-check'
import { expect, it } from 'vitest'
import { verdictOf } from '../../src/plan/verdict.ts'
import { createRepositories, withChartsServed } from '../support/case-file.ts'
import { planInProcess } from '../support/in-process.ts'
import {
  definition,
  deployment,
  helmRelease,
  kustomization,
  namespace,
  object,
  source,
  yaml,
} from '../support/manifests.ts'
import { suite } from '../support/suite.ts'

const workload = (name, version) =>
  deployment(name, {
    image: `registry.example/app:${version}`,
    env: [
      { name: 'DATABASE', value: '10.1.2.3' },
      { name: 'PROTOCOL_VERSION', value: '1.2.3' },
    ],
  })

/** Every object of one revision, in the place that holds it. */
function revision(version) {
  const sourceRef = { kind: 'HelmRepository', name: 'charts', namespace: 'flux-system' }
  const web = workload('shop/web', version)
  web.metadata.labels = { release: '1.2.3' }
  const store = workload('store', version)
  store.spec.template.spec.containers[0].args = ['{{ .Values.mode }}', '{{ .Values.schema }}']
  return {
    web,
    release: helmRelease('shop/store', {
      chart: { spec: { chart: 'store', version, sourceRef } },
      values: { mode: 'plain', schema: '1.2.3' },
    }),
    chart: {
      store,
      service: object('v1', 'Service', 'store', {
        spec: { selector: { app: 'app' }, ports: [{ port: 80 }] },
      }),
      definition: definition('Shelf', 'shop.example', {
        size: { type: 'integer' },
        note: { type: 'string' },
      }),
    },
  }
}

const podOf = ({ spec }) => spec.template.spec
const mainOf = (owner) => podOf(owner).containers[0]
const schemaOf = ({ spec }) => spec.versions[0].schema.openAPIV3Schema.properties.spec
const job = (name, annotations) =>
  object('batch/v1', 'Job', name, {
    metadata: { annotations },
    spec: {
      template: { spec: { restartPolicy: 'Never', containers: [{ name: 'run', image: 'run:1' }] } },
    },
  })

/** Edits of a workload, with whether a new chart may make them. In a manifest none is routine. */
const WORKLOAD_EDITS = [
  [true, (owner, word) => mainOf(owner).env.push({ name: 'EXTRA', value: word })],
  [true, (owner) => (mainOf(owner).env[0].value = '10.1.2.4')],
  [true, (owner) => (mainOf(owner).env[1].value = '1.2.4')],
  [true, (owner, word) => (owner.metadata.annotations = { note: word })],
  [true, (owner, word) => (mainOf(owner).name = word)],
  [true, (owner) => (owner.spec.replicas = 3)],
  [false, (owner) => (owner.spec.replicas = 0)],
  [false, (owner) => (mainOf(owner).securityContext = { privileged: true })],
  [false, (owner) => (podOf(owner).hostNetwork = true)],
  [false, (owner, word) => (podOf(owner).volumes = [{ name: word, emptyDir: {} }])],
  [false, (owner) => (podOf(owner).serviceAccountName = 'default')],
  [false, (owner, word) => (mainOf(owner).image += `-${word}`)],
  [false, (owner, word) => (mainOf(owner).image = `registry.example/${word}:1.2.4`)],
  [
    false,
    (owner, word) =>
      Object.assign(mainOf(owner), { name: word, image: 'registry.example/app:2.0.0' }),
  ],
]

const EDITS = [
  ...WORKLOAD_EDITS.map(([, edit]) => [false, ({ web }, word) => edit(web, word), edit]),
  [true, ({ web }) => (web.metadata.labels.release = '1.2.4')],
  [false, ({ web }, word) => (web.metadata.labels.release = word)],
  [false, ({ release }, word) => (release.spec.values.mode = word)],
  [false, ({ release }) => (release.spec.values.schema = '1.2.4')],
  [false, ({ release }) => (release.spec.timeout = '1m')],
  ...WORKLOAD_EDITS.map(([isRoutine, edit]) => [
    isRoutine,
    ({ chart }, word) => edit(chart.store, word),
    edit,
  ]),
  [true, ({ chart }, word) => (chart.extra = object('v1', 'ConfigMap', word))],
  [true, ({ chart }, word) => (schemaOf(chart.definition).properties[word] = { type: 'string' })],
  [false, ({ chart }) => delete schemaOf(chart.definition).properties.note],
  [false, ({ chart }) => (schemaOf(chart.definition).required = ['size'])],
  [false, ({ chart }) => (chart.service.spec.ports[0].port = 8080)],
  [false, ({ chart }) => (chart.service.spec.type = 'LoadBalancer')],
  [false, ({ chart }) => delete chart.service],
  [false, ({ chart }, word) => (chart.extra = job(word))],
  [false, ({ chart }, word) => (chart.extra = job(word, { 'helm.sh/hook': 'pre-upgrade' }))],
]

const sectionsOf = (side, version, { web, release, chart }) => ({
  [`${side}/apps/apps.yaml`]: yaml(
    namespace('shop'),
    source('HelmRepository', 'charts', { url: 'CHARTS' }),
    web,
    release,
  ).replace('CHARTS', '{charts}'),
  [`charts/store-${version}/Chart.yaml`]: yaml({ apiVersion: 'v2', name: 'store', version }),
  [`charts/store-${version}/templates/all.yaml`]: yaml(...Object.values(chart)),
})

async function verdictWith(edit) {
  const head = revision('1.2.4')
  edit(head)
  const sections = await withChartsServed({
    'base/clusters/prod/apps.yaml': yaml(kustomization('apps')),
    ...sectionsOf('base', '1.2.3', revision('1.2.3')),
    ...sectionsOf('head', '1.2.4', head),
  })
  const plan = await planInProcess(await createRepositories(sections, {}), [
    '--base=main',
    '--target=git',
  ])
  expect(plan.errors).toEqual([])
  return verdictOf(plan)
}

suite('a bump of an image and a chart', ['kustomize', 'helm'], () => {
  it('is routine by itself', async () => {
    expect(await verdictWith(() => {})).toBe('routine')
  })

  it('stays routine only beside an edit that the version steps explain', async () => {
    const words = fc.sample(fc.stringMatching(/^x[a-z]{3,8}$/), { seed: 27, numRuns: EDITS.length })
    const [edits] = fc.sample(fc.shuffledSubarray(EDITS, { minLength: EDITS.length }), {
      seed: 27,
      numRuns: 1,
    })
    for (const [index, [isRoutine, edit, shown = edit]] of edits.entries()) {
      const verdict = await verdictWith((head) => edit(head, words[index]))
      expect.soft(verdict === 'routine', `${verdict} for ${shown}`).toBe(isRoutine)
    }
  })
})
