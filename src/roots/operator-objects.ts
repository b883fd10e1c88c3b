import { SOURCE_GROUP, sourceRefOf } from '../manifest/flux.ts'
import { textAt, textsAt } from '../manifest/json.ts'
import { type KubeObject, keyOf, namespaceOf, refOf } from '../manifest/object.ts'
import type { EntryPoint } from './entry-point.ts'

const DEFAULT_COMPONENTS = ['source', 'kustomize', 'helm', 'notification'].map(
  (name) => `${name}-controller`,
)

/**
 * Whether the Flux Operator makes this object in the cluster of a root: the root itself, its
 * source, or a part of Flux as `gotk-components.yaml` lists them. The operator annotates these with
 * `ssa: Ignore` and `prune: Disabled`, so Flux neither applies nor prunes a copy in Git.
 */
export function isMadeByOperator(entry: EntryPoint | undefined, object: KubeObject): boolean {
  if (entry?.flavour !== 'flux' || !entry.instance) return false
  const source = { ...sourceRefOf(entry.kustomization), group: SOURCE_GROUP }
  if ([refOf(entry.kustomization), source].map(keyOf).includes(keyOf(refOf(object)))) return true
  const [partOf, namespace, component] = ['part-of', 'instance', 'component'].map((name) =>
    textAt(object, 'metadata', 'labels', `app.kubernetes.io/${name}`),
  )
  if (partOf !== 'flux' || namespace !== namespaceOf(entry.kustomization)) return false
  const chosen = textsAt(entry.instance, 'components')
  const installed = chosen.length > 0 ? chosen : DEFAULT_COMPONENTS
  return component === undefined || installed.includes(component)
}
