import { whereIs } from '../fleet/applier.ts'
import { ownSourceOf } from '../fleet/root.ts'
import type { ClusterState } from '../fleet/state.ts'
import { idOf } from '../manifest/object.ts'
import { type Finding, uncheckedFinding } from '../plan/finding.ts'
import { locationOf, withoutCredentials } from '../sources/location.ts'

/** A root that is pointed at another repository or ref no longer follows what is planned here. */
export function rootSourceFindings({ roots: { base, head }, appliers }: ClusterState): Finding[] {
  const [root] = appliers.values()
  const [before, after] = [base, head].map((each) => each && ownSourceOf(each))
  if (!base?.source || !before || !after || !root?.head) return []
  const [former, current] = head?.source
    ? [locationOf(base.source), locationOf(head.source)]
    : [idOf(before), idOf(after)]
  if (former === current) return []
  const message = `The root's source now points at ${withoutCredentials(current)}. Everything in this cluster will then come from there, and this plan does not show that.`
  return [
    uncheckedFinding('root-source-changed', message, {
      ...whereIs(root.head),
      remedy: 'Compare the two with --base and --head.',
    }),
  ]
}
