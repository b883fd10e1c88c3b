import { isCrd, isKubeObject, type KubeObject } from '../manifest/object.ts'
import { LimitError } from '../system/errors.ts'
import { documentsOf, type FileTree, type TreeFile, textOf } from './tree.ts'

function holdsAll(file: TreeFile, words: readonly string[]): boolean {
  try {
    return words.every((word) => textOf(file).includes(word))
  } catch (error) {
    // A file that is too large to read is left to the build that needs it.
    if (error instanceof LimitError) return false
    throw error
  }
}

/** The objects in the files that hold all these words, whoever applies them. */
export function objectsInFiles(tree: FileTree, ...words: string[]): KubeObject[] {
  return [...tree.files]
    .filter(([path, file]) => /\.(ya?ml|json)$/.test(path) && holdsAll(file, words))
    .flatMap(([, file]) => documentsOf(file))
    .filter(isKubeObject)
}

/** The CustomResourceDefinitions in a tree's files. `words` spare parsing the files without. */
export function definitionsInFiles(tree: FileTree, ...words: string[]): KubeObject[] {
  return objectsInFiles(tree, 'CustomResourceDefinition', ...words).filter(isCrd)
}
