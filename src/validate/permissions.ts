import type { Need } from '../appliers/kind.ts'
import type { Api } from '../cluster/api.ts'
import { isCustom } from '../definitions/catalog.ts'
import type { Applier } from '../fleet/applier.ts'
import type { ClusterState, Declared } from '../fleet/state.ts'
import { isDefined, uniqueBy } from '../lib/collections.ts'
import { hasLabels } from '../manifest/flux.ts'
import { at, isEqual, type Json, listAt, mapAt, textAt } from '../manifest/json.ts'
import { groupOf, isKind, type KubeObject, namespaceOf, refOf } from '../manifest/object.ts'
import { userOf } from '../targets/dry-run/apply.ts'

const RBAC_GROUP = 'rbac.authorization.k8s.io'
const apiVersion = `${RBAC_GROUP}/v1`

/** What one binding grants. */
interface Grant {
  user: string
  /** Undefined for the whole cluster. */
  namespace: string | undefined
  rules: Json[]
  /** The role gathers the rules of others, to which any chart may add. */
  isAggregated: boolean
}

function bindingsOf(state: ClusterState, applier: Applier): Declared[] {
  const namespace = namespaceOf(applier.object)
  const groups = ['authenticated', 'serviceaccounts', `serviceaccounts:${namespace}`]
  const names = [userOf(applier), ...groups.map((group) => `system:${group}`)]
  const isAccount = (subject: Json, binding: KubeObject): boolean =>
    textAt(subject, 'kind') === 'ServiceAccount'
      ? textAt(subject, 'name') === applier.policy.apply.serviceAccount &&
        (textAt(subject, 'namespace') ?? namespaceOf(binding)) === namespace
      : names.includes(textAt(subject, 'name'))
  return state
    .landingOn('head', undefined)
    .filter(({ object }) => groupOf(object.apiVersion) === RBAC_GROUP)
    .filter(({ object }) => listAt(object, 'subjects').some((each) => isAccount(each, object)))
}

const accountsAmong = (objects: readonly Declared[]): Applier[] =>
  uniqueBy(
    objects
      .map(({ applier }) => applier)
      .filter((applier) => userOf(applier) && !applier.destination && !applier.home),
    userOf,
  )

/** The accounts that Git binds, but not to every permission. */
function restrictedAccounts(state: ClusterState, objects: readonly Declared[]): Applier[] {
  const grantsAll = ({ object }: Declared): boolean =>
    object.kind === 'ClusterRoleBinding' && textAt(object, 'roleRef', 'name') === 'cluster-admin'
  const accounts = accountsAmong(objects).filter((applier) => {
    const bindings = bindingsOf(state, applier)
    return bindings.length > 0 && !bindings.some(grantsAll)
  })
  return accounts.length > 0 && hasUnreadGranter(state) ? [] : accounts
}

export const needsRbac = (state: ClusterState, objects: readonly Declared[]): boolean =>
  restrictedAccounts(state, objects).length > 0

export function needsOfAccounts(state: ClusterState, objects: readonly Declared[]): Need[] {
  return accountsAmong(objects).flatMap((applier) => [
    { kind: 'ServiceAccount', name: applier.policy.apply.serviceAccount },
    { kind: 'RoleBinding' },
    { kind: 'ClusterRoleBinding' },
    ...bindingsOf(state, applier).map(({ object }) => ({
      kind: textAt(object, 'roleRef', 'kind') ?? 'Role',
      name: textAt(object, 'roleRef', 'name'),
    })),
  ])
}

/** The aggregation that kube-controller-manager would do. */
function rulesOf(role: KubeObject, clusterRoles: readonly KubeObject[]): Json[] {
  const roles = new Set([role])
  for (const each of roles)
    for (const selector of listAt(each, 'aggregationRule', 'clusterRoleSelectors'))
      for (const other of clusterRoles)
        if (hasLabels(other, mapAt(selector, 'matchLabels'))) roles.add(other)
  return [...roles].flatMap((each) => listAt(each, 'rules'))
}

/** Whether an applier of the platform, which may bind any account, is not read in full. */
function hasUnreadGranter({ appliers }: ClusterState): boolean {
  return [...appliers.values()].some(({ head }) => {
    if (!head || head.destination || userOf(head) || head.outlook.cost !== 'local') return false
    const { result, inputs } = head
    return result ? result.failures.length + result.unread.length > 0 : !inputs.isLocal
  })
}

