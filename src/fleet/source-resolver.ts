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
import { locationOf } from '../sources/location.ts'
import { applyBucketIgnoreRules, applyGitIgnoreRules } from '../sources/sourceignore.ts'
import { fetchSource } from './foreign-source.ts'
import { asUnreleased } from './later.ts'
import { isOwnRepository, reachedTrees, type SourceUse, standingOf } from './source-standing.ts'
import type { Workspace } from './workspace.ts'

/** How one cluster, at one revision, sees its sources. */
export interface SourceScope {
  workspace: Workspace
  side: Side
  find: FindObject
  findAtBase: FindObject
  useOf(reference: Reference): SourceUse
  generators(): KubeObject[]
  /** Called for each object that is needed and has not been found. */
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

/** Equal trees are one object throughout a run, so a tree's number can stand for it in a key. */
const numberOf = (tree: FileTree): number => cached(trees, tree, () => ++treeCount)

/** Content that cannot be fetched becomes a gap. Content that does not exist is an error. */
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

interface Include {
  tree: FileTree
  from: string
  to: string
}

function withIncluded(tree: FileTree, { tree: included, from, to }: Include): FileTree {
  if (!tree.hasDirectory(to)) return tree.withMounted(to, included.subtree(from))
  throw failed(
    'source-invalid',
    `spec.include places a repository at ${to}, which already exists. Choose another toPath.`,
  )
}

function withoutIgnored(tree: FileTree, kind: string, source: Json | undefined): FileTree {
  const isCopied = textAt(source, 'spec', 'layerSelector', 'operation') === 'copy'
  if (kind === 'ExternalArtifact' || isCopied) return tree
  const applyRules = kind === 'Bucket' ? applyBucketIgnoreRules : applyGitIgnoreRules
  return applyRules(tree, textAt(source, 'spec', 'ignore'))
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

  async #withSubmodules(
    tree: FileTree,
    source: Json | undefined,
    fetch: boolean,
  ): Promise<FileTree> {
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

  /** A source's files before includes and ignore rules. Undefined if they must be downloaded. */
  async #localContent(reference: Reference): Promise<FileTree | undefined> {
    const { workspace, side, useOf, findAtBase } = this.#scope
    const use = useOf(reference)
    const standing = await standingOf(use, workspace)
    if (standing.is === 'held') return standing.tree
    const trees = reachedTrees(standing, use)
    if (!trees) return undefined
    // A suspended source keeps its artifact. A source that this change suspends has fetched the
    // change before the suspension is applied.
    const isFrozen = isSuspended(use.source) && isSuspended(findAtBase(reference))
    const tree = trees[isFrozen ? 'base' : side]
    return standing.is === 'reached' && standing.isLater ? asUnreleased(tree) : tree
  }

  #includes(
    reference: Reference,
    source: KubeObject | undefined,
    fetch: boolean,
    depth: number,
  ): Promise<Include[]> {
    return Promise.all(
      listAt(source, 'spec', 'include').map(async (include) => {
        const name = textAt(include, 'repository', 'name') ?? ''
        return {
          tree: await this.open({ ...reference, name }, fetch, depth + 1),
          from: joinInside(textAt(include, 'fromPath') ?? ''),
          to: joinInside(textAt(include, 'toPath') ?? name),
        }
      }),
    )
  }

  /** What the source's controller stores: the content, with includes and ignore rules applied. */
  async #artifact(
    reference: Reference,
    source: KubeObject | undefined,
    local: FileTree | undefined,
    fetch: boolean,
    depth: number,
  ): Promise<FileTree> {
    const { workspace, useOf } = this.#scope
    const includes = await this.#includes(reference, source, fetch, depth)
    const settings = CONTENT_FIELDS.map((field) => at(source, 'spec', field) ?? null)
    const origin = local ? numberOf(local) : locationOf(source as KubeObject)
    const needsFetch = fetch && (!local || at(source, 'spec', 'recurseSubmodules') === true)
    const content = (): Promise<FileTree> => {
      if (local) return this.#withSubmodules(local, source, fetch)
      const isOwn = isOwnRepository(source, useOf(reference).root, workspace)
      return orGap(toJsonText([origin, settings]), fetch, () =>
        fetchSource(source as KubeObject, workspace.network, isOwn),
      )
    }
    const included = includes.map(({ tree }) => numberOf(tree))
    return this.#shared([reference.kind, origin, settings, needsFetch, included], async () => {
      const tree = includes.reduce(withIncluded, withSparseCheckout(await content(), source))
      return withoutIgnored(tree, reference.kind, source)
    })
  }

  /** The ExternalArtifact that an ArtifactGenerator makes. Undefined if no generator makes it. */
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
    const local = await this.#localContent(reference)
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
