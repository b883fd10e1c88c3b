import {
  digestOf,
  documentsOf,
  type FileTree,
  isWithin,
  joinInside,
  type TreeFile,
} from '../../files/tree.ts'
import { sha256 } from '../../lib/hash.ts'
import { type FindObject, type Reference, referenceIn } from '../../manifest/flux.ts'
import { at, type Json, listAt, textAt, textsAt, toJsonText } from '../../manifest/json.ts'
import { idOf, type KubeObject, namespaceOf } from '../../manifest/object.ts'
import { asFailure, type Failure, failed, unknowable } from '../../plan/finding.ts'
import { checkNotStalled } from '../../sources/stalls.ts'
import type { ApplierInputs, Scope } from '../kind.ts'

/** A source's files. Without `fetch`, whatever lives elsewhere is a gap. */
type OpenSource = (reference: Reference, fetch: boolean) => Promise<FileTree>

/** `template` is `spec.chart.spec`, or the spec of a HelmChart. */
export type ChartOrigin =
  | { type: 'repository'; template: Json; repository: KubeObject }
  | { type: 'oci'; source: KubeObject }
  | {
      type: 'files'
      template: Json
      digest: string
      files: TreeFile[]
      isLocal: boolean
      open(): Promise<FileTree>
    }
  | { type: 'unusable'; failure: Failure }

export interface ValuesSource {
  entry: Json
  reference: Reference
  object: ReturnType<FindObject>
}

/** A HelmRelease with everything that its rendering reads. */
export interface Release extends ApplierInputs {
  object: KubeObject
  scope: Scope<Release>
  chart: ChartOrigin
  valuesFrom: ValuesSource[]
}

export function releaseNamespace(release: KubeObject): string {
  return textAt(release, 'spec', 'targetNamespace') ?? namespaceOf(release) ?? 'default'
}

export function releaseName(release: KubeObject): string {
  const prefix = textAt(release, 'spec', 'targetNamespace')
  const name =
    textAt(release, 'spec', 'releaseName') ??
    (prefix ? `${prefix}-${release.metadata.name}` : release.metadata.name)
  return name.length > 53 ? `${name.slice(0, 40)}-${sha256(name).slice(0, 12)}` : name
}

export const storageNamespace = (release: KubeObject): string =>
  textAt(release, 'spec', 'storageNamespace') ?? namespaceOf(release) ?? 'default'

/** Equal for two HelmReleases that manage the same Helm release. */
export const placeOfRelease = (release: KubeObject): string =>
  [releaseName(release), releaseNamespace(release), storageNamespace(release)].join()

export function publishedName(chart: ChartOrigin): string | undefined {
  if (chart.type === 'oci') return textAt(chart.source, 'spec', 'url')?.split('/').findLast(Boolean)
  return chart.type === 'repository'
    ? textAt(chart.template, 'chart')?.split('/').at(-1)
    : undefined
}

/** The chart's directory and those of its `file://` dependencies. */
function chartDirectories(
  tree: FileTree,
  directory: string,
  found = new Set<string>(),
): Set<string> {
  if (found.has(directory)) return found
  found.add(directory)
  const manifests = ['Chart.yaml', 'requirements.yaml'].flatMap(
    (name) => tree.files.get(joinInside(directory, name)) ?? [],
  )
  for (const dependency of manifests
    .flatMap(documentsOf)
    .flatMap((chart) => listAt(chart, 'dependencies'))) {
    const repository = textAt(dependency, 'repository') ?? ''
    if (repository.startsWith('file://'))
      chartDirectories(tree, joinInside(directory, repository.slice('file://'.length)), found)
  }
  return found
}

async function chartInFiles(
  reference: Reference,
  template: Json,
  openSource: OpenSource,
): Promise<ChartOrigin> {
  const tree = await openSource(reference, false)
  const roots = [
    ...chartDirectories(tree, joinInside(textAt(template, 'chart') ?? '')),
    ...textsAt(template, 'valuesFiles').map((path) => joinInside(path)),
  ]
  const files = roots
    .flatMap((root) => (tree.files.has(root) ? [root] : tree.filesUnder(root)))
    .map((path) => [path, tree.files.get(path) ?? { id: '' }] as const)
  const gaps = tree.gaps.filter((gap) =>
    roots.some((root) => isWithin(root, gap.path) || isWithin(gap.path, root)),
  )
  const digest = digestOf([...files, ...gaps.map((gap) => [gap.path, gap] as const)])
  const own = files.flatMap(([path]) => tree.files.get(path) ?? [])
  return {
    type: 'files',
    template,
    digest,
    files: own,
    isLocal: gaps.length === 0,
    open: () => openSource(reference, true),
  }
}

