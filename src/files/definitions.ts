import { cached } from '../lib/memo.ts'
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

const holders = new WeakMap<FileTree, Map<string, TreeFile[]>>()

function filesHolding(tree: FileTree, word: string): TreeFile[] {
  const byWord = cached(holders, tree, () => new Map<string, TreeFile[]>())
  return cached(byWord, word, () =>
    [...tree.files].flatMap(([path, file]) =>
      /\.(ya?ml|json)$/.test(path) && holdsAll(file, [word]) ? [file] : [],
    ),
  )
}

/**
 * The objects in the files that hold all these words, whoever applies them. The rarest word goes
 * first.
 */
export function objectsInFiles(tree: FileTree, word: string, ...words: string[]): KubeObject[] {
  return filesHolding(tree, word)
    .filter((file) => holdsAll(file, words))
    .flatMap(documentsOf)
    .filter(isKubeObject)
}

/** The CustomResourceDefinitions in a tree's files. `words` spare parsing the files without. */
export function definitionsInFiles(tree: FileTree, ...words: string[]): KubeObject[] {
  return objectsInFiles(tree, 'CustomResourceDefinition', ...words).filter(isCrd)
}
