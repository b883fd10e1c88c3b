import { describe, expect, it } from 'vitest'
import { bothSides } from '../../src/lib/sides.ts'
import { sourceRefOf } from '../../src/manifest/flux.ts'
import { at, type JsonMap } from '../../src/manifest/json.ts'
import { findClusters } from '../../src/roots/clusters.ts'
import {
  type Files,
  fluxInstance,
  fluxKustomization,
  fluxSource,
  from,
  manifest,
  treeOf,
} from '../support/trees.ts'

const URL = 'https://git.example.invalid/acme/fleet'
const APP = { 'apps/a.yaml': manifest('v1', 'ConfigMap', 'a') }
const APPS = fluxKustomization('apps', './apps')

interface Request {
  head?: Files
  paths?: string[]
  sources?: string[]
}

function find(
  base: Files,
  { head = base, paths = [], sources = [] }: Request = {},
): ReturnType<typeof findClusters> {
  const changedPaths = Object.keys({ ...base, ...head }).filter((path) => base[path] !== head[path])
  const trees = { base: treeOf(base), head: treeOf(head) }
  return findClusters({ git: { directory: '/repository' }, trees, changedPaths }, paths, sources)
}

const pathsOf = (files: Files, request?: Request): string[] =>
  find(files, request).clusters.flatMap(({ path, selected }) => (selected ? [path] : []))

const bootstrapped = (path: string): Files => ({
  [`${path}/flux-system/gotk-sync.yaml`]: [
    fluxSource('GitRepository', 'flux-system', URL),
    fluxKustomization('flux-system', `./${path}`),
  ],
  [`${path}/apps.yaml`]: APPS,
  ...APP,
})

const selfBuilding = (path: string, name = 'cluster'): Files => ({
  [`${path}/config/cluster.yaml`]: [
    fluxSource('GitRepository', 'home', URL),
    fluxKustomization(name, path, from('home')),
  ],
  [`${path}/apps.yaml`]: fluxKustomization('apps', './apps', from('home')),
  ...APP,
})

describe('a root that builds itself', () => {
  it('may have any name, also beside a bootstrapped one', () => {
    const files = { ...selfBuilding('kubernetes/flux'), ...bootstrapped('clusters/prod') }
    expect(pathsOf(files)).toEqual(['clusters/prod', 'kubernetes/flux'])
  })

  it('is found in JSON, with quoted keys and with Windows line endings', () => {
    const text = `\uFEFF${JSON.stringify(fluxKustomization('site', './site'), null, 2).replaceAll('\n', '\r\n')}`
    expect(pathsOf({ 'site/root.yaml': text })).toEqual(['site'])
  })

  it('is the one of two at a path whose source the others use', () => {
    const twin = { 'site/a-private.yaml': fluxKustomization('private', './site', from('private')) }
    const [cluster, second] = find({ ...twin, ...selfBuilding('site') }).clusters
    expect(cluster?.entries.head).toMatchObject({
      kustomization: { metadata: { name: 'cluster' } },
    })
    expect(second).toBeUndefined()
  })

  it.each([
    ['listed', ['shop/ks.yaml']],
    ['taken off the list', []],
  ])('is not an app that holds its own Kustomization and is %s', (_, resources) => {
    const shop = { 'apps/shop/ks.yaml': fluxKustomization('shop', './apps/shop') }
    expect(
      pathsOf({
        ...bootstrapped('clusters/prod'),
        ...shop,
        'apps/kustomization.yaml': { resources },
      }),
    ).toEqual(['clusters/prod'])
  })

  it("is not a child that builds the top of another project's source", () => {
    const vendor = {
      'clusters/prod/vendor.yaml': fluxKustomization('vendor', './', from('vendor')),
    }
    expect(pathsOf({ ...vendor, 'clusters/prod/apps.yaml': APPS, ...APP })).toEqual([
      'clusters/prod',
    ])
  })

  it('is found in a directory that --source maps', () => {
    const files = {
      'deploy/fleet/sync.yaml': fluxKustomization('sync', './', from('fleet', 'OCIRepository')),
    }
    const { clusters } = find(files, {
      sources: ['OCIRepository/flux-system/fleet=./deploy/fleet/'],
    })
    expect(clusters).toMatchObject([
      { path: 'deploy/fleet', entries: { head: { sourceRoot: 'deploy/fleet' } } },
    ])
  })
})

