import { expect, it } from 'vitest'
import { chart, expectFindings, linesOf, release } from '../support/findings.ts'
import {
  configMap,
  declare,
  definition,
  fleet,
  kustomization,
  namespace,
  object,
  variablesFrom,
  yaml,
} from '../support/manifests.ts'
import { planOf } from '../support/repository.ts'
import { suite } from '../support/suite.ts'

const TICKETS = definition('Ticket', 'harbour.example', {})
const ticket = (name) => object('harbour.example/v1', 'Ticket', `shop/${name}`)
const on = (name) => ({ dependsOn: [{ name }] })
const base = (other = {}, spec = {}) => ({
  ...fleet(spec, namespace('shop'), kustomization('other', other)),
  ...chart('kiosk', { 'definition.yaml': TICKETS }),
  'apps/note.yaml': yaml(configMap('shop/note')),
  'other/note.yaml': yaml(configMap('shop/other')),
})

suite('deadlock on a definition or a namespace', ['kustomize', 'helm'], () => {
  it('finds what only its own release brings', async () => {
    const creating = release('shop/kiosk', 'kiosk', {
      targetNamespace: 'depot',
      install: { createNamespace: true },
    })
    const head = {
      'apps/new.yaml': yaml(creating, ticket('a'), ticket('b'), configMap('depot/settings')),
    }
    const plan = await planOf(base(), head)
    expectFindings(
      plan,
      'deadlock',
      /^warnings ConfigMap\/depot\/settings: The namespace depot comes only with HelmRelease\/shop\/kiosk/,
      /^warnings Ticket\/shop\/a: The definition of Ticket .* comes only with HelmRelease\/shop\/kiosk/,
    )
    expect(linesOf(plan, 'deadlock', head)).toEqual(['kind: Ticket', 'namespace: depot'])
  })

  const apart = { 'apps/new.yaml': yaml(ticket('a')), 'other/new.yaml': yaml(TICKETS) }

  it('finds what only a dependent brings', async () => {
    expectFindings(
      await planOf(base(on('apps')), apart),
      'deadlock',
      /only with Kustomization\/flux-system\/other/,
    )
  })

  it.each([
    ['an independent Kustomization brings it', base(), apart],
    [
      'it applies both itself',
      base(),
      { 'apps/new.yaml': yaml(ticket('a'), TICKETS, namespace('depot'), configMap('depot/a')) },
    ],
    [
      'the kind was in use',
      { ...base(), 'other/old.yaml': yaml(ticket('old')) },
      { 'apps/new.yaml': yaml(release('shop/kiosk', 'kiosk'), ticket('a')) },
    ],
    [
      'a child that already runs brings it',
      base(),
      { 'clusters/prod/new.yaml': yaml(ticket('a')), 'other/new.yaml': yaml(TICKETS) },
    ],
  ])('is silent when %s', async (_, before, head) => {
    expectFindings(await planOf(before, head), 'deadlock')
  })
})

suite('deadlock on a variable', ['kustomize'], () => {
  const READS = variablesFrom('ConfigMap', 'site', { optional: true })
  const site = (directory, data) => ({
    [`${directory}/site.yaml`]: yaml(configMap('flux-system/site', { SITE: 'east', ...data })),
  })
  const using = (text) => ({ 'apps/note.yaml': yaml(configMap('shop/note', { text })) })
  const plan = (directory, other, text, ...args) =>
    planOf(
      { ...base(other, READS), ...site(directory) },
      { ...site(directory, { PIER: 'north' }), ...using(text) },
      ...args,
    )

  it.each([
    ['apps', {}],
    ['other', on('apps')],
  ])('finds a new variable that %s cannot deliver', async (directory, other) => {
    const found = await plan(directory, other, '${PIER}')
    expectFindings(
      found,
      'deadlock',
      /^errors ConfigMap\/shop\/note: \$\{PIER\} comes from ConfigMap\/flux-system\/site/,
    )
    expect(linesOf(found, 'deadlock', using('${PIER}'))).toEqual(['text: ${PIER}'])
  })

  it.each([
    ['its use has a default', ['apps', {}, '${PIER:=south}']],
    ['substitution is not strict', ['apps', {}, '${PIER}', '--flux-version', '2.8']],
    ['an independent Kustomization applies it', ['other', {}, '${PIER}']],
  ])('is silent when %s', async (_, args) => {
    expectFindings(await plan(...args), 'deadlock')
  })

  it('finds a new Kustomization that applies the source that it requires', async () => {
    const apps = kustomization('apps', variablesFrom('ConfigMap', 'site'))
    const before = { ...base(), ...declare(namespace('shop')) }
    const found = await planOf(before, { ...declare(namespace('shop'), apps), ...site('apps') })
    expectFindings(found, 'deadlock', /^errors .*substituteFrom needs ConfigMap\/flux-system\/site/)
  })
})

suite('deadlock on readiness', ['kustomize'], () => {
  const child = (spec) => ({
    'apps/child.yaml': yaml(kustomization('child', spec)),
    'child/a.yaml': yaml(configMap('shop/a')),
  })
  const healthChecks = [
    { apiVersion: 'kustomize.toolkit.fluxcd.io/v1', kind: 'Kustomization', name: 'child' },
  ]

  it.each([
    ['waits for all', base({}, { wait: true }), child(on('apps'))],
    ['checks its health', base({}, { healthChecks }), child(on('apps'))],
    ['waits, by way of a third', base(on('apps'), { wait: true }), child(on('other'))],
  ])('finds a child that depends on a parent which %s', async (_, files, head) => {
    expectFindings(
      await planOf(files, head),
      'deadlock',
      /^warnings flux-system\/child: \S+ depends on flux-system\/apps/,
    )
  })

  it.each([
    ['the parent does not wait', base(), child(on('apps'))],
    ['the child depends on another', base({}, { wait: true }), child(on('other'))],
    [
      'the base had it',
      { ...base({}, { wait: true }), ...child(on('apps')) },
      child({ ...on('apps'), interval: '1h' }),
    ],
  ])('is silent if %s', async (_, files, head) => {
    expectFindings(await planOf(files, head), 'deadlock')
  })
})
