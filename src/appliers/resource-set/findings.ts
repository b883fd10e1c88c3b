import { uniqueBy } from '../../lib/collections.ts'
import { nearestName } from '../../lib/nearest-name.ts'
import type { Reference } from '../../manifest/flux.ts'
import { listAt, scalarsOf } from '../../manifest/json.ts'
import { idOf, isNamespace, keyOf, namespaceOf, refOf } from '../../manifest/object.ts'
import { uncheckedFinding, warning } from '../../plan/finding.ts'
import { type ExpandedSet, expand, type SetRevision } from './expand.ts'
import type { PositionedFinding } from './faults.ts'
import type { Generated } from './objects.ts'

/**
 * Selectors that never found a provider in Git would otherwise pass for a ResourceSet that makes
 * nothing.
 */
const EMPTY_SELECTORS: PositionedFinding = {
  finding: uncheckedFinding(
    'provider-unknown',
    'No input provider in Git matches its selectors, so the objects made from any other are not planned.',
    { remedy: 'Check the labels and the namespace.' },
  ),
  position: { pointer: ['spec', 'inputsFrom'] },
}

/** Whether another applier relies on the same name, which then is probably made outside Git. */
function isUsedByOthers(name: string, { object, scope }: SetRevision): boolean {
  const others = [...scope.list('ResourceSet'), ...scope.list('Kustomization')].filter(
    (other) => keyOf(refOf(other)) !== keyOf(refOf(object)),
  )
  return others.some(({ spec = null }) =>
    scalarsOf(spec).some((value) => String(value).split('/').at(-1) === name),
  )
}

/**
 * For objects that it newly takes data from. A Secret is often made outside Git, so only a likely
 * typo counts.
 */
function unknownOriginals(references: readonly Reference[], own: SetRevision): PositionedFinding[] {
  const { scope } = own
  return uniqueBy(references, idOf).flatMap((reference) => {
    const { kind, namespace, name } = reference
    if (scope.tools.vault.hasTokens({ ...reference }) || scope.findData(reference)) return []
    const neighbours = scope
      .list(kind)
      .filter((other) => namespaceOf(other) === namespace)
      .map(({ metadata }) => metadata.name)
    if (neighbours.includes(name) || isUsedByOthers(name, own)) return []
    const meant = nearestName(name, neighbours)
    const message = `It takes data from ${idOf(reference)}, which nothing in Git declares. Unless the cluster has it, the operator applies and prunes nothing of this ResourceSet.`
    if (meant)
      return {
        finding: warning('unknown-reference', message, { remedy: `Did you mean ${meant}?` }),
      }
    const remedy = 'Make sure that it exists in the cluster.'
    return kind === 'Secret'
      ? []
      : { finding: uncheckedFinding('unknown-value', message, { remedy }) }
  })
}

/** The operator ends at a step that fails, so a new Namespace cannot come after what it holds. */
function lateNamespaces(
  generated: readonly Generated[],
  former: readonly Generated[],
): PositionedFinding[] {
  return generated.flatMap(({ object, template: { step } }) => {
    if (step === 0 || !isNamespace(object)) return []
    const { name } = object.metadata
    const early = generated.find(
      (other) => other.template.step < step && namespaceOf(other.object) === name,
    )
    if (
      !early ||
      former.some((other) => isNamespace(other.object) && other.object.metadata.name === name)
    )
      return []
    const message = `${idOf(refOf(early.object))} comes in an earlier step than its Namespace. Unless the cluster has that already, neither is ever applied.`
    const remedy = 'Move the Namespace to the first step.'
    return {
      finding: warning('deadlock', message, { remedy }),
      position: { pointer: early.template.pointer },
    }
  })
}

/** What the author should know of an expansion that succeeds. */
export async function findingsOf(
  own: SetRevision,
  other: SetRevision | undefined,
  { objects, references }: ExpandedSet,
): Promise<PositionedFinding[]> {
  const hasNoProvider = [own, other].every((each) => !each || each.collected.providers.length === 0)
  const selectsNothing = hasNoProvider && listAt(own.object, 'spec', 'inputsFrom').length > 0
  const hasSteps = objects.some(({ template }) => template.step > 0)
  const former =
    hasSteps && other ? (await expand(other.object, other.collected, other.scope)).objects : []
  const newReferences = references.filter((reference) => !other?.read.has(idOf(reference)))
  return [
    ...(selectsNothing ? [EMPTY_SELECTORS] : []),
    ...unknownOriginals(newReferences, own),
    ...lateNamespaces(objects, former),
  ]
}
