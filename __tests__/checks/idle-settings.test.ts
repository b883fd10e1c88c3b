import { expect, it } from 'vitest'
import { chart, expectFindings, externalSecret, linesOf, release } from '../support/findings.ts'
import {
  configMap,
  declare,
  deployment,
  fleet,
  kustomization,
  namespace,
  object,
  secret,
  yaml,
} from '../support/manifests.ts'
import { planOf } from '../support/repository.ts'
import { suite } from '../support/suite.ts'

const SHOP = namespace('shop')

suite('patch-matches-nothing', ['kustomize', 'helm'], () => {
  const CODE = 'patch-matches-nothing'
  const patchOf = (target) => ({ target, patch: '- { op: add, path: /spec/paused, value: true }' })
  const overlay = (...targets) =>
    yaml({ resources: ['../web'], namePrefix: 'prod-', patches: targets.map(patchOf) })
  const files = (name) => ({
    'web/kustomization.yaml': yaml({ namespace: 'shop', resources: ['web.yaml'] }),
    'web/web.yaml': yaml(deployment(name)),
  })
  const base = { ...fleet({}, SHOP), ...files('storefront') }

  it('agrees with kustomize on which new patches select nothing', async () => {
    const cases = [
      [{ kind: 'Deployment', name: 'storefrnot' }, /Did you mean storefront\?/],
      [{ kind: 'StatefulSet', name: 'storefront' }, /the Deployment of that name/],
      [{ name: 'prod-storefront' }, /only after the patches/],
      [{ labelSelector: 'tier=front' }, /Correct the target/],
      [{ name: 'store.*', namespace: 'shop' }],
    ]
    for (const [target, ...remedy] of cases) {
      const head = { 'apps/kustomization.yaml': overlay(target) }
      const plan = await planOf({ ...base, 'apps/kustomization.yaml': overlay() }, head)
      expectFindings(plan, CODE, ...remedy)
      expect(plan.changes).toHaveLength(1 - remedy.length)
    }
  })

  it('finds a patch whose object is renamed, and not one that was idle before', async () => {
    const before = {
      ...base,
      'apps/kustomization.yaml': overlay({ name: 'never' }, { name: 'storefront' }),
    }
    const plan = await planOf(before, files('kiosk'))
    expectFindings(plan, CODE, /name: storefront/)
    expect(linesOf(plan, CODE, before)).toEqual(['name: storefront'])
  })

  it("finds a post-renderer's patch, and not one that a parent gives to every child", async () => {
    const postRenderers = [
      { kustomize: { patches: ['till', 'tll'].map((name) => patchOf({ name })) } },
    ]
    const blanket = { spec: { patches: [patchOf({ kind: 'StatefulSet' })] } }
    const handedDown = {
      target: { kind: 'Kustomization' },
      patch: yaml({ ...kustomization('any'), ...blanket }),
    }
    const before = {
      ...fleet({ patches: [handedDown] }, SHOP),
      ...chart('till', { 'a.yaml': deployment('till') }),
      'apps/note.yaml': yaml(configMap('shop/note')),
    }
    const plan = await planOf(before, {
      'apps/till.yaml': yaml(kustomization('till')),
      'till/till.yaml': yaml(release('shop/till', 'till', { postRenderers })),
    })
    expectFindings(plan, CODE, /HelmRelease\/shop\/till: .*name: tll/)
  })
})

suite('unused-variable', ['kustomize'], () => {
  const CODE = 'unused-variable'
  const setting = (name, substitute) => kustomization(name, { postBuild: { substitute } })
  const page = (name, text) => yaml(configMap(`shop/${name}`, { text }))

  it('finds one that is new or loses its reader, and not one that is set by habit', async () => {
    const before = {
      ...fleet({}),
      ...declare(SHOP, setting('apps', { SIZE: 'a', IDLE: 'a' }), setting('other', { APP: 'a' })),
      'apps/page.yaml': page('page', '${SIZE}'),
      'other/page.yaml': page('other', 'a'),
    }
    const variables = { SIZE: 'a', IDLE: 'a', APP: 'a', COLOUR: 'a', INNER: 'a' }
    const head = {
      ...declare(SHOP, setting('apps', variables), setting('other', { APP: 'a' })),
      'apps/page.yaml': `# \${SIZE}\n${page('page', '${COLOR:=${INNER}}')}`,
    }
    const plan = await planOf(before, head)
    expectFindings(plan, CODE, /COLOUR is not read.*Did you mean COLOR\?/, /SIZE is no longer read/)
    expect(linesOf(plan, CODE, head)).toEqual(['COLOUR: a', 'SIZE: a'])
  })
})

