import { posix } from 'node:path'
import { Api } from '../../cluster/api.ts'
import { chooseContexts } from '../../cluster/context-choice.ts'
import { Kubeconfig } from '../../cluster/kubeconfig.ts'
import { readableText } from '../../files/readable-text.ts'
import { ancestorsOf, isWithin, isYamlPath, joinInside, memoryTree } from '../../files/tree.ts'
import type { Revisions } from '../../git/revisions.ts'
import { isDefined } from '../../lib/collections.ts'
import { KUSTOMIZE_GROUP } from '../../manifest/flux.ts'
import { at, textAt } from '../../manifest/json.ts'
import type { KubeObject } from '../../manifest/object.ts'
import { toYaml } from '../../manifest/print.ts'
import { type Finding, uncheckedFinding } from '../../plan/finding.ts'
import type { Vault } from '../../secrets/vault.ts'
import { repositoryOf } from '../../sources/location.ts'
import { ClusterError } from '../../system/errors.ts'
import { type Cluster, clusterPath } from '../clusters.ts'
import type { FluxEntry } from '../entry-point.ts'
import { mountedPath, withFleetMounted } from './fleet-mount.ts'
import { appliersOfCheckout } from './live-appliers.ts'
import { listFluxObjects } from './live-objects.ts'
import { checkoutRoots, type RootProvider, type RootRequest } from './provider.ts'

export interface LiveRootSettings {
  kubeconfig: string | undefined
  /** The values of `--context`. */
  contexts: readonly string[]
  vault: Vault
}

interface LiveRoots {
  context: string
  roots: KubeObject[]
  objects: KubeObject[]
  findings: Finding[]
}

/** The copies of the live appliers need a parent. It exists only in the plan. */
const COPIES_ROOT: KubeObject = {
  apiVersion: `${KUSTOMIZE_GROUP}/v1`,
  kind: 'Kustomization',
  metadata: { name: 'live-cluster' },
  spec: { interval: '10m', prune: false, sourceRef: { kind: 'Bucket', name: 'live-cluster' } },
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

async function rootsIn(
  context: string,
  kubeconfig: Kubeconfig,
  { revisions, sources }: RootRequest,
  vault: Vault,
): Promise<LiveRoots> {
  const api = new Api(kubeconfig.connect(context))
  const unknown = (reason: string, remedy?: string): LiveRoots => {
    const message = `What applies this repository in the context ${context} is not known. ${reason}`
    const findings = [uncheckedFinding('fleet-unknown', message, { remedy })]
    return { context, roots: [], objects: [], findings }
  }
  try {
    const live = await listFluxObjects(api, () =>
      [kubeconfig.namespaceOf(context), ...namespacesIn(revisions)].filter(isDefined),
    )
    const mappings = sources.map((text) => text.slice(0, text.indexOf('=')))
    const found = await appliersOfCheckout(live, { git: revisions.git, mappings }, api, vault)
    if (found.roots.length > 0 || live.isComplete) return { context, ...found, findings: [] }
    return unknown(
      'The identity sees no Kustomization or HelmRelease that reads it.',
      'Let it list those and their sources, set their namespace in the context, or use --fleet.',
    )
  } catch (error) {
    if (error instanceof ClusterError) return unknown(error.message)
    throw error
  } finally {
    await api.client.close()
  }
}

const directoryOf = ({ spec }: KubeObject): string =>
  joinInside(textAt(spec, 'path') ?? textAt(spec, 'chart', 'spec', 'chart') ?? '')

/** The innermost directory that holds everything which the roots read. */
function commonDirectory(roots: readonly KubeObject[]): string {
  const [first = '', ...others] = roots.map(directoryOf)
  const holdsAll = (directory: string): boolean => others.every((each) => isWithin(each, directory))
  return [first, ...ancestorsOf(first)].find(holdsAll) || '.'
}

/** A root that Git only implies, and that the live cluster applies just as Git implies. */
function confirms({ roots }: LiveRoots, cluster: Cluster): boolean {
  return roots.some(
    (root) =>
      cluster.flavour === 'flux' &&
      (directoryOf(root) || '.') === cluster.path &&
      at(root, 'spec', 'targetNamespace') === undefined,
  )
}

const isDeclaredFlux = ({ flavour, entries }: Cluster): boolean =>
  flavour === 'nmanifest' || (entries.head ?? entries.base)?.declaredIn !== undefined

/**
 * For a checkout that declares no cluster: the appliers of the live clusters that read it. If there
 * are none, the checkout's own directories are planned.
 */
export function liveRoots({ kubeconfig: file, contexts, vault }: LiveRootSettings): RootProvider {
  return async (request) => {
    const own = await checkoutRoots(request)
    if (own.clusters.some(isDeclaredFlux)) return own
    const kubeconfig = new Kubeconfig(file)
    const { assigned, candidates } = chooseContexts(kubeconfig, contexts, file !== undefined)
    const tried = await Promise.all(
      [...new Set([...assigned.values(), ...candidates])].map((context) =>
        rootsIn(context, kubeconfig, request, vault),
      ),
    )
    const found = tried.filter(({ roots }) => roots.length > 0)
    const hasFluxRoot = own.clusters.some(({ flavour }) => flavour === 'flux')
    const findings = tried.flatMap((each) => each.findings)
    if (found.length === 0 && !hasFluxRoot)
      return { ...own, findings: [...own.findings, ...findings] }

    const typed = request.paths.map((path) => clusterPath(path, request.revisions.git.directory))
    const toCluster = (live: LiveRoots, index: number): Cluster => {
      const { context, roots } = live
      const directory = commonDirectory(roots)
      const isShared = found.some(
        (each) => each !== live && commonDirectory(each.roots) === directory,
      )
      const [given] = [...assigned].find(([, name]) => name === context) ?? []
      const path = given === undefined ? (isShared ? context : directory) : clusterPath(given)
      const names = [path, ...roots.map((root) => directoryOf(root) || '.')]
      const selected = typed.length === 0 || names.some((name) => typed.includes(name))
      const sourceRoot = mountedPath(String(index))
      const entry: FluxEntry = {
        path,
        flavour: 'flux',
        sourceRoot,
        kustomization: COPIES_ROOT,
        context,
      }
      return {
        path,
        flavour: 'flux',
        entries: { base: entry, head: entry },
        selected,
        findings: [],
      }
    }
    const clusters = found.map(toCluster)
    const isConfirmed = found.some((live) => own.clusters.some((each) => confirms(live, each)))
    if (isConfirmed || !clusters.some(({ selected }) => selected)) return own
    const copies = found.map(({ objects }, index) => {
      const text = objects.map(toYaml).join('---\n')
      return [`${index}/objects.yaml`, Buffer.from(text)] as const
    })
    return {
      revisions: withFleetMounted(request.revisions, memoryTree(copies)),
      clusters,
      findings,
    }
  }
}
