import { CHECKS } from '../checks/checks.ts'
import { placedAt } from '../checks/place.ts'
import { type Comparison, compareCluster } from '../compare/compare.ts'
import type { SubjectFinding } from '../compare/entry.ts'
import type { ClusterState, Declared } from '../fleet/state.ts'
import type { TargetName } from '../plan/codes.ts'
import { errorFinding } from '../plan/finding.ts'
import { ClusterError } from '../system/errors.ts'
import { allowInterruption } from '../system/interruptible.ts'
import { GIT_TARGET } from '../targets/git.ts'
import type { ObjectFinding, Target, Targets } from '../targets/target.ts'
import { withValidation } from '../validate/target.ts'
import type { Validation, Validator } from '../validate/validator.ts'
import { withLiveState } from '../verify/live-state.ts'

export interface JudgedCluster {
  target: TargetName
  comparison: Comparison
}

function placed(state: ClusterState, declared: Declared, finding: ObjectFinding): SubjectFinding {
  return { ...finding, ...placedAt(state, declared, finding, finding.path) }
}

/** What validation found in objects that the target is not asked about. */
function findingsBeyond(state: ClusterState, target: Target, validation: Validation) {
  const isCompared = ({ applier }: Declared): boolean =>
    target.reaches(applier.destination) && state.affected.some(({ key }) => key === applier.key)
  return [...validation.verdicts]
    .filter(([declared]) => !isCompared(declared))
    .flatMap(([declared, { findings = [] }]) =>
      findings.map((finding) => placed(state, declared, finding)),
    )
}

async function compareAndCheck(
  state: ClusterState,
  opened: Awaited<ReturnType<Targets['open']>>,
  validation: Validation | undefined,
): Promise<JudgedCluster> {
  const target = validation
    ? withValidation(opened.target, validation, (...args) => placed(state, ...args))
    : opened.target
  await allowInterruption()
  const foreseen = await Promise.all(CHECKS.map((check) => check.foresee?.(state, target) ?? []))
  const compared = await compareCluster(state, target, foreseen.flat())
  const beyond = validation ? findingsBeyond(state, target, validation) : []
  const comparison = { ...compared, findings: [...compared.findings, ...beyond] }
  await allowInterruption()
  const checked = await Promise.all(
    CHECKS.map((check) => check.run?.(state, comparison, target) ?? []),
  )
  const findings = [...opened.findings, ...comparison.findings, ...checked.flat()]
  const whole = { ...comparison, findings }
  const { name, liveApi } = target
  return { target: name, comparison: liveApi ? await withLiveState(state, whole, liveApi) : whole }
}

/** Validates, compares and checks. If a target fails, that is an error, and Git's plan stands. */
export async function judgeCluster(
  state: ClusterState,
  targets: Targets,
  validator: Validator | undefined,
): Promise<JudgedCluster> {
  let validation: Validation | undefined
  try {
    validation = await validator?.validate(state)
    return await compareAndCheck(state, await targets.open(state.cluster), validation)
  } catch (error) {
    if (!(error instanceof ClusterError)) throw error
    const findings = [errorFinding('cluster-unreachable', error.message)]
    return compareAndCheck(state, { target: GIT_TARGET, findings }, validation)
  }
}
