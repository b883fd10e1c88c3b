import pLimit from 'p-limit'
import type { FileTree } from '../../files/tree.ts'
import type { Workspace } from '../../fleet/applier.ts'
import { cached, once } from '../../lib/memo.ts'
import { onBothSides, type Side, type Sides } from '../../lib/sides.ts'
import { isEqual, textAt, toJsonText } from '../../manifest/json.ts'
import type { ScopeTest } from '../../manifest/kinds.ts'
import { asFailure, Failure, type Finding, warning } from '../../plan/finding.ts'
import { findBinary } from '../../programs/find.ts'
import { labelOfChart, loadChart } from './chart.ts'
import type { PlacedRelease, ReleasePair } from './references.ts'
import { type Rendering, type RenderTools, renderRelease } from './render.ts'
import type { Capabilities } from './template.ts'

export interface RenderedPair extends ReleasePair {
  renderings: Sides<Rendering | Failure | undefined>
  findings: Finding[]
}

// Each release in progress holds its charts in memory and on disk.
const PARALLEL_RELEASES = 8

/** Under the default strategy source-controller packages a chart again only when its version changes. */
function isStale({ base, head }: ReleasePair, charts: Sides<FileTree | Failure | undefined>): boolean {
  const [before, after] = [base?.chart, head?.chart]
  if (
    before?.type !== 'files' ||
    after?.type !== 'files' ||
    before.digest === after.digest ||
    !isEqual(before.template, after.template)
  )
    return false
  if ((textAt(after.template, 'reconcileStrategy') ?? 'ChartVersion') !== 'ChartVersion') return false
  const [old, current] = [charts.base, charts.head].map((chart) => (chart && 'files' in chart ? chart : undefined))
  return old !== undefined && current !== undefined && labelOfChart(old) === labelOfChart(current)
}

/** Renders releases, each distinct one once across clusters. */
export class ReleaseRenderer {
  readonly #workspace: Workspace
  readonly #isClusterScoped: ScopeTest
  readonly #helm: () => Promise<string>
  readonly #renderings = new Map<string, Promise<Rendering>>()
  readonly #limit = pLimit(PARALLEL_RELEASES)

  constructor(workspace: Workspace, isClusterScoped: ScopeTest, offline: boolean) {
    this.#workspace = workspace
    this.#isClusterScoped = isClusterScoped
    this.#helm = once(() => findBinary('helm', offline))
  }

  async #render(
    release: PlacedRelease,
    chart: FileTree,
    chartOwner: PlacedRelease,
    capabilities: Capabilities,
    isUpgrade: boolean,
  ): Promise<Rendering> {
    const { vault, builder } = this.#workspace
    const postRendersHooks = release.unit.features.hasFlux29Fields
    const tools: RenderTools = {
      helm: await this.#helm(),
      kustomize: builder.kustomize,
      vault,
      capabilities,
      isClusterScoped: this.#isClusterScoped,
      postRendersHooks,
      isUpgrade,
    }
    const { name, namespace = null } = release.object.metadata
    const key = toJsonText([
      release.key,
      chartOwner.key,
      labelOfChart(chart),
      name,
      namespace,
      postRendersHooks,
      isUpgrade,
      capabilities.kubernetesVersion,
      [...capabilities.apiVersions],
    ])
    return cached(this.#renderings, key, () => renderRelease(release, chart, tools))
  }

  renderPair(pair: ReleasePair, capabilities: Capabilities): Promise<RenderedPair> {
    const { network, revisions } = this.#workspace
    return this.#limit(async () => {
      const charts = await onBothSides(
        async (side) => pair[side] && loadChart(pair[side].chart, network, revisions.commits[side]).catch(asFailure),
      )
      const stale = isStale(pair, charts)
      const render = (isUpgrade: boolean): Promise<RenderedPair['renderings']> =>
        onBothSides(async (side) => {
          const chartSide: Side = stale ? 'base' : side
          const [release, chart] = [pair[side], charts[chartSide]]
          if (!release || !chart || !('files' in chart)) return chart as Failure | undefined
          return this.#render(release, chart, pair[chartSide] ?? release, capabilities, isUpgrade).catch(asFailure)
        })
      const upgrades = pair.base && pair.head ? await render(true) : undefined
      // Some charts refuse any upgrade unless they can read the installed release from the cluster.
      const renderings = upgrades && !(upgrades.base instanceof Failure) ? upgrades : await render(false)
      const message =
        "Its chart's files change but its version does not, so Flux keeps the old chart. Raise the version in Chart.yaml, or set reconcileStrategy: Revision."
      return { ...pair, renderings, findings: stale ? [warning('chart-not-deployed', message)] : [] }
    })
  }
}
