import { execFileSync } from 'node:child_process'
import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { beforeAll, expect, it } from 'vitest'
import { ApiServer, SERVER_TOOLS } from '../support/api-server.ts'
import { expectNoTrace, expectPlan } from '../support/assertions.ts'
import { FakeGitHub } from '../support/fake-github.ts'
import {
  bootstrap,
  configMap,
  DECRYPTS,
  definition,
  deployment,
  fleet,
  helmRelease,
  kustomization,
  namespace,
  object,
  secret,
  variablesFrom,
  yaml,
} from '../support/manifests.ts'
import {
  eventually,
  launch,
  newDirectory,
  pathWith,
  ROOT,
  serve,
  writeTree,
} from '../support/programs.ts'
import { CLI, planOf, pullRequest } from '../support/repository.ts'
import { startAction } from '../support/runner.ts'
import { encryptData, SOPS_TOOLS } from '../support/sops.ts'
import { suite } from '../support/suite.ts'

const apps = (...objects) => ({ 'apps/all.yaml': yaml(configMap('shop/steady'), ...objects) })
const BASE = {
  ...fleet({}, namespace('shop')),
  ...apps(deployment('shop/web'), configMap('shop/old')),
}
const HEAD = apps(deployment('shop/web', { image: 'app:2' }))
const EVERYDAY = ['drifted Deployment/shop/web', 'deleted ConfigMap/shop/old']
const berth = (name, spec) => object('acme.example/v1', 'Berth', `shop/${name}`, { spec })
const BERTH = definition('Berth', 'acme.example', { length: { type: 'integer' } })
const sandbox = (base, head, ...args) => planOf(base, head, '--target', 'sandbox', ...args)
const processesUsing = (directory) =>
  execFileSync('ps', ['-eww', '-o', 'command'], { encoding: 'utf8' })
    .split('\n')
    .filter((line) => line.includes(directory))
const serversUsing = (directory) =>
  processesUsing(directory).filter((line) => /\/(etcd|kube-apiserver) /.test(line))

