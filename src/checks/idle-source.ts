import type { SubjectFinding } from '../compare/entry.ts'
import { fetchesNothing } from '../fleet/source-standing.ts'
import type { ClusterState, Declared } from '../fleet/state.ts'
import { SOURCE_GROUP } from '../manifest/flux.ts'
import { fluxReferencesOf } from '../manifest/flux-references.ts'
import { at, isEqual } from '../manifest/json.ts'
import { groupOf, idOf, type KubeObject } from '../manifest/object.ts'
import { errorFinding, warning } from '../plan/finding.ts'
import { locationOf } from '../sources/location.ts'
import { stallOf } from '../sources/stalls.ts'
import type { Check } from './check.ts'
import { editsIn } from './edits.ts'
import { placedAt } from './place.ts'

function ofSource(state: ClusterState, head: Declared, base?: KubeObject): SubjectFinding[] {
  const { object } = head
  if (fetchesNothing(object) && (!base || locationOf(base) !== locationOf(object))) {
    const message = base
      ? 'The source is suspended, so it keeps its artifact and fetches nothing new.'
      : 'The source is created suspended, so it fetches nothing, and whatever reads it waits.'
    const remedy = 'Remove spec.suspend for it to fetch.'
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
  if (![repository, repositoryAfter].every((each) => each && fetchesNothing(each.object))) return []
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
    editsIn(state).flatMap(({ base, head }) => {
      const isSource = groupOf(head.object.apiVersion) === SOURCE_GROUP
      return (isSource ? ofSource : ofChartUser)(state, head, base?.object)
    }),
}
