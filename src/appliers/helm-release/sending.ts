import { uniqueBy } from '../../lib/collections.ts'
import { ownerLabels } from '../../manifest/flux.ts'
import { at, entriesOf, isMap, type Json, listAt, toJsonText } from '../../manifest/json.ts'
import { type KubeObject, withMetadata } from '../../manifest/object.ts'
import type { Rendering } from '../kind.ts'
import { releaseName, releaseNamespace } from './inputs.ts'
import type { ReleaseObject } from './policy.ts'

/** The lists in which charts repeat an item, with the fields that identify one. */
const LIST_KEYS = new Map([
  ['env', ['name']],
  ['ports', ['containerPort', 'port', 'protocol']],
  ['imagePullSecrets', ['name']],
  ['hostAliases', ['ip']],
])

/**
 * A client-side apply takes a repeated item, and the server-side dry-run that stands in for it does
 * not.
 */
function withoutRepeats(value: Json, ownKey = ''): Json {
  if (isMap(value))
    return Object.fromEntries(
      entriesOf(value).map(([key, item]) => [key, withoutRepeats(item, key)]),
    )
  if (!Array.isArray(value)) return value
  const items = value.map((item) => withoutRepeats(item))
  const keys = LIST_KEYS.get(ownKey)
  if (!keys || !items.every((item) => keys.some((key) => key !== 'protocol' && at(item, key))))
    return items
  const identity = (item: Json): string =>
    toJsonText(keys.map((key) => at(item, key) ?? (key === 'protocol' && 'TCP')))
  return uniqueBy(items.toReversed(), identity).reverse()
}

/**
 * Helm marks what belongs to a release's manifest, and helm-controller the definitions from
 * `crds/`.
 */
function withOwnership({ object, hook, crdRule }: ReleaseObject, release: KubeObject): KubeObject {
  if (hook) return object
  if (crdRule) return withMetadata(object, 'labels', ownerLabels(release))
  return withMetadata(
    withMetadata(object, 'labels', { 'app.kubernetes.io/managed-by': 'Helm' }),
    'annotations',
    {
      'meta.helm.sh/release-name': releaseName(release),
      'meta.helm.sh/release-namespace': releaseNamespace(release),
    },
  )
}

/**
 * The fields and objects that drift detection leaves alone, shaped like a Kustomization's
 * `spec.ignore`.
 */
function driftRules(release: KubeObject): Json[] {
  const exempt = 'helm.toolkit.fluxcd.io/driftDetection=disabled'
  return [
    ...listAt(release, 'spec', 'driftDetection', 'ignore'),
    { paths: [''], target: { labelSelector: exempt } },
    { paths: [''], target: { annotationSelector: exempt } },
  ]
}

interface ApplyMethod {
  isServerSide: boolean
  wasServerSide: boolean
  /** An upgrade keeps the method of the install, which only a live cluster shows. */
  isMethodAssumed: boolean
  startsCorrecting: boolean
  /** The field managers that drift detection overrides (helm-controller action/diff.go). */
  overriddenManagers: readonly string[]
}

/** How helm-controller sends a release's objects this time. */
export function sendingOf(release: KubeObject, method: ApplyMethod): Rendering['sending'] {
  const { isServerSide, wasServerSide, isMethodAssumed, startsCorrecting, overriddenManagers } =
    method
  return {
    trigger: startsCorrecting ? 'interval' : 'change',
    rules: {
      appliesClientSide: !isServerSide,
      isMethodAssumed,
      removesFormerFields: !isServerSide || !wasServerSide,
      ...(startsCorrecting && { ignore: driftRules(release), absorbs: () => overriddenManagers }),
    },
    asSent(applied) {
      const object = withOwnership(applied, release)
      return isServerSide ? object : (withoutRepeats(object) as KubeObject)
    },
  }
}
