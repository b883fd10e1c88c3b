import { copyFileSync, existsSync, mkdirSync, statSync, utimesSync } from 'node:fs'
import { join, resolve } from 'node:path'
import type { FileTree } from '../files/tree.ts'
import type { Sides } from '../lib/sides.ts'
import { withDecryptedFilesMarked } from '../secrets/decrypted-files.ts'
import { UserError } from '../system/errors.ts'
import { lastLine } from '../system/process.ts'
import { temporaryDirectory } from '../system/temp-dirs.ts'
import type { Checkout } from './checkout.ts'
import type { Git } from './repository.ts'

export interface Revisions {
  git: Checkout
  commits: Sides<string>
  trees: Sides<FileTree>
  /** Set where `trees` also hold a fleet's files: the same trees without those files. */
  ownTrees?: Sides<FileTree>
  /** The branch that the head is merged into. Undefined if that is not known. */
  baseBranch?: string | undefined
  /** The head is its commit plus edits in the working tree. */
  uncommitted: boolean
  changedPaths: readonly string[]
}

export interface RevisionRequest {
  base?: string | undefined
  head?: string | undefined
  /** The base is already the commit to compare with, so no merge base is looked for. */
  exactBase?: boolean
  /** The branch that the head is merged into, for a `base` that is a commit. */
  baseBranch?: string | undefined
  /** Only the head matters. */
  headOnly?: boolean
  /** The head is the index, and not the working tree. */
  staged?: boolean
}

export { openRepository } from './checkout.ts'

/** The name of a local or remote-tracking branch, given its full ref. */
export function branchOf(ref: string | undefined): string | undefined {
  return /^refs\/(?:heads|remotes\/[^/]+)\/(.+)$/.exec(ref ?? '')?.[1]
}

/** The branch that a revision names as the target of a merge, if it names one. */
export async function branchNamedBy(git: Git, revision: string): Promise<string | undefined> {
  // HEAD resolves to the branch that is checked out, and nothing is being merged into that.
  if (revision === 'HEAD' || revision === '@') return undefined
  const args = ['rev-parse', '--verify', '--symbolic-full-name', '--end-of-options', revision]
  return branchOf(await git.tryText(args))
}

async function findBaseBranch(
  git: Checkout,
  { base, baseBranch, exactBase, headOnly }: RevisionRequest,
): Promise<string | undefined> {
  if (baseBranch !== undefined || exactBase || headOnly) return baseBranch
  if (base === undefined) return branchOf(await git.defaultBranch())
  return branchNamedBy(git, base)
}

async function requireCommit(git: Git, revision: string, option: string): Promise<string> {
  const commit = await git.commitOf(revision)
  if (commit) return commit
  throw new UserError(
    revision === 'HEAD'
      ? `${git.directory} has no commit yet. Commit the base first.`
      : `The revision ${revision} is not in this clone. Check ${option}, or fetch it.`,
  )
}

async function findBase(git: Checkout, request: RevisionRequest): Promise<string> {
  const name = request.base ?? (await git.defaultBranch())
  if (name === undefined)
    throw new UserError(
      'No default branch was found (origin/HEAD, main or master). Name the base with --base.',
    )
  const mergeBase = request.exactBase
    ? undefined
    : await git.tryText(['merge-base', '--end-of-options', name, request.head ?? 'HEAD'])
  if (mergeBase) return mergeBase
  await requireCommit(git, request.head ?? 'HEAD', '--head')
  const commit = await requireCommit(git, name, '--base')
  // For `build`, the base only tells which files were encrypted.
  if (request.exactBase || (request.headOnly && git.layout.isShallow)) return commit
  throw new UserError(`${name} shares no history with the head. Check --base.`)
}

/**
 * The working tree as Git would commit it, or undefined if the working tree is clean. A temporary
 * index and object store keep the checkout unchanged.
 */
