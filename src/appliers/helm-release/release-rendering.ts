import pLimit from 'p-limit'
import { uniqueBy } from '../../lib/collections.ts'
import { sha256 } from '../../lib/hash.ts'
import { cached, once } from '../../lib/memo.ts'
import { bothSides, onBothSides, type Sides } from '../../lib/sides.ts'
import { isSuspended } from '../../manifest/flux.ts'
import { isEqual, type Json, mergeDeep, textAt, toJsonText } from '../../manifest/json.ts'
import { namespaceOf } from '../../manifest/object.ts'
import { asFailure, Failure, type Finding } from '../../plan/finding.ts'
import { findHelm, type HelmMajor, type HelmProgram } from '../../programs/helm.ts'
import type { Rendering, ServerFacts, Tools } from '../kind.ts'
import type { Capabilities } from './capabilities.ts'
import { labelOfChart, loadChart, nameOfChart, withDefaultsOf } from './chart.ts'
import { type PreparedChart, prepareChart } from './chart-files.ts'
import {
  chartIdentity,
  publishedName,
  type Release,
  releaseName,
  storageNamespace,
} from './inputs.ts'
import { chartNameIn } from './installed.ts'
import { misplacedValues } from './misplaced-values.ts'
import { type ChartNames, whyReinstalled } from './reinstall.ts'
import { STALE_CHART } from './release-findings.ts'
import { type ChartRendering, renderRelease } from './render.ts'
import { withSecretKeysConcealed } from './secret-keys.ts'
import { capabilitiesOf, groupsOf, noteConditionalDefinitions } from './served-apis.ts'
import { type LoadedRelease, type RenderedPair, toRenderings, usable } from './transition.ts'
import { unusedValueFindings } from './unused-values/findings.ts'
import { composeValues, preservesValues } from './values.ts'

type ReleasePair = Partial<Sides<Release>>
type LoadedPair = Sides<LoadedRelease | Failure | undefined>
type StoredRelease = RenderedPair['stored']

// Each release in progress holds its renders in memory.
const limit = pLimit(8)

interface FinishedPair extends Partial<Sides<Rendering>> {
  /** The head with its unused values reported, which takes further renders. */
  reviewedHead(): Promise<Rendering | undefined>
}

/** Each distinct release is loaded and rendered once across passes, revisions and clusters. */
interface Shared {
  helms: Map<HelmMajor, Promise<HelmProgram>>
  /** By where a chart comes from, and by its content. */
  charts: Map<string, Promise<PreparedChart>>
  renders: Map<string, Promise<ChartRendering>>
  pairs: Map<string, Promise<FinishedPair>>
}

const shared = new WeakMap<Tools, Shared>()

const sharedBy = (tools: Tools): Shared =>
  cached(shared, tools, () => ({
    helms: new Map(),
    charts: new Map(),
    renders: new Map(),
    pairs: new Map(),
  }))

/** A helm of the major version that this cluster's helm-controller has built in. */
function helmFor({ scope: { tools, settings } }: Release): Promise<HelmProgram> {
  const { major } = settings.helm
  return cached(sharedBy(tools).helms, major, () => findHelm(major, tools.offline))
}

async function load(release: Release): Promise<LoadedRelease> {
  const { chart: origin, scope } = release
  const { network, revisions, vault } = scope.tools
  const revision = revisions.commits[scope.side]
  const { tracksDigest } = scope.settings.helm
  const key = toJsonText([
    chartIdentity(origin),
    'template' in origin ? origin.template : null,
    origin.type === 'files' && revision,
    tracksDigest,
  ])
  const { charts } = sharedBy(scope.tools)
  // helm is found or downloaded while the chart is. A failure waits for the first render.
  helmFor(release).catch(() => {})
  const chart = await cached(charts, key, async () =>
    prepareChart(await loadChart(origin, { network, revision, tracksDigest }), charts),
  )
  return { release, chart, values: composeValues(release, vault) }
}

/** Loads both revisions. A key from a Secret is hidden unless either spells it in public. */
async function loadPair(pair: ReleasePair): Promise<LoadedPair> {
  const loaded = await onBothSides(async (side) => pair[side] && load(pair[side]).catch(asFailure))
  const usables = Object.values(loaded).flatMap((each) => usable(each) ?? [])
  const charts = usables.map(({ chart }) => chart.tree)
  const texts = usables.map(({ values }) => values.publicText)
  return bothSides((side) => {
    const each = usable(loaded[side])
    if (!each) return loaded[side]
    const { vault } = each.release.scope.tools
    return { ...each, values: withSecretKeysConcealed(each.values, charts, texts, vault) }
  })
}

/**
 * Under the default strategy source-controller packages a chart again only when its version
 * changes.
 */
