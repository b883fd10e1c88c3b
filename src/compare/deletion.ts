// The words that the steps of pruning share.
import type { Applier } from '../fleet/applier.ts'
import type { ClusterState } from '../fleet/state.ts'
import type { KubeObject } from '../manifest/object.ts'
import type { Target } from '../targets/target.ts'
import type { Entry, Outcome } from './entry.ts'
import type { ProgressOf } from './progress.ts'
import type { Verdicts } from './verdicts.ts'

/** Why an object is deleted although the two ends of the change do not call for that. */
export type Hazard =
  | { type: 'old-spec' | 'old-files' | 'providers' | 'remediation'; applier: Applier }
  | { type: 'move'; from: Applier; to: Applier; wasShared: boolean }

/** An object is deleted, for good or only for a while. */
export interface Deletion extends Entry {
  /** The object as it is in the cluster, as far as that is known. */
  current: KubeObject
  follows?: Deletion | undefined
  hazard?: Hazard | undefined
}

export interface Pruned extends Partial<Omit<Outcome, 'entries'>> {
  deletions?: Deletion[]
}

export interface PruneContext {
  state: ClusterState
  target: Target
  verdicts: Verdicts
  progressOf: ProgressOf
}
