import pLimit from 'p-limit'
import { uniqueBy } from '../../lib/collections.ts'
import { sha256 } from '../../lib/hash.ts'
import { cached, once } from '../../lib/memo.ts'
import { bothSides, onBothSides, type Sides } from '../../lib/sides.ts'
import { isSuspended } from '../../manifest/flux.ts'
import { at, isEqual, type Json, mergeDeep, textAt, toJsonText } from '../../manifest/json.ts'
import { type KubeObject, namespaceOf } from '../../manifest/object.ts'
import { asFailure, Failure, type Finding } from '../../plan/finding.ts'
import { findBinary } from '../../programs/find.ts'
import type { Rendering, ServerFacts, Tools } from '../kind.ts'
import type { Capabilities } from './capabilities.ts'
import { labelOfChart, loadChart, nameOfChart, withDefaultsOf } from './chart.ts'
import { type PreparedChart, prepareChart } from './chart-files.ts'
import {
  chartIdentity,
  placeOfRelease,
  publishedName,
  type Release,
  releaseName,
  storageNamespace,
} from './inputs.ts'
import { chartNameIn } from './installed.ts'
import { CHART_RENAMED, MOVED, STALE_CHART } from './release-findings.ts'
import { type ChartRendering, renderRelease } from './render.ts'
import { capabilitiesOf, groupsOf, noteConditionalDefinitions } from './served-apis.ts'
import { type LoadedRelease, type RenderedPair, toRenderings } from './transition.ts'
import { composeValues, preservesValues } from './values.ts'

type ReleasePair = Partial<Sides<Release>>
type LoadedPair = Sides<LoadedRelease | Failure | undefined>
type StoredRelease = RenderedPair['stored']

// Each release in progress holds its renders in memory.
const limit = pLimit(8)

/** Each distinct release is loaded and rendered once across passes, revisions and clusters. */
interface Shared {
  helm(): Promise<string>
  charts: Map<string, Promise<PreparedChart>>
  renders: Map<string, Promise<ChartRendering>>
  pairs: Map<string, Promise<Partial<Sides<Rendering>>>>
}

const shared = new WeakMap<Tools, Shared>()

const sharedBy = (tools: Tools): Shared =>
  cached(shared, tools, () => ({
    helm: once(() => findBinary('helm', tools.offline)),
    charts: new Map(),
    renders: new Map(),
    pairs: new Map(),
  }))

const usable = <T>(each: T | Failure | undefined): T | undefined =>
  each instanceof Failure ? undefined : each

async function load(release: Release): Promise<LoadedRelease> {
  const { chart: origin, scope } = release
  const { network, revisions, vault } = scope.tools
  const commit = revisions.commits[scope.side]
  const key = toJsonText([
    chartIdentity(origin),
    'template' in origin ? origin.template : null,
    origin.type === 'files' && commit,
  ])
  const chart = await cached(sharedBy(scope.tools).charts, key, async () =>
    prepareChart(await loadChart(origin, network, commit)),
  )
  return { release, chart, values: composeValues(release, vault) }
}

/** Under the default strategy source-controller packages a chart again only when its version changes. */
function isStale(base: LoadedRelease, head: LoadedRelease): boolean {
  const [before, after] = [base.release.chart, head.release.chart]
  if (before.type !== 'files' || after.type !== 'files') return false
  if (before.digest === after.digest || !isEqual(before.template, after.template)) return false
  if ((textAt(after.template, 'reconcileStrategy') ?? 'ChartVersion') !== 'ChartVersion')
    return false
  return labelOfChart(base.chart.tree) === labelOfChart(head.chart.tree)
}

/** Unless the HelmRelease itself names another chart, the renamed one can arrive while the old spec is still in force. */
function staysInPlace(base: KubeObject, head: KubeObject): boolean {
  const allows = (release: KubeObject): boolean =>
    textAt(release, 'spec', 'upgrade', 'chartNameChangeStrategy') === 'InPlaceUpdate'
  const chartOf = (release: KubeObject): Json => [
    at(release, 'spec', 'chartRef') ?? null,
    ...['chart', 'sourceRef'].map((field) => at(release, 'spec', 'chart', 'spec', field) ?? null),
  ]
  return allows(head) && (allows(base) || !isEqual(chartOf(base), chartOf(head)))
}

/** Why helm-controller uninstalls the release first, if it does (action/verify.go). */
function whyReinstalled(
  { base, head }: ReleasePair,
  loaded: LoadedPair,
  stored: StoredRelease,
): Finding | undefined {
  if (!base || !head) return undefined
  if (placeOfRelease(base.object) !== placeOfRelease(head.object)) return MOVED
  const [before, after] = [usable(loaded.base), usable(loaded.head)]
  // A chart that cannot be fetched is known by the name under which it is published.
  const [oldName, newName] =
    before && after
      ? [
          chartNameIn(stored?.record) ?? nameOfChart(before.chart.tree),
          nameOfChart(after.chart.tree),
        ]
      : [publishedName(base.chart), publishedName(head.chart)]
  const isRenamed = oldName && newName && oldName !== newName
  return isRenamed && !staysInPlace(base.object, head.object) ? CHART_RENAMED : undefined
}

