import fc from 'fast-check'
import { beforeAll, expect, it } from 'vitest'
import {
  bootstrap,
  configMap,
  declare,
  deployment,
  helmRelease,
  kustomization,
  namespace,
  variablesFrom,
  yaml,
} from '../support/manifests.ts'
import { newDirectory, writeTree } from '../support/programs.ts'
import { pullRequest } from '../support/repository.ts'
import { serveFiles } from '../support/servers.ts'
import { suite } from '../support/suite.ts'

const children = (...names) =>
  yaml(
    ...names.map((name) =>
      kustomization(name, { path: `./leaves/${name}`, ...variablesFrom('ConfigMap', 'vars') }),
    ),
  )

const release = (name, values) =>
  helmRelease(`shop/${name}`, {
    chart: {
      spec: {
        chart: './chart',
        reconcileStrategy: 'Revision',
        sourceRef: { kind: 'GitRepository', name: 'flux-system', namespace: 'flux-system' },
      },
    },
    valuesFrom: [{ kind: 'ConfigMap', name: values, optional: true }],
  })

/**
 * What only a remote base declares: a Kustomization of this repository, its variables, and a
 * release.
 */
const REMOTE = yaml(
  kustomization('far', { path: './leaves/far', ...variablesFrom('ConfigMap', 'far-vars') }),
  configMap('flux-system/far-vars', { PLACE: 'away' }),
  release('remote', 'red-values'),
)

const FLEET = {
  ...bootstrap(),
  ...declare(
    ...['parent', 'settings', 'plain', 'remote'].map((name) => kustomization(name)),
    kustomization('releases', variablesFrom('ConfigMap', 'vars')),
    kustomization('overlay', { components: ['../component'], ignoreMissingComponents: true }),
  ),
  'parent/children.yaml': children('one', 'two'),
  'settings/vars.yaml': yaml(configMap('flux-system/vars', { COLOUR: 'red', TAG: '1' })),
  'settings/namespace.yaml': yaml(namespace('shop')),
  'settings/values.yaml': yaml(configMap('shop/red-values', { 'values.yaml': 'text: value' })),
  'leaves/one/a.yaml': yaml(configMap('shop/one-${COLOUR}', { colour: '${COLOUR}', key: 'value' })),
  'leaves/one/b.yaml': yaml(configMap('shop/shared')),
  'leaves/two/kustomization.yaml': yaml({ resources: ['../../base'], namePrefix: 'two-' }),
  'leaves/three/a.yaml': yaml(configMap('shop/three')),
  'leaves/far/a.yaml': yaml(configMap('shop/far', { place: '${PLACE}', key: 'value' })),
  'base/kustomization.yaml': yaml({
    resources: ['web.yaml', 'extra.json'],
    configMapGenerator: [{ name: 'page', namespace: 'shop', files: ['page.txt'] }],
  }),
  'base/web.yaml': yaml(deployment('shop/web', { image: 'app:v${TAG}' })),
  'base/extra.json': JSON.stringify(configMap('shop/extra')),
  'base/page.txt': 'value',
  'overlay/kustomization.yaml': yaml({ resources: ['../base'], patches: [{ path: 'patch.yaml' }] }),
  'overlay/patch.yaml': yaml(deployment('shop/web', { args: ['value'] })),
  'plain/a.yaml': yaml(configMap('shop/plain')),
  'plain/deep/b.yaml': yaml(configMap('shop/shared')),
  'releases/kustomization.yaml': yaml({ resources: ['site.json'] }),
  'releases/site.json': JSON.stringify(release('site', '${COLOUR:=blue}-values')),
  'chart/Chart.yaml': 'apiVersion: v2\nname: site\nversion: 1.0.0\n',
  'chart/templates/page.yaml': yaml(configMap('NAME', { text: 'TEXT', key: 'value' }))
    .replace('NAME', '{{ .Release.Name }}')
    .replace('TEXT', '{{ .Values.text | quote }}'),
}

