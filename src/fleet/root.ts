import { branchOf } from '../git/revisions.ts'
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
import { isTenant } from '../roots/providers/fleet-mount.ts'
import { rootApplier } from '../roots/root-applier.ts'
import type { Vault } from '../secrets/vault.ts'
import { locationOf } from '../sources/location.ts'
import { type Applier, applierKey, type Declaration, renderedBy } from './applier.ts'
import type { Workspace } from './workspace.ts'

/** What is known of a cluster's root at one revision. The root's build may add to this. */
export interface Root {
  entry: EntryPoint
  /** Undefined for an overlay or an environment. */
  kustomization?: KubeObject
  source?: KubeObject | undefined
  /** Undefined if Git does not pin the version of Flux. */
  fluxVersion?: string | undefined
  installation?: Installation | undefined
  vault: Vault
}

/** Applies a FluxInstance's patches, which give its root settings such as decryption. */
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
  // If the built path holds a variable that only the cluster knows, keep the path that was found.
  const isPathUnknown = vault.hasTokens(textAt(built, 'spec', 'path') ?? '')
  return isPathUnknown ? withValue(built, ['spec', 'path'], at(known, 'spec', 'path')) : built
}

/** Takes the root's spec, source and controller from the root's own build, where it has them. */
export function refineRoot(root: Root, applier: Applier | undefined): Root {
  // The Flux Operator marks what it makes with `ssa: Ignore`, so a namesake in Git is not applied.
  if (!root.kustomization || root.entry.instance) return root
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

/** The root's own source. It holds the root's repository, whatever its kind, name or URL. */
export function ownSourceOf({ kustomization }: Root): Reference | undefined {
  return kustomization && sourceRefOf(kustomization)
}

/** Whether a source is the root's own, or fetches the same as the root's. */
export function isSourceOfRoot(
  root: Root | undefined,
  reference: Reference | undefined,
  source: KubeObject | undefined,
): boolean {
  const own = root && ownSourceOf(root)
  if (own && reference && idOf(own) === idOf(reference)) return true
  const ofRoot = root?.entry.heldRef?.source ?? root?.source
  return ofRoot !== undefined && source !== undefined && locationOf(ofRoot) === locationOf(source)
}

export function declarationOfRoot(
  root: Root,
  workspace: Workspace,
  side: Side,
  liveVersion: string | undefined,
): Declaration {
  const { kind, object } = rootApplier(root.entry, root.kustomization)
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

/** What a root's source fetches if Git does not declare it: the default branch of the origin. */
export async function originLocation({
  network,
  revisions,
}: Workspace): Promise<string | undefined> {
  const url = await network.originUrl()
  if (!url || isTenant(revisions)) return undefined
  const branch = branchOf(await revisions.git.defaultBranch()) ?? 'main'
  return locationOf({
    apiVersion: `${SOURCE_GROUP}/v1`,
    kind: 'GitRepository',
    metadata: { name: '' },
    spec: { url, ref: { branch } },
  })
}
