import pLimit from 'p-limit'
import { definitionsInFiles } from '../../files/definitions.ts'
import type { FileTree } from '../../files/tree.ts'
import { cached, once } from '../../lib/memo.ts'
import { onBothSides, type Side, type Sides } from '../../lib/sides.ts'
import { isEqual, textAt, toJsonText } from '../../manifest/json.ts'
import { namespaceOf } from '../../manifest/object.ts'
import { asFailure, Failure, type Finding, uncheckedFinding, warning } from '../../plan/finding.ts'
import { findBinary } from '../../programs/find.ts'
import { PINNED } from '../../programs/pins.ts'
import type { Scope } from '../kind.ts'
import { failedRendering, type Rendering, type Tools } from '../kind.ts'
import { type Capabilities, withApisOf } from './capabilities.ts'
import { labelOfChart, loadChart } from './chart.ts'
import { type Release, releaseName, releaseNamespace } from './inputs.ts'
import { crdPolicyOf, type ReleaseObject } from './policy.ts'
import { type Rendering as ChartRendering, renderRelease } from './render.ts'

type ReleasePair = Partial<Sides<Release>>
type Rendered = ChartRendering | Failure | undefined

// Each release in progress holds its charts in memory and on disk.
const limit = pLimit(8)

const STALE_CHART = warning(
  'chart-not-deployed',
  "Its chart's files change but its version does not, so Flux keeps the old chart.",
  { remedy: 'Raise the version in Chart.yaml, or set reconcileStrategy: Revision.' },
)
const REINSTALL = warning(
  'helm-uninstall',
  'Its release name or namespace changes, so Flux uninstalls the old release and installs a new one.',
  { remedy: 'Set releaseName and storageNamespace to keep it.' },
)
const STEERED = uncheckedFinding(
  'unknown-value',
  'A secret or unknown value changes that the chart does not merely copy, so it may switch objects on or off.',
  { remedy: 'Render it with the real values to be sure.' },
)

/** Each distinct release is rendered once across revisions and clusters. */
interface Shared {
  helm(): Promise<string>
  charts: Map<string, Promise<ChartRendering>>
  pairs: Map<string, Promise<Partial<Sides<Rendering>>>>
}

const shared = new WeakMap<Tools, Shared>()

const sharedBy = (tools: Tools): Shared =>
  cached(shared, tools, () => ({
    helm: once(() => findBinary('helm', tools.offline)),
    charts: new Map(),
    pairs: new Map(),
  }))

/** Where Helm keeps a release. With another value Flux uninstalls the old one. */
function installationOf({ object }: Release): string {
  const storage = textAt(object, 'spec', 'storageNamespace') ?? namespaceOf(object)
  return [releaseName(object), releaseNamespace(object), storage].join()
}

/** Under the default strategy source-controller packages a chart again only when its version changes. */
function isStale({ base, head }: ReleasePair, charts: Sides<FileTree | Failure | undefined>): boolean {
  const [before, after] = [base?.chart, head?.chart]
  if (before?.type !== 'files' || after?.type !== 'files') return false
  if (before.digest === after.digest || !isEqual(before.template, after.template)) return false
  if ((textAt(after.template, 'reconcileStrategy') ?? 'ChartVersion') !== 'ChartVersion') return false
  const [old, current] = [charts.base, charts.head].map((chart) => (chart instanceof Failure ? undefined : chart))
  return old !== undefined && current !== undefined && labelOfChart(old) === labelOfChart(current)
}

function keyOf(release: Release, capabilities: Capabilities): string {
  const { name, namespace = null } = release.object.metadata
  const { kubernetesVersion, apiVersions } = capabilities
  return toJsonText([
    release.key,
    name,
    namespace,
    release.scope.settings.hasFlux29Fields,
    kubernetesVersion,
    [...apiVersions],
  ])
}

async function renderChart(
  release: Release,
  chart: FileTree,
  chartOwner: Release,
  capabilities: Capabilities,
  isUpgrade: boolean,
): Promise<ChartRendering> {
  const { tools, settings } = release.scope
  const { helm, charts } = sharedBy(tools)
  const key = toJsonText([keyOf(release, capabilities), chartOwner.key, labelOfChart(chart), isUpgrade])
  return cached(charts, key, async () =>
    renderRelease(release, chart, {
      helm: await helm(),
      kustomize: tools.builder.kustomize,
      vault: tools.vault,
      capabilities,
      isClusterScoped: tools.isClusterScoped,
      postRendersHooks: settings.hasFlux29Fields,
      isUpgrade,
    }),
  )
}

