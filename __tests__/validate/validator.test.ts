import { existsSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, it } from 'vitest'
import { verdictOf } from '../../src/plan/verdict.ts'
import { findOnPath } from '../../src/programs/path.ts'
import { ApiServer, SERVER_TOOLS } from '../support/api-server.ts'
import { expectNoTrace, expectPlan } from '../support/assertions.ts'
import { planInProcess } from '../support/in-process.ts'
import { liveFleet } from '../support/live-fleet.ts'
import {
  bootstrap,
  configMap,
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
import { newDirectory, serve } from '../support/programs.ts'
import { pullRequest } from '../support/repository.ts'
import { suite } from '../support/suite.ts'

const ADMISSION = 'admissionregistration.k8s.io/v1'
const apps = (...objects) => ({ 'apps/all.yaml': yaml(configMap('shop/steady'), ...objects) })
const shop = (...declared) => fleet({}, namespace('shop'), ...declared)
const berth = (name, spec) => object('acme.example/v1', 'Berth', `shop/${name}`, { spec })
const rule = (group, resource) => ({
  apiGroups: [group],
  apiVersions: ['*'],
  operations: ['CREATE', 'UPDATE'],
  resources: [resource],
})
const policy = (name, matching, validation, { paramKind, paramRef } = {}) => [
  object(ADMISSION, 'ValidatingAdmissionPolicy', name, {
    spec: { paramKind, matchConstraints: { resourceRules: [matching] }, validations: [validation] },
  }),
  object(ADMISSION, 'ValidatingAdmissionPolicyBinding', name, {
    spec: { policyName: name, paramRef, validationActions: ['Deny'] },
  }),
]
const parameter = (kind, name) => ({
  paramKind: { apiVersion: 'v1', kind },
  paramRef: { name, namespace: 'shop', parameterNotFoundAction: 'Deny' },
})

async function plan(base, head, ...args) {
  const { directory } = await pullRequest(base, head)
  return planInProcess(directory, ['--base=main', ...args])
}

const messagesOf = (problems) => Object.fromEntries(problems.map((each) => [each.id, each.message]))

/** Puts a kube-apiserver on PATH that counts its starts, and then runs `command`. */
function countingServer(command) {
  const directory = newDirectory()
  const log = join(directory, 'starts')
  const script = `#!/bin/sh\n[ "$1" = --version ] || echo >> ${log}\n${command}\n`
  writeFileSync(join(directory, 'kube-apiserver'), script, { mode: 0o755 })
  return {
    env: { PATH: `${directory}:${process.env.PATH}` },
    starts: () => (existsSync(log) ? readFileSync(log, 'utf8').length : 0),
  }
}

suite('validation', ['helm', ...SERVER_TOOLS], () => {
  it('names the field and the line of a refusal in plain words', async () => {
    const chart = {
      'chart/Chart.yaml': 'apiVersion: v2\nname: app\nversion: 1.0.0\n',
      'chart/templates/web.yaml': yaml(deployment('charted', { env: 'ENV' })).replace(
        'ENV',
        '{{ toJson .Values.env }}',
      ),
    }
    const sourceRef = { kind: 'GitRepository', name: 'flux-system', namespace: 'flux-system' }
    const release = (env) => ({
      'releases/app.yaml': yaml(
        helmRelease('shop/app', {
          chart: { spec: { chart: 'chart', sourceRef } },
          values: { env },
        }),
      ),
    })
    const base = {
      ...shop(
        definition('Berth', 'acme.example', { length: { type: 'integer' } }),
        kustomization('releases'),
      ),
      ...apps(),
      ...chart,
      ...release([{ name: 'A', value: 'a' }]),
    }
    const head = {
      ...release({ A: 'a' }),
      ...apps(
        deployment('shop/map', { env: { MODE: 'fast' } }),
        deployment('shop/number', { env: [{ name: 'PORT', value: 80 }] }),
        deployment('shop/quantity', { resources: { limits: { memory: '1GB' } } }),
        secret('shop/login', undefined, { type: 'kubernetes.io/dockerconfigjson' }),
        berth('typos', { lenght: 1, width: 2, depth: 3 }),
        object('apps/v1beta1', 'Deployment', 'shop/old'),
        object('source.toolkit.fluxcd.io/v1beta2', 'ImagePolicy', 'shop/astray'),
      ),
    }
    const { errors } = await plan(base, head)
    const container = 'The API server refuses it: spec.template.spec.containers[name=main]'
    const unknown = (field) => `spec.${field}: field not declared in schema`
    expect(messagesOf(errors)).toEqual({
      'Deployment/shop/map': `${container}.env: must be a list, but is a map.`,
      'Deployment/shop/charted': `${container}.env: must be a list, but is a map.`,
      'Deployment/shop/number': `${container}.env[name=PORT].value: must be a string, but is a number (put it in quotes).`,
      'Deployment/shop/quantity': `${container}.resources.limits.memory: must be a quantity, such as 500m or 1Gi.`,
      'Secret/shop/login': 'The API server refuses it: data[".dockerconfigjson"]: Required value.',
      'Berth/shop/typos': `The API server refuses it: ${['depth', 'lenght', 'width'].map(unknown).join('; ')}. Did you mean spec.length?`,
      'ImagePolicy/shop/astray': expect.stringMatching(
        /^Flux does not serve ImagePolicy in source/,
      ),
      'Deployment/shop/old':
        'Kubernetes does not serve Deployment in apps/v1beta1. Write it in apps/v1.',
    })
    const lineOf = (id) => {
      const { file, line } = errors.find((error) => error.id === id).source
      return `${file} ${head[file].split('\n')[line - 1].trim()}`
    }
    expect(lineOf('Deployment/shop/number')).toBe('apps/all.yaml value: 80')
    expect(lineOf('Deployment/shop/charted')).toMatch(/^releases\/app.yaml (env:|A: a)$/)
  })

  it('names the immutable field of a claim, and says that recreating it loses data', async () => {
    const claim = (storageClassName) =>
      object('v1', 'PersistentVolumeClaim', 'shop/data', {
        spec: {
          storageClassName,
          accessModes: ['ReadWriteOnce'],
          resources: { requests: { storage: '1Gi' } },
        },
      })
    const { errors } = await plan({ ...shop(), ...apps(claim('slow')) }, apps(claim('fast')))
    expect(messagesOf(errors)).toEqual({
      'PersistentVolumeClaim/shop/data': expect.stringMatching(
        /^The immutable field spec.storageClassName changes.*loses it/,
      ),
    })
  })

  it('lets neither a guess nor an old fault hide a deletion', async () => {
    const crd = definition('Berth', 'acme.example', { length: { type: 'integer' } })
    crd.spec.versions[0].schema.openAPIV3Schema.properties.spec.required = ['length']
    const webhook = object(ADMISSION, 'MutatingWebhookConfiguration', 'fill', {
      webhooks: [{ name: 'fill.acme.example', rules: [rule('acme.example', 'berths')] }],
    })
    const kyverno = object('kyverno.io/v1', 'ClusterPolicy', 'labels', { spec: {} })
    const broken = (replicas) =>
      deployment('shop/web', { volumeMounts: [{ name: 'none', mountPath: '/a' }] }, { replicas })
    const scaler = object('autoscaling/v2', 'HorizontalPodAutoscaler', 'shop/web', {
      spec: {
        scaleTargetRef: { apiVersion: 'apps/v1', kind: 'Deployment', name: 'web' },
        minReplicas: 0,
        maxReplicas: 1,
        metrics: [
          {
            type: 'External',
            external: { metric: { name: 'up' }, target: { type: 'Value', value: '1' } },
          },
        ],
      },
    })
    const job = (command) =>
      object('batch/v1', 'Job', 'shop/once', {
        spec: {
          ttlSecondsAfterFinished: 60,
          template: {
            spec: { restartPolicy: 'Never', containers: [{ name: 'a', image: 'a', command }] },
          },
        },
      })
    const found = await plan(
      { ...shop(crd, webhook, kyverno), ...apps(broken(1), job(['a']), configMap('shop/old')) },
      apps(broken(2), job(['b']), scaler, berth('empty', {}), configMap('shop/${NAME}')),
    )
    expect(found.errors).toEqual([])
    expect(found.changes.map(({ action, id }) => `${action} ${id}`)).toContain(
      'deleted ConfigMap/shop/old',
    )
    expect(messagesOf(found.warnings.filter(({ code }) => code !== 'suspect-variable'))).toEqual({
      'Berth/shop/empty': expect.stringMatching(/length: Required.*guess.*Configuration\/fill/),
      'Deployment/shop/web': expect.stringMatching(/^Already so before this change.*"none"/),
    })
    expect(found.validation).toEqual({ objects: 3, notValidated: [], policiesNotEvaluated: 1 })
  })

  it('lets no refusal and no policy quote a secret', async () => {
    const [password, key, label] = ['Hunter_2/swordfish', 'correct-horse-battery', 'stapled-pony']
    const quoting = (messageExpression) => ({ expression: 'false', messageExpression })
    const labelled = object('v1', 'Namespace', 'annex', { metadata: { labels: { a: '${LABEL}' } } })
    const base = {
      ...fleet(
        variablesFrom('Secret', 'variables'),
        namespace('shop'),
        secret('flux-system/variables', { PASSWORD: password, LABEL: label }),
        secret('shop/key', { key }),
        ...policy('own', rule('', 'configmaps'), {
          expression: "!('word' in object.data)",
          messageExpression: "object.data.word.split('').join('.')",
        }),
        ...policy(
          'secret',
          rule('', 'serviceaccounts'),
          quoting('params.data.key'),
          parameter('Secret', 'key'),
        ),
        ...policy(
          'namespace',
          rule('', 'podtemplates'),
          quoting("namespaceObject.metadata.labels.a.split('').join('.')"),
        ),
      ),
      ...apps(labelled),
    }
    const found = await plan(
      base,
      apps(
        labelled,
        configMap('shop/word', { word: '${PASSWORD}' }),
        object('v1', 'ServiceAccount', 'shop/account'),
        object('v1', 'PodTemplate', 'annex/template', { template: deployment('a').spec.template }),
        object('v1', 'Service', 'shop/external', {
          spec: { type: 'ExternalName', externalName: '${PASSWORD}' },
        }),
      ),
    )
    expect(found.errors.map(({ id }) => id).sort()).toEqual([
      'ConfigMap/shop/word',
      'PodTemplate/annex/template',
      'Service/shop/external',
    ])
    const spellings = [password, key, label].flatMap((text) => [
      text,
      [...text].join('.'),
      btoa(text),
    ])
    expectNoTrace(JSON.stringify(found), spellings)
    expect(found.validation.policiesNotEvaluated).toBe(1)
  })

  it('validates untouched objects and pods again under new rules', async () => {
    const secured = object('v1', 'Namespace', 'shop', {
      metadata: { labels: { 'pod-security.kubernetes.io/enforce': 'baseline' } },
    })
    const limit = {
      expression: 'object.spec.replicas <= int(params.data.most)',
      message: 'too many',
    }
    const cluster = (space, most) =>
      fleet(
        {},
        space,
        configMap('shop/limit', { most }),
        ...policy('size', rule('apps', 'deployments'), limit, parameter('ConfigMap', 'limit')),
      )
    const found = await plan(
      {
        ...cluster(namespace('shop'), '5'),
        ...apps(
          deployment('shop/large', {}, { replicas: 4 }),
          deployment('shop/root', { securityContext: { privileged: true } }, { replicas: 1 }),
          deployment('shop/fine', {}, { replicas: 1 }),
        ),
      },
      cluster(secured, '3'),
    )
    expect([found.errors, found.warnings].map(messagesOf)).toEqual([
      { 'Deployment/shop/large': expect.stringContaining('too many') },
      { 'Deployment/shop/root': expect.stringMatching(/refuses its pods.*privileged/) },
    ])
  })

  it("checks a tenant's permissions through the built-in role admin", async () => {
    const binding = object('rbac.authorization.k8s.io/v1', 'RoleBinding', 'shop/tenant', {
      roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name: 'admin' },
      subjects: [{ kind: 'ServiceAccount', name: 'tenant', namespace: 'flux-system' }],
    })
    const base = fleet(
      { serviceAccountName: 'tenant' },
      ...[namespace('shop'), namespace('other'), binding, definition('Berth', 'acme.example', {})],
      object('v1', 'ServiceAccount', 'flux-system/tenant'),
    )
    const found = await plan(
      { ...base, ...apps() },
      apps(deployment('shop/web'), berth('b', {}), configMap('other/a'), namespace('mine')),
    )
    expect(found.errors.map(({ code, id }) => `${code} ${id}`).sort()).toEqual([
      'forbidden ConfigMap/other/a',
      'forbidden Namespace/mine',
    ])
  })

  it('guesses by the schemas of a catalog', async () => {
    const spec = { type: 'object', properties: { length: { type: 'integer' } } }
    const { url } = await serve((request, response) =>
      request.url === '/b/acme.example/berth_v1.json'
        ? response.end(JSON.stringify({ type: 'object', properties: { spec } }))
        : response.writeHead(404).end(),
    )
    const buoy = object('acme.example/v1', 'Buoy', 'shop/b')
    const found = await plan(
      { ...shop(), ...apps() },
      apps(berth('good', { length: 1 }), berth('bad', { length: 'long' }), buoy),
      `--schemas=${url}/a/{{.Group}}/{{.Kind}}_{{.Version}}.json`,
      `--schemas=${url}/b/{{ .Group }}/{{ .ResourceKind }}_{{ .ResourceAPIVersion }}.json`,
    )
    expect([found.errors, found.unchecked, messagesOf(found.warnings)]).toEqual([
      [],
      [],
      { 'Berth/shop/bad': expect.stringMatching(/length: must be a number.*guess/) },
    ])
    expect(found.validation).toEqual({ objects: 2, notValidated: ['Buoy/shop/b'] })
  })

  it('serves all clusters from one server, and lets none see the rules of another', async () => {
    const cluster = (name, ...declared) => ({
      ...bootstrap(`clusters/${name}`),
      [`clusters/${name}/all.yaml`]: yaml(kustomization('apps'), ...declared),
    })
    const quota = object('v1', 'ResourceQuota', 'shop/q', { spec: { hard: { 'limits.cpu': '1' } } })
    const strict = [
      object('v1', 'Namespace', 'shop', {
        metadata: { labels: { 'pod-security.kubernetes.io/enforce': 'restricted' } },
      }),
      definition('Berth', 'acme.example', { b: { type: 'integer' } }),
      quota,
      ...policy('none', rule('', 'configmaps'), { expression: 'false' }),
    ]
    const lenient = [
      namespace('shop'),
      definition('Berth', 'acme.example', { a: { type: 'integer' } }),
    ]
    const repository = await pullRequest(
      { ...cluster('a', ...strict), ...cluster('b', ...lenient), ...apps(configMap('shop/c')) },
      apps(configMap('shop/c', { key: 'new' }), berth('b', { a: 1 }), deployment('shop/web')),
    )
    const server = countingServer(`exec ${findOnPath('kube-apiserver')} "$@"`)
    repository.env = server.env
    const { errors, warnings } = await repository.plan('--validate=auto')
    expect(
      [...errors, ...warnings].map(({ cluster, code }) => `${cluster} ${code}`).sort(),
    ).toEqual([
      'clusters/a dry-run-rejected',
      'clusters/a existing-fault',
      'clusters/a pods-refused',
    ])
    expect(server.starts()).toBe(1)
  })

  it('starts no server for a change that only moves images, or only deletes', async () => {
    const base = { ...shop(), ...apps(deployment('shop/web', { image: 'app:1.0.0' })) }
    const server = countingServer('exit 1')
    const verdicts = []
    for (const head of [apps(deployment('shop/web', { image: 'app:1.0.1' })), apps()]) {
      const repository = await pullRequest(base, head)
      repository.env = server.env
      verdicts.push(verdictOf(await repository.plan('--validate=auto')))
    }
    expect([verdicts, server.starts()]).toEqual([['routine', 'destructive'], 0])
  })

  it('plans without a server that fails, unless one was asked for', async () => {
    const repository = await pullRequest({ ...shop(), ...apps() }, apps(configMap('shop/new')))
    repository.env = countingServer('echo "out of order" >&2; exit 1').env
    const found = await repository.plan('--validate=auto')
    expectPlan(found, 'created ConfigMap/shop/new')
    expect(found.validation.unavailable).toContain('out of order')
    expectPlan(
      await repository.plan('--validate=sandbox'),
      'created ConfigMap/shop/new',
      'errors: cluster-unreachable',
    )
  })

  it('stands in for the dry-runs that a read-only identity may not make', async () => {
    const server = await new ApiServer().start()
    const rbac = 'rbac.authorization.k8s.io'
    await server.apply([
      object(`${rbac}/v1`, 'ClusterRole', 'reader', {
        rules: [{ apiGroups: ['*'], resources: ['*'], verbs: ['get', 'list'] }],
      }),
      object(`${rbac}/v1`, 'ClusterRoleBinding', 'reader', {
        roleRef: { apiGroup: rbac, kind: 'ClusterRole', name: 'reader' },
        subjects: [{ apiGroup: rbac, kind: 'User', name: 'limited' }],
      }),
    ])
    const live = await liveFleet(server, {
      base: (ns) => [configMap(`${ns}/a`)],
      head: (ns) => [configMap(`${ns}/a`, { key: 'new' }), deployment(`${ns}/web`, { env: {} })],
    })
    const readOnly = server.kubeconfig({ token: 'limited-token' })
    expectPlan(
      await live.plan('--kubeconfig', readOnly, '--validate=sandbox'),
      'drifted ConfigMap/ns/a',
      'errors: dry-run-rejected',
    )
  })
})
