import fc from 'fast-check'
import { expect, it } from 'vitest'
import { ApiServer, SERVER_TOOLS } from '../support/api-server.ts'
import { changeTo } from '../support/assertions.ts'
import { page, template } from '../support/charts.ts'
import { chart, release } from '../support/findings.ts'
import { answer } from '../support/flux-status.ts'
import { allOutput, sampling, textsBelow, tracesOf } from '../support/hiding-places.ts'
import { planInProcess } from '../support/in-process.ts'
import { liveFleet } from '../support/live-fleet.ts'
import {
  configMap,
  deployment,
  fleet,
  object,
  secret,
  variablesFrom,
  yaml,
} from '../support/manifests.ts'
import { newDirectory } from '../support/programs.ts'
import { pullRequest } from '../support/repository.ts'
import { suite } from '../support/suite.ts'

const madeUp = fc.noBias(fc.stringMatching(/^q[bcdfghjkmnpvwxz]{8}[2-9][bcdfghjkmnpvwxz]{8}$/))

/** What a Secret's values hold, with the planted text as a key. */
const VALUES = {
  key: (key) => `users: {${key}: admin, other${key.at(-1)}: {deep: true}}`,
  comma: (key) => `users: {password: ab,${key}}`,
}
const each = (text) => `{{ range $key, $_ := .Values.users }}\n${text}\n{{ end }}`
/** What a chart makes of those keys. */
const CHARTS = {
  whole: page('all: {{ toYaml .Values | quote }}', '{{ .Release.Name }}'),
  keys: page(each('  {{ $key }}: a\n  {{ upper $key }}: b'), '{{ .Release.Name }}'),
  derived: page(
    'all: {{ keys .Values.users | join "," | b64enc }}{{ keys .Values.users | first | trunc 12 }}',
    '{{ .Release.Name }}',
  ),
  names: each(template('ConfigMap', '"{{ $.Release.Name }}-{{ $key }}"')),
  failing: each('{{ fail $key }}'),
  schema: page('a: b', '{{ .Release.Name }}'),
}
const CLOSED = JSON.stringify({ properties: { users: { additionalProperties: false } } })

const withValues = (name, chartName, values) =>
  yaml(
    release(`shop/${name}`, chartName, { valuesFrom: [{ kind: 'Secret', name }] }),
    secret(`shop/${name}`, { 'values.yaml': values }),
  )

/** The files of each place in which a text is planted. */
const PLACES = [
  ...Object.keys(CHARTS).flatMap((use) =>
    Object.entries(VALUES).map(
      ([form, values]) =>
        (key) =>
          withValues(`${use}-${form}`, use, values(key)),
    ),
  ),
  (key) => yaml(secret('shop/a', { key }), configMap('shop/a', { [key]: 'a', [`x.${key}`]: 'b' })),
  (key) => yaml(secret('shop/b', 'X')).replace('X', `{password: ab,${key}}`),
  (key) =>
    yaml(
      object('fluxcd.controlplane.io/v1', 'ResourceSet', 'shop/d', {
        spec: { resourcesTemplate: yaml(secret('shop/d', 'X')).replace('X', `{a: b,${key}}`) },
      }),
    ),
  (key) => yaml(configMap('shop/c', { text: `kind: Secret\nstringData: {password: ab,${key}}` })),
]

suite('a secret that is a key', ['kustomize', 'helm'], () => {
  it('reaches no format, no other command and no cache', async () => {
    const planted = fc.sample(fc.tuple(madeUp, madeUp), sampling(7, PLACES.length))
    const filesAt = (side) =>
      Object.fromEntries(
        PLACES.map((place, index) => [`apps/${index}.yaml`, place(planted[index][side])]),
      )
    const charts = Object.entries(CHARTS).map(([name, text]) => chart(name, { 'a.yaml': text }))
    const repository = await pullRequest(
      Object.assign(fleet(), ...charts, filesAt(0), { 'charts/schema/values.schema.json': CLOSED }),
      filesAt(1),
    )
    repository.env.FLUX_PLAN_CACHE = newDirectory()
    const plan = await repository.plan()
    const output = await allOutput(
      repository,
      plan,
      ['build', '--releases'],
      ['build', '--values', 'shop/whole-key'],
    )
    const text = output + textsBelow(repository.env.FLUX_PLAN_CACHE)
    expect(planted.map((keys) => keys.flatMap((key) => tracesOf(key, text)))).toEqual(
      planted.map(() => []),
    )
    expect(text).not.toMatch(/zq[0-9a-f]{6}/i)
    expect(changeTo(plan, 'ConfigMap/shop/whole-key').fields[0].after).toContain('***: true')
    expect(plan.errors.map(({ id }) => id)).toContain('HelmRelease/shop/schema-key')
  })

  it('stays readable where the chart spells it, and then still decides what is rendered', async () => {
    const files = (values) => ({ 'apps/a.yaml': withValues('app', 'app', values) })
    const text = `{{ if .Values.cache.enabled }}\n${page('all: {{ toJson .Values | quote }}')}{{ end }}`
    const { directory } = await pullRequest(
      { ...fleet(), ...chart('app', { 'a.yaml': text }), ...files('cache: {enabled: false}') },
      files('cache: {enabled: true, limits: {cpu: a}, jibavo: b}'),
    )
    const plan = await planInProcess(directory, ['--base=main', '--validate=off'])
    expect(changeTo(plan, 'ConfigMap/shop/page').manifest.data.all).toBe(
      '{"cache":{"enabled":true,"limits":{"cpu":"***"},"***":"***"}}',
    )
  })
})

