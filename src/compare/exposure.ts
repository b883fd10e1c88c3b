import { compileGlob } from '../lib/glob.ts'
import { at, listAt, mapAt, scalarsOf, textAt, textsAt, toJsonText } from '../manifest/json.ts'
import type { KubeObject } from '../manifest/object.ts'

/** Whether a Gateway, as `namespace/name`, or a class or an entry point is private. */
type PrivacyTest = (gateway: string) => boolean

const ROUTES = /^(Ingress|IngressRoute|Route|Gateway|(HTTP|GRPC|TCP|TLS|UDP)Route)$/
const SAYS_PRIVATE = /(^|[-.])(internal|private)($|[-.])/
// How AWS, Azure, Google Cloud and others are asked for a load balancer with no public address.
const INTERNAL_FLAG = /(load-balancer-internal|internal-load-balancer)$/
const INTERNAL_SCHEME = /(load-balancer-(scheme|type)|^alb\.ingress\.kubernetes\.io\/scheme)$/

function privacyTest(patterns: readonly string[] | undefined): PrivacyTest {
  const nameOf = (gateway: string): string => gateway.slice(gateway.indexOf('/') + 1)
  if (!patterns) return (gateway) => SAYS_PRIVATE.test(nameOf(gateway))
  const globs = patterns.map(compileGlob)
  return (gateway) => globs.some((matches) => matches(gateway) || matches(nameOf(gateway)))
}

function hasInternalLoadBalancer(object: KubeObject): boolean {
  return Object.entries(mapAt(object, 'metadata', 'annotations')).some(
    ([key, value]) =>
      (INTERNAL_FLAG.test(key) && value === 'true') ||
      (INTERNAL_SCHEME.test(key) && /^internal$/i.test(String(value))),
  )
}

function serviceEntrances(service: KubeObject, isPrivate: PrivacyTest): string[] {
  const type = textAt(service, 'spec', 'type') ?? ''
  const balancerClass = textAt(service, 'spec', 'loadBalancerClass')
  const isInternal =
    hasInternalLoadBalancer(service) || (balancerClass !== undefined && isPrivate(balancerClass))
  const isOpen = type === 'NodePort' || (type === 'LoadBalancer' && !isInternal)
  return [...(isOpen ? [type] : []), ...textsAt(service, 'spec', 'externalIPs')].flatMap((way) => [
    way,
    ...listAt(service, 'spec', 'ports').map((port) => `${way} ${at(port, 'port')}`),
  ])
}

/** What carries a route's traffic. An empty name stands for the cluster's default. */
function gatewaysOf(route: KubeObject): string[] {
  const namespace = textAt(route, 'metadata', 'namespace') ?? ''
  if (route.kind === 'Gateway') return [`${namespace}/${textAt(route, 'metadata', 'name')}`]
  const parents = listAt(route, 'spec', 'parentRefs')
  if (parents.length > 0) {
    // A route whose parent is a Service steers traffic inside a mesh.
    return parents
      .filter((parent) => textAt(parent, 'kind') !== 'Service')
      .map((parent) => `${textAt(parent, 'namespace') ?? namespace}/${textAt(parent, 'name')}`)
  }
  const entryPoints = textsAt(route, 'spec', 'entryPoints')
  const ingressClass =
    textAt(route, 'spec', 'ingressClassName') ??
    textAt(route, 'metadata', 'annotations', 'kubernetes.io/ingress.class')
  return entryPoints.length > 0 ? entryPoints : [ingressClass ?? '']
}

/** The ways in from outside that an object opens. */
function entrances(object: KubeObject | undefined, isPrivate: PrivacyTest): string[] {
  if (object?.kind === 'Service') return serviceEntrances(object, isPrivate)
  if (!object || !ROUTES.test(object.kind) || hasInternalLoadBalancer(object)) return []
  const gateways = gatewaysOf(object).filter((gateway) => !isPrivate(gateway))
  if (gateways.length === 0) return []
  const hosts = [
    at(object, 'spec', 'host'),
    at(object, 'spec', 'hostnames'),
    ...['rules', 'listeners'].flatMap((list) =>
      listAt(object, 'spec', list).map((item) => at(item, 'host') ?? at(item, 'hostname')),
    ),
  ]
  return [...gateways, ...hosts.flatMap((host) => scalarsOf(host)).map(toJsonText)]
}

/** Without `privateGateways`, a gateway is private if its name says "internal" or "private". */
export function opensEntrance(
  before: KubeObject | undefined,
  after: KubeObject | undefined,
  privateGateways?: readonly string[],
): boolean {
  const isPrivate = privacyTest(privateGateways)
  const former = entrances(before, isPrivate)
  return entrances(after, isPrivate).some((entrance) => !former.includes(entrance))
}
