import { type Checkout, openRepository } from '../git/checkout.ts'
import { History } from '../git/history.ts'
import { loadRevisions, type RevisionRequest } from '../git/revisions.ts'
import { UserError } from '../system/errors.ts'
import type { ComparedRevisions } from './config/locate.ts'
import type { Options } from './options.ts'

type CommandRequest = Pick<RevisionRequest, 'headOnly' | 'staged'>

/** A shallow clone may lack the merge base, and even the branch to compare with. */
async function inShallowClone(
  git: Checkout,
  { base, head, offline }: Options,
  request: CommandRequest,
): Promise<ComparedRevisions | undefined> {
  const headCommit = await git.commitOf(head ?? 'HEAD')
  const name = base ?? (await git.defaultBranch())
  const localTip = name && (await git.commitOf(name))
  if (!headCommit || (localTip && (await git.tryText(['merge-base', localTip, headCommit]))))
    return undefined
  const history = new History(git)
  if (offline && !(localTip && (await history.knownMergeBase(localTip, headCommit))))
    throw new UserError(
      `This shallow clone has no merge base with ${name ?? 'the default branch'}, and --offline forbids fetching it. Run "git fetch --unshallow" first.`,
    )
  const { commit: baseTip, branch: baseBranch } = await history.tipOf(name)
  const mergeBase = await history.mergeBase(baseTip, headCommit)
  const exact = { ...request, base: mergeBase, head, exactBase: true, baseBranch }
  return { revisions: await loadRevisions(git, exact), baseTip }
}

/** The revisions that the flags of a command name. */
export async function comparisonOfFlags(
  options: Options,
  request: CommandRequest = {},
): Promise<ComparedRevisions> {
  const { repo, base, head, offline } = options
  if (request.staged && head)
    throw new UserError('--staged plans the index, so it cannot be combined with --head.')
  const git = await openRepository(repo, { offline })
  const mayLackBase = git.layout.isShallow && !request.headOnly
  const fetched = mayLackBase ? await inShallowClone(git, options, request) : undefined
  if (fetched) return fetched
  const findTip = async (): Promise<string | undefined> => {
    const name = base ?? (await git.defaultBranch())
    return name && git.commitOf(name)
  }
  const [revisions, tip] = await Promise.all([
    loadRevisions(git, { ...request, base, head }),
    request.headOnly ? undefined : findTip(),
  ])
  return { revisions, baseTip: tip ?? revisions.commits.base }
}