/** Undefined unless Git declares the account, binds it, and shows each of its roles. */
function grantsOf(
  state: ClusterState,
  applier: Applier,
  builtInRoles: readonly KubeObject[],
): Grant[] | undefined {
  const user = userOf(applier) as string
  const declared = (kind: string, namespace: string | undefined, name = ''): Declared | undefined =>
    state.owners('head', undefined, {
      group: kind === 'ServiceAccount' ? '' : RBAC_GROUP,
      kind,
      namespace,
      name,
    })[0]
  const clusterRoles = [
    ...state.landingOn('head', undefined).map(({ object }) => object),
    ...builtInRoles,
  ].filter((object) => isKind(object, RBAC_GROUP, 'ClusterRole'))
  // An account cannot use a permission before it has applied that permission.
  const isSelfGranted = (each: Declared | undefined): boolean =>
    each !== undefined &&
    userOf(each.applier) === user &&
    !isEqual(state.owners('base', undefined, refOf(each.object))[0]?.object, each.object)

  const grants = bindingsOf(state, applier).map((binding): Grant | undefined => {
    const { kind, name } = mapAt(binding.object, 'roleRef')
    const namespace = namespaceOf(binding.object)
    const own = declared(String(kind), kind === 'Role' ? namespace : undefined, String(name))
    const role =
      own?.object ??
      (kind === 'ClusterRole' ? builtInRoles : []).find(({ metadata }) => metadata.name === name)
    if (!role || isSelfGranted(binding) || isSelfGranted(own)) return undefined
    if (state.workspace.vault.hasTokens([binding.object.subjects ?? null, role])) return undefined
    const isAggregated = at(role, 'aggregationRule') !== undefined
    return { user, namespace, rules: rulesOf(role, clusterRoles), isAggregated }
  })
  const { serviceAccount } = applier.policy.apply
  const isDeclared = declared('ServiceAccount', namespaceOf(applier.object), serviceAccount)
  return isDeclared && grants.every(isDefined) ? grants : undefined
}

/** What Git grants to the service accounts that some objects are applied as. */
export class Permissions {
  readonly #grants: Grant[]

  private constructor(grants: Grant[]) {
    this.#grants = grants
  }

  static async of(
    state: ClusterState,
    objects: readonly Declared[],
    api: Api,
  ): Promise<Permissions> {
    const accounts = restrictedAccounts(state, objects)
    if (accounts.length === 0) return new Permissions([])
    const listed = await api.list(await api.resource(apiVersion, 'ClusterRole'))
    const builtIn = (listed === 'forbidden' ? [] : listed).map((role) => ({
      ...role,
      apiVersion,
      kind: 'ClusterRole',
    }))
    return new Permissions(accounts.flatMap((applier) => grantsOf(state, applier, builtIn) ?? []))
  }

  /** Roles and bindings that grant the same, under names that no object of the change has. */
  get objects(): KubeObject[] {
    return this.#grants.flatMap(({ user, namespace, rules }, index): KubeObject[] => {
      const name = `flux-plan-grant-${index}`
      return [
        { apiVersion, kind: 'ClusterRole', metadata: { name }, rules },
        {
          apiVersion,
          kind: namespace ? 'RoleBinding' : 'ClusterRoleBinding',
          metadata: { name, ...(namespace && { namespace }) },
          roleRef: { apiGroup: RBAC_GROUP, kind: 'ClusterRole', name },
          subjects: [{ apiGroup: RBAC_GROUP, kind: 'User', name: user }],
        },
      ]
    })
  }

  /** Whether the grants decide if an object's account may apply it. */
  decide({ applier, object }: Declared): boolean {
    const own = this.#grants.filter(({ user }) => user === userOf(applier))
    const dependsOnCharts = isCustom(object) || groupOf(object.apiVersion) === RBAC_GROUP
    const mayGain = ({ isAggregated, namespace }: Grant): boolean =>
      isAggregated && (namespace === undefined || namespace === namespaceOf(object))
    return own.length > 0 && !(dependsOnCharts && own.some(mayGain))
  }
}
