import { posix } from 'node:path'
import { CONFIGS } from '../build/nmanifest/layout.ts'
import type { Revisions } from '../sources/revisions.ts'
import { ancestorsOf, type FileTree, joinInside, parentOf, textOf } from '../sources/tree.ts'
import { yamlFilesWhere } from './entry-points.ts'

const MANIFEST_NAME = /(\.(ya?ml|json|tgz|gz)|(^|\/)(Kustomization|\.sourceignore|\.gitmodules))$/i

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
    base.hasDirectory(parentOf(path)) !== head.hasDirectory(parentOf(path)) ||
    [base, head].some((tree) => tree.submodules.has(path) || isInGeneratorDirectory(tree, path))
  if (changedPaths.some(isSuspect)) return true
  // No manifest differs, so one revision's are enough. A generator's glob may match without naming anything.
  const names = [
    ...new Set(changedPaths.map((path) => posix.basename(path))),
    ...(changedPaths.length > 0 ? ['kind: ArtifactGenerator'] : []),
  ]
  const namesOne = (text: string): boolean => names.some((name) => text.includes(name))
  return (
    yamlFilesWhere(head, namesOne).length > 0 ||
    [...head.files].some(([path, file]) => posix.basename(path) === 'Kustomization' && namesOne(textOf(file)))
  )
}
