import { SOURCE_GROUP } from '../manifest/flux.ts'
import { groupOf } from '../manifest/object.ts'
import { errorFinding } from '../plan/finding.ts'
import { stallOf } from '../sources/stalls.ts'
import type { Check } from './check.ts'
import { editsIn } from './edits.ts'
import { placedAt } from './place.ts'

/** The change gives a source an address that source-controller refuses. */
export const refusedAddress: Check = {
  run: (state) =>
    editsIn(state).flatMap(({ base, head }) => {
      const stall = groupOf(head.object.apiVersion) === SOURCE_GROUP && stallOf(head.object)
      if (!stall || (base && stallOf(base.object))) return []
      const { reason, remedy } = stall
      const finding = errorFinding('source-invalid', `The source ${reason}.`, { remedy })
      return [placedAt(state, head, finding, ['spec', 'url'])]
    }),
}