suite('the sandbox', ['kustomize', 'etcd', 'kube-apiserver', 'helm', ...SOPS_TOOLS], () => {
  it('gives each cluster a clean state, and leaves nothing behind', async () => {
    const staging = {
      ...bootstrap('clusters/staging'),
      'clusters/staging/apps.yaml': yaml(
        namespace('shop'),
        kustomization('apps', { path: './staging' }),
      ),
      'staging/a.yaml': yaml(configMap('shop/a')),
    }
    const repository = await pullRequest(
      { ...BASE, ...staging },
      { ...HEAD, 'staging/web.yaml': yaml(deployment('shop/web')) },
    )
    repository.env = { TMPDIR: newDirectory() }
    expectPlan(
      await repository.plan('--target', 'sandbox'),
      ...EVERYDAY,
      'created Deployment/shop/web',
    )
    expect([readdirSync(repository.env.TMPDIR), processesUsing(repository.env.TMPDIR)]).toEqual([
      [],
      [],
    ])
  })

  it('validates by definitions from Git, --crds and Flux, and says what it cannot', async () => {
    const crds = writeTree(newDirectory(), {
      'dock.yaml': yaml(definition('Dock', 'other.example', { known: { type: 'string' } })),
    })
    const dock = object('other.example/v1', 'Dock', 'shop/dock', { spec: { unknown: 1 } })
    const head = apps(
      berth('good', { length: 1 }),
      berth('bad', { length: 'long' }),
      dock,
      helmRelease('shop/bad', { interval: 'soon' }),
      object('third.example/v1', 'Buoy', 'shop/b'),
      configMap('undeclared/a'),
    )
    const plan = await sandbox(
      {
        ...fleet({}, namespace('shop'), kustomization('crds')),
        'crds/a.yaml': yaml(BERTH),
        ...apps(),
      },
      head,
      '--crds',
      crds,
      '--no-helm',
    )
    expectPlan(
      plan,
      'created Berth/shop/good',
      'created Buoy/shop/b',
      'created ConfigMap/undeclared/a',
      ...Array(3).fill('errors: dry-run-rejected'),
      'unchecked: unknown-kind',
      'warnings: undeclared-namespace',
    )
  })

  it('is never led to a false rejection by a stand-in', async () => {
    const pull = async (text) =>
      (
        await encryptData(
          yaml(
            secret(
              'shop/pull',
              { '.dockerconfigjson': text },
              { type: 'kubernetes.io/dockerconfigjson' },
            ),
          ),
        )
      ).text
    const web = (image) =>
      deployment(
        'shop/web',
        {
          image,
          imagePullPolicy: '${POLICY}',
          resources: { limits: { memory: '${SIZE}Gi' } },
          ports: [{ containerPort: '${PORT}' }],
        },
        { replicas: '${COUNT}', paused: '${PAUSED}' },
      )
    const claim = (storage) =>
      object('v1', 'PersistentVolumeClaim', 'shop/data', {
        spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage } } },
      })
    const service = object('v1', 'Service', 'shop/lb', {
      spec: { externalIPs: ['${IP}'], ports: [{ port: 80 }] },
    })
    const base = {
      ...fleet({ ...DECRYPTS, ...variablesFrom('Secret', 'elsewhere') }, namespace('shop')),
      ...apps(web('app:1'), claim('1Gi')),
      'apps/pull.yaml': await pull('{"auths":{}}'),
    }
    const plan = await sandbox(base, {
      ...apps(web('app:2'), claim('2Gi'), service),
      'apps/pull.yaml': await pull('{"auths":{"a":{}}}'),
    })
    expectPlan(
      plan,
      'drifted Deployment/shop/web',
      'drifted Secret/shop/pull',
      'drifted PersistentVolumeClaim/shop/data',
      'created Service/shop/lb',
      'warnings: suspect-variable',
    )
    expect(plan.changes.map(({ fields }) => fields.length)).toEqual([1, 1, 1, 0])
  })

  it('refuses a number in stringData without repeating it', async () => {
    const plan = await sandbox(BASE, {
      'apps/pin.yaml': yaml(secret('shop/pin', { pin: 739184620 })),
    })
    expectPlan(plan, 'errors: invalid-manifest')
    expectNoTrace(JSON.stringify(plan), ['739184620'])
  })

  it("validates what a chart renders, and knows a chart's definitions", async () => {
    const release = (replicas) =>
      helmRelease('shop/app', {
        chart: {
          spec: {
            chart: 'chart',
            sourceRef: { kind: 'GitRepository', name: 'flux-system', namespace: 'flux-system' },
          },
        },
        values: { replicas },
      })
    const chart = {
      'chart/Chart.yaml': 'apiVersion: v2\nname: app\nversion: 1.0.0\n',
      'chart/crds/berth.yaml': yaml(BERTH),
      'chart/templates/web.yaml': yaml(deployment('web', {}, { replicas: 0 })).replace(
        ': 0',
        ': {{ .Values.replicas }}',
      ),
    }
    const base = { ...fleet({}, namespace('shop')), ...chart, ...apps(release(1)) }
    expect((await sandbox(base, apps(release(-1)))).errors).toMatchObject([
      { id: 'Deployment/shop/web', release: 'shop/app', code: 'dry-run-rejected' },
    ])
    expectPlan(
      await sandbox(base, apps(release(1), berth('bad', { length: 'long' }))),
      'errors: dry-run-rejected',
    )
  })

  it('leaves no process or file after SIGTERM', async () => {
    const [repository, TMPDIR] = [await pullRequest(BASE, HEAD), newDirectory()]
    const { child, done } = launch(process.execPath, [CLI, 'diff', '--target', 'sandbox'], {
      cwd: repository.directory,
      env: { TMPDIR },
    })
    await eventually(() => expect(serversUsing(TMPDIR)).toHaveLength(2))
    child.kill('SIGTERM')
    expect((await done).status).toBe(143)
    await eventually(() => expect([readdirSync(TMPDIR), processesUsing(TMPDIR)]).toEqual([[], []]))
  })

  it("has the action's post step remove a build's files after the job is killed in mid-build", async () => {
    const [github, TMPDIR] = [
      await new FakeGitHub().start(await pullRequest(BASE, HEAD)),
      newDirectory(),
    ]
    const PATH = writeTree(pathWith('git'), {
      kustomize: '#!/bin/sh\nwhile [ -d "$HOME" ]; do :; done\n',
    })
    const { child, result, post } = await startAction(github, { env: { TMPDIR, PATH } })
    await eventually(() => expect(processesUsing(TMPDIR).length).toBeGreaterThan(0))
    child.kill('SIGKILL')
    await result
    await post()
    await eventually(() => expect([readdirSync(TMPDIR), processesUsing(TMPDIR)]).toEqual([[], []]))
  })

  it("is removed by the action's post step after the job is killed", async () => {
    const [github, TMPDIR] = [
      await new FakeGitHub().start(await pullRequest(BASE, HEAD)),
      newDirectory(),
    ]
    const { child, result, post } = await startAction(github, {
      inputs: { target: 'sandbox' },
      env: { TMPDIR },
    })
    await eventually(() => expect(serversUsing(TMPDIR)).toHaveLength(2))
    child.kill('SIGKILL')
    await result
    await post()
    await eventually(() => expect([readdirSync(TMPDIR), processesUsing(TMPDIR)]).toEqual([[], []]))
  })
})

