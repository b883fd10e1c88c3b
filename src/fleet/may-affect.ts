import { posix } from 'node:path'
import { CONFIGS } from '../appliers/nmanifest/layout.ts'
import { ancestorsOf, type FileTree, isYamlPath, joinInside, parentOf } from '../files/tree.ts'
import type { Revisions } from '../git/revisions.ts'
import { readableText } from './roots/directories.ts'

const KUSTOMIZATION_FILE = /(^|\/)(kustomization\.ya?ml|Kustomization)$/
const MANIFEST_NAME = /(\.(ya?ml|json|tgz|gz)|(^|\/)(Kustomization|\.sourceignore|\.gitmodules))$/i
// YAML may fold or escape such a name, so a search would not find it.
const ODD_NAME = /[\s"'\\]/
// A plugin's configuration may be a file of any name, and an escape may spell any name.
const MAY_HIDE_A_NAME = /\b(generators|transformers|validators)\b|\\[xu/\r\n]/iu
// Its globs may match without naming anything. Flux's own definitions list the kind as a choice, which is no use of it.
const ARTIFACT_GENERATOR = /(?<!- )ArtifactGenerator/

function isInGeneratorDirectory(tree: FileTree, path: string): boolean {
  return ancestorsOf(path).some(
    (directory) =>
      tree.files.has(joinInside(directory, 'Chart.yaml')) || tree.hasDirectory(joinInside(directory, CONFIGS)),
  )
}

/**
 * False only if no build can read a changed file, so that nothing needs to be built to know it. A file that is
 * not a manifest reaches a build only by being named in one, or by lying in a chart or an nmanifest environment.
 */
export function mayAffectBuilds({ trees, changedPaths }: Revisions): boolean {
  const { base, head } = trees
  const isSuspect = (path: string): boolean =>
    MANIFEST_NAME.test(path) ||
    ODD_NAME.test(posix.basename(path)) ||
    base.hasDirectory(parentOf(path)) !== head.hasDirectory(parentOf(path)) ||
    [base, head].some((tree) => tree.submodules.has(path) || isInGeneratorDirectory(tree, path))
  if (changedPaths.length === 0) return false
  if (changedPaths.some(isSuspect)) return true
  // No manifest differs, so one revision's are enough.
  const names = [...new Set(changedPaths.map((path) => posix.basename(path)))]
  const mayName = (text: string, path: string): boolean =>
    names.some((name) => text.includes(name)) ||
    ARTIFACT_GENERATOR.test(text) ||
    (KUSTOMIZATION_FILE.test(path) && MAY_HIDE_A_NAME.test(text))
  return [...head.files].some(
    ([path, file]) => (isYamlPath(path) || KUSTOMIZATION_FILE.test(path)) && mayName(readableText(file), path),
  )
}
