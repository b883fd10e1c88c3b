import { isIP } from 'node:net'
import type { FileTree } from '../../files/tree.ts'
import type { Checkout } from '../../git/checkout.ts'
import type { Remote } from '../../git/origin.ts'
import { Git, type GitConfig, type ObjectFormat, reasonOf } from '../../git/repository.ts'
import { once } from '../../lib/memo.ts'
import { checkHost, RefusedAddress, resolveAllowed } from '../../net/address-guard.ts'
import { asGitUrl, withoutCredentials } from '../location.ts'
import { notFound, unreachable } from './failures.ts'
import { newestMatching } from './versions.ts'

const REMEDY =
  'Give the runner a Git credential helper or an SSH key for it, or map the source with --source'
const KEYED_BY_HOST = /^(store|cache|osxkeychain|libsecret|manager|manager-core)\b/

/** Git is run there so that no repository's settings apply. */
const emptyRepository = once(() => Git.temporary())

export const isCommitId = (ref: string): boolean => /^([0-9a-f]{40}|[0-9a-f]{64})$/.test(ref)

export function parseGitUrl(address: string): URL {
  const url = URL.canParse(asGitUrl(address)) ? new URL(asGitUrl(address)) : undefined
  if (!url || !['https:', 'http:', 'ssh:'].includes(url.protocol) || !/^[\w[]/.test(url.host)) {
    throw new RefusedAddress('only https, http and ssh repositories are fetched')
  }
  // Only http URLs get their numeric hosts normalised, so 0xA9FEA9FE would pass in an ssh one.
  checkHost(
    URL.canParse(`http://${url.host}`) ? new URL(`http://${url.host}`).hostname : url.hostname,
  )
  return url
}

/** Pins the checked address, so that Git cannot get another answer from DNS. */
async function addressConfig(url: URL): Promise<GitConfig> {
  // A name that does not resolve here may still work through a proxy or an insteadOf rule.
  const addresses = await resolveAllowed(url.hostname).catch((error: unknown) =>
    error instanceof RefusedAddress ? Promise.reject(error) : [],
  )
  if (addresses.length === 0 || isIP(url.hostname) || url.hostname.startsWith('[')) return []
  const list = addresses
    .map(({ address, family }) => (family === 6 ? `[${address}]` : address))
    .join(',')
  return [
    [
      'http.curloptResolve',
      `${url.hostname}:${url.port || (url.protocol === 'http:' ? 80 : 443)}:${list}`,
    ],
  ]
}

/**
 * Keeps only the credentials that are tied to a host: a catch-all helper would hand its token to
 * anyone.
 */
function strangerConfig(): GitConfig {
  const configured = emptyRepository()
    .settings()
    .filter(({ key }) => /^(credential\..*helper|http\..+\.extraheader)$/.test(key))
    .map(({ key, value }) => [key, value] as const)
  const tied = configured.filter(
    ([key, value]) => key !== 'credential.helper' || KEYED_BY_HOST.test(value),
  )
  return [['credential.helper', ''], ['core.askPass', ''], ['http.extraHeader', ''], ...tied]
}

/** The runner's own Git set-up, narrowed for a repository that a pull request may have named. */
export async function guardedRemote(url: URL, isKnownHost: boolean): Promise<Remote> {
  const config: GitConfig = [
    ['http.followRedirects', 'false'],
    ...(await addressConfig(url)),
    ...(isKnownHost ? [] : strangerConfig()),
  ]
  const env = {
    GIT_SSH_COMMAND: process.env.GIT_SSH_COMMAND ?? 'ssh -o BatchMode=yes',
    ...(isKnownHost ? {} : { GIT_ASKPASS: '' }),
  }
  return { address: url.href, config, env }
}

/** The output of a command that talks to a remote. Undefined if the remote lacks the ref. */
async function ask(
  git: Git,
  remote: Remote,
  command: string[],
  ...refs: string[]
): Promise<string | undefined> {
  const result = await git.run([...command, '--end-of-options', remote.address, ...refs], remote)
  if (result.ok) return result.stdout.toString()
  if (/couldn't find remote ref|not our ref|unadvertised object/.test(result.stderr))
    return undefined
  // Only Git's own line is quoted, never that of a credential helper.
  throw unreachable(
    remote.address,
    result.stderr.includes('fatal: ') ? withoutCredentials(reasonOf(result)) : 'git failed',
    REMEDY,
  )
}

export interface GitTag {
  tag: string
  /** The commit, also where the tag is annotated. */
  sha: string
}

export async function listTags(remote: Remote): Promise<GitTag[]> {
  const listing = (await ask(emptyRepository(), remote, ['ls-remote', '--tags'])) ?? ''
  // An annotated tag is listed twice, the second time with its commit.
  const commits = new Map(
    [...listing.matchAll(/^(\w+)\trefs\/tags\/([^^\n]+)/gm)].map(([, sha = '', tag = '']) => [
      tag,
      sha,
    ]),
  )
  return [...commits].map(([tag, sha]) => ({ tag, sha }))
}

/** Undefined if no tag is inside the range, or the name is none that Git takes. */
async function fullRef(ref: string, tags: () => Promise<string[]>): Promise<string | undefined> {
  if (!ref.startsWith('semver:')) return /^\w[^\s:*^~?[\\]*$/.test(ref) ? ref : undefined
  const tag = newestMatching(await tags(), ref.slice('semver:'.length))
  return tag && `refs/tags/${tag}`
}

/** Fetches one revision. `ref` is a commit, any ref name, or `semver:RANGE`. */
export async function fetchRevision(
  remote: Remote,
  ref: string,
  format?: ObjectFormat,
): Promise<{ git: Git; commit: string }> {
  const missing = notFound(
    `${ref.replace(/^refs\/(heads|tags)\/|^semver:/, '')} of ${remote.address}`,
  )
  const wanted = await fullRef(ref, async () => (await listTags(remote)).map(({ tag }) => tag))
  if (!wanted) throw missing
  const git = Git.temporary(format ?? (ref.length === 64 && isCommitId(ref) ? 'sha256' : 'sha1'))
  const isFetched =
    (await ask(git, remote, ['fetch', '--quiet', '--no-tags', '--depth=1'], wanted)) !== undefined
  // A server may not hand out a commit by its id, and never does by a short one.
  if (!isFetched && /^[0-9a-f]{7,}$/.test(wanted))
    await ask(git, remote, ['fetch', '--quiet'], '+refs/heads/*:refs/heads/*')
  const commit = await git.commitOf(isFetched ? 'FETCH_HEAD' : wanted)
  if (!commit) throw missing
  return { git, commit }
}

export async function fetchGit(
  remote: Remote,
  ref: string,
  format?: ObjectFormat,
): Promise<FileTree> {
  const { git, commit } = await fetchRevision(remote, ref, format)
  return git.tree(commit, false)
}

/** A revision of this repository as the checkout last saw it, if it has it. */
export async function readFromCheckout(
  checkout: Checkout,
  ref: string,
): Promise<FileTree | undefined> {
  // A shallow clone has only some of the tags, so the newest of them proves nothing.
  const tags = async (): Promise<string[]> =>
    checkout.layout.isShallow ? [] : (await checkout.text(['tag', '--list'])).split('\n')
  const wanted = await fullRef(ref, tags)
  // A remote base without a ref means the default branch, not what is checked out.
  if (!wanted || wanted === 'HEAD') return undefined
  const tracked = `refs/remotes/origin/${wanted.replace(/^refs\/heads\//, '')}`
  const commit = (await checkout.commitOf(tracked)) ?? (await checkout.commitOf(wanted))
  return commit === undefined ? undefined : checkout.tree(commit, false)
}