function isStale(base: LoadedRelease, head: LoadedRelease): boolean {
  const [before, after] = [base.release.chart, head.release.chart]
  if (before.type !== 'files' || after.type !== 'files') return false
  if (before.digest === after.digest || !isEqual(before.template, after.template)) return false
  if ((textAt(after.template, 'reconcileStrategy') ?? 'ChartVersion') !== 'ChartVersion')
    return false
  return labelOfChart(base.chart.tree) === labelOfChart(head.chart.tree)
}

/** A chart that cannot be fetched is known by the name under which it is published. */
function chartNamesOf(pair: Sides<Release>, loaded: LoadedPair, stored: StoredRelease): ChartNames {
  const [before, after] = [usable(loaded.base), usable(loaded.head)]
  if (!before || !after) return bothSides((side) => publishedName(pair[side].chart))
  return {
    base: chartNameIn(stored?.record) ?? nameOfChart(before.chart.tree),
    head: nameOfChart(after.chart.tree),
  }
}

function reinstallOf(
  { base, head }: ReleasePair,
  loaded: LoadedPair,
  stored: StoredRelease,
): Finding | undefined {
  // helm-controller loads the chart and the values before it uninstalls, and renders afterwards.
  const failsEarly = loaded.head instanceof Failure && loaded.head.finding.level === 'errors'
  if (!base || !head || failsEarly) return undefined
  return whyReinstalled(base.object, head.object, chartNamesOf({ base, head }, loaded, stored))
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
    : await prepareChart(
        withDefaultsOf(base.chart.tree, head.chart.tree),
        sharedBy(head.release.scope.tools).charts,
      )
  return { ...head, chart, values: { ...head.values, values, unread } }
}

function renderChart(
  loaded: LoadedRelease,
  capabilities: Capabilities,
  isUpgrade: boolean,
): Promise<ChartRendering> {
  const { release, chart, values } = loaded
  const { tools, settings } = release.scope
  const key = JSON.stringify([
    keyOf(release),
    chart.digest,
    toJsonText(values.values),
    capabilities,
    isUpgrade,
  ])
  return cached(sharedBy(tools).renders, sha256(key), async () => {
    const rendering = await renderRelease(release.object, chart, values, {
      helm: await helmFor(release),
      kustomize: tools.builder.kustomize,
      vault: tools.vault,
      capabilities,
      isClusterScoped: tools.isClusterScoped,
      postRendersHooks: settings.helm.postRendersHooks,
      isUpgrade,
      mayHoldSecrets: release.chart.type === 'files',
      // A chart in a source may come from a fleet's repository, which a fork cannot read.
      cacheFolder: release.chart.type === 'files' ? 'private' : tools.network.cacheFolder,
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
  const reinstall = reinstallOf(pair, given, stored)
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
  return [key, object.metadata.name, namespaceOf(object) ?? null, scope.settings.helm]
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

function finishPair(pair: ReleasePair, rendered: RenderedPair, key: string): FinishedPair {
  const { base, head } = toRenderings(pair, rendered, key)
  const reviewedHead = once(async () => {
    const unused = await limit(() => unusedValueFindings(pair, rendered, { base, head }))
    return head && { ...head, findings: [...head.findings, ...unused] }
  })
  return { base, head, reviewedHead }
}

/**
 * A release is rendered together with its other revision, since an upgrade depends on what is
 * installed. Without `fetch`, the release is rendered only for the appliers that it may hold.
 */
export async function renderWithCounterpart(release: Release, fetch: boolean): Promise<Rendering> {
  const { counterpart, role, tools } = release.scope
  const pair =
    role === 'base' ? { base: release, head: counterpart } : { base: counterpart, head: release }
  const [server, loaded] = await Promise.all([release.scope.server(), loadPair(pair)])
  const misplaced = misplacedValues(pair)
  if (misplaced && usable(loaded.head)) loaded.head = misplaced
  const asked = Object.values(loaded).flatMap((each) => usable(each)?.chart.calls.askedApis() ?? [])
  const capabilities = capabilitiesOf(pair, groupsOf(asked), server)
  const stored = await storedRelease(pair, server)
  const keys = [pair.base, pair.head].map((each) => each && keyOf(each))
  const key = sha256(JSON.stringify([keys, capabilities, stored?.digest, misplaced?.message]))
  const renderings = await cached(sharedBy(tools).pairs, key, () =>
    limit(async () => finishPair(pair, await renderPair(pair, loaded, capabilities, stored), key)),
  )
  const isEdited = fetch && role === 'head' && pair.base?.key !== release.key
  return (isEdited ? await renderings.reviewedHead() : renderings[role]) as Rendering
}