/** With `preserveValues`, the new values are merged over those of the last release. */
async function withPreservedValues(
  base: LoadedRelease,
  head: LoadedRelease,
): Promise<LoadedRelease> {
  const values = mergeDeep(base.values.values, head.values.values)
  const unread = uniqueBy([...head.values.unread, ...base.values.unread], ({ where }) => where)
  const isSameChart = base.chart === head.chart
  const chart = isSameChart
    ? head.chart
    : await prepareChart(withDefaultsOf(base.chart.tree, head.chart.tree))
  return { ...head, chart, values: { ...head.values, values, unread } }
}

function renderChart(
  loaded: LoadedRelease,
  capabilities: Capabilities,
  isUpgrade: boolean,
): Promise<ChartRendering> {
  const { release, chart, values } = loaded
  const { tools, settings } = release.scope
  const { helm, renders } = sharedBy(tools)
  const key = JSON.stringify([
    keyOf(release),
    chart.digest,
    toJsonText(values.values),
    capabilities,
    isUpgrade,
  ])
  return cached(renders, sha256(key), async () => {
    const rendering = await renderRelease(release.object, chart, values, {
      helm: await helm(),
      kustomize: tools.builder.kustomize,
      vault: tools.vault,
      capabilities,
      isClusterScoped: tools.isClusterScoped,
      postRendersHooks: settings.hasFlux29Fields,
      isUpgrade,
    })
    noteConditionalDefinitions(rendering)
    return rendering
  })
}

async function renderPair(
  pair: ReleasePair,
  given: LoadedPair,
  capabilities: Sides<Capabilities>,
  stored: StoredRelease,
): Promise<RenderedPair> {
  const loaded = { ...given }
  const [base, head] = [usable(given.base), usable(given.head)]
  // helm-controller loads the chart and the values before it uninstalls, and renders afterwards.
  const failsEarly = given.head instanceof Failure && given.head.finding.level === 'errors'
  const reinstall = failsEarly ? undefined : whyReinstalled(pair, given, stored)
  const isStaleChart = base && head && isStale(base, head)
  if (base && head) {
    const deployed = isStaleChart ? { ...head, chart: base.chart } : head
    const preserves = !reinstall && preservesValues(head.release.object)
    loaded.head = preserves ? await withPreservedValues(base, deployed) : deployed
  }
  const render = (isUpgrade: boolean): Promise<RenderedPair['rendered']> =>
    onBothSides(async (side) => {
      const each = loaded[side]
      return !each || each instanceof Failure
        ? each
        : renderChart(each, capabilities[side], isUpgrade).catch(asFailure)
    })
  const asUpgrade = pair.base && pair.head && !reinstall ? await render(true) : undefined
  // Some charts refuse any upgrade unless they can read the installed release from the cluster.
  const rendered =
    asUpgrade && !(asUpgrade.base instanceof Failure) ? asUpgrade : await render(false)
  const mayHoldMore =
    base?.chart.calls.asksAboutInstall && rendered === asUpgrade && !stored?.record
  const baseAsInstall = mayHoldMore
    ? usable(await renderChart(base, capabilities.base, false).catch(asFailure))
    : undefined
  const findings = [...(isStaleChart ? [STALE_CHART] : []), ...(reinstall ? [reinstall] : [])]
  return {
    loaded: bothSides((side) => usable(loaded[side])),
    rendered,
    baseAsInstall,
    isReinstalled: Boolean(reinstall),
    stored,
    findings,
  }
}

function keyOf({ key, object, scope }: Release): Json {
  const { hasFlux29Fields, helmAppliesServerSide } = scope.settings
  return [
    key,
    object.metadata.name,
    namespaceOf(object) ?? null,
    hasFlux29Fields,
    helmAppliesServerSide,
  ]
}

const storedReleases = new WeakMap<object, Map<string, Promise<StoredRelease>>>()

/** The base names what is read, so a pull request cannot choose it. */
async function storedRelease(
  { base, head }: ReleasePair,
  { readRelease }: ServerFacts,
): Promise<StoredRelease> {
  if (!readRelease || !base || base.key === head?.key || isSuspended((head ?? base).object))
    return undefined
  const [namespace, name] = [storageNamespace(base.object), releaseName(base.object)]
  return cached(
    cached(storedReleases, readRelease, () => new Map()),
    `${namespace}/${name}`,
    async () => {
      const record = await readRelease(namespace, name)
      if (record === undefined || record === 'forbidden') return { digest: record ?? 'missing' }
      return { digest: sha256(toJsonText(record)), record }
    },
  )
}

/** A release is rendered together with its other revision, since an upgrade depends on what is installed. */
export async function renderWithCounterpart(release: Release): Promise<Rendering> {
  const { counterpart, role, tools } = release.scope
  const pair =
    role === 'base' ? { base: release, head: counterpart } : { base: counterpart, head: release }
  const [server, loaded] = await Promise.all([
    release.scope.server(),
    onBothSides(async (side) => pair[side] && load(pair[side]).catch(asFailure)),
  ])
  const asked = Object.values(loaded).flatMap((each) => usable(each)?.chart.calls.askedApis() ?? [])
  const capabilities = capabilitiesOf(pair, groupsOf(asked), server)
  const stored = await storedRelease(pair, server)
  const keys = [pair.base, pair.head].map((each) => each && keyOf(each))
  const key = sha256(JSON.stringify([keys, capabilities, stored?.digest]))
  const renderings = await cached(sharedBy(tools).pairs, key, () =>
    limit(async () =>
      toRenderings(pair, await renderPair(pair, loaded, capabilities, stored), key),
    ),
  )
  return renderings[role] as Rendering
}
