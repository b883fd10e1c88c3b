import { posix } from 'node:path'
import { type FileTree, joinInside, memoryTree } from '../files/tree.ts'
import { asFailure, type Failure, failed } from '../plan/finding.ts'
import { isPlainlyGit, parseGitBase } from '../sources/remote/base-address.ts'
import type { Network } from '../sources/remote/network.ts'
import { LIMITS } from '../system/limits.ts'
import { type BuildRequest, collectInputs } from './collect-inputs.ts'
import type { Inputs } from './inputs.ts'

type FetchedBase = { tree: FileTree; path: string }

async function fetchRemote(entry: string, network: Network): Promise<FetchedBase> {
  const downloads = await network.open(entry)
  const asRepository = async (): Promise<FetchedBase> => {
    const base = parseGitBase(entry)
    const tree = await downloads.gitBase(base)
    const path = joinInside(base.path)
    if (tree.hasDirectory(path) || tree.files.has(path)) return { tree, path }
    throw failed('path-not-found', `The remote base has no ${path} at ${base.ref}.`, {
      remedy: 'Check the path and the ref.',
    })
  }
  if (isPlainlyGit(entry) && !/^https?:[^?]*[^/]\.(ya?ml|json)(\?|$)/.test(entry))
    return asRepository()
  const path = posix.basename(entry.replace(/[?#].*/, '')) || 'file'
  const asFile = async (): Promise<FetchedBase> => ({
    tree: memoryTree([[path, await downloads.file(entry)]]),
    path,
  })
  // An address with a file's ending is a file. Any other is tried as a repository first.
  return /\.\w+$/.test(path) ? asFile() : asRepository().catch(asFile)
}

/** The inputs of a build together with its remote bases, and theirs in turn. */
export async function collectWithRemotes(
  tree: FileTree,
  request: BuildRequest,
  network: Network,
): Promise<Inputs> {
  const remotes = new Map<string, FetchedBase | Failure>()
  for (let depth = 0; depth <= LIMITS.kustomizationDepth; depth++) {
    const inputs = collectInputs(tree, request, remotes)
    const pending = [...inputs.missingRemotes.keys()].filter((entry) => !remotes.has(entry))
    if (pending.length === 0) return inputs
    await Promise.all(
      pending.map(async (entry) =>
        remotes.set(entry, await fetchRemote(entry, network).catch(asFailure)),
      ),
    )
  }
  throw failed('limit-exceeded', `Remote bases nest more than ${LIMITS.kustomizationDepth} deep.`, {
    remedy: 'Flatten them.',
  })
}
