import type { ClusterState, Declared } from '../fleet/state.ts'
import { uniqueBy } from '../lib/collections.ts'
import { nearestName } from '../lib/nearest-name.ts'
import { namespaceCreatedBy } from '../manifest/flux-references.ts'
import { scalarsOf } from '../manifest/json.ts'
import { isNamespace, type KubeObject, namespaceOf } from '../manifest/object.ts'
import { warning } from '../plan/finding.ts'
import {
  isExhausted,
  mentions,
  needsOfSearch,
  rendersInto,
  type Search,
  seesWholeCluster,
} from './absence.ts'
import type { Check } from './check.ts'
import { editsIn, findingsAbout, hasError } from './edits.ts'
import { placedAt } from './place.ts'

const ALWAYS_THERE = /^(default|kube-system|kube-public|kube-node-lease|openshift(-.+)?)$/
/** The kinds with which OpenShift, Capsule, the hierarchical namespace controller and their like make a namespace. */
const MAKES_NAMESPACES = /Namespace|Subnamespace|^Project|^Tenant$|^Profile$/

export function makesNamespace(object: KubeObject, name: string): boolean {
  if (isNamespace(object)) return object.metadata.name === name
  if (namespaceCreatedBy(object) === name) return true
  return (
    MAKES_NAMESPACES.test(object.kind) &&
    [object.metadata.name, ...scalarsOf(object.spec)].includes(name)
  )
}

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

function searchFor(name: string): Search {
  return {
    destination: undefined,
    name,
    namespace: name,
    mayHideIn: (release) => rendersInto(release, name) || mentions(release, name),
  }
}

/** The first new object in each namespace that the rendered objects neither make nor used. */
function strays(state: ClusterState): { first: Declared; name: string }[] {
  const created = editsIn(state).filter(
    ({ base, head }) => !base && seesWholeCluster(state, head.applier.destination),
  )
  const placed = created.map(({ head }) => ({
    first: head,
    name: namespaceOf(head.object) ?? 'default',
  }))
  return uniqueBy(placed, ({ name }) => name).filter(
    ({ name }) =>
      !state.workspace.vault.hasTokens(name) &&
      !existsAtBase(state, undefined, name) &&
      !state.landingOn('head', undefined).some(({ object }) => makesNamespace(object, name)),
  )
}

export const undeclaredNamespace: Check = {
  needs: (state) => strays(state).flatMap(({ name }) => needsOfSearch(state, searchFor(name))),

  run(state, outcome, target) {
    // A live cluster's dry-run says whether the namespace is there.
    if (target.isLive) return []
    return strays(state).flatMap(({ first, name }) => {
      const isReported =
        hasError(outcome, first) ||
        findingsAbout(outcome, first).some(({ code }) => code === 'missing-namespace')
      if (isReported || !isExhausted(state, searchFor(name))) return []
      const declared = state
        .landingOn('head', undefined)
        .filter(({ object }) => isNamespace(object))
      const meant = nearestName(
        name,
        declared.map(({ object }) => object.metadata.name),
      )
      const message = `Nothing in Git declares or uses its namespace ${name}. Unless the cluster has it, ${first.applier.id} will fail.`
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
