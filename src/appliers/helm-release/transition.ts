import { bothSides, type Sides } from '../../lib/sides.ts'
import { isSuspended } from '../../manifest/flux.ts'
import { at, isEqual, type Json, listAt, textAt } from '../../manifest/json.ts'
import { Failure, type Finding } from '../../plan/finding.ts'
import { concealEmbedded } from '../../secrets/embedded.ts'
import { failedRendering, type Rendering } from '../kind.ts'
import { identityOfChart, labelOfChart, withChartDefaults } from './chart.ts'
import type { PreparedChart } from './chart-files.ts'
import { placeOfRelease, type Release } from './inputs.ts'
import { hasChart, hasValues, installedManifest, wasAppliedServerSide } from './installed.ts'
import { peersOf } from './peers.ts'
import type { ReleaseObject } from './policy.ts'
import {
  asUnknownBase,
  correctsDrift,
  DRIFT_CORRECTED,
  helmVersionFindings,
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
  keepsMethod,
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
  /**
   * What a live cluster was asked for. Without a record, the digest is `missing` or `forbidden`.
   */
  stored: { digest: string; record?: Json } | undefined
  findings: Finding[]
}

export const usable = <T>(each: T | Failure | undefined): T | undefined =>
  each instanceof Failure ? undefined : each

/**
 * What decides the version that helm-controller sees. A HelmChart with `valuesFiles` adds its
 * generation to that.
 */
function versionOf({ release: { chart: origin, scope }, chart }: LoadedRelease): Json {
  const template = 'template' in origin ? origin.template : null
  const followsContent =
    textAt(template, 'reconcileStrategy') === 'Content' && scope.settings.helm.tracksDigest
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
  /** The release is upgraded even if the head equals the base. */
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
  /** The base as Git has it. */
  inGit: ReleaseRevision | undefined
  installed: Installed | undefined
  head: ReleaseRevision
  action: ReleaseAction
}

const startsCorrecting = ({ installed, head }: Transition): boolean =>
  installed !== undefined &&
  correctsDrift(head.release) &&
  !correctsDrift(installed.revision.release)

