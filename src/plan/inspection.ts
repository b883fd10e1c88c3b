import type { Level } from './finding.ts'
import type { ClusterSummary, Plan, PlanValue, Safe } from './plan.ts'

/** What `build` and `list` find. */
export interface Inspection<T> extends Pick<Plan, Level> {
  items: T[]
}

export type BuiltManifest = {
  cluster: string
  kustomization: string
  /** The HelmRelease that renders the object, or whose values these are. */
  release: string | undefined
} & Safe<{
  manifest: PlanValue
}>

export interface ListedKustomization {
  name: string
  path: string
  source: string | undefined
  /** Its files are not in this repository. */
  foreign: boolean
  destination: string | undefined
  affected: boolean
  reasons: string[]
}

export interface ListedCluster extends Pick<ClusterSummary, 'follows' | 'reached'> {
  path: string
  affected: boolean
  kustomizations: ListedKustomization[]
}
