import { at, type Json, textAt, toJsonText } from '../manifest/json.ts'
import type { KubeObject } from '../manifest/object.ts'

/** Git's `user@host:path` form as a URL. */
export function asGitUrl(address: string): string {
  return address.replace(/^([\w.-]+@[\w.-]+):\/?/, 'ssh://$1/')
}

/** The ssh, https and `.git` spellings of a repository are one. */
export function repositoryOf(address: string): string {
  const url = asGitUrl(address)
  if (!URL.canParse(url)) return url
  const { protocol, host, hostname, pathname } = new URL(url)
  return `${protocol === 'ssh:' ? hostname : host}${pathname.replace(/(\.git)?\/*$/, '')}`.toLowerCase()
}

/**
 * What a GitRepository follows, by the controller's precedence: a commit, a full ref name, or
 * `semver:RANGE`.
 */
export function gitRefOf(source: Json): string {
  const field = (name: string): string | undefined => textAt(source, 'spec', 'ref', name)
  const [tag, semver] = [field('tag'), field('semver')]
  return (
    field('commit') ??
    field('name') ??
    (tag
      ? `refs/tags/${tag}`
      : semver
        ? `semver:${semver}`
        : `refs/heads/${field('branch') ?? 'master'}`)
  )
}

/** Equal for two sources that fetch the same thing. */
export function locationOf(source: KubeObject): string {
  if (source.kind === 'GitRepository')
    return `${repositoryOf(textAt(source, 'spec', 'url') ?? '')} ${gitRefOf(source)}`
  const fields = ['url', 'ref', 'layerSelector', 'endpoint', 'bucketName', 'prefix']
  return toJsonText([source.kind, ...fields.map((field) => at(source, 'spec', field) ?? null)])
}

/** For messages: a URL without the login or the signature that it may carry. */
export function withoutCredentials(address: string): string {
  return address.replace(/\/\/[^/\s]*@/g, '//').replace(/\?(?!(ref|version)=[\w./-]+$).*/, '')
}

const PUBLIC_FORGES = /^(github\.com|gitlab\.com|bitbucket\.org|codeberg\.org)$/

/** The host and the account that an address lies under. */
function accountOf(address: string): { host: string; account: string } {
  const url = address.replace(/^git::/i, '').replace(/^github\.com[/:]/i, 'https://github.com/')
  const [host = '', account = ''] = repositoryOf(url).split('/')
  return { host: host === 'raw.githubusercontent.com' ? 'github.com' : host, account }
}

/**
 * Whether an address plainly belongs to others than whoever keeps the `own` repositories: to
 * another account of a public forge, or to another site than such a forge.
 */
export function isThirdParty(address: string, own: readonly string[]): boolean {
  const { host, account } = accountOf(address)
  const ours = own.map(accountOf)
  if (PUBLIC_FORGES.test(host))
    return !ours.some((each) => each.host === host && each.account === account)
  return ours.length > 0 && ours.every((each) => PUBLIC_FORGES.test(each.host))
}

/** Registries whose first path segment names an account that anyone may have. */
const PUBLIC_REGISTRIES =
  /^(ghcr\.io|((index|registry-1)\.)?docker\.io|quay\.io|registry\.gitlab\.com|public\.ecr\.aws)$/
const VENDOR_REGISTRIES = /^(registry\.k8s\.io|mcr\.microsoft\.com)$/

/**
 * How sure it is that an OCI artifact is published by others than whoever keeps the `own`
 * addresses.
 */
export function artifactOwner(
  address: string,
  own: readonly string[],
): 'others' | 'probably-others' | 'unknown' {
  const [host = '', ...segments] = repositoryOf(address).split('/')
  const names = new Set(own.flatMap((each) => repositoryOf(each).split('/').slice(1)))
  if ([...host.split('.').slice(0, -2), ...segments].some((name) => names.has(name)))
    return 'unknown'
  if (VENDOR_REGISTRIES.test(host) || segments[0] === 'fluxcd') return 'others'
  if (!PUBLIC_REGISTRIES.test(host)) return 'unknown'
  // GitHub's registry has GitHub's accounts. Elsewhere the same people may have another name.
  return host === 'ghcr.io' && own.some((each) => accountOf(each).host === 'github.com')
    ? 'others'
    : 'probably-others'
}
