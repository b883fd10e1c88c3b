import { posix } from 'node:path'
import {
  at,
  isMap,
  type Json,
  type JsonMap,
  listAt,
  mapAt,
  scalarsOf,
  textAt,
  textsAt,
  withValue,
} from '../manifest/json.ts'
import { flattenLists } from '../manifest/object.ts'
import { toFlowYaml, tryParseYaml } from '../manifest/yaml.ts'
import { asFailure, failed } from '../plan/failure.ts'
import { strayKeysIn } from '../secrets/env-files.ts'
import { isSopsFile, withoutSopsMetadata } from '../secrets/sops.ts'
import { isRemoteAddress } from '../sources/remote-base.ts'
import { digestOf, type FileTree, joinInside, type TreeFile, textOf } from '../sources/tree.ts'
import { isDefined } from '../tools/collections.ts'
import { sha256 } from '../tools/hash.ts'
import { LIMITS } from '../tools/limits.ts'
import type { Features } from './features.ts'
import {
  checkInside,
  Fence,
  lineOfEntry,
  type Reader,
  relativeEntry,
  type Spot,
  whyMissing,
  workspacePath,
} from './fence.ts'
import { applySpec, generateKustomization, kustomizationFilesIn } from './flux-layer.ts'
import { emptyInputs, type Inputs, type Remotes, type Role, SOURCE_MOUNT } from './inputs.ts'
import { parseFile, readKustomization, readPluginConfig, readReplacements } from './kustomization-file.ts'

export interface BuildRequest {
  /** See `shapingSpec`. Undefined for a plain kustomization, which Flux's layer does not touch. */
  spec: JsonMap | undefined
  path: string
  decrypts: boolean
  features: Features
}

const HARMLESS_IN_PLUGIN_DIRECTORY = [
  'apiVersion',
  'kind',
  'metadata',
  'resources',
  'bases',
  'namespace',
  'namePrefix',
  'nameSuffix',
]

/**
 * Follows every field of a kustomization that names a path. Kustomize is handed what was parsed here, never the
 * author's text, so it cannot read a path that this walk did not see.
 */
class InputGraph {
  readonly inputs = emptyInputs('kustomize')
  readonly #request: BuildRequest
  readonly #fence: Fence
  readonly #open: string[] = []
  readonly #done = new Set<string>()

  constructor(request: BuildRequest, remotes: Remotes) {
    this.#request = request
    this.#fence = new Fence(this.inputs, remotes, request.features.remoteBases)
  }

  /** A fault does not end the walk: the other inputs still decide whether the build is affected. */
  attempt<T>(work: () => T): T | undefined {
    try {
      return work()
    } catch (error) {
      this.inputs.failure ??= asFailure(error)
      return undefined
    }
  }

