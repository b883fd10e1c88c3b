import type { Revisions } from '../../git/revisions.ts'
import type { Finding } from '../../plan/finding.ts'
import type { Plan } from '../../plan/plan.ts'
import { type Cluster, findClusters } from '../clusters.ts'

export interface RootRequest {
  revisions: Revisions
  /** The values of `--path`. */
  paths: readonly string[]
  /** The values of `--source`. */
  sources: readonly string[]
}

export interface FoundRoots {
  /** The request's revisions, with the files of the roots added if the checkout lacks them. */
  revisions: Revisions
  clusters: Cluster[]
  findings: Finding[]
  /** The repository that the roots come from, if that is not the checkout. */
  fleet?: Plan['fleet']
}

/** One way to find the clusters that apply the checkout. */
export type RootProvider = (request: RootRequest) => Promise<FoundRoots>

/** The clusters that the checkout itself declares. */
export const checkoutRoots: RootProvider = async ({ revisions, paths, sources }) => ({
  revisions,
  ...findClusters(revisions, paths, sources),
})