suite('a Secret that is written in a template', ['kustomize', 'helm'], () => {
  const login = (value) => template('Secret', 'login', `stringData:\n  pass: ${value}`)

  it("is not quoted by helm's errors, which stay whole where they are about something else", async () => {
    const templates = {
      alias: login('*jibavo'),
      braces: login('a{{jibavo}}'),
      word: login('a{{ jibavo }}'),
      other: login('jibavo') + page('a: {{ required "a is missing" .Values.a }}'),
      required: login('{{ required "pass is missing" .Values.pass }}jibavo'),
    }
    const files = Object.entries(templates).map(([name, text]) => ({
      ...chart(name, { 'a.yaml': text }),
      [`apps/${name}.yaml`]: yaml(release(`shop/${name}`, name)),
    }))
    const { directory } = await pullRequest(
      { ...fleet(), 'apps/a.yaml': yaml(configMap('shop/a')) },
      Object.assign({}, ...files),
    )
    const plan = await planInProcess(directory, ['--base=main', '--validate=off'])
    expect(
      Object.fromEntries(plan.errors.map(({ release, message }) => [release, message])),
    ).toEqual({
      'shop/alias': expect.stringMatching(
        /templates\/a.yaml: the result is not valid YAML.*withheld/,
      ),
      'shop/braces': expect.stringMatching(/line 7 of templates\/a.yaml.*withheld/),
      'shop/word': expect.stringContaining('withheld'),
      'shop/other': expect.stringContaining('a is missing'),
      'shop/required': expect.stringContaining('pass is missing'),
    })
    expect(tracesOf('jibavo', JSON.stringify(plan))).toEqual([])
  })
})

suite('a secret that a server or a controller quotes', ['kustomize', ...SERVER_TOOLS], () => {
  const [old, current] = fc.sample(madeUp, sampling(8, 2)).map((text) => `${text}!`)
  /** The server refuses the secret as a key, as a label and as a name. */
  const objects = (ns, value) => [
    secret(`flux-system/${ns}`, { V: value }),
    configMap(`${ns}/key`, { '${V}': 'a' }),
    configMap(`${ns}/label`, {}, { metadata: { labels: { a: '${V}' } } }),
    deployment(`${ns}/name`, { name: '${V}' }),
    secret(`${ns}/own`, { [value]: value }),
  ]

  it("reaches no format of validation's refusals, of verify or of a live plan", async () => {
    const server = new ApiServer()
    await server.start()
    const { name, repository } = await liveFleet(server, {
      spec: (ns) => variablesFrom('Secret', ns),
      base: (ns) => objects(ns, old).slice(0, 1),
      head: (ns) => objects(ns, current),
    })
    const message = `ConfigMap/${name}/key dry-run failed: data[${current}]: Invalid value: "${old}"`
    const head = await repository.git('rev-parse', 'change')
    await answer(server, name, head, { reason: 'ReconciliationFailed', message })
    const live = ['--kubeconfig', server.kubeconfig()]
    const validated = await repository.plan('--validate=sandbox')
    const verified = await repository.cli('verify', ...live, '--wait=0s', '--format=json')
    const plans = [validated, JSON.parse(verified.stdout), await repository.plan(...live)]
    const texts = await Promise.all(plans.map((plan) => allOutput(repository, plan)))
    for (const refused of ['key', 'label', 'name', 'own'])
      expect(
        [...validated.errors, ...validated.warnings].map(({ id }) => id?.split('/').at(-1)),
      ).toContain(refused)
    expect(plans[1].verification).toContainEqual(expect.objectContaining({ state: 'failed' }))
    const text = [...texts, verified.stderr].join('\n')
    expect([old, current].flatMap((value) => tracesOf(value, text))).toEqual([])
  })
})
