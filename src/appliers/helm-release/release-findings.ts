import { at, textAt } from '../../manifest/json.ts'
import { idOf, type KubeObject, refOf } from '../../manifest/object.ts'
import { type Finding, uncheckedFinding, warning } from '../../plan/finding.ts'
import { isKeptByUpgrade, type ReleaseObject } from './policy.ts'
import type { ChartRendering, RenderedObject } from './render.ts'
import { isTransient, isWritten, keyOfRendered, type ReleaseRevision } from './upgrade.ts'
import type { Values } from './values.ts'

export const STALE_CHART = warning(
  'chart-not-deployed',
  "Its chart's files change but its version does not, so Flux keeps the old chart.",
  { remedy: 'Raise the version in Chart.yaml, or set reconcileStrategy: Revision.' },
)
export const SAME_CHART_VERSION = warning(
  'chart-not-deployed',
  'Its new chart has the name and the version of the old one, so Flux deploys it only with the next change of values.',
  { remedy: 'Give the new chart another version.' },
)
export const DRIFT_CORRECTED = warning(
  'resumed',
  'Drift detection is switched on, so Flux reverts every edit that was made to its objects in the cluster.',
  {
    remedy:
      'A plan against the cluster lists those that it can read. Exempt fields with driftDetection.ignore.',
  },
)
export const VALUES_RESET = warning(
  'resumed',
  'preserveValues is off, so this upgrade drops every value that Git once held and the release has kept since.',
  { remedy: 'Compare with helm get values, or plan against the cluster.' },
)
export const INEXACT_BASE = uncheckedFinding(
  'unknown-value',
  'The installed release differs from the base, and was compared with a render that lacks its secret values or what its chart looks up. Some of its changes may stem from that.',
  { remedy: 'Check them by hand.' },
)
const STEERED = uncheckedFinding(
  'unknown-value',
  'A secret or unknown value changes that the chart does not merely copy, so it may switch objects on or off.',
  { remedy: 'Render it with the real values to be sure.' },
)

export function notInstalledFinding(isForbidden: boolean): Finding {
  const cause = isForbidden ? 'may not be read' : 'was not found'
  const message = `The installed release ${cause}, so the base revision was taken for it.`
  const remedy = isForbidden
    ? 'Grant list on the Secrets of its storage namespace to compare with what really runs.'
    : 'If it was never installed, all its objects are created.'
  return uncheckedFinding('not-validated', message, { remedy })
}

/** Against a base that does not render, every object would only seem new. */
export function asUnknownBase(finding: Finding): Finding {
  if (finding.level !== 'errors') return finding
  const message = `The release does not render at the base, so its objects are not compared: ${finding.message}`
  return { ...finding, level: 'unchecked', code: 'base-build-failed', message, remedy: undefined }
}

export function unreadValuesFindings({ unread }: Values): Finding[] {
  return unread.map(({ where }) =>
    uncheckedFinding(
      'unknown-value',
      `The release was rendered without ${where}, which Git does not show. Objects that it shapes may differ.`,
    ),
  )
}

export function lostKeepFindings(objects: readonly ReleaseObject[]): Finding[] {
  const message =
    'It moves to crds/ or becomes a hook. That copy is written first and lacks helm.sh/resource-policy: keep, so the upgrade then deletes it.'
  const remedy = 'Keep the annotation on the new copy.'
  return objects
    .filter(({ losesKeep }) => losesKeep)
    .map(({ object }) => warning('object-moved', message, { id: idOf(refOf(object)), remedy }))
}

/** Git does not show whether a release has been upgraded since it was installed. */
export function installOnlyFindings(
  asInstall: ChartRendering | undefined,
  ...upgrades: ReleaseRevision[]
): Finding[] {
  const lasting = new Set(upgrades.flatMap(({ objects }) => objects.map(keyOfRendered)))
  const message =
    'Its chart renders it only for an install. If the release was never upgraded, this upgrade deletes it.'
  const remedy = 'Plan against the cluster to be sure.'
  return (asInstall?.objects ?? [])
    .filter(
      (each) => !each.hook && !isKeptByUpgrade(each.object) && !lasting.has(keyOfRendered(each)),
    )
    .map(({ object }) =>
      uncheckedFinding('not-validated', message, { id: idOf(refOf(object)), remedy }),
    )
}

export function newCollisions(base: Values | undefined, head: Values): Finding[] {
  return [...head.collisions]
    .filter(([key]) => !base?.collisions.has(key))
    .map(([, finding]) => finding)
}

export function steeringFindings(base: ChartRendering, head: ChartRendering): Finding[] {
  return head.steeringInputs.some((token) => !base.steeringInputs.includes(token)) ? [STEERED] : []
}

/** The lasting objects whose random values each upgrade rewrites. */
function rewrittenObjects({ release, objects }: ReleaseRevision): RenderedObject[] {
  return objects
    .filter((each) => each.rewrittenFields > 0)
    .filter((each) => isWritten(each, release, 'upgrade') && !isTransient(each))
    .filter(({ hook, object }) => !hook || !/^(Job|Pod)$/.test(object.kind))
}

/** A warning is `new` where the base rewrote fewer fields. The report folds the others together. */
export function randomValueFindings(base: ReleaseRevision, head: ReleaseRevision): Finding[] {
  const before = new Map(rewrittenObjects(base).map((each) => [keyOfRendered(each), each]))
  return rewrittenObjects(head).map((each) => {
    const id = idOf(refOf(each.object))
    if (each.rewrittenFields <= (before.get(keyOfRendered(each))?.rewrittenFields ?? 0))
      return warning('random-values', 'Every upgrade makes new random values in it.', { id })
    return warning('random-values', 'From now on, every upgrade makes new random values in it.', {
      id,
      new: true,
      remedy: 'Set them in the values, if they must stay the same.',
    })
  })
}

export function helmVersionFindings({ helm: { mismatch } }: ChartRendering): Finding[] {
  return mismatch ? [warning('helm-version', mismatch.message, { remedy: mismatch.remedy })] : []
}

export const correctsDrift = (release: KubeObject): boolean =>
  textAt(release, 'spec', 'driftDetection', 'mode') === 'enabled' &&
  at(release, 'spec', 'suspend') !== true
