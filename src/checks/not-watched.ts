import type { SubjectFinding } from '../compare/entry.ts'
import { type ClusterState, type Declared, objectsIn } from '../fleet/state.ts'
import { maySelect, type Watch, watchOf } from '../kustomize/controller-settings.ts'
import { HELM_GROUP, KUSTOMIZE_GROUP, SOURCE_GROUP } from '../manifest/flux.ts'
import { listAt, textAt, textsAt } from '../manifest/json.ts'
import { groupOf, type KubeObject, namespaceOf } from '../manifest/object.ts'
import { warning } from '../plan/finding.ts'
import type { Check } from './check.ts'
import { editsIn } from './edits.ts'
import { placedAt } from './place.ts'

const CONTROLLERS = new Map([
  [KUSTOMIZE_GROUP, 'kustomize-controller'],
  [HELM_GROUP, 'helm-controller'],
  [SOURCE_GROUP, 'source-controller'],
])

/** One running copy of a controller. */
interface Watcher extends Watch {
  namespace: string | undefined
}

function sees({ labelSelector, allNamespaces, namespace }: Watcher, object: KubeObject): boolean {
  const isInScope = allNamespaces || namespace === undefined || namespace === namespaceOf(object)
  return isInScope && maySelect(labelSelector, object)
}

/** The copies of a controller that Git declares as Deployments, such as its shards. */
function deployedWatchers(controller: string, objects: KubeObject[]): Watcher[] {
  return objects
    .filter(({ kind }) => kind === 'Deployment')
    .flatMap((deployment) =>
      listAt(deployment, 'spec', 'template', 'spec', 'containers')
        .filter((container) => textAt(container, 'image')?.includes(controller))
        .map((container) => ({
          ...watchOf(textsAt(container, 'args')),
          namespace: namespaceOf(deployment),
        })),
    )
}

/** The Flux Operator runs a copy for each shard, and keeps the main one off their label. */
function withOperatorShards(main: Watcher, objects: KubeObject[]): Watcher[] {
  const instance = objects.find(({ kind }) => kind === 'FluxInstance')
  const shards = textsAt(instance, 'spec', 'sharding', 'shards')
  if (shards.length === 0) return [main]
  const key = textAt(instance, 'spec', 'sharding', 'key') ?? 'sharding.fluxcd.io/key'
  const selectors = [`!${key}`, ...shards.map((shard) => `${key}=${shard}`)]
  return selectors.map((labelSelector) => ({ ...main, labelSelector }))
}

/** The flags of Flux's own copy of the controller that reconciles an object. */
function mainWatch({ applier: { settings }, object }: Declared): Watch {
  const group = groupOf(object.apiVersion)
  if (group === HELM_GROUP) return settings.helm.watch
  return group === SOURCE_GROUP ? settings.source.watch : settings.watch
}

function findingsOf(state: ClusterState, declared: Declared, home: KubeObject[]): SubjectFinding[] {
  const { applier, object } = declared
  const controller = CONTROLLERS.get(groupOf(object.apiVersion))
  const isKnown = !state.workspace.vault.hasTokens(object.metadata.labels)
  if (!controller || applier.destination !== undefined || !isKnown) return []
  const root = state.roots.head?.kustomization
  const own = { ...mainWatch(declared), namespace: root && namespaceOf(root) }
  const [main = own, ...shards] = withOperatorShards(own, home)
  if ([main, ...shards].some((watcher) => sees(watcher, object))) return []
  if (deployedWatchers(controller, home).some((watcher) => sees(watcher, object))) return []
  const isLeftOutByLabel = !maySelect(main.labelSelector, object)
  const scope = isLeftOutByLabel
    ? `objects whose labels match ${main.labelSelector}`
    : `the namespace ${main.namespace}`
  const message = `${controller} watches only ${scope}, and Git runs no shard that takes this ${object.kind}. Unless the cluster has one, nothing reconciles it, and what the plan shows for it does not happen.`
  const remedy = isLeftOutByLabel
    ? 'Correct its labels, or add the shard.'
    : 'Move it to that namespace.'
  const path = ['metadata', isLeftOutByLabel ? 'labels' : 'namespace']
  return [placedAt(state, declared, warning('not-watched', message, { remedy }), path)]
}

function unwatchedEdits(state: ClusterState): SubjectFinding[] {
  const edits = editsIn(state).filter(({ head }) =>
    CONTROLLERS.has(groupOf(head.object.apiVersion)),
  )
  if (edits.length === 0) return []
  const home = objectsIn(state.landingOn('head', undefined)).filter(({ kind }) =>
    /^(Deployment|FluxInstance)$/.test(kind),
  )
  return edits.flatMap(({ head }) => findingsOf(state, head, home))
}

/** An added or edited object of Flux that the controllers' `--watch-*` flags leave out. */
export const notWatched: Check = {
  needs: (state) =>
    unwatchedEdits(state).length > 0
      ? [{ kind: 'Deployment', mentions: 'watch-' }, { kind: 'FluxInstance' }]
      : [],
  run: unwatchedEdits,
}
