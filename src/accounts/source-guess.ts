import { posix } from 'node:path'
import { ancestorsOf, type FileTree, isWithin, isYamlPath, joinInside } from '../files/tree.ts'
import { graphOf } from '../kustomize/graph.ts'
import { best } from '../lib/collections.ts'
import { isSetAside } from '../roots/paths.ts'

/** A source that was not read, and that a pipeline may publish from this repository. */
export interface UnreadSource {
  /** `Kind/namespace/name`. */
  id: string
  url: string | undefined
  /** The `spec.path` of the Kustomization that uses the source. */
  path: string
}

export interface SourceGuess<Source> {
  source: Source
  directory: string
  /** `path`: the Kustomization's path exists in the directory. `name`: only names are alike. */
  evidence: 'path' | 'name' | undefined
}

const wordsOf = (text: string): string[] => text.toLowerCase().match(/[a-z0-9]+/g) ?? []

/** Scores the words that a source's name or address shares with a directory and its parent. */
function likeness({ id, url = '' }: UnreadSource, directory: string): number {
  const words = new Set(wordsOf(`${posix.basename(id)} ${posix.basename(url)}`))
  const shared = (name: string): number =>
    wordsOf(name).filter((word) =>
      [word, `${word}s`, word.replace(/s$/, '')].some((form) => words.has(form)),
    ).length
  return (
    2 * shared(posix.basename(directory)) +
    Math.min(1, shared(posix.basename(posix.dirname(directory))))
  )
}

function guessOf<Source extends UnreadSource>(
  source: Source,
  directory: string,
): SourceGuess<Source> {
  if (joinInside(source.path) !== '') return { source, directory, evidence: 'path' }
  return { source, directory, evidence: likeness(source, directory) > 0 ? 'name' : undefined }
}

const scoreOf = ({ source, directory, evidence }: SourceGuess<UnreadSource>): number =>
  (evidence === 'path' ? 10 : 0) + likeness(source, directory)

/** The directory that, published as this source, makes its Kustomization read a file. */
export function guessForFile<Source extends UnreadSource>(
  tree: FileTree,
  source: Source,
  file: string,
): SourceGuess<Source> | undefined {
  const leadsToFile = (directory: string): boolean => {
    const built = joinInside(directory, source.path)
    return (
      tree.hasDirectory(built) &&
      [...graphOf(tree).included([built])].some((each) => isWithin(file, each))
    )
  }
  const roots = source.id.startsWith('GitRepository/') ? [''] : ancestorsOf(file)
  return bestGuess(roots.filter(leadsToFile).map((directory) => guessOf(source, directory)))
}

export const bestGuess = <Guess extends SourceGuess<UnreadSource>>(
  guesses: Guess[],
): Guess | undefined => best(guesses, scoreOf)

/** The directory that is published as a source, if its name or the path in it gives a sign. */
export function guessDirectory(
  tree: FileTree,
  source: UnreadSource,
): SourceGuess<UnreadSource> | undefined {
  const all = source.id.startsWith('GitRepository/')
    ? ['']
    : new Set([...tree.files.keys()].filter(isYamlPath).flatMap(ancestorsOf))
  const candidates = [...all].filter(
    (each) => !isSetAside(each) && tree.hasDirectory(joinInside(each, source.path)),
  )
  // A path such as `./staging` names an environment, and so is found under `clusters/` too.
  const guesses = candidates
    .filter((each) => posix.basename(each) !== 'clusters' || likeness(source, each) > 0)
    .sort((a, b) => a.length - b.length)
    .map((directory) => guessOf(source, directory))
  return bestGuess(guesses.filter(({ evidence }) => evidence))
}

export function sourceRemedy({ source, directory }: SourceGuess<UnreadSource>): string {
  const line = `${source.id}=${directory || '.'}`
  return `If that source holds ${directory || 'this repository'}, add --source ${line}, or "source: ${line}" to the action's inputs.`
}
