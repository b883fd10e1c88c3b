import { LimitError } from '../system/errors.ts'
import { type TreeFile, textOf } from './tree.ts'

/**
 * The text of a file, for searching. A missing file counts as empty. So does a file that is too
 * large to read, since the build that needs the file reports that.
 */
export function readableText(file: TreeFile | undefined): string {
  try {
    return file ? textOf(file) : ''
  } catch (error) {
    if (error instanceof LimitError) return ''
    throw error
  }
}
