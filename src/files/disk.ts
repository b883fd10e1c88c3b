import { mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { UserError } from '../system/errors.ts'
import { type FileTree, joinInside, memoryTree } from './tree.ts'

/** A directory outside the repository, without its links and its `.git`. */
export function readDirectory(root: string): FileTree {
  if (!statSync(root, { throwIfNoEntry: false })?.isDirectory())
    throw new UserError(`${root} is not a directory. Check the path.`)
  const read = (directory: string): [string, Buffer][] =>
    readdirSync(join(root, directory), { withFileTypes: true }).flatMap(
      (entry): [string, Buffer][] => {
        const path = joinInside(directory, entry.name)
        if (entry.isDirectory()) return entry.name === '.git' ? [] : read(path)
        return entry.isFile() ? [[path, readFileSync(join(root, path))]] : []
      },
    )
  return memoryTree(read(''))
}

export function writeFiles(
  root: string,
  files: Iterable<readonly [string, Buffer | string]>,
): void {
  const made = new Set<string>()
  for (const [path, content] of files) {
    const target = join(root, joinInside(path))
    if (!made.has(dirname(target))) mkdirSync(dirname(target), { recursive: true })
    made.add(dirname(target))
    writeFileSync(target, content)
  }
}
