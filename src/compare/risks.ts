import type { Difference } from '../manifest/field-diff.ts'
import { overlaps } from '../manifest/field-path.ts'
import {
  at,
  isEqual,
  type Json,
  listAt,
  scalarsOf,
  textAt,
  textsAt,
  toJsonText,
} from '../manifest/json.ts'
import { groupOf, type KubeObject } from '../manifest/object.ts'
import { ROLLS_PODS } from '../manifest/workloads.ts'
import { RISKS, type Risk } from '../plan/codes.ts'
import type { Action } from '../plan/plan.ts'

export interface RiskSubject {
  action: Action
  kind: string
  before: KubeObject | undefined
  after: KubeObject | undefined
  fields: readonly Difference[]
  recreates: boolean
  /** Pods restart for a reason that no field shows. */
  restarts: boolean
  /** For an applier: whether data goes with it. Undefined if its objects are not known. */
  takesData: boolean | undefined
  /** For an applier that stays: data goes with its objects. */
  dropsData?: boolean | undefined
}

const HOLDS_DATA = /^(Namespace|CustomResourceDefinition|PersistentVolumeClaim|PersistentVolume)$/
const ROUTES = /^(Ingress|IngressRoute|Route|Gateway|(HTTP|GRPC|TCP|TLS|UDP)Route)$/

function covers(rule: Json, wanted: Json): boolean {
  const includes = (field: string): boolean =>
    textsAt(rule, field).includes('*') ||
    textsAt(wanted, field).every((item) => textsAt(rule, field).includes(item))
  const names = textsAt(rule, 'resourceNames')
  const coversNames =
    names.length === 0 || (textsAt(wanted, 'resourceNames').length > 0 && includes('resourceNames'))
  return ['apiGroups', 'resources', 'verbs', 'nonResourceURLs'].every(includes) && coversNames
}

/** One rule for each verb and resource, so that regrouping rules is not taken for widening them. */
function singleGrants(rule: Json): Json[] {
  const resources = textsAt(rule, 'resources').map((resource) => [resource])
  return textsAt(rule, 'verbs').flatMap((verb) =>
    (resources.length > 0 ? resources : [[]]).map((resource) => ({
      apiGroups: at(rule, 'apiGroups'),
      resourceNames: at(rule, 'resourceNames'),
      nonResourceURLs: at(rule, 'nonResourceURLs'),
      resources: resource,
      verbs: [verb],
    })),
  )
}

function widensAccess({ before, after }: RiskSubject): boolean {
  if (!after || groupOf(after.apiVersion) !== 'rbac.authorization.k8s.io') return false
  const grantsMore = listAt(after, 'rules')
    .flatMap(singleGrants)
    .some((grant) => !listAt(before, 'rules').some((rule) => covers(rule, grant)))
  const subjects = isEqual(before?.roleRef, after.roleRef) ? listAt(before, 'subjects') : []
  const aggregatesMore =
    after.aggregationRule !== undefined && !isEqual(before?.aggregationRule, after.aggregationRule)
  return (
    grantsMore ||
    aggregatesMore ||
    listAt(after, 'subjects').some((subject) => !subjects.some((other) => isEqual(other, subject)))
  )
}

/** The ways in from outside that an object opens. */
function entrances(object: KubeObject | undefined): string[] {
  if (object?.kind === 'Service') {
    const type = textAt(object, 'spec', 'type') ?? ''
    const ways = [
      ...(/^(LoadBalancer|NodePort)$/.test(type) ? [type] : []),
      ...textsAt(object, 'spec', 'externalIPs'),
    ]
    return ways.flatMap((way) => [
      way,
      ...listAt(object, 'spec', 'ports').map((port) => `${way} ${at(port, 'port')}`),
    ])
  }
  if (!object || !ROUTES.test(object.kind)) return []
  const hosts = [
    at(object, 'spec', 'host'),
    at(object, 'spec', 'hostnames'),
    ...['rules', 'listeners'].flatMap((list) =>
      listAt(object, 'spec', list).map((item) => at(item, 'host') ?? at(item, 'hostname')),
    ),
  ]
  const gates = [
    textAt(object, 'spec', 'ingressClassName') ?? '',
    ...listAt(object, 'spec', 'parentRefs').map((parent) => textAt(parent, 'name') ?? ''),
  ]
  return ['', ...hosts.flatMap((host) => scalarsOf(host)).map(toJsonText), ...gates]
}

export function holdsData(kind: string, object: KubeObject | undefined): boolean {
  if (kind === 'StatefulSet')
    return !object || listAt(object, 'spec', 'volumeClaimTemplates').length > 0
  return HOLDS_DATA.test(kind)
}

export function restartsPods(kind: string, fields: readonly Difference[]): boolean {
  return ROLLS_PODS.test(kind) && fields.some(({ path }) => overlaps(path, ['spec', 'template']))
}

export function risksOf(subject: RiskSubject): Risk[] {
  const {
    action,
    kind,
    before,
    after,
    fields,
    recreates,
    restarts,
    takesData = kind === 'HelmRelease',
  } = subject
  const isGone = action === 'deleted' || recreates
  const holds: Record<Risk, boolean> = {
    'data-loss': subject.dropsData || (isGone && (takesData || holdsData(kind, before ?? after))),
    recreate: recreates,
    restart:
      action === 'drifted' &&
      (restarts || restartsPods(kind, fields) || (recreates && ROLLS_PODS.test(kind))),
    'wider-rbac': widensAccess(subject),
    'public-exposure': entrances(after).some((entrance) => !entrances(before).includes(entrance)),
    'scale-to-zero':
      action === 'drifted' &&
      fields.some(
        ({ path, after: value }) =>
          value === 0 && path[0] === 'spec' && /^replica(s|Count)$/.test(String(path.at(-1))),
      ),
  }
  return RISKS.filter((risk) => holds[risk])
}