suite('kind, with a stand-in for its command', SERVER_TOOLS, () => {
  const server = new ApiServer()
  beforeAll(() => server.start({ withFlux: false }))

  function standIn(files = { server: readFileSync(server.admin) }) {
    const home = writeTree(newDirectory(), {
      ...files,
      'bin/kind': { linkTo: join(ROOT, '__tests__/support/kind-stand-in.mjs') },
    })
    return {
      env: { PATH: `${home}/bin:${process.env.PATH}`, KIND_STAND_IN: home },
      calls: () =>
        readFileSync(join(home, 'calls'), 'utf8')
          .trim()
          .split('\n')
          .map((line) => JSON.parse(line)),
      clusters: () => readdirSync(home).filter((name) => name.startsWith('cluster-')),
    }
  }

  it('creates a cluster of the asked version with no workload controllers, stores nothing that acts, and deletes it', async () => {
    const listener = await serve((_, response) => response.end())
    const clientConfig = { url: listener.url.replace('http', 'https') }
    const acting = (value) => {
      const metadata = { labels: { value } }
      const rules = [{ operations: ['*'], apiGroups: ['*'], apiVersions: ['*'], resources: ['*'] }]
      return [
        object('v1', 'Pod', 'shop/pod', {
          metadata,
          spec: { containers: [{ name: 'a', image: 'a' }] },
        }),
        object('admissionregistration.k8s.io/v1', 'MutatingWebhookConfiguration', 'hook', {
          metadata,
          webhooks: [
            {
              name: 'a.b.example',
              admissionReviewVersions: ['v1'],
              sideEffects: 'None',
              clientConfig,
              rules,
            },
          ],
        }),
        object('apiregistration.k8s.io/v1', 'APIService', 'v1.far.example', {
          metadata,
          spec: {
            group: 'far.example',
            version: 'v1',
            groupPriorityMinimum: 1,
            versionPriority: 1,
          },
        }),
        {
          ...BERTH,
          spec: {
            ...BERTH.spec,
            conversion: {
              strategy: 'Webhook',
              webhook: { clientConfig, conversionReviewVersions: ['v1'] },
            },
          },
        },
        berth(`b-${value}`, {}),
      ]
    }
    const [kind, repository] = [
      standIn(),
      await pullRequest(
        { ...BASE, 'apps/acting.yaml': yaml(...acting('a')) },
        { ...HEAD, 'apps/acting.yaml': yaml(...acting('b')) },
      ),
    ]
    repository.env = kind.env
    const plan = await repository.plan('--target', 'kind', '--kubernetes-version', 'v1.34.0')
    expect([plan.errors, plan.changes.length, plan.clusters[0].target]).toEqual([[], 7, 'kind'])

    const [created, deleted] = kind.calls()
    expect([created.image, deleted.command, deleted.name, kind.clusters()]).toEqual([
      'kindest/node:v1.34.0',
      'delete cluster',
      created.name,
      [],
    ])
    expect(created.config.kubeadmConfigPatches[0]).toMatch(
      /-deployment,-replicaset.*-daemonset,-job,-cronjob/,
    )
    expect(
      await server.kubectl(
        'get',
        'pods,mutatingwebhookconfigurations,apiservices',
        '--all-namespaces',
        '--output=name',
      ),
    ).not.toMatch(/^pod|hook|far/m)
    expect(
      await server.kubectl(
        'get',
        'crd',
        'berths.acme.example',
        '--output=jsonpath={.spec.conversion.strategy}',
      ),
    ).toBe('None')
  })

  it('deletes what a failed creation left, and says why it failed', async () => {
    const [kind, repository] = [standIn({}), await pullRequest(BASE, HEAD)]
    repository.env = kind.env
    const plan = await repository.plan('--target', 'kind')
    expectPlan(plan, ...EVERYDAY, 'errors: cluster-unreachable')
    expect([plan.errors[0].message, kind.clusters()]).toEqual([
      expect.stringContaining('docker is not running'),
      [],
    ])
  })

  it('deletes the cluster on SIGTERM', async () => {
    const [kind, repository] = [standIn({ server: '', slow: '' }), await pullRequest(BASE, HEAD)]
    const { child, done } = launch(process.execPath, [CLI, 'diff', '--target', 'kind'], {
      cwd: repository.directory,
      env: kind.env,
    })
    await eventually(() => expect(kind.clusters()).toHaveLength(1))
    child.kill('SIGTERM')
    await done
    expect(kind.clusters()).toEqual([])
  })
})
