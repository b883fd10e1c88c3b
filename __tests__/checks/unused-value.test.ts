import { expect, it } from 'vitest'
import { chart, expectFindings, linesOf, release } from '../support/findings.ts'
import { fleet, namespace, secret, yaml } from '../support/manifests.ts'
import { planOf } from '../support/repository.ts'
import { suite } from '../support/suite.ts'

const CODE = 'unused-value'
const printing = (name, ...lines) =>
  `apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: ${name}\ndata:\n${lines.map((line) => `  ${line}\n`).join('')}`
const TILL = chart(
  'till',
  {
    'main.yaml': printing(
      'main',
      'replicas: "{{ .Values.server.replicas }}"',
      'debug: "{{ .Values.debug | default false }}"',
      'fast: "{{ eq .Values.mode "fast" }}"',
      '{{ if .Values.ingress.enabled }}host: {{ .Values.ingress.host }}{{ end }}',
    ),
    'live.yaml': printing(
      'live',
      'a: b',
      '{{ if lookup "v1" "Secret" "" "" }}reuse: "{{ .Values.reuse }}"{{ end }}',
    ),
  },
  { values: { server: { replicas: 1 }, mode: 'slow', ingress: { enabled: true } } },
)
const SHOP = fleet({}, namespace('shop'))
const till = (values, spec) => ({
  'apps/till.yaml': yaml(release('shop/till', 'till', { values, ...spec })),
})

suite(CODE, ['kustomize', 'helm'], () => {
  it('finds the ignored values among those that work, each at its key', async () => {
    const head = till({
      replicas: 3,
      sever: { port: 80, tls: true },
      ingress: { host: 'shop.example' },
      debug: true,
    })
    const plan = await planOf({ ...SHOP, ...TILL, ...till({ stale: 1 }) }, head)
    expectFindings(
      plan,
      CODE,
      /value replicas changes nothing.*Did you mean server.replicas\?/,
      /value sever changes nothing.*Did you mean server\?/,
    )
    expect(linesOf(plan, CODE, head)).toEqual(['replicas: 3', 'sever:'])
  })

  it('is silent on a default spelled out, a feature switched off, what a lookup decides, and what was ignored before', async () => {
    const values = {
      stale: 1,
      server: { replicas: 1 },
      debug: false,
      mode: 'slow',
      reuse: true,
      empty: {},
    }
    const off = (host) => ({ ingress: { enabled: false, host } })
    const plan = await planOf(
      { ...SHOP, ...TILL, ...till({ stale: 1, ...off('a.example') }) },
      till({ ...values, ...off('b.example') }),
    )
    expectFindings(plan, CODE)
  })

  it('finds a key that no template can reach, though a lookup decides on its siblings', async () => {
    const guarded = (line) =>
      printing('main', 'a: b', `{{ if lookup "v1" "Secret" "" "" }}${line}{{ end }}`)
    const planWith = (line) =>
      planOf(
        {
          ...SHOP,
          ...chart('till', { 'main.yaml': guarded(line) }, { values: { disk: { size: 1 } } }),
          ...till({}),
        },
        till({ disk: { sizee: 3 } }),
      )
    expectFindings(
      await planWith('size: "{{ .Values.disk.size }}"'),
      CODE,
      /disk.sizee .*Did you mean disk.size\?/,
    )
    expectFindings(await planWith('all: {{ toJson .Values.disk | quote }}'), CODE)
  })

  it('finds a value that a new chart no longer reads, but not one that neither does', async () => {
    const renamed = chart(
      'till',
      { 'main.yaml': printing('main', 'replicas: "{{ .Values.web.replicas }}"') },
      { version: '1.0.0', values: { web: { replicas: 1 } } },
    )
    const plan = await planOf(
      { ...SHOP, ...TILL, ...till({ server: { replicas: 3 }, stale: 1 }) },
      renamed,
    )
    expectFindings(plan, CODE, /The new chart ignores the value server, which the old one used/)
  })

  it('names no key from a Secret', async () => {
    const values = (text) => ({
      'apps/values.yaml': yaml(secret('shop/values', { 'values.yaml': text })),
    })
    const base = {
      ...SHOP,
      ...TILL,
      ...till({}, { valuesFrom: [{ kind: 'Secret', name: 'values' }] }),
      ...values('debug: true'),
    }
    const plan = await planOf(base, values('debug: true\nhiddenname: true'))
    expect(plan.changes.map(({ id }) => id)).toContain('Secret/shop/values')
    expect(JSON.stringify(plan)).not.toContain('hiddenname')
  })
})
