import { whereIs } from '../fleet/applier.ts'
import { fetchesNothing } from '../fleet/source-standing.ts'
import type { ClusterState, Declared } from '../fleet/state.ts'
import { toSource } from '../kustomize/locate-object.ts'
import { SOURCE_GROUP } from '../manifest/flux.ts'
import { at, isEqual } from '../manifest/json.ts'
import { groupOf, idOf, refOf } from '../manifest/object.ts'
import { type Finding, warning } from '../plan/finding.ts'
import type { Check } from './check.ts'

/** The fields that say what a source fetches. */
const FETCHED = ['url', 'ref', 'endpoint', 'bucketName', 'prefix', 'chart', 'version']
const REMEDY = 'Resume the source.'

const isSuspendedSource = ({ object }: Declared): boolean =>
  groupOf(object.apiVersion) === SOURCE_GROUP && fetchesNothing(object)

function editedSources(state: ClusterState): Finding[] {
  const sources = state.affected.flatMap(({ head }) => state.objectsOf(head))
  return sources.filter(isSuspendedSource).flatMap(({ applier, applied, object }) => {
    const [former] = state.owners('base', applier.destination, refOf(object))
    const isSame = (field: string): boolean =>
      isEqual(at(former?.object, 'spec', field), at(object, 'spec', field))
    if (FETCHED.every(isSame)) return []
    const message = former
      ? 'The source is suspended, so it does not fetch what this change points it at. Whatever reads it keeps the old content.'
      : 'The source is suspended from the start, so it fetches nothing. Whatever reads it is not applied.'
    const place = { ...whereIs(applier), id: idOf(refOf(object)) }
    const source = toSource(applied.locate?.(), 'suspend') ?? place.source
    return [warning('held-up', message, { ...place, source, remedy: REMEDY })]
  })
}

/** A suspended HelmRepository keeps its index, which lacks the versions published since. */
function chartsFromOldIndex(state: ClusterState): Finding[] {
  return state.affected.flatMap(({ base, head }) => {
    const id = head?.kind.describe(head.inputs).chartSource
    if (!head || !id?.startsWith('HelmRepository/')) return []
    const [kind = '', namespace, name = ''] = id.split('/')
    const declared = state.owners('head', head.home, { group: SOURCE_GROUP, kind, namespace, name })
    const isSameChart = isEqual(at(base?.object, 'spec', 'chart'), at(head.object, 'spec', 'chart'))
    if (isSameChart || !declared.some(isSuspendedSource)) return []
    const message = `${id} is suspended, so Flux finds this chart only if it was published before the suspension.`
    return [warning('held-up', message, { ...whereIs(head, 'version:'), remedy: REMEDY })]
  })
}

/**
 * A suspended source fetches nothing, so a change that needs a download from it does not arrive.
 */
export const suspendedSource: Check = {
  run: (state) => [...editedSources(state), ...chartsFromOldIndex(state)],
}
