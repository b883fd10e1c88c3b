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
import { graphOf, isKustomizationFile } from '../kustomize/graph.ts'
import { isKustomization, KUSTOMIZE_GROUP } from '../manifest/flux.ts'
import { at } from '../manifest/json.ts'
import { isKubeObject, type KubeObject } from '../manifest/object.ts'
import { splitDocuments } from '../manifest/yaml.ts'
import type { Cluster } from '../roots/clusters.ts'
import { nameOf, specPathOf } from '../roots/paths.ts'

const MANIFEST_NAME = /(\.(ya?ml|json|tgz|gz)|(^|\/)(Kustomization|\.sourceignore|\.gitmodules))$/i
// YAML may fold or escape such a name, so a search would not find it.
const ODD_NAME = /[\s"'\\]/
// A plugin's configuration may be a file of any name, and an escape may spell any name.
const MAY_HIDE_A_NAME = /\b(generators|transformers|validators)\b|\\[xu/\r\n]/iu
// An ArtifactGenerator's globs match files without naming them. Flux's own definitions list the
// kind as a choice, after a dash.
const ARTIFACT_GENERATOR = /(?<!- )ArtifactGenerator/
const DEFINITION = /^kind: CustomResourceDefinition\r?$/m
/** What ends a file's name in a kustomization. */
const DELIMITER = /[\s"',:=/[\]{}]+/
const GITHUB = '.github/'
const NAMES_GITHUB = /(?<![\w-])\.github(?![\w.-])/

function isInChart(tree: FileTree, path: string): boolean {
  return ancestorsOf(path).some((directory) => tree.files.has(joinInside(directory, 'Chart.yaml')))
}

/** Whether a manifest names `.github/`, or has Flux scan the whole repository. */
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

/** Whether a file is a workflow or another setting of GitHub's, and holds no object. */
function isGitHubSetting({ base, head }: Revisions['trees'], path: string): boolean {
  const holdsNoObject = (tree: FileTree): boolean =>
    !/apiVersion|\\[xuU]/.test(readableText(tree.files.get(path)))
  return (
    path.startsWith(GITHUB) &&
    isYamlPath(path) &&
    !isKustomizationFile(path) &&
    [base, head].every(holdsNoObject)
  )
}

/**
 * Whether a text may give a release a values file. A variable, a patch or a template may put the
 * file's name together, so any use of the field counts. Flux's own definitions do not.
 */
function mayUseValuesFiles(text: string): boolean {
  const usesField = (part: string): boolean => part.includes('valuesFile')
  return (
    usesField(text) &&
    splitDocuments(text).some((document) => usesField(document) && !DEFINITION.test(document))
  )
}

/** The files that may name another file: YAML, and all else that a kustomization or a chart has. */
function filesThatMayName(tree: FileTree): [string, TreeFile][] {
  const words = new Set(
    [...graphOf(tree).texts().values()].flatMap((text) => text.split(DELIMITER)),
  )
  const mayBeListed = (path: string): boolean =>
    nameOf(path)
      .split(DELIMITER)
      .every((word) => words.has(word))
  const isTemplate = (path: string): boolean => path.includes('templates/') && isInChart(tree, path)
  return [...tree.files].filter(
    ([path]) =>
      isYamlPath(path) || isKustomizationFile(path) || mayBeListed(path) || isTemplate(path),
  )
}

/**
 * False only if no build can read a changed file, in which case nothing needs to be built. A file
 * that is no manifest reaches a build only if it lies in a chart or an nmanifest environment, or if
 * a kustomization, a release's values files or an ArtifactGenerator lead to it.
 */
export function mayAffectBuilds(
  { trees, changedPaths }: Revisions,
  clusters: readonly Cluster[],
): boolean {
  if (changedPaths.length === 0) return false
  const { base, head } = trees
  const settings = changedPaths.filter((path) => isGitHubSetting(trees, path))
  const others = changedPaths.filter((path) => !settings.includes(path))
  const environments = clusters.filter(({ flavour }) => flavour === 'nmanifest')
  const isReadWithoutName = (path: string): boolean =>
    base.hasDirectory(parentOf(path)) !== head.hasDirectory(parentOf(path)) ||
    [base, head].some((tree) => tree.submodules.has(path) || isInChart(tree, path)) ||
    environments.some((environment) => isWithin(path, joinInside(environment.path)))
  if (changedPaths.some((path) => isReadWithoutName(path) || ODD_NAME.test(nameOf(path))))
    return true
  if (others.some((path) => MANIFEST_NAME.test(path))) return true
  const isRootAroundGitHub = ({ path }: Cluster): boolean =>
    path === '.' || `${path}/`.startsWith(GITHUB)
  if (settings.length > 0 && clusters.some(isRootAroundGitHub)) return true

  const names = [...new Set(others.map(nameOf))]
  const mayReadChange = ([path, file]: [string, TreeFile]): boolean => {
    const text = readableText(file)
    return (
      names.some((name) => text.includes(name)) ||
      mayUseValuesFiles(text) ||
      ARTIFACT_GENERATOR.test(text) ||
      (isKustomizationFile(path) && MAY_HIDE_A_NAME.test(text)) ||
      (settings.length > 0 && !path.startsWith(GITHUB) && mayLeadToGitHub(file))
    )
  }
  // No manifest differs between the revisions, so the head's files stand for both.
  return filesThatMayName(head).some(mayReadChange)
}
