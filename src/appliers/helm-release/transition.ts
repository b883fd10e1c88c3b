import { bothSides, type Sides } from '../../lib/sides.ts'
import { isSuspended } from '../../manifest/flux.ts'
import { at, isEqual, type Json, listAt, textAt } from '../../manifest/json.ts'
import { Failure, type Finding } from '../../plan/finding.ts'
import { failedRendering, type Rendering } from '../kind.ts'
import { labelOfChart } from './chart.ts'
import type { PreparedChart } from './chart-files.ts'
import { placeOfRelease, type Release } from './inputs.ts'
import { hasChart, hasValues, installedManifest, wasAppliedServerSide } from './installed.ts'
import { peersOf } from './peers.ts'
import type { ReleaseObject } from './policy.ts'
import {
  asUnknownBase,
  correctsDrift,
  DRIFT_CORRECTED,
  INEXACT_BASE,
  installOnlyFindings,
  lostKeepFindings,
  newCollisions,
  notInstalledFinding,
  randomValueFindings,
  SAME_CHART_VERSION,
  steeringFindings,
  unreadValuesFindings,
  VALUES_RESET,
} from './release-findings.ts'
import type { ChartRendering } from './render.ts'
import { sendingOf } from './sending.ts'
import { assumeOneAnswer, evidenceFor, undecidedFinding } from './served-apis.ts'
import {
  appliesServerSide,
  effectOf,
  keyOfRendered,
  type ReleaseAction,
  type ReleaseRevision,
  removalHooks,
  standingObjects,
} from './upgrade.ts'
import { isIncomplete, preservesValues, type Values } from './values.ts'

/** A release with the chart and the values that Helm is given. */
export interface LoadedRelease {
  release: Release
  chart: PreparedChart
  values: Values
}

export interface RenderedPair {
  loaded: Sides<LoadedRelease | undefined>
  rendered: Sides<ChartRendering | Failure | undefined>
  /** Where it may differ from the base's render, which is that of an upgrade. */
  baseAsInstall: ChartRendering | undefined
  isReinstalled: boolean
  /** What a live cluster was asked for. Without a record, the digest is `missing` or `forbidden`. */
  stored: { digest: string; record?: Json } | undefined
  findings: Finding[]
}

/** What decides the version that helm-controller sees. A HelmChart with `valuesFiles` adds its generation to that. */
function versionOf({ release: { chart: origin }, chart }: LoadedRelease): Json {
  const template = 'template' in origin ? origin.template : null
  const followsContent = textAt(template, 'reconcileStrategy') === 'Content'
  return [
    labelOfChart(chart.tree),
    listAt(template, 'valuesFiles').length > 0 && template,
    followsContent && chart.digest,
  ]
}

/** Other edits to a HelmRelease start no upgrade (helm-controller reconcile/state.go). */
function startsUpgrade(base: LoadedRelease, head: LoadedRelease): boolean {
  const inputsOf = (loaded: LoadedRelease): Json => [
    versionOf(loaded),
    loaded.values.values,
    loaded.values.unread.map(({ where, token }) => [where, token ?? null]),
    ...['postRenderers', 'commonMetadata'].map(
      (field) => at(loaded.release.object, 'spec', field) ?? null,
    ),
  ]
  return !isEqual(inputsOf(base), inputsOf(head))
}

interface Installed {
  revision: ReleaseRevision
  /** It is upgraded even if the head equals the base. */
  isBehind: boolean
  findings: Finding[]
}

/** The base as it is installed, as far as a live cluster tells. */
function asInstalled(
  { loaded, stored }: RenderedPair,
  base: ReleaseRevision,
  head: ReleaseRevision | undefined,
): Installed {
  if (!stored || !loaded.base) return { revision: base, isBehind: false, findings: [] }
  const { record, digest } = stored
  if (record === undefined)
    return {
      revision: base,
      isBehind: false,
      findings: [notInstalledFinding(digest === 'forbidden')],
    }
  const { release, chart, values } = loaded.base
  const { tools } = release.scope
  const { objects, rendered, differs } = installedManifest(record, base, head ?? base, tools)
  // Values that earlier revisions left behind stay, and no render from Git has them.
  const keepsOldValues =
    head !== undefined &&
    preservesValues(head.release) &&
    !hasValues(record, values.values, tools.vault, {})
  const moreKeys = isIncomplete(values) || keepsOldValues
  const isInStep =
    hasChart(record, labelOfChart(chart.tree)) &&
    hasValues(record, values.values, tools.vault, { moreKeys })
  const isExact = !moreKeys && !tools.vault.hasTokens(values.values) && !chart.calls.looksUp
  if (isInStep && !isExact)
    return { revision: { ...base, objects: rendered }, isBehind: false, findings: [] }
  return {
    revision: { ...base, objects },
    isBehind: !isInStep || (differs && isSuspended(base.release)),
    findings: isExact || !head ? [] : [INEXACT_BASE],
  }
}

function actionOf({ loaded, isReinstalled }: RenderedPair, isBehind: boolean): ReleaseAction {
  if (isReinstalled) return 'reinstall'
  if (!loaded.base || !loaded.head) return 'install'
  return isBehind || startsUpgrade(loaded.base, loaded.head) ? 'upgrade' : 'none'
}

function gainedOrLost(
  before: readonly ReleaseObject[],
  after: readonly ReleaseObject[],
): ReleaseObject[] {
  const [beforeKeys, afterKeys] = [
    new Set(before.map(keyOfRendered)),
    new Set(after.map(keyOfRendered)),
  ]
  return [...before, ...after].filter(
    (each) => beforeKeys.has(keyOfRendered(each)) !== afterKeys.has(keyOfRendered(each)),
  )
}

