import { existsSync, realpathSync } from 'node:fs'
import { isAbsolute, relative, resolve } from 'node:path'
import { joinInside } from '../files/tree.ts'
import type { Revisions } from '../git/revisions.ts'
import { SIDES } from '../lib/sides.ts'

/**
 * The paths inside the repository that an option may mean, best first. The option counts from the
 * current directory or from the repository's root. Symbolic links are followed last, since a pull
 * request can replace the file with a link.
 */
export function possiblePaths(typed: string, repository: string): string[] {
  const followed = existsSync(typed) ? [relative(repository, realpathSync(typed))] : []
  return [relative(repository, resolve(typed)), typed, ...followed]
    .filter((path) => !isAbsolute(path) && !/^\.\.(\/|$)/.test(path))
    .map((path) => joinInside(path))
}

/** The path inside the repository that an option means, if either revision has it. */
export function pathInRepository(typed: string, { git, trees }: Revisions): string | undefined {
  return possiblePaths(typed, git.directory).find((path) =>
    SIDES.some((side) => trees[side].files.has(path) || trees[side].hasDirectory(path)),
  )
}
