/** Which workloads a Service's selector picks, at one side of the change. */
import type { ClusterState, Declared } from '../fleet/state.ts'
import { groupBy } from '../lib/collections.ts'
import { indexBy } from '../lib/index-by.ts'
import { once } from '../lib/memo.ts'
import type { Side } from '../lib/sides.ts'
import { at, entriesOf, mapAt } from '../manifest/json.ts'
import { mayNameServer, mayRunServers } from '../manifest/makers.ts'
import { isKind, type KubeObject, namespaceOf } from '../manifest/object.ts'
import { podLabelsOf } from '../manifest/workloads.ts'

export type PodLabel = readonly [key: string, value: string]

/** Workload controllers put these on pods, beside the labels of the template. */
const SET_BY_CONTROLLERS =
  /^(statefulset|apps|batch)\.kubernetes\.io|(template|revision)-hash$|^(controller-uid|job-name)$/
/** Applications that elect a leader label their own pods, as Vault and Patroni do. */
const SET_AT_RUNTIME = /active|leader|master|primary|standby|replica|role|ready/i

export const labelsOf = (workload: KubeObject): PodLabel[] =>
  entriesOf(podLabelsOf(workload)).map(([key, value]) => [key, String(value)])

/** The labels that a Service asks of a pod's template. Empty for any other object. */
export function selectorOf(object: KubeObject): PodLabel[] {
  if (!isKind(object, '', 'Service') || at(object, 'spec', 'type') === 'ExternalName') return []
  return entriesOf(mapAt(object, 'spec', 'selector'))
    .filter(([key]) => !SET_BY_CONTROLLERS.test(key))
    .map(([key, value]) => [key, String(value)])
}

export class PodIndex {
  readonly #all: readonly Declared[]

  constructor(state: ClusterState, side: Side) {
    this.#all = state.landingOn(side, undefined)
  }

  readonly #byValue = once(() =>
    indexBy(this.#all, ({ object }) => {
      const values = labelsOf(object).map(([, value]) => `${namespaceOf(object)} ${value}`)
      return new Set(values)
    }),
  )

  readonly #operators = once(() =>
    groupBy(
      this.#all.filter(({ object }) => mayRunServers(object)),
      ({ object }) => namespaceOf(object),
    ),
  )

  /** The workloads beside a Service that have one of its values, the rarest value first. */
  #sharing(service: KubeObject): Declared[][] {
    return selectorOf(service)
      .map(([, value]) => this.#byValue().get(`${namespaceOf(service)} ${value}`) ?? [])
      .filter((group) => group.length > 0)
      .sort((a, b) => a.length - b.length)
  }

  selectedBy(service: KubeObject): Declared[] {
    const isSelected = ({ object }: Declared): boolean =>
      selectorOf(service).every(([key, value]) => {
        const own = at(podLabelsOf(object), key)
        return own === undefined ? SET_AT_RUNTIME.test(key + value) : String(own) === value
      })
    return (this.#sharing(service)[0] ?? []).filter(isSelected)
  }

  /** A workload that has one of the selector's values, under whatever key. */
  nearestTo(service: KubeObject): Declared | undefined {
    return this.#sharing(service)[0]?.[0]
  }

  /** Whether the selector speaks of a custom resource beside the Service, or of its product. */
  mayOperatorServe(service: KubeObject): boolean {
    const words = selectorOf(service).flat()
    return [namespaceOf(service), undefined]
      .flatMap((namespace) => this.#operators().get(namespace) ?? [])
      .some(({ object }) => words.some((word) => mayNameServer(object, word)))
  }
}
