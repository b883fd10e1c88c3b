import { describe, expect, it } from 'vitest'
import { type RoleLookup, widensAccess } from '../../src/compare/access.ts'
import { opensEntrance } from '../../src/compare/exposure.ts'
import { gainsPrivileges } from '../../src/compare/privileges.ts'
import type { JsonMap } from '../../src/manifest/json.ts'
import type { KubeObject } from '../../src/manifest/object.ts'

const object = (apiVersion: string, kind: string, rest: JsonMap): KubeObject =>
  ({ apiVersion, kind, metadata: { name: 'web', namespace: 'shop' }, ...rest }) as KubeObject

describe('the risk `privileges`', () => {
  const pod = (securityContext: JsonMap = {}, rest: JsonMap = {}, name = 'web'): JsonMap => ({
    containers: [{ name, securityContext }],
    ...rest,
  })
  const deployment = (spec: JsonMap): KubeObject =>
    object('apps/v1', 'Deployment', { spec: { template: { spec } } })
  const hostPath = (path: string): JsonMap => ({ volumes: [{ name: 'v', hostPath: { path } }] })
  const privileged = { privileged: true }
  const locked = { runAsNonRoot: true, capabilities: { drop: ['ALL'] } }

  it.each<[string, JsonMap | undefined, JsonMap]>([
    ['privileged', pod(), pod(privileged)],
    ['a privileged init container', pod(), pod({}, { initContainers: pod(privileged).containers })],
    ['a new privileged workload', undefined, pod(privileged)],
    ['a host namespace', pod(), pod({}, { hostPID: true })],
    ['another hostPath', pod({}, hostPath('/var/log')), pod({}, hostPath('/'))],
    ['a capability', pod(), pod({ capabilities: { add: ['NET_ADMIN'] } })],
    ['the capabilities that it dropped', pod(locked), pod({ runAsNonRoot: true })],
    ['user 0, set for the pod', pod(), pod({}, { securityContext: { runAsUser: 0 } })],
    ["its image's user", pod({ runAsUser: 1000 }), pod()],
  ])('is raised where a pod gains %s', (_, before, after) => {
    expect(gainsPrivileges(before && deployment(before), deployment(after))).toBe(true)
  })

  it.each<[string, JsonMap | undefined, JsonMap]>([
    ['a new plain workload', undefined, pod()],
    ['a renamed container', pod(privileged), pod(privileged, {}, 'app')],
    ['hardening', pod(), pod({ capabilities: { drop: ['ALL'], add: ['NET_BIND_SERVICE'] } })],
    ['a capability for privileged', pod(privileged), pod({ capabilities: { add: ['BPF'] } })],
    ['another user', pod({ runAsUser: 1000 }), pod({ runAsUser: 65534 })],
    [
      'a root pod whose container is not root',
      pod({ runAsUser: 1 }),
      pod({ runAsUser: 1 }, { securityContext: { runAsUser: 0 } }),
    ],
    [
      'another spelling of a capability',
      pod({ capabilities: { add: ['CAP_NET_ADMIN'] } }),
      pod({ capabilities: { add: ['net_admin'] } }),
    ],
  ])('is not raised for %s', (_, before, after) => {
    expect(gainsPrivileges(before && deployment(before), deployment(after))).toBe(false)
  })

  it("is found in any kind, but not in what Flux's own objects quote", () => {
    const gains = (apiVersion: string, spec: JsonMap): boolean =>
      gainsPrivileges(undefined, object(apiVersion, 'Any', { spec }))
    expect([
      gains('v1', pod(privileged)),
      gains('batch/v1', { jobTemplate: { spec: { template: { spec: pod(privileged) } } } }),
      gains('example.com/v1', { pools: [{ template: pod(privileged) }] }),
      gains('helm.toolkit.fluxcd.io/v2', { values: pod(privileged) }),
    ]).toEqual([true, true, true, false])
  })
})

describe('the risk `wider-rbac`', () => {
  const RBAC = 'rbac.authorization.k8s.io/v1'
  const binding = (role: string, ...users: string[]): KubeObject =>
    object(RBAC, 'RoleBinding', {
      roleRef: { kind: 'ClusterRole', name: role },
      subjects: ['ann', ...users].map((name) => ({ kind: 'User', name })),
    })
  const role = (...verbs: string[]): KubeObject =>
    object(RBAC, 'ClusterRole', { rules: [{ apiGroups: [''], resources: ['pods'], verbs }] })

  it.each([
    ['admin', 'edit', false],
    ['edit', 'view', false],
    ['cluster-admin', 'custom', false],
    ['view', 'edit', true],
    ['admin', 'custom', true],
    ['custom', 'view', true],
  ])('judges a binding that goes from %s to %s', (before, after, isWider) => {
    expect(widensAccess(binding(before), binding(after))).toBe(isWider)
  })

  it('counts a new subject of a narrower role', () => {
    expect(widensAccess(binding('admin'), binding('view', 'bob'))).toBe(true)
  })

  it('compares the rules of roles that Git shows', () => {
    const findRole: RoleLookup = (_, { name }) =>
      name === 'reader' ? role('get') : role('get', 'patch')
    expect([
      widensAccess(binding('writer'), binding('reader'), findRole),
      widensAccess(binding('reader'), binding('writer'), findRole),
    ]).toEqual([false, true])
  })
})

describe('the risk `public-exposure`', () => {
  const route = (...gateways: string[]): KubeObject =>
    object('gateway.networking.k8s.io/v1', 'HTTPRoute', {
      spec: {
        hostnames: ['web.example.com'],
        parentRefs: gateways.map((name) => ({ name, namespace: 'network' })),
      },
    })
  const ingress = (spec: JsonMap): KubeObject => object('networking.k8s.io/v1', 'Ingress', { spec })

  it('takes a gateway or class for private by its name', () => {
    const opens = (after: KubeObject): boolean => opensEntrance(undefined, after)
    const privates = [route('envoy-internal'), ingress({ ingressClassName: 'private' })]
    const publics = [route('international'), route('internal', 'external'), ingress({})]
    expect([privates.filter(opens), publics.filter(opens)]).toEqual([[], publics])
  })

  it('is raised where a route moves to a public gateway, and not for the way back', () => {
    expect(opensEntrance(route('internal'), route('external'))).toBe(true)
    expect(opensEntrance(route('external'), route('internal'))).toBe(false)
  })

  it('lets a team name its private gateways instead', () => {
    const opens = (name: string, ...globs: string[]): boolean =>
      opensEntrance(undefined, route(name), globs)
    expect([opens('lan', 'lan'), opens('lan', 'network/l*')]).toEqual([false, false])
    expect([opens('lan', 'other/lan'), opens('internal')]).toEqual([true, true])
  })

  it('is raised where a load balancer stops being internal', () => {
    const service = (scheme: string): KubeObject =>
      object('v1', 'Service', {
        metadata: {
          annotations: { 'service.beta.kubernetes.io/aws-load-balancer-scheme': scheme },
        },
        spec: { type: 'LoadBalancer' },
      })
    expect(opensEntrance(undefined, service('internal'))).toBe(false)
    expect(opensEntrance(service('internal'), service('internet-facing'))).toBe(true)
  })
})
