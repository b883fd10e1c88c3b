import { expect, it } from 'vitest'
import { changeTo, expectPlan, fieldsOf } from '../support/assertions.ts'
import { annotated, chart, fleetWith, page, RELEASE, release } from '../support/charts.ts'
import { deploymentTemplate } from '../support/generated-charts.ts'
import { configMap, yaml } from '../support/manifests.ts'
import { planOf, pullRequest } from '../support/repository.ts'
import { suite } from '../support/suite.ts'

const PAGE = 'drifted ConfigMap/shop/page'
const changesOf = (plan) => plan.changes.map(({ action, id }) => `${action} ${id}`).sort()

suite('what varies between renders', ['kustomize', 'helm'], () => {
  const VARYING = [
    'order: {{ keys .Values.ports | join "," }}',
    'ports: {{ values .Values.ports | toJson | quote }}',
    'coin: "{{ randInt 0 2 }} {{ 1 | randNumeric }} {{ shuffle "ab" }} {{ .Values.text }}"',
    'id: {{ uuidv4 }} {{ date "2006" now }} {{ now.Year }} {{ $.Release.Revision }}',
    'login: {{ htpasswd "admin" .Values.text | quote }}',
    'fixed: {{ htpasswd "admin" "same" | quote }}',
    'cert: {{ (genSignedCert "a" nil nil 1 (genCA "ca" 1)).Cert | b64enc }}',
    'nested: {{ tpl .Values.nested . | quote }}',
    'copied: {{ .Values.nested | quote }}',
    'literal: {{ "keys now" | quote }} {{/* randInt */}}',
  ].join('\n  ')
  const templates = `${page(VARYING)}{{ range keys .Values.ports }}\n${page('port: "{{ get $.Values.ports . }}"', '{{ . }}')}{{ end }}`
  const values = (text, cedar) => ({
    text,
    nested: '{{ randInt 0 2 }}',
    ports: { amber: 1, birch: 2, cedar },
  })

  it('gives the same bytes with and without shortcuts, and hides no edit', async () => {
    const repository = await pullRequest(
      fleetWith(templates, { values: values('old', 3) }),
      release({ values: values('new', 4) }),
    )
    const plan = await repository.plan()
    expect(changesOf(plan)).toEqual(['drifted ConfigMap/shop/cedar', PAGE, RELEASE])
    expect(fieldsOf(plan, 'ConfigMap/shop/page')).toEqual({
      'data.coin': [
        '<generated> <generated> <generated> old',
        '<generated> <generated> <generated> new',
      ],
      'data.login': ['admin:<generated>', 'admin:<generated>'],
      'data.ports': ['[1,2,3]', '[1,2,4]'],
    })
    expect(await repository.plan()).toEqual(plan)
    repository.env = { FLUX_PLAN_SHORTCUTS: 'off' }
    expect(await repository.plan()).toEqual(plan)
  })

  it('leaves alone text that only looks like a call, and tells random names apart', async () => {
    const jobs = ['a', 'b']
      .map((text) => page(`text: ${text}`, 'job-{{ randAlpha 1 | lower }}'))
      .join('')
    const plan = await planOf(
      { ...fleetWith(templates + jobs), 'apps/app.yaml': '# none' },
      release({ values: values('new', 3) }),
    )
    expect(changeTo(plan, 'ConfigMap/shop/page').manifest.data).toMatchObject({
      order: 'amber,birch,cedar',
      id: '<generated> <generated> <generated> 1',
      nested: '<generated>',
      copied: '{{ randInt 0 2 }}',
      literal: 'keys now',
    })
    const named = plan.changes.filter(({ id }) => id.startsWith('ConfigMap/shop/job-<generated>'))
    expect(named.map(({ manifest }) => manifest.data.text).sort()).toEqual(['a', 'b'])
  })

  it('plans a chart alike with and without shortcuts where it reaches nothing random', async () => {
    const unreached = page(
      'text: {{ if .Values.text }}{{ .Values.text }}{{ else }}{{ randAlpha 1 }}{{ end }}',
    )
    const repository = await pullRequest(
      fleetWith(unreached, { values: { text: 'old' } }),
      release({ values: { text: 'new' } }),
    )
    const plan = await repository.plan()
    expect(fieldsOf(plan, 'ConfigMap/shop/page')).toEqual({ 'data.text': ['old', 'new'] })
    repository.env = { FLUX_PLAN_SHORTCUTS: 'off' }
    expect(await repository.plan()).toEqual(plan)
  })

  it('renders the chart as it is where pinned values do not serve', async () => {
    const reloaded = page(
      '{{ $ca := genCA "a" 1 }}cert: {{ (buildCustomCert (b64enc $ca.Cert) (b64enc $ca.Key)).Cert | quote }}\n  text: {{ .Values.text }}',
    )
    const plan = await planOf(
      fleetWith(reloaded, { values: { text: 'old' } }),
      release({ values: { text: 'new' } }),
    )
    expect(fieldsOf(plan, 'ConfigMap/shop/page')).toEqual({ 'data.text': ['old', 'new'] })
  })
})