async function findChart(
  release: KubeObject,
  find: FindObject,
  openSource: OpenSource,
  { isMapped, settings }: Scope<Release>,
): Promise<ChartOrigin> {
  const required = (reference: Reference): KubeObject => {
    const object = find(reference)
    if (object === 'removed')
      throw failed(
        'missing-reference',
        `Its chart comes from ${idOf(reference)}, which this change removes.`,
        {
          remedy: 'Keep that, or name another source.',
        },
      )
    if (!object)
      throw unknowable(
        'source-unknown',
        `Its chart comes from ${idOf(reference)}, which no Kustomization builds.`,
        {
          remedy: 'Declare that in Git to see inside the release.',
        },
      )
    checkNotStalled(object)
    return object
  }
  const fromTemplate = async (holder: KubeObject, template: Json): Promise<ChartOrigin> => {
    const reference = referenceIn(holder, at(template, 'sourceRef'))
    return reference.kind === 'HelmRepository'
      ? { type: 'repository', template, repository: required(reference) }
      : chartInFiles(reference, template, openSource)
  }
  const [chartRef, template] = [
    at(release, 'spec', 'chartRef'),
    at(release, 'spec', 'chart', 'spec'),
  ]
  if (!chartRef === !template)
    throw failed(
      'invalid-manifest',
      'A HelmRelease needs exactly one of spec.chart and spec.chartRef.',
      {
        remedy: 'Set one.',
      },
    )
  const reference = referenceIn(release, chartRef ?? at(template, 'sourceRef'))
  // See helm-controller's internal/acl/acl.go.
  if (!settings.helm.crossNamespaceRefs && reference.namespace !== namespaceOf(release))
    throw failed(
      'source-invalid',
      `Its chart comes from ${idOf(reference)}, and helm-controller refuses references across namespaces.`,
      { remedy: "Declare the source in the release's own namespace." },
    )
  if (template) return fromTemplate(release, template)
  if (reference.kind === 'OCIRepository' && !isMapped?.(reference))
    return { type: 'oci', source: required(reference) }
  if (reference.kind !== 'HelmChart')
    return chartInFiles(reference, { reconcileStrategy: 'Content' }, openSource)
  const helmChart = required(reference)
  return fromTemplate(helmChart, helmChart.spec ?? null)
}

/** What decides which chart is used, without intervals and the like. */
export function chartIdentity(chart: ChartOrigin): Json {
  const pick = (holder: Json | undefined, ...fields: string[]): Json =>
    fields.map((field) => at(holder, field) ?? null)
  if (chart.type === 'unusable') return chart.failure.message
  if (chart.type === 'oci') return pick(chart.source.spec, 'url', 'ref', 'layerSelector')
  return [
    pick(chart.template, 'chart', 'version', 'valuesFiles'),
    chart.type === 'files' ? chart.digest : pick(chart.repository.spec, 'url'),
  ]
}

export async function describeRelease(object: KubeObject, scope: Scope<Release>): Promise<Release> {
  const missing: Reference[] = []
  const notingMisses =
    (find: FindObject): FindObject =>
    (reference) => {
      const found = find(reference)
      if (found === undefined) missing.push(reference)
      return found
    }
  const [findSource, findData] = [notingMisses(scope.findSource), notingMisses(scope.findData)]
  const open: OpenSource = (reference, fetch) => {
    findSource(reference)
    return scope.openSource(reference, fetch)
  }
  const chart = await findChart(object, findSource, open, scope).catch(
    (error: unknown): ChartOrigin => ({ type: 'unusable', failure: asFailure(error) }),
  )
  const valuesFrom = listAt(object, 'spec', 'valuesFrom').map((entry) => {
    const reference = { ...referenceIn(object, entry), namespace: namespaceOf(object) ?? '' }
    return { entry, reference, object: findData(reference) }
  })
  const values = valuesFrom.map((source) =>
    typeof source.object === 'object'
      ? (at(source.object, 'data', valuesKeyOf(source)) ?? null)
      : [source.object ?? null],
  )
  return {
    object,
    scope,
    files: chart.type === 'files' ? chart.files.map((file) => ({ file, role: 'other' })) : [],
    failures: [],
    isLocal: chart.type === 'files' && chart.isLocal,
    chart,
    valuesFrom,
    missing,
    key: sha256(toJsonText([object.spec ?? null, chartIdentity(chart), values])),
  }
}

export function valuesKeyOf({ entry }: ValuesSource): string {
  return textAt(entry, 'valuesKey') ?? 'values.yaml'
}
