import { readDirectory } from '../files/disk.ts'
import type { FileTree } from '../files/tree.ts'
import type { Revisions } from '../git/revisions.ts'
import { bothSides, type Sides } from '../lib/sides.ts'
import type { Draft } from '../plan/draft.ts'
import { type Finding, uncheckedFinding } from '../plan/finding.ts'
import type { Options } from './options.ts'
import { pathInRepository } from './repository-path.ts'

/** Splits `NAME=VALUE` at the first equals sign. */
export function splitAssignment(text: string): [string, string] {
  const index = text.indexOf('=')
  return [text.slice(0, index), text.slice(index + 1)]
}

function treesOf(directory: string, revisions: Revisions): Sides<FileTree> {
  const inside = pathInRepository(directory, revisions)
  if (inside !== undefined) return bothSides((side) => revisions.trees[side].subtree(inside))
  const outside = readDirectory(directory)
  return { base: outside, head: outside }
}

/** The content of each source that `source` maps to a directory. */
export function readMappedSources(
  { source }: Options,
  revisions: Revisions,
): Map<string, Sides<FileTree>> {
  return new Map(
    source.map(splitAssignment).map(([key, directory]) => [key, treesOf(directory, revisions)]),
  )
}

/** A directory that Git does not track has no base, so an edit to it cannot show as a change. */
export function outsideSourceFindings(
  { options, revisions }: { options: Options; revisions: Revisions },
  { changes }: Draft,
): Finding[] {
  const isComparedWithCluster = options.all && options.target === 'cluster'
  if (isComparedWithCluster || changes.some(({ cause }) => cause === 'change')) return []
  return options.source
    .map(splitAssignment)
    .filter(([, directory]) => pathInRepository(directory, revisions) === undefined)
    .map(([key, directory]) =>
      uncheckedFinding(
        'source-unknown',
        `${key} is read from ${directory}, which is outside what this repository tracks. That directory is the same at both revisions, so changes to it are not in this plan.`,
        { remedy: 'Commit the directory, or compare it with a live cluster under --all.' },
      ),
    )
}
