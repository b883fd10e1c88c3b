import { cpSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { beforeAll, expect, it } from 'vitest'
import { parseAllDocuments } from 'yaml'
import { changeTo, expectNoTrace, expectPlan, fieldsOf } from '../support/assertions.ts'
import { chart, page, RELEASE, release, template } from '../support/charts.ts'
import {
  configMap,
  definition,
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
import { freeHost, newDirectory, output, writeTree } from '../support/programs.ts'
import { planOf, pullRequest } from '../support/repository.ts'
import { serveFiles, startRegistry } from '../support/servers.ts'
import { suite } from '../support/suite.ts'

const TEXT = page('text: {{ .Values.text | quote }}')

suite('charts in the repository', ['kustomize', 'helm'], () => {
  it('merges values in order, from sources that another Kustomization builds', async () => {
    const valuesFrom = [
      { kind: 'ConfigMap', name: 'values' },
      { kind: 'ConfigMap', name: 'values', valuesKey: 'port', targetPath: 'list[0].port' },
      { kind: 'ConfigMap', name: 'values', valuesKey: 'absent', optional: true },
    ]
    const settings = (word) => ({
      'settings/a.yaml': yaml(
        configMap('shop/values', {
          'values.yaml': `map: {from: ${word}, inline: loses}`,
          port: '80',
        }),
      ),
    })
    const files = {
      ...chart(page('all: {{ toJson .Values | quote }}')),
      'chart/values.yaml': 'dropped: true',
      'other.yaml': 'map: {file: kept}',
    }
    const plan = await planOf(
      {
        ...fleet({}, kustomization('settings')),
        ...files,
        ...release(
          { valuesFrom, values: { map: { inline: 'wins' } } },
          { valuesFiles: ['other.yaml'] },
        ),
        ...settings('old'),
      },
      settings('new'),
    )
    expectPlan(plan, 'drifted ConfigMap/shop/values', 'drifted ConfigMap/shop/page')
    expect(JSON.parse(fieldsOf(plan, 'ConfigMap/shop/page')['data.all'][1])).toEqual({
      list: [{ port: 80 }],
      map: { file: 'kept', from: 'new', inline: 'wins' },
    })
  })

  it('names the release, post-renders, and marks hooks', async () => {
    const templates =
      page('kube: {{ .Capabilities.KubeVersion.Minor | quote }}', '{{ .Release.Name }}') +
      page('a: b', 'hook', '  annotations: {helm.sh/hook: pre-install}\n') +
      page('a: b', 'test', '  annotations: {helm.sh/hook: test}\n')
    const postRenderers = [
      {
        kustomize: {
          patches: [
            {
              target: { name: 'web-app' },
              patch: yaml([{ op: 'add', path: '/data/patched', value: 'yes' }]),
            },
          ],
        },
      },
    ]
    const plan = await planOf(
      { ...fleet(), ...chart(templates), 'apps/a.yaml': yaml(namespace('shop'), namespace('web')) },
      release({ targetNamespace: 'web', postRenderers, commonMetadata: { labels: { team: 'a' } } }),
      '--kubernetes-version',
      '1.31',
    )
    expectPlan(
      plan,
      'created HelmRelease/shop/app',
      'created ConfigMap/web/web-app',
      'created ConfigMap/web/hook',
    )
    expect(changeTo(plan, 'ConfigMap/web/web-app')).toMatchObject({
      release: 'shop/app',
      manifest: { metadata: { labels: { team: 'a' } }, data: { kube: '31', patched: 'yes' } },
    })
    expect(changeTo(plan, 'ConfigMap/web/hook').hook).toBe('pre-install')
  })

  it('uninstalls with the HelmRelease, sparing what Helm keeps', async () => {
    const base = {
      ...fleet(),
      ...chart(TEXT + page('a: b', 'kept', '  annotations: {helm.sh/resource-policy: keep}\n')),
      'chart/crds/a.yaml': yaml(definition('Berth', 'acme.example', {})),
      ...release(),
      'apps/a.yaml': '# none',
    }
    expectPlan(
      await planOf(base, { 'apps/app.yaml': null }),
      'deleted HelmRelease/shop/app',
      'deleted ConfigMap/shop/page',
      'untouched ConfigMap/shop/kept: helm-keep',
      'untouched CustomResourceDefinition/berths.acme.example: helm-crd-policy',
    )
    const renamed = await planOf(base, release({ releaseName: 'other' }))
    expectPlan(renamed, RELEASE, 'drifted ConfigMap/shop/page', 'warnings: helm-uninstall')
    expect(changeTo(renamed, 'ConfigMap/shop/page').risks).toEqual(['recreate'])
  })

  it('deploys an edited chart only with a new version or the Revision strategy, even under a suspended Kustomization', async () => {
    const edited = (version) => chart(page('text: edited'), version)
    expectPlan(
      await planOf({ ...fleet(), ...chart(TEXT), ...release() }, edited('1.0.0')),
      'warnings: chart-not-deployed',
    )
    expectPlan(
      await planOf({ ...fleet({ suspend: true }), ...chart(TEXT), ...release() }, edited('1.0.1')),
      'drifted ConfigMap/shop/page',
    )
    expectPlan(
      await planOf(
        { ...fleet(), ...chart(TEXT), ...release({}, { reconcileStrategy: 'Revision' }) },
        edited('1.0.0'),
      ),
      'drifted ConfigMap/shop/page',
    )
  })

  it('follows a dependency on another directory, and its version', async () => {
    const library = (version, text) => ({
      'lib/Chart.yaml': `apiVersion: v2\nname: lib\nversion: ${version}\n`,
      'lib/templates/a.yaml': page(`text: ${text}`, 'lib'),
    })
    const base = {
      ...fleet(),
      ...chart(
        TEXT,
        '1.0.0',
        'dependencies: [{name: lib, version: 1.x, repository: "file://../lib"}]',
      ),
      ...library('1.0.0', 'old'),
      ...release({}, { reconcileStrategy: 'Revision' }),
    }
    expectPlan(await planOf(base, library('1.1.0', 'new')), 'drifted ConfigMap/shop/lib')
    expectPlan(await planOf(base, library('2.0.0', 'new')), 'errors: version-not-found')
  })

  it('removes and counts noise, but keeps an edit beside a random value', async () => {
    const noisy = page(
      'at: {{ now | unixEpoch | quote }}\n  day: {{ now | date "2006-01-02 15:04" | quote }}\n  ca: {{ (genCA "a" 1).Cert | quote }}',
      'noisy',
      '  labels: {helm.sh/chart: "app-{{ .Chart.Version }}"}\n',
    )
    const web = yaml(deployment('web')).replace(
      '    metadata:\n',
      '    metadata:\n      annotations: {checksum/config: {{ .Values.text | sha256sum }} }\n',
    )
    const templates = `${noisy}${page('text: "{{ .Values.text }} {{ randAlphaNum 20 }}"')}${page('a: b', 'job-{{ randAlpha 12 | lower }}')}---\n${web}`
    const repository = await pullRequest(
      { ...fleet(), ...chart(templates), ...release({ values: { text: 'old' } }) },
      { ...chart(templates, '1.1.0'), ...release({ values: { text: 'new' } }) },
    )
    const plan = await repository.plan()
    const rewritten = ['job-<generated>', 'noisy', 'page'].map((name) => `ConfigMap/shop/${name}`)
    expectPlan(
      plan,
      RELEASE,
      'drifted ConfigMap/shop/page',
      'drifted Deployment/shop/web',
      ...rewritten.map(() => 'warnings: random-values'),
    )
    expect(plan.warnings.map(({ id }) => id)).toEqual(rewritten)
    expect([fieldsOf(plan, 'ConfigMap/shop/page'), plan.stats.noiseFields]).toEqual([
      { 'data.text': ['old <generated>', 'new <generated>'] },
      6,
    ])
    expect((await repository.cli('diff')).stdout).toContain('checksum changed: pods restart')
  })

  it('tells that a hidden chart-version label restarts pods', async () => {
    const web = yaml(deployment('web', {}, { replicas: 'COUNT' }))
      .replace('COUNT', '{{ .Values.count }}')
      .replace(
        '      labels:\n',
        '      labels:\n        helm.sh/chart: app-{{ .Chart.Version }}\n',
      )
    const base = { ...fleet(), ...chart(web), ...release({ values: { count: 1 } }) }
    const bump = (values) => planOf(base, { ...chart(web, '1.1.0'), ...release({ values }) })
    const [quiet, scaled] = [await bump({ count: 1, unused: true }), await bump({ count: 2 })]
    expectPlan(quiet, RELEASE, 'warnings: unused-value')
    expect(quiet.changes[0].risks).toEqual(['restart'])
    expect(changeTo(scaled, 'Deployment/shop/web')).toMatchObject({
      risks: ['restart'],
      fields: [{ path: 'spec.replicas' }],
    })
  })

  it('shows neither a value from a Secret, nor what a chart computes from it, nor a rendered Secret', async () => {
    const values = ['first-Token-123', 'second-Token-456', 'inline-Password-789']
    const templates =
      page(
        'raw: {{ .Values.token }}\n  derived: {{ printf "u:%s" .Values.token | upper | b64enc }}\n  open: same',
      ) + template('Secret', 'made', 'stringData: {a: {{ .Values.inline | quote }} }')
    const token = (value) => ({
      'apps/values.yaml': yaml(secret('shop/values', { 'values.yaml': `token: ${value}` })),
    })
    const valuesFrom = [{ kind: 'Secret', name: 'values' }]
    const plan = await planOf(
      { ...fleet(), ...chart(templates), ...release({ valuesFrom }), ...token(values[0]) },
      { ...token(values[1]), ...release({ valuesFrom, values: { inline: values[2] } }) },
    )
    expect(fieldsOf(plan, 'ConfigMap/shop/page')).toEqual({
      'data.derived': ['***', '***'],
      'data.raw': ['***', '***'],
    })
    expect(changeTo(plan, 'Secret/shop/made').fields).toMatchObject([
      { path: 'data.a', masked: true },
    ])
    expectNoTrace(JSON.stringify(plan), values)
  })

  it('says so when a changed secret value may switch objects on or off', async () => {
    const mode = (value) => ({
      'apps/values.yaml': yaml(secret('shop/values', { 'values.yaml': `mode: ${value}` })),
    })
    const base = {
      ...fleet(),
      ...chart(`{{ if eq .Values.mode "ha" }}${TEXT}{{ end }}`),
      ...release({ valuesFrom: [{ kind: 'Secret', name: 'values' }] }),
      ...mode('ha'),
    }
    expectPlan(
      await planOf(base, mode('single')),
      'drifted Secret/shop/values',
      'unchecked: unknown-value',
    )
  })

  it.each([
    ['a template error', { values: { text: 'fail' } }, 'errors: helm-failed'],
    ['an error only on upgrade', { values: { text: 'upgrade' } }, 'errors: helm-failed'],
    ['a schema failure', { values: { text: 7 } }, 'errors: helm-failed'],
    [
      'a failure that a stand-in may cause',
      { valuesFrom: [{ kind: 'Secret', name: 'elsewhere', valuesKey: 'a', targetPath: 'port' }] },
      'unchecked: unknown-value',
    ],
    [
      'an undeclared source',
      {
        chart: { spec: { chart: 'app', sourceRef: { kind: 'HelmRepository', name: 'elsewhere' } } },
      },
      'unchecked: source-unknown',
      'warnings: unknown-reference',
    ],
  ])("reports %s at the HelmRelease's line, and still prunes", async (_, spec, ...problems) => {
    const failing =
      '{{ if or (eq (toString .Values.text) "fail") (and .Release.IsUpgrade (eq (toString .Values.text) "upgrade")) }}{{ fail "no" }}{{ end }}'
    const schema = {
      'chart/values.schema.json': JSON.stringify({
        properties: {
          text: { type: 'string' },
          port: { type: 'integer' },
          far: { $ref: 'file:///nonexistent' },
        },
      }),
    }
    const plan = await planOf(
      {
        ...fleet(),
        ...chart(failing + TEXT),
        ...schema,
        ...release(),
        'apps/old.yaml': yaml(configMap('shop/old')),
      },
      { ...release(spec), 'apps/old.yaml': null },
    )
    expectPlan(plan, RELEASE, 'deleted ConfigMap/shop/old', ...problems)
    expect([...plan.errors, ...plan.unchecked]).toMatchObject([
      { id: 'HelmRelease/shop/app', source: { file: 'apps/app.yaml', line: 1 } },
    ])
  })

  it('deletes what lies in a Namespace that a chart drops', async () => {
    const base = {
      ...fleet({}, kustomization('other')),
      ...chart(`{{ if .Values.on }}${template('Namespace', 'extra')}{{ end }}`),
      ...release({ values: { on: true } }),
      'other/a.yaml': yaml(configMap('extra/a')),
    }
    expectPlan(
      await planOf(base, release()),
      RELEASE,
      'deleted Namespace/extra',
      'deleted ConfigMap/extra/a',
      'warnings: contents-deleted',
    )
  })

  it('renders nothing with --no-helm', async () => {
    expectPlan(
      await planOf(
        { ...fleet(), ...chart(TEXT), ...release() },
        release({ values: { text: 'new' } }),
        '--no-helm',
      ),
      RELEASE,
    )
  })
})

suite('charts from servers', ['kustomize', 'helm', 'crane'], () => {
  const packages = newDirectory()
  const hosts = {}
  beforeAll(async () => {
    hosts.oci = await startRegistry()
    const helm4 = (await output('helm', ['version', '--short'])).startsWith('v4')
    for (const version of ['1.0.0', '1.1.0', '2.0.0']) {
      const directory = writeTree(
        newDirectory(),
        chart(
          `${page(`of: "${version}"\n  text: {{ .Values.text | quote }}`)}---\n${yaml(deployment('{{.Release.Namespace}}/web')).replace(/"({{.*}})"/, '$1')}`,
          version,
        ),
      )
      await output('helm', ['package', 'chart', '--destination', packages], { cwd: directory })
      await output('helm', [
        'push',
        join(packages, `app-${version}.tgz`),
        `oci://${hosts.oci}/charts`,
        ...(helm4 ? ['--plain-http'] : []),
      ])
    }
    await output('helm', ['repo', 'index', packages])
    hosts.http = await serveFiles(packages)
  })

  const fromRepository = (url, version, spec) => ({
    'apps/app.yaml': yaml(
      source('HelmRepository', 'charts', { url, ...spec }),
      helmRelease('shop/app', {
        values: { text: 'hello' },
        chart: {
          spec: {
            chart: 'app',
            version,
            sourceRef: { kind: 'HelmRepository', name: 'charts', namespace: 'flux-system' },
          },
        },
      }),
    ),
  })
  const byChartRef = (kind, spec) => ({
    'apps/app.yaml': yaml(
      source(kind, 'app', spec),
      helmRelease('shop/app', {
        values: { text: 'hello' },
        chartRef: { kind, name: 'app', namespace: 'flux-system' },
      }),
    ),
  })
  const WAYS = [
    ['an HTTP repository', (version) => fromRepository(hosts.http.url, version)],
    [
      'an OCI repository',
      (version) =>
        fromRepository(`oci://${hosts.oci}/charts`, version, { type: 'oci', insecure: true }),
    ],
    [
      'an OCIRepository',
      (semver) =>
        byChartRef('OCIRepository', { url: `oci://${hosts.oci}/charts/app`, ref: { semver } }),
    ],
    [
      'a HelmChart',
      (version) => ({
        ...byChartRef('HelmChart', {
          chart: 'app',
          version,
          sourceRef: { kind: 'HelmRepository', name: 'charts' },
        }),
        'apps/source.yaml': yaml(source('HelmRepository', 'charts', { url: hosts.http.url })),
      }),
    ],
  ]

  it.each(WAYS)(
    'plans a bump, and fails on a version that does not exist, in %s',
    async (_, at) => {
      const base = { ...fleet(), ...at('1.0.0') }
      expect(fieldsOf(await planOf(base, at('>=1.0.0, <2.0.0')), 'ConfigMap/shop/page')).toEqual({
        'data.of': ['1.0.0', '1.1.0'],
      })
      expect((await planOf(base, at('9.0.0'))).errors).toMatchObject([
        { code: 'version-not-found', id: 'HelmRelease/shop/app' },
      ])
    },
  )

  it("adds an OCI chart's digest to its version, unless helm-controller is told not to", async () => {
    const labelled = chart(page('of: "{{ .Chart.Version }}"'), '3.0.0')
    const cwd = writeTree(newDirectory(), labelled)
    await output('helm', ['package', 'chart'], { cwd })
    const flags = (await output('helm', ['version', '--short'])).startsWith('v4')
      ? ['--plain-http']
      : []
    await output('helm', ['push', 'app-3.0.0.tgz', `oci://${hosts.oci}/tracked`, ...flags], { cwd })
    const head = byChartRef('OCIRepository', {
      url: `oci://${hosts.oci}/tracked/app`,
      ref: { tag: '3.0.0' },
    })
    const versionUnder = async (...args) => {
      const controllers = ['kustomize', 'helm'].map((name) =>
        deployment(`flux-system/${name}-controller`, { name: 'manager', args }),
      )
      const flux = { 'clusters/prod/flux-system/flux.yaml': yaml(...controllers) }
      return changeTo(await planOf({ ...fleet(), ...flux }, head), 'ConfigMap/shop/page').manifest
        .data.of
    }
    expect(await versionUnder()).toMatch(/^3\.0\.0\+[0-9a-f]{12}$/)
    expect(await versionUnder('--feature-gates=DisableChartDigestTracking=true')).toBe('3.0.0')
  })

  it('takes a short tag for a range in a HelmRepository, and refuses it in an OCIRepository', async () => {
    await output('crane', ['tag', '--insecure', `${hosts.oci}/charts/app:1.0.0`, '1'])
    const [, inRepository] = WAYS[1]
    const plan = await planOf({ ...fleet(), ...inRepository('2.0.0') }, inRepository('1'))
    expect(fieldsOf(plan, 'ConfigMap/shop/page')).toEqual({ 'data.of': ['2.0.0', '1.1.0'] })

    await output('crane', ['tag', '--insecure', `${hosts.oci}/charts/app:1.1.0`, '1'])
    const tagged = (tag) =>
      byChartRef('OCIRepository', { url: `oci://${hosts.oci}/charts/app`, ref: { tag } })
    const { errors } = await planOf({ ...fleet(), ...tagged('1.0.0') }, tagged('1'))
    expect(errors).toMatchObject([
      { code: 'helm-failed', message: expect.stringContaining('The tag 1 holds app 1.1.0') },
    ])
  })

  it.each(WAYS.slice(0, 2))('gives the objects of helm template for %s', async (_, at) => {
    const plan = await planOf({ ...fleet(), 'apps/a.yaml': '# none' }, at('2.0.0'))
    const theirs = await output('helm', [
      'template',
      'app',
      join(packages, 'app-2.0.0.tgz'),
      '--namespace=shop',
      '--set=text=hello',
    ])
    const placed = parseAllDocuments(theirs)
      .map((document) => document.toJS())
      .map(({ apiVersion, kind, metadata, ...rest }) =>
        object(apiVersion, kind, `shop/${metadata.name}`, rest),
      )
    expect(plan.changes.filter((change) => change.release).map(({ manifest }) => manifest)).toEqual(
      placed,
    )
  })

  it('keeps charts by their digest, and fetches none for a release that does not change', async () => {
    const server = await serveFiles(packages)
    const repository = await pullRequest(
      { ...fleet(), ...fromRepository(server.url, '1.0.0') },
      { 'apps/a.yaml': yaml(configMap('shop/a')) },
    )
    repository.env = { FLUX_PLAN_CACHE: newDirectory() }
    await repository.plan()
    expect(server.requests).toEqual([])
    await repository.commit(fromRepository(server.url, '1.1.0'))
    expect(await repository.plan()).toEqual(await repository.plan())
    expect(server.requests.map(({ url }) => url).sort()).toEqual([
      '/app-1.0.0.tgz',
      '/app-1.1.0.tgz',
      '/index.yaml',
      '/index.yaml',
    ])
  })

  it('takes a chart whose digest in the index is stale, as Flux does', async () => {
    const stale = newDirectory()
    cpSync(packages, stale, { recursive: true })
    const index = readFileSync(join(stale, 'index.yaml'), 'utf8')
    writeTree(stale, { 'index.yaml': index.replace(/digest: \w+/g, `digest: ${'a'.repeat(64)}`) })
    const { url } = await serveFiles(stale)
    const plan = await planOf(
      { ...fleet(), ...fromRepository(url, '1.0.0') },
      fromRepository(url, '1.1.0'),
    )
    expectPlan(plan, RELEASE, 'drifted ConfigMap/shop/page')
  })

  it("is unchecked without a login or a server, and uses the user's own login", async () => {
    const server = await serveFiles(
      packages,
      ({ headers }) => headers.authorization === `Basic ${btoa('user:pass')}`,
    )
    const repository = await pullRequest(
      { ...fleet(), ...fromRepository(server.url, '1.0.0') },
      fromRepository(server.url, '1.1.0'),
    )
    expectPlan(await repository.plan(), RELEASE, 'unchecked: fetch-failed')
    expectPlan(await repository.plan('--offline'), RELEASE, 'unchecked: offline')
    repository.env = {
      HELM_CONFIG_HOME: writeTree(newDirectory(), {
        'repositories.yaml': yaml({
          repositories: [{ url: server.url, username: 'user', password: 'pass' }],
        }),
      }),
    }
    expectPlan(await repository.plan(), RELEASE, 'drifted ConfigMap/shop/page')
    const down = `http://${await freeHost()}`
    expectPlan(
      await planOf({ ...fleet(), ...fromRepository(down, '1.0.0') }, fromRepository(down, '1.1.0')),
      RELEASE,
      'unchecked: fetch-failed',
    )
  })
})
