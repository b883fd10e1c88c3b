import { posix } from 'node:path'
import { readableText } from '../files/readable-text.ts'
import {
  ancestorsOf,
  documentsOf,
  type FileTree,
  isWithin,
  isYamlPath,
  joinInside,
  parentOf,
  type TreeFile,
} from '../files/tree.ts'
import type { Revisions } from '../git/revisions.ts'
import { isKustomization, KUSTOMIZE_GROUP } from '../manifest/flux.ts'
import { at } from '../manifest/json.ts'
import { isKubeObject, type KubeObject } from '../manifest/object.ts'
import type { Cluster } from '../roots/clusters.ts'
import { specPathOf } from '../roots/paths.ts'

const KUSTOMIZATION_FILE = /(^|\/)(kustomization\.ya?ml|Kustomization)$/
const MANIFEST_NAME = /(\.(ya?ml|json|tgz|gz)|(^|\/)(Kustomization|\.sourceignore|\.gitmodules))$/i
// YAML may fold or escape such a name, so a search would not find it.
const ODD_NAME = /[\s"'\\]/
// A plugin's configuration may be a file of any name, and an escape may spell any name.
const MAY_HIDE_A_NAME = /\b(generators|transformers|validators)\b|\\[xu/\r\n]/iu
// Its globs may match without naming anything. Flux's own definitions list the kind as a choice,
// which is no use of it.
const ARTIFACT_GENERATOR = /(?<!- )ArtifactGenerator/
const GITHUB = '.github/'
const NAMES_GITHUB = /(?<![\w-])\.github(?![\w.-])/

function isInChart(tree: FileTree, path: string): boolean {
  return ancestorsOf(path).some((directory) => tree.files.has(joinInside(directory, 'Chart.yaml')))
}

/**
 * Whether a manifest may lead a build into `.github/`: by naming it, or by having Flux scan the
 * whole repository.
 */
function mayLeadToGitHub(file: TreeFile): boolean {
  const text = readableText(file)
  const buildsTop = (object: KubeObject): boolean =>
    isKustomization(object) && Boolean(at(object, 'spec', 'sourceRef')) && specPathOf(object) === ''
  return (
    NAMES_GITHUB.test(text) ||
    (text.includes(`${KUSTOMIZE_GROUP}/v`) &&
      documentsOf(file).filter(isKubeObject).some(buildsTop))
  )
}

/**
 * A workflow or its like. It holds no object, so a scan that met it unforeseen would fail and apply
 * nothing.
 */
function isGitHubSetting({ base, head }: Revisions['trees'], path: string): boolean {
  const files = [base, head].flatMap((tree) => tree.files.get(path) ?? [])
  const holdsNoObject = (file: TreeFile): boolean => !/apiVersion|\\[xuU]/.test(readableText(file))
  return (
    path.startsWith(GITHUB) &&
    isYamlPath(path) &&
    !KUSTOMIZATION_FILE.test(path) &&
    files.every(holdsNoObject)
  )
}

/**
 * False only if no build can read a changed file, so that nothing needs to be built to know it. A
 * file that is not a manifest reaches a build only by being named in one, or by lying in a chart or
 * an nmanifest environment.
 */
export function mayAffectBuilds(
  { trees, changedPaths }: Revisions,
  clusters: readonly Cluster[],
): boolean {
  const { base, head } = trees
  const settings = changedPaths.filter((path) => isGitHubSetting(trees, path))
  const isSuspect = (path: string): boolean =>
    (MANIFEST_NAME.test(path) && !settings.includes(path)) ||
    ODD_NAME.test(posix.basename(path)) ||
    base.hasDirectory(parentOf(path)) !== head.hasDirectory(parentOf(path)) ||
    [base, head].some((tree) => tree.submodules.has(path) || isInChart(tree, path)) ||
    clusters.some(
      (cluster) => cluster.flavour === 'nmanifest' && isWithin(path, joinInside(cluster.path)),
    )
  if (changedPaths.length === 0) return false
  if (changedPaths.some(isSuspect)) return true
  if (
    settings.length > 0 &&
    clusters.some(({ path }) => path === '.' || `${path}/`.startsWith(GITHUB))
  )
    return true
  // No manifest differs, so one revision's are enough.
  const others = changedPaths.filter((path) => !settings.includes(path))
  const names = [...new Set(others.map((path) => posix.basename(path)))]
  const mayName = (text: string, path: string): boolean =>
    names.some((name) => text.includes(name)) ||
    ARTIFACT_GENERATOR.test(text) ||
    (KUSTOMIZATION_FILE.test(path) && MAY_HIDE_A_NAME.test(text))
  const mayRead = ([path, file]: [string, TreeFile]): boolean =>
    mayName(readableText(file), path) ||
    (settings.length > 0 && !path.startsWith(GITHUB) && mayLeadToGitHub(file))
  return [...head.files]
    .filter(([path]) => isYamlPath(path) || KUSTOMIZATION_FILE.test(path))
    .some(mayRead)
}
