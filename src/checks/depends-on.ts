import { type Applier, dependenciesOf, renderedBy, sourceOf, whereIs } from '../fleet/applier.ts'
import type { ClusterState } from '../fleet/state.ts'
import { at, isEqual, listAt } from '../manifest/json.ts'
import { idOf, refOf } from '../manifest/object.ts'
import { asExistingFault, errorFinding, type Finding, warning } from '../plan/finding.ts'
import type { Check } from './check.ts'

const arrows = (cycle: readonly Applier[]): string =>
  [...cycle, ...cycle.slice(0, 1)].map(({ name }) => name).join(' → ')

function dependencyCycles({ appliers }: ClusterState): Applier[][] {
  const cycles: Applier[][] = []
  const done = new Set<string>()
  const visit = (applier: Applier | undefined, trail: Applier[]): void => {
    if (!applier) return
    if (trail.includes(applier)) cycles.push(trail.slice(trail.indexOf(applier)))
    if (done.has(applier.key)) return
    done.add(applier.key)
    for (const key of dependenciesOf(applier)) visit(appliers.get(key)?.head, [...trail, applier])
  }
  for (const { head } of appliers.values()) visit(head, [])
  return cycles
}

/** Whether a dependency is sure to be unready when its dependent asks, before it has reconciled. */
function isBlocking({ appliers }: ClusterState, dependent: Applier, dependency: Applier): boolean {
  const { base } = appliers.get(dependency.key) ?? {}
  const hasOwnTest = listAt(dependent.object, 'spec', 'dependsOn').some(
    (entry) => at(entry, 'name') === dependency.object.metadata.name && at(entry, 'readyExpr'),
  )
  if (hasOwnTest) return false
  // Both controllers wait for a new generation (checkDependencies in *_controller.go).
  if (!base || !isEqual(base.object.spec, dependency.object.spec)) return true
  if (dependenciesOf(base).some((key) => !appliers.get(key)?.base)) return true
  // kustomize-controller also waits until a dependency has applied the revision of a shared source.
  return sourceOf(dependent) !== undefined && sourceOf(dependent) === sourceOf(dependency)
}

/** One member that stays ready lets its dependent go on, and so in turn all of the others. */
function ofCycle(state: ClusterState, cycle: Applier[]): Finding {
  const { appliers } = state
  const nextOf = (index: number): Applier => cycle[(index + 1) % cycle.length] as Applier
  const culprit = cycle.find(
    ({ key }, index) => !dependenciesOf(appliers.get(key)?.base).includes(nextOf(index).key),
  )
  const affected = cycle.find(({ key }) => appliers.get(key)?.reasons.length)
  const isStuck = cycle.every((member, index) => isBlocking(state, member, nextOf(index)))
  const details = {
    ...whereIs(culprit ?? affected ?? nextOf(0), 'dependsOn'),
    remedy: 'Remove one entry.',
  }
  const lead = `dependsOn forms a cycle: ${arrows(cycle)}.`
  if (isStuck) {
    const message = `${lead} Each waits for the next, so Flux stops applying all of them.`
    const finding = errorFinding('dependency-cycle', message, details)
    return affected ? finding : asExistingFault(finding)
  }
  const message =
    `${lead} They go on while one of them is ready. All stop once none is: after a change to ` +
    'all of them, or in a new cluster.'
  const finding = warning('dependency-cycle', message, details)
  return culprit ? finding : asExistingFault(finding)
}

function removedDependencies({ appliers }: ClusterState, applier: Applier): Finding[] {
  return dependenciesOf(applier).flatMap((key) => {
    const { base, head } = appliers.get(key) ?? {}
    if (!base || head) return []
    return errorFinding(
      'missing-reference',
      `${applier.name} depends on ${base.name}, which this change removes.`,
      {
        ...whereIs(applier, 'dependsOn'),
        remedy: 'Remove that entry of dependsOn.',
      },
    )
  })
}

function declaringEachOther(state: ClusterState, cycle: readonly Applier[]): Finding {
  const finding = warning(
    'dependency-cycle',
    `Kustomizations declare each other: ${arrows(cycle)}.`,
    {
      ...whereIs(cycle.at(-1) as Applier),
      remedy: 'Declare each in one place.',
    },
  )
  const declaredNext = ({ key }: Applier, index: number): boolean =>
    renderedBy(state.appliers.get(key)?.base).some(
      ({ object }) => idOf(refOf(object)) === cycle[(index + 1) % cycle.length]?.id,
    )
  return cycle.every(declaredNext) ? asExistingFault(finding) : finding
}

/** Flux waits for ever on a dependency that is gone, or that waits in turn. */
export function dependencyFindings(state: ClusterState): Finding[] {
  return [
    ...dependencyCycles(state).map((cycle) => ofCycle(state, cycle)),
    ...[...state.appliers.values()].flatMap(({ head }) =>
      head ? removedDependencies(state, head) : [],
    ),
    ...state.cycles.map((cycle) => declaringEachOther(state, cycle)),
  ]
}

/**
 * Most releases are not known until their Kustomization is built, so this finds those that may name
 * a removed applier.
 */
export const dependents: Check = {
  needs: ({ affected }) =>
    affected.flatMap(({ base, head }) =>
      base && !head ? [{ kind: base.object.kind, mentions: base.object.metadata.name }] : [],
    ),
}
