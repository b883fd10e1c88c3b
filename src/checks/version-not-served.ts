import type { ClusterState, Declared } from '../fleet/state.ts'
import { textAt } from '../manifest/json.ts'
import { servedVersions } from '../manifest/kinds.ts'
import { idOf, isCrd, refOf } from '../manifest/object.ts'
import { errorFinding } from '../plan/finding.ts'
import { isRelease, mentions, needAll, unreadAppliers } from './absence.ts'
import type { Check } from './check.ts'
import { editsIn, hasError } from './edits.ts'
import { minorOf, withdrawnByUpgrade } from './flux-versions.ts'
import { placedAt } from './lines.ts'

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
    const served = state.owners('head', destination, refOf(head.object)).flatMap(({ object }) => servedVersions(object))
    return servedVersions(base.object)
      .filter((apiVersion) => !served.includes(apiVersion))
      .map((apiVersion) => ({ apiVersion, destination, definition: head }))
  })
  const ofFlux = withdrawnByUpgrade(state).map((apiVersion) => ({
    apiVersion,
    destination: undefined,
    definition: undefined,
  }))
  return [...ofDefinitions, ...ofFlux]
}

function usersOf(state: ClusterState, { apiVersion, destination, definition }: Withdrawal): Declared[] {
  const isOfKind = ({ object }: Declared): boolean =>
    definition
      ? object.kind === textAt(definition.object, 'spec', 'names', 'kind')
      : !state.definitions('head', destination).of(object)
  return state
    .landingOn('head', destination)
    .filter((user) => user.object.apiVersion === apiVersion && isOfKind(user))
    .filter(({ applier, applied }) => !applier.policy.whySkipped(applied, undefined, false))
}

export const versionNotServed: Check = {
  // Any chart may render the kind, and a withdrawal is rare enough to read them all.
  needs: (state) =>
    withdrawalsIn(state).flatMap(({ apiVersion, destination }) => [
      { kind: 'HelmRelease' },
      ...needAll(
        unreadAppliers(state, destination).filter(
          (applier) => isRelease(applier) || !applier.inputs.isLocal || mentions(applier, apiVersion),
        ),
      ),
    ]),

  run: (state, outcome) =>
    withdrawalsIn(state).flatMap((withdrawal) => {
      const { apiVersion, definition } = withdrawal
      const users = usersOf(state, withdrawal).filter((user) => !hasError(outcome, user))
      const cause = definition ? idOf(refOf(definition.object)) : `Flux 2.${minorOf(state, 'head')}`
      const successor = definition && servedVersions(definition.object).at(-1)
      return users.map((user) => {
        const message = `${idOf(refOf(user.object))} uses ${apiVersion}, which ${cause} no longer serves, so ${user.applier.id} will fail.`
        const remedy = `Move it to ${successor ?? 'a newer API version'}, best in a change before this one.`
        return placedAt(state, user, errorFinding('version-not-served', message, { remedy }), ['apiVersion'])
      })
    }),
}
