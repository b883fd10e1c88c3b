import type { Need, ReadFile } from '../appliers/kind.ts'
import { textOf } from '../files/tree.ts'
import { type Applier, hasFailed, isPartial, sourceOf } from '../fleet/applier.ts'
import type { ClusterState, Declared } from '../fleet/state.ts'
import { toJsonText } from '../manifest/json.ts'
import { LimitError } from '../system/errors.ts'

/** Something that a check has not found among the rendered objects, and that only an unread applier can hold. */
export interface Search {
  destination: string | undefined
  name: string
  /** Whatever renders into this namespace may hold it under a name that no file spells out. */
  namespace: string | undefined
  /** Whether a chart that does not name it may hold it. */
  mayHideIn(release: Applier): boolean
  /** For a source, its id. Whatever is read from it cannot declare it. */
  source?: string
}

/** True for a file that is too large to read. */
export function fileMentions({ file }: ReadFile, word: string): boolean {
  try {
    return textOf(file).includes(word)
  } catch (error) {
    if (error instanceof LimitError) return true
    throw error
  }
}

/** Whether a word stands in an applier's spec, variables or files. This only chooses what to render. */
export function mentions({ object, inputs }: Applier, word: string): boolean {
  return (
    toJsonText(object).includes(word) ||
    [...(inputs.variables?.values.values() ?? [])].some(({ text }) => text.includes(word)) ||
    inputs.files.some((file) => fileMentions(file, word))
  )
}

export const isRelease = ({ kind }: Applier): boolean => kind.placeField === 'release'

export const rendersInto = ({ outlook }: Applier, namespace: string | undefined): boolean =>
  outlook.mayYield({ kind: '', namespace })

/** The appliers of the head that are not rendered, or not wholly. */
export function unreadAppliers(state: ClusterState, destination: string | undefined): Applier[] {
  return [...state.appliers.values()]
    .flatMap(({ head }) => head ?? [])
    .filter(
      (head) =>
        head.destination === destination && (!head.result || hasFailed(head) || isPartial(head)),
    )
}

function mayHold(applier: Applier, { name, namespace, mayHideIn, source }: Search): boolean {
  if (source !== undefined && sourceOf(applier) === source) return false
  if (isRelease(applier)) return mayHideIn(applier)
  return (
    !applier.inputs.isLocal ||
    mentions(applier, name) ||
    (namespace !== undefined && mentions(applier, namespace))
  )
}

export const needAll = (appliers: readonly Applier[]): Need[] =>
  appliers.map(({ key }) => ({ applier: key }))

/** Those that name it come first, since one of them usually ends the search. */
export function needsOfSearch(state: ClusterState, search: Search): Need[] {
  const holders = unreadAppliers(state, search.destination).filter((applier) =>
    mayHold(applier, search),
  )
  const likely = holders.filter(
    (applier) => !applier.result && !isRelease(applier) && mentions(applier, search.name),
  )
  return needAll(likely.length > 0 ? likely : holders)
}

/** A plain overlay shows one part of a cluster, and a remote cluster may have a repository of its own. */
export function seesWholeCluster(
  { cluster }: ClusterState,
  destination: string | undefined,
): boolean {
  return cluster.flavour === 'flux' && destination === undefined
}

/** Whether everything that may hold it has been read. Under `--no-helm` no chart is. */
export function isExhausted(state: ClusterState, search: Search): boolean {
  const { destination, namespace } = search
  const isSkippedHolder = ({ object }: Declared): boolean =>
    namespace !== undefined &&
    state.workspace.kinds.skipped.some((kind) => kind.matches(object)) &&
    toJsonText(object).includes(namespace)
  return (
    !unreadAppliers(state, destination).some((applier) => mayHold(applier, search)) &&
    !state.landingOn('head', destination).some(isSkippedHolder)
  )
}
