/** A Service that selects no pod, or that sends to a named port which its pods lack. */
import type { Need } from '../appliers/kind.ts'
import type { Outcome, SubjectFinding } from '../compare/entry.ts'
import { mentions } from '../fleet/mentions.ts'
import {
  isOpaque,
  needAll,
  needsToDecide,
  type Presence,
  unreadAppliers,
} from '../fleet/presence.ts'
import type { ClusterState, Declared } from '../fleet/state.ts'
import { best, groupBy } from '../lib/collections.ts'
import { cached, once } from '../lib/memo.ts'
import { nearestName } from '../lib/nearest-name.ts'
import { bothSides, type Sides } from '../lib/sides.ts'
import { at, isEqual, type Pointer } from '../manifest/json.ts'
import { idOf, type KubeObject, namespaceOf, refOf } from '../manifest/object.ts'
import { pointersMatching } from '../manifest/pointer-pattern.ts'
import { isWorkload, podLabelsOf, portNamesOf } from '../manifest/workloads.ts'
import { warning } from '../plan/finding.ts'
import type { Check } from './check.ts'
import { editsIn, entryOf, removalsIn, seesWholeCluster } from './edits.ts'
import { placedAt } from './place.ts'
import { labelsOf, PodIndex, type PodLabel, selectorOf } from './selected-pods.ts'
import { suggesterOf } from './suggestions.ts'

/** These change with every release, so no Service selects by them. */
const VERSION_LABELS = /version$|chart$|checksum|hash$/

const spelled = (labels: readonly PodLabel[]): string =>
  labels.map(([key, value]) => `${key}=${value}`).join(', ')

function losesSomething(before: KubeObject, after: KubeObject): boolean {
  const losesLabel = labelsOf(before).some(
    ([key, value]) => !VERSION_LABELS.test(key) && String(at(podLabelsOf(after), key)) !== value,
  )
  return losesLabel || portNamesOf(before).some((name) => !portNamesOf(after).includes(name))
}

/** The named target ports of a Service that none of its pods declares. */
function unknownTargets(service: KubeObject, pods: readonly Declared[]): Map<string, Pointer> {
  const declared = pods.flatMap(({ object }) => portNamesOf(object))
  const targets = pointersMatching(service, ['spec'], 'ports.*.targetPort')
    .map((path) => [String(at(service, ...path)), path] as const)
    .filter(([name]) => !/^\d*$/.test(name) && !declared.includes(name))
  return new Map(pods.length > 0 ? targets : [])
}

class ServiceJudge {
  readonly #state: ClusterState
  readonly #pods: Sides<PodIndex>
  readonly #suggesters = new Map<string | undefined, (name: string) => string | undefined>()

  constructor(state: ClusterState) {
    this.#state = state
    this.#pods = bothSides((side) => new PodIndex(state, side))
  }

  /** The base's workloads that go, or whose pods lose a label or a named port. */
  readonly #reduced = once(() => {
    const edited = editsIn(this.#state).flatMap(({ base, head }) =>
      base && losesSomething(base.object, head.object) ? base : [],
    )
    return [...removalsIn(this.#state), ...edited].filter(
      (each) => isWorkload(each.object) && seesWholeCluster(this.#state, each),
    )
  })

