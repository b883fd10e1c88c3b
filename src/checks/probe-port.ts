import { nearestName } from '../lib/nearest-name.ts'
import { at, type Pointer, textAt } from '../manifest/json.ts'
import type { KubeObject } from '../manifest/object.ts'
import { pointersMatching } from '../manifest/pointer-pattern.ts'
import { containersOf, portNamesOf } from '../manifest/workloads.ts'
import { warning } from '../plan/finding.ts'
import type { Check } from './check.ts'
import { editsIn } from './edits.ts'
import { placedAt } from './place.ts'

const PROBE_PORTS = 'startupProbe|readinessProbe|livenessProbe.httpGet|tcpSocket.port'

interface UnknownPort {
  container: string
  port: string
  declared: string[]
  path: Pointer
}

/** The kubelet looks a name up in the probe's own container (pkg/probe/util.go). */
function unknownPortsOf(workload: KubeObject): UnknownPort[] {
  return containersOf(workload).flatMap((pointer) => {
    const container = textAt(workload, ...pointer, 'name') ?? ''
    const declared = portNamesOf(workload, [pointer])
    return pointersMatching(workload, pointer, PROBE_PORTS)
      .map((path) => ({ container, port: String(at(workload, ...path)), declared, path }))
      .filter(({ port }) => !/^\d*$/.test(port) && !declared.includes(port))
  })
}

const labelOf = ({ container, port }: UnknownPort): string => `${container} ${port}`

export const probePort: Check = {
  run: (state) =>
    editsIn(state).flatMap(({ base, head }) => {
      const reported = new Set(base && unknownPortsOf(base.object).map(labelOf))
      return unknownPortsOf(head.object).flatMap((unknown) => {
        const { container, port, declared, path } = unknown
        if (reported.has(labelOf(unknown)) || state.workspace.vault.hasTokens([port, ...declared]))
          return []
        reported.add(labelOf(unknown))
        const message =
          `The ${path.at(-3)} of the container ${container} asks for the port ${port}, which ` +
          'that container does not declare, so the probe cannot succeed.'
        const meant = nearestName(port, declared) ?? (declared.length === 1 && declared[0])
        const remedy = meant
          ? `Did you mean ${meant}?`
          : "Declare a port of that name, or give the port's number."
        return placedAt(state, head, warning('dangling-reference', message, { remedy }), path)
      })
    }),
}
