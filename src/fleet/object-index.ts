import type { Build } from '../appliers/kustomization/post-build.ts'
import { cached } from '../lib/memo.ts'
import { isKustomization, isReferable, type Reference } from '../manifest/flux.ts'
import { textAt } from '../manifest/json.ts'
import { idOf, type KubeObject, namespaceOf, refOf } from '../manifest/object.ts'

const MAKES_A_SECRET = /^(ExternalSecret|SealedSecret|OnePasswordItem|VaultStaticSecret|Certificate)$/

interface Digest {
  referable: KubeObject[]
  /** Secrets that another controller will make. */
  promised: string[]
  children: Build['objects']
}

const digests = new WeakMap<Build, Digest>()

/** The few objects of a build that discovery looks at. */
export function digestOfBuild(build: Build): Digest {
  return cached(digests, build, () => {
    const objects = build.objects.map(({ object }) => object)
    const secretName = (maker: KubeObject): string =>
      textAt(maker, 'spec', 'target', 'name') ??
      textAt(maker, 'spec', 'destination', 'name') ??
      textAt(maker, 'spec', 'secretName') ??
      maker.metadata.name
    return {
      referable: objects.filter(isReferable),
      promised: objects
        .filter(({ kind }) => MAKES_A_SECRET.test(kind))
        .map((maker) => idOf({ kind: 'Secret', namespace: namespaceOf(maker), name: secretName(maker) })),
      children: build.objects.filter(({ object }) => isKustomization(object)),
    }
  })
}

/** The sources, ConfigMaps and Secrets that one revision builds, in each cluster that it reaches. */
export class Facts {
  readonly #objects = new Map<string, KubeObject>()
  readonly #promised = new Set<string>()
  readonly #generators = new Map<string | undefined, KubeObject[]>()

  add(cluster: string | undefined, build: Build): void {
    const { referable, promised } = digestOfBuild(build)
    for (const id of promised) this.#promised.add(`${cluster}|${id}`)
    for (const object of referable) {
      const key = `${cluster}|${idOf(refOf(object))}`
      if (this.#objects.has(key)) continue
      this.#objects.set(key, object)
      if (object.kind === 'ArtifactGenerator') cached(this.#generators, cluster, (): KubeObject[] => []).push(object)
    }
  }

  get(cluster: string | undefined, reference: Reference): KubeObject | undefined {
    return this.#objects.get(`${cluster}|${idOf(reference)}`)
  }

  isPromised(cluster: string | undefined, reference: Reference): boolean {
    return this.#promised.has(`${cluster}|${idOf(reference)}`)
  }

  generators(cluster: string | undefined): KubeObject[] {
    return this.#generators.get(cluster) ?? []
  }

  entries(): IterableIterator<[string, KubeObject]> {
    return this.#objects.entries()
  }
}
