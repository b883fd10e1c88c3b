import type { Applier, ApplierPair } from '../fleet/applier.ts'
import type { Ancestry } from '../git/ancestry.ts'
import type { KubeObject } from '../manifest/object.ts'
import type { VerificationState } from '../plan/codes.ts'
import type { Plan } from '../plan/plan.ts'
import type { Expectations } from './expectations.ts'
import type { ObjectChecker } from './objects.ts'
import type { LiveReader } from './reader.ts'
import type { Readiness } from './status.ts'

/** What Flux has made of the change for one applier. The message is not masked yet. */
export interface ApplierState {
  state: VerificationState
  message: string
  /** Flux has given up. */
  isStalled?: boolean
  /** For a failure: how soon Flux tries again. */
  retrySeconds?: number | undefined
  /** The text in which to look for the object to blame. It is never shown. */
  evidence?: string
  isHeldByDependency?: boolean
  /** Why nothing that depends on the applier can go on, although the applier is as planned. */
  stopsDependents?: 'is deleted' | 'is suspended'
}

/** What stays the same from one look at a cluster to the next. */
export interface WatchContext {
  expected: Expectations
  checker: ObjectChecker
  ancestry: Ancestry
  /** What Flux does on the way from the head to a later commit. */
  planAfterHead(commit: string): Promise<Plan>
}

/** One look at a cluster. */
export interface Look extends WatchContext {
  reader: LiveReader
}

/** An applier as the cluster has it now. */
export interface ObservedApplier {
  pair: ApplierPair
  applier: Applier
  live: KubeObject
  readiness: Readiness
  source: KubeObject | undefined
}

export const applied = (message: string): ApplierState => ({ state: 'applied', message })
export const pending = (message: string): ApplierState => ({ state: 'pending', message })
export const held = (message: string): ApplierState => ({ state: 'held', message })
export const shortCommit = (commit: string): string => commit.slice(0, 7)
