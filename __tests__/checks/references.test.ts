import { expect, it } from 'vitest'
import { chart, expectFindings, linesOf, release } from '../support/findings.ts'
import {
  bootstrap,
  configMap,
  DECRYPTS,
  declare,
  fleet,
  kustomization,
  namespace,
  ORIGIN,
  source,
  variablesFrom,
  yaml,
} from '../support/manifests.ts'
import { planOf } from '../support/repository.ts'
import { suite } from '../support/suite.ts'

const on = (...names) => ({ dependsOn: names.map((name) => ({ name })) })
const ROOTS = [namespace('shop'), kustomization('storage')]
const base = {
  ...fleet({}, ...ROOTS),
  ...chart('till', { 'a.yaml': configMap('{{ .Release.Name }}') }),
  'apps/note.yaml': yaml(configMap('shop/note')),
  'storage/all.yaml': yaml(
    release('shop/ledger', 'till'),
    source('HelmRepository', 'charts', { url: 'https://charts.example.invalid' }),
  ),
}

suite('unknown-reference', ['kustomize', 'helm'], () => {
  it('finds a new dependency or source that nothing declares, with what was meant', async () => {
    const sourceRef = { kind: 'HelmRepository', name: 'charts' }
    const head = {
      ...declare(kustomization('apps', on('storage', 'stroage')), ...ROOTS),
      'apps/till.yaml': yaml(
        release('shop/till', 'till', on('ledger', 'legder')),
        release('shop/far', 'till', { chart: { spec: { chart: 'far', sourceRef } } }),
      ),
    }
    const plan = await planOf(base, head, '--offline')
    expectFindings(
      plan,
      'unknown-reference',
      /^warnings HelmRelease\/shop\/far: sourceRef names HelmRepository\/shop\/charts.*in the namespace flux-system\?/,
      /^warnings HelmRelease\/shop\/till: .*shop\/legder.*wait for ever. Did you mean ledger\?/,
      /^warnings Kustomization\/flux-system\/apps: .*stroage.*Did you mean storage\?/,
    )
    expect(linesOf(plan, 'unknown-reference', head)).toEqual([
      '- name: legder',
      '- name: stroage',
      'name: charts',
    ])
  })

  it('finds a source that only the Kustomization which is read from it could declare', async () => {
    const sourceRef = { kind: 'GitRepository', name: 'flux-sytem' }
    const head = declare(kustomization('apps'), ...ROOTS, kustomization('more', { sourceRef }))
    expectFindings(
      await planOf(base, head),
      'unknown-reference',
      /flux-sytem.*Did you mean flux-system\?/,
    )
  })

  it('is silent on the root, on what the base relied on, and on Secrets that may be made by hand', async () => {
    const storage = kustomization('storage', on('elsewhere'))
    const decryption = { ...DECRYPTS.decryption, secretRef: { name: 'age' } }
    const apps = kustomization('apps', {
      ...on('flux-system', 'elsewhere'),
      ...variablesFrom('Secret', 'site'),
      decryption,
    })
    const plan = await planOf({ ...base, ...fleet({}, storage) }, declare(apps, storage))
    expectFindings(plan, 'unknown-reference')
  })

  it('is silent while another repository, which may declare it, is unread', async () => {
    const far = [
      source('GitRepository', 'far', { url: 'https://git.example.invalid/acme/far' }),
      kustomization('far', { sourceRef: { kind: 'GitRepository', name: 'far' } }),
    ]
    const plan = await planOf(
      { ...base, ...fleet({}, ...far) },
      declare(kustomization('apps', on('cache')), ...far),
      '--offline',
    )
    expectFindings(plan, 'unknown-reference')
  })
})

