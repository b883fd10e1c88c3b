import { sha256 } from '../../lib/hash.ts'
import { cached } from '../../lib/memo.ts'
import { at, textAt, toJsonText } from '../../manifest/json.ts'
import { ArchiveError, unpack } from '../../net/archive.ts'
import { throughCache } from '../../net/cache.ts'
import { asFailure } from '../../plan/finding.ts'
import type { Network } from '../../sources/remote/network.ts'
import { type ChartOrigin, chartIdentity, type Release } from './inputs.ts'

const CRD = 'CustomResourceDefinition'
const PACKING_DEPTH = 10
/** Stands for a group that a template computes. */
const ANY_GROUP = '*'

function groupsInText(content: Buffer | string): string[] {
  if (!content.includes(CRD)) return []
  return [...content.toString().matchAll(/\bgroup"?: *["']?(\{\{|[a-z0-9-]+\.[a-z0-9.-]+)/g)].map(
    ([, group = '']) => (group === '{{' ? ANY_GROUP : group),
  )
}

async function groupsInFiles(files: Iterable<[string, Buffer]>, depth = 0): Promise<string[]> {
  const groups: string[] = []
  for (const [path, content] of files) {
    if (!path.endsWith('.tgz')) groups.push(...groupsInText(content))
    else if (depth < PACKING_DEPTH)
      groups.push(...(await groupsInFiles(await unpack(content), depth + 1)))
  }
  return [...new Set(groups)]
}

const ofArchives = new WeakMap<Buffer, Promise<string[]>>()

/** Remembered between runs by the archive's digest. */
function groupsInArchive(archive: Buffer, { cacheFolder }: Network): Promise<string[]> {
  const scan = async () => {
    const groups = await groupsInFiles(await unpack(archive))
    return { content: Buffer.from(groups.join('\n')), folder: cacheFolder }
  }
  return cached(ofArchives, archive, async () =>
    (await throughCache(`groups ${sha256(archive)}`, scan)).toString().split('\n'),
  )
}

async function groupsOfChart(chart: ChartOrigin, network: Network): Promise<string[]> {
  if (chart.type === 'unusable') return []
  if (chart.type === 'files') {
    // The files of another repository, and a dependency's, are not at hand without rendering.
    const files = chart.files.map((file): [string, Buffer] => [file.repoPath ?? '', file.read()])
    const hasDependencies = files.some(([, content]) => content.includes('\ndependencies:'))
    return chart.isLocal && !hasDependencies ? groupsInFiles(files) : [ANY_GROUP]
  }
  const downloads = await network.open('A chart', toJsonText(chartIdentity(chart)))
  if (chart.type === 'oci')
    return groupsInArchive((await downloads.ociLayer(chart.source)).content, network)
  const { repository, template } = chart
  return groupsInArchive(
    await downloads.chart(
      textAt(repository, 'spec', 'url') ?? '',
      textAt(template, 'chart') ?? '',
      String(at(template, 'version') || '*'),
      at(repository, 'spec', 'insecure') === true,
    ),
    network,
  )
}

/** Whether a release's chart or values may define an API group. False if the chart is not had. */
export async function mayDefine(
  { object, chart, scope }: Release,
  group: string,
): Promise<boolean> {
  try {
    const inValues = groupsInText(toJsonText(at(object, 'spec', 'values') ?? null))
    const groups = [...inValues, ...(await groupsOfChart(chart, scope.tools.network))]
    return groups.includes(group) || groups.includes(ANY_GROUP)
  } catch (error) {
    if (!(error instanceof ArchiveError)) asFailure(error)
    return false
  }
}
