import { KUSTOMIZE_GROUP } from '../manifest/flux.ts'
import { warning } from '../plan/finding.ts'
import type { ApplyResult, ObjectPair } from '../targets/target.ts'

const KEYS = [`${KUSTOMIZE_GROUP}/reconcile`, `${KUSTOMIZE_GROUP}/ssa`]
const RESUMED = warning(
  'resumed',
  'Flux applies it again, and with it every edit that was made while its marker was there.',
  { remedy: 'Plan against the cluster to see those.' },
)

/** A marker that stops the apply never reached the cluster, so removing it changes no field. */
export function withoutSkipMarker({ base }: ObjectPair, verdict: ApplyResult): ApplyResult {
  if (
    !base?.applier.policy.apply.whySkipped(base.applied, undefined, false) ||
    verdict.action !== 'drifted'
  )
    return verdict
  const fields = verdict.fields?.filter(
    ({ path, after }) => after !== undefined || !KEYS.includes(String(path[2])),
  )
  if (!fields || fields.length === verdict.fields?.length) return verdict
  const findings = [...(verdict.findings ?? []), RESUMED]
  return fields.length > 0 ? { ...verdict, fields, findings } : { findings }
}