describe('a template of a root', () => {
  const template = (spec: JsonMap = {}): Files => ({
    'sites/common/root.yaml': fluxKustomization('flux-system', './sites/${SITE}', spec),
    'sites/common/kustomization.yaml': { resources: ['root.yaml'] },
  })
  const site = (name: string, fields: JsonMap): Files => ({
    [`sites/${name}/kustomization.yaml`]: { resources: ['../common'], ...fields },
  })
  const patch = (edit: JsonMap | JsonMap[]): JsonMap => ({
    patches: [{ target: { kind: 'Kustomization' }, patch: JSON.stringify(edit) }],
  })

  it.each([
    ['a JSON patch', patch([{ op: 'replace', path: '/spec/path', value: './sites/east' }])],
    ['a merge patch', patch({ spec: { path: './sites/east' } })],
    [
      'a variable that a patch gives',
      patch({ spec: { postBuild: { substitute: { SITE: 'east' } } } }),
    ],
    ['a replacement', { replacements: [{ path: 'site.yaml' }] }],
  ])('is completed by %s', (_, fields) => {
    expect(pathsOf({ ...template(), ...site('east', fields) })).toEqual(['sites/east'])
  })

  it('is completed by the ConfigMap of each directory', () => {
    const settings = (name: string): Files => ({
      ...site(name, { resources: ['../common', 'settings.yaml'] }),
      [`sites/${name}/settings.yaml`]: manifest('v1', 'ConfigMap', 'settings', {
        data: { SITE: name },
      }),
    })
    const root = template({
      postBuild: { substituteFrom: [{ kind: 'ConfigMap', name: 'settings' }] },
    })
    expect(pathsOf({ ...root, ...settings('east'), ...settings('west') })).toEqual([
      'sites/east',
      'sites/west',
    ])
  })

  it('does not take a removed cluster for one that moved', () => {
    const at = (name: string): Files => site(name, patch({ spec: { path: `./sites/${name}` } }))
    const { clusters } = find(
      { ...template(), ...at('east'), ...at('west') },
      { head: { ...template(), ...at('east') } },
    )
    expect(clusters.map(({ findings }) => findings.map(({ code }) => code))).toEqual([
      [],
      ['cluster-removed'],
    ])
  })

  it('may be a FluxInstance', () => {
    const path = [{ op: 'add', path: '/spec/sync/path', value: 'sites/east' }]
    const files = {
      'sites/common/flux.yaml': fluxInstance({ sync: { url: URL } }),
      'sites/common/kustomization.yaml': { resources: ['flux.yaml'] },
      ...site('east', {
        patches: [{ target: { kind: 'FluxInstance' }, patch: JSON.stringify(path) }],
      }),
    }
    expect(pathsOf(files)).toEqual(['sites/east'])
  })

  it.each(['${SITE}', '{{ site }}', '<site>', '__SITE__', 'SITE_NAME'])(
    'is no root while its path holds %s',
    (name) => {
      const unfilled = {
        'setup/gotk-sync.yaml': fluxKustomization('flux-system', `./sites/${name}`),
      }
      expect(pathsOf({ ...unfilled, ...bootstrapped('clusters/prod') })).toEqual(['clusters/prod'])
    },
  )
})

