import { type FileTree, gapTree, joinInside } from '../files/tree.ts'
import { cached } from '../lib/memo.ts'
import type { Side } from '../lib/sides.ts'
import { type FindObject, isSuspended, type Reference, referenceIn } from '../manifest/flux.ts'
import { at, type Json, listAt, textAt, textsAt, toJsonText } from '../manifest/json.ts'
import { idOf, type KubeObject, namespaceOf } from '../manifest/object.ts'
import { asFailure, type Failure, failed, unknowable } from '../plan/finding.ts'
import {
  artifactDefinitions,
  generateArtifact,
  type LoadAlias,
} from '../sources/artifact-generator.ts'
import { gitRefOf, locationOf, repositoryOf } from '../sources/location.ts'
import { applyBucketIgnoreRules, applyGitIgnoreRules } from '../sources/sourceignore.ts'
import type { Workspace } from './workspace.ts'

/** How one cluster, at one revision, sees its sources. */
export interface SourceScope {
  workspace: Workspace
  side: Side
  sourceRoot: string
  /** The root's own source, which is this repository whatever its kind, name or URL. Undefined in a remote cluster. */
  ownReference: Reference | undefined
  /** What other sources must fetch to be this repository too. */
  ownLocations: readonly string[]
  find: FindObject
  findAtBase: FindObject
  generators(): KubeObject[]
  /** Told of each object that is needed and has not been found. */
  onMissing(kind: string, name?: string): void
}

const CONTENT_FIELDS = [
  'ignore',
  'sparseCheckout',
  'recurseSubmodules',
  'include',
  'provider',
  'region',
  'insecure',
]
const NESTING = 10

const trees = new WeakMap<FileTree, number>()
let treeCount = 0

/** Trees are shared through the workspace, so a number can stand for one in a key. */
const numberOf = (tree: FileTree): number => cached(trees, tree, () => ++treeCount)

/** What could not be fetched becomes a gap; what does not exist is an error. */
async function orGap(id: string, fetch: boolean, load: () => Promise<FileTree>): Promise<FileTree> {
  if (!fetch) return gapTree(id, unknowable('source-unknown', 'Its source was not read.'))
  return load().catch((error: unknown) => {
    const failure = asFailure(error)
    return failure.finding.level === 'unchecked' ? gapTree(id, failure) : Promise.reject(failure)
  })
}

