import { isIP } from 'node:net'
import type { FileTree } from '../../files/tree.ts'
import { Git, type GitConfig } from '../../git/repository.ts'
import { checkHost, RefusedAddress, resolveAllowed } from '../../net/address-guard.ts'
import { asGitUrl, withoutCredentials } from '../location.ts'
import { notFound, unreachable } from './failures.ts'
import { newestMatching } from './versions.ts'

const REMEDY = 'Give the runner a Git credential helper or an SSH key for it, or map the source with --source'
const KEYED_BY_HOST = /^(store|cache|osxkeychain|libsecret|manager|manager-core)\b/

export const isCommitId = (ref: string): boolean => /^([0-9a-f]{40}|[0-9a-f]{64})$/.test(ref)

export function parseGitUrl(address: string): URL {
  const url = URL.canParse(asGitUrl(address)) ? new URL(asGitUrl(address)) : undefined
  if (!url || !['https:', 'http:', 'ssh:'].includes(url.protocol) || !/^[\w[]/.test(url.host)) {
    throw new RefusedAddress('only https, http and ssh repositories are fetched')
  }
  // Only http URLs get their numeric hosts normalised, so 0xA9FEA9FE would pass in an ssh one.
  checkHost(URL.canParse(`http://${url.host}`) ? new URL(`http://${url.host}`).hostname : url.hostname)
  return url
}

/** Pins the checked address, so that Git cannot get another answer from DNS. */
async function addressConfig(url: URL): Promise<GitConfig> {
  // A name that does not resolve here may still work through a proxy or an insteadOf rule.
  const addresses = await resolveAllowed(url.hostname).catch((error: unknown) =>
    error instanceof RefusedAddress ? Promise.reject(error) : [],
  )
  if (addresses.length === 0 || isIP(url.hostname) || url.hostname.startsWith('[')) return []
  const list = addresses.map(({ address, family }) => (family === 6 ? `[${address}]` : address)).join(',')
  return [['http.curloptResolve', `${url.hostname}:${url.port || (url.protocol === 'http:' ? 80 : 443)}:${list}`]]
}

/** Keeps only the credentials that are tied to a host: a catch-all helper would hand its token to anyone. */
async function strangerConfig(git: Git): Promise<GitConfig> {
  const configured = await git.configMatching('^(credential\\..*helper|http\\..+\\.extraheader)$')
  const tied = configured.filter(([key, value]) => key !== 'credential.helper' || KEYED_BY_HOST.test(value))
  return [['credential.helper', ''], ['core.askPass', ''], ['http.extraHeader', ''], ...tied]
}

export interface RemoteCommit {
  commit: string
  tree: FileTree
  preloadAll(): Promise<void>
}

/** Fetches one revision. `ref` is a commit, any ref name, or `semver:RANGE`. */
export async function fetchGit(url: URL, ref: string, isKnownHost: boolean): Promise<RemoteCommit> {
  const git = await Git.temporary(ref.length === 64 && isCommitId(ref) ? 'sha256' : 'sha1')
  const config: GitConfig = [
    ['http.followRedirects', 'false'],
    ...(await addressConfig(url)),
    ...(isKnownHost ? [] : await strangerConfig(git)),
  ]
  const env = {
    GIT_SSH_COMMAND: process.env.GIT_SSH_COMMAND ?? 'ssh -o BatchMode=yes',
    ...(isKnownHost ? {} : { GIT_ASKPASS: '' }),
  }
  const missing = notFound(`${ref.replace(/^refs\/(heads|tags)\/|^semver:/, '')} of ${url.href}`)
  const remote = async (command: string[], ...refs: string[]): Promise<string | undefined> => {
    const result = await git.run([...command, '--end-of-options', url.href, ...refs], { config, env })
    if (result.ok) return result.stdout.toString()
    if (/couldn't find remote ref|not our ref|unadvertised object/.test(result.stderr)) return undefined
    throw unreachable(
      url.href,
      withoutCredentials(/^fatal: (.*)/m.exec(result.stderr)?.[1] ?? 'git failed').replace(/\.$/, ''),
      REMEDY,
    )
  }

  let wanted = ref
  if (ref.startsWith('semver:')) {
    const tags = [...((await remote(['ls-remote', '--tags', '--refs'])) ?? '').matchAll(/refs\/tags\/(.+)/g)].map(
      (match) => match[1] as string,
    )
    const tag = newestMatching(tags, ref.slice('semver:'.length))
    if (!tag) throw missing
    wanted = `refs/tags/${tag}`
  }
  if (!/^\w[^\s:*^~?[\\]*$/.test(wanted)) throw missing
  const isFetched = (await remote(['fetch', '--quiet', '--no-tags', '--depth=1'], wanted)) !== undefined
  // A server may not hand out a commit by its id, and never does by a short one.
  if (!isFetched && /^[0-9a-f]{7,}$/.test(wanted)) await remote(['fetch', '--quiet'], '+refs/heads/*:refs/heads/*')
  const commit = await git.commitOf(isFetched ? 'FETCH_HEAD' : wanted)
  if (!commit) throw missing
  const tree = await git.tree(commit, false)
  await git.preload([tree])
  return { commit, tree, preloadAll: () => git.preload([tree], () => true) }
}
