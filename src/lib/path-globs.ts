import { compilePathGlob } from './glob.ts'

/**
 * Whether a path, or a directory above it, matches one of the globs. They count from the root, and
 * `**` spans directories.
 */
export function matchesAnyPath(globs: readonly string[]): (path: string) => boolean {
  const matchers = globs.map((glob) =>
    compilePathGlob(glob.split('/').filter((part) => part !== '' && part !== '.')),
  )
  return (path) => matchers.some((matchedLengths) => matchedLengths(path.split('/')).length > 0)
}
