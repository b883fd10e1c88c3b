import type { TreeFile } from '../files/tree.ts'
import { sha256 } from '../lib/hash.ts'
import type { CacheFolder } from '../net/cache.ts'
import { holdsSecret } from './holds-secret.ts'
import type { Inputs } from './inputs.ts'
import { standInsFor } from './stand-ins.ts'

export type WorkspaceFiles = [path: string, content: Buffer | string][]

/** Names a build by the very bytes that kustomize gets, so no release of ours can mistake it. */
export function buildKey(version: string, root: string, files: WorkspaceFiles): string {
  const contents = files.map(([path, content]) => [path, sha256(content)])
  return JSON.stringify(['kustomize', version, root, contents])
}

/** A fleet's repository is mounted under `.git/`, and a downloaded file has no path here. */
export const isOfCheckout = ({ repoPath }: TreeFile): boolean =>
  repoPath !== undefined && !repoPath.startsWith('.git/')

const readsOnlyCheckout = ({ files }: Inputs): boolean =>
  [...files.values()].every(({ file }) => !file || isOfCheckout(file))

/** Undefined for a build that reads or makes anything that is or may be secret. */
export function folderForBuild(inputs: Inputs, output: string): CacheFolder | undefined {
  if (holdsSecret(output) || standInsFor(inputs).files?.size !== 0) return undefined
  return readsOnlyCheckout(inputs) ? 'shared' : 'private'
}
