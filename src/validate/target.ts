import type { Declared } from '../fleet/state.ts'
import { lacksOnlyDryRun } from '../targets/dry-run/caveats.ts'
import { judgeByGit } from '../targets/git.ts'
import {
  type ApplyResult,
  isRefused,
  type ObjectFinding,
  type ObjectPair,
  type Target,
} from '../targets/target.ts'
import type { Validation } from './validator.ts'

/** An object with an error is not also a change. */
function withFindings(verdict: ApplyResult, added: readonly ObjectFinding[]): ApplyResult {
  const findings = [...(verdict.findings ?? []), ...added]
  if (findings.length === 0) return verdict
  return added.some(({ level }) => level === 'errors') ? { findings } : { ...verdict, findings }
}

/** A live cluster knows better, but neither tries pods nor has the rules that the change brings. */
function besideLive(objects: ObjectPair, live: ApplyResult, added: ObjectFinding[]): ApplyResult {
  if (isRefused(live)) return live
  const { findings = [] } = live
  const wasTried =
    judgeByGit(objects).action && !findings.some(({ level }) => level === 'unchecked')
  const pods = added.filter(({ code }) => code === 'pods-refused')
  const isSuperseded = (finding: ObjectFinding): boolean =>
    lacksOnlyDryRun(finding) || (pods.length > 0 && finding.message.includes('PodSecurity'))
  const remaining = findings.filter((finding) => !isSuperseded(finding))
  return withFindings({ ...live, findings: remaining }, wasTried ? pods : added)
}

/**
 * Adds what a throwaway cluster found to the verdicts of a target. The diffs stay the target's
 * own, unless the throwaway cluster is the target.
 */
export function withValidation(
  target: Target,
  { verdicts, judged, isTarget }: Validation,
  place: (declared: Declared, finding: ObjectFinding) => ObjectFinding,
): Target {
  const triedLive = new Set<Declared>()
  const merge = (objects: ObjectPair, own: ApplyResult): ApplyResult => {
    const { findings = [], ...compared } = verdicts.get(objects.head) ?? {}
    const added = findings.map((finding) => place(objects.head, finding))
    if (isTarget) return withFindings(verdicts.has(objects.head) ? compared : own, added)
    if (own.untouched) return own
    if (!target.isLive) return withFindings(own, added)
    if (!own.findings?.some(lacksOnlyDryRun)) triedLive.add(objects.head)
    return besideLive(objects, own, added)
  }
  return {
    name: target.name,
    isLive: target.isLive,
    liveApi: target.liveApi,
    reaches: (destination) => target.reaches(destination),
    isSuspended: (pair) => target.isSuspended(pair),
    inventory: (owner, state) => target.inventory(owner, state),
    has: target.has?.bind(target),
    validates: (declared) => judged.has(declared) || triedLive.has(declared),
    async apply(objects, state) {
      const own = await target.apply(objects, state)
      return objects.map((each, index) => merge(each, own[index] ?? {}))
    },
  }
}