async function snapshotWorkingTree(git: Checkout, staged = false): Promise<string | undefined> {
  const status = [
    'status',
    '--porcelain',
    '--untracked-files=normal',
    '--no-renames',
    '--ignore-submodules=dirty',
  ]
  if (!staged && (await git.text(status)) === '') return undefined
  const { indexFile, objectsDirectory: objects } = git.layout
  // In a hook of `git commit --all` or `git commit PATH`, Git names the index that it will commit.
  const ofHook = staged ? process.env.GIT_INDEX_FILE : undefined
  const index = ofHook ? resolve(git.directory, ofHook) : indexFile
  const scratch = temporaryDirectory('index')
  const env = {
    GIT_INDEX_FILE: join(scratch, 'index'),
    GIT_OBJECT_DIRECTORY: join(scratch, 'objects'),
    GIT_ALTERNATE_OBJECT_DIRECTORIES: objects,
  }
  mkdirSync(env.GIT_OBJECT_DIRECTORY)
  if (existsSync(index)) {
    copyFileSync(index, env.GIT_INDEX_FILE)
    // Git notices an edit made in the same instant as the index by the index's own time.
    const { atime, mtime } = statSync(index)
    utimesSync(env.GIT_INDEX_FILE, atime, mtime)
  }
  // With core.sparseCheckout on, Git refuses a new file outside the sparse folders. The files
  // that a sparse checkout leaves out stay in the index either way.
  const switchedOff = ['core.splitIndex', 'core.safecrlf', 'core.sparseCheckout']
  const options = { env, config: switchedOff.map((key) => [key, 'false'] as const) }
  const added = staged ? undefined : await git.run(['add', '--all'], options)
  if (added && !added.ok)
    throw new UserError(
      `Git cannot read the working tree: ${lastLine(added.stderr)}. Fix that, or plan a commit with --head.`,
    )
  const tree = await git.text(['write-tree', '--missing-ok'], options)
  git.borrowObjects(scratch)
  return staged && tree === (await git.text(['rev-parse', 'HEAD^{tree}'])) ? undefined : tree
}

function changedPaths({ base, head }: Sides<FileTree>): string[] {
  const stateOf = (tree: FileTree, path: string): string | undefined =>
    tree.files.get(path)?.id ?? tree.submodules.get(path) ?? tree.dropped.get(path)
  const paths = new Set(
    [base, head].flatMap((tree) => [
      ...tree.files.keys(),
      ...tree.submodules.keys(),
      ...tree.dropped.keys(),
    ]),
  )
  return [...paths].filter((path) => stateOf(base, path) !== stateOf(head, path)).sort()
}

export async function loadRevisions(git: Checkout, request: RevisionRequest): Promise<Revisions> {
  const readHead = async (): Promise<{ commit: string; tree: FileTree; uncommitted: boolean }> => {
    const [commit, snapshot] = await Promise.all([
      requireCommit(git, request.head ?? 'HEAD', '--head'),
      request.head ? undefined : snapshotWorkingTree(git, request.staged),
    ])
    return {
      commit,
      tree: await git.tree(snapshot ?? commit, true),
      uncommitted: snapshot !== undefined,
    }
  }
  const readBase = async (): Promise<{ commit: string; tree: FileTree }> => {
    const commit = await findBase(git, request)
    return { commit, tree: await git.tree(commit, true) }
  }
  // Even when only the head matters, the base tells which files were encrypted and need masking.
  const isBaseOptional = request.headOnly && request.base === undefined
  const withoutBase = (error: unknown): undefined => {
    if (!isBaseOptional || !(error instanceof UserError)) throw error
  }
  const [head, base = head, baseBranch] = await Promise.all([
    readHead(),
    readBase().catch(withoutBase),
    findBaseBranch(git, request),
  ])
  const marked = withDecryptedFilesMarked({ base: base.tree, head: head.tree })
  const trees = request.headOnly ? { base: marked.head, head: marked.head } : marked
  return {
    git,
    commits: { base: request.headOnly ? head.commit : base.commit, head: head.commit },
    trees,
    baseBranch,
    uncommitted: head.uncommitted,
    changedPaths: changedPaths(trees),
  }
}
