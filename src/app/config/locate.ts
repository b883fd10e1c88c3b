import { readFileSync, statSync } from 'node:fs'
import { type FileTree, memoryFile, type TreeFile } from '../../files/tree.ts'
import type { Revisions } from '../../git/revisions.ts'
import { UserError } from '../../system/errors.ts'
import { possiblePaths } from '../repository-path.ts'

export interface ComparedRevisions {
  revisions: Revisions
  /** The newest commit of the base. The compared one is older for a branch that is behind. */
  baseTip: string
}

export interface Copy {
  name: string
  file: TreeFile
}

/** A file of settings. */
export interface Copies {
  base: Copy | undefined
  /** Only if the change adds or edits it. */
  head: Copy | undefined
  /** The change adds, edits or removes it. */
  isChanged: boolean
}

const DEFAULT_NAMES = ['.flux-plan.yaml', '.flux-plan.yml']

function copyIn(tree: FileTree, paths: readonly string[]): Copy | undefined {
  for (const name of paths) {
    const file = tree.files.get(name)
    if (file) return { name, file }
    // It stands for the file with no content that can be read, which the parser then refuses.
    if (tree.dropped.has(name)) return { name, file: memoryFile(Buffer.from('a symbolic link')) }
  }
  return undefined
}

/**
 * The copy at the base's tip is used. Otherwise a branch that starts from an old commit would
 * escape the rules made since.
 */
async function copiesOf(
  paths: readonly string[],
  { revisions, baseTip }: ComparedRevisions,
): Promise<Copies> {
  const { git, commits, trees } = revisions
  const comparison = [
    '--literal-pathspecs',
    'diff-tree',
    '--quiet',
    '-r',
    commits.base,
    baseTip,
    '--',
    ...paths,
  ]
  const isSameAtTip =
    paths.length === 0 || baseTip === commits.base || (await git.run(comparison)).ok
  const [before, head] = [copyIn(trees.base, paths), copyIn(trees.head, paths)]
  const isChanged = before?.file.id !== head?.file.id
  return {
    base: isSameAtTip ? before : copyIn(await git.tree(baseTip, true), paths),
    head: isChanged ? head : undefined,
    isChanged,
  }
}

/**
 * A file that an option names. One that is not in the repository is the user's own, and is read
 * from the disk.
 */
export async function locateNamed(
  typed: string,
  noun: string,
  comparison: ComparedRevisions,
): Promise<Copies> {
  const copies = await copiesOf(
    possiblePaths(typed, comparison.revisions.git.directory).filter(Boolean),
    comparison,
  )
  if (copies.base || copies.isChanged) return copies
  if (statSync(typed, { throwIfNoEntry: false })?.isDirectory() !== false)
    throw new UserError(`The ${noun} ${typed} does not exist. Check the path.`)
  return { ...copies, base: { name: typed, file: memoryFile(readFileSync(typed)) } }
}

export function locateConfig(
  typed: string | undefined,
  comparison: ComparedRevisions,
): Promise<Copies> {
  return typed === undefined
    ? copiesOf(DEFAULT_NAMES, comparison)
    : locateNamed(typed, 'configuration', comparison)
}