/** What there is to say of a release that Flux installs or upgrades. */
function findingsOfAction({ pair, inGit, installed, head, action }: Transition): Finding[] {
  const base = installed?.revision
  const resetsValues =
    base && !pair.stored?.record && preservesValues(base.release) && !preservesValues(head.release)
  return [
    ...(pair.loaded.head ? unreadValuesFindings(pair.loaded.head.values) : []),
    ...(action === 'upgrade' && resetsValues ? [VALUES_RESET] : []),
    ...(action === 'upgrade' && base ? installOnlyFindings(pair.baseAsInstall, base, head) : []),
    ...(action === 'upgrade' && inGit ? randomValueFindings(inGit, head) : []),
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

/** What a rendering tells of the chart and the values, whether or not the chart renders. */
function chartFactsOf(loaded: LoadedRelease | undefined): Pick<Rendering, 'chart' | 'values'> {
  if (!loaded) return {}
  const { release, chart, values } = loaded
  return {
    chart: identityOfChart(chart.tree),
    values: () =>
      concealEmbedded(withChartDefaults(values.values, chart.tree), release.scope.tools.vault),
  }
}

/** The parts of a rendering that depend on what helm-controller does. */
type ActedRendering = Omit<Rendering, 'key' | 'failures' | 'unread'>

/** What the base has in the cluster while no action follows: the head is removed, or fails. */
function standingRendering(base: ReleaseRevision, isRemoved: boolean): ActedRendering {
  const objects = standingObjects(base)
  return {
    objects,
    findings: [],
    onRemoval: removalHooks(base),
    needs: isRemoved ? peersOf(base.release, undefined, objects) : undefined,
  }
}

/** The head after the action, and the objects of the base that the action starts from. */
function actedRendering(
  transition: Transition,
  release: Release,
  { before, after }: { before: ChartRendering | undefined; after: ChartRendering },
  decisiveApis: string[] | undefined,
): { baseObjects: ReleaseObject[]; head: ActedRendering } {
  const { pair, installed, head, action } = transition
  const { settings, tools } = release.scope
  const base = installed?.revision
  const record = pair.stored?.record
  const installedServerSide = record ? wasAppliedServerSide(record) : undefined
  const isServerSide = appliesServerSide(head.release, action, settings, installedServerSide)
  const wasServerSide =
    installedServerSide ?? (!base || appliesServerSide(base.release, 'upgrade', settings))
  const isLive = record !== undefined
  const effect = effectOf(base, head, { action, isServerSide, isLive, vault: tools.vault })
  const acts = action !== 'none' && !isSuspended(head.release)
  const undecided = acts ? decisiveApis : undefined
  const findings = [
    ...findingsOf(transition, acts),
    ...(acts ? [...lostKeepFindings(effect.before), ...helmVersionFindings(after)] : []),
    ...(before ? steeringFindings(before, after) : []),
    ...(undecided ? [undecidedFinding(undecided)] : []),
  ]
  return {
    baseObjects: effect.before,
    head: {
      objects: effect.after,
      findings,
      noiseFields: action === 'none' ? 0 : after.noiseFields,
      missing: undecided && evidenceFor(undecided, release),
      needs: peersOf(head.release, undecided, gainedOrLost(effect.before, effect.after)),
      sending: sendingOf(head.release, {
        isServerSide,
        wasServerSide,
        isMethodAssumed: action === 'upgrade' && !isLive && keepsMethod(head.release),
        startsCorrecting: startsCorrecting(transition),
        overriddenManagers: settings.helm.overriddenManagers,
      }),
    },
  }
}

/** The renderings of the revisions whose chart renders. */
function actedRenderings(
  releases: Partial<Sides<Release>>,
  pair: RenderedPair,
): Partial<Sides<ActedRendering>> {
  const { base: before, head: after } = bothSides((side) => usable(pair.rendered[side]))
  const { objects, decisive } = assumeOneAnswer({ base: before, head: after })
  const { base: inGit, head } = bothSides(
    (side) =>
      releases[side] && objects[side] && { release: releases[side].object, objects: objects[side] },
  )
  const installed = inGit && asInstalled(pair, inGit, head)
  const base = installed && standingRendering(installed.revision, !releases.head)
  if (!head || !releases.head || !after) return { base }
  const action = actionOf(pair, installed?.isBehind ?? false)
  const transition = { pair, inGit, installed, head, action }
  const acted = actedRendering(transition, releases.head, { before, after }, decisive)
  return { base: base && { ...base, objects: acted.baseObjects }, head: acted.head }
}

/** The two renderings whose difference is what helm-controller does to the cluster. */
export function toRenderings(
  releases: Partial<Sides<Release>>,
  pair: RenderedPair,
  key: string,
): Partial<Sides<Rendering>> {
  const acted = actedRenderings(releases, pair)
  const place = bothSides((side) => releases[side] && placeOfRelease(releases[side].object))
  const installation = {
    base: place.base,
    head: pair.isReinstalled ? `${place.head} anew` : (place.base ?? place.head),
  }
  return bothSides((side): Rendering | undefined => {
    const common = { ...chartFactsOf(pair.loaded[side]), installation: installation[side] }
    const rendered = pair.rendered[side]
    if (!(rendered instanceof Failure))
      return (
        acted[side] && {
          ...common,
          ...acted[side],
          key: `${key} ${side}`,
          failures: [],
          unread: [],
        }
      )
    const failure = side === 'base' ? asUnknownBase(rendered.finding) : rendered.finding
    const findings = side === 'head' ? pair.findings : []
    return { ...common, ...failedRendering(`${key} ${side}`, [failure]), findings }
  })
}
