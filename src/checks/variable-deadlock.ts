import type { SubjectFinding } from '../compare/entry.ts'
import { type Applier, type ApplierPair, hasFailed, whereIs } from '../fleet/applier.ts'
import type { ClusterState, Declared } from '../fleet/state.ts'
import { variableRefsOf } from '../manifest/flux.ts'
import { fluxReferencesOf } from '../manifest/flux-references.ts'
import { at, isEqual } from '../manifest/json.ts'
import { idOf, keyOf, refOf } from '../manifest/object.ts'
import { errorFinding } from '../plan/finding.ts'
import type { Target } from '../targets/target.ts'
import type { Check } from './check.ts'
import { hasKnownBase } from './edits.ts'
import { placedAt } from './place.ts'
import { isStuckBehind } from './waiting.ts'

/** The sources of an applier's variables that cannot be updated while that applier fails. */
function blockedSources(state: ClusterState, reader: Applier): Declared[] {
  return variableRefsOf(reader.object).flatMap(({ kind, namespace, name }) => {
    const owners = state.owners('head', reader.home, { group: '', kind, namespace, name })
    const isBlocked = ({ applier, object }: Declared): boolean => {
      const bringsIt = (mixed: Applier): boolean =>
        state.objectsOf(mixed).some((each) => isEqual(each.object.data, object.data))
      return applier.key === reader.key || isStuckBehind(state, applier, reader, bringsIt)
    }
    return owners.every(isBlocked) ? owners.slice(0, 1) : []
  })
}

const broughtBy = (source: Declared, reader: Applier): string =>
  source.applier.key === reader.key
    ? `${reader.id} itself applies`
    : `${source.applier.id} applies, and that waits for ${reader.id}`

/** A source that is required and does not exist yet fails the build, strict or not. */
async function onNewSource(
  state: ClusterState,
  target: Target,
  { base, head }: ApplierPair,
  source: Declared,
): Promise<SubjectFinding[]> {
  const ref = refOf(source.object)
  const requires = (applier: Applier | undefined): boolean =>
    applier !== undefined &&
    fluxReferencesOf(applier.object).some((other) => keyOf(other.ref) === keyOf(ref))
  if (!head || !requires(head) || requires(base) || state.owners('base', head.home, ref).length > 0)
    return []
  // The root applies its own spec, so the old spec brings the source along. A new cluster gets the
  // source from its bootstrap.
  if (!head.parent || !state.roots.base) return []
  const mixed = state.appliers.get(source.applier.key)?.mixed ?? []
  if (
    mixed.some((each) =>
      state.objectsOf(each).some(({ object }) => keyOf(refOf(object)) === keyOf(ref)),
    )
  )
    return []
  if (head.home === undefined && (await target.has?.('v1', ref))) return []
  const message =
    `substituteFrom needs ${idOf(ref)}, which only ${broughtBy(source, head)}, so the build ` +
    'fails for ever.'
  const remedy = `Declare the ${ref.kind} in the parent, or add it in an earlier change.`
  return [
    placedAt(
      state,
      source,
      errorFinding('deadlock', message, { source: whereIs(head, ref.name).source, remedy }),
    ),
  ]
}

/**
 * Flux reads the live source, so under strict substitution the build fails before that source can
 * be updated.
 */
function onNewVariables(
  state: ClusterState,
  { base, head, mixed }: ApplierPair,
  sources: Declared[],
): SubjectFinding[] {
  const [before, after] = [base?.inputs.variables, head?.inputs.variables]
  if (
    !head ||
    !before?.active ||
    !after ||
    after.strict === 'off' ||
    after.unknownSources.length > 0
  )
    return []
  const failures = mixed
    .flatMap(({ result }) => result?.failures ?? [])
    .filter(({ code }) => code === 'substitution-failed')
  const added = [...after.values.keys()].filter((name) => !before.values.has(name))
  const others = variableRefsOf(head.object)
    .flatMap(({ kind, namespace, name }) =>
      state.owners('head', head.home, { group: '', kind, namespace, name }),
    )
    .filter((owner) => !sources.includes(owner))
  return added.flatMap((name) => {
    const defines = ({ object }: Declared): boolean => at(object, 'data', name) !== undefined
    const source = sources.find(defines)
    const failure = failures.find(({ message }) => message.includes(`\${${name}}`))
    const comesOtherwise =
      others.some(defines) || at(head.object, 'spec', 'postBuild', 'substitute', name) !== undefined
    if (!source || !failure || comesOtherwise) return []
    const message =
      `\${${name}} comes from ${idOf(refOf(source.object))}, which only ` +
      `${broughtBy(source, head)}. Flux reads the old one, so the build fails for ever.`
    const withDefault = `\${${name}:=…}`
    const remedy = `Add the variable in an earlier change, or give it a default: ${withDefault}.`
    const finding = errorFinding('deadlock', message, { source: failure.source, remedy })
    const user = state.objectsOf(head).find(({ object }) => idOf(refOf(object)) === failure.id)
    return [placedAt(state, user ?? source, finding)]
  })
}

export const variableDeadlock: Check = {
  async foresee(state, target) {
    const ofPair = async (pair: ApplierPair): Promise<SubjectFinding[]> => {
      const { base, head } = pair
      const isSame = base?.inputs.variables?.key === head?.inputs.variables?.key
      if (!head || isSame || hasFailed(head) || head.policy.suspended || !hasKnownBase(state, pair))
        return []
      const sources = blockedSources(state, head)
      const missing = (
        await Promise.all(sources.map((source) => onNewSource(state, target, pair, source)))
      ).flat()
      return missing.length > 0 ? missing : onNewVariables(state, pair, sources)
    }
    return (await Promise.all(state.affected.map(ofPair))).flat()
  },
}
