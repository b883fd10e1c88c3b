import { at, isEqual, type Json, listAt, textAt, textsAt } from '../manifest/json.ts'
import { groupOf, type KubeObject, type ObjectRef } from '../manifest/object.ts'

const RBAC_GROUP = 'rbac.authorization.k8s.io'

/** Finds a role in Git. */
export type RoleLookup = (side: 'base' | 'head', role: ObjectRef) => KubeObject | undefined

// Each includes those before it: kubernetes/plugin/pkg/auth/authorizer/rbac/bootstrappolicy.
const BUILT_IN_ROLES = ['view', 'edit', 'admin', 'cluster-admin']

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

function grantsMore(before: KubeObject | undefined, after: KubeObject): boolean {
  const aggregatesMore =
    after.aggregationRule !== undefined && !isEqual(before?.aggregationRule, after.aggregationRule)
  const isCovered = (grant: Json): boolean =>
    listAt(before, 'rules').some((rule) => covers(rule, grant))
  return aggregatesMore || !listAt(after, 'rules').flatMap(singleGrants).every(isCovered)
}

function roleOf(binding: KubeObject): ObjectRef {
  const [kind = '', name = ''] = ['kind', 'name'].map((field) => textAt(binding, 'roleRef', field))
  const namespace = kind === 'Role' ? textAt(binding, 'metadata', 'namespace') : undefined
  return { group: RBAC_GROUP, kind, namespace, name }
}

const rankOf = ({ kind, name }: ObjectRef): number =>
  kind === 'ClusterRole' ? BUILT_IN_ROLES.indexOf(name) : -1

/** Whether the role that a binding names now grants no more than the role that it named. */
function keepsWithinRole(old: ObjectRef, current: ObjectRef, findRole?: RoleLookup): boolean {
  const isSame = old.kind === current.kind && old.name === current.name
  if (isSame || rankOf(old) === BUILT_IN_ROLES.length - 1) return true
  if (rankOf(current) >= 0) return rankOf(current) < rankOf(old)
  const [before, after] = [findRole?.('base', old), findRole?.('head', current)]
  return before !== undefined && after !== undefined && !grantsMore(before, after)
}

function subjectsOf(binding: KubeObject): string[] {
  return listAt(binding, 'subjects').map((subject) =>
    JSON.stringify(['kind', 'namespace', 'name'].map((field) => textAt(subject, field))),
  )
}

/** Whether a role grants more, or a binding gives a role to someone who had less. */
export function widensAccess(
  before: KubeObject | undefined,
  after: KubeObject | undefined,
  findRole?: RoleLookup,
): boolean {
  if (!after || groupOf(after.apiVersion) !== RBAC_GROUP) return false
  const hadAsMuch =
    before && keepsWithinRole(roleOf(before), roleOf(after), findRole) ? subjectsOf(before) : []
  return grantsMore(before, after) || subjectsOf(after).some((each) => !hadAsMuch.includes(each))
}
