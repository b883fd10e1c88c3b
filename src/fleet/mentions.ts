/** Searches the inputs of appliers for a word, to choose which of them are worth rendering. */
import type { ApplierInputs, ReadFile } from '../appliers/kind.ts'
import { documentsOf, isYamlPath, type TreeFile, textOf } from '../files/tree.ts'
import { cached } from '../lib/memo.ts'
import { toJsonText } from '../manifest/json.ts'
import { LimitError } from '../system/errors.ts'
import type { Applier } from './applier.ts'

const parsedTexts = new WeakMap<TreeFile, string>()
const specTexts = new WeakMap<ApplierInputs, string>()

/** A YAML file without its comments. Any other file, or one that does not parse, stays whole. */
export function parsedText(file: TreeFile): string {
  return cached(parsedTexts, file, () => {
    const documents = isYamlPath(file.repoPath ?? '') ? documentsOf(file) : []
    return documents.length > 0 ? toJsonText(documents) : textOf(file)
  })
}

/** A comment is no mention. A file that is too large to read may mention anything. */
export function fileMentions({ file }: Pick<ReadFile, 'file'>, word: string): boolean {
  try {
    return textOf(file).includes(word) && parsedText(file).includes(word)
  } catch (error) {
    if (error instanceof LimitError) return true
    throw error
  }
}

/** Whether a word stands in an applier's spec, variables or files. */
export function mentions({ object, inputs }: Applier, word: string): boolean {
  const spec = cached(specTexts, inputs, () => {
    const variables = [...(inputs.variables?.values.values() ?? [])]
    return [toJsonText(object), ...variables.map(({ text }) => text)].join('\n')
  })
  return spec.includes(word) || inputs.files.some((file) => fileMentions(file, word))
}
