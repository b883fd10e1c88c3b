import type { TreeFile } from '../files/tree.ts'
import type { KustomizationGraph } from '../kustomize/graph.ts'
import { applyPatches, type RoughPatch } from '../kustomize/rough-patches.ts'
import { cached } from '../lib/memo.ts'
import { withValue } from '../manifest/json.ts'
import type { KubeObject } from '../manifest/object.ts'
import { LIMITS } from '../system/limits.ts'

/** An object with the file that declares it. */
export interface PreviewedObject {
  object: KubeObject
  file: string
}

export function patched(
  declared: PreviewedObject[],
  patches: readonly RoughPatch[],
): PreviewedObject[] {
  return declared.flatMap(({ object, file }) => {
    const result = applyPatches(object, patches)
    return result ? [{ object: result, file }] : []
  })
}

/**
 * What a directory would build, of the few objects that `pick` takes from each file. A preview
 * follows includes, namespaces and patches. It runs no program, and so is cheap enough for every
 * directory on every run.
 */
export class Preview {
  readonly #graph: KustomizationGraph
  readonly #pick: (file: TreeFile) => KubeObject[]
  readonly #built = new Map<string, PreviewedObject[]>()

  constructor(graph: KustomizationGraph, pick: (file: TreeFile) => KubeObject[]) {
    this.#graph = graph
    this.#pick = pick
  }

  of(directory: string, depth = 0): PreviewedObject[] {
    return cached(this.#built, directory, () => {
      // This empty result ends the walk if the directory includes itself.
      this.#built.set(directory, [])
      return this.#build(directory, [], depth, new Set())
    })
  }

  inFile(path: string): PreviewedObject[] {
    const file = this.#graph.tree.files.get(path)
    return file ? this.#pick(file).map((object) => ({ object, file: path })) : []
  }

  /** `gathered` holds the objects of a component's parent, which the component transforms too. */
  #build(
    directory: string,
    gathered: PreviewedObject[],
    depth: number,
    visited: Set<string>,
  ): PreviewedObject[] {
    if (depth > LIMITS.kustomizationDepth || visited.has(directory)) return gathered
    visited.add(directory)
    const { files, directories, components, patches, namespace } = this.#graph.listing(directory)
    let declared = [
      ...gathered,
      ...files.flatMap((file) => this.inFile(file)),
      ...directories.flatMap((inner) => this.of(inner, depth + 1)),
    ].slice(0, LIMITS.objectsPerBuild)
    for (const component of components)
      declared = this.#build(component, declared, depth + 1, visited)
    return patched(declared, patches).map(({ object, file }) => ({
      object: namespace ? withValue(object, ['metadata', 'namespace'], namespace) : object,
      file,
    }))
  }
}
