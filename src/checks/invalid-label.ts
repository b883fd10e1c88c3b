import type { SubjectFinding } from '../compare/entry.ts'
import type { ClusterState, Declared } from '../fleet/state.ts'
import { at, type Pointer } from '../manifest/json.ts'
import { refOf } from '../manifest/object.ts'
import { warning } from '../plan/finding.ts'
import type { Check } from './check.ts'
import { isJudgeable } from './edits.ts'
import { placedAt } from './place.ts'

const QUOTE = 'Put the value in quotes.'
const QUOTE_A_VARIABLE =
  `${QUOTE} kustomize removes the quotes around a variable, so there write ` +
  `\${quote}\${NAME}\${quote}, and set the variable quote to '"'.`

/** Flux drops a whole map when it adds an entry to it. A server refuses any other such map. */
const droppedFor = ({ applied, object }: Declared): Pointer[] =>
  (applied.nonTextMetadata ?? []).filter((pointer) => at(object, ...pointer) === undefined)

function findingsOf(state: ClusterState, head: Declared): SubjectFinding[] {
  const pointers = droppedFor(head)
  if (pointers.length === 0) return []
  const former = state
    .owners('base', head.applier.destination, refOf(head.object))
    .flatMap(droppedFor)
    .map(String)
  return pointers
    .filter((pointer) => !former.includes(String(pointer)))
    .map((pointer) => {
      const [, section, key] = pointer
      const message =
        `The value of ${key} is no string, so Flux drops all ${section} that this ` +
        `${head.object.kind} declares, and reports success.`
      const remedy = head.applier.inputs.variables?.active ? QUOTE_A_VARIABLE : QUOTE
      return placedAt(state, head, warning('invalid-label', message, { remedy }), pointer)
    })
}

export const invalidLabel: Check = {
  run: (state) =>
    state.affected
      .filter((pair) => isJudgeable(state, pair))
      .flatMap(({ head }) => state.objectsOf(head))
      .flatMap((head) => findingsOf(state, head)),
}
