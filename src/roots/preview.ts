import { documentsOf, joinInside, type TreeFile } from '../files/tree.ts'
import { applyPatches, type RoughPatch } from '../kustomize/rough-patches.ts'
import { cached, once } from '../lib/memo.ts'
import { at, type Json, listAt, textAt, textsAt, withValue } from '../manifest/json.ts'
import type { KubeObject } from '../manifest/object.ts'
import { tryParseYaml } from '../manifest/yaml.ts'
import { LIMITS } from '../system/limits.ts'
import { type Directories, readableText } from './directories.ts'

/** An object with the file that declares it. */
export interface PreviewedObject {
  object: KubeObject
  file: string
}

/** The patches that a spec holds inline, as a Flux Kustomization's or a FluxInstance's does. */
export function inlinePatches(entries: Json[]): RoughPatch[] {
  return entries.map((entry) => ({
    target: at(entry, 'target'),
    documents: once(() => tryParseYaml(textAt(entry, 'patch') ?? '')),
  }))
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
 * What a directory would build, of the few objects that `pick` takes from a file. It follows includes, namespaces
 * and patches, and runs no program, so that it can be asked of every directory on every run.
 */
export class Preview {
  readonly #directories: Directories
  readonly #pick: (file: TreeFile) => KubeObject[]
  readonly #built = new Map<string, PreviewedObject[]>()

  constructor(directories: Directories, pick: (file: TreeFile) => KubeObject[]) {
    this.#directories = directories
    this.#pick = pick
  }

  of(directory: string, depth = 0): PreviewedObject[] {
    return cached(this.#built, directory, () => {
      // A directory that includes itself finds this.
      this.#built.set(directory, [])
      return this.#build(directory, [], depth, new Set())
    })
  }

  inFile(path: string): PreviewedObject[] {
    const file = this.#directories.tree.files.get(path)
    return file ? this.#pick(file).map((object) => ({ object, file: path })) : []
  }

  patchesOf(directory: string): RoughPatch[] {
    const { kustomization } = this.#directories.listing(directory)
    const fileAt = (entry: string | undefined): TreeFile | undefined =>
      entry === undefined
        ? undefined
        : this.#directories.tree.files.get(joinInside(directory, entry))
    const merges = textsAt(kustomization, 'patchesStrategicMerge').map((entry) =>
      fileAt(entry) ? { path: entry } : { patch: entry },
    )
    const entries = [
      ...merges,
      ...listAt(kustomization, 'patches'),
      ...listAt(kustomization, 'patchesJson6902'),
    ]
    return entries.flatMap((entry) => {
      const file = fileAt(textAt(entry, 'path'))
      if (!file) return inlinePatches([entry])
      return {
        target: at(entry, 'target'),
        documents: () => (readableText(file) ? documentsOf(file) : []),
      }
    })
  }

  /** A component also transforms what its parent has gathered before it. */
  #build(
    directory: string,
    gathered: PreviewedObject[],
    depth: number,
    applied: Set<string>,
  ): PreviewedObject[] {
    if (depth > LIMITS.kustomizationDepth || applied.has(directory)) return gathered
    applied.add(directory)
    const { kustomization, files, directories, components } = this.#directories.listing(directory)
    let declared = [
      ...gathered,
      ...files.flatMap((file) => this.inFile(file)),
      ...directories.flatMap((inner) => this.of(inner, depth + 1)),
    ].slice(0, LIMITS.objectsPerBuild)
    for (const component of components)
      declared = this.#build(component, declared, depth + 1, applied)
    if (declared.length === 0) return declared
    const namespace = textAt(kustomization, 'namespace')
    return patched(declared, this.patchesOf(directory)).map(({ object, file }) => ({
      object: namespace ? withValue(object, ['metadata', 'namespace'], namespace) : object,
      file,
    }))
  }
}
