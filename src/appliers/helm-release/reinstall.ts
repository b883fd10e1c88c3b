import type { Sides } from '../../lib/sides.ts'
import { at, isEqual, type Json, textAt } from '../../manifest/json.ts'
import type { KubeObject } from '../../manifest/object.ts'
import { type Finding, warning } from '../../plan/finding.ts'
import { placeOfRelease } from './inputs.ts'

const MOVED = warning(
  'helm-uninstall',
  'Its release name or namespace changes, so Flux uninstalls the old release and installs a new one.',
  {
    remedy: 'Set releaseName, targetNamespace and storageNamespace to their old values to keep it.',
  },
)
const CHART_RENAMED = warning(
  'helm-uninstall',
  'The name of its chart changes, so Flux uninstalls the release and installs it afresh.',
  {
    remedy:
      'From Flux 2.9, keep it by first setting upgrade.chartNameChangeStrategy to InPlaceUpdate, in a merge of its own.',
  },
)

/** The chart's name at each revision, where it is known. */
export type ChartNames = Sides<string | undefined>

/** Only a HelmRepository is asked for a chart by its name. Any other source is given a path. */
export function chartNamesInSpecs(base: KubeObject, head: KubeObject): ChartNames {
  const nameIn = (release: KubeObject): string | undefined => {
    const template = at(release, 'spec', 'chart', 'spec')
    const isPublished = textAt(template, 'sourceRef', 'kind') === 'HelmRepository'
    return isPublished ? textAt(template, 'chart')?.split('/').at(-1) : undefined
  }
  return { base: nameIn(base), head: nameIn(head) }
}

/**
 * Whether `InPlaceUpdate` is in force when the renamed chart arrives. Unless the HelmRelease itself
 * names another chart, that can be before the new spec does.
 */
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
export function whyReinstalled(
  base: KubeObject,
  head: KubeObject,
  names: ChartNames,
): Finding | undefined {
  if (placeOfRelease(base) !== placeOfRelease(head)) return MOVED
  const isRenamed = names.base && names.head && names.base !== names.head
  return isRenamed && !staysInPlace(base, head) ? CHART_RENAMED : undefined
}
