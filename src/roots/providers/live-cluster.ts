import { posix } from 'node:path'
import { Api } from '../../cluster/api.ts'
import { type ContextChoice, chooseContexts } from '../../cluster/context-choice.ts'
import { Kubeconfig } from '../../cluster/kubeconfig.ts'
import { readableText } from '../../files/readable-text.ts'
import { ancestorsOf, isWithin, isYamlPath, joinInside, memoryTree } from '../../files/tree.ts'
import type { Checkout } from '../../git/checkout.ts'
import type { Revisions } from '../../git/revisions.ts'
import { isDefined, uniqueBy } from '../../lib/collections.ts'
import { isKustomization } from '../../manifest/flux.ts'
import { at, textAt } from '../../manifest/json.ts'
import { type KubeObject, namespaceOf } from '../../manifest/object.ts'
import { toYaml } from '../../manifest/print.ts'
import { type Finding, uncheckedFinding } from '../../plan/finding.ts'
import type { Vault } from '../../secrets/vault.ts'
import { repositoryOf } from '../../sources/location.ts'
import { ClusterError } from '../../system/errors.ts'
import { type Cluster, clusterPath } from '../clusters.ts'
import { FLUX_SYSTEM, type FluxEntry } from '../entry-point.ts'
import { COPIES_ROOT, mountedPath, withFleetMounted } from './fleet-mount.ts'
import { appliersOfCheckout, sourceMadeFromCheckout } from './live-appliers.ts'
import { type LiveObjects, listFluxObjects } from './live-objects.ts'
import { checkoutRoots, type RootProvider, type RootRequest } from './provider.ts'

export interface LiveRootSettings {
  kubeconfig: string | undefined
  /** The values of `--context`. */
  contexts: readonly string[]
  vault: Vault
}

/** What one context's cluster runs. */
interface LiveRoots {
  context: string
  /** The appliers that read the checkout, and that the checkout does not declare. */
  roots: KubeObject[]
  /** Copies of the roots and of what they need. */
  objects: KubeObject[]
  /** The paths of the Kustomizations that look like a cluster's own root. */
  rootPaths: string[]
  findings: Finding[]
}

const MOST_HINTS = 20

