import type { SubjectFinding } from '../compare/entry.ts'
import type { ClusterState, Declared } from '../fleet/state.ts'
import { fluxReferencesOf } from '../manifest/flux-references.ts'
import { at, isEqual } from '../manifest/json.ts'
import { idOf, type KubeObject } from '../manifest/object.ts'
import { errorFinding, warning } from '../plan/finding.ts'
import { locationOf } from '../sources/location.ts'
import { isFluxSource, isPaused, stallOf } from '../sources/source-faults.ts'
import type { Check } from './check.ts'
import { editsIn } from './edits.ts'
import { placedAt } from './lines.ts'

function ofSource(state: ClusterState, head: Declared, base?: KubeObject): SubjectFinding[] {
  const { object } = head
  if (isPaused(object) && base && locationOf(base) !== locationOf(object)) {
    const message = 'The source is suspended, so it keeps its artifact and fetches nothing new.'
    const remedy = 'Remove spec.suspend for this edit to reach what reads the source.'
    return [placedAt(state, head, warning('no-effect', message, { remedy }), ['spec', 'suspend'])]
  }
  const stall = stallOf(object)
  if (!stall || (base && stallOf(base))) return []
  const { reason, remedy } = stall
  const finding = errorFinding('source-invalid', `The source ${reason}.`, { remedy })
  return [placedAt(state, head, finding, ['spec', 'url'])]
}

/** A chart is looked up in the index that its repository fetched before it was suspended. */
function ofChartUser(state: ClusterState, head: Declared, base?: KubeObject): SubjectFinding[] {
  const chartOf = (object: KubeObject | undefined) =>
    ['chart', 'version'].map((field) => at(object, 'spec', 'chart', 'spec', field) ?? null)
  const ref = fluxReferencesOf(head.object).find((each) => each.ref.kind === 'HelmRepository')?.ref
  if (!ref || isEqual(chartOf(base), chartOf(head.object))) return []
  const [repository] = state.owners('base', head.applier.destination, ref)
  const [repositoryAfter] = state.owners('head', head.applier.destination, ref)
  if (![repository, repositoryAfter].every((each) => each && isPaused(each.object))) return []
  const message =
    `${idOf(ref)} is suspended and keeps its old index. Flux does not find this version of the ` +
    'chart if it was published after the suspension.'
  const remedy = 'Remove spec.suspend from the HelmRepository.'
  const finding = warning('version-not-found', message, { remedy })
  return [placedAt(state, head, finding, ['spec', 'chart', 'spec', 'version'])]
}

/** Edits that a source will not act on, because it is stalled or suspended. */
export const idleSource: Check = {
  run: (state) =>
    editsIn(state).flatMap(({ base, head }) =>
      (isFluxSource(head.object) ? ofSource : ofChartUser)(state, head, base?.object),
    ),
}
