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

/** What a GitRepository follows, by the controller's precedence: a commit, a full ref name, or `semver:RANGE`. */
export function gitRefOf(source: Json): string {
  const field = (name: string): string | undefined => textAt(source, 'spec', 'ref', name)
  const [tag, semver] = [field('tag'), field('semver')]
  return (
    field('commit') ??
    field('name') ??
    (tag ? `refs/tags/${tag}` : semver ? `semver:${semver}` : `refs/heads/${field('branch') ?? 'master'}`)
  )
}

/** Equal for two sources that fetch the same thing. */
export function locationOf(source: KubeObject): string {
  if (source.kind === 'GitRepository') return `${repositoryOf(textAt(source, 'spec', 'url') ?? '')} ${gitRefOf(source)}`
  const fields = ['url', 'ref', 'layerSelector', 'endpoint', 'bucketName', 'prefix']
  return toJsonText([source.kind, ...fields.map((field) => at(source, 'spec', field) ?? null)])
}

/** For messages: a URL without the login or the signature that it may carry. */
export function withoutCredentials(address: string): string {
  return address.replace(/\/\/[^/\s]*@/g, '//').replace(/\?(?!(ref|version)=[\w./-]+$).*/, '')
}
