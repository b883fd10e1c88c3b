import { posix } from 'node:path'
import { type FileTree, type TreeFile, textOf } from '../files/tree.ts'
import { isDefined } from '../lib/collections.ts'
import { sha256 } from '../lib/hash.ts'
import { cached } from '../lib/memo.ts'
import { at, isMap, type Json, type JsonMap, textAt, textsAt, withValue } from '../manifest/json.ts'
import { flattenLists } from '../manifest/object.ts'
import { toFlowYaml, tryParseYaml } from '../manifest/yaml.ts'
import { asFailure, failed } from '../plan/finding.ts'
import { strayKeyOf, strayKeysIn } from '../secrets/env-files.ts'
import { isSopsFile, withoutSopsMetadata } from '../secrets/sops.ts'
import { isRemoteAddress } from '../sources/remote/base-address.ts'
import { checkEnvFile, checkSecretFile, checkSecretLiterals } from './generator-checks.ts'
import type { Inputs, Role } from './inputs.ts'
import { readPluginConfig, readReplacements } from './kustomization-file.ts'
import {
  checkInside,
  lineOfEntry,
  type MountedPath,
  type PathResolver,
  type Reader,
  relativeEntry,
  workspacePath,
} from './paths.ts'

interface FoundFile {
  spot: MountedPath
  /** The checked path, to stand in the kustomization. */
  entry: string
  text(): string
}

/** A parent hands the same patch to each of its children. */
const parsedPatches = new WeakMap<FileTree, Map<string, Json[]>>()

/** Records the files that a kustomization names, and returns each entry with its checked path. */
export class FileEntries {
  readonly #inputs: Inputs
  readonly #resolver: PathResolver
  readonly #decrypts: boolean

  constructor(inputs: Inputs, resolver: PathResolver, decrypts: boolean) {
    this.#inputs = inputs
    this.#resolver = resolver
    this.#decrypts = decrypts
  }

  /** Records a fault and goes on, since the other inputs still tell if the build is affected. */
  attempt<T>(work: () => T): T | undefined {
    try {
      return work()
    } catch (error) {
      this.#inputs.failure ??= asFailure(error)
      return undefined
    }
  }