suite("helm-controller's reading of a render", ['kustomize', 'helm'], () => {
  const once = page('a: b', 'twice')
  const hook = page('a: b', 'twice', annotated('hook', 'pre-install'))
  const switchOn = (always, extra, spec = {}) =>
    planOf(
      fleetWith(`${always}{{ if .Values.extra }}\n${extra}{{ end }}`, spec),
      release({ ...spec, values: { extra: true } }),
    )

  it.each([
    ['a repeated key', page('tier: a'), '  tier: b\n', 'repeats the key tier in ConfigMap/page'],
    ['a repeated object', once, once, 'ConfigMap/twice is rendered twice'],
    ['a hook with the name of an object', once, hook, 'set postRenderStrategy to separate'],
  ])('fails on %s', async (_, always, extra, message) => {
    const plan = await switchOn(always, extra)
    expectPlan(plan, RELEASE, 'errors: helm-failed')
    expect(plan.errors[0].message).toContain(message)
  })

  it('takes a hook with the name of an object where hooks are post-rendered apart', async () => {
    expectPlan(await switchOn(once, hook, { postRenderStrategy: 'separate' }), RELEASE)
  })

  it('reads unquoted words and dates as kustomize does', async () => {
    const plan = await planOf(
      fleetWith(page('a: b')),
      chart(page('a: no\n  on: 2024-01-31'), '1.0.1'),
    )
    expect(fieldsOf(plan, 'ConfigMap/shop/page')).toEqual({
      'data.a': ['b', 'no'],
      'data.on': [undefined, '2024-01-31T00:00:00Z'],
    })
  })

  it('sees no change in a field that a template leaves blank', async () => {
    const web = deploymentTemplate('app')
    const blanks = ['env:', 'args: []', 'resources: {}']
      .map((line) => `          ${line}\n`)
      .join('')
    expectPlan(await planOf(fleetWith(web), chart(web + blanks, '1.0.1')))
  })

  it('answers about built-in APIs as that version of Kubernetes does', async () => {
    const asked = [
      'policy/v1beta1',
      'policy/v1/PodDisruptionBudget',
      'v1',
      'security.openshift.io/v1',
    ]
    const answers = page(
      `has: ${asked.map((api) => `{{ .Capabilities.APIVersions.Has "${api}" }}`).join(' ')}`,
    )
    const repository = await pullRequest(fleetWith(page('has: unknown')), chart(answers, '1.0.1'))
    const answerOf = async (version) =>
      fieldsOf(await repository.plan('--kubernetes-version', version), 'ConfigMap/shop/page')[
        'data.has'
      ][1]
    expect([await answerOf('1.24'), await answerOf('1.31')]).toEqual([
      'true true true false',
      'false true true false',
    ])
  })

  it.each([
    [
      'an item of an inline list',
      'list[0].port',
      { list: [{ name: 'a' }] },
      { list: [{ name: 'a', port: 80 }] },
      [],
    ],
    [
      'an inline map',
      'map.port',
      { map: { port: 1 } },
      { map: { port: 80 } },
      ['warnings: values-collision'],
    ],
    ['a top-level inline value', 'port', { port: 1 }, { port: 1 }, ['warnings: values-collision']],
    [
      'the end of an inline list',
      'list[1]',
      { list: [1] },
      { list: [1] },
      ['warnings: values-collision'],
    ],
  ])('follows a targetPath into %s', async (_, targetPath, values, expected, findings) => {
    const valuesFrom = [{ kind: 'ConfigMap', name: 'port', valuesKey: 'port', targetPath }]
    const plan = await planOf(
      {
        ...fleetWith(page('all: {{ toJson .Values | quote }}')),
        'apps/port.yaml': yaml(configMap('shop/port', { port: '80' })),
      },
      release({ values, valuesFrom }),
    )
    expectPlan(plan, RELEASE, PAGE, ...findings)
    expect(JSON.parse(fieldsOf(plan, 'ConfigMap/shop/page')['data.all'][1])).toEqual(expected)
  })

  const setTo = (text, values) =>
    planOf(
      {
        ...fleetWith(
          page('all: {{ toJson .Values | quote }}\n  id: {{ print (.Values.a).id | quote }}'),
        ),
        'apps/id.yaml': yaml(configMap('shop/id', { id: text })),
      },
      release({
        values,
        valuesFrom: [{ kind: 'ConfigMap', name: 'id', valuesKey: 'id', targetPath: 'a.id' }],
      }),
    )

  it.each([
    ['x,b=2', { a: { id: 'x' }, b: 2 }],
    ['"1,b=2"', { a: { id: '1' }, b: '2' }],
    ['{1,two},b=x\\,y', { a: { id: [1, 'two'] }, b: 'x,y' }],
  ])('reads the value %s of a targetPath as helm --set does', async (text, expected) => {
    expect(JSON.parse(fieldsOf(await setTo(text), 'ConfigMap/shop/page')['data.all'][1])).toEqual(
      expected,
    )
  })

  it('keeps the number of a targetPath an integer', async () => {
    expect(fieldsOf(await setTo('123456789012'), 'ConfigMap/shop/page')['data.id'][1]).toBe(
      '123456789012',
    )
  })

  it.each([
    ['a comma between quotes', '"1,2"', {}],
    ['nested braces', '{"a": {"b": 1}}', {}],
    ['a path through a string', 'x', { a: 'text' }],
  ])('fails on a targetPath with %s', async (_, text, values) => {
    expectPlan(await setTo(text, values), RELEASE, 'errors: helm-failed')
  })
})
