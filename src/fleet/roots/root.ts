import { KUSTOMIZATION } from '../../appliers/kustomization/kind.ts'
import { NMANIFEST } from '../../appliers/nmanifest/kind.ts'
import { OVERLAY } from '../../appliers/overlay.ts'
import { defaultBranch } from '../../git/revisions.ts'
import { featuresOf } from '../../kustomize/controller-settings.ts'
import { locateObject } from '../../kustomize/locate-object.ts'
import type { Side } from '../../lib/sides.ts'
import { isKustomization, qualifiedName, type Reference, SOURCE_GROUP, sourceRefOf } from '../../manifest/flux.ts'
import { at, listAt, textAt, toJsonText } from '../../manifest/json.ts'
import { idOf, type KubeObject, namespaceOf, refOf } from '../../manifest/object.ts'
import { matchesWhole } from '../../manifest/selector.ts'
import { tryParseYaml } from '../../manifest/yaml.ts'
import { locationOf } from '../../sources/location.ts'
import { type Applier, applierKey, type Declaration, renderedBy } from '../applier.ts'
import type { Workspace } from '../workspace.ts'
import type { EntryPoint } from './entry-points.ts'

/** What is known of a cluster's root at one revision. A build of the root may refine it. */
export interface Root {
  entry: EntryPoint
  kustomization: KubeObject
  source: KubeObject | undefined
  fluxVersion: string | undefined
  controllerFlags: string
}

function instanceFlags({ instance }: EntryPoint): string {
  const patches = listAt(instance, 'kustomize', 'patches').filter((patch) =>
    matchesWhole(textAt(patch, 'target', 'name'), 'kustomize-controller'),
  )
  const account = textAt(instance, 'cluster', 'tenantDefaultServiceAccount') ?? 'default'
  const lockdown =
    at(instance, 'cluster', 'multitenant') === true
      ? `--no-remote-bases --no-cross-namespace-refs --default-service-account=${account}`
      : ''
  return `${lockdown} ${toJsonText(patches)}`
}

/** The operator's patches are how its root gets decryption and variables. */
async function patchedByInstance(
  { instance, kustomization, source }: EntryPoint,
  workspace: Workspace,
): Promise<KubeObject[]> {
  const objects = source ? [kustomization, source] : [kustomization]
  const patches = listAt(instance, 'kustomize', 'patches').filter((patch) => {
    const kind = textAt(patch, 'target', 'kind') ?? textAt(tryParseYaml(textAt(patch, 'patch') ?? '')[0], 'kind')
    return kind !== undefined && objects.some((object) => matchesWhole(kind, object.kind))
  })
  return patches.length === 0 ? objects : workspace.builder.kustomize.transform(objects, { patches })
}

export async function initialRoot(entry: EntryPoint, workspace: Workspace): Promise<Root> {
  const objects = await patchedByInstance(entry, workspace)
  const version = at(entry.instance, 'distribution', 'version')
  return {
    entry,
    kustomization: objects.find(isKustomization) ?? entry.kustomization,
    source: objects.find((object) => !isKustomization(object)),
    // A range such as ">=2.3" means the newest that fits.
    fluxVersion: version && !/^[>^]/.test(String(version)) ? String(version) : undefined,
    controllerFlags: instanceFlags(entry),
  }
}

/** If the root builds itself, its source or its controller, the built versions hold. */
export function refineRoot(root: Root, applier: Applier | undefined): Root {
  if (root.entry.flavour !== 'flux') return root
  const objects = renderedBy(applier).map(({ object }) => object)
  const named = (kind: string, namespace: string | undefined, name: string): KubeObject | undefined =>
    objects.find(
      (object) =>
        object.kind === kind &&
        object.metadata.name === name &&
        (namespace === undefined || namespaceOf(object) === namespace),
    )
  const kustomization =
    named('Kustomization', namespaceOf(root.kustomization), root.kustomization.metadata.name) ?? root.kustomization
  const { kind, namespace, name } = sourceRefOf(kustomization)
  const controller = named('Deployment', undefined, 'kustomize-controller')
  const version = textAt(controller, 'metadata', 'labels', 'app.kubernetes.io/version')
  return {
    entry: root.entry,
    kustomization,
    source:
      named(kind, namespace, name) ??
      (root.source?.metadata.name === name && root.source.kind === kind ? root.source : undefined),
    fluxVersion: version?.startsWith('v2.') ? version : root.fluxVersion,
    controllerFlags: controller
      ? toJsonText(
          listAt(controller, 'spec', 'template', 'spec', 'containers').map((container) => listAt(container, 'args')),
        )
      : root.controllerFlags,
  }
}

/** The source that is this repository, whatever its kind, name or URL. */
export function ownSourceOf({ entry, kustomization }: Root): Reference | undefined {
  return entry.flavour === 'flux' ? sourceRefOf(kustomization) : undefined
}

function applierOfRoot({ entry, kustomization }: Root): Pick<Declaration, 'kind' | 'object'> {
  if (entry.flavour === 'flux') return { kind: KUSTOMIZATION, object: kustomization }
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
    settings: featuresOf(workspace.fluxVersion ?? root.fluxVersion ?? liveVersion, root.controllerFlags),
  }
}

/** Where Git does not say what the root's source fetches, the checkout's origin and its default branch do. */
export async function originLocation({ network, revisions }: Workspace): Promise<string | undefined> {
  const url = await network.originUrl()
  if (!url) return undefined
  const branch = (await defaultBranch(revisions.git))?.replace(/^refs\/(heads|remotes\/origin)\//, '') ?? 'main'
  return locationOf({
    apiVersion: `${SOURCE_GROUP}/v1`,
    kind: 'GitRepository',
    metadata: { name: '' },
    spec: { url, ref: { branch } },
  })
}
