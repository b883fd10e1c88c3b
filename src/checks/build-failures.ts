import { objectsOf, sourceOfUnit, type Unit, unitKey } from '../fleet/applier.ts'
import type { ClusterTree, UnitPair } from '../fleet/expand.ts'
import { gapFindings } from '../fleet/visit.ts'
import { isResourceSet, sourceRefOf } from '../manifest/flux.ts'
import { isEqual, type Json, listAt, textAt } from '../manifest/json.ts'
import { idOf, namespaceOf, refOf } from '../manifest/object.ts'
import { asExistingFault, errorFinding, type Finding, uncheckedFinding, warning } from '../plan/finding.ts'
import { locationOf, withoutCredentials } from '../sources/location.ts'

function placed(finding: Finding, unit: Unit, hint?: string): Finding {
  return {
    ...finding,
    kustomization: unit.name,
    source: finding.source ?? sourceOfUnit(unit, hint ?? (finding.code === 'path-not-found' ? 'path:' : undefined)),
  }
}

function failuresOf(unit: Unit | undefined): Finding[] {
  if (!unit) return []
  return (
    unit.build?.failures ??
    [unit.inputs.gaps.length === 0 ? unit.inputs.failure : undefined, unit.variables.failure].flatMap(
      (failure) => failure?.finding ?? [],
    )
  ).map((finding) => placed(finding, unit))
}

function ofAffected({ base, head }: UnitPair): Finding[] {
  const [atBase, atHead] = [failuresOf(base), failuresOf(head)]
  const findings = head?.isOrphaned
    ? atHead.map(
        (finding): Finding => ({
          ...finding,
          level: 'warnings',
          message: `Git no longer declares this Kustomization, but it is not pruned and will fail: ${finding.message}`,
        }),
      )
    : [...atHead]
  for (const finding of atHead.length > 0 ? [] : atBase) {
    const message = `The base revision does not build, so what this change deletes or alters here is not known: ${finding.message}`
    findings.push(
      finding.level === 'errors'
        ? {
            ...finding,
            level: 'warnings',
            code: 'base-build-failed',
            message,
            source: finding.source && { ...finding.source, side: 'base' },
          }
        : finding,
    )
  }
  const unit = (head ?? base) as Unit
  for (const each of [base, head])
    if (each?.build?.failures.length === 0)
      findings.push(...gapFindings(each.inputs).map((finding) => placed(finding, each)))
  findings.push(...(head?.build?.warnings ?? []).map((finding) => placed(finding, unit)))
  const known = new Set(base?.variables.unknownSources.map(idOf))
  for (const reference of head?.variables.unknownSources.filter((source) => !known.has(idOf(source))) ?? []) {
    const message = `substituteFrom names ${idOf(reference)}, which no Kustomization builds. Make sure that it exists in the cluster.`
    findings.push(placed(uncheckedFinding('unknown-value', message), unit, reference.name))
  }
  return findings
}

function resourceSetFindings({ base, head }: UnitPair): Finding[] {
  const setsOf = (unit: Unit | undefined): Map<string, Json | undefined> =>
    new Map(
      objectsOf(unit)
        .filter(({ object }) => isResourceSet(object) || object.kind === 'ResourceSetInputProvider')
        .map(({ object }) => [idOf(refOf(object)), object.spec]),
    )
  const [before, after] = [setsOf(base), setsOf(head)]
  const message = 'What a ResourceSet makes is not planned. Preview it with "flux-operator build resourceset".'
  return [...new Set([...before.keys(), ...after.keys()])]
    .filter((id) => !isEqual(before.get(id), after.get(id)))
    .map((id) => placed(uncheckedFinding('resource-set', message, { id }), (head ?? base) as Unit))
}

export function dependenciesOf(unit: Unit | undefined): string[] {
  if (!unit) return []
  const { definition, home } = unit
  return listAt(definition, 'spec', 'dependsOn').map((entry) =>
    unitKey(home, `${textAt(entry, 'namespace') ?? namespaceOf(definition)}/${textAt(entry, 'name')}`),
  )
}

/** Flux waits for ever on a dependency that is gone, or that waits in turn. */
function dependencyFindings(tree: ClusterTree): Finding[] {
  const { base, head } = tree.walks
  const affected = new Set(tree.affected.map(({ key }) => key))
  const findings: Finding[] = []
  const done = new Set<string>()
  const visit = (unit: Unit, trail: Unit[]): void => {
    if (trail.includes(unit)) {
      const cycle = trail.slice(trail.indexOf(unit))
      const message = `dependsOn forms a cycle, so none of these is applied: ${[...cycle, unit].map(({ name }) => name).join(' → ')}. Remove one entry.`
      const culprit = cycle.find(({ key }) => affected.has(key))
      const finding = placed(errorFinding('dependency-cycle', message), culprit ?? unit, 'dependsOn')
      findings.push(culprit ? finding : asExistingFault(finding))
    }
    if (done.has(unit.key)) return
    done.add(unit.key)
    for (const key of dependenciesOf(unit)) {
      const [dependency, former] = [head.units.get(key), base.units.get(key)]
      if (dependency) visit(dependency, [...trail, unit])
      else if (former)
        findings.push(
          placed(
            errorFinding(
              'missing-reference',
              `It depends on ${former.name}, which this change removes. Remove that entry of dependsOn.`,
            ),
            unit,
            'dependsOn',
          ),
        )
    }
  }
  for (const unit of head.units.values()) visit(unit, [])
  for (const chain of head.cycles) {
    const message = `Kustomizations declare each other: ${[...chain, ...chain.slice(0, 1)].map(({ name }) => name).join(' → ')}. Declare each in one place.`
    findings.push(placed(warning('dependency-cycle', message), chain.at(-1) as Unit))
  }
  return findings
}

function rootFindings({ roots: { base, head }, walks }: ClusterTree): Finding[] {
  const [root] = walks.head.units.values()
  if (!base?.source || !head || !root) return []
  const isSame = head.source
    ? locationOf(base.source) === locationOf(head.source)
    : idOf(sourceRefOf(base.kustomization)) === idOf(sourceRefOf(head.kustomization))
  const place = withoutCredentials(head.source ? locationOf(head.source) : idOf(sourceRefOf(head.kustomization)))
  const message = `The root's source now points at ${place}. Everything in this cluster will then come from there, and this plan does not show that. Compare the two with --base and --head.`
  return isSame ? [] : [placed(uncheckedFinding('root-source-changed', message), root)]
}

/** Everything that is wrong with or unknown about a cluster's Kustomizations, before any comparison. */
export function healthFindings(tree: ClusterTree): Finding[] {
  const ofUnits = tree.pairs.flatMap((pair) => {
    if (pair.reasons.length > 0) return [...ofAffected(pair), ...resourceSetFindings(pair)]
    return failuresOf(pair.head)
      .filter(({ level }) => level === 'errors')
      .map(asExistingFault)
  })
  return [...rootFindings(tree), ...ofUnits, ...dependencyFindings(tree)].map((finding) => ({
    ...finding,
    cluster: tree.cluster.path,
  }))
}
