import { expect, it } from 'vitest'
import type { JsonMap } from '../../src/manifest/json.ts'
import type { Installation } from '../../src/roots/entry-point.ts'
import { findEntryPoints } from '../../src/roots/entry-points.ts'
import { Survey } from '../../src/roots/survey.ts'
import {
  type Files,
  fluxInstance,
  fluxKustomization,
  fluxSource,
  from,
  manifest,
  treeOf,
} from '../support/trees.ts'

function installationIn(files: Files): Installation | undefined {
  const cluster = {
    'clusters/prod/apps.yaml': fluxKustomization('apps', './apps'),
    'apps/none.yaml': '',
  }
  const [entry] = findEntryPoints(new Survey(treeOf({ ...cluster, ...files })))
  return entry?.flavour === 'flux' ? entry.installation?.() : undefined
}

function controller(label: string, tag: string): JsonMap {
  const containers = [
    { name: 'manager', image: `registry.example:5000/kustomize-controller:${tag}` },
  ]
  return manifest('apps/v1', 'Deployment', 'kustomize-controller', {
    metadata: { name: 'kustomize-controller', labels: { 'app.kubernetes.io/version': label } },
    spec: { template: { spec: { containers } } },
  })
}

const published = (tag: string, spec: JsonMap = {}): Files => ({
  'clusters/prod/flux.yaml': [
    fluxSource('OCIRepository', 'manifests', 'oci://ghcr.io/fluxcd/flux-manifests', { tag }),
    fluxKustomization('flux', './', { ...from('manifests', 'OCIRepository'), ...spec }),
  ],
})
const remoteBase = { resources: ['github.com/fluxcd/flux2/manifests/install?ref=v2.3.0'] }
const chart = manifest('helm.toolkit.fluxcd.io/v2', 'HelmRelease', 'flux', {
  spec: { chart: { spec: { chart: 'flux2', version: '2.14.1' } } },
})

it.each<[string, Files, string]>([
  [
    'the label of the controller',
    { 'apps/flux.yaml': controller('v0.41.2', 'v0.35.1') },
    'v0.41.2',
  ],
  [
    'its image, where that has moved on',
    { 'apps/flux.yaml': controller('v2.4.0', 'v1.6.1@sha256:0') },
    '2.6.x',
  ],
  ['the tag of the published manifests', published('v2.4.0@sha256:0'), 'v2.4.0'],
  [
    'a variable in that tag',
    published('${FLUX}', { postBuild: { substitute: { FLUX: 'v2.5.1' } } }),
    'v2.5.1',
  ],
  ['a remote base', { 'apps/flux/kustomization.yaml': remoteBase }, 'v2.3.0'],
  ['the chart flux2', { 'apps/flux.yaml': chart }, '2.4.x'],
  [
    'a FluxInstance without sync',
    { 'apps/flux.yaml': fluxInstance({ distribution: { version: '2.7.x' } }) },
    '2.7.x',
  ],
])('takes the version from %s', (_, files, version) => {
  expect(installationIn(files)?.version).toBe(version)
})

const helmfile =
  'releases:\n- name: {{ .Name }}\n  values:\n  - instance: {distribution: {version: v2.7.2}}\n'
const beta = {
  ...fluxKustomization('old', './old'),
  apiVersion: 'kustomize.toolkit.fluxcd.io/v1beta2',
}

it.each<[string, Files, string | undefined]>([
  [
    'an open range',
    { 'apps/flux.yaml': fluxInstance({ distribution: { version: '2.x' } }) },
    '2.x',
  ],
  ['what a script bootstraps', { 'bootstrap/kustomization.yaml': remoteBase }, 'v2.3.0'],
  ['a templated helmfile', { 'bootstrap/helmfile.yaml.gotmpl': helmfile }, 'v2.7.2'],
  ['an API version that is gone', { 'clusters/prod/old.yaml': beta }, '2.7'],
  ['nothing', published('latest'), undefined],
])('only estimates it from %s', (_, files, estimate) => {
  expect(installationIn(files)).toMatchObject({ version: undefined, estimate })
})

it('takes flags from the patches that reach each controller, and none from comments', () => {
  const adding = (flag: string): string =>
    `- {op: add, path: /spec/template/spec/containers/0/args/-, value: ${flag}}`
  const patches = [
    {
      target: { labelSelector: 'app.kubernetes.io/part-of=flux' },
      patch: `${adding('--all')}\n# ${adding('--not')}`,
    },
    { target: { name: '(helm|source)-controller' }, patch: adding('--helm') },
    {
      target: { kind: 'Deployment' },
      patch: 'spec: {template: {spec: {containers: [{name: manager, tty: true}]}}}',
    },
  ]
  const { kustomize, helm } =
    installationIn(published('v2.4.0', { patches }))?.controllerArguments ?? {}
  expect([kustomize?.slice(5), helm?.slice(5)]).toEqual([['--all'], ['--all', '--helm']])
})
