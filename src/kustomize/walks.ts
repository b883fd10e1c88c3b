import type { FileTree } from '../files/tree.ts'
import { sha256 } from '../lib/hash.ts'
import { cached, once } from '../lib/memo.ts'
import { type JsonMap, toJsonText } from '../manifest/json.ts'
import type { Network } from '../sources/remote/network.ts'
import { takesShortcuts } from '../system/shortcuts.ts'
import { type BuildRequest, collectInputs } from './collect-inputs.ts'
import { type Inputs, isPartial, SOURCE_MOUNT } from './inputs.ts'
import { KeptWalks, type Read, type WalkSummary } from './kept-walks.ts'
import { outlineOf } from './may-yield.ts'
import { collectWithRemotes } from './remote-bases.ts'

/** The walks of all trees that have the same paths. */
interface WalksOfLayout {
  byRequest: Map<string, Inputs[]>
  kept: KeptWalks
}

const specKeys = new WeakMap<JsonMap, string>()
const reads = new WeakMap<Inputs, readonly Read[]>()

/** The files that a build reads. Unlike `inputs.files`, this never has to repeat a kept walk. */
export function readsOf(inputs: Inputs): readonly Read[] {
  return cached(reads, inputs, () =>
    [...inputs.files].flatMap(([path, { file, role }]) =>
      file ? [{ path: path.slice(SOURCE_MOUNT.length + 1), file, role }] : [],
    ),
  )
}

/** The inputs of a kept walk, which is repeated only when more than its summary is asked for. */
function restored(summary: WalkSummary, walk: () => Inputs): Inputs {
  const whole = once(walk)
  const inputs: Inputs = {
    key: summary.key,
    generator: 'kustomize',
    gaps: [],
    missingRemotes: new Map(),
    failure: undefined,
    get files() {
      return whole().files
    },
    get root() {
      return whole().root
    },
    get kustomization() {
      return whole().kustomization
    },
    get traits() {
      return whole().traits
    },
  }
  reads.set(inputs, summary.reads)
  for (const answer of summary.answers) outlineOf(inputs).answers.set(...answer)
  return inputs
}

/**
 * Finds what builds read. A walk depends only on its request, on the paths of its tree and on the
 * content of the files that it meets. So one walk serves both revisions, and later runs, until a
 * file is added or removed or one of its own files is edited.
 */
export class Walks {
  readonly #results = new WeakMap<FileTree, Map<string, Promise<Inputs>>>()
  /** A digest can confirm a guess, and a spec may come from a private fleet or a live cluster. */
  readonly #secretRequests = new Set<string>()
  readonly #layouts = new Map<string, WalksOfLayout>()
  readonly #layoutsOfTrees = new WeakMap<FileTree, WalksOfLayout>()

  #layoutOf(tree: FileTree): WalksOfLayout {
    return cached(this.#layoutsOfTrees, tree, () => {
      const paths = sha256(JSON.stringify([[...tree.files.keys()], tree.directories]))
      return cached(this.#layouts, paths, () => ({
        byRequest: new Map(),
        kept: new KeptWalks(paths),
      }))
    })
  }

  #walk(tree: FileTree, request: BuildRequest, key: string): Inputs {
    const walk = (): Inputs => collectInputs(tree, request)
    if (!takesShortcuts() || tree.gaps.length > 0) return walk()
    if (request.isSecret) this.#secretRequests.add(key)
    const { byRequest, kept } = this.#layoutOf(tree)
    const walked = cached(byRequest, key, (): Inputs[] => [])
    const same = walked.find((other) =>
      readsOf(other).every(({ path, file }) => tree.files.get(path) === file),
    )
    if (same) return same
    const summary = kept.find(key, tree)
    const inputs = summary ? restored(summary, walk) : walk()
    if (!inputs.failure) walked.push(inputs)
    return inputs
  }

  /** What kustomize will read. With a network, remote bases are fetched. */
  async inputsIn(tree: FileTree, request: BuildRequest, network?: Network): Promise<Inputs> {
    const known = cached(this.#results, tree, () => new Map<string, Promise<Inputs>>())
    const { spec, path, decrypts, features } = request
    const specKey = spec ? cached(specKeys, spec, () => sha256(toJsonText(spec))) : path
    const key = toJsonText([specKey, decrypts, { ...features }])
    const local = await cached(known, key, async () => this.#walk(tree, request, sha256(key)))
    if (!network || local.missingRemotes.size === 0) return local
    return cached(known, `${key} remote`, () => collectWithRemotes(tree, request, network))
  }

  /** Keeps the walks of this run, with what was found out about each, for later runs. */
  save(): void {
    for (const { byRequest, kept } of this.#layouts.values()) {
      const summaries = [...byRequest].flatMap(([request, walked]) =>
        walked
          .filter((inputs) => !isPartial(inputs) && !this.#secretRequests.has(request))
          .map((inputs) => ({
            request,
            key: inputs.key,
            reads: readsOf(inputs),
            answers: outlineOf(inputs).answers,
          })),
      )
      kept.save(summaries)
    }
  }
}
