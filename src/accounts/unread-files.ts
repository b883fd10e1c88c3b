import { readableText } from '../files/readable-text.ts'
import { ancestorsOf, documentsOf, type FileTree, isWithin, parentOf } from '../files/tree.ts'
import type { ClusterState } from '../fleet/state.ts'
import type { Revisions } from '../git/revisions.ts'
import { graphOf, isKustomizationFile, kustomizationFilesIn } from '../kustomize/graph.ts'
import { groupBy, isDefined } from '../lib/collections.ts'
import { once } from '../lib/memo.ts'
import { SIDES, type Sides } from '../lib/sides.ts'
import { isEqual } from '../manifest/json.ts'
import type { Fate } from '../plan/codes.ts'
import { type Finding, uncheckedFinding, warning } from '../plan/finding.ts'
import { nameOf } from '../roots/paths.ts'
import { BlindSpots, type Doubt } from './blind-spots.ts'
import {
  isLooseManifest,
  isToolFile,
  nearestBuild,
  type ReadParts,
  readParts,
  usesServedApi,
} from './meant-for-cluster.ts'

/** What becomes of a changed file that no known applier reads. A file of a tool has no fate. */
interface UnreadAccount extends Partial<Doubt> {
  path: string
  fate?: Fate
}

const NAMED_FILES = 3

const isData = (path: string): boolean => /\.(ya?ml|json)$/i.test(path)

/** Whether a build could read a file: YAML, JSON, a part of a chart, or a file that is named. */
function mayBeInput(tree: FileTree, path: string): boolean {
  if (isToolFile(tree, path)) return false
  const isInChart = ancestorsOf(path).some((directory) => tree.files.has(`${directory}/Chart.yaml`))
  if (isData(path) || isInChart || nameOf(path) === '.sourceignore') return true
  return isKustomizationFile(path) || graphOf(tree).namersOf(path).length > 0
}

/**
 * With `--path`, clusters may exist that were not found. Such a cluster may read a file, unless the
 * nearest kustomization above the file is planned and no unplanned kustomization names the file.
 */
function mayBeReadElsewhere(trees: Sides<FileTree>, file: string, read: ReadParts): boolean {
  const [nearest] = ancestorsOf(file).flatMap((directory) =>
    kustomizationFilesIn(trees.base, directory),
  )
  const graph = graphOf(trees.head)
  const isUnplanned = (directory: string): boolean =>
    !isWithin(file, directory) && !read.paths.has(graph.listing(directory).file ?? '')
  return nearest === undefined || !read.paths.has(nearest) || graph.namersOf(file).some(isUnplanned)
}

/** Whether the change adds a commented-out entry that leads to the file, as authors park apps. */
function isParkedByChange(trees: Sides<FileTree>, file: string): boolean {
  return ancestorsOf(file).some((directory) => {
    const [before = [], after = []] = SIDES.map((side) => {
      const kustomization = trees[side].files.get(
        kustomizationFilesIn(trees[side], directory)[0] ?? '',
      )
      const comments = readableText(kustomization).matchAll(/^\s*#\s*-\s+(?:\.\/)?([^\s/]+)/gm)
      return [...comments].map(([, entry]) => entry)
    })
    const [next] = file.slice(directory === '' ? 0 : directory.length + 1).split('/')
    return after.includes(next) && !before.includes(next)
  })
}

/** Whether an edit alters only the comments or the formatting of a file. */
function keepsDocuments(trees: Sides<FileTree>, path: string): boolean {
  const [before, after] = SIDES.map((side) => trees[side].files.get(path))
  const documents = before ? documentsOf(before) : []
  return documents.length > 0 && after !== undefined && isEqual(documents, documentsOf(after))
}

/** Where the entry for an unread file is missing: that of the file, or of its outermost folder. */
function remedyFor(tree: FileTree, file: string, read: ReadParts, usesFlux: boolean): string {
  const outermostUnread = ancestorsOf(file).findLast(
    (directory) => directory !== '' && !read.directories.has(directory),
  )
  const ownFolder = isKustomizationFile(file) ? parentOf(file) || undefined : undefined
  const folder = outermostUnread ?? ownFolder
  // An entry in a kustomization that is itself unread would not help.
  const kustomization =
    kustomizationFilesIn(tree, parentOf(folder ?? file)).find((path) => read.paths.has(path)) ??
    'a kustomization.yaml that Flux builds'
  if (folder === undefined) return `If it should, add an entry to ${kustomization}.`
  if (!usesFlux) return `If Flux applies ${folder} from elsewhere, plan it with --path ${folder}.`
  return `If it should, list ${folder} in ${kustomization} or point a Kustomization at it.`
}

/** One finding for all files with the same cause, such as those of an app that nothing lists. */
function findingOf(accounts: UnreadAccount[], { head }: Sides<FileTree>): Finding {
  const [{ path, why, remedy }] = accounts as [UnreadAccount]
  const more = accounts.length - NAMED_FILES
  const named = accounts.slice(0, NAMED_FILES).map((account) => account.path)
  const files = `${named.join(', ')}${more > 0 ? ` and ${more} more` : ''}`
  const details = {
    source: { file: path, side: head.files.has(path) ? undefined : ('base' as const) },
    remedy,
  }
  if (why === undefined)
    return warning(
      'unread-file',
      `No Kustomization reads ${files}, so this edit reaches no cluster.`,
      details,
    )
  const them = accounts.length > 1 ? 'them' : 'it'
  const message = `No planned Kustomization reads ${files}, but ${why}, which might include ${them}.`
  return uncheckedFinding('unread-file', message, details)
}

/** Accounts for the changed files that no known applier reads, often for a forgotten entry. */
export function accountForUnread(
  paths: readonly string[],
  states: readonly ClusterState[],
  { trees }: Revisions,
): { fates: Map<string, Fate | undefined>; findings: Finding[] } {
  const read = once(() => readParts(states))
  const blindSpots = new BlindSpots(states, read)
  const isNamed = states.some(({ cluster }) => cluster.isNamed)
  const usesFlux = states.some(({ cluster }) => cluster.flavour === 'flux')

  const accountFor = (path: string): UnreadAccount => {
    const isRemoved = !trees.head.files.has(path)
    const tree = isRemoved ? trees.base : trees.head
    if (!mayBeInput(tree, path)) return { path }
    const doubt = blindSpots.doubtAbout(tree, path)
    if (doubt) return { path, fate: 'unknown', ...doubt }
    const isManifest = isLooseManifest(tree, path, read()) && usesServedApi(tree, path, read())
    if (!isManifest)
      return isData(path) && isDefined(nearestBuild(path, read()))
        ? { path, fate: 'unread' }
        : { path }
    const isNoSurprise =
      isRemoved ||
      keepsDocuments(trees, path) ||
      isParkedByChange(trees, path) ||
      (isNamed && mayBeReadElsewhere(trees, path, read()))
    return {
      path,
      fate: 'unread',
      remedy: isNoSurprise ? undefined : remedyFor(tree, path, read(), usesFlux),
    }
  }

  const accounts = paths.map(accountFor)
  const reported = accounts.filter(({ why, remedy }) => why ?? remedy)
  const byCause = groupBy(reported, ({ why, remedy }) => `${why} ${remedy}`)
  return {
    fates: new Map(accounts.map(({ path, fate }) => [path, fate])),
    findings: [...byCause.values()].map((group) => findingOf(group, trees)),
  }
}