suite('invalid-label', ['kustomize'], () => {
  it('finds a variable that leaves no string, and not one in the advised quotes', async () => {
    const labelled = (name, value) =>
      yaml(configMap(`shop/${name}`, {}, { metadata: { labels: { tier: 'cold', port: value } } }))
    const before = {
      ...fleet({ postBuild: { substitute: { PORT: '80', quote: '"' } } }, SHOP),
      'apps/old.yaml': labelled('old', true),
    }
    const plan = await planOf(before, {
      'apps/bare.yaml': labelled('bare', '${PORT}'),
      'apps/quoted.yaml': labelled('quoted', '${quote}${PORT}${quote}'),
    })
    expectFindings(plan, 'invalid-label', /shop\/bare: The value of port .*drops all labels/)
    expect(plan.warnings[0].source).toEqual({ file: 'apps/bare.yaml', line: 8 })
  })
})

suite('broken-embedded-text', ['kustomize'], () => {
  const CODE = 'broken-embedded-text'

  it('finds texts that stop parsing or never did, and not those that something completes', async () => {
    const generating = yaml({
      resources: ['texts.yaml'],
      configMapGenerator: [{ name: 'made', namespace: 'shop', files: ['settings'] }],
    })
    const before = {
      ...fleet({}, SHOP),
      'apps/kustomization.yaml': generating,
      'apps/settings': 'server:\n  port: 80\n',
      'apps/texts.yaml': yaml(configMap('shop/a', { 'old.json': '{', note: 'Note: a\nSee: b\n' })),
    }
    const head = {
      'apps/settings': 'server:\n  port: 80\n host: a\n',
      'apps/texts.yaml': yaml(
        configMap('shop/a', {
          'old.json': '{{',
          note: 'Note: a: b\n',
          'new.yaml': 'a: [1\nb: 2\n',
          'templated.json': '{ "a": {{ .A }} }',
          'commented.json': '{\n// why\n"a": 1 }',
          'tagged.yaml': 'a: !secret b\nc: !include d\n',
        }),
        secret('shop/b', { 'login.json': '{ "password": "hunter2-hunter2" "a": 1 }' }),
        externalSecret('shop/c', { target: { template: { data: { URL: '{{ .db-host }}' } } } }),
      ),
    }
    const plan = await planOf(before, head)
    expectFindings(
      plan,
      CODE,
      /ConfigMap\/shop\/a: .*new.yaml does not parse as YAML/,
      /ConfigMap\/shop\/made-\w+: .*settings no longer parses as YAML \(at its line 3\)/,
      /ExternalSecret\/shop\/c: .*URL .*hyphen/,
      /Secret\/shop\/b: .*login.json does not parse as JSON/,
    )
    expect(linesOf(plan, CODE, head)).toContain('host: a')
    expect(JSON.stringify(plan)).not.toContain('hunter2')
  })
})

suite('health checks and values', ['kustomize', 'helm'], () => {
  const CODE = 'unknown-reference'
  const checking = (spec, ...names) => ({
    ...spec,
    healthChecks: names.map((name) => ({ kind: 'Deployment', name, namespace: 'shop' })),
  })
  const till = {
    ...chart('till', { 'a.yaml': deployment('till-server') }),
    'other/till.yaml': yaml(release('shop/till', 'till')),
  }

  it("finds a check of nothing, and not a chart's object or a list that wait replaces", async () => {
    const before = {
      ...fleet(checking({}, 'web'), SHOP, kustomization('other')),
      ...till,
      'apps/web.yaml': yaml(deployment('shop/web')),
    }
    const plan = await planOf(before, {
      ...declare(
        kustomization('apps', checking({}, 'web', 'till', 'till-server')),
        SHOP,
        kustomization('other', checking({ wait: true }, 'ignored')),
      ),
      'apps/web.yaml': yaml(deployment('shop/site')),
    })
    expectFindings(
      plan,
      CODE,
      /apps: Kustomization\/flux-system\/apps still needs Deployment\/shop\/web.*never become ready/,
      /apps: healthChecks names Deployment\/shop\/till,.*Did you mean till-server\?/,
    )
  })

  it('finds values whose name kustomize hashes, and not values that Git does not know', async () => {
    const valuesFrom = ['values', 'by-hand'].map((name) => ({ kind: 'ConfigMap', name }))
    const plan = await planOf(
      { ...fleet({ path: './other' }, SHOP), ...till },
      {
        'other/till.yaml': yaml(release('shop/till', 'till', { valuesFrom })),
        'other/kustomization.yaml': yaml({
          resources: ['till.yaml'],
          configMapGenerator: [{ name: 'values', namespace: 'shop', literals: ['values.yaml={}'] }],
        }),
      },
    )
    expectFindings(plan, CODE, /valuesFrom names ConfigMap\/shop\/values,.*disableNameSuffixHash/)
  })
})