describe('a directory under clusters/', () => {
  it('is a cluster beside a declared one, and at any depth', () => {
    const files = { ...bootstrapped('clusters/prod'), 'deploy/clusters/edge/apps.yaml': APPS }
    expect(pathsOf(files)).toEqual(['clusters/prod', 'deploy/clusters/edge'])
  })

  it('is none if another includes or applies it', () => {
    const files = {
      'clusters/base/apps.yaml': APPS,
      'clusters/base/kustomization.yaml': { resources: ['apps.yaml'] },
      'clusters/extras/more.yaml': fluxKustomization('more', './apps'),
      'clusters/prod/extras.yaml': fluxKustomization('extras', './clusters/extras'),
      'clusters/prod/kustomization.yaml': { resources: ['../base', 'extras.yaml'] },
      ...APP,
    }
    expect(pathsOf(files)).toEqual(['clusters/prod'])
  })

  it('is none if a hub builds the overlays in it', () => {
    const hub = {
      ...bootstrapped('hub'),
      'hub/edge.yaml': fluxKustomization('edge', './clusters/edge/apps'),
    }
    const overlay = { 'clusters/edge/apps/kustomization.yaml': { resources: ['../../../deploy'] } }
    const base = {
      'deploy/kustomization.yaml': { resources: ['apps.yaml'] },
      'deploy/apps.yaml': APPS,
    }
    expect(pathsOf({ ...hub, ...overlay, ...base })).toEqual(['hub'])
  })

  it('is a folder of clusters if they declare the same Kustomization', () => {
    const files = { 'clusters/prod/eu/apps.yaml': APPS, 'clusters/prod/us/apps.yaml': APPS, ...APP }
    expect(pathsOf(files)).toEqual(['clusters/prod/eu', 'clusters/prod/us'])
  })

  it('takes its source, and where that is rooted, from its Kustomizations', () => {
    const files = {
      'k8s/clusters/prod/apps.yaml': fluxKustomization(
        'apps',
        './apps',
        from('fleet', 'OCIRepository'),
      ),
      'k8s/apps/a.yaml': APP['apps/a.yaml'],
    }
    const entry = find(files).clusters[0]?.entries.head
    expect(entry?.sourceRoot).toBe('k8s')
    expect(entry?.flavour === 'flux' && sourceRefOf(entry.kustomization)).toMatchObject({
      kind: 'OCIRepository',
      name: 'fleet',
    })
  })

  it('takes the FluxInstance whose path a variable fills', () => {
    const instance = fluxInstance({
      sync: { url: URL, path: 'clusters/${NAME}' },
      cluster: { multitenant: true },
    })
    const { clusters } = find({
      'setup/flux.yaml': instance,
      'clusters/prod/apps.yaml': APPS,
      ...APP,
    })
    expect(
      clusters.map(({ entries }) => at(entries.head?.instance, 'cluster', 'multitenant')),
    ).toEqual([true])
  })

  it('keeps both revisions when a change adds its first Kustomization or removes its last', () => {
    const plain = { 'clusters/edge/a.yaml': APP['apps/a.yaml'], ...bootstrapped('clusters/prod') }
    const full = { ...plain, 'clusters/edge/apps.yaml': APPS }
    for (const { clusters } of [find(plain, { head: full }), find(full, { head: plain })])
      expect(clusters[0]).toMatchObject({
        path: 'clusters/edge',
        entries: { base: {}, head: {} },
        findings: [],
      })
  })
})

describe('what is no root', () => {
  const old = fluxKustomization('flux-system', './gone')

  it.each<[string, Files]>([
    ['a dump', { 'saved.yaml': { ...old, status: { observedGeneration: 1 } } }],
    ['an archived root', { '.archive/gotk-sync.yaml': old }],
    ['an archived cluster', { 'archive/clusters/old/apps.yaml': APPS }],
    [
      'a child named flux-system',
      { 'clusters/prod/more.yaml': { ...old, metadata: { name: 'flux-system', namespace: 'x' } } },
    ],
    [
      'directories that include each other',
      {
        'a/kustomization.yaml': { resources: ['../b'] },
        'b/kustomization.yaml': { resources: ['../a', '.'] },
      },
    ],
    [
      'files that do not parse',
      { 'clusters/x/kustomization.yaml': '[', 'x.yaml': 'kustomize.toolkit.fluxcd.io/v1: [' },
    ],
  ])('%s', (_, files) => {
    expect(pathsOf({ ...bootstrapped('clusters/prod'), ...files })).toEqual(['clusters/prod'])
  })
})

it('finds a root that was applied by hand, beside its source and outside its path', () => {
  const root = [
    fluxSource('GitRepository', 'home', URL),
    fluxKustomization('all', './apps', from('home')),
  ]
  expect(pathsOf({ 'setup/root.yaml': root, ...APP })).toEqual(['apps'])
})

describe('a path that is only a variable', () => {
  const tenant = (name: string): Files => ({
    [`tenant/${name}/sync.yaml`]: fluxKustomization(name, '${TENANT_PATH}', {
      ...from('tenant'),
      postBuild: { substituteFrom: [{ kind: 'ConfigMap', name: 'tenant' }] },
    }),
    [`tenant/${name}/kustomization.yaml`]: { resources: ['sync.yaml'] },
  })

  it('does not make a cluster of the directory around its Kustomization', () => {
    expect(pathsOf({ ...bootstrapped('clusters/prod'), ...tenant('a') })).toEqual(['clusters/prod'])
  })

  it('leads to a root where Git gives its value', () => {
    const root = fluxKustomization('site', '${HERE}', {
      postBuild: { substitute: { HERE: 'site' } },
    })
    expect(pathsOf({ 'site/root.yaml': root })).toEqual(['site'])
  })
})