interface Transition {
  pair: RenderedPair
  installed: Installed | undefined
  head: ReleaseRevision
  action: ReleaseAction
}

const startsCorrecting = ({ installed, head }: Transition): boolean =>
  installed !== undefined &&
  correctsDrift(head.release) &&
  !correctsDrift(installed.revision.release)

/** What there is to say of a release that Flux installs or upgrades. */
function findingsOfAction({ pair, installed, head, action }: Transition): Finding[] {
  const base = installed?.revision
  const resetsValues =
    base && !pair.stored?.record && preservesValues(base.release) && !preservesValues(head.release)
  return [
    ...(pair.loaded.head ? unreadValuesFindings(pair.loaded.head.values) : []),
    ...(action === 'upgrade' && resetsValues ? [VALUES_RESET] : []),
    ...(action === 'upgrade' && base ? installOnlyFindings(pair.baseAsInstall, base, head) : []),
    ...(action === 'upgrade' ? randomValueFindings(head) : []),
  ]
}

function findingsOf(transition: Transition, acts: boolean): Finding[] {
  const { pair, installed, action } = transition
  const { base, head } = pair.loaded
  const wasSuspended = isSuspended(installed?.revision.release)
  const keepsOldChart = action === 'none' && base?.chart.digest !== head?.chart.digest
  return [
    ...pair.findings,
    ...(keepsOldChart ? [SAME_CHART_VERSION] : []),
    ...(head ? newCollisions(base?.values, head.values) : []),
    ...(acts || wasSuspended ? (installed?.findings ?? []) : []),
    ...(acts ? findingsOfAction(transition) : []),
    ...(startsCorrecting(transition) && !wasSuspended ? [DRIFT_CORRECTED] : []),
  ]
}

/** The two renderings whose difference is what helm-controller does to the cluster. */
export function toRenderings(
  releases: Partial<Sides<Release>>,
  pair: RenderedPair,
  key: string,
): Partial<Sides<Rendering>> {
  const { loaded, rendered, stored, isReinstalled } = pair
  const [before, after] = [rendered.base, rendered.head].map((each) =>
    each instanceof Failure ? undefined : each,
  )
  const { objects, decisive } = assumeOneAnswer({ base: before, head: after })
  const inGit = releases.base &&
    objects.base && { release: releases.base.object, objects: objects.base }
  const head = releases.head &&
    objects.head && { release: releases.head.object, objects: objects.head }
  const installed = inGit && asInstalled(pair, inGit, head)
  const base = installed?.revision
  const standing = base ? standingObjects(base) : []
  const common = { failures: [], unread: [] }
  const place = bothSides((side) => releases[side] && placeOfRelease(releases[side].object))
  const installation = isReinstalled ? `${place.head} anew` : (place.base ?? place.head)
  const result: Partial<Sides<Rendering>> = {}

  if (rendered.base instanceof Failure)
    result.base = {
      ...failedRendering(`${key} base`, [asUnknownBase(rendered.base.finding)]),
      installation: place.base,
    }
  if (base) {
    result.base = {
      ...common,
      key: `${key} base`,
      objects: standing,
      findings: [],
      installation: place.base,
      onRemoval: removalHooks(base),
      needs: releases.head ? undefined : peersOf(base.release, undefined, standing),
      probe: probeOf(before, loaded.base),
    }
  }
  if (rendered.head instanceof Failure)
    result.head = {
      ...failedRendering(`${key} head`, [rendered.head.finding]),
      findings: pair.findings,
      installation,
    }
  if (!head || !releases.head || !after) return result

  const { settings, tools } = releases.head.scope
  const action = actionOf(pair, installed?.isBehind ?? false)
  const transition = { pair, installed, head, action }
  const record = stored?.record
  const isServerSide = appliesServerSide(
    head.release,
    action,
    settings,
    record ? wasAppliedServerSide(record) : undefined,
  )
  const effect = effectOf(base, head, {
    action,
    isServerSide,
    isLive: record !== undefined,
    vault: tools.vault,
  })
  if (base && result.base) result.base = { ...result.base, objects: effect.before }
  const acts = action !== 'none' && !isSuspended(head.release)
  const undecided = acts ? decisive : undefined
  const wasServerSide = record
    ? wasAppliedServerSide(record)
    : !base || appliesServerSide(base.release, 'upgrade', settings)
  result.head = {
    ...common,
    key: `${key} head`,
    objects: effect.after,
    findings: [
      ...findingsOf(transition, acts),
      ...(acts ? lostKeepFindings(effect.before) : []),
      ...(before ? steeringFindings(before, after) : []),
      ...(undecided ? [undecidedFinding(undecided)] : []),
    ],
    installation,
    noiseFields: action === 'none' ? 0 : after.noiseFields,
    missing: undecided && evidenceFor(undecided, releases.head),
    needs: peersOf(head.release, undecided, gainedOrLost(effect.before, effect.after)),
    sending: sendingOf(head.release, {
      isServerSide,
      wasServerSide,
      startsCorrecting: startsCorrecting(transition),
    }),
    probe: probeOf(after, loaded.head),
  }
  return result
}

const probeOf = (
  rendering: ChartRendering | undefined,
  loaded: LoadedRelease | undefined,
): Rendering['probe'] => (loaded && isIncomplete(loaded.values) ? undefined : rendering?.probe)
