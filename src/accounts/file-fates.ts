import { type ApplierPair, hasFailed, renderedBy } from '../fleet/applier.ts'
import type { ClusterState } from '../fleet/state.ts'
import type { Revisions } from '../git/revisions.ts'
import { cached } from '../lib/memo.ts'
import { SIDES } from '../lib/sides.ts'
import { isEqual } from '../manifest/json.ts'
import { keyOf, refOf } from '../manifest/object.ts'
import type { Fate } from '../plan/codes.ts'
import type { Finding } from '../plan/finding.ts'
import type { FileFate } from '../plan/plan.ts'
import { noEffectFinding } from './no-effect.ts'
import { accountForUnread } from './unread-files.ts'

interface FileAccount {
  fate: Fate
  finding?: Finding | undefined
}

/**
 * The files that declare the objects which differ between the revisions. Undefined stands for an
 * object that no file of this repository declares.
 */
function originsOfDifferences({ base, head }: ApplierPair): Set<string | undefined> {
  if (base?.result === head?.result) return new Set()
  const [before, after] = [base, head].map(
    (applier) =>
      new Map(renderedBy(applier).map((applied) => [keyOf(refOf(applied.object)), applied])),
  )
  const keys = new Set([...(before?.keys() ?? []), ...(after?.keys() ?? [])])
  const differing = [...keys].filter(
    (key) => !isEqual(before?.get(key)?.object, after?.get(key)?.object),
  )
  return new Set(
    differing.flatMap((key) =>
      [before?.get(key), after?.get(key)].flatMap((applied) =>
        applied ? [applied.locate?.()?.file] : [],
      ),
    ),
  )
}

function isManifestOf({ base, head }: ApplierPair, path: string): boolean {
  return [head, base].some((each) =>
    each?.inputs.files.some(({ file, role }) => file.repoPath === path && role === 'manifest'),
  )
}

/** Whether an old spec prunes an object on the new files, although base and head both have it. */
function isPrunedOnTheWay(pair: ApplierPair, path: string): boolean {
  return pair.mixed.some((state) => {
    const kept = new Set(renderedBy(state).map(({ object }) => keyOf(refOf(object))))
    const lost = hasFailed(state)
      ? []
      : renderedBy(pair.base).filter(({ object }) => !kept.has(keyOf(refOf(object))))
    return lost.some(({ locate }) => !isManifestOf(pair, path) || locate?.()?.file === path)
  })
}

function readersOf(
  states: readonly ClusterState[],
  changed: ReadonlySet<string>,
): Map<string, ApplierPair[]> {
  const readers = new Map<string, ApplierPair[]>()
  for (const pair of states.flatMap(({ appliers }) => [...appliers.values()])) {
    const paths = SIDES.flatMap(
      (side) => pair[side]?.inputs.files.map(({ file }) => file.repoPath ?? '') ?? [],
    )
    for (const path of new Set(paths.filter((each) => changed.has(each))))
      cached(readers, path, (): ApplierPair[] => []).push(pair)
  }
  return readers
}

/** Gives a fate to each changed file that a build could read, so that no edit goes unseen. */
export function accountForFiles(
  states: readonly ClusterState[],
  revisions: Revisions,
  isNotDeployed: (path: string) => boolean,
): { files: FileFate[]; findings: Finding[] } {
  const changed = new Set(revisions.changedPaths)
  const readers = readersOf(states, changed)
  const entryFiles = new Set(
    states
      .filter(({ cluster }) => cluster.unappliedFile === undefined)
      .flatMap(({ cluster }) => SIDES.map((side) => cluster.entries[side]?.declaredIn)),
  )
  const origins = new Map<ApplierPair, Set<string | undefined>>()

  const hasEffect = (pair: ApplierPair, path: string): boolean => {
    const differing = cached(origins, pair, () => originsOfDifferences(pair))
    // A manifest can alter the objects of other files through a replacement. That shows as a
    // difference in an object whose own file did not change.
    return isManifestOf(pair, path)
      ? differing.has(path) || [...differing].some((origin) => !changed.has(origin ?? ''))
      : differing.size > 0
  }

  /** Undefined for a file that no known applier reads. */
  const accountFor = (path: string): FileAccount | undefined => {
    const pairs = readers.get(path) ?? []
    const isReadAtHead = pairs.some(({ head }) =>
      head?.inputs.files.some(({ file }) => file.repoPath === path),
    )
    const failures = pairs.flatMap(({ base, head }) =>
      [base, head].filter(hasFailed).flatMap((each) => each?.result?.failures ?? []),
    )
    if (failures.some(({ level }) => level === 'errors')) return { fate: 'planned' }
    if (failures.length > 0) return { fate: 'unknown' }
    const isPlanned = pairs.some((pair) => hasEffect(pair, path) || isPrunedOnTheWay(pair, path))
    const isLeftBehind = !isReadAtHead && revisions.trees.head.files.has(path)
    if (entryFiles.has(path) && pairs.length === 0) return { fate: 'planned' }
    if (pairs.length === 0 || (isLeftBehind && !isPlanned))
      return isNotDeployed(path) ? { fate: 'unread' } : undefined
    return isPlanned
      ? { fate: 'planned' }
      : { fate: 'no-effect', finding: noEffectFinding(path, pairs, revisions) }
  }

  const accounts = revisions.changedPaths.map((path) => ({ path, ...accountFor(path) }))
  const unreadPaths = accounts.flatMap(({ path, fate }) => (fate ? [] : [path]))
  const unread = accountForUnread(unreadPaths, states, revisions)
  return {
    files: accounts.flatMap(({ path, fate = unread.fates.get(path) }) =>
      fate ? [{ path, fate }] : [],
    ),
    findings: [...accounts.flatMap(({ finding }) => finding ?? []), ...unread.findings],
  }
}