/** Against a base that does not render, every object would only seem new. */
function asUnknownBase(finding: Finding): Finding {
  if (finding.level !== 'errors') return finding
  const message = `The release does not render at the base, so its objects are not compared: ${finding.message}`
  return { ...finding, level: 'unchecked', code: 'base-build-failed', message }
}

function pairFindings({ base, head }: ReleasePair, rendered: Sides<Rendered>, isStaleChart: boolean): Finding[] {
  const [before, after] = [rendered.base, rendered.head].map((each) => (each instanceof Failure ? undefined : each))
  const isSteeredAnew = before && after?.steeringInputs.some((token) => !before.steeringInputs.includes(token))
  return [
    ...(isStaleChart ? [STALE_CHART] : []),
    ...(isSteeredAnew ? [STEERED] : []),
    ...(base && head && installationOf(base) !== installationOf(head) ? [REINSTALL] : []),
  ]
}

async function renderPair(
  pair: ReleasePair,
  capabilities: Capabilities,
  key: string,
): Promise<Partial<Sides<Rendering>>> {
  const charts = await onBothSides(async (side) => {
    const release = pair[side]
    if (!release) return undefined
    const { network, revisions } = release.scope.tools
    return loadChart(release.chart, network, revisions.commits[release.scope.side]).catch(asFailure)
  })
  const isStaleChart = isStale(pair, charts)
  const render = (isUpgrade: boolean): Promise<Sides<Rendered>> =>
    onBothSides(async (side) => {
      const chartSide: Side = isStaleChart ? 'base' : side
      const [release, chart] = [pair[side], charts[chartSide]]
      if (chart instanceof Failure) return chart
      if (!release || !chart) return undefined
      return renderChart(release, chart, pair[chartSide] ?? release, capabilities, isUpgrade).catch(asFailure)
    })
  const upgrades = pair.base && pair.head ? await render(true) : undefined
  // Some charts refuse any upgrade unless they can read the installed release from the cluster.
  const rendered = upgrades && !(upgrades.base instanceof Failure) ? upgrades : await render(false)

  return onBothSides(async (side): Promise<Rendering | undefined> => {
    const [release, result] = [pair[side], rendered[side]]
    if (!release || !result) return undefined
    const ownKey = pair.base?.key === pair.head?.key ? key : `${key} ${side}`
    const findings = side === 'head' ? pairFindings(pair, rendered, isStaleChart) : []
    if (result instanceof Failure)
      return {
        ...failedRendering(ownKey, [side === 'base' ? asUnknownBase(result.finding) : result.finding]),
        findings,
      }
    const installation = installationOf(release)
    const action = pair.base && installationOf(pair.base) === installation ? 'upgrade' : 'install'
    const objects = result.objects.map(
      ({ isBundledCrd, ...applied }): ReleaseObject => ({
        ...applied,
        crdPolicy: isBundledCrd ? crdPolicyOf(release.object, action) : undefined,
      }),
    )
    const { noiseFields } = result
    return {
      key: ownKey,
      objects,
      failures: [],
      findings: [...findings, ...result.findings],
      unread: [],
      installation,
      noiseFields,
    }
  })
}

async function capabilitiesFor({ server, tools }: Scope): Promise<Capabilities> {
  const { kubernetesVersion = PINNED.kubernetes, apiVersions = [], isComplete = false } = await server()
  // From the files and not from builds, so that a render does not depend on which Kustomizations were built.
  return withApisOf({ kubernetesVersion, apiVersions, isComplete }, definitionsInFiles(tools.revisions.trees.head))
}

/** A release is rendered together with its other revision, since an upgrade depends on what is installed. */
export async function renderWithCounterpart(release: Release): Promise<Rendering> {
  const { counterpart, role, tools } = release.scope
  const pair = role === 'base' ? { base: release, head: counterpart } : { base: counterpart, head: release }
  const capabilities = await capabilitiesFor(release.scope)
  const key = toJsonText([pair.base, pair.head].map((each) => (each ? keyOf(each, capabilities) : null)))
  const renderings = await cached(sharedBy(tools).pairs, key, () => limit(() => renderPair(pair, capabilities, key)))
  return renderings[role] as Rendering
}
