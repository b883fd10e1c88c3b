import type { AppliedObject } from '../appliers/applied-object.ts'
import type { Rendering } from '../appliers/kind.ts'
import { groupBy } from '../lib/collections.ts'
import { cached } from '../lib/memo.ts'
import { isReferable, type Reference } from '../manifest/flux.ts'
import { isSecretMaker, madeBy } from '../manifest/makers.ts'
import { idOf, type KubeObject, refOf } from '../manifest/object.ts'
import type { Applier } from './applier.ts'

interface Digest {
  referable: AppliedObject[]
  /** The ids of Secrets that another controller will make. */
  promised: string[]
  byKind: Map<string, KubeObject[]>
}

export interface IndexEntry {
  applied: AppliedObject
  holder: Applier
}

const digests = new WeakMap<Rendering, Digest>()

function digestOf(rendering: Rendering): Digest {
  return cached(digests, rendering, () => {
    const objects = rendering.objects.map(({ object }) => object)
    return {
      referable: rendering.objects.filter(({ object }) => isReferable(object)),
      promised: objects.filter(isSecretMaker).map(madeBy).map(idOf),
      byKind: groupBy(objects, ({ kind }) => kind),
    }
  })
}

/** What one revision puts into each cluster that it reaches, for appliers to refer to. */
export class ObjectIndex {
  readonly #referable = new Map<string, IndexEntry>()
  readonly #promised = new Set<string>()
  readonly #renderings = new Map<string | undefined, Rendering[]>()

  add(cluster: string | undefined, rendering: Rendering, holder: Applier): void {
    const { referable, promised } = digestOf(rendering)
    cached(this.#renderings, cluster, (): Rendering[] => []).push(rendering)
    for (const id of promised) this.#promised.add(`${cluster}|${id}`)
    for (const applied of referable)
      cached(this.#referable, `${cluster}|${idOf(refOf(applied.object))}`, () => ({
        applied,
        holder,
      }))
  }

  get(cluster: string | undefined, reference: Reference): IndexEntry | undefined {
    return this.#referable.get(`${cluster}|${idOf(reference)}`)
  }

  isPromised(cluster: string | undefined, reference: Reference): boolean {
    return this.#promised.has(`${cluster}|${idOf(reference)}`)
  }

  list(cluster: string | undefined, kind?: string): KubeObject[] {
    return (this.#renderings.get(cluster) ?? []).flatMap((rendering) =>
      kind === undefined
        ? rendering.objects.map(({ object }) => object)
        : (digestOf(rendering).byKind.get(kind) ?? []),
    )
  }

  /** The sources, ConfigMaps, Secrets and providers of all clusters, keyed alike on both sides. */
  referable(): Map<string, KubeObject> {
    return new Map([...this.#referable].map(([key, { applied }]) => [key, applied.object]))
  }
}
