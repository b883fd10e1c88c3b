import type { Outcome, SubjectFinding } from '../compare/entry.ts'
import { minorOf, withdrawnBetween } from '../definitions/flux-versions.ts'
import { mentions } from '../fleet/mentions.ts'
import { isOpaque, needAll, unreadAppliers } from '../fleet/presence.ts'
import type { ClusterState, Declared } from '../fleet/state.ts'
import { textAt } from '../manifest/json.ts'
import { servedVersions } from '../manifest/kinds.ts'
import { idOf, isCrd, type KubeObject, refOf } from '../manifest/object.ts'
import { errorFinding, warning } from '../plan/finding.ts'
import { isValidated, type Target } from '../targets/target.ts'
import type { Check } from './check.ts'
import { editsIn, hasError } from './edits.ts'
import { placedAt } from './place.ts'

interface Withdrawal {
  apiVersion: string
  destination: string | undefined
  /** Undefined where an upgrade of Flux withdraws the version for all kinds of its group. */
  definition: Declared | undefined
}

function withdrawalsIn(state: ClusterState): Withdrawal[] {
  const ofDefinitions = editsIn(state).flatMap(({ base, head }) => {
    if (!base || !isCrd(head.object)) return []
    const { destination } = head.applier
    const served = state
      .owners('head', destination, refOf(head.object))
      .flatMap(({ object }) => servedVersions(object))
    return servedVersions(base.object)
      .filter((apiVersion) => !served.includes(apiVersion))
      .map((apiVersion) => ({ apiVersion, destination, definition: head }))
  })
  // The Flux Operator installs definitions that Git does not show.
  const [from = Infinity, to = -Infinity] = [minorOf(state, 'base'), minorOf(state, 'head')]
  const ofFlux = withdrawnBetween(from, to).map((apiVersion) => ({
    apiVersion,
    destination: undefined,
    definition: undefined,
  }))
  return [...ofDefinitions, ...ofFlux]
}

const causeOf = (state: ClusterState, definition: KubeObject | undefined): string =>
  definition ? idOf(refOf(definition)) : `Flux 2.${minorOf(state, 'head')}`

function usersOf(
  state: ClusterState,
  { apiVersion, destination, definition }: Withdrawal,
): Declared[] {
  const isOfKind = ({ object }: Declared): boolean =>
    definition
      ? object.kind === textAt(definition.object, 'spec', 'names', 'kind')
      : !state.definitions('head', destination).of(object)
  return state
    .landingOn('head', destination)
    .filter((user) => user.object.apiVersion === apiVersion && isOfKind(user))
    .filter(({ applier, applied }) => !applier.policy.apply.whySkipped(applied, undefined, false))
}

/**
 * An object that the change writes in a version which was gone before, as one copied from an old
 * example is.
 */
function staleFindings(state: ClusterState, outcome: Outcome, target: Target): SubjectFinding[] {
  const withdrawn = withdrawalsIn(state).map(({ apiVersion }) => apiVersion)
  return editsIn(state).flatMap(({ base, head }) => {
    const { applier, object } = head
    const { apiVersion, kind } = object
    if (base?.object.apiVersion === apiVersion || withdrawn.includes(apiVersion)) return []
    if (isValidated(head, target) || hasError(outcome, head)) return []
    const definitions = state.definitions('head', applier.destination)
    const definition = definitions.of(object)
    const isGone = definition
      ? !definitions.serves(object)
      : applier.destination === undefined &&
        withdrawnBetween(0, minorOf(state, 'head') ?? 0).includes(apiVersion)
    // If the base relies on it too, the cluster has another definition than Git shows.
    const isAlike = (other: Declared): boolean =>
      other.object.apiVersion === apiVersion && other.object.kind === kind
    if (!isGone || state.landingOn('base', applier.destination).some(isAlike)) return []
    const message = `${causeOf(state, definition)} does not serve ${apiVersion}, so ${applier.id} will fail.`
    const remedy = `Write it in ${servedVersions(definition ?? null).at(-1) ?? 'a newer API version'}.`
    return [
      placedAt(state, head, warning('version-not-served', message, { remedy }), ['apiVersion']),
    ]
  })
}

function withdrawalFindings(
  state: ClusterState,
  outcome: Outcome,
  withdrawal: Withdrawal,
): SubjectFinding[] {
  const { apiVersion, definition } = withdrawal
  const successor = definition && servedVersions(definition.object).at(-1)
  return usersOf(state, withdrawal)
    .filter((user) => !hasError(outcome, user))
    .map((user) => {
      const message = `${idOf(refOf(user.object))} uses ${apiVersion}, which ${causeOf(state, definition?.object)} no longer serves, so ${user.applier.id} will fail.`
      const remedy = `Move it to ${successor ?? 'a newer API version'}, best in a change before this one.`
      return placedAt(state, user, errorFinding('version-not-served', message, { remedy }), [
        'apiVersion',
      ])
    })
}

export const versionNotServed: Check = {
  // Any chart may render the kind, and a withdrawal is rare enough to read them all.
  needs: (state) =>
    withdrawalsIn(state).flatMap(({ apiVersion, destination }) => [
      { kind: 'HelmRelease' },
      ...needAll(
        unreadAppliers(state, destination).filter(
          (applier) =>
            isOpaque(applier) || !applier.inputs.isLocal || mentions(applier, apiVersion),
        ),
      ),
    ]),

  run: (state, outcome, target) => [
    ...withdrawalsIn(state).flatMap((withdrawal) => withdrawalFindings(state, outcome, withdrawal)),
    ...staleFindings(state, outcome, target),
  ],
}
