import { join } from 'node:path'
import { expect, it } from 'vitest'
import { changeTo, expectPlan, fieldsOf } from '../support/assertions.ts'
import {
  bootstrap,
  configMap,
  declare,
  deployment,
  fleet,
  kustomization,
  object,
  yaml,
} from '../support/manifests.ts'
import { newDirectory, pathWith, writeTree } from '../support/programs.ts'
import { planOf, pullRequest } from '../support/repository.ts'
import { suite } from '../support/suite.ts'

const A = yaml(configMap('shop/a', { text: 'größe\nzwei\n' }))
const listing = (content) => ({ 'apps/kustomization.yaml': yaml(content) })

suite('what a build reads', ['kustomize'], () => {
  const outside = join(
    writeTree(newDirectory(), {
      'private.yaml': yaml(configMap('shop/private', { text: 'from-outside' })),
    }),
    'private.yaml',
  )
  const climbing = `${'../'.repeat(12)}${outside.slice(1)}`
  const plugin = (kind, rest) =>
    yaml({ apiVersion: 'builtin', kind, metadata: { name: 'plugin' }, ...rest })

  it.each([
    ['an absolute resource', listing({ resources: [outside] }), 'outside-source'],
    ['a relative resource', listing({ resources: [climbing] }), 'outside-source'],
    ['a file URL', listing({ resources: [`file://${outside}`] }), 'outside-source'],
    ['a patch', listing({ patches: [{ path: outside }] }), 'outside-source'],
    [
      'a key in another case',
      {
        ...listing({ resources: ['in'] }),
        'apps/in/kustomization.yaml': yaml({
          configMapGenerator: [{ name: 'x', FILEſ: [outside] }],
        }),
      },
      'outside-source',
    ],
    [
      'an inline plugin',
      listing({ generators: [plugin('ConfigMapGenerator', { files: [outside] })] }),
      'outside-source',
    ],
    [
      'a plugin file',
      {
        ...listing({ generators: ['g.yaml'] }),
        'apps/g.yaml': plugin('ConfigMapGenerator', { envs: [climbing] }),
      },
      'outside-source',
    ],
    [
      'a link',
      { ...listing({ resources: ['link.yaml'] }), 'apps/link.yaml': { linkTo: outside } },
      'path-not-found',
    ],
  ])('never leaves the source by %s', async (_, head, code) => {
    const plan = await planOf({ ...fleet(), 'apps/a.yaml': A }, head)
    expectPlan(plan, `errors: ${code}`)
    expect(JSON.stringify(plan)).not.toContain('from-outside')
  })

  it.each([
    ['CRLF', A.replaceAll('\n', '\r\n')],
    ['a byte order mark', `\uFEFF${A}`],
    ['UTF-16', Buffer.from(`\uFEFF${A}`, 'utf16le')],
    ['empty documents', `---\n# nothing\n---\n${A}---\n`],
    [
      'anchors and a List',
      'apiVersion: v1\nkind: List\nitems:\n- <<: &type {apiVersion: v1, kind: ConfigMap}\n  metadata: {name: a, namespace: shop}\n  data: {text: "gr\\u00f6ße\\nzwei\\n"}\n',
    ],
  ])('takes a manifest saved with %s for the clean one', async (_, saved) => {
    expectPlan(
      await planOf(
        { ...fleet(), 'apps/a.yaml': A },
        { 'apps/a.yaml': null, 'apps/zwei wörter/ä #1.yaml': saved },
      ),
    )
  })

  it.each([
    ['broken YAML', 'a: 1\nb: [\nc: }\n', 'invalid-yaml', 3],
    ['a repeated key', `${A}kind: Again\n`, 'invalid-yaml', 10],
    ['a values file', `${A}---\nreplicas: 3\n`, 'invalid-manifest', 11],
    [
      'an alias bomb',
      A +
        Array.from(
          { length: 12 },
          (_, n) =>
            `l${n}: &l${n} [${Array(9)
              .fill(n ? `*l${n - 1}` : 'x')
              .join(', ')}]\n`,
        ).join(''),
      'limit-exceeded',
      undefined,
    ],
  ])(
    'names the file and line of %s, deletes nothing, and still shows other changes',
    async (_, text, code, line) => {
      const base = {
        ...fleet({}, kustomization('other')),
        'apps/a.yaml': A,
        'other/b.yaml': yaml(configMap('shop/b')),
      }
      const plan = await planOf(base, {
        'apps/a.yaml': text,
        'other/b.yaml': yaml(configMap('shop/b', { key: 'new' })),
      })
      expectPlan(plan, `errors: ${code}`, 'drifted ConfigMap/shop/b')
      expect(plan.errors[0].source).toEqual({ file: 'apps/a.yaml', line })
    },
  )

  it('follows plugin files, and paths in them from the kustomization that lists them', async () => {
    const patch = (value) => yaml([{ op: 'add', path: '/data/text', value }])
    const base = {
      ...fleet(),
      ...listing({ resources: ['a.yaml'], transformers: ['../plugins'] }),
      'apps/a.yaml': A,
      'apps/patch.yaml': patch('1'),
    }
    const plugins = {
      'plugins/kustomization.yaml': 'resources: [t.yaml]',
      'plugins/t.yaml': plugin('PatchTransformer', {
        path: 'patch.yaml',
        target: { kind: 'ConfigMap' },
      }),
    }
    expect(
      fieldsOf(
        await planOf({ ...base, ...plugins }, { 'apps/patch.yaml': patch('2') }),
        'ConfigMap/shop/a',
      ),
    ).toEqual({ 'data.text': ['1', '2'] })
  })

  it('names a cycle of bases', async () => {
    const plan = await planOf(
      { ...fleet(), 'apps/a.yaml': A },
      { ...listing({ resources: ['../b'] }), 'b/kustomization.yaml': 'resources: [../apps]' },
    )
    expect(plan.errors).toMatchObject([
      { code: 'dependency-cycle', message: expect.stringContaining('apps → b → apps') },
    ])
  })

  it('merges spec.images as each version of Flux does', async () => {
    const base = {
      ...fleet(),
      ...listing({ resources: ['d.yaml'], images: [{ name: 'app', newName: 'mirror/app' }] }),
      'apps/d.yaml': yaml(deployment('shop/d')),
    }
    const repository = await pullRequest(base, fleet({ images: [{ name: 'app', newTag: '2' }] }))
    const image = async (...args) =>
      changeTo(await repository.plan(...args), 'Deployment/shop/d').fields[0].after
    expect([await image(), await image('--flux-version', '2.9.2')]).toEqual([
      'mirror/app:2',
      'app:2',
    ])
  })

  it('reports a crash of kustomize without its stack', async () => {
    const repository = await pullRequest(
      { ...fleet({ targetNamespace: 'shop' }), 'apps/a.yaml': A },
      { 'apps/a.yaml': yaml(configMap('shop/a,b')) },
    )
    const [{ message }] = (await repository.plan()).errors
    expect(message).toContain('Remove the comma')
    expect(message).not.toMatch(/goroutine|\.go:/)
  })

  it('refuses too many objects before kustomize runs', async () => {
    const repository = await pullRequest(
      { ...fleet(), 'apps/a.yaml': A },
      { 'apps/a.yaml': `---\n${A}`.repeat(50_001) },
    )
    expect((await repository.plan()).errors).toMatchObject([
      { code: 'limit-exceeded', message: expect.stringContaining('more than 50000 objects') },
    ])
  })

  it.each([
    ['killed', '#!/bin/sh\nkill -9 $$\n', /killed by SIGKILL/],
    ['hanging', '#!/bin/sh\nwhile :; do :; done\n', /did not finish in 3 s/],
  ])('takes a %s kustomize for an error, never for an empty build', async (_, script, message) => {
    const repository = await pullRequest(
      { ...fleet(), 'apps/a.yaml': A },
      { 'apps/a.yaml': `${A}# edit\n` },
    )
    repository.env = {
      PATH: writeTree(pathWith('git'), { kustomize: script }),
      FLUX_PLAN_PROCESS_TIMEOUT: '3',
    }
    expect(await repository.plan('--all')).toMatchObject({
      changes: [],
      errors: [{ code: 'limit-exceeded', message: expect.stringMatching(message) }],
    })
  })
})

