import { maySelect } from '../../kustomize/controller-settings.ts'
import { isHelmRelease, isSuspended, referenceIn, resumed } from '../../manifest/flux.ts'
import { at, isEqual, textAt } from '../../manifest/json.ts'
import { idOf } from '../../manifest/object.ts'
import {
  type ApplierKind,
  type Mix,
  NEW_SPEC_ON_OLD_FILES,
  OLD_SPEC_ON_NEW_FILES,
} from '../kind.ts'
import {
  chartIdentity,
  describeRelease,
  type Release,
  releaseNamespace,
  valuesKeyOf,
} from './inputs.ts'
import { releasePolicy } from './policy.ts'
import { chartMayNest, valuesMayNest } from './references.ts'
import { chartNamesInSpecs, whyReinstalled } from './reinstall.ts'

const NEW_DATA_UNDER_OLD_SPEC: Mix = { spec: 'base', data: 'head', files: 'head' }

const dataOf = ({ valuesFrom }: Release) =>
  valuesFrom.map((source) => at(source.object, 'data', valuesKeyOf(source)) ?? null)

/** Whether helm-controller upgrades the release as soon as an object in `valuesFrom` changes. */
function isWatched({ valuesFrom, scope }: Release): boolean {
  const selector = scope.settings.helm.valuesSelector
  return valuesFrom.some(
    ({ object }) => selector && typeof object === 'object' && maySelect(selector, object),
  )
}

/** A release upgrades whenever its chart or its values move, and the two can arrive apart. */
function mixes(base: Release, head: Release | undefined): Mix[] {
  if (!head) return []
  const isSameSpec = isEqual(base.object.spec, head.object.spec)
  const isSameData = isEqual(dataOf(base), dataOf(head))
  if (isEqual(chartIdentity(base.chart), chartIdentity(head.chart)) || (isSameSpec && isSameData))
    return []
  if (base.chart.type === 'files') return [OLD_SPEC_ON_NEW_FILES]
  const wakesForData = !isSameData && isWatched(head)
  // The version of a chart from a repository arrives with the spec.
  if (!at(base.object, 'spec', 'chartRef')) return wakesForData ? [NEW_DATA_UNDER_OLD_SPEC] : []
  return !isSameSpec || wakesForData
    ? [NEW_SPEC_ON_OLD_FILES, OLD_SPEC_ON_NEW_FILES]
    : [OLD_SPEC_ON_NEW_FILES]
}

function mayNest(release: Release): boolean {
  const { object, chart, files } = release
  const address =
    chart.type === 'oci'
      ? at(chart.source, 'spec', 'url')
      : at(object, 'spec', 'chart', 'spec', 'chart')
  return (
    valuesMayNest([address ?? null, at(object, 'spec', 'values') ?? null, dataOf(release)]) ||
    chartMayNest(files.map(({ file }) => file))
  )
}

export const HELM_RELEASE: ApplierKind<Release> = {
  placeField: 'release',
  presumesData: true,
  matches: isHelmRelease,
  policy: releasePolicy,
  resumed,
  inputs: describeRelease,
  reasons: (base, head) =>
    base.key !== head.key && isEqual(base.object.spec, head.object.spec)
      ? ['its chart or values changed']
      : [],
  mixes,
  outlook: (release) => ({
    cost: 'download',
    mayYield: ({ namespace }) =>
      namespace === undefined || namespace === releaseNamespace(release.object),
    mayNest: () => mayNest(release),
    mayRead: () => false,
    mayDefine: async (group) => (await import('./defined-groups.ts')).mayDefine(release, group),
  }),
  render: async (release, fetch) =>
    (await import('./release-rendering.ts')).renderWithCounterpart(release, fetch),
  whyReinstalled: (base, head) =>
    isSuspended(head) ? undefined : whyReinstalled(base, head, chartNamesInSpecs(base, head)),
  describe: ({ object }) => ({
    path: textAt(object, 'spec', 'chart', 'spec', 'chart') ?? '',
    chartSource: idOf(
      referenceIn(
        object,
        at(object, 'spec', 'chartRef') ?? at(object, 'spec', 'chart', 'spec', 'sourceRef'),
      ),
    ),
  }),
}
