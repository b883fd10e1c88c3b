import { withSourceLine } from '../accounts/unread-sources.ts'
import {
  type Applier,
  type ApplierPair,
  failuresOf,
  hasFailed,
  latestOf,
  whereIs,
} from '../fleet/applier.ts'
import type { ClusterState } from '../fleet/state.ts'
import type { Reference } from '../manifest/flux.ts'
import { idOf } from '../manifest/object.ts'
import { asExistingFault, type Finding, uncheckedFinding } from '../plan/finding.ts'
import { lineOfValue } from './value-line.ts'

function placed(finding: Finding, applier: Applier, hint?: string): Finding {
  const { source, ...place } = whereIs(
    applier,
    hint ?? (finding.code === 'path-not-found' ? 'path:' : undefined),
  )
  // A line inside a chart is of no use to the author of a release.
  const isOwnLine = applier.kind.placeField !== 'release' && finding.source
  return { ...place, ...finding, source: isOwnLine ? finding.source : source }
}

function placedFailures(applier: Applier | undefined): Finding[] {
  return applier ? failuresOf(applier).map((finding) => placed(finding, applier)) : []
}

function ofOrphan(finding: Finding): Finding {
  const message = `Git no longer declares it, but it is not pruned and will fail: ${finding.message}`
  return finding.level === 'errors' ? { ...finding, level: 'warnings', message } : finding
}

/** A failure that only the base has. Its remedy is dropped, since the change already fixes it. */
function ofBase(finding: Finding): Finding {
  if (finding.level !== 'errors') return finding
  return {
    ...finding,
    level: 'warnings',
    code: 'base-build-failed',
    remedy: undefined,
    message: `The base revision does not build, so what this change deletes or alters here is not known: ${finding.message}`,
    source: finding.source && { ...finding.source, side: 'base' },
  }
}

/**
 * Whether an applier of the same cluster needs a source of variables at the base, and so has it.
 */
function isNeededAtBase(source: Reference, { home }: Applier, state: ClusterState): boolean {
  return [...state.appliers.values()].some(
    ({ base }) =>
      base?.home === home &&
      base?.inputs.variables?.sources.some((each) => !each.optional && idOf(each) === idOf(source)),
  )
}

function newUnknownSources({ base, head }: ApplierPair, state: ClusterState): Finding[] {
  if (!head) return []
  const known = new Set(base?.inputs.variables?.unknownSources.map(idOf))
  const added = (head.inputs.variables?.unknownSources ?? []).filter(
    (source) => !known.has(idOf(source)) && !isNeededAtBase(source, head, state),
  )
  return added.map((reference) => {
    const message = `substituteFrom names ${idOf(reference)}, which no Kustomization builds.`
    const finding = uncheckedFinding('unknown-value', message, {
      remedy: 'Make sure that it exists in the cluster.',
    })
    return placed(finding, head, reference.name)
  })
}

/** A finding about one field of the applier's spec stands at that field's line. */
function placedAtField(finding: Finding, applier: Applier, state: ClusterState): Finding {
  const { changedPaths } = state.workspace.revisions
  const line = finding.keys && lineOfValue(applier, finding.keys, changedPaths)
  return { ...placed(finding, applier), ...(line && { source: line }) }
}

function ofAffected(pair: ApplierPair, state: ClusterState): Finding[] {
  const { base, head } = pair
  const atHead = placedFailures(head).map((finding) =>
    head?.isOrphaned ? ofOrphan(finding) : finding,
  )
  const leftOut = [base, head].flatMap((applier) =>
    applier?.result && !hasFailed(applier)
      ? applier.result.unread.map((finding) => placed(finding, applier))
      : [],
  )
  return [
    ...(atHead.length > 0 ? atHead : placedFailures(base).map(ofBase)),
    ...leftOut,
    ...(head?.result?.findings.map((finding) => placedAtField(finding, head, state)) ?? []),
    ...newUnknownSources(pair, state),
  ]
}

/** What fails or is unknown in the renderings. A fault outside the change is only a warning. */
export function buildFailures(state: ClusterState): Finding[] {
  return [...state.appliers.values()].flatMap((pair) => {
    if (pair.reasons.length > 0)
      return ofAffected(pair, state).map((finding) =>
        withSourceLine(finding, latestOf(pair), state),
      )
    const errors = placedFailures(pair.head).filter(({ level }) => level === 'errors')
    // An unaffected release is rendered only to see what it holds, so its faults are not reported.
    return pair.head?.outlook.cost === 'local' ? errors.map(asExistingFault) : []
  })
}
