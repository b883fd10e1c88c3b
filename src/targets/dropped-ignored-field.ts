import { formatPath } from '../manifest/field-path.ts'
import { at, isEqual, type Pointer } from '../manifest/json.ts'
import type { KubeObject } from '../manifest/object.ts'
import { errorFinding, warning } from '../plan/finding.ts'
import type { ApplyResult } from './target.ts'

const REMEDY = 'Keep the field in the manifest. Flux ignores its value.'

/**
 * When something else drifts, Flux sends each ignored field with its live value, by replacing the
 * one in the manifest. That fails if Git has dropped the field (ssa/manager_apply.go in
 * fluxcd/pkg). Without `afterDryRun`, it is not known whether another manager owns the field, which
 * would spare the need.
 */
export function withDroppedIgnoredField(
  verdict: ApplyResult,
  ignored: readonly Pointer[],
  objects: { existing: KubeObject; desired: KubeObject; afterDryRun?: KubeObject | undefined },
): ApplyResult {
  const { existing, desired, afterDryRun } = objects
  const isDropped = (pointer: Pointer): boolean =>
    at(existing, ...pointer) !== undefined &&
    at(desired, ...pointer) === undefined &&
    !isEqual(at(existing, ...pointer), at(afterDryRun, ...pointer))
  const dropped = verdict.action === 'drifted' ? ignored.find(isDropped) : undefined
  if (!dropped) return verdict
  const cause = `spec.ignore names ${formatPath(dropped)}, and the manifest no longer has it, so Flux fails to apply this edit`
  if (afterDryRun)
    return { findings: [errorFinding('ignored-field-dropped', `${cause}.`, { remedy: REMEDY })] }
  const finding = warning(
    'ignored-field-dropped',
    `${cause} unless another controller has set that field.`,
    {
      remedy: REMEDY,
    },
  )
  return { ...verdict, findings: [...(verdict.findings ?? []), finding] }
}
