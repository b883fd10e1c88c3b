import { digestOf, type FileTree, joinInside } from '../files/tree.ts'
import { sha256 } from '../lib/hash.ts'
import {
  type Json,
  type JsonMap,
  listAt,
  mapAt,
  textAt,
  textsAt,
  withValue,
} from '../manifest/json.ts'
import { flattenLists } from '../manifest/object.ts'
import { toFlowYaml } from '../manifest/yaml.ts'
import { failed } from '../plan/finding.ts'
import { isRemoteAddress } from '../sources/remote/base-address.ts'
import { LIMITS } from '../system/limits.ts'
import type { Features } from './controller-settings.ts'
import { FileEntries } from './file-entries.ts'
import { applySpec } from './flux-edits.ts'
import { kustomizationFilesIn, readKustomization } from './graph.ts'
import { emptyInputs, type Inputs, type Remotes, SOURCE_MOUNT } from './inputs.ts'
import { parseFile } from './kustomization-file.ts'
import {
  lineOfEntry,
  type MountedPath,
  PathResolver,
  type Reader,
  relativeEntry,
  whyMissing,
  workspacePath,
} from './paths.ts'

export interface BuildRequest {
  /** See `shapingSpec`. Undefined for a plain kustomization, which Flux's layer does not touch. */
  spec: JsonMap | undefined
  /** The spec holds a secret, so not even its digest may outlive the run. */
  isSecret?: boolean
  path: string
  decrypts: boolean
  features: Features
}