const WORD = /\bvalue\b|\bred\b(?!-)|"1"|two-/
const editable = Object.keys(FLEET).filter((file) => !file.startsWith('clusters/'))
const path = fc.constantFrom(...editable)
const directory = fc.constantFrom(
  'plain',
  'plain/deep',
  'settings',
  'leaves/one',
  'leaves/three',
  'parent',
)
const wordEdit = (file) => ({ [file]: FLEET[file].replace(WORD, 'edited') })
const edit = fc.oneof(
  path.map(wordEdit),
  path.map((file) => ({ [file]: null })),
  path.map((file) => ({
    [file]: file.endsWith('.yaml') ? `# A comment.\n${FLEET[file]}` : FLEET[file],
  })),
  fc
    .tuple(path, directory)
    .map(([file, to]) => ({ [file]: null, [`${to}/moved.yaml`]: FLEET[file] })),
  fc
    .tuple(directory, fc.constantFrom('new', 'plain', 'two-page', 'site'))
    .map(([to, name]) => ({ [`${to}/added.yaml`]: yaml(configMap(`shop/${name}`, { from: to })) })),
  fc.constantFrom(
    { 'parent/children.yaml': children('one', 'three') },
    { 'plain/.sourceignore': 'deep/' },
    {
      'component/kustomization.yaml': yaml({
        apiVersion: 'kustomize.config.k8s.io/v1alpha1',
        kind: 'Component',
        nameSuffix: '-c',
      }),
    },
  ),
)

suite('building only what is affected', ['kustomize', 'helm'], () => {
  let base = {}
  beforeAll(async () => {
    const { url } = await serveFiles(writeTree(newDirectory(), { 'tenant.yaml': REMOTE }))
    base = { ...FLEET, 'remote/kustomization.yaml': yaml({ resources: [`${url}/tenant.yaml`] }) }
  })

  async function planBothWays(head) {
    const repository = await pullRequest(base, head)
    const [some, all] = await Promise.all([repository.plan(), repository.plan('--all')])
    expect(some.changes, JSON.stringify(head)).toEqual(all.changes)
    expect(some.errors).toEqual(all.errors)
    expect(some.stats.builds).toBeLessThanOrEqual(all.stats.builds)
    return { repository, plan: some }
  }

  it.each([
    ['leaves/far/a.yaml', ['far']],
    ['base/extra.json', ['extra', 'two-extra']],
    ['settings/values.yaml', ['red-values', 'remote', 'site']],
    ['chart/templates/page.yaml', ['remote', 'site']],
    ['settings/vars.yaml', ['one-edited', 'one-red', 'site', 'site', 'vars']],
  ])('finds all that an edit to %s changes', async (file, names) => {
    const { plan } = await planBothWays(wordEdit(file))
    expect(plan.changes.map(({ id }) => id.split('/').at(-1)).sort()).toEqual(names)
    expect(plan.files).toEqual([{ path: file, fate: 'planned' }])
  })

  it('finds the changes of --all for random edits, of which some change nothing', async () => {
    const edits = fc.sample(fc.array(edit, { minLength: 1, maxLength: 3 }), {
      seed: 3,
      numRuns: 36,
    })
    const verdicts = []
    for (const head of edits.map((each) => Object.assign({}, ...each))) {
      const { repository, plan } = await planBothWays(head)
      verdicts.push(plan.changes.length > 0 ? 'changes' : plan.verdict)
      if (plan.verdict !== 'none') continue
      const builds = ['main', 'change'].map((revision) =>
        repository.cli('build', '--head', revision),
      )
      const [before, after] = (await Promise.all(builds)).map(({ stdout }) => stdout)
      expect(before).toContain('kind: Deployment')
      expect(after, JSON.stringify(head)).toBe(before)
    }
    expect(verdicts.filter((verdict) => verdict === 'changes').length).toBeGreaterThan(
      edits.length / 3,
    )
    expect(verdicts).toContain('none')
  })
})
