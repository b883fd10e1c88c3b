import { posix } from 'node:path'
import { documentsOf, textOf } from '../files/tree.ts'
import { isKustomization } from '../manifest/flux.ts'
import {
  at,
  isEqual,
  isMap,
  type Json,
  type JsonMap,
  listAt,
  mapAt,
  textAt,
  textsAt,
  withValue,
} from '../manifest/json.ts'
import { isKubeObject, type KubeObject } from '../manifest/object.ts'
import { tryParseYaml } from '../manifest/yaml.ts'
import { type Inputs, isPartial } from './inputs.ts'
import { KUSTOMIZATION_NAMES } from './kustomization-file.ts'
import { isUnparsable, outlineOf } from './may-yield.ts'
import { applyPatches, selects } from './rough-patches.ts'

/** A Flux Kustomization that a build is expected to yield. */
export interface Expected {
  object: KubeObject
  /** The workspace path of its file. */
  origin: string
  /** The index of an entry of the top `resources` whose build alone yields it. */
  part: number
}

/** The files use something whose effect on a Flux Kustomization only kustomize can tell. */
class Doubt extends Error {}

const FOLLOWED_FIELDS = ['resources', 'components', 'namespace', 'patches', 'replacements']
const HARMLESS_FIELDS = [
  ...['apiVersion', 'kind', 'metadata', 'buildMetadata', 'sortOptions', 'images'],
  ...['configMapGenerator', 'secretGenerator', 'generatorOptions'],
]
// Kustomize also matches a namespace that an object had earlier, and annotations of its own.
const SELECTOR_FIELDS = ['group', 'version', 'kind', 'name', 'labelSelector']

function insist(isCertain: boolean): asserts isCertain {
  if (!isCertain) throw new Doubt()
}

const hasOnly = (value: Json | undefined, fields: readonly string[]): boolean =>
  Object.entries(mapAt(value)).every(([key, item]) => item === undefined || fields.includes(key))

const hasDirective = (value: Json | undefined): boolean =>
  typeof value === 'object' &&
  Object.entries(value ?? {}).some(([key, item]) => key.startsWith('$') || hasDirective(item))

function namesOtherKind(selector: Json | undefined): boolean {
  const kind = textAt(selector, 'kind') ?? ''
  return /^\w+$/.test(kind) && kind !== 'Kustomization'
}

function editsOnlySpec(patch: Json): boolean {
  const isPlain = (operation: Json): boolean =>
    /^(add|replace|remove)$/.test(textAt(operation, 'op') ?? '') &&
    /^\/spec\//.test(textAt(operation, 'path') ?? '')
  if (Array.isArray(patch)) return patch.every(isPlain)
  return (
    isMap(patch) &&
    hasOnly(patch, ['apiVersion', 'kind', 'metadata', 'spec']) &&
    hasOnly(patch.metadata, ['name', 'namespace']) &&
    !hasDirective(patch)
  )
}

/** Follows the few kinds of edit that parents commonly make to their children, and doubts all others. */
class Forecast {
  readonly #inputs: Inputs

  constructor(inputs: Inputs) {
    this.#inputs = inputs
  }

