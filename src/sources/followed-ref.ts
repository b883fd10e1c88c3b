import { textAt } from '../manifest/json.ts'
import type { KubeObject } from '../manifest/object.ts'
import { gitRefOf, repositoryOf } from './location.ts'

/** What a GitRepository or an OCIRepository follows. */
export interface FollowedRef {
  type: 'branch' | 'tag' | 'semver' | 'commit' | 'digest' | 'ref'
  name: string
}

const GIT_PREFIXES = [
  ['refs/heads/', 'branch'],
  ['refs/tags/', 'tag'],
  ['semver:', 'semver'],
] as const
const EXACT_VERSION = /^=?\s*v?\d+\.\d+\.\d+([-+][\w.+-]+)?$/
/** A full version, a date, a build number or a commit. Tags such as `v1` and `1.2` are moved. */
const NAMES_ONE_BUILD = /\d+\.\d+\.\d+|\d{3,}|(?=[a-f]*\d)[0-9a-f]{7,}/

function followedGitRef(source: KubeObject): FollowedRef {
  const ref = gitRefOf(source)
  const [prefix, type] = GIT_PREFIXES.find(([each]) => ref.startsWith(each)) ?? []
  if (prefix && type) return { type, name: ref.slice(prefix.length) }
  return { type: textAt(source, 'spec', 'ref', 'commit') ? 'commit' : 'ref', name: ref }
}

/** The precedence is that of getArtifactRef in source-controller's ocirepository_controller.go. */
function followedArtifactRef(source: KubeObject): FollowedRef {
  for (const type of ['digest', 'semver', 'tag'] as const) {
    const name = textAt(source, 'spec', 'ref', type)
    if (name) return { type, name }
  }
  return { type: 'tag', name: 'latest' }
}

/** Undefined for a source without refs, such as a Bucket. */
export function followedRef(source: KubeObject | undefined): FollowedRef | undefined {
  if (source?.kind === 'GitRepository') return followedGitRef(source)
  return source?.kind === 'OCIRepository' ? followedArtifactRef(source) : undefined
}

/** Such as `branch main` or `semver 1.x`. */
export function describeRef(source: KubeObject | undefined): string | undefined {
  const ref = followedRef(source)
  return ref && `${ref.type} ${ref.name}`
}

/** Whether the source gets new content only when someone edits its ref. */
export function isPinned(source: KubeObject | undefined): boolean {
  const ref = followedRef(source)
  if (!ref || ref.type === 'branch') return false
  if (ref.type === 'semver') return EXACT_VERSION.test(ref.name)
  if (ref.type !== 'tag') return true
  // A Git tag is rarely moved, unless its name is a plain word such as `stable`.
  return (source?.kind === 'GitRepository' ? /\d/ : NAMES_ONE_BUILD).test(ref.name)
}

/**
 * The `oci://ADDRESS:TAG` among the keys of `source` that has an OCIRepository's address. If
 * several have, the one with the tag that the source follows is preferred.
 */
export function artifactMappingOf(
  source: KubeObject | undefined,
  keys: Iterable<string>,
): { key: string; isSameTag: boolean } | undefined {
  if (source?.kind !== 'OCIRepository') return undefined
  const address = repositoryOf(textAt(source, 'spec', 'url') ?? '')
  const mappings = [...keys].flatMap((key) => {
    const [, url, tag] = /^(oci:\/\/.+):([^/:]+)$/.exec(key) ?? []
    const isSameTag = describeRef(source) === `tag ${tag}`
    return url && repositoryOf(url) === address ? [{ key, isSameTag }] : []
  })
  return mappings.find(({ isSameTag }) => isSameTag) ?? mappings[0]
}