  add(spot: MountedPath, role: Role, rewritten?: string): TreeFile | undefined {
    const file = spot.tree.files.get(spot.path)
    const path = workspacePath(spot)
    const known = this.#inputs.files.get(path)
    const content = rewritten ?? known?.rewritten
    this.#inputs.files.set(path, {
      id: `${file?.id}${content === undefined ? '' : sha256(content)}`,
      role: known?.role === 'resource' ? known.role : role,
      file,
      rewritten: content,
    })
    return file
  }

  file(reader: Reader, entry: string, role: Role): FoundFile | undefined {
    const spot = this.#resolver.resolve(reader, entry)
    if (!spot) return undefined
    const file = spot.tree.files.get(spot.path)
    if (!file)
      throw failed('build-failed', `${spot.path} is a directory, where a file is needed.`, {
        remedy: 'Name a file.',
        source: lineOfEntry(reader, entry),
      })
    const isDecrypted = this.#decrypts && role !== 'other' && isSopsFile(textOf(file))
    this.#inputs.traits.decryptsFiles ||= isDecrypted
    this.add(spot, role, isDecrypted ? withoutSopsMetadata(textOf(file)) : undefined)
    return { spot, entry: relativeEntry(reader, spot), text: () => textOf(file) }
  }

  /** Rewrites each item of a list. An item that is left out or faulty disappears. */
  each(holder: JsonMap, field: string, rewrite: (item: Json) => Json | undefined): JsonMap {
    const items = holder[field]
    return Array.isArray(items)
      ? {
          ...holder,
          [field]: items.map((item) => this.attempt(() => rewrite(item))).filter(isDefined),
        }
      : holder
  }

  eachPath(
    holder: JsonMap,
    field: string,
    rewrite: (entry: string) => string | undefined,
  ): JsonMap {
    return this.each(holder, field, (item) => (typeof item === 'string' ? rewrite(item) : item))
  }

  /** For an item that either names a file in `path` or holds the content itself. */
  withPath(
    reader: Reader,
    item: Json,
    role: Role,
    note: (text: string | undefined) => void,
    field = 'path',
  ): Json | undefined {
    const path = textAt(item, field)
    const file = path === undefined ? undefined : this.file(reader, path, role)
    note(file?.text())
    return path === undefined ? item : file && withValue(item, [field], file.entry)
  }

  #notePatch({ tree }: Reader, text: string, entry?: Json): void {
    const parsed = cached(parsedPatches, tree, () => new Map<string, Json[]>())
    this.#inputs.traits.patches.push({
      text,
      documents: () => cached(parsed, text, () => tryParseYaml(text)),
      target: at(entry, 'target'),
      options: at(entry, 'options'),
    })
  }

  patch(reader: Reader, patch: Json): Json | undefined {
    return this.withPath(reader, patch, 'patch', (text) =>
      this.#notePatch(reader, text ?? textAt(patch, 'patch') ?? '', patch),
    )
  }

  replacement(reader: Reader, replacement: Json): Json | undefined {
    return this.withPath(reader, replacement, 'other', (text) => {
      this.#inputs.traits.replacements.push(
        ...(text === undefined ? [replacement] : readReplacements(tryParseYaml(text)[0])),
      )
    })
  }

  generator(reader: Reader, generator: Json, kind: string): Json {
    if (!isMap(generator)) return generator
    const { traits } = this.#inputs
    const isSecret = kind === 'Secret'
    const name = textAt(generator, 'name') ?? textAt(generator, 'metadata', 'name') ?? ''
    traits.generated.push({ kind, name })
    const read = (entry: string, list: string, key?: string): FoundFile | undefined => {
      if (isSecret) checkSecretFile(reader, { generator: name, list, key, entry })
      return this.file(reader, entry, isSecret ? 'secret-data' : 'other')
    }
    const noteStrayKeys = (keys: string[]): void => {
      if (isSecret) traits.strayKeys = traits.strayKeys.concat(keys)
    }
    const readEnvFile = (entry: string): string | undefined => {
      const found = read(entry, 'envs')
      if (!found) return undefined
      checkEnvFile(found.spot)
      traits.envFiles.push(workspacePath(found.spot))
      noteStrayKeys(strayKeysIn(found.text()))
      return found.entry
    }
    const literals = textsAt(generator, 'literals')
    if (isSecret) this.attempt(() => checkSecretLiterals(reader, name, literals))
    noteStrayKeys(literals.flatMap((literal) => strayKeyOf(literal) ?? []))
    const withFiles = this.eachPath(generator, 'files', (entry) => {
      const [, key, path = entry] = /^([^=?]+)=(.*)$/s.exec(entry) ?? []
      const found = read(path, 'files', key)
      return found && `${key ?? posix.basename(path)}=${found.entry}`
    })
    const withEnvs = this.eachPath(withFiles, 'envs', readEnvFile)
    const env = textAt(withEnvs, 'env')
    return env === undefined ? withEnvs : withValue(withEnvs, ['env'], readEnvFile(env))
  }

  /** The documents of an inline entry. Kustomize may also try the text as a path. */
  inline(reader: Reader, entry: string): Json[] | undefined {
    const documents = flattenLists(tryParseYaml(entry))
    if (documents.length === 0 || !documents.every(isMap) || isRemoteAddress(entry))
      return undefined
    checkInside(reader, entry)
    return documents
  }

  mergePatch(reader: Reader, entry: string): string | undefined {
    const file = this.inline(reader, entry)
      ? { entry, text: () => entry }
      : this.file(reader, entry, 'patch')
    this.#notePatch(reader, file?.text() ?? '')
    return file?.entry
  }

  /** Paths in a plugin's configuration count from the kustomization that lists the plugin. */
  pluginConfigs(reader: Reader, documents: Json[]): string {
    const rewrite = (config: Json): Json | undefined => {
      const generated = /^(ConfigMap|Secret)Generator$/.exec(textAt(config, 'kind') ?? '')?.[1]
      if (!isMap(config)) return config
      const withSources = this.generator(reader, config, generated ?? '') as JsonMap
      const withPaths = this.eachPath(withSources, 'paths', (entry) =>
        this.mergePatch(reader, entry),
      )
      const withReplacements = this.each(withPaths, 'replacements', (replacement) =>
        this.replacement(reader, replacement),
      )
      const withTargets = this.withPath(
        reader,
        withReplacements,
        'other',
        () => {},
        'targetFilePath',
      )
      return withTargets && this.patch(reader, withTargets)
    }
    return documents
      .map(readPluginConfig)
      .map(rewrite)
      .filter(isDefined)
      .map(toFlowYaml)
      .join('\n---\n')
  }
}