/** The namespaces that the base's manifests name. The head must not choose what is read. */
function namespacesIn({ trees, git }: Revisions): string[] {
  const named = [...trees.base.files]
    .filter(([path]) => isYamlPath(path))
    .flatMap(([, file]) => [...readableText(file).matchAll(/\bnamespace: *["']?([a-z0-9-]+)/g)])
    .map(([, name = '']) => name)
  const ofRepository = git.origin.url && posix.basename(repositoryOf(git.origin.url))
  return [...new Set([ofRepository || [], named].flat())].slice(0, MOST_HINTS)
}

const directoryOf = ({ spec }: KubeObject): string =>
  joinInside(textAt(spec, 'path') ?? textAt(spec, 'chart', 'spec', 'chart') ?? '')

const looksLikeRoot = (object: KubeObject): boolean =>
  isKustomization(object) &&
  namespaceOf(object) === FLUX_SYSTEM &&
  at(object, 'spec', 'targetNamespace') === undefined

function unknownFleet(context: string, reason: string, remedy?: string): Finding {
  const message = `What applies this repository in the context ${context} is not known. ${reason}`
  return uncheckedFinding('fleet-unknown', message, { remedy })
}

/** Why a cluster in which no applier was found may apply the checkout all the same. */
async function doubtsAbout(live: LiveObjects, context: string, git: Checkout): Promise<Finding[]> {
  const id = await sourceMadeFromCheckout(live, git)
  if (id) {
    const remedy = `Name the directory that it holds with --source ${id}=DIR.`
    return [unknownFleet(context, `${id} is made from this repository.`, remedy)]
  }
  const reason = 'The identity sees no Kustomization or HelmRelease that reads this repository.'
  const remedy =
    'Let the identity list those and their sources, set their namespace in the context, or use --fleet.'
  return live.isComplete ? [] : [unknownFleet(context, reason, remedy)]
}

async function rootsIn(
  context: string,
  kubeconfig: Kubeconfig,
  { revisions, sources }: RootRequest,
  vault: Vault,
): Promise<LiveRoots> {
  const api = new Api(kubeconfig.connect(context))
  try {
    const live = await listFluxObjects(api, () =>
      [kubeconfig.namespaceOf(context), ...namespacesIn(revisions)].filter(isDefined),
    )
    const mappings = sources.map((text) => text.slice(0, text.indexOf('=')))
    const found = await appliersOfCheckout(live, { git: revisions.git, mappings }, api, vault)
    const rootPaths = [...live.byId.values()].filter(looksLikeRoot).map(directoryOf)
    const findings = found.roots.length > 0 ? [] : await doubtsAbout(live, context, revisions.git)
    return { context, ...found, rootPaths, findings }
  } catch (error) {
    if (!(error instanceof ClusterError)) throw error
    const findings = [unknownFleet(context, error.message)]
    return { context, roots: [], objects: [], rootPaths: [], findings }
  } finally {
    await api.client.close()
  }
}

/** The innermost directory that holds everything which the roots read. */
function commonDirectory({ roots }: LiveRoots): string {
  const [first = '', ...others] = roots.map(directoryOf)
  const holdsAll = (directory: string): boolean => others.every((each) => isWithin(each, directory))
  return [first, ...ancestorsOf(first)].find(holdsAll) || '.'
}

/** The name that `--context` gives, else the roots' directory if unique, else the context. */
function nameOf(live: LiveRoots, all: LiveRoots[], assigned: ContextChoice['assigned']): string {
  const [given] = [...assigned].find(([, context]) => context === live.context) ?? []
  if (given !== undefined) return clusterPath(given)
  const directory = commonDirectory(live)
  const isShared = all.some((other) => other !== live && commonDirectory(other) === directory)
  return isShared ? live.context : directory
}

function toCluster(live: LiveRoots, path: string, sourceRoot: string, typed: string[]): Cluster {
  const { context, roots } = live
  const entry: FluxEntry = {
    path,
    flavour: 'flux',
    sourceRoot,
    kustomization: COPIES_ROOT,
    context,
  }
  const names = [path, ...roots.map((root) => directoryOf(root) || '.')]
  const selected = typed.length === 0 || names.some((name) => typed.includes(name))
  return { path, flavour: 'flux', entries: { base: entry, head: entry }, selected, findings: [] }
}

/** An overlay that no live applier builds may be another cluster's, so it is still planned. */
function isOverlayBeside(cluster: Cluster, found: readonly LiveRoots[]): boolean {
  const overlay = joinInside(cluster.path)
  const directories = found.flatMap(({ roots }) => roots.map(directoryOf))
  return cluster.flavour === 'kustomize' && !directories.some((each) => isWithin(overlay, each))
}

const isDeclared = ({ flavour, entries }: Cluster): boolean =>
  flavour === 'nmanifest' || (entries.head ?? entries.base)?.declaredIn !== undefined

/**
 * For a checkout that declares no cluster: the appliers of the live clusters that read it. If there
 * are none, the checkout's own directories are planned.
 */
export function liveRoots({ kubeconfig: file, contexts, vault }: LiveRootSettings): RootProvider {
  return async (request) => {
    const own = await checkoutRoots(request)
    if (own.clusters.some(isDeclared)) return own
    const kubeconfig = new Kubeconfig(file)
    const { assigned, candidates } = chooseContexts(kubeconfig, contexts, file !== undefined)
    const tried = await Promise.all(
      [...new Set([...assigned.values(), ...candidates])].map((context) =>
        rootsIn(context, kubeconfig, request, vault),
      ),
    )
    const implied = own.clusters.filter(({ flavour }) => flavour === 'flux')
    const rootPaths = tried.flatMap((live) => live.rootPaths)
    // Git only implies these roots, and the cluster runs one of them: the checkout is the fleet.
    if (implied.some(({ path }) => rootPaths.includes(joinInside(path)))) return own

    const found = tried.filter(({ roots }) => roots.length > 0)
    const findings = tried.flatMap((live) => live.findings)
    const typed = request.paths.map((path) => clusterPath(path, request.revisions.git.directory))
    const clusters = found.map((live, index) =>
      toCluster(live, nameOf(live, found, assigned), mountedPath(String(index)), typed),
    )
    if (!clusters.some(({ selected }) => selected))
      return implied.length > 0 ? own : { ...own, findings: [...own.findings, ...findings] }

    const copies = found.map(({ objects }, index) => {
      const text = objects.map(toYaml).join('---\n')
      return [`${index}/objects.yaml`, Buffer.from(text)] as const
    })
    const overlays = own.clusters.filter((cluster) => isOverlayBeside(cluster, found))
    return {
      revisions: withFleetMounted(request.revisions, memoryTree(copies)),
      clusters: uniqueBy([...clusters, ...overlays], ({ path }) => path),
      findings,
    }
  }
}
