import { groupBy } from '../lib/collections.ts'
import type { Change } from '../plan/plan.ts'

export interface Bump {
  what: string
  from: string
  to: string
  clusters: string[]
}

const IMAGE = /(^|\.)(image|imageName)$/
const VERSION =
  /^spec\.(chart\.spec\.(version|chart)|ref\.(tag|semver|digest|commit))$|(^|\.)\w*[iI]mage\.(tag|digest)$/

const withShortDigest = (text: string): string => text.replace(/(sha256:[0-9a-f]{12})[0-9a-f]+/, '$1')

function splitImage(image: string): [name: string, version: string] {
  const [, name = image, version = ''] = /^((?:[^/@]+\/)*[^/:@]+)[:@](.+)$/.exec(image) ?? []
  return [name, version]
}

function bumpsOf({ id, fields, cluster }: Change): Bump[] {
  return fields.flatMap(({ path, before, after, masked, cause }) => {
    if (masked || cause !== 'change' || typeof before !== 'string' || typeof after !== 'string') return []
    if (VERSION.test(path))
      return [
        {
          what: `${id} ${path.startsWith('spec.chart') ? 'chart' : path.includes('mage.') ? 'image' : 'ref'}`,
          from: before,
          to: after,
          clusters: [cluster],
        },
      ]
    if (!IMAGE.test(path)) return []
    const [[oldName, from], [name, to]] = [splitImage(before), splitImage(after)]
    return [
      oldName === name
        ? { what: name, from, to, clusters: [cluster] }
        : { what: `${id} image`, from: before, to: after, clusters: [cluster] },
    ]
  })
}

/** Images, charts and source versions, old to new. */
export function findBumps(changes: readonly Change[]): Bump[] {
  const groups = groupBy(changes.flatMap(bumpsOf), ({ what, from, to }) => JSON.stringify([what, from, to]))
  return [...groups.values()].map((group) => {
    const { what, from, to } = group[0] as Bump
    return {
      what,
      from: withShortDigest(from),
      to: withShortDigest(to),
      clusters: [...new Set(group.flatMap(({ clusters }) => clusters))],
    }
  })
}