it('takes a variable in a path below its own directory for that directory alone', () => {
  const site = (name: string): Files => ({
    [`clusters/${name}/kustomization.yaml`]: { resources: ['apps.yaml'] },
    [`clusters/${name}/apps.yaml`]: fluxKustomization('apps', './clusters/${NAME}/apps'),
    [`clusters/${name}/apps/shop.yaml`]: fluxKustomization('shop', './apps'),
  })
  expect(pathsOf({ ...site('north'), ...site('south'), ...APP })).toEqual([
    'clusters/north',
    'clusters/south',
  ])
})

it("takes no namesake of the operator's root for a second cluster", () => {
  const files = {
    'sites/north/operator/instance.yaml': fluxInstance({ sync: { url: URL, path: 'sites/north' } }),
    'sites/north/operator/self.yaml': fluxKustomization('flux-system', './sites/north/operator'),
  }
  expect(pathsOf(files)).toEqual(['sites/north'])
})

describe('an instance without a URL', () => {
  const values = (sync?: JsonMap): Files => ({
    'values.yaml': { instance: { distribution: { version: '2.8.x' }, ...(sync && { sync }) } },
    'deploy/apps.yaml': APPS,
    ...APP,
  })

  it('is no root if its path does not exist', () => {
    const files = { ...bootstrapped('clusters/prod'), ...values({ path: 'clusters/mine' }) }
    expect(pathsOf(files)).toEqual(['clusters/prod'])
  })

  it.each([
    ['its URL', values({ url: URL, path: 'deploy' }), values({ path: 'deploy' })],
    ['all of sync', values({ path: 'deploy' }), values()],
  ])('has its root deleted once it loses %s', (_, base, head) => {
    const [cluster] = find(base, { head }).clusters
    expect(cluster?.entries.head).toBeUndefined()
    expect(cluster?.findings).toMatchObject([{ code: 'cluster-removed' }])
  })
})

describe('the version of a cluster that shows none', () => {
  const pinned = (name: string, version: string): Files => ({
    [`clusters/${name}/flux.yaml`]: fluxInstance({ distribution: { version } }),
    [`clusters/${name}/apps.yaml`]: APPS,
  })
  const EDGE = { 'clusters/edge/apps.yaml': APPS, ...APP }
  const estimateIn = (base: Files, head = base): string | undefined => {
    const entry = find(base, { head }).clusters.find(({ path }) => path === 'clusters/edge')
      ?.entries.head
    return entry?.flavour === 'flux' ? entry.installation?.().estimate : 'no cluster'
  }

  it('is the oldest that another cluster pins, before the change', () => {
    const base = { ...EDGE, ...pinned('north', '2.10.x'), ...pinned('south', '2.7.x') }
    expect(estimateIn(base, { ...base, ...pinned('south', '2.9.x') })).toBe('2.7.x')
  })

  it('is its own at the base, if the change removes the pin', () => {
    expect(estimateIn({ ...APP, ...pinned('edge', '2.6.x') }, EDGE)).toBe('2.6.x')
  })

  it.each([
    ['mise.toml', '[tools]\r\n"aqua:fluxcd/flux2" = "2.7.5"\r\n', '2.7.5'],
    ['.tool-versions', '# flux2 2.1.0\nflux2 2.6.4\n', '2.6.4'],
    ['aqua.yaml', 'packages:\n- name: fluxcd/flux2@v2.8.1\n', '2.8.1'],
    ['.mise.toml', '[tools]\nflux2 = "latest"\n', undefined],
  ])('is otherwise what %s pins', (path, text, version) => {
    expect(estimateIn({ ...EDGE, [path]: text })).toBe(version)
  })
})

describe('--path', () => {
  const two = { ...bootstrapped('clusters/dev'), ...bootstrapped('clusters/prod') }

  it('above several clusters is an error that lists them', () => {
    const { clusters, findings } = find(two, { paths: ['clusters'] })
    expect(clusters.some(({ selected }) => selected)).toBe(false)
    expect(findings).toMatchObject([
      { level: 'errors', message: expect.stringContaining('clusters/dev, clusters/prod') },
    ])
  })

  it('above one cluster means that one', () => {
    expect(pathsOf(selfBuilding('kubernetes/flux'), { paths: ['kubernetes'] })).toEqual([
      'kubernetes/flux',
    ])
  })

  it('overrules what only looked like clusters', () => {
    const files = {
      'clusters/apps/apps.yaml': APPS,
      'clusters/kustomization.yaml': { resources: ['apps/apps.yaml'] },
    }
    expect(pathsOf({ ...files, ...APP }, { paths: ['clusters'] })).toEqual(['clusters'])
  })

  it('takes the spec of a root that was passed over', () => {
    const { clusters } = find(
      { ...two, ...selfBuilding('examples/site', 'site') },
      { paths: ['examples/site'] },
    )
    expect(clusters.find(({ selected }) => selected)?.entries.head).toMatchObject({
      kustomization: { metadata: { name: 'site' } },
    })
  })
})

