import type { Capabilities } from '../appliers/helm-release/template.ts'
import type { UnitPair } from '../fleet/expand.ts'
import { hasPolicy, isSuspended, skipReason } from '../manifest/flux.ts'
import { listAt, type Pointer } from '../manifest/json.ts'
import { type KubeObject, refOf } from '../manifest/object.ts'
import type { TargetName } from '../plan/codes.ts'
import { comparableBuilt, type Difference, diff } from './field-diff.ts'
import { ignoredPointers, withoutPointers } from './ignore-rules.ts'
import type { Candidate, Declared, Held, Judgement, Surroundings, Target, Verdict } from './target.ts'

/** What the Kustomization's `spec.ignore` leaves to others. */
export function pointersIgnoredBy({ unit }: Declared, object: KubeObject): Pointer[] {
  return unit.features.hasFlux29Fields ? ignoredPointers(listAt(unit.definition, 'spec', 'ignore'), object) : []
}

export function diffBuilds(base: KubeObject, head: KubeObject, ignored: readonly Pointer[] = []): Difference[] {
  return base === head
    ? []
    : diff(withoutPointers(comparableBuilt(base), ignored), withoutPointers(comparableBuilt(head), ignored))
}

/** The verdict of a cluster that holds exactly the base. */
export function judgeByGit({ base, head }: Candidate): Verdict {
  const skipped = skipReason(head.object)
  if (!base) return skipped ? { untouched: skipped } : { action: 'created', cause: 'change' }
  const all = diffBuilds(base.object, head.object)
  if (all.length === 0) return {}
  if (skipped || hasPolicy(head.object, 'ssa', 'IfNotPresent')) return { untouched: skipped ?? 'if-not-present' }
  const ignored = pointersIgnoredBy(head, head.object)
  const fields = ignored.length > 0 ? diffBuilds(base.object, head.object, ignored) : all
  return fields.length === 0
    ? { untouched: 'ignored' }
    : { action: 'drifted', cause: 'change', fields: fields.map((field) => ({ ...field, cause: 'change' })) }
}

/** Compares with the base revision's build. The other targets start from this and ask a server where they can. */
export class GitTarget implements Target {
  readonly name: TargetName = 'git'

  async capabilities(): Promise<Partial<Capabilities>> {
    return {}
  }

  async isClusterScoped(_object: KubeObject): Promise<boolean | undefined> {
    return undefined
  }

  async liveNames(_pair: UnitPair): Promise<ReadonlyMap<string, string>> {
    return new Map()
  }

  async isSuspended({ head }: UnitPair): Promise<boolean> {
    return isSuspended(head?.definition)
  }

  async judge(candidates: Candidate[], _surroundings: Surroundings): Promise<Judgement> {
    return { verdicts: candidates.map(judgeByGit) }
  }

  async holdings(
    _owner: KubeObject,
    _pair: UnitPair | undefined,
    declared: Declared[],
    _wanted: Declared[],
  ): Promise<Held[]> {
    return declared.map((each) => ({
      ref: refOf(each.object),
      apiVersion: each.object.apiVersion,
      declared: each,
      current: async () => ({ object: each.object }),
    }))
  }
}
