import { sortBy, uniqueBy } from '../lib/collections.ts'
import type { Place, Plan, Problem } from './plan.ts'

function placeKey(place: Place): string {
  return [place.cluster, place.kustomization, place.release, place.id, place.destination].join('\0')
}

function ordered<T>(items: T[], keyOf: (item: T) => string): T[] {
  return sortBy(uniqueBy(items, keyOf), keyOf)
}

/**
 * Builds finish in any order; this makes the same input give the same bytes, with nothing listed
 * twice.
 */
export function inStableOrder(plan: Plan): Plan {
  const problemKey = (problem: Problem): string =>
    [placeKey(problem), problem.code, problem.source?.file, problem.message].join('\0')
  return {
    ...plan,
    clusters: sortBy(plan.clusters, (cluster) => cluster.path),
    changes: ordered(plan.changes, (change) =>
      [placeKey(change), change.apiVersion, change.action].join('\0'),
    ),
    untouched: ordered(plan.untouched, placeKey),
    errors: ordered(plan.errors, problemKey),
    warnings: ordered(plan.warnings, problemKey),
    unchecked: ordered(plan.unchecked, problemKey),
  }
}
