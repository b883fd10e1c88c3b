import type { Need } from '../appliers/kind.ts'
import { mayRefuseMore } from '../definitions/stricter.ts'
import { type ClusterState, type Declared, objectsIn } from '../fleet/state.ts'
import { isEqual, mapAt, toJsonText } from '../manifest/json.ts'
import { definedKind, groupKindOf } from '../manifest/kinds.ts'
import {
  isCrd,
  isKind,
  isNamespace,
  type KubeObject,
  namespaceOf,
  refOf,
} from '../manifest/object.ts'
import type { ObjectPair } from '../targets/target.ts'
import { podOf } from './pods.ts'
import { type BoundPolicy, boundPolicies, partsOf, policyMayMatch } from './policies.ts'

export const limitsPods = (object: KubeObject): boolean =>
  isKind(object, '', 'ResourceQuota') || isKind(object, '', 'LimitRange')

const labelsOf = (declared: Declared | undefined) => mapAt(declared?.object, 'metadata', 'labels')

/** The change to what governs the objects of one destination. */
export class RuleChanges {
  readonly #kinds: Set<string>
  readonly #policies: BoundPolicy[]
  /** The policies that a new label of a Namespace may bring to bear. */
  readonly #selectivePolicies: BoundPolicy[]
  readonly #relabelled: Set<string | undefined>
  readonly #namespacesOfPods: Set<string | undefined>

  constructor(state: ClusterState, destination: string | undefined, edits: ObjectPair[]) {
    const { vault } = state.workspace
    const stricter = edits.filter(
      ({ base, head }) => base && isCrd(head.object) && mayRefuseMore(base.object, head.object),
    )
    this.#kinds = new Set(stricter.map(({ head }) => definedKind(head.object)))

    const rewritten = edits
      .filter(
        ({ base, head }) =>
          !isEqual({ ...base?.object, metadata: 0 }, { ...head.object, metadata: 0 }),
      )
      .map(({ head }) => head.object)
    const policies = boundPolicies(objectsIn(state.landingOn('head', destination)), vault)
    this.#policies = policies.filter((each) =>
      partsOf(each).some((part) => rewritten.includes(part)),
    )
    this.#selectivePolicies = policies.filter((each) =>
      /namespace(Selector|Object)/.test(toJsonText(partsOf(each))),
    )

    const relabelled = edits.filter(
      ({ base, head }) =>
        base && isNamespace(head.object) && !isEqual(labelsOf(base), labelsOf(head)),
    )
    const level = 'pod-security.kubernetes.io/enforce'
    const secured = relabelled.filter(
      ({ base, head }) =>
        [level, `${level}-version`].some((key) => labelsOf(base)[key] !== labelsOf(head)[key]) &&
        (labelsOf(head)[level] ?? 'privileged') !== 'privileged',
    )
    const lostLimits = state.affected
      .flatMap(({ base }) => objectsIn(state.objectsOf(base)))
      .filter((object) => isKind(object, '', 'LimitRange'))
      .filter((object) => state.owners('head', destination, refOf(object)).length === 0)
    this.#relabelled = new Set(relabelled.map(({ head }) => head.object.metadata.name))
    this.#namespacesOfPods = new Set([
      ...secured.map(({ head }) => head.object.metadata.name),
      ...[...rewritten.filter(limitsPods), ...lostLimits].map(namespaceOf),
    ])
  }

  #policiesIn(namespace: string | undefined): BoundPolicy[] {
    return [...this.#policies, ...(this.#relabelled.has(namespace) ? this.#selectivePolicies : [])]
  }

  #hasNewPolicy(object: KubeObject): boolean {
    return this.#policiesIn(namespaceOf(object)).some(({ policy }) =>
      policyMayMatch(policy, object),
    )
  }

  affect(object: KubeObject): boolean {
    return this.#kinds.has(groupKindOf(object)) || this.#hasNewPolicy(object)
  }

  affectPodsOf(workload: KubeObject): boolean {
    const pod = podOf(workload)
    return !!pod && (this.#namespacesOfPods.has(namespaceOf(pod)) || this.#hasNewPolicy(pod))
  }

  /** The appliers that may hold governed objects. Those of a definition are found by a check. */
  needs(state: ClusterState, destination: string | undefined): Need[] {
    const selective = this.#selectivePolicies.length > 0 ? this.#relabelled : []
    const namespaces = [...this.#namespacesOfPods, ...selective]
    if (this.#policies.length + namespaces.length === 0) return []
    const anyPod: KubeObject = { apiVersion: 'v1', kind: 'Pod', metadata: { name: '' } }
    const governsAllPods = this.#policies.some(({ policy }) => policyMayMatch(policy, anyPod))
    return [...state.appliers.values()].flatMap(({ key, head }) => {
      if (!head || head.destination !== destination) return []
      const { outlook, policy } = head
      const mayHoldGoverned =
        outlook.cost === 'local' ||
        governsAllPods ||
        namespaces.includes(policy.apply.installNamespace)
      return mayHoldGoverned ? [{ applier: key }] : []
    })
  }
}
