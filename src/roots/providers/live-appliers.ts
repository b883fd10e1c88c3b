import type { Api } from '../../cluster/api.ts'
import type { Checkout } from '../../git/checkout.ts'
import { uniqueBy } from '../../lib/collections.ts'
import {
  isHelmRelease,
  isKustomization,
  type Reference,
  referenceIn,
  SOURCE_GROUP,
} from '../../manifest/flux.ts'
import { at, listAt, textAt } from '../../manifest/json.ts'
import { idOf, type KubeObject, namespaceOf, refOf } from '../../manifest/object.ts'
import type { Vault } from '../../secrets/vault.ts'
import { artifactMappingOf } from '../../sources/followed-ref.ts'
import { repositoryOf } from '../../sources/location.ts'
import { copyWithInputs, declaredPart } from './live-copies.ts'
import { type LiveObjects, ownersOf } from './live-objects.ts'

/** What tells that a live source stands for the checkout. */
export interface CheckoutIdentity {
  git: Checkout
  /** The keys of `source`. */
  mappings: readonly string[]
}

const isApplier = (object: KubeObject): boolean => isKustomization(object) || isHelmRelease(object)

/** The sources that an applier, a HelmChart, a GitRepository or an ArtifactGenerator reads. */
function sourcesOf(object: KubeObject, live: LiveObjects): Reference[] {
  const { spec } = object
  const included = listAt(spec, 'include').map((include) => ({
    kind: 'GitRepository',
    name: textAt(include, 'repository', 'name'),
  }))
  const references = [
    at(spec, 'sourceRef'),
    at(spec, 'chartRef'),
    at(spec, 'chart', 'spec', 'sourceRef'),
    ...listAt(spec, 'sources'),
    ...included,
  ].flatMap((entry) => (entry ? [referenceIn(object, entry)] : []))
  // An artifact's name may be a pattern, so any generator of its namespace may make it.
  const generators = [...live.byId.values()].filter(
    (other) =>
      other.kind === 'ArtifactGenerator' &&
      references.some(
        ({ kind, namespace }) => kind === 'ExternalArtifact' && namespace === namespaceOf(other),
      ),
  )
  return [...references, ...generators.map((each) => referenceIn(each, { ...refOf(each) }))]
}

/** The ids of all sources behind an applier, directly or not. */
function sourceIdsOf(applier: KubeObject, live: LiveObjects): string[] {
  const ids = new Set(sourcesOf(applier, live).map(idOf))
  for (const id of ids) {
    const source = live.byId.get(id)
    for (const next of source ? sourcesOf(source, live) : []) ids.add(idOf(next))
  }
  return [...ids]
}

/**
 * Stands in for a GitRepository that the identity may not read, if a Kustomization has applied a
 * commit of the checkout from it. The revision reads `BRANCH@sha1:COMMIT`.
 */
async function inferredSources(live: LiveObjects, git: Checkout): Promise<KubeObject[]> {
  const infer = async (kustomization: KubeObject): Promise<KubeObject[]> => {
    const { kind, ...metadata } = referenceIn(kustomization, at(kustomization, 'spec', 'sourceRef'))
    const revision = textAt(kustomization, 'status', 'lastAppliedRevision') ?? ''
    const [, branch, commit] = /^(?:refs\/heads\/)?(.+)@sha\d+:([0-9a-f]+)$/.exec(revision) ?? []
    const isUnread = kind === 'GitRepository' && !live.byId.has(idOf({ kind, ...metadata }))
    if (!isUnread || !commit || !(await git.commitOf(commit))) return []
    const spec = { interval: '1m', url: git.origin.url, ref: { branch } }
    return [{ apiVersion: `${SOURCE_GROUP}/v1`, kind, metadata, spec }]
  }
  return (await Promise.all([...live.byId.values()].filter(isKustomization).map(infer))).flat()
}

/** A source that seems to hold the checkout under another address: a mirror, or an artifact. */
export async function sourceMadeFromCheckout(
  { byId }: LiveObjects,
  git: Checkout,
): Promise<string | undefined> {
  const origin = git.origin.url && repositoryOf(git.origin.url)
  for (const [id, source] of byId) {
    const artifact = at(source, 'status', 'artifact')
    const madeFrom = textAt(artifact, 'metadata', 'org.opencontainers.image.source')
    const commit = /sha1:([0-9a-f]{40})$/.exec(textAt(artifact, 'revision') ?? '')?.[1]
    if (madeFrom && repositoryOf(madeFrom) === origin) return id
    if (commit && (await git.commitOf(commit))) return id
  }
  return undefined
}

function standsForCheckout(id: string, live: LiveObjects, checkout: CheckoutIdentity): boolean {
  const source = live.byId.get(id)
  if (checkout.mappings.includes(id) || artifactMappingOf(source, checkout.mappings)) return true
  const [url, origin] = [textAt(source, 'spec', 'url'), checkout.git.origin.url]
  const isGit = source?.kind === 'GitRepository'
  return isGit && !!url && !!origin && repositoryOf(url) === repositoryOf(origin)
}

/**
 * The live appliers that read the checkout and are not declared by it, as `roots`. `objects` holds
 * copies of them and of whatever they or their children need that the checkout does not declare.
 */
export async function appliersOfCheckout(
  listed: LiveObjects,
  checkout: CheckoutIdentity,
  api: Api,
  vault: Vault,
): Promise<{ roots: KubeObject[]; objects: KubeObject[] }> {
  const inferred = await inferredSources(listed, checkout.git)
  const live = {
    ...listed,
    byId: new Map([...listed.byId, ...inferred.map((each) => [idOf(refOf(each)), each] as const)]),
  }
  const appliers = [...live.byId.values()].filter(isApplier)
  const readers = new Set(
    appliers.filter((applier) =>
      sourceIdsOf(applier, live).some((id) => standsForCheckout(id, live, checkout)),
    ),
  )
  const isDeclared = (object: KubeObject): boolean =>
    ownersOf(object, live).some((owner) => readers.has(owner))
  const roots = [...readers].filter((reader) => !isDeclared(reader))
  const children = appliers.filter(isDeclared)

  const sourcesBehind = (applier: KubeObject): KubeObject[] =>
    sourceIdsOf(applier, live).flatMap((id) => live.byId.get(id) ?? [])
  const copy = (applier: KubeObject) => copyWithInputs(applier, live, api, vault)
  const [ofRoots, ofChildren] = await Promise.all([
    Promise.all(roots.map(copy)),
    Promise.all(children.map(copy)),
  ])
  const sources = [
    ...roots.flatMap(sourcesBehind),
    ...children.flatMap(sourcesBehind).filter((source) => !isDeclared(source)),
  ]
  const objects = [
    ...ofRoots.map(({ copy }) => copy),
    ...sources.map(declaredPart),
    ...[...ofRoots, ...ofChildren].flatMap(({ inputs }) => inputs),
  ]
  return { roots, objects: uniqueBy(objects, (object) => idOf(refOf(object))) }
}
