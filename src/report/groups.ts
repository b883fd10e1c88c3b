import { groupBy } from '../lib/collections.ts'
import type { Change, Problem } from '../plan/plan.ts'

/** One change, and every cluster that gets exactly that. */
export interface ChangeGroup {
  change: Change
  /** The change, and its equals in the other clusters. */
  changes: Change[]
  clusters: string[]
  /** How many clusters share the usual change to this object, if this one departs from it. */
  differsFrom: number | undefined
}

export interface ProblemGroup {
  problem: Problem
  /** The problem, and its equals in the other clusters. */
  problems: Problem[]
  clusters: string[]
}

const objectKey = ({ kustomization, release, destination, id }: Change): string =>
  JSON.stringify([kustomization, release, destination, id])

function contentKey(change: Change): string {
  const fields = change.fields.map(({ path, before, after, cause }) => [
    path,
    [before],
    [after],
    before === undefined,
    after === undefined,
    cause,
  ])
  return JSON.stringify([
    change.action,
    change.cause,
    change.risks,
    change.blocked,
    change.race,
    change.later,
    change.hook,
    change.replaces,
    fields,
    change.manifest,
  ])
}

/** A replaced generated object is not listed, since its successor shows it as a rename. */
export function groupChanges(changes: readonly Change[]): ChangeGroup[] {
  const replaced = new Set(
    changes.flatMap(({ cluster, destination, replaces }) =>
      replaces ? JSON.stringify([cluster, destination, replaces]) : [],
    ),
  )
  const isReplaced = ({ cluster, destination, id, replacedBy }: Change): boolean =>
    replacedBy !== undefined && replaced.has(JSON.stringify([cluster, destination, id]))
  const byObject = groupBy(
    changes.filter((change) => !isReplaced(change)),
    objectKey,
  )
  return [...byObject.values()].flatMap((ofObject) => {
    const variants =
      ofObject.length === 1 ? [ofObject] : [...groupBy(ofObject, contentKey).values()]
    const most = Math.max(...variants.map((variant) => variant.length))
    return variants.map((variant) => ({
      change: variant[0] as Change,
      changes: variant,
      clusters: variant.map(({ cluster }) => cluster),
      differsFrom: variant.length < most ? most : undefined,
    }))
  })
}

export function groupProblems(problems: readonly Problem[]): ProblemGroup[] {
  const groups = groupBy(problems, (problem) => JSON.stringify({ ...problem, cluster: undefined }))
  return [...groups.values()].map((group) => ({
    problem: group[0] as Problem,
    problems: group,
    clusters: group.flatMap(({ cluster }) => cluster ?? []),
  }))
}