it('names the likely directories, and the line that selects one, if it finds no cluster', () => {
  const files = {
    'sites/east/apps.yaml': APPS,
    'sites/west/kustomizations/apps.yaml': APPS,
    'sites/west/namespaces/shop.yaml': manifest('v1', 'Namespace', 'shop'),
    'apps/inner.yaml': fluxKustomization('inner', './inner'),
  }
  expect(find(files).findings).toMatchObject([
    {
      code: 'no-entry-point',
      message: expect.stringContaining('from sites/east, sites/west.'),
      remedy: expect.stringContaining('--path sites/east'),
    },
  ])
})

it('names the folders of plain manifests, if it finds no Kustomization either', () => {
  const files = {
    ...APP,
    'docs/a.yaml': manifest('v1', 'ConfigMap', 'a'),
    'settings/a.yaml': 'level: 1',
  }
  expect(find(files).findings).toMatchObject([
    { message: expect.stringContaining('starts from apps.') },
  ])
})

describe('less common spellings of a root', () => {
  const HOME = fluxSource('GitRepository', 'home', URL)

  it('is found in JSON that a kustomization lists', () => {
    const files = {
      'flux/kustomization.yaml': 'resources: [root.json]',
      'flux/root.json': JSON.stringify(fluxKustomization('cluster', './flux', from('home'))),
    }
    expect(pathsOf(files)).toEqual(['flux'])
  })

  it('is found at the top, unless its source is another repository than the origin', () => {
    const trees = bothSides(() =>
      treeOf({ 'sync.yaml': [HOME, fluxKustomization('cluster', './', from('home'))] }),
    )
    const pathsFrom = (url: string): string[] =>
      findClusters(
        { git: { directory: '/', origin: { url } }, trees, changedPaths: [] },
        [],
      ).clusters.map(({ path }) => path)
    expect(pathsFrom(`${URL}.git`)).toEqual(['.'])
    expect(pathsFrom(`${URL}-other`)).toEqual([])
  })

  it('is found in a subdirectory of a cluster, with its source declared elsewhere', () => {
    const files = {
      ...APP,
      'clusters/main/env.yaml': 'DOMAIN: shop.example',
      'clusters/main/kubernetes/entry.yaml': fluxKustomization(
        'entry',
        './clusters/main/kubernetes',
        from('home'),
      ),
      'clusters/main/kubernetes/apps.yaml': fluxKustomization('apps', './apps', from('home')),
      'repositories/home.yaml': HOME,
    }
    expect(pathsOf(files)).toEqual(['clusters/main/kubernetes'])
  })

  it('is found where a replacement gives its path', () => {
    const site =
      'resources: [../../common]\nreplacements: [{ targets: [{ fieldPaths: [spec.path] }] }]'
    const files = {
      ...APP,
      'common/kustomization.yaml': 'resources: [sync.yaml]',
      'common/sync.yaml': [HOME, fluxKustomization('cluster', './sites/name', from('home')), APPS],
      'sites/east/kustomization.yaml': site,
      'sites/west/kustomization.yaml': site,
    }
    expect(pathsOf(files)).toEqual(['sites/east', 'sites/west'])
  })

  it('is not a directory under clusters/ whose paths a script fills in, but one with replacements', () => {
    const skeleton = {
      'clusters/skeleton/apps.yaml': fluxKustomization('apps', './apps/{{ cluster }}'),
    }
    expect(pathsOf({ ...bootstrapped('clusters/prod'), ...skeleton })).toEqual(['clusters/prod'])
    const replacing = {
      'clusters/skeleton/kustomization.yaml':
        'resources: [apps.yaml]\nreplacements: [{ path: r.yaml }]',
    }
    expect(pathsOf({ ...bootstrapped('clusters/prod'), ...skeleton, ...replacing })).toHaveLength(2)
  })
})
