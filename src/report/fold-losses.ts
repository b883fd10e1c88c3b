import { posix } from 'node:path'
import { groupBy, sortBy } from '../lib/collections.ts'
import { kindOf } from '../plan/ids.ts'
import type { Change, SourceLocation } from '../plan/plan.ts'
import { isDangerous } from '../plan/verdict.ts'
import { distinctLines } from './lines.ts'
import { ownersOf } from './objects.ts'
import { locationText } from './phrase.ts'
import { clustersAmong } from './wording.ts'

/** What one cause deletes, recreates or puts at risk, in every cluster where it does the same. */
export interface Loss {
  fate: 'deleted' | 'recreated' | 'at-risk'
  /** The one object, or the owner or Namespace that takes the others along. */
  root: Change | undefined
  /** All but the root: volumes first, then whatever else holds data. */
  others: Change[]
  /** The same objects in all of its clusters. */
  changes: Change[]
  /** The lines that bring the loss about, which may differ between clusters. */
  causes: { lines: SourceLocation[]; clusters: string[] }[]
}

export const losesData = (change: Change): boolean => change.risks.includes('data-loss')

/** A dangerous change with no field to show is told only among the losses. */
export const hasDiff = (change: Change): boolean =>
  !isDangerous(change) || change.action === 'created' || change.fields.length > 0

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

/** Among changes of one cluster and one fate, finds the outermost that takes a change along. */
function rootFinder(changes: readonly Change[]): (change: Change) => Change {
  const byId = new Map(changes.map((change) => [`${change.destination} ${change.id}`, change]))
  const find = (id: string, destination?: string): Change | undefined =>
    byId.get(`${destination} ${id}`)
  const outermostOwner = (start: Change): Change => {
    const chain = new Set([start])
    // A set's iterator also visits what is added on the way, and a cycle of owners is added once.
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

/** Objects without a lost owner belong together if one line, directory or the charts drop them. */
function causeOf({ removedAt, source, release, kustomization }: Change): string {
  if (release) return 'charts'
  if (removedAt) return locationText(removedAt)
  return source ? posix.dirname(source.file) : kustomization
}

/** The lines that drop these objects. Manifests that go together are named by their place. */
function causingLines(roots: Change[]): SourceLocation[] {
  const lines = distinctLines(roots.flatMap(({ removedAt, source }) => removedAt ?? source ?? []))
  const [first] = lines
  const areRemoved = roots.every(({ removedAt, source }) => !removedAt && source?.side === 'base')
  if (!first || lines.length === 1 || !areRemoved) return lines
  if (lines.every(({ file }) => file === first.file)) return [{ ...first, line: undefined }]
  const directoryOf = ({ file }: SourceLocation): string => `${posix.dirname(file)}/`
  return lines.every((line) => directoryOf(line) === directoryOf(first))
    ? [{ ...first, file: directoryOf(first), line: undefined }]
    : lines
}

function mergeCauses(causes: Loss['causes']): Loss['causes'] {
  const alike = groupBy(causes, ({ lines }) => lines.map(locationText).join('\0'))
  return [...alike.values()].map((same) => ({
    lines: same[0]?.lines ?? [],
    clusters: same.flatMap(({ clusters }) => clusters),
  }))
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
      causes: [{ lines: causingLines(roots), clusters: clustersAmong(all) }],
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
    causes: mergeCauses(same.flatMap((loss) => loss.causes)),
  }))
  return sortBy(losses, (loss) => (loss.changes.some(losesData) ? '0' : '1'))
}
