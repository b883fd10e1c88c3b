import { posix } from 'node:path'
import { groupBy, sortBy } from '../lib/collections.ts'
import { kindOf } from '../plan/ids.ts'
import type { Change, SourceLocation } from '../plan/plan.ts'
import { isDangerous } from '../plan/verdict.ts'
import { ownersOf } from './objects.ts'
import { locationText } from './phrase.ts'

/** What one cause deletes, recreates or puts at risk, in every cluster where it does the same. */
export interface Loss {
  fate: 'deleted' | 'recreated' | 'at-risk'
  /** The one object, or the owner or Namespace that takes the others along. */
  root: Change | undefined
  /** All but the root: volumes first, then whatever else holds data. */
  others: Change[]
  /** The same objects in all of its clusters. */
  changes: Change[]
  source: SourceLocation | undefined
}

export const losesData = (change: Change): boolean => change.risks.includes('data-loss')

function fateOf({ action, risks }: Change): Loss['fate'] {
  if (action === 'deleted') return 'deleted'
  return risks.includes('recreate') ? 'recreated' : 'at-risk'
}

const conditionsOf = ({ race, blocked, later }: Change): boolean[] =>
  [race, blocked, later].map(Boolean)

function urgency(change: Change): string {
  if (!losesData(change)) return '2'
  return kindOf(change.id).startsWith('PersistentVolume') ? '0' : '1'
}

/** Finds the outermost of these changes that takes another along. They are of one cluster and one fate. */
function rootFinder(changes: readonly Change[]): (change: Change) => Change {
  const byId = new Map(changes.map((change) => [`${change.destination} ${change.id}`, change]))
  const find = (id: string, destination?: string): Change | undefined =>
    byId.get(`${destination} ${id}`)
  const outermostOwner = (start: Change): Change => {
    const chain = new Set([start])
    // A set's iterator also visits what is added on the way, and owners that form a cycle are added once.
    for (const change of chain) {
      const [owner] = ownersOf(change).flatMap(
        (id) => find(id, change.destination) ?? find(id) ?? [],
      )
      if (owner) chain.add(owner)
    }
    return [...chain].at(-1) as Change
  }
  return (change) => {
    const owner = outermostOwner(change)
    const [, namespace, name] = owner.id.split('/')
    const container =
      name === undefined ? undefined : find(`Namespace/${namespace}`, owner.destination)
    return container ? outermostOwner(container) : owner
  }
}

/** Objects that no lost owner takes along belong together if one line, one directory or the charts drop them. */
function causeOf({ removedAt, source, release, kustomization }: Change): string {
  if (release) return 'charts'
  if (removedAt) return locationText(removedAt)
  return source ? posix.dirname(source.file) : kustomization
}

/** The line, the file or the directory that they all come from. */
function sharedSource(roots: Change[]): SourceLocation | undefined {
  const sources = roots.map(({ removedAt, source }) => removedAt ?? source)
  const [first] = sources
  if (!first) return undefined
  const share = (part: (source: SourceLocation) => string): boolean =>
    sources.every((source) => source && part(source) === part(first))
  if (share(locationText)) return first
  if (share(({ file }) => file)) return { ...first, line: undefined }
  const directoryOf = ({ file }: SourceLocation): string => `${posix.dirname(file)}/`
  return share(directoryOf) ? { ...first, file: directoryOf(first), line: undefined } : undefined
}

function lossesAmong(changes: Change[]): Loss[] {
  const families = [...groupBy(changes, rootFinder(changes))]
  // A release that goes with the rest of its directory is one app, but two Kustomizations are two.
  const byCause = groupBy(families, ([root]) =>
    /^(Kustomization|ResourceSet|Namespace)$/.test(kindOf(root.id)) ? root : causeOf(root),
  )
  return [...byCause.values()].map((related) => {
    const roots = related.map(([root]) => root)
    const all = related.flatMap(([, family]) => family)
    const root = roots.length === 1 ? roots[0] : undefined
    const others = sortBy(
      all.filter((change) => change !== root),
      (change) => urgency(change) + change.id,
    )
    return {
      fate: fateOf(all[0] as Change),
      root,
      others,
      changes: all,
      source: sharedSource(roots),
    }
  })
}

export function foldLosses(changes: readonly Change[]): Loss[] {
  const comparable = groupBy(changes.filter(isDangerous), (change) =>
    JSON.stringify([change.cluster, fateOf(change), ...conditionsOf(change)]),
  )
  const alike = groupBy([...comparable.values()].flatMap(lossesAmong), ({ fate, root, changes }) =>
    JSON.stringify([
      fate,
      root?.id,
      changes.map((change) => [change.id, change.destination, change.risks, conditionsOf(change)]),
    ]),
  )
  const losses = [...alike.values()].map((same) => ({
    ...(same[0] as Loss),
    changes: same.flatMap((loss) => loss.changes),
  }))
  return sortBy(losses, (loss) => (loss.changes.some(losesData) ? '0' : '1'))
}