const FOLLOWED_IN_PLUGIN_DIRECTORY = [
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
 * A plugin's configuration with the namespace and the affixes of the kustomization that lists it.
 * A NamespaceTransformer or a generator takes its namespace and its name from there.
 */
function withIdentityFrom(kustomization: JsonMap, config: Json): Json {
  const name = textAt(config, 'metadata', 'name')
  if (name === undefined) return config
  const [prefix = '', suffix = '', namespace] = ['namePrefix', 'nameSuffix', 'namespace'].map(
    (field) => textAt(kustomization, field),
  )
  const renamed = withValue(config, ['metadata', 'name'], `${prefix}${name}${suffix}`)
  return namespace ? withValue(renamed, ['metadata', 'namespace'], namespace) : renamed
}

/**
 * Follows a kustomization into every directory that it names. Kustomize is handed what was parsed
 * here, never the author's text, so kustomize cannot read a path that this walk did not see.
 */
class InputCollector {
  readonly inputs = emptyInputs('kustomize')
  readonly #request: BuildRequest
  readonly #resolver: PathResolver
  readonly #entries: FileEntries
  readonly #open: string[] = []
  readonly #done = new Set<string>()

  constructor(request: BuildRequest, remotes: Remotes) {
    this.#request = request
    this.#resolver = new PathResolver(this.inputs, remotes, request.features.remoteBases)
    this.#entries = new FileEntries(this.inputs, this.#resolver, request.decrypts)
  }

  #kustomizationFile(directory: MountedPath): string | undefined {
    const [path, second] = kustomizationFilesIn(directory.tree, directory.path)
    if (second)
      throw failed(
        'build-failed',
        `${path} and ${second} are both there, and kustomize takes only one.`,
        { remedy: 'Remove the other.' },
      )
    return path
  }

  walk(tree: FileTree): void {
    this.#entries.attempt(() => this.#root(tree))
  }

  #root(tree: FileTree): void {
    const { spec, path, features } = this.#request
    const directory = { mount: SOURCE_MOUNT, tree, path: joinInside(path) }
    const filePath = this.#kustomizationFile(directory)
    const isUnread = this.#resolver.touchesGap(directory, filePath === undefined)
    this.inputs.root = workspacePath(directory)
    if (!tree.hasDirectory(directory.path) || (isUnread && tree.files.size === 0)) {
      const reason = tree.files.has(directory.path)
        ? 'is a file, not a directory'
        : whyMissing(tree, directory.path)
      throw failed('path-not-found', `The path ${path} ${reason}. Flux fails and prunes nothing.`, {
        remedy: 'Restore the directory, or change or remove the Kustomization.',
      })
    }
    const spot = {
      ...directory,
      path: filePath ?? joinInside(directory.path, 'kustomization.yaml'),
    }
    const file = this.#entries.add(spot, 'kustomization')
    const own = readKustomization(tree, directory.path, spec !== undefined)
    const edited = spec
      ? applySpec(own, spec, features, (component) =>
          tree.hasDirectory(joinInside(directory.path, component)),
        )
      : own
    this.inputs.kustomization = this.#within(directory, () =>
      this.#rewrite({ ...directory, file }, edited),
    )
    this.#entries.add(spot, 'kustomization', toFlowYaml(this.inputs.kustomization))
  }

  #within<T>(directory: MountedPath, work: () => T): T {
    const path = workspacePath(directory)
    const names = (paths: string[]): string =>
      paths.map((each) => each.slice(each.indexOf('/') + 1)).join(' → ')
    if (this.#open.includes(path))
      throw failed(
        'dependency-cycle',
        `Kustomizations include each other: ${names([...this.#open.slice(this.#open.indexOf(path)), path])}.`,
        { remedy: 'Remove one entry.' },
      )
    if (this.#open.length > LIMITS.kustomizationDepth)
      throw failed(
        'limit-exceeded',
        `Bases nest more than ${LIMITS.kustomizationDepth} deep at ${directory.path}.`,
        { remedy: 'Flatten them.' },
      )
    this.#open.push(path)
    try {
      return work()
    } finally {
      this.#open.pop()
    }
  }

  #readNested(
    directory: MountedPath,
    from: Reader,
    entry: string,
  ): { spot: MountedPath; reader: Reader; content: JsonMap } {
    const path = this.#kustomizationFile(directory)
    if (!path)
      throw failed(
        'build-failed',
        `The directory ${directory.path} has no kustomization.yaml in the source.`,
        { remedy: 'Add one, or list its files.', source: lineOfEntry(from, entry) },
      )
    const spot = { ...directory, path }
    const file = this.#entries.add(spot, 'kustomization')
    const content = readKustomization(directory.tree, directory.path, false)
    return { spot, reader: { ...directory, file }, content }
  }

  #directory(directory: MountedPath, from: Reader, entry: string): void {
    if (this.#done.has(workspacePath(directory))) return
    this.#within(directory, () => {
      const { spot, reader, content } = this.#readNested(directory, from, entry)
      this.#entries.add(spot, 'kustomization', toFlowYaml(this.#rewrite(reader, content)))
    })
    this.#done.add(workspacePath(directory))
  }

  #resource(reader: Reader, entry: string): string | undefined {
    const spot = this.#resolver.resolve(reader, entry)
    if (spot?.tree.files.has(spot.path)) this.#entries.add(spot, 'resource')
    else if (spot) this.#directory(spot, reader, entry)
    return spot && relativeEntry(reader, spot)
  }

  /** The configurations behind an entry of `generators` or `transformers`, which are inlined. */
  #pluginDocuments(reader: Reader, entry: string): Json[] {
    const spot = this.#resolver.resolve(reader, entry)
    if (!spot) return []
    const file = spot.tree.files.has(spot.path) ? this.#entries.add(spot, 'other') : undefined
    if (file) return flattenLists(parseFile(spot.path, file, false))
    return this.#within(spot, () => {
      const nested = this.#readNested(spot, reader, entry)
      const isPlain = Object.keys(nested.content).every((field) =>
        FOLLOWED_IN_PLUGIN_DIRECTORY.includes(field),
      )
      if (!isPlain)
        throw this.#resolver.unsupported(reader, entry, 'transforms the configuration of a plugin')
      return [...textsAt(nested.content, 'resources'), ...textsAt(nested.content, 'bases')]
        .flatMap((inner) => this.#pluginDocuments(nested.reader, inner))
        .map((config) => withIdentityFrom(nested.content, config))
    })
  }

  #plugin(reader: Reader, entry: string): string | undefined {
    this.inputs.traits.usesPlugins = true
    const inline = isRemoteAddress(entry) ? undefined : this.#entries.inline(reader, entry)
    const configs = this.#entries.pluginConfigs(
      reader,
      inline ?? this.#pluginDocuments(reader, entry),
    )
    if (configs === '') return undefined
    // Each plugin gets its own file, which kustomize names as the origin of what it generates.
    const original = inline || isRemoteAddress(entry) ? undefined : joinInside(reader.path, entry)
    const path =
      original !== undefined && reader.tree.files.has(original)
        ? original
        : joinInside(reader.path, `.plugin-${sha256(entry).slice(0, 8)}.yaml`)
    const shared = this.inputs.files.get(workspacePath({ ...reader, path }))?.rewritten
    const spot = {
      ...reader,
      path:
        shared === undefined || shared === configs
          ? path
          : `${path}.${sha256(configs).slice(0, 8)}.yaml`,
    }
    this.#entries.add(spot, 'other', configs)
    return relativeEntry(reader, spot)
  }

  #rewrite(reader: Reader, kustomization: JsonMap): JsonMap {
    const { traits } = this.inputs
    traits.addsAffixes ||= Boolean(kustomization.namePrefix || kustomization.nameSuffix)
    traits.setsOpenApi ||=
      Object.keys(mapAt(kustomization, 'openapi')).length > 0 ||
      listAt(kustomization, 'crds').length > 0
    traits.vars.push(...listAt(kustomization, 'vars'))
    let result = kustomization
    for (const field of ['resources', 'bases', 'components'])
      result = this.#entries.eachPath(result, field, (entry) => this.#resource(reader, entry))
    result = this.#entries.eachPath(
      result,
      'crds',
      (entry) => this.#entries.file(reader, entry, 'other')?.entry,
    )
    result = this.#entries.eachPath(result, 'configurations', (entry) => {
      const found = this.#entries.file(reader, entry, 'other')
      if (found) traits.configurations.push(workspacePath(found.spot))
      return found?.entry
    })
    for (const field of ['generators', 'transformers', 'validators'])
      result = this.#entries.eachPath(result, field, (entry) => this.#plugin(reader, entry))
    for (const field of ['patches', 'patchesJson6902'])
      result = this.#entries.each(result, field, (patch) => this.#entries.patch(reader, patch))
    result = this.#entries.eachPath(result, 'patchesStrategicMerge', (entry) =>
      this.#entries.mergePatch(reader, entry),
    )
    result = this.#entries.each(result, 'replacements', (replacement) =>
      this.#entries.replacement(reader, replacement),
    )
    result = this.#entries.each(result, 'configMapGenerator', (generator) =>
      this.#entries.generator(reader, generator, 'ConfigMap'),
    )
    result = this.#entries.each(result, 'secretGenerator', (generator) =>
      this.#entries.generator(reader, generator, 'Secret'),
    )
    const { openapi } = result
    return openapi
      ? {
          ...result,
          openapi: this.#entries.attempt(() =>
            this.#entries.withPath(reader, openapi, 'other', () => {}),
          ),
        }
      : result
  }
}

/**
 * Finds what a build reads, without running it. The inputs decide whether the build is affected,
 * are the only files that kustomize gets, and are the key of the result.
 */
export function collectInputs(
  tree: FileTree,
  request: BuildRequest,
  remotes: Remotes = new Map(),
): Inputs {
  const collector = new InputCollector(request, remotes)
  collector.walk(tree)
  const { inputs } = collector
  const parts = [
    inputs.root,
    digestOf(inputs.files),
    inputs.gaps.map((gap) => gap.id),
    [...inputs.missingRemotes.keys()],
    inputs.failure?.message,
  ]
  return { ...inputs, key: sha256(JSON.stringify(parts)) }
}