function withSparseCheckout(tree: FileTree, source: Json | undefined): FileTree {
  const directories = textsAt(source, 'spec', 'sparseCheckout').map((directory) =>
    joinInside(directory),
  )
  if (directories.length === 0) return tree
  const missing = directories.find(
    (directory) => !tree.hasDirectory(directory) && !tree.files.has(directory),
  )
  if (missing !== undefined && tree.gaps.length === 0) {
    const message = `spec.sparseCheckout lists ${missing}, which does not exist.`
    throw failed('source-invalid', message, { remedy: 'Remove it from the list.' })
  }
  // go-git takes each entry as a plain prefix, so `apps` also keeps `apps-base`.
  const prefixes = textsAt(source, 'spec', 'sparseCheckout').map((entry) =>
    entry.replace(/^\.\//, ''),
  )
  return tree.without((path) =>
    prefixes.some((prefix) => path.startsWith(prefix))
      ? undefined
      : 'spec.sparseCheckout leaves it out',
  )
}

/** Turns a reference into the files that the controller would get. */
export class SourceResolver {
  readonly #scope: SourceScope

  constructor(scope: SourceScope) {
    this.#scope = scope
  }

  #shared(key: Json, make: () => Promise<FileTree>): Promise<FileTree> {
    return cached(this.#scope.workspace.artifacts, toJsonText(key), make)
  }

  async #fetchForeign(source: KubeObject): Promise<FileTree> {
    const what = textAt(source, 'spec', 'url') ?? textAt(source, 'spec', 'endpoint') ?? source.kind
    const { workspace, ownLocations } = this.#scope
    if (source.kind === 'GitRepository') {
      const isOwn = ownLocations.some((location) => location.startsWith(`${repositoryOf(what)} `))
      const repositories = await workspace.network.openGit(what, locationOf(source))
      return repositories.git(
        what,
        gitRefOf(source),
        at(source, 'spec', 'recurseSubmodules') === true,
        { isOwn },
      )
    }
    const downloads = await workspace.network.open(what, locationOf(source))
    if (source.kind === 'Bucket') return downloads.bucket(source)
    if (source.kind !== 'OCIRepository')
      throw unknowable(
        'unsupported',
        `A source of the kind ${source.kind} cannot be fetched. Map it to a directory with --source.`,
      )
    return downloads.unpacked(what, (await downloads.ociLayer(source)).content)
  }

  async #withSubmodules(tree: FileTree, source: KubeObject, fetch: boolean): Promise<FileTree> {
    let result = tree
    const url = textAt(source, 'spec', 'url') ?? ''
    for (const [path, commit] of at(source, 'spec', 'recurseSubmodules') === true
      ? tree.submodules
      : []) {
      const load = async (): Promise<FileTree> =>
        (await this.#scope.workspace.network.open(`The submodule ${path}`)).submodule(
          tree,
          url,
          path,
        )
      result = result.withMounted(path, await orGap(commit, fetch, load))
    }
    return result
  }

  /** The content before includes and ignore rules, where no download is needed for it. */
  #localContent(
    reference: Reference,
    source: KubeObject | undefined,
  ): Promise<FileTree> | undefined {
    const { workspace, side, sourceRoot, ownReference, ownLocations } = this.#scope
    const mapped = workspace.mappedSources.get(idOf(reference))
    if (mapped) return Promise.resolve(mapped[side])
    const isOwn =
      (ownReference && idOf(ownReference) === idOf(reference)) ||
      (source && ownLocations.includes(locationOf(source)))
    // A source that is suspended keeps its artifact. One that this change suspends has fetched the change by then.
    const isFrozen = isSuspended(source) && isSuspended(this.#scope.findAtBase(reference))
    const checkout = workspace.revisions.trees[isFrozen ? 'base' : side]
    return isOwn
      ? this.#shared(['root', numberOf(checkout), sourceRoot], async () =>
          checkout.subtree(sourceRoot),
        )
      : undefined
  }

  async #artifact(
    reference: Reference,
    source: KubeObject | undefined,
    local: FileTree | undefined,
    fetch: boolean,
    depth: number,
  ): Promise<FileTree> {
    const includes = await Promise.all(
      listAt(source, 'spec', 'include').map(async (include) => {
        const name = textAt(include, 'repository', 'name') ?? ''
        const tree = await this.open({ ...reference, name }, fetch, depth + 1)
        return {
          tree,
          from: joinInside(textAt(include, 'fromPath') ?? ''),
          to: joinInside(textAt(include, 'toPath') ?? name),
        }
      }),
    )
    const settings = CONTENT_FIELDS.map((field) => at(source, 'spec', field) ?? null)
    const origin = local ? numberOf(local) : source ? locationOf(source) : null
    const needsFetch = fetch && (!local || at(source, 'spec', 'recurseSubmodules') === true)
    return this.#shared(
      [reference.kind, origin, settings, needsFetch, includes.map(({ tree }) => numberOf(tree))],
      async () => {
        const foreign = (): Promise<FileTree> =>
          orGap(toJsonText([origin, settings]), fetch, () =>
            this.#fetchForeign(source as KubeObject),
          )
        let tree = withSparseCheckout(
          local
            ? source
              ? await this.#withSubmodules(local, source, fetch)
              : local
            : await foreign(),
          source,
        )
        for (const { tree: included, from, to } of includes) {
          if (tree.hasDirectory(to))
            throw failed(
              'source-invalid',
              `spec.include places a repository at ${to}, which already exists. Choose another toPath.`,
            )
          tree = tree.withMounted(to, included.subtree(from))
        }
        const ignore = textAt(source, 'spec', 'ignore')
        const isUnfiltered =
          reference.kind === 'ExternalArtifact' ||
          textAt(source, 'spec', 'layerSelector', 'operation') === 'copy'
        return isUnfiltered
          ? tree
          : reference.kind === 'Bucket'
            ? applyBucketIgnoreRules(tree, ignore)
            : applyGitIgnoreRules(tree, ignore)
      },
    )
  }

  async #generated(
    reference: Reference,
    fetch: boolean,
    depth: number,
  ): Promise<FileTree | undefined> {
    for (const generator of this.#scope
      .generators()
      .filter((candidate) => namespaceOf(candidate) === reference.namespace)) {
      const load: LoadAlias = (alias) => {
        const entry = listAt(generator, 'spec', 'sources').find(
          (candidate) => textAt(candidate, 'alias') === alias,
        )
        if (!entry)
          throw failed(
            'source-invalid',
            `The ArtifactGenerator ${generator.metadata.name} has no source with the alias ${alias}. Add it to spec.sources.`,
          )
        return this.open(referenceIn(generator, entry), fetch, depth + 1)
      }
      const definition = (await artifactDefinitions(generator, load)).find(
        (artifact) => textAt(artifact, 'name') === reference.name,
      )
      if (!definition) continue
      const aliases = listAt(definition, 'copy').flatMap(
        (step) => /^@([^/]+)/.exec(textAt(step, 'from') ?? '')?.[1] ?? [],
      )
      const sources = await Promise.all(aliases.map(load))
      return this.#shared([definition, sources.map(numberOf)], () =>
        generateArtifact(definition, load),
      )
    }
    return undefined
  }

  #undeclared(reference: Reference): Promise<FileTree> {
    const id = idOf(reference)
    this.#scope.onMissing(reference.kind, reference.name)
    if (reference.kind === 'ExternalArtifact') this.#scope.onMissing('ArtifactGenerator')
    const reason = unknowable('source-unknown', `Its source ${id} is not declared in Git.`, {
      remedy: `If it is a directory of this repository, say so with --source ${id}=DIR.`,
    })
    return this.#shared(['undeclared', id], async () => gapTree(id, reason))
  }

  /** Without `fetch`, whatever lives outside this repository is a gap. */
  async open(reference: Reference, fetch: boolean, depth = 0): Promise<FileTree> {
    if (depth > NESTING)
      throw failed(
        'dependency-cycle',
        `${idOf(reference)} includes itself. Remove the include or the copy step.`,
      )
    const found = this.#scope.find(reference)
    const source = found === 'removed' ? undefined : found
    const local = await this.#localContent(reference, source)
    const generated =
      !local && reference.kind === 'ExternalArtifact'
        ? await this.#generated(reference, fetch, depth)
        : undefined
    if (generated) return generated
    if (local || source) return this.#artifact(reference, source, local, fetch, depth)
    if (found === 'removed') throw removedSource(reference)
    return this.#undeclared(reference)
  }
}

function removedSource(reference: Reference): Failure {
  return failed(
    'missing-reference',
    `Its source ${idOf(reference)} is removed by this change. Keep the source, or remove what uses it.`,
  )
}