suite('image automation', ['kustomize'], () => {
  const UNDONE = 'overwritten-by-automation'
  const image = (kind, name, spec) =>
    object('image.toolkit.fluxcd.io/v1', kind, `flux-system/${name}`, { spec })
  const imagePolicy = (name, spec, repository = 'app') =>
    image('ImagePolicy', name, { imageRepositoryRef: { name: repository }, ...spec })
  const within = (range) => ({ policy: { semver: { range } } })
  const BY_BUILD = {
    filterTags: { pattern: '^main-[a-f]+-(?P<build>\\d+)$', extract: '$build' },
    policy: { numerical: { order: 'asc' } },
  }
  const automation = (policies, spec = {}) => ({
    'images/all.yaml': yaml(
      image('ImageRepository', 'app', {}),
      image('ImageUpdateAutomation', 'all', { update: { path: './apps' }, ...spec }),
      ...Object.entries(policies).map(([name, each]) => imagePolicy(name, each)),
    ),
  })
  const marked = (tags) => ({
    'apps/tags.yaml': `${yaml(object('v1', 'ConfigMap', 'shop/tags'))}data:\n${Object.entries(tags)
      .map(([name, tag]) => `  ${name}: app:${tag} # {"$imagepolicy": "flux-system:${name}"}\n`)
      .join('')}`,
  })
  const V1 = within('^1.0.0')
  const policies = { back: V1, forth: V1, beyond: V1, pinned: V1, build: BY_BUILD }
  const tags = {
    back: '1.2.0',
    forth: '1.2.0',
    beyond: '1.2.0',
    pinned: '1.2.0',
    build: 'main-a-10',
  }
  const before = {
    ...fleet({}, SHOP, kustomization('images')),
    ...automation(policies),
    ...marked(tags),
  }
  const edited = marked({
    back: '1.1.0',
    forth: '1.3.0',
    beyond: '2.0.0',
    pinned: '1.1.0',
    build: 'main-f-9',
  })

  it('finds the edits that the policy will undo', async () => {
    const head = { ...edited, ...automation({ ...policies, pinned: within('1.1.0') }) }
    const plan = await planOf(before, head)
    expectFindings(plan, UNDONE, /tag 1.1.0 .*back/, /tag 2.0.0/, /tag main-f-9/)
    expect(linesOf(plan, UNDONE, head)[0]).toMatch(/^back: /)
  })

  it('is silent while the automation is suspended', async () => {
    expectFindings(
      await planOf({ ...before, ...automation(policies, { suspend: true }) }, edited),
      UNDONE,
    )
  })

  it('finds a marker and a policy that name nothing, and a policy that is removed', async () => {
    const { beyond: _, ...kept } = policies
    const plan = await planOf(before, {
      ...automation(kept),
      'apps/more.yaml': marked({ pinend: '1.0.0' })['apps/tags.yaml'].replace('tags', 'more'),
      'images/more.yaml': yaml(imagePolicy('more', V1, 'app-image')),
    })
    expectFindings(
      plan,
      'unknown-reference',
      /ImagePolicy\/flux-system\/more: imageRepositoryRef .*Did you mean app\?/,
      /marker names ImagePolicy\/flux-system\/beyond/,
      /marker names ImagePolicy\/flux-system\/pinend.*Did you mean flux-system:pinned\?/,
    )
  })
})