suite('missing-reference', ['kustomize', 'helm'], () => {
  const needing = { ...base, 'apps/till.yaml': yaml(release('shop/till', 'till', on('ledger'))) }

  it('finds a release in an unchanged Kustomization that depends on a removed one', async () => {
    const plan = await planOf(needing, { 'storage/all.yaml': yaml(configMap('shop/left')) })
    expectFindings(
      plan,
      'missing-reference',
      /^errors HelmRelease\/shop\/till: shop\/till depends on shop\/ledger/,
    )
  })

  it.each([
    ['--offline', [/valuesFrom names ConfigMap\/shop\/values/, /depends on shop\/ledger/]],
    [
      '--no-helm',
      [/dependsOn names HelmRelease\/shop\/ledger/, /valuesFrom names ConfigMap\/shop\/values/],
    ],
  ])('finds what a release names, though %s leaves it unrendered', async (flag, expected) => {
    const charts = source('HelmRepository', 'charts', { url: 'https://charts.example.invalid' })
    const till = release('shop/till', 'till', {
      ...on('ledger'),
      chart: {
        spec: {
          chart: 'till',
          sourceRef: { kind: 'HelmRepository', name: 'charts', namespace: 'flux-system' },
        },
      },
      valuesFrom: ['values', 'extra', 'kept'].map((name) => ({
        kind: 'ConfigMap',
        name,
        optional: name === 'extra',
      })),
    })
    const values = (name) => configMap(`shop/${name}`, { 'values.yaml': 'a: 1' })
    const files = {
      ...base,
      'apps/till.yaml': yaml(till),
      'storage/values.yaml': yaml(...['values', 'extra', 'kept'].map(values)),
    }
    const plan = await planOf(
      files,
      { 'storage/all.yaml': yaml(charts, values('kept')), 'storage/values.yaml': null },
      flag,
    )
    expect(plan.errors.map(({ code }) => code)).toEqual(['missing-reference', 'missing-reference'])
    for (const pattern of expected)
      expect(plan.errors.map(({ message }) => message).join()).toMatch(pattern)
  })

  it('finds a source that is pruned, and not one that stays in the cluster', async () => {
    const own = source('GitRepository', 'twin', { url: ORIGIN, ref: { branch: 'main' } })
    const withStorage = (spec) => ({
      ...fleet(
        { sourceRef: { kind: 'GitRepository', name: 'twin' } },
        kustomization('storage', spec),
      ),
      'apps/note.yaml': base['apps/note.yaml'],
      'storage/all.yaml': yaml(own),
    })
    const head = { 'storage/all.yaml': yaml(configMap('default/left')) }
    expectFindings(
      await planOf(withStorage({}), head),
      'missing-reference',
      /^errors flux-system\/apps: .*twin/,
    )
    expectFindings(await planOf(withStorage({ prune: false }), head), 'missing-reference')
  })

  it('is silent when the dependency only moves', async () => {
    const plan = await planOf(needing, {
      'storage/all.yaml': yaml(configMap('shop/left')),
      'apps/ledger.yaml': base['storage/all.yaml'],
    })
    expectFindings(plan, 'missing-reference')
  })
})

suite('undeclared-namespace', ['kustomize', 'helm'], () => {
  it('names each new namespace once, with what was meant', async () => {
    const head = {
      'apps/new.yaml': yaml(configMap('shpo/a'), configMap('shpo/b')),
      'apps/till.yaml': yaml(release('shop/till', 'till', { targetNamespace: 'depot' })),
    }
    const plan = await planOf(base, head)
    expectFindings(
      plan,
      'undeclared-namespace',
      /ConfigMap\/depot\/depot-till: .*depot/,
      /ConfigMap\/shpo\/a: .*Did you mean shop\?/,
    )
    expect(linesOf(plan, 'undeclared-namespace', head)).toEqual([
      'namespace: shpo',
      'targetNamespace: depot',
    ])
  })

  it('stands at the line that sets it from outside the manifest', async () => {
    const head = declare(kustomization('apps', { targetNamespace: 'shpo' }), ...ROOTS)
    expect(linesOf(await planOf(base, head), 'undeclared-namespace', head)).toEqual([
      'targetNamespace: shpo',
    ])
  })

  it('is silent on one that is declared or used elsewhere, built in, or created by Helm', async () => {
    const creating = release('shop/till', 'till', {
      targetNamespace: 'depot',
      install: { createNamespace: true },
    })
    const plan = await planOf(
      { ...base, 'storage/more.yaml': yaml(namespace('declared'), configMap('used/old')) },
      {
        'apps/new.yaml': yaml(
          ...['declared', 'used', 'kube-system', 'flux-system'].map((name) =>
            configMap(`${name}/a`),
          ),
          creating,
        ),
      },
    )
    expectFindings(plan, 'undeclared-namespace')
  })
})

suite('Kustomizations that declare each other, and the same objects', ['kustomize'], () => {
  it('are a warning once, and an existing fault from then on', async () => {
    const page = (key) => ({ 'clusters/prod/a.yaml': yaml(configMap('default/a', { key })) })
    const single = { ...bootstrap(), ...page('old') }
    const twin = declare(kustomization('twin', { path: './clusters/prod' }))
    const codesOf = ({ warnings }) => new Set(warnings.map(({ code }) => code))
    expect(codesOf(await planOf(single, twin))).toEqual(
      new Set(['dependency-cycle', 'double-owner']),
    )
    expect(codesOf(await planOf({ ...single, ...twin }, page('new')))).toEqual(
      new Set(['existing-fault']),
    )
  })
})
