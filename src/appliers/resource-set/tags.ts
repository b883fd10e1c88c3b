import rcompare from 'semver/functions/rcompare.js'
import valid from 'semver/functions/valid.js'
import { sortBy } from '../../lib/collections.ts'
import { goRegExp } from '../../lib/go-regexp.ts'
import { at, type JsonMap, textAt } from '../../manifest/json.ts'
import { idOf, type KubeObject, refOf } from '../../manifest/object.ts'
import { failed } from '../../plan/finding.ts'
import type { Network } from '../../sources/remote/network.ts'
import { isInRange } from '../../sources/remote/versions.ts'
import { checksumId } from './input-sets.ts'

const DEFAULT_LIMIT = 100

export function limitOf(provider: KubeObject): number {
  const limit = at(provider, 'spec', 'filter', 'limit')
  return typeof limit === 'number' && limit > 0 ? limit : DEFAULT_LIMIT
}

function testOf(provider: KubeObject, field: string): ((tag: string) => boolean) | undefined {
  const pattern = textAt(provider, 'spec', 'filter', field)
  if (pattern === undefined) return undefined
  const expression = goRegExp(pattern)
  if (expression) return (tag) => expression.matcher(tag).find()
  throw failed(
    'resource-set-failed',
    `filter.${field} of ${idOf(refOf(provider))} is not a valid regular expression.`,
    {
      remedy: 'Fix it.',
    },
  )
}

/** The tags that a provider exports, in its order. A version needs all three numbers. */
export function chooseTags(provider: KubeObject, tags: readonly string[]): string[] {
  const [isIncluded, isExcluded] = [testOf(provider, 'includeTag'), testOf(provider, 'excludeTag')]
  const passing = tags.filter((tag) => (isIncluded?.(tag) ?? true) && !isExcluded?.(tag))
  const range = textAt(provider, 'spec', 'filter', 'semver')
  const ordered = range
    ? passing.filter((tag) => valid(tag) && isInRange(tag, range)).sort((a, b) => rcompare(a, b))
    : sortBy(passing, String).reverse()
  return ordered.slice(0, limitOf(provider))
}

/** What a provider of tags exports, from its registry or its Git remote. */
export async function fetchTagSets(provider: KubeObject, network: Network): Promise<JsonMap[]> {
  const url = textAt(provider, 'spec', 'url') ?? ''
  const downloads = await network.open(url, JSON.stringify([url, at(provider, 'spec', 'filter')]))
  if (textAt(provider, 'spec', 'type')?.endsWith('ArtifactTag')) {
    const insecure = at(provider, 'spec', 'insecure') === true
    const tags = chooseTags(provider, await downloads.registryTags(url, insecure))
    return Promise.all(
      tags.map(async (tag) => ({
        id: checksumId(tag),
        tag,
        digest: await downloads.tagDigest(url, insecure, tag),
      })),
    )
  }
  const commits = new Map((await downloads.gitTags(url)).map(({ tag, sha }) => [tag, sha]))
  return chooseTags(provider, [...commits.keys()]).map((tag) => ({
    id: checksumId(tag),
    tag,
    sha: commits.get(tag),
  }))
}