  #kustomizationIn(directory: string): JsonMap {
    const texts = KUSTOMIZATION_NAMES.map(
      (name) => this.#inputs.files.get(posix.join(directory, name))?.rewritten,
    )
    const kustomization = JSON.parse(texts.find(Boolean) ?? 'null') as Json
    // `configurations` reach the objects of every kustomization above.
    insist(isMap(kustomization) && !kustomization.configurations && !kustomization.bases)
    return kustomization
  }

  /** The documents of an entry that either names a file in `path` or holds them itself. */
  #contentOf(directory: string, entry: Json, inline: () => Json[]): Json[] {
    const path = textAt(entry, 'path')
    const file =
      path === undefined ? undefined : this.#inputs.files.get(posix.join(directory, path))?.file
    return (file ? tryParseYaml(textOf(file)) : inline()).filter((document) => document !== null)
  }

  #inResource(path: string, part: number): Expected[] {
    const file = this.#inputs.files.get(path)?.file
    if (!file) return this.inDirectory(path, [], part)
    insist(!isUnparsable(file))
    return documentsOf(file).flatMap((object) => {
      insist(isKubeObject(object) && !`${object.apiVersion}${object.kind}`.includes('$'))
      if (!isKustomization(object)) return []
      const labels = Object.values(mapAt(object, 'metadata', 'labels'))
      insist(object.sops === undefined && labels.every((label) => typeof label === 'string'))
      return [{ object, origin: path, part }]
    })
  }

  #patched(objects: KubeObject[], directory: string, entry: Json): KubeObject[] {
    const target = at(entry, 'target')
    if (namesOtherKind(target)) return objects
    const documents = this.#contentOf(directory, entry, () =>
      tryParseYaml(textAt(entry, 'patch') ?? ''),
    )
    if (!target && documents.length > 0 && documents.every(namesOtherKind)) return objects
    insist(isMap(target) && hasOnly(target, SELECTOR_FIELDS) && at(entry, 'options') === undefined)
    insist(documents.length === 1 && documents.every(editsOnlySpec))
    const steps = documents.flatMap((patch): Json[] =>
      Array.isArray(patch) ? patch.map((each) => [each]) : [patch],
    )
    const apply = (object: KubeObject, step: Json): KubeObject => {
      const result = applyPatches(object, [{ target, documents: () => [step] }])
      // An operation that does nothing here makes kustomize fail.
      insist(result !== undefined && result !== object)
      return result
    }
    return objects.map((object) => (selects(target, object) ? steps.reduce(apply, object) : object))
  }

  /** One replacement is common: the name of the Namespace, which `namespace` has just set, as every `targetNamespace`. */
  #replaced(objects: KubeObject[], namespace: string | undefined, replacement: Json): KubeObject[] {
    insist(hasOnly(replacement, ['source', 'sourceValue', 'targets']))
    const targets = listAt(replacement, 'targets').filter(
      (target) => !namesOtherKind(at(target, 'select')),
    )
    const [target, second] = targets
    if (!target) return objects
    const edit = {
      fieldPaths: ['spec.targetNamespace'],
      options: { create: true },
      select: at(target, 'select'),
    }
    insist(isEqual(at(replacement, 'source'), { kind: 'Namespace', fieldPath: 'metadata.name' }))
    insist(
      namespace !== undefined &&
        !second &&
        isEqual(target, edit) &&
        hasOnly(edit.select, ['group', 'kind']),
    )
    return objects.map((object) =>
      selects(edit.select ?? null, object)
        ? withValue(object, ['spec', 'targetNamespace'], namespace)
        : object,
    )
  }

  /** In the order of kustomize's own transformers. */
  #transformed(gathered: KubeObject[], directory: string, kustomization: JsonMap): KubeObject[] {
    insist(hasOnly(kustomization, [...FOLLOWED_FIELDS, ...HARMLESS_FIELDS]))
    const namespace = textAt(kustomization, 'namespace')
    let objects = gathered
    for (const entry of listAt(kustomization, 'patches'))
      objects = this.#patched(objects, directory, entry)
    if (namespace)
      objects = objects.map((object) => withValue(object, ['metadata', 'namespace'], namespace))
    for (const entry of listAt(kustomization, 'replacements'))
      for (const replacement of this.#contentOf(directory, entry, () => [entry]).flat())
        objects = this.#replaced(objects, namespace, replacement)
    return objects
  }

  /** A component also transforms what its parent has `gathered` before it. */
  inDirectory(directory: string, gathered: Expected[], part?: number): Expected[] {
    const kustomization = this.#kustomizationIn(directory)
    const pathsIn = (field: string): string[] =>
      textsAt(kustomization, field).map((entry) => posix.join(directory, entry).replace(/\/$/, ''))
    let found = [
      ...gathered,
      ...pathsIn('resources').flatMap((path, index) => this.#inResource(path, part ?? index)),
    ]
    // The top components are in every part.
    for (const component of pathsIn('components'))
      found = this.inDirectory(component, found, part ?? 0)
    if (found.length === 0) return found
    const objects = this.#transformed(
      found.map(({ object }) => object),
      directory,
      kustomization,
    )
    return found.map((expected, index) => ({ ...expected, object: objects[index] as KubeObject }))
  }
}

/**
 * The Flux Kustomizations that a build yields if it succeeds, told from its files. Undefined where that is not certain.
 * It only chooses what is built: whatever is planned comes from kustomize.
 */
export function forecastKustomizations(inputs: Inputs): Expected[] | undefined {
  const { usesPlugins, setsOpenApi, decryptsFiles, vars } = inputs.traits
  const outline = outlineOf(inputs)
  if (
    inputs.failure ||
    isPartial(inputs) ||
    usesPlugins ||
    setsOpenApi ||
    decryptsFiles ||
    vars.length > 0
  )
    return undefined
  if (outline.changesKinds() || outline.mayHold('config.kubernetes.io/local-config'))
    return undefined
  try {
    return new Forecast(inputs).inDirectory(inputs.root, [])
  } catch (error) {
    if (error instanceof Doubt) return undefined
    throw error
  }
}
