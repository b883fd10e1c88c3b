import { expect, it } from 'vitest'
import { chart, expectFindings, externalSecret, linesOf, release } from '../support/findings.ts'
import {
  configMap,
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

const CODE = 'dangling-reference'
const GATEWAY_API = 'gateway.networking.k8s.io'
const FROM_ALL = { allowedRoutes: { namespaces: { from: 'All' } } }

const service = (name, spec = {}) =>
  object('v1', 'Service', name, { spec: { ports: [{ name: 'http', port: 80 }], ...spec } })
const gateway = (name, ...listeners) =>
  object(`${GATEWAY_API}/v1`, 'Gateway', name, { spec: { listeners } })
const route = (kind, name, backendRefs, parentRefs = []) =>
  object(`${GATEWAY_API}/v1`, kind, name, { spec: { parentRefs, rules: [{ backendRefs }] } })
const ingress = (name, backend) =>
  object('networking.k8s.io/v1', 'Ingress', name, {
    spec: { rules: [{ http: { paths: [{ backend: { service: backend } }] } }] },
  })
const grant = (name, kind) =>
  object(`${GATEWAY_API}/v1beta1`, 'ReferenceGrant', name, {
    spec: {
      from: [{ group: GATEWAY_API, kind, namespace: 'shop' }],
      to: [{ group: '', kind: 'Service' }],
    },
  })
const base = (others, own = []) => ({
  ...fleet({}, namespace('shop'), namespace('edge'), kustomization('other')),
  'apps/own.yaml': yaml(configMap('shop/note'), ...own),
  'other/all.yaml': yaml(...others),
})

suite('routes and Ingresses', ['kustomize', 'helm'], () => {
  const others = [
    service('shop/web'),
    service('shop/outside', { type: 'ExternalName' }),
    service('edge/auth'),
    grant('edge/for-http', 'HTTPRoute'),
    gateway('edge/gate', { name: 'https', port: 443, ...FROM_ALL }, { name: 'own', port: 80 }),
  ]
  const on = (parent) => [{ name: 'gate', namespace: 'edge', ...parent }]
  const web = [{ name: 'web', port: 80 }]

  it('finds each new reference to nothing, at its line and with what was meant', async () => {
    const head = {
      'apps/new.yaml': yaml(
        route('GRPCRoute', 'shop/a', [{ name: 'web-app', port: 80 }]),
        route('TCPRoute', 'shop/b', [...web, { name: 'web', port: 8080 }]),
        route('TLSRoute', 'shop/c', [{ name: 'auth', namespace: 'edge', port: 80 }]),
        route('UDPRoute', 'shop/d', web, [{ name: 'gate' }]),
        route('HTTPRoute', 'shop/e', web, on({ sectionName: 'http' })),
        route('HTTPRoute', 'shop/f', web, on({ sectionName: 'own' })),
        ingress('shop/g', { name: 'web', port: { name: 'www' } }),
      ),
    }
    const plan = await planOf(base(others), head)
    expectFindings(
      plan,
      CODE,
      /GRPCRoute\/shop\/a: .*Service\/shop\/web-app.*Did you mean web\?/,
      /HTTPRoute\/shop\/e: .*listener http,.*Did you mean https\?/,
      /HTTPRoute\/shop\/f: .*no routes from other namespaces/,
      /Ingress\/shop\/g: .*port www.*one of: 80, http/,
      /TCPRoute\/shop\/b: .*port 8080/,
      /TLSRoute\/shop\/c: .*no ReferenceGrant in edge/,
      /UDPRoute\/shop\/d: .*Gateway\/shop\/gate.*in the namespace edge\?/,
    )
    expect(linesOf(plan, CODE, head)).toEqual([
      '- name: auth',
      '- name: gate',
      '- name: gate',
      '- name: web-app',
      'name: www',
      'port: 8080',
      'sectionName: http',
    ])
  })

  it('is silent on what is there, granted, unused, of another kind, or made by an operator', async () => {
    const backends = [
      { name: 'auth', namespace: 'edge', port: 80 },
      { name: 'outside', port: 443 },
      { name: 'canary', port: 80, weight: 0 },
      { name: 'bucket', group: 'gateway.envoyproxy.io', kind: 'Backend' },
      { name: 'prometheus-operated', port: 9090 },
    ]
    const head = {
      'apps/new.yaml': yaml(
        object('monitoring.coreos.com/v1', 'Prometheus', 'shop/main'),
        route('HTTPRoute', 'shop/a', backends, on({ sectionName: 'https' })),
        ingress('shop/b', { name: 'redirect', port: { name: 'use-annotation' } }),
      ),
    }
    expectFindings(await planOf(base(others), head), CODE)
  })

  it('finds the untouched routes that lose a port, a listener, a grant or their Gateway', async () => {
    const routes = [
      route('HTTPRoute', 'shop/a', web),
      route('HTTPRoute', 'shop/b', [], on({ sectionName: 'https' })),
      route('HTTPRoute', 'shop/c', [{ name: 'auth', namespace: 'edge', port: 80 }]),
      route('HTTPRoute', 'shop/d', [], [{ name: 'inner' }]),
      route('HTTPRoute', 'shop/was-wrong', [{ name: 'web', port: 1 }]),
    ]
    const before = base([...others, gateway('shop/inner', { name: 'http', port: 80 })], routes)
    const head = {
      'other/all.yaml': yaml(
        service('shop/web', { ports: [{ name: 'http', port: 8080 }] }),
        service('edge/auth'),
        gateway('edge/gate', { name: 'tls', port: 443, ...FROM_ALL }),
      ),
    }
    expectFindings(
      await planOf(before, head),
      CODE,
      /shop\/a: .*port 80,/,
      /shop\/b: .*listener https/,
      /shop\/c: .*ReferenceGrant/,
      /shop\/d still needs Gateway\/shop\/inner/,
    )
  })

  it("finds an untouched chart's Ingress whose Service is renamed", async () => {
    const before = {
      ...base([release('shop/site', 'site', { values: { to: 'web' } })], [service('shop/web')]),
      ...chart('site', { 'a.yaml': ingress('site', { name: '{{ .Values.to }}' }) }),
    }
    const plan = await planOf(before, { 'apps/own.yaml': yaml(service('shop/web-v2')) })
    expectFindings(plan, CODE, /Ingress\/shop\/site still needs .*Did you mean web-v2\?/)
  })
})

suite('keys', ['kustomize'], () => {
  const reading = (name, ...refs) =>
    deployment(name, {
      env: refs.map(([kind, from, key, optional], index) => ({
        name: `V${index}`,
        valueFrom: { [`${kind}KeyRef`]: { name: from, key, optional } },
      })),
    })

  it('finds a key that Git shows to be missing, and no key that Git cannot show', async () => {
    const dataFrom = [{ extract: { key: 'all' } }]
    const others = [
      secret('shop/login', { password: 'hunter2-hunter2' }),
      secret('shop/filled-later', {}),
      externalSecret('shop/listed', { dataFrom, target: { template: { data: { TOKEN: 'a' } } } }),
      externalSecret('shop/extracted', { dataFrom }),
    ]
    const web = reading(
      'shop/web',
      ['secret', 'login', 'pasword'],
      ['secret', 'login', 'user', true],
      ['secret', 'filled-later', 'any'],
      ['secret', 'listed', 'API_KEY'],
      ['secret', 'extracted', 'any'],
    )
    const head = { 'apps/web.yaml': yaml(web) }
    const plan = await planOf(base(others), head)
    expectFindings(plan, CODE, /key API_KEY.*one of: TOKEN/, /key pasword.*Did you mean password\?/)
    expect(linesOf(plan, CODE, head)).toEqual(['key: API_KEY', 'key: pasword'])
  })

  it('finds an untouched workload that loses a key, also of a generated ConfigMap', async () => {
    const generating = (...literals) =>
      yaml({
        namespace: 'shop',
        resources: ['own.yaml'],
        configMapGenerator: [{ name: 'settings', literals }],
      })
    const own = reading(
      'shop/own',
      ['configMap', 'settings', 'a'],
      ['configMap', 'settings', 'old'],
    )
    const before = {
      ...base([reading('shop/far', ['configMap', 'note', 'key'])], [own]),
      'apps/kustomization.yaml': generating('a=1', 'b=2'),
    }
    const head = {
      'apps/own.yaml': yaml(configMap('shop/note', { renamed: 'a' }), own),
      'apps/kustomization.yaml': generating('b=2'),
    }
    expectFindings(await planOf(before, head), CODE, /shop\/far: .*key key,/, /shop\/own: .*key a,/)
  })
})

suite('Services and their pods', ['kustomize'], () => {
  const pods = (name, labels, container = {}) => {
    const workload = deployment(name, container)
    workload.spec.template.metadata.labels = labels
    return workload
  }
  const selecting = (name, selector, targetPort = 80) =>
    service(name, { selector, ports: [{ port: 80, targetPort }] })
  const HTTP = { ports: [{ name: 'http', containerPort: 80 }] }

  it('finds a near miss and an unknown port, and not what others label or run', async () => {
    const others = [
      pods('shop/web', { app: 'storefront' }, HTTP),
      object('postgresql.cnpg.io/v1', 'Cluster', 'shop/pg'),
    ]
    const head = {
      'apps/new.yaml': yaml(
        selecting('shop/slip', { app: 'storefrnot' }),
        selecting('shop/port', { app: 'storefront' }, 'web'),
        selecting('shop/right', { app: 'storefront' }, 'http'),
        selecting('shop/leader', { app: 'storefront', role: 'leader' }),
        selecting('shop/database', { 'cnpg.io/cluster': 'pg', app: 'storefront' }),
        selecting('shop/unrelated', { app: 'made-by-hand' }),
      ),
    }
    const plan = await planOf(base(others), head)
    expectFindings(
      plan,
      'selects-nothing',
      /shop\/slip: .*Deployment\/shop\/web\? .*app=storefront/,
    )
    expectFindings(plan, CODE, /Service\/shop\/port: .*port web.*Did you mean http\?/)
    expect(linesOf(plan, CODE, head)).toEqual(['targetPort: web'])
  })

  it('finds an untouched Service whose pods are relabelled, deleted or lose a port', async () => {
    const kept = pods('shop/kept', { app: 'kept' })
    kept.metadata.annotations = { 'kustomize.toolkit.fluxcd.io/prune': 'disabled' }
    const services = ['web', 'gone', 'kept'].map((app) => selecting(`shop/${app}`, { app }))
    const before = base(
      [...services, selecting('shop/api', { app: 'api' }, 'http')],
      [
        pods('shop/web', { app: 'web' }),
        pods('shop/gone', { app: 'gone' }),
        pods('shop/api', { app: 'api' }, HTTP),
        kept,
      ],
    )
    const plan = await planOf(before, {
      'apps/own.yaml': yaml(pods('shop/web', { name: 'web' }), pods('shop/api', { app: 'api' })),
    })
    expectFindings(plan, 'selects-nothing', /shop\/gone: .*loses/, /shop\/web: .*name=web/)
    expectFindings(plan, CODE, /Service\/shop\/api: .*port http/)
  })

  it('finds a probe that loses its port, and not one that was wrong before', async () => {
    const probing = (port) => ({ livenessProbe: { tcpSocket: { port } } })
    const own = (ports, image) => [
      deployment('shop/web', { ...probing('http'), ports }),
      deployment('shop/old', { ...probing('http'), image }),
      deployment('shop/number', { ...probing(80), image }),
    ]
    const plan = await planOf(base([configMap('shop/a')], own(HTTP.ports, 'a:1')), {
      'apps/own.yaml': yaml(...own([{ name: 'web', containerPort: 80 }], 'a:2')),
    })
    expectFindings(plan, CODE, /shop\/web: The livenessProbe .*Did you mean web\?/)
  })
})