  #formerOf({ object }: Declared): KubeObject | undefined {
    return this.#state.owners('base', undefined, refOf(object))[0]?.object
  }

  #formerPodsOf(service: Declared): Declared[] {
    const former = this.#formerOf(service)
    return former ? this.#pods.base.selectedBy(former) : []
  }

  /** The Services that the change edits, and those that selected a reduced workload. */
  readonly #services = once(() => {
    const state = this.#state
    const edited = editsIn(state).filter(
      ({ base, head }) => !isEqual(base?.object.spec, head.object.spec),
    )
    const reduced = new Set(this.#reduced())
    const untouched = (reduced.size > 0 ? state.landingOn('head', undefined) : []).filter(
      (each) =>
        selectorOf(each.object).length > 0 &&
        this.#formerPodsOf(each).some((pod) => reduced.has(pod)),
    )
    return [...new Set([...edited.map(({ head }) => head), ...untouched])].filter(
      (each) =>
        selectorOf(each.object).length > 0 &&
        seesWholeCluster(state, each) &&
        !state.workspace.vault.hasTokens(each.object.spec),
    )
  })

  /** Whether it is news that a Service selects no rendered pod, if nothing unread has one. */
  #isSuspect(service: Declared): boolean {
    const { applier, object } = service
    if (this.#pods.head.selectedBy(object).length > 0) return false
    if (this.#pods.head.mayOperatorServe(object)) return false
    if (this.#formerPodsOf(service).length > 0) return true
    const former = this.#formerOf(service)
    if (former && isEqual(at(former, 'spec', 'selector'), at(object, 'spec', 'selector')))
      return false
    // Others' charts ship Services for pods that are switched off, and for the control plane's.
    return namespaceOf(object) !== 'kube-system' && (applier.inputs.isLocal || !isOpaque(applier))
  }

  /** Pods are usually named after one of their labels, and the longest tells the most. */
  #unseenPodsFor({ object }: Declared): Presence {
    const [, name] = best(selectorOf(object), ([, value]) => value.length) ?? []
    const query = { kind: 'Pod', namespace: namespaceOf(object), name, where: () => false }
    return this.#state.find('head', undefined, query)
  }

  #needsToFindServices({ object }: Declared): Need[] {
    const namespace = namespaceOf(object) ?? ''
    const holders = unreadAppliers(this.#state, undefined).filter((applier) =>
      isOpaque(applier)
        ? applier.policy.apply.installNamespace === namespace &&
          mentions(applier, object.metadata.name)
        : mentions(applier, namespace) &&
          labelsOf(object).some(([, value]) => mentions(applier, value)) &&
          applier.outlook.mayYield({ kind: 'Service' }),
    )
    return needAll(holders)
  }

  needs(): Need[] {
    const suspects = this.#services().filter((service) => this.#isSuspect(service))
    return [
      ...this.#reduced().flatMap((workload) => this.#needsToFindServices(workload)),
      ...suspects.flatMap((service) => needsToDecide(this.#unseenPodsFor(service))),
    ]
  }

  readonly #workloadsByNamespace = once(() =>
    groupBy(
      this.#state.landingOn('head', undefined).filter(({ object }) => isWorkload(object)),
      ({ object }) => namespaceOf(object),
    ),
  )

  /** A workload that has one of the selector's values, or such a value but for a slip. */
  #nearMatchOf({ object }: Declared): Declared | undefined {
    const namespace = namespaceOf(object)
    const suggest = cached(this.#suggesters, namespace, () => {
      const workloads = this.#workloadsByNamespace().get(namespace) ?? []
      return suggesterOf(workloads.flatMap((each) => labelsOf(each.object).map(([, text]) => text)))
    })
    const selector = Object.fromEntries(
      selectorOf(object).map(([key, value]) => [key, suggest(value) ?? value]),
    )
    const { head } = this.#pods
    return head.nearestTo(object) ?? head.nearestTo({ ...object, spec: { selector } })
  }

  #ofNoPods(service: Declared, outcome: Outcome): SubjectFinding[] {
    if (!this.#isSuspect(service) || this.#unseenPodsFor(service).is !== 'absent') return []
    const selector = selectorOf(service.object)
    const former = this.#formerPodsOf(service)
    // A workload that is not pruned, or not updated, keeps its pods.
    const staysSelected = ({ object }: Declared): boolean =>
      selector.every(([key, value]) => at(podLabelsOf(object), key) === value)
    if (former.some((pod) => staysSelected(pod) && !entryOf(outcome, pod))) return []
    const near = this.#nearMatchOf(service)
    if (former.length === 0 && !near) return []
    if (near && this.#state.workspace.vault.hasTokens(podLabelsOf(near.object))) return []
    const effect = former.length > 0 ? 'loses its' : 'gets no'
    const offered = near ? labelsOf(near.object).filter(([key]) => !VERSION_LABELS.test(key)) : []
    const message =
      `No pod has the labels that this Service selects (${spelled(selector)}), so it ${effect} ` +
      'endpoints.'
    const remedy = near
      ? `Did you mean the pods of ${idOf(refOf(near.object))}? They have ${spelled(offered)}.`
      : 'Keep its workload, or remove the Service too.'
    const finding = warning('selects-nothing', message, { remedy })
    return [placedAt(this.#state, service, finding, ['spec', 'selector'])]
  }

  #ofTargetPorts(service: Declared): SubjectFinding[] {
    const pods = this.#pods.head.selectedBy(service.object)
    const former = this.#formerOf(service)
    const known = former && unknownTargets(former, this.#formerPodsOf(service))
    const declared = pods.flatMap(({ object }) => portNamesOf(object))
    if (this.#state.workspace.vault.hasTokens(declared)) return []
    if (this.#pods.head.mayOperatorServe(service.object)) return []
    return [...unknownTargets(service.object, pods)]
      .filter(([name]) => !known?.has(name))
      .map(([name, path]) => {
        const message =
          `This Service sends to the port ${name}, which none of its pods declares, so that ` +
          'traffic will not arrive.'
        const meant = nearestName(name, declared) ?? (declared.length === 1 && declared[0])
        const remedy = meant
          ? `Did you mean ${meant}?`
          : "Declare a port of that name in a container, or give the port's number."
        return placedAt(
          this.#state,
          service,
          warning('dangling-reference', message, { remedy }),
          path,
        )
      })
  }

  findings(outcome: Outcome): SubjectFinding[] {
    return this.#services().flatMap((service) => [
      ...this.#ofNoPods(service, outcome),
      ...this.#ofTargetPorts(service),
    ])
  }
}

export const selectsNothing: Check = {
  needs: (state) => new ServiceJudge(state).needs(),
  run: (state, outcome) => new ServiceJudge(state).findings(outcome),
}
