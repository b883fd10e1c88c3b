import { expect, it } from 'vitest'
import { chart, expectFindings, externalSecret, linesOf, release } from '../support/findings.ts'
import {
  configMap,
  deployment,
  fleet,
  helmRelease,
  kustomization,
  namespace,
  object,
  secret,
  source,
  yaml,
} from '../support/manifests.ts'
import { planOf } from '../support/repository.ts'
import { suite } from '../support/suite.ts'

const CODE = 'dangling-reference'
const reading = (name, ...secrets) =>
  deployment(name, { envFrom: secrets.map((each) => ({ secretRef: { name: each } })) })
const base = (...others) => ({
  ...fleet({}, namespace('shop'), kustomization('other')),
  'apps/note.yaml': yaml(configMap('shop/note')),
  'other/all.yaml': yaml(configMap('shop/other'), ...others),
})

suite(CODE, ['kustomize', 'helm'], () => {
  it('finds a new need that nothing meets, in a manifest and in a chart', async () => {
    const head = {
      ...chart('till', { 'app.yaml': reading('till', '{{ .Values.login }}') }),
      'apps/web.yaml': yaml(reading('shop/web', 'db-login', 'db-logn')),
      'apps/till.yaml': yaml(release('shop/till', 'till', { values: { login: 'elsewhere' } })),
    }
    const plan = await planOf(
      base(externalSecret('shop/db-login'), secret('default/elsewhere', {})),
      head,
    )
    expectFindings(
      plan,
      CODE,
      /^warnings Deployment\/shop\/till: .*Secret\/shop\/elsewhere/,
      /^warnings Deployment\/shop\/web: .*Secret\/shop\/db-logn.*Did you mean db-login\?/,
    )
    expect(linesOf(plan, CODE, head)).toEqual(['login: elsewhere', 'name: db-logn'])
  })

  it("stands at the keys of a release's values if the chart computes the name", async () => {
    const values = { envFrom: [{ secretRef: { name: 'login' } }] }
    const name = 'till-{{ (first .Values.envFrom).secretRef.name }}'
    const head = {
      ...chart('till', { 'app.yaml': reading('till', name) }),
      'apps/till.yaml': yaml(release('shop/till', 'till', { values })),
    }
    expect(linesOf(await planOf(base(), head), CODE, head)).toEqual(['name: login'])
  })

  it('is silent on what an unchanged chart or an operator makes, and on what was used before', async () => {
    const others = [
      release('shop/store', 'store'),
      object('postgresql.cnpg.io/v1', 'Cluster', 'shop/pg'),
      reading('shop/old', 'by-hand'),
    ]
    const plan = await planOf(
      { ...base(...others), ...chart('store', { 'secret.yaml': secret('from-chart', {}) }) },
      { 'apps/web.yaml': yaml(reading('shop/web', 'from-chart', 'pg-app', 'by-hand')) },
    )
    expectFindings(plan, CODE)
  })

  it('names only near misses in a repository whose Secrets come from outside Git', async () => {
    const plan = await planOf(base(reading('default/old', 'by-hand'), secret('shop/login', {})), {
      'apps/web.yaml': yaml(reading('shop/web', 'token', 'logn')),
    })
    expectFindings(plan, CODE, /Secret\/shop\/logn/)
  })

  it('is silent while a chart of the namespace is unread', async () => {
    const sourceRef = { kind: 'HelmRepository', name: 'far', namespace: 'flux-system' }
    const others = [
      source('HelmRepository', 'far', { url: 'https://charts.example.invalid' }),
      helmRelease('shop/far', { chart: { spec: { chart: 'far', sourceRef } } }),
    ]
    const plan = await planOf(
      base(...others),
      { 'apps/web.yaml': yaml(reading('shop/web', 'login')) },
      '--offline',
    )
    expectFindings(plan, CODE)
    expect(plan.unchecked).toEqual([])
  })

  it('finds what is deleted and still needed elsewhere, but not what is replaced or stays', async () => {
    const certificate = object('cert-manager.io/v1', 'Certificate', 'shop/tls', {
      spec: { secretName: 'tls' },
    })
    const before = {
      ...base(reading('shop/web', 'gone', 'synced', 'replaced', 'tls')),
      'apps/secrets.yaml': yaml(
        secret('shop/gone', {}),
        externalSecret('shop/synced'),
        secret('shop/replaced', {}),
        secret('shop/unused', {}),
        certificate,
      ),
    }
    const plan = await planOf(before, {
      'apps/secrets.yaml': yaml(externalSecret('shop/replaced')),
    })
    expectFindings(
      plan,
      CODE,
      /shop\/web still needs Secret\/shop\/gone/,
      /shop\/web still needs Secret\/shop\/synced/,
    )
    expect(linesOf(plan, CODE, before)).toEqual(['name: gone', 'name: synced'])
  })
})
