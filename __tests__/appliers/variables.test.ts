import { expect, it } from 'vitest'
import { changeTo, expectPlan, fieldsOf } from '../support/assertions.ts'
import {
  configMap,
  deployment,
  fleet,
  kustomization,
  object,
  secret,
  variablesFrom,
  yaml,
} from '../support/manifests.ts'
import { planOf, pullRequest } from '../support/repository.ts'
import { suite } from '../support/suite.ts'

const user = (text) => ({ 'apps/user.yaml': yaml(configMap('shop/user', { text })) })
const settings = (...objects) => ({
  'settings/all.yaml': yaml(configMap('flux-system/filler'), ...objects),
})
const withSettings = (spec) => fleet(spec, kustomization('settings'))

suite('variables', ['kustomize'], () => {
  it('builds an unaffected Kustomization for its variables, and no other', async () => {
    const base = {
      ...fleet(
        variablesFrom('ConfigMap', 'vars'),
        kustomization('settings'),
        kustomization('idle'),
      ),
      ...settings(configMap('flux-system/vars', { ZONE: 'north' })),
      'idle/a.yaml': yaml(configMap('shop/idle')),
    }
    const plan = await planOf({ ...base, ...user('a ${ZONE}') }, user('b ${ZONE}'))
    expect(fieldsOf(plan, 'ConfigMap/shop/user')).toEqual({ 'data.text': ['a north', 'b north'] })
    expect(plan.stats).toMatchObject({ affected: 1, builds: 4 })
  })

  it('takes a quote by default for syntax, and an unknown one for no error', async () => {
    const base = {
      ...fleet({
        postBuild: { ...variablesFrom('Secret', 'site').postBuild, substitute: { MAP: 'a: b' } },
      }),
      ...user('old'),
    }
    const plan = await planOf(base, user('${quote:="}${MAP}${quote:="}'))
    expect(fieldsOf(plan, 'ConfigMap/shop/user')).toEqual({ 'data.text': ['old', 'a: b'] })
    const unknown = await planOf(base, user('${quote}${MAP}${quote}'))
    expectPlan(unknown, 'unchecked: unknown-value')
    expectPlan(await planOf(base, user('${MAP}')), 'errors: substitution-failed')
  })

  it('shows a field that a Secret feeds as its template', async () => {
    const base = {
      ...withSettings(variablesFrom('Secret', 'vars')),
      ...user('db://${PASS:0:9}@host'),
    }
    const plan = await planOf(
      { ...base, ...settings(secret('flux-system/vars', { PASS: 'one-Secret-1' })) },
      settings(secret('flux-system/vars', { PASS: 'two-Secret-2' })),
    )
    expect(changeTo(plan, 'ConfigMap/shop/user').fields).toMatchObject([
      { before: 'db://${PASS:0:9}@host', after: 'db://${PASS:0:9}@host', masked: true },
    ])
  })

  it('takes a hidden key of an env file for a variable, and never prints an invalid one', async () => {
    const generator = {
      name: 'vars',
      namespace: 'flux-system',
      envs: ['a.env'],
      options: { disableNameSuffixHash: true },
    }
    const base = {
      ...withSettings(variablesFrom('Secret', 'vars')),
      ...user('a'),
      'settings/kustomization.yaml': yaml({ secretGenerator: [generator] }),
      'settings/a.env': 'KEY=first\nBARE\n',
    }
    expectPlan(await planOf(base, user('b${BARE}')), 'drifted ConfigMap/shop/user')
    const { errors } = await planOf(base, { 'settings/a.env': 'KEY=first\nrest-of\n' })
    expect(errors).toMatchObject([
      { code: 'substitution-failed', message: expect.stringContaining('"***" is invalid') },
    ])
  })

  it('keeps an unknowable variable as it is written, unless --var gives it', async () => {
    const repository = await pullRequest(
      { ...fleet(variablesFrom('ConfigMap', 'elsewhere')), ...user('a') },
      user('${ZONE:=none}'),
    )
    expect(fieldsOf(await repository.plan(), 'ConfigMap/shop/user')['data.text']).toEqual([
      'a',
      '${ZONE:=none}',
    ])
    expect(
      fieldsOf(await repository.plan('--var', 'ZONE=x=y'), 'ConfigMap/shop/user')['data.text'],
    ).toEqual(['a', 'x=y'])
  })

  it('is strict by the version and the flags of the controller in the repository', async () => {
    const controller = (version, ...args) =>
      deployment(
        'flux-system/kustomize-controller',
        { args },
        {},
        { metadata: { labels: { 'app.kubernetes.io/version': version } } },
      )
    const planWith = (...others) =>
      planOf(
        { ...fleet({ postBuild: { substitute: { A: 'a' } } }, ...others), ...user('a') },
        user('b${TYPO}'),
      )
    expect((await planWith()).errors).toMatchObject([
      {
        code: 'substitution-failed',
        message: expect.stringContaining('TYPO'),
        source: { file: 'apps/user.yaml', line: 7 },
      },
    ])
    expectPlan(
      await planWith(controller('v2.8.1')),
      'drifted ConfigMap/shop/user',
      'warnings: suspect-variable',
    )
    expectPlan(
      await planWith(controller('v2.8.1', '--feature-gates=StrictPostBuildSubstitutions=true')),
      'errors: substitution-failed',
    )
  })

  it('fails when a required source goes, unless another controller is to make it', async () => {
    const base = {
      ...withSettings(variablesFrom('Secret', 'vars')),
      ...settings(secret('flux-system/vars', { A: 'a' })),
      ...user('plain'),
    }
    expectPlan(
      await planOf(base, settings()),
      'deleted Secret/flux-system/vars',
      'errors: missing-reference',
    )
    const plan = await planOf(
      base,
      settings(object('external-secrets.io/v1', 'ExternalSecret', 'flux-system/vars')),
    )
    expect(plan.errors).toEqual([])
  })

  it('lists a newly named source that nothing builds as unchecked', async () => {
    expectPlan(
      await planOf({ ...fleet(), ...user('a') }, fleet(variablesFrom('Secret', 'new'))),
      'drifted Kustomization/flux-system/apps',
      'unchecked: unknown-value',
    )
  })

  it("substitutes a child's spec with variables that its parent builds itself", async () => {
    const parent = {
      ...fleet(variablesFrom('ConfigMap', 'vars')),
      'sites/a/x.yaml': yaml(configMap('shop/a')),
      'sites/b/x.yaml': yaml(configMap('shop/b')),
    }
    const site = (SITE) => ({
      'apps/all.yaml': yaml(
        configMap('flux-system/vars', { SITE }),
        kustomization('site', { path: './sites/${SITE}' }),
      ),
    })
    expectPlan(
      await planOf({ ...parent, ...site('a') }, site('b')),
      'drifted ConfigMap/flux-system/vars',
      'drifted Kustomization/flux-system/site',
      'deleted ConfigMap/shop/a',
      'created ConfigMap/shop/b',
    )
  })
})
