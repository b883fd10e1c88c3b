import { expect, it } from 'vitest'
import { kustomizationPolicy } from '../../src/appliers/kustomization/policy.ts'
import { featuresOf } from '../../src/kustomize/controller-settings.ts'
import type { KubeObject } from '../../src/manifest/object.ts'

it.each([
  ['v0.41.2', 'off'],
  ['0.x', 'off'],
  ['v2.0.0-rc.5', 'off'],
  ['2.8', 'off'],
  ['~2.8.1', 'off'],
  ['>=2.3, <2.9', 'off'],
  ['v2.9.0-rc.1', 'all'],
  ['2.10.0', 'all'],
  ['2.x', 'all'],
  ['>=2.3', 'all'],
])('substitutes under Flux %s with strictness %s', (version, strict) => {
  expect(featuresOf(version)).toMatchObject({ strict, isStrictAssumed: false })
})

it('assumes the newest Flux, and says so, unless the gate is set', () => {
  expect(featuresOf(undefined)).toMatchObject({ strict: 'all', isStrictAssumed: true })
  const kustomize = ['--feature-gates=StrictPostBuildSubstitutions=true']
  expect(featuresOf(undefined, { kustomize }).isStrictAssumed).toBe(false)
})

it.each([
  [['--feature-gates=A=true, StrictPostBuildSubstitutions=true'], { strict: 'bare' }],
  [
    ['--feature-gates', 'StrictPostBuildSubstitutions=1', '--feature-gates=A=false'],
    { strict: 'bare' },
  ],
  [['--no-remote-bases'], { remoteBases: false }],
  [['--no-remote-bases=true', '--no-remote-bases=False'], { remoteBases: true }],
  [['--log-level=--no-cross-namespace-refs'], { crossNamespaceRefs: true }],
  [['--default-service-account', 'tenant'], { defaultServiceAccount: 'tenant' }],
])('reads %j as the controller does', (kustomize, features) => {
  expect(featuresOf('2.8', { kustomize })).toMatchObject(features)
})

it("keeps helm-controller's flags apart from kustomize-controller's", () => {
  const helm = [
    '--no-cross-namespace-refs',
    '--default-service-account=tenant',
    '--override-manager=a',
    '--override-manager',
    'b',
    '--feature-gates=DisableChartDigestTracking=true,DisableConfigWatchers=true',
  ]
  expect(featuresOf('2.7', { helm, kustomize: ['--watch-all-namespaces=false'] })).toMatchObject({
    crossNamespaceRefs: true,
    defaultServiceAccount: undefined,
    watch: { allNamespaces: false },
    helm: {
      major: 3,
      crossNamespaceRefs: false,
      defaultServiceAccount: 'tenant',
      overriddenManagers: ['a', 'b'],
      tracksDigest: false,
      valuesSelector: undefined,
      watch: { allNamespaces: true },
    },
  })
})

it('knows when helm-controller applies server-side', () => {
  const helm = ['--feature-gates=UseHelm3Defaults=true']
  const settings = [featuresOf('2.7'), featuresOf('2.8'), featuresOf('2.8', { helm })]
  expect(settings.map(({ helm }) => helm.appliesServerSide)).toEqual([false, true, false])
})

it("gives a Kustomization's policy the overridden managers and the custom stage", () => {
  const kustomize = ['--override-manager=k9s', '--custom-apply-stage-kinds=Secret, apps/Deployment']
  const objectOf = (apiVersion: string, kind: string, annotations = {}): KubeObject => ({
    apiVersion,
    kind,
    metadata: { name: 'a', annotations },
  })
  const owner = objectOf('kustomize.toolkit.fluxcd.io/v1', 'Kustomization')
  const { apply } = kustomizationPolicy(owner, featuresOf('2.9', { kustomize }))
  const [secret, page] = [objectOf('v1', 'Secret'), objectOf('v1', 'ConfigMap')]
  const merged = objectOf('v1', 'ConfigMap', { 'kustomize.toolkit.fluxcd.io/ssa': 'Merge' })
  expect([apply.absorbs(page, page), apply.absorbs(merged, page)]).toEqual([['kubectl', 'k9s'], []])
  const inOrder = [objectOf('v1', 'Namespace'), secret, objectOf('apps/v1', 'Deployment'), page]
  expect(inOrder.map((object) => apply.stageOf?.(object))).toEqual([1, 3, 3, 4])
})
