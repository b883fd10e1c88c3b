import { type Applier, dependenciesOf, renderedBy, whereIs } from '../fleet/applier.ts'
import type { ClusterState } from '../fleet/state.ts'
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

function ofCycle({ appliers }: ClusterState, cycle: Applier[]): Finding {
  const culprit = cycle.find(({ key }) => appliers.get(key)?.reasons.length)
  const finding = errorFinding(
    'dependency-cycle',
    `dependsOn forms a cycle, so none of these is applied: ${arrows(cycle)}.`,
    {
      ...whereIs(culprit ?? (cycle[0] as Applier), 'dependsOn'),
      remedy: 'Remove one entry.',
    },
  )
  return culprit ? finding : asExistingFault(finding)
}

function removedDependencies({ appliers }: ClusterState, applier: Applier): Finding[] {
  return dependenciesOf(applier).flatMap((key) => {
    const { base, head } = appliers.get(key) ?? {}
    if (!base || head) return []
    return errorFinding(
      'missing-reference',
      `It depends on ${base.name}, which this change removes.`,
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

/** Most releases are not known until their Kustomization is built, so this finds those that may name what is removed. */
export const dependents: Check = {
  needs: ({ affected }) =>
    affected.flatMap(({ base, head }) =>
      base && !head ? [{ kind: base.object.kind, mentions: base.object.metadata.name }] : [],
    ),
}
