import { FileTree, isWithin, joinInside, memoryFile, textOf } from '../../files/tree.ts'
import { invalidYaml, parseFile } from '../../kustomize/kustomization-file.ts'
import { whyMissing } from '../../kustomize/paths.ts'
import { cached } from '../../lib/memo.ts'
import {
  at,
  entriesOf,
  isMap,
  type Json,
  type JsonMap,
  listAt,
  mapAt,
  mergeDeep,
  textAt,
  textsAt,
} from '../../manifest/json.ts'
import { createSchema, parseYaml, toFlowYaml, YamlError } from '../../manifest/yaml.ts'
import { ArchiveError, unpack } from '../../net/archive.ts'
import { failed, unknowable } from '../../plan/finding.ts'
import type { Network } from '../../sources/remote/network.ts'
import { areOtherVersions, isInRange } from '../../sources/remote/versions.ts'
import { type ChartOrigin, chartIdentity } from './inputs.ts'

const DEPENDENCY_DEPTH = 10
const ALL_TEXT = createSchema(String)

/** Reads Chart.yaml or a file like it, with versions such as 1.10 kept as text. */
function readManifest(chart: FileTree, name: string): Json {
  const file = chart.files.get(name)
  try {
    return file
      ? (parseYaml(textOf(file), { lastKeyWins: true, schema: ALL_TEXT })[0] ?? null)
      : null
  } catch (error) {
    throw error instanceof YamlError ? invalidYaml(error, name, file) : error
  }
}

export const labelOfChart = (chart: FileTree): string =>
  `${nameOfChart(chart)} ${versionOfChart(chart)}`

export const nameOfChart = (chart: FileTree): string | undefined =>
  textAt(readManifest(chart, 'Chart.yaml'), 'name')

const versionOfChart = (chart: FileTree): string | undefined =>
  textAt(readManifest(chart, 'Chart.yaml'), 'version')

/** The chart's name and version, without the build metadata to which Flux adds a digest. */
export const identityOfChart = (chart: FileTree): { name: string; version: string } => ({
  name: nameOfChart(chart) ?? '',
  version: versionOfChart(chart)?.split('+')[0] ?? '',
})

function withFile(chart: FileTree, path: string, content: string): FileTree {
  return new FileTree([...chart.files, [path, memoryFile(content)]])
}

const archives = new WeakMap<Buffer, Promise<FileTree>>()

const fromArchive = (archive: Buffer): Promise<FileTree> =>
  cached(archives, archive, () => unpackChart(archive))

async function unpackChart(archive: Buffer): Promise<FileTree> {
  const contents = await unpack(archive).catch((error: unknown) => {
    throw error instanceof ArchiveError
      ? failed('helm-failed', `The chart cannot be unpacked, because ${error.message}.`, {
          remedy: 'Publish it again.',
        })
      : error
  })
  const files = [...contents].map(
    ([path, content]) => [path.slice(path.indexOf('/') + 1), memoryFile(content)] as const,
  )
  // Packing applied .helmignore, which would now also hit the files that packing added.
  return new FileTree(files.filter(([path]) => path !== '.helmignore'))
}

/**
 * Flux marks some versions with a digest, so that new content under the same version is deployed.
 */
function withBuildMetadata(chart: FileTree, metadata: string): FileTree {
  const file = chart.files.get('Chart.yaml')
  if (!file) return chart
  const version = `${versionOfChart(chart)?.split('+')[0]}+${metadata.slice(0, 12)}`
  return withFile(
    chart,
    'Chart.yaml',
    toFlowYaml({ ...mapAt(parseFile('Chart.yaml', file, true)[0]), version }),
  )
}

/** The listed files take the place of the chart's own values.yaml. */
function withValuesFiles(chart: FileTree, template: Json, home: FileTree): FileTree {
  const paths = textsAt(template, 'valuesFiles')
  if (paths.length === 0) return chart
  const layers = paths.map((path): JsonMap => {
    const file = home.files.get(joinInside(path))
    if (!file && at(template, 'ignoreMissingValuesFiles') !== true)
      throw failed('helm-failed', `The values file ${path} does not exist.`, {
        remedy: 'Add it, or set ignoreMissingValuesFiles.',
      })
    return file ? mapAt(parseFile(path, file, true)[0]) : {}
  })
  return withFile(chart, 'values.yaml', toFlowYaml(layers.reduce(mergeDeep, {})))
}

async function fromRepository(
  network: Network,
  url: string,
  name: string,
  range: string,
  insecure: boolean,
): Promise<FileTree> {
  const downloads = await network.open(`The chart ${name} of ${url}`, [url, name, range].join(' '))
  return fromArchive(await downloads.chart(url, name, range, insecure))
}

