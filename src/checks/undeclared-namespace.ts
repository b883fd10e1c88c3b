import { needsToDecide, type Presence } from '../fleet/presence.ts'
import type { ClusterState, Declared } from '../fleet/state.ts'
import { uniqueBy } from '../lib/collections.ts'
import { nearestName } from '../lib/nearest-name.ts'
import { makesNamespace } from '../manifest/makers.ts'
import { isNamespace, namespaceOf } from '../manifest/object.ts'
import { warning } from '../plan/finding.ts'
import type { Check } from './check.ts'
import { editsIn, findingsAbout, hasError, seesWholeCluster } from './edits.ts'
import { placedAt } from './place.ts'

const ALWAYS_THERE = /^(default|kube-system|kube-public|kube-node-lease|openshift(-.+)?)$/

/** Whether the cluster must have had the namespace before the change. */
export function existsAtBase(
  state: ClusterState,
  destination: string | undefined,
  name: string,
): boolean {
  const root = state.roots.head?.kustomization
  return (
    ALWAYS_THERE.test(name) ||
    (root !== undefined && namespaceOf(root) === name) ||
    state
      .landingOn('base', destination)
      .some(({ object }) => namespaceOf(object) === name || makesNamespace(object, name))
  )
}

const presenceOf = (state: ClusterState, name: string): Presence =>
  state.find('head', undefined, { group: '', kind: 'Namespace', name })

/** The first new object in each namespace that the base neither made nor used. */
function strays(state: ClusterState): { first: Declared; name: string }[] {
  const created = editsIn(state).filter(({ base, head }) => !base && seesWholeCluster(state, head))
  const placed = created.map(({ head }) => ({
    first: head,
    name: namespaceOf(head.object) ?? 'default',
  }))
  return uniqueBy(placed, ({ name }) => name).filter(
    ({ name }) => !state.workspace.vault.hasTokens(name) && !existsAtBase(state, undefined, name),
  )
}

export const undeclaredNamespace: Check = {
  needs: (state) => strays(state).flatMap(({ name }) => needsToDecide(presenceOf(state, name))),

  run(state, outcome, target) {
    // A live cluster's dry-run says whether the namespace is there.
    if (target.isLive) return []
    return strays(state).flatMap(({ first, name }) => {
      const isReported =
        hasError(outcome, first) ||
        findingsAbout(outcome, first).some(({ code }) => code === 'missing-namespace')
      if (isReported || presenceOf(state, name).is !== 'absent') return []
      const declared = state
        .landingOn('head', undefined)
        .filter(({ object }) => isNamespace(object))
      const meant = nearestName(
        name,
        declared.map(({ object }) => object.metadata.name),
      )
      const message =
        `Nothing in Git declares or uses the namespace ${name}. Unless the cluster has it, ` +
        `${first.applier.id} will fail.`
      const remedy = meant ? `Did you mean ${meant}? If not, add a Namespace.` : 'Add a Namespace.'
      return [
        placedAt(state, first, warning('undeclared-namespace', message, { remedy }), [
          'metadata',
          'namespace',
        ]),
      ]
    })
  },
}
