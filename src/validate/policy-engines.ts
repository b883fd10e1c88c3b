import type { Need } from '../appliers/kind.ts'
import { at, type Json, listAt, scalarsOf, textAt } from '../manifest/json.ts'
import { groupOf, idOf, type KubeObject, refOf } from '../manifest/object.ts'
import { ADMISSION_GROUP } from './marker-policy.ts'
import { policyMayMatch, rulesMayMatch } from './policies.ts'

const KYVERNO_KINDS = ['ClusterPolicy', 'Policy', 'ValidatingPolicy', 'MutatingPolicy']
const GATEKEEPER_MUTATORS = ['Assign', 'AssignImage', 'AssignMetadata', 'ModifySet']

const isOfKyverno = ({ apiVersion, kind }: KubeObject): boolean =>
  /^(policies\.)?kyverno\.io$/.test(groupOf(apiVersion)) && /Policy$/.test(kind)

/** The policies of Kyverno and the constraints of Gatekeeper, which no throwaway cluster runs. */
export const isOfPolicyEngine = (object: KubeObject): boolean =>
  isOfKyverno(object) ||
  /^(constraints|mutations)\.gatekeeper\.sh$/.test(groupOf(object.apiVersion))

export function needsOfPolicyEngines(objects: readonly KubeObject[]): Need[] {
  const constraints = objects.flatMap(
    (object) =>
      (object.kind === 'ConstraintTemplate' &&
        textAt(object, 'spec', 'crd', 'spec', 'names', 'kind')) ||
      [],
  )
  return [
    { kind: 'MutatingWebhookConfiguration' },
    { kind: 'MutatingAdmissionPolicy' },
    ...KYVERNO_KINDS.map((kind) => ({ kind, mentions: 'kyverno.io/' })),
    ...['ConstraintTemplate', ...GATEKEEPER_MUTATORS, ...constraints].map((kind) => ({
      kind,
      mentions: 'gatekeeper.sh/',
    })),
  ]
}

/** Kyverno also applies a rule for Pods to the workloads that make them. */
function namesKind(match: Json | undefined, object: KubeObject): boolean {
  const kinds = ['*', object.kind, ...(at(object, 'spec', 'template') ? ['Pod'] : [])]
  return scalarsOf(match).some((text) => kinds.includes(String(text).split('/').at(-1) ?? ''))
}

function mayMutate(mutator: KubeObject, object: KubeObject): boolean {
  const group = groupOf(mutator.apiVersion)
  if (group === 'mutations.gatekeeper.sh')
    return mutator.kind === 'AssignMetadata' || namesKind(at(mutator, 'spec', 'applyTo'), object)
  if (group !== ADMISSION_GROUP && !isOfKyverno(mutator)) return false
  if (mutator.kind === 'MutatingWebhookConfiguration')
    return listAt(mutator, 'webhooks').some((hook) => rulesMayMatch(listAt(hook, 'rules'), object))
  if (mutator.kind.includes('Mutating')) return policyMayMatch(mutator, object)
  return listAt(mutator, 'spec', 'rules').some(
    (rule) => at(rule, 'mutate') !== undefined && namesKind(at(rule, 'match'), object),
  )
}

/**
 * The id of a webhook or policy among `objects` that may alter an object before it is validated.
 */
export function mutatorOf(object: KubeObject, objects: readonly KubeObject[]): string | undefined {
  const mutator = objects.find((each) => mayMutate(each, object))
  return mutator && idOf(refOf(mutator))
}