  #add(spot: Spot, role: Role, rewritten?: string): TreeFile | undefined {
    const file = spot.tree.files.get(spot.path)
    const path = workspacePath(spot)
    const known = this.inputs.files.get(path)
    const content = rewritten ?? known?.rewritten
    this.inputs.files.set(path, {
      id: `${file?.id}${content === undefined ? '' : sha256(content)}`,
      role: known?.role === 'resource' ? known.role : role,
      file,
      rewritten: content,
    })
    return file
  }

  #kustomizationFile(directory: Spot): string | undefined {
    const [path, second] = kustomizationFilesIn(directory.tree, directory.path)
    if (second)
      throw failed(
        'build-failed',
        `${path} and ${second} are both there, and kustomize takes only one. Remove the other.`,
      )
    return path
  }

  root(tree: FileTree): void {
    const { spec, path, features } = this.#request
    const directory = { mount: SOURCE_MOUNT, tree, path: joinInside(path) }
    const filePath = this.#kustomizationFile(directory)
    const isUnread = this.#fence.touchesGap(directory, filePath === undefined)
    this.inputs.root = workspacePath(directory)
    if (!tree.hasDirectory(directory.path) || (isUnread && tree.files.size === 0)) {
      const reason = tree.files.has(directory.path) ? 'is a file, not a directory' : whyMissing(tree, directory.path)
      throw failed(
        'path-not-found',
        `The path ${path} ${reason}. Flux fails and prunes nothing. Restore the directory, or change or remove the Kustomization.`,
      )
    }
    const spot = { ...directory, path: filePath ?? joinInside(directory.path, 'kustomization.yaml') }
    const file = this.#add(spot, 'kustomization')
    const own = file
      ? readKustomization(spot.path, file, spec !== undefined)
      : generateKustomization(tree, directory.path)
    const edited = spec
      ? applySpec(own, spec, features, (component) => tree.hasDirectory(joinInside(directory.path, component)))
      : own
    this.inputs.kustomization = this.#within(directory, () => this.#rewrite({ ...directory, file }, edited))
    this.#add(spot, 'kustomization', toFlowYaml(this.inputs.kustomization))
  }

  #within<T>(directory: Spot, work: () => T): T {
    const path = workspacePath(directory)
    const names = (paths: string[]): string => paths.map((each) => each.slice(each.indexOf('/') + 1)).join(' → ')
    if (this.#open.includes(path))
      throw failed(
        'dependency-cycle',
        `Kustomizations include each other: ${names([...this.#open.slice(this.#open.indexOf(path)), path])}. Remove one entry.`,
      )
    if (this.#open.length > LIMITS.kustomizationDepth)
      throw failed(
        'limit-exceeded',
        `Bases nest more than ${LIMITS.kustomizationDepth} deep at ${directory.path}. Flatten them.`,
      )
    this.#open.push(path)
    try {
      return work()
    } finally {
      this.#open.pop()
    }
  }

  #readNested(directory: Spot, from: Reader, entry: string): { spot: Spot; reader: Reader; content: JsonMap } {
    const path = this.#kustomizationFile(directory)
    if (!path)
      throw failed(
        'build-failed',
        `The directory ${directory.path} has no kustomization.yaml. Add one, or list its files.`,
        { source: lineOfEntry(from, entry) },
      )
    const spot = { ...directory, path }
    const file = this.#add(spot, 'kustomization') as TreeFile
    return { spot, reader: { ...directory, file }, content: readKustomization(path, file, false) }
  }

  #directory(directory: Spot, from: Reader, entry: string): void {
    if (this.#done.has(workspacePath(directory))) return
    this.#within(directory, () => {
      const { spot, reader, content } = this.#readNested(directory, from, entry)
      this.#add(spot, 'kustomization', toFlowYaml(this.#rewrite(reader, content)))
    })
    this.#done.add(workspacePath(directory))
  }

  #resource(reader: Reader, entry: string): string | undefined {
    const spot = this.#fence.resolve(reader, entry)
    if (spot?.tree.files.has(spot.path)) this.#add(spot, 'resource')
    else if (spot) this.#directory(spot, reader, entry)
    return spot && relativeEntry(reader, spot)
  }

  #file(reader: Reader, entry: string, role: Role): { entry: string; text: () => string } | undefined {
    const spot = this.#fence.resolve(reader, entry)
    if (!spot) return undefined
    const file = spot.tree.files.get(spot.path)
    if (!file)
      throw failed('build-failed', `${spot.path} is a directory, where a file is needed. Name a file.`, {
        source: lineOfEntry(reader, entry),
      })
    const isDecrypted = this.#request.decrypts && role !== 'other' && isSopsFile(textOf(file))
    this.inputs.traits.decryptsFiles ||= isDecrypted
    this.#add(spot, role, isDecrypted ? withoutSopsMetadata(textOf(file)) : undefined)
    return { entry: relativeEntry(reader, spot), text: () => textOf(file) }
  }

  /** Rewrites each item of a list. An item that is left out or faulty disappears. */
  #each(holder: JsonMap, field: string, rewrite: (item: Json) => Json | undefined): JsonMap {
    const items = holder[field]
    return Array.isArray(items)
      ? { ...holder, [field]: items.map((item) => this.attempt(() => rewrite(item))).filter(isDefined) }
      : holder
  }

  #eachPath(holder: JsonMap, field: string, rewrite: (entry: string) => string | undefined): JsonMap {
    return this.#each(holder, field, (item) => (typeof item === 'string' ? rewrite(item) : item))
  }

  /** For an item that either names a file in `path` or holds the content itself. */
  #withPath(
    reader: Reader,
    item: Json,
    role: Role,
    note: (text: string | undefined) => void,
    field = 'path',
  ): Json | undefined {
    const path = textAt(item, field)
    const file = path === undefined ? undefined : this.#file(reader, path, role)
    note(file?.text())
    return path === undefined ? item : file && withValue(item, [field], file.entry)
  }

  #patch(reader: Reader, patch: Json): Json | undefined {
    return this.#withPath(reader, patch, 'patch', (text) => {
      this.inputs.traits.patches.push({
        text: text ?? textAt(patch, 'patch') ?? '',
        target: at(patch, 'target'),
        hasOptions: at(patch, 'options') !== undefined,
      })
    })
  }

  #replacement(reader: Reader, replacement: Json): Json | undefined {
    return this.#withPath(reader, replacement, 'other', (text) => {
      this.inputs.traits.replacements.push(
        ...(text === undefined ? [replacement] : readReplacements(tryParseYaml(text)[0])),
      )
    })
  }

  #generator(reader: Reader, generator: Json, kind: string): Json {
    if (!isMap(generator)) return generator
    const role = kind === 'Secret' ? 'secret-data' : 'other'
    this.inputs.traits.generated.push({
      kind,
      name: textAt(generator, 'name') ?? textAt(generator, 'metadata', 'name') ?? '',
    })
    const withFiles = this.#eachPath(generator, 'files', (entry) => {
      const [, key, path = entry] = /^([^=?]+)=(.*)$/s.exec(entry) ?? []
      // In a Secret, `key=value` in the wrong list must not be quoted as a missing file.
      if (
        role === 'secret-data' &&
        key &&
        !/[/.]\w{1,12}$/.test(path) &&
        !reader.tree.files.has(joinInside(reader.path, path))
      ) {
        throw failed(
          'path-not-found',
          `The file for the key ${key} does not exist. If that is the value itself, list it under literals.`,
          { source: lineOfEntry(reader, entry) },
        )
      }
      const file = this.#file(reader, path, role)
      return file && `${key ?? posix.basename(path)}=${file.entry}`
    })
    const noteEnvFile = (text = ''): void => {
      if (role === 'secret-data') this.inputs.traits.strayKeys = this.inputs.traits.strayKeys.concat(strayKeysIn(text))
    }
    const withEnvs = this.#eachPath(withFiles, 'envs', (entry) => {
      const file = this.#file(reader, entry, role)
      noteEnvFile(file?.text())
      return file?.entry
    })
    return this.#withPath(reader, withEnvs, role, noteEnvFile, 'env') ?? withValue(withEnvs, ['env'], undefined)
  }

  /** Kustomize tries an entry as YAML first and then as a path, so inline text is fenced as a path too. */
  #inline(reader: Reader, entry: string): Json[] | undefined {
    const documents = flattenLists(tryParseYaml(entry))
    if (documents.length === 0 || !documents.every(isMap)) return undefined
    checkInside(reader, entry)
    return documents
  }

  #mergePatch(reader: Reader, entry: string): string | undefined {
    const file = this.#inline(reader, entry) ? { entry, text: () => entry } : this.#file(reader, entry, 'patch')
    this.inputs.traits.patches.push({ text: file?.text() ?? '', target: undefined, hasOptions: false })
    return file?.entry
  }

  /** Paths in a plugin's configuration count from the kustomization that lists it, not from its own file. */
  #pluginConfigs(reader: Reader, documents: Json[]): string {
    const rewrite = (config: Json): Json | undefined => {
      const generated = /^(ConfigMap|Secret)Generator$/.exec(textAt(config, 'kind') ?? '')?.[1]
      if (!isMap(config)) return config
      const withSources = this.#generator(reader, config, generated ?? '') as JsonMap
      const withPaths = this.#eachPath(withSources, 'paths', (entry) => this.#mergePatch(reader, entry))
      const withReplacements = this.#each(withPaths, 'replacements', (replacement) =>
        this.#replacement(reader, replacement),
      )
      const withTargets = this.#withPath(reader, withReplacements, 'other', () => {}, 'targetFilePath')
      return withTargets && this.#patch(reader, withTargets)
    }
    return documents.map(readPluginConfig).map(rewrite).filter(isDefined).map(toFlowYaml).join('\n---\n')
  }

  /** The configurations behind an entry of `generators` or `transformers`, which are inlined. */
  #pluginDocuments(reader: Reader, entry: string): Json[] {
    const spot = this.#fence.resolve(reader, entry)
    if (!spot) return []
    const file = spot.tree.files.has(spot.path) ? this.#add(spot, 'other') : undefined
    if (file) return flattenLists(parseFile(spot.path, file, false))
    return this.#within(spot, () => {
      const nested = this.#readNested(spot, reader, entry)
      const isPlain = Object.keys(nested.content).every((field) => HARMLESS_IN_PLUGIN_DIRECTORY.includes(field))
      if (!isPlain) throw this.#fence.unsupported(reader, entry, 'transforms the configuration of a plugin')
      return [...textsAt(nested.content, 'resources'), ...textsAt(nested.content, 'bases')].flatMap((inner) =>
        this.#pluginDocuments(nested.reader, inner),
      )
    })
  }

  #plugin(reader: Reader, entry: string): string | undefined {
    this.inputs.traits.usesPlugins = true
    const inline = isRemoteAddress(entry) ? undefined : this.#inline(reader, entry)
    const configs = this.#pluginConfigs(reader, inline ?? this.#pluginDocuments(reader, entry))
    if (configs === '') return undefined
    // A file of our own, since kustomize names it in the origin of what the plugin generates.
    const original = inline || isRemoteAddress(entry) ? undefined : joinInside(reader.path, entry)
    const path =
      original !== undefined && reader.tree.files.has(original)
        ? original
        : joinInside(reader.path, `.plugin-${sha256(entry).slice(0, 8)}.yaml`)
    const shared = this.inputs.files.get(workspacePath({ ...reader, path }))?.rewritten
    const spot = {
      ...reader,
      path: shared === undefined || shared === configs ? path : `${path}.${sha256(configs).slice(0, 8)}.yaml`,
    }
    this.#add(spot, 'other', configs)
    return relativeEntry(reader, spot)
  }

  #rewrite(reader: Reader, kustomization: JsonMap): JsonMap {
    const { traits } = this.inputs
    traits.addsAffixes ||= Boolean(kustomization.namePrefix || kustomization.nameSuffix)
    traits.setsOpenApi ||=
      Object.keys(mapAt(kustomization, 'openapi')).length > 0 || listAt(kustomization, 'crds').length > 0
    traits.hasSecretVars ||= scalarsOf(kustomization.vars).includes('Secret')
    let result = kustomization
    for (const field of ['resources', 'bases', 'components'])
      result = this.#eachPath(result, field, (entry) => this.#resource(reader, entry))
    for (const field of ['crds', 'configurations'])
      result = this.#eachPath(result, field, (entry) => this.#file(reader, entry, 'other')?.entry)
    for (const field of ['generators', 'transformers', 'validators'])
      result = this.#eachPath(result, field, (entry) => this.#plugin(reader, entry))
    for (const field of ['patches', 'patchesJson6902'])
      result = this.#each(result, field, (patch) => this.#patch(reader, patch))
    result = this.#eachPath(result, 'patchesStrategicMerge', (entry) => this.#mergePatch(reader, entry))
    result = this.#each(result, 'replacements', (replacement) => this.#replacement(reader, replacement))
    result = this.#each(result, 'configMapGenerator', (generator) => this.#generator(reader, generator, 'ConfigMap'))
    result = this.#each(result, 'secretGenerator', (generator) => this.#generator(reader, generator, 'Secret'))
    const { openapi } = result
    return openapi
      ? { ...result, openapi: this.attempt(() => this.#withPath(reader, openapi, 'other', () => {})) }
      : result
  }
}

/** Finds what a build reads without running it. This selects what to build, fences the build in, and keys its result. */
export function collectInputs(tree: FileTree, request: BuildRequest, remotes: Remotes = new Map()): Inputs {
  const graph = new InputGraph(request, remotes)
  graph.attempt(() => graph.root(tree))
  const { inputs } = graph
  const parts = [
    inputs.root,
    digestOf(inputs.files),
    inputs.gaps.map((gap) => gap.id),
    [...inputs.missingRemotes.keys()],
    inputs.failure?.message,
  ]
  return { ...inputs, key: sha256(JSON.stringify(parts)) }
}