suite('names that a shell would act on', ['kustomize'], () => {
  it.each(["it's $(echo a) `echo b`; \\", "'\nexit\n'", '-Ábç * "$HOME"'])(
    'builds the directory %j',
    async (name) => {
      const base = { ...fleet({ path: `./${name}` }), [`${name}/a.yaml`]: A }
      expectPlan(
        await planOf(base, { [`${name}/b.yaml`]: yaml(configMap('shop/b')) }),
        'created ConfigMap/shop/b',
      )
    },
  )
})

suite('the source as the controller sees it', ['kustomize'], () => {
  const files = {
    'apps/a.yaml': A,
    'apps/trial/b.yaml': yaml(configMap('shop/b')),
    'apps/trial/c.yaml': yaml(configMap('shop/c')),
  }

  it('obeys nested .sourceignore files, in which ! restores a file below an excluded directory', async () => {
    expectPlan(
      await planOf({ ...fleet(), ...files }, { 'apps/.sourceignore': '/trial/\n!c.yaml\n' }),
      'deleted ConfigMap/shop/b',
    )
  })

  it('switches the default ignores off at the first rule', async () => {
    const plan = await planOf(
      { ...fleet(), ...files, 'apps/.sops.yaml': 'creation_rules: []\n' },
      bootstrap('clusters/prod', { ignore: '*.md\n' }),
    )
    expect(plan.errors).toMatchObject([{ source: { file: 'apps/.sops.yaml' } }])
  })

  it('keeps only the directories of a sparse checkout', async () => {
    const plan = await planOf(
      { ...fleet(), ...files },
      bootstrap('clusters/prod', { sparseCheckout: ['clusters', 'apps/trial'] }),
    )
    expectPlan(plan, 'deleted ConfigMap/shop/a', 'drifted GitRepository/flux-system/flux-system')
  })

  it('follows the copies, exclusions, merges and patterns of an ArtifactGenerator', async () => {
    const copy = [
      { from: '@repo/apps/**', to: '@artifact/', exclude: ['c.yaml'] },
      { from: '@repo/sites/{site}/a.yaml', to: '@artifact/', strategy: 'Merge' },
    ]
    const spec = {
      sources: [{ alias: 'repo', kind: 'GitRepository', name: 'flux-system' }],
      pathPattern: '@repo/sites/{site}',
      artifacts: [{ name: 'site-{site}', copy }],
    }
    const generator = object(
      'source.extensions.fluxcd.io/v1beta1',
      'ArtifactGenerator',
      'flux-system/all',
      { spec },
    )
    const base = {
      ...bootstrap(),
      ...declare(
        generator,
        kustomization('apps', {
          path: './',
          sourceRef: { kind: 'ExternalArtifact', name: 'site-north' },
        }),
      ),
      ...files,
      'sites/north/a.yaml': 'data: {site: one}',
    }
    const plan = await planOf(base, {
      'sites/north/a.yaml': 'data: {site: two}',
      'apps/trial/b.yaml': null,
      'apps/trial/c.yaml': null,
    })
    expectPlan(plan, 'drifted ConfigMap/shop/a', 'deleted ConfigMap/shop/b')
    expect(changeTo(plan, 'ConfigMap/shop/b').source).toEqual({
      file: 'apps/trial/b.yaml',
      line: 1,
      side: 'base',
    })
  })
})
