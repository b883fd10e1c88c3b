import { readableText } from '../files/readable-text.ts'
import {
  ancestorsOf,
  documentsOf,
  type FileTree,
  isYamlPath,
  joinInside,
  parentOf,
} from '../files/tree.ts'
import type { ClusterState } from '../fleet/state.ts'
import { isKustomizationFile } from '../kustomize/graph.ts'
import { isDefined } from '../lib/collections.ts'
import { SIDES } from '../lib/sides.ts'
import { type Json, textAt, toJsonText } from '../manifest/json.ts'
import { isBuiltInGroup } from '../manifest/kinds.ts'
import { groupOf, isCrd, isKubeObject } from '../manifest/object.ts'
import { isSetAside, nameOf } from '../roots/paths.ts'

/** The API groups of programs that borrow the look of a manifest for their configuration. */
const TOOL_GROUPS = new Set(
  `apiserver.k8s.io audit.k8s.io backstage.io chainsaw.kyverno.io cli.kyverno.io
  clusterctl.cluster.x-k8s.io ctlptl.dev eksctl.io k0sctl.k0sproject.io k3d.io kbld.k14s.io
  kind.sigs.k8s.io kind.x-k8s.io kops.k8s.io kpt.dev ksail.io kubeadm.k8s.io kubeone.k8c.io
  kuttl.dev meta.dev.upbound.io meta.pkg.crossplane.io scaffolder.backstage.io skaffold
  vendir.k14s.io`.split(/\s+/),
)

/** Where repositories keep what a person or a script applies, before Flux runs or beside it. */
const APPLIED_BY_HAND =
  /^(ansible|bootstrap|ci|hack|init|install|opentofu|provision(ing)?|scripts?|setup|talos|terraform|te?mp|test|tofu|tools)$/i
/** The shorter list for directories among apps, where an app may be called talos or backup. */
const NO_APP = /^(\..+|_?archived?|examples?|scripts|templates?)$/i
/** As in `release.old.yaml` or `job.tmpl.yaml`. */
const COPY_OR_TEMPLATE = /\.(bak|disabled|example|old|orig|sample|template|tmpl|tpl)\.\w+$/i

function isToolConfiguration(document: Json): boolean {
  const apiVersion = textAt(document, 'apiVersion') ?? ''
  const group = groupOf(apiVersion)
  // Talos writes a bare v1alpha1, which Kubernetes' core group never had.
  if (group === '') return apiVersion.startsWith('v1alpha')
  return (
    TOOL_GROUPS.has(group) ||
    (group.endsWith('.config.k8s.io') && group !== 'kustomize.config.k8s.io')
  )
}

/**
 * The API groups of the objects in a file. A kustomization, or a manifest that does not parse,
 * counts as the core group.
 */
function manifestGroups(tree: FileTree, path: string): string[] {
  const file = tree.files.get(path)
  if (isKustomizationFile(path)) return ['']
  const text = file && /\.(ya?ml|json)$/i.test(path) ? readableText(file) : ''
  if (!file || !text.includes('apiVersion')) return []
  const documents = documentsOf(file)
  if (documents.length === 0)
    return text.split('\n').some((line) => line.startsWith('apiVersion:')) ? [''] : []
  return documents
    .filter(isKubeObject)
    .filter((object) => !isToolConfiguration(object))
    .map(({ apiVersion }) => groupOf(apiVersion))
}

/** Whether a file configures a tool such as eksctl, kind or Talos, and so is in no build. */
export function isToolFile(tree: FileTree, path: string): boolean {
  if (path.startsWith('.github/')) return true
  const file = tree.files.get(path)
  const documents =
    file && isYamlPath(path) && readableText(file).includes('apiVersion') ? documentsOf(file) : []
  const typed = documents.filter(
    (document) => textAt(document, 'apiVersion') && textAt(document, 'kind'),
  )
  return typed.length > 0 && typed.every((document) => isToolConfiguration(document))
}

/** What the known appliers read. */
export interface ReadParts {
  paths: ReadonlySet<string>
  /** Every directory above a file that is read. */
  directories: ReadonlySet<string>
  /** Whether a file that is read uses an API group. Comments do not count. */
  usesGroup(group: string): boolean
}

/**
 * Whether a document defines an API group, or has an `apiVersion` or an annotation of the group.
 */
function usesGroup(document: Json, group: string): boolean {
  const isDefinition = isKubeObject(document) && isCrd(document)
  if (isDefinition && textAt(document, 'spec', 'group') === group) return true
  return toJsonText(document).includes(`"${group}/`)
}

export function readParts(states: readonly ClusterState[]): ReadParts {
  const pairs = states.flatMap(({ appliers }) => [...appliers.values()])
  const inputs = pairs.flatMap((pair) => SIDES.flatMap((side) => pair[side]?.inputs.files ?? []))
  const files = [...new Set(inputs.map(({ file }) => file))]
  const paths = new Set(files.map(({ repoPath }) => repoPath).filter(isDefined))
  return {
    paths,
    directories: new Set(
      [...new Set([...paths].map(parentOf))].flatMap((each) => [each, ...ancestorsOf(each)]),
    ),
    usesGroup: (group) =>
      files.some(
        (file) =>
          readableText(file).includes(group) &&
          documentsOf(file).some((document) => usesGroup(document, group)),
      ),
  }
}

/** The innermost directory around a file that holds a file which is read, other than the top. */
export function nearestBuild(path: string, read: ReadParts): string | undefined {
  return ancestorsOf(path).find((directory) => directory !== '' && read.directories.has(directory))
}

export function isBelowReadKustomization(path: string, read: ReadParts): boolean {
  const directories = [...read.paths].filter(isKustomizationFile).map(parentOf)
  return ancestorsOf(path).some((directory) => directory !== '' && directories.includes(directory))
}

/** Whether a file is a manifest, and lies where Flux may be meant to find it. */
export function isLooseManifest(tree: FileTree, path: string, read: ReadParts): boolean {
  const above = ancestorsOf(path)
  if (COPY_OR_TEMPLATE.test(path)) return false
  if (above.some((directory) => tree.files.has(joinInside(directory, 'Chart.yaml')))) return false
  const unreadNames = above.filter((directory) => !read.directories.has(directory)).map(nameOf)
  const nearest = nearestBuild(path, read) ?? ''
  const isAmongApps = nearest.includes('/') || nearest === 'apps'
  const isElsewhere = (name: string): boolean =>
    isAmongApps ? NO_APP.test(name) : isSetAside(name) || APPLIED_BY_HAND.test(name)
  return !unreadNames.some(isElsewhere) && manifestGroups(tree, path).length > 0
}

/**
 * Whether a cluster is known to serve a manifest's API. Any API counts near a build. Elsewhere, a
 * file with an unknown API is taken for the configuration of some tool.
 */
export function usesServedApi(tree: FileTree, path: string, read: ReadParts): boolean {
  const isServed = (group: string): boolean =>
    isBuiltInGroup(group) || group.endsWith('.fluxcd.io') || read.usesGroup(group)
  return isDefined(nearestBuild(path, read)) || manifestGroups(tree, path).some(isServed)
}
