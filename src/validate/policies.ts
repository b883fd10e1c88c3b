import type { Need, Query } from '../appliers/kind.ts'
import { type Json, listAt, textAt, textsAt, toJsonText } from '../manifest/json.ts'
import { pluralOf } from '../manifest/kinds.ts'
import { groupOf, isKind, type KubeObject } from '../manifest/object.ts'
import type { Vault } from '../secrets/vault.ts'
import { ADMISSION_GROUP } from './marker-policy.ts'

const POLICY = 'ValidatingAdmissionPolicy'
const BINDING = 'ValidatingAdmissionPolicyBinding'

/** A ValidatingAdmissionPolicy with one of its bindings, and the parameters that this may name. */
export interface BoundPolicy {
  policy: KubeObject
  binding: KubeObject
  parameters: KubeObject[]
}

export const partsOf = ({ policy, binding, parameters }: BoundPolicy): KubeObject[] => [
  policy,
  binding,
  ...parameters,
]

function parameterQuery(policy: KubeObject, binding: KubeObject): Query | undefined {
  const kind = textAt(policy, 'spec', 'paramKind', 'kind')
  return kind ? { kind, name: textAt(binding, 'spec', 'paramRef', 'name') } : undefined
}

/** The policies among some objects that can refuse or warn. */
export function boundPolicies(objects: readonly KubeObject[], vault: Vault): BoundPolicy[] {
  const policies = objects.filter((object) => isKind(object, ADMISSION_GROUP, POLICY))
  return objects
    .filter((object) => isKind(object, ADMISSION_GROUP, BINDING))
    .filter((binding) => textsAt(binding, 'spec', 'validationActions').join() !== 'Audit')
    .flatMap((binding) => {
      const name = textAt(binding, 'spec', 'policyName')
      const policy = policies.find(({ metadata }) => metadata.name === name)
      if (!policy) return []
      const query = parameterQuery(policy, binding)
      const isParameter = ({ kind, metadata }: KubeObject): boolean =>
        kind === query?.kind &&
        (!query.name || metadata.name === query.name || vault.hasTokens(metadata.name))
      return [{ policy, binding, parameters: query ? objects.filter(isParameter) : [] }]
    })
}

export function needsOfPolicies(bound: readonly BoundPolicy[]): Need[] {
  const parameters = bound.flatMap(({ policy, binding }) => parameterQuery(policy, binding) ?? [])
  return [{ kind: POLICY }, { kind: BINDING }, ...parameters]
}

/**
 * Whether a throwaway cluster gives the policy's real answer, and gives away no secret with it.
 * The cluster has neither Flux's identity nor parameters that Git lacks, and a policy's message can
 * quote its parameters.
 */
export function canBeEvaluated(bound: BoundPolicy, vault: Vault): boolean {
  const { policy, binding, parameters } = bound
  if (parameterQuery(policy, binding) && parameters.length === 0) return false
  if (vault.hasTokens(partsOf(bound)) || parameters.some(({ kind }) => kind === 'Secret'))
    return false
  return !/\b(userInfo|authorizer)\b/.test(toJsonText(policy.spec))
}

/** Whether the `rules` of a webhook, or the `resourceRules` of a policy, may match an object. */
export function rulesMayMatch(rules: readonly Json[], object: KubeObject): boolean {
  const lists = (rule: Json, field: string, wanted: string): boolean =>
    textsAt(rule, field).some((item) => item === wanted || item.startsWith('*'))
  return rules.some(
    (rule) =>
      lists(rule, 'apiGroups', groupOf(object.apiVersion)) &&
      lists(rule, 'resources', pluralOf(object.kind)),
  )
}

export const policyMayMatch = (policy: KubeObject, object: KubeObject): boolean =>
  rulesMayMatch(listAt(policy, 'spec', 'matchConstraints', 'resourceRules'), object)
