import { KUSTOMIZATION } from '../appliers/kustomization/kind.ts'
import { NMANIFEST } from '../appliers/nmanifest/kind.ts'
import { OVERLAY } from '../appliers/overlay.ts'
import { defaultBranch } from '../git/revisions.ts'
import { featuresOf } from '../kustomize/controller-settings.ts'
import { locateObject } from '../kustomize/locate-object.ts'
import { selects } from '../kustomize/rough-patches.ts'
import type { Side } from '../lib/sides.ts'
import {
  isKustomization,
  qualifiedName,
  type Reference,
  SOURCE_GROUP,
  sourceRefOf,
} from '../manifest/flux.ts'
import { at, listAt, textAt, withValue } from '../manifest/json.ts'
import { idOf, type KubeObject, namespaceOf, refOf } from '../manifest/object.ts'
import { tryParseYaml } from '../manifest/yaml.ts'
import type { EntryPoint, FluxEntry, Installation } from '../roots/entry-point.ts'
import { fromDeployments } from '../roots/installation.ts'
import type { Vault } from '../secrets/vault.ts'
import { locationOf } from '../sources/location.ts'
import { type Applier, applierKey, type Declaration, renderedBy } from './applier.ts'
import type { Workspace } from './workspace.ts'

/** What is known of a cluster's root at one revision. A build of the root may refine it. */
export interface Root {
  entry: EntryPoint
  /** Undefined for an overlay or an environment. */
  kustomization?: KubeObject
  source?: KubeObject | undefined
  /** Undefined if Git does not pin it. */
  fluxVersion?: string | undefined
  installation?: Installation | undefined
  vault: Vault
}

/** The operator's patches are how its root gets decryption and variables. */
async function patchedByInstance(
  { instance, kustomization, source }: FluxEntry,
  workspace: Workspace,
): Promise<KubeObject[]> {
  const objects = source ? [kustomization, source] : [kustomization]
  const patches = listAt(instance, 'kustomize', 'patches').filter((patch) => {
    const [document] = tryParseYaml(textAt(patch, 'patch') ?? '')
    const target = at(patch, 'target') ?? { kind: textAt(document, 'kind') ?? 'none' }
    return objects.some((object) => selects(target, object))
  })
  return patches.length === 0
    ? objects
    : workspace.builder.kustomize.transform(objects, { patches })
}

export async function initialRoot(entry: EntryPoint, workspace: Workspace): Promise<Root> {
  const { vault } = workspace
  if (entry.flavour !== 'flux') return { entry, vault }
  const objects = await patchedByInstance(entry, workspace)
  const installation = entry.installation?.()
  return {
    entry,
    kustomization: objects.find(isKustomization) ?? entry.kustomization,
    source: objects.find((object) => !isKustomization(object)),
    fluxVersion: installation?.version,
    installation,
    vault,
  }
}

function builtSpec(known: KubeObject, objects: KubeObject[], vault: Vault): KubeObject {
  const built = objects.find(
    (object) => isKustomization(object) && qualifiedName(object) === qualifiedName(known),
  )
  if (!built) return known
  // A variable that only the cluster knows does not hide the directory that was found to build this root.
  const isPathUnknown = vault.hasTokens(textAt(built, 'spec', 'path') ?? '')
  return isPathUnknown ? withValue(built, ['spec', 'path'], at(known, 'spec', 'path')) : built
}

/** If the root builds itself, its source or its controller, the built versions hold. */
export function refineRoot(root: Root, applier: Applier | undefined): Root {
  if (!root.kustomization) return root
  const objects = renderedBy(applier).map(({ object }) => object)
  const kustomization = builtSpec(root.kustomization, objects, root.vault)
  const reference = sourceRefOf(kustomization)
  const isSource = (object: KubeObject | undefined): boolean =>
    object?.kind === reference.kind &&
    object.metadata.name === reference.name &&
    (namespaceOf(object) ?? reference.namespace) === reference.namespace
  const refined = { ...root, kustomization, source: [...objects, root.source].find(isSource) }
  const installer = fromDeployments(objects)
  if (!installer) return refined
  const { version = root.fluxVersion, controllerArguments } = installer
  const installation = { version, estimate: root.installation?.estimate, controllerArguments }
  return { ...refined, fluxVersion: version, installation }
}

/** The source that is this repository, whatever its kind, name or URL. */
export function ownSourceOf({ kustomization }: Root): Reference | undefined {
  return kustomization && sourceRefOf(kustomization)
}

function applierOfRoot({ entry, kustomization }: Root): Pick<Declaration, 'kind' | 'object'> {
  if (kustomization) return { kind: KUSTOMIZATION, object: kustomization }
  const directory = { apiVersion: '', metadata: { name: entry.path || '.' } }
  return entry.flavour === 'nmanifest'
    ? { kind: NMANIFEST, object: { ...directory, kind: 'Environment' } }
    : { kind: OVERLAY, object: { ...directory, kind: 'Overlay' } }
}

export function declarationOfRoot(
  root: Root,
  workspace: Workspace,
  side: Side,
  liveVersion: string | undefined,
): Declaration {
  const { kind, object } = applierOfRoot(root)
  const { installation } = root
  const version = workspace.fluxVersion ?? root.fluxVersion ?? liveVersion ?? installation?.estimate
  const file = workspace.revisions.trees[side].files.get(root.entry.declaredIn ?? '')
  return {
    key: applierKey(undefined, refOf(object)),
    id: idOf(refOf(object)),
    name: qualifiedName(object),
    kind,
    object,
    home: undefined,
    parent: undefined,
    declaredAt: () => locateObject(file, object),
    isOrphaned: false,
    settings: featuresOf(version, installation?.controllerArguments),
  }
}

/** Where Git does not say what the root's source fetches, the checkout's origin and its default branch do. */
export async function originLocation({
  network,
  revisions,
}: Workspace): Promise<string | undefined> {
  const url = await network.originUrl()
  if (!url) return undefined
  const branch =
    (await defaultBranch(revisions.git))?.replace(/^refs\/(heads|remotes\/origin)\//, '') ?? 'main'
  return locationOf({
    apiVersion: `${SOURCE_GROUP}/v1`,
    kind: 'GitRepository',
    metadata: { name: '' },
    spec: { url, ref: { branch } },
  })
}
