import { ancestorsOf, type FileTree, parentOf, type TreeFile } from '../files/tree.ts'
import { type Applier, type ApplierPair, failuresOf, hasFailed } from '../fleet/applier.ts'
import { readableText } from '../fleet/roots/directories.ts'
import { nameOf } from '../fleet/roots/paths.ts'
import type { ClusterState } from '../fleet/state.ts'
import type { Revisions } from '../git/revisions.ts'
import { kustomizationFilesIn } from '../kustomize/flux-edits.ts'
import { KUSTOMIZATION_NAMES } from '../kustomize/kustomization-file.ts'
import { isDefined } from '../lib/collections.ts'
import { once } from '../lib/memo.ts'
import { SIDES } from '../lib/sides.ts'
import type { Fate } from '../plan/codes.ts'
import { type Finding, uncheckedFinding, warning } from '../plan/finding.ts'
import { isLooseManifest, isNearBuild, isToolFile, type ReadParts, usesServedApi } from './meant-for-cluster.ts'
import { bestGuess, guessForFile, sourceRemedy } from './source-guess.ts'
import { type ForeignSource, foreignSourceOf, isSuspected } from './unread-sources.ts'

/** What becomes of one changed file. Without a fate, no build could read it. */
export interface Account {
  fate?: Fate
  finding?: Finding | undefined
}

/** An applier that may read files which it is not seen to read. */
interface BlindSpot {
  /** A clause, such as "the source of NAME was not read". */
  why: string
  source: ForeignSource | undefined
}

const isData = (path: string): boolean => /\.(ya?ml|json)$/i.test(path)

/** Its children go on reconciling, but no revision shows who they are. */
function hidesChildren({ base, head }: ApplierPair): boolean {
  if (!head || failuresOf(head).length === 0 || (base && failuresOf(base).length === 0)) return false
  return (
    head.policy.correctsDrift &&
    head.inputs.isLocal &&
    ((!head.parent && head.policy.hasInventory) || head.kind.mayNest(head.inputs))
  )
}

function blindSpotOf(applier: Applier, state: ClusterState): BlindSpot | undefined {
  const { kind, inputs, result, name, policy } = applier
  if (hasFailed(applier) && !policy.correctsDrift && kind.mayNest(inputs))
    return { why: `${name} was not rendered`, source: undefined }
  const why = kind.blindSpot?.(inputs, result, name)
  const source = why === undefined ? undefined : foreignSourceOf(applier, state)
  return why === undefined || source?.suspectedOn === 'never' ? undefined : { why, source }
}

function readParts(pairs: readonly ApplierPair[]): ReadParts & { paths: ReadonlySet<string> } {
  const inputs = pairs.flatMap((pair) => SIDES.flatMap((side) => pair[side]?.inputs.files ?? []))
  const files = [...new Set(inputs.map(({ file }) => file))]
  const paths = new Set(files.map(({ repoPath }) => repoPath).filter(isDefined))
  return {
    paths,
    directories: new Set([...new Set([...paths].map(parentOf))].flatMap((each) => [each, ...ancestorsOf(each)])),
    mentions: (text) => files.some((file) => readableText(file).includes(text)),
  }
}

/** A file that is no YAML reaches a build only by being named in a kustomization, or by lying in a chart. */
function mayBeInput(tree: FileTree, path: string): boolean {
  if (isToolFile(tree, path)) return false
  const isInChart = ancestorsOf(path).some((directory) => tree.files.has(`${directory}/Chart.yaml`))
  if (isData(path) || isInChart || nameOf(path) === '.sourceignore') return true
  return [...tree.files].some(
    ([other, file]) => KUSTOMIZATION_NAMES.includes(nameOf(other)) && readableText(file).includes(nameOf(path)),
  )
}

/** Accounts for the changed files that no known applier reads. An edit to one is usually a forgotten entry. */
export function unreadFiles(states: readonly ClusterState[], { trees }: Revisions): (path: string) => Account {
  const pairs = states.flatMap(({ appliers }) => [...appliers.values()])
  const broken = once(() => pairs.find(hidesChildren)?.head)
  const read = once(() => readParts(pairs))
  const blindSpots = once(() =>
    states.flatMap((state) =>
      [...state.appliers.values()].flatMap(({ head }) => (head && blindSpotOf(head, state)) ?? []),
    ),
  )

  /** The unread part that most likely includes a file, and how to have it read. */
  const suspectFor = (tree: FileTree, file: string): { why: string; remedy?: string } | undefined => {
    const guesses = blindSpots().flatMap(({ why, source }) => {
      const guess = source && guessForFile(tree, source, file)
      return guess && isSuspected(guess.source, guess.evidence) ? { ...guess, why } : []
    })
    const guess = bestGuess(guesses)
    if (!guess?.evidence && !isLooseManifest(tree, file, read())) return undefined
    if (guess) return { why: guess.why, remedy: sourceRemedy(guess) }
    const { why, source } = blindSpots().find((each) => !each.source || isSuspected(each.source, undefined)) ?? {}
    const remedy = source && `If that source is a directory of this repository, add --source ${source.id}=DIR.`
    return why === undefined ? undefined : { why, remedy }
  }

  /** With `--path`, a cluster that was not found may read any file but one that a planned kustomization would list. */
  const mayBeReadElsewhere = (file: string): boolean => {
    if (!states.some(({ cluster }) => cluster.isNamed)) return false
    const [nearest] = ancestorsOf(file).flatMap((directory) => kustomizationFilesIn(trees.base, directory))
    const isListed = ([path, other]: [string, TreeFile]): boolean =>
      KUSTOMIZATION_NAMES.includes(nameOf(path)) &&
      !read().paths.has(path) &&
      !file.startsWith(`${parentOf(path)}/`) &&
      readableText(other).includes(`/${nameOf(file)}`)
    return nearest === undefined || !read().paths.has(nearest) || [...trees.head.files].some(isListed)
  }

  return (file) => {
    const side = trees.head.files.has(file) ? 'head' : 'base'
    const tree = trees[side]
    const source = { file, side: side === 'base' ? ('base' as const) : undefined }
    const unknown = (why: string, remedy: string | undefined): Account => ({
      fate: 'unknown',
      finding: uncheckedFinding('unread-file', `No planned Kustomization reads ${file}, but ${why}.`, {
        source,
        remedy,
      }),
    })
    if (!mayBeInput(tree, file)) return {}
    if (broken())
      return unknown(`${broken()?.name} does not build, so its children are unknown and might`, 'Mend that first.')
    const suspect = suspectFor(tree, file)
    if (suspect) return unknown(`${suspect.why}, which might include it`, suspect.remedy)

    const isManifest = isLooseManifest(tree, file, read()) && usesServedApi(tree, file, read())
    if (!isManifest) return isData(file) && isNearBuild(file, read()) ? { fate: 'unread' } : {}
    if (side === 'base' || mayBeReadElsewhere(file)) return { fate: 'unread' }
    const message = `No Kustomization reads ${file}, so this edit reaches no cluster.`
    const remedy = 'List it in a kustomization.yaml if it should.'
    return { fate: 'unread', finding: warning('unread-file', message, { source, remedy }) }
  }
}