/** A chart in a source, with the dependencies that it does not carry. */
async function fromDirectory(
  source: FileTree,
  path: string,
  network: Network,
  depth = 0,
): Promise<FileTree> {
  const packed = source.files.get(path)
  if (packed) return fromArchive(packed.read())
  const gap = source.gaps.find(
    (candidate) => isWithin(path, candidate.path) || isWithin(candidate.path, path),
  )
  if (gap) throw gap.reason
  let chart = source.subtree(path)
  if (!chart.files.has('Chart.yaml'))
    throw failed(
      'helm-failed',
      `${joinInside(path, 'Chart.yaml')} ${whyMissing(source, joinInside(path, 'Chart.yaml'))}.`,
      { remedy: "Check the chart's path." },
    )
  if (depth > DEPENDENCY_DEPTH)
    throw failed('dependency-cycle', `The chart ${path} depends on itself.`, {
      remedy: 'Remove the dependency.',
    })
  const listed = (...names: string[]): Json[] =>
    names.flatMap((name) => listAt(readManifest(chart, name), 'dependencies'))
  const locked = listed('Chart.lock', 'requirements.lock')
  for (const dependency of locked.length > 0 ? locked : listed('Chart.yaml', 'requirements.yaml')) {
    const [name = '', repository = '', version = '*'] = ['name', 'repository', 'version'].map(
      (field) => textAt(dependency, field),
    )
    const isCarried = chart
      .children('charts')
      .some(
        (entry) =>
          entry === `charts/${name}` || /^-v?\d.*\.tgz$/.test(entry.replace(`charts/${name}`, '')),
      )
    if (isCarried || repository === '') continue
    if (!/^(file|https?|oci):\/\//.test(repository))
      throw unknowable(
        'unsupported',
        `The dependency ${name} names its repository by the alias ${repository}.`,
        {
          remedy: 'Use its URL.',
        },
      )
    const subchart = repository.startsWith('file://')
      ? await fromDirectory(
          source,
          joinInside(path, repository.slice('file://'.length)),
          network,
          depth + 1,
        )
      : await fromRepository(network, repository, name, version, false)
    if (!isInRange(versionOfChart(subchart) ?? '', version)) {
      throw failed(
        'version-not-found',
        `The chart ${path} needs ${name} ${version}, but finds ${labelOfChart(subchart)}.`,
        { remedy: 'Update the dependency in Chart.yaml and Chart.lock.' },
      )
    }
    chart = chart.withMounted(joinInside('charts', name), subchart)
  }
  return chart
}

interface ChartContext {
  network: Network
  /** The commit, for a chart in this repository. */
  revision: string
  /** Whether an OCI chart's digest is added to its version. */
  tracksDigest: boolean
}

/** The files of a chart as source-controller would package them. */
export async function loadChart(
  origin: ChartOrigin,
  { network, revision, tracksDigest }: ChartContext,
): Promise<FileTree> {
  if (origin.type === 'unusable') throw origin.failure
  if (origin.type === 'oci') {
    const downloads = await network.open(
      `The chart ${textAt(origin.source, 'spec', 'url')}`,
      toFlowYaml(chartIdentity(origin)),
    )
    const layer = await downloads.ociLayer(origin.source)
    const chart = await fromArchive(layer.content)
    if (areOtherVersions(layer.reference.replaceAll('_', '+'), versionOfChart(chart) ?? ''))
      throw failed(
        'helm-failed',
        `The tag ${layer.reference} holds ${labelOfChart(chart)}, and helm-controller refuses a chart whose version is not its tag.`,
        {
          remedy: 'Use the tag that is the full version of the chart.',
        },
      )
    return tracksDigest ? withBuildMetadata(chart, layer.manifestDigest) : chart
  }
  const { template } = origin
  const name = textAt(template, 'chart') ?? ''
  if (origin.type === 'repository') {
    const url = textAt(origin.repository, 'spec', 'url') ?? ''
    const chart = await fromRepository(
      network,
      url,
      name,
      String(at(template, 'version') || '*'),
      at(origin.repository, 'spec', 'insecure') === true,
    )
    return withValuesFiles(chart, template, chart)
  }
  const source = await origin.open()
  const chart = withValuesFiles(
    await fromDirectory(source, joinInside(name), network),
    template,
    source,
  )
  return textAt(template, 'reconcileStrategy') === 'Revision'
    ? withBuildMetadata(chart, origin.isLocal ? revision : origin.digest)
    : chart
}

function defaultsOf(chart: FileTree): JsonMap {
  const file = chart.files.get('values.yaml')
  const own = file ? mapAt(parseFile('values.yaml', file, true)[0]) : {}
  const ofSubcharts = chart.children('charts').flatMap((path) => {
    const subchart = chart.subtree(path)
    const name = nameOfChart(subchart)
    const aliases = listAt(readManifest(chart, 'Chart.yaml'), 'dependencies')
      .filter((dependency) => textAt(dependency, 'name') === name)
      .map((dependency) => textAt(dependency, 'alias') ?? name)
    return name
      ? (aliases.length > 0 ? aliases : [name]).map((key) => [key, defaultsOf(subchart)])
      : []
  })
  return mergeDeep(Object.fromEntries(ofSubcharts), own)
}

/** A null among the given values removes the chart's default (Helm's coalesce.go). */
function coalesced(defaults: JsonMap, values: JsonMap): JsonMap {
  const given = entriesOf(values).map(([key, value]) => {
    const byDefault = at(defaults, key)
    if (value === null && byDefault !== undefined) return [key, undefined]
    return [key, isMap(value) && isMap(byDefault) ? coalesced(byDefault, value) : value]
  })
  return Object.fromEntries(entriesOf({ ...defaults, ...Object.fromEntries(given) }))
}

/** The given values on top of the defaults of the chart and its subcharts. */
export const withChartDefaults = (values: JsonMap, chart: FileTree): JsonMap =>
  coalesced(defaultsOf(chart), values)

/**
 * An upgrade that reuses values also puts the old chart's defaults in place of the new one's
 * (Helm's action/upgrade.go).
 */
export function withDefaultsOf(old: FileTree, chart: FileTree): FileTree {
  return withFile(chart, 'values.yaml', toFlowYaml(defaultsOf(old)))
}
