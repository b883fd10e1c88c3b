import type { ClusterState } from '../fleet/state.ts'
import type { Finding } from '../plan/finding.ts'
import { buildFailures } from './build-failures.ts'
import { dependencyFindings } from './depends-on.ts'
import { rootSourceFindings } from './root-source.ts'

/** Everything that is wrong with or unknown about a cluster's appliers, before any comparison. */
export function healthFindings(state: ClusterState): Finding[] {
  const findings = [
    ...rootSourceFindings(state),
    ...buildFailures(state),
    ...dependencyFindings(state),
  ]
  return findings.map((finding) => ({ ...finding, cluster: state.cluster.path }))
}
