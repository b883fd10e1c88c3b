import { isDefined } from '../../lib/collections.ts'
import type { Sides } from '../../lib/sides.ts'
import { isSuspended } from '../../manifest/flux.ts'
import { at, isEqual, type Json, listAt } from '../../manifest/json.ts'
import { type KubeObject, withMetadata } from '../../manifest/object.ts'
import { Failure, type Finding } from '../../plan/finding.ts'
import { failedRendering, type Rendering } from '../kind.ts'
import { labelOfChart } from './chart.ts'
import type { PreparedChart } from './chart-files.ts'
import { type Release, releaseName, releaseNamespace } from './inputs.ts'
import { installedObjects, isInStep, wasAppliedServerSide } from './installed.ts'
import { peersOf } from './peers.ts'
import type { ReleaseObject } from './policy.ts'
import {
  asUnknownBase,
  correctsDrift,
  DRIFT_CORRECTED,
  INEXACT_BASE,
  notInstalledFinding,
  randomValueFindings,
  steeringFindings,
} from './release-findings.ts'
import type { Rendering as ChartRendering } from './render.ts'
import { assumeOneAnswer, evidenceFor, undecidedFinding } from './served-apis.ts'
import {
  type Action,
  appliesServerSide,
  keyOfRendered,
  objectsAfter,
  type Revision,
  removalHooks,
  standingObjects,
} from './upgrade.ts'
import type { Values } from './values.ts'

/** A release with the chart and the values that Helm is given. */
export interface Loaded {
  release: Release
  chart: PreparedChart
  values: Values
}

export interface RenderedPair {
  loaded: Sides<Loaded | undefined>
  rendered: Sides<ChartRendering | Failure | undefined>
  isReinstalled: boolean
  /** What a live cluster was asked for. Without a record, the digest is `missing` or `forbidden`. */
  stored: { digest: string; record?: Json } | undefined
  findings: Finding[]
}

/** Other edits to a HelmRelease start no upgrade (helm-controller reconcile/state.go). */
function startsUpgrade(base: Loaded, head: Loaded): boolean {
  const inputsOf = ({ release, chart, values }: Loaded): Json => [
    chart.digest,
    values.values,
    ...['postRenderers', 'commonMetadata'].map((field) => at(release.object, 'spec', field) ?? null),
  ]
  const sourcesOf = ({ release }: Loaded): Json | undefined => at(release.object, 'spec', 'valuesFrom')
  const mayHideEdit =
    (base.values.isIncomplete || head.values.isIncomplete) && !isEqual(sourcesOf(base), sourcesOf(head))
  return mayHideEdit || !isEqual(inputsOf(base), inputsOf(head))
}

/** The base as it is installed. Its render stands for that wherever the two agree, since it can be shown in full. */
function asInstalled(
  { loaded, stored }: RenderedPair,
  base: Revision,
  head: Revision | undefined,
): { revision: Revision; findings: Finding[] } {
  if (!stored || !loaded.base) return { revision: base, findings: [] }
  const { record, digest } = stored
  if (record === undefined) return { revision: base, findings: [notInstalledFinding(digest === 'forbidden')] }
  const { release, chart, values } = loaded.base
  const { tools } = release.scope
  if (isInStep(record, labelOfChart(chart.tree), values, tools.vault)) return { revision: base, findings: [] }
  const isExact = !values.isIncomplete && !tools.vault.hasTokens(values.values) && !chart.calls.looksUp
  const objects = installedObjects(record, base, head ?? base, tools)
  return { revision: { ...base, objects }, findings: isExact || !head ? [] : [INEXACT_BASE] }
}

function actionOf({ loaded, isReinstalled }: RenderedPair, isOutOfStep: boolean): Action {
  if (isReinstalled) return 'reinstall'
  if (!loaded.base || !loaded.head) return 'install'
  return isOutOfStep || startsUpgrade(loaded.base, loaded.head) ? 'upgrade' : 'none'
}

/** Helm marks what belongs to a release's manifest. */
function withHelmMetadata({ object, hook, crdRule }: ReleaseObject, release: KubeObject): KubeObject {
  if (hook || crdRule) return object
  return withMetadata(withMetadata(object, 'labels', { 'app.kubernetes.io/managed-by': 'Helm' }), 'annotations', {
    'meta.helm.sh/release-name': releaseName(release),
    'meta.helm.sh/release-namespace': releaseNamespace(release),
  })
}

function gainedOrLost(before: readonly ReleaseObject[], after: readonly ReleaseObject[]): ReleaseObject[] {
  const [beforeKeys, afterKeys] = [new Set(before.map(keyOfRendered)), new Set(after.map(keyOfRendered))]
  return [...before, ...after].filter(
    (each) => beforeKeys.has(keyOfRendered(each)) !== afterKeys.has(keyOfRendered(each)),
  )
}

/** The two renderings whose difference is what helm-controller does to the cluster. */
export function toRenderings(
  releases: Partial<Sides<Release>>,
  pair: RenderedPair,
  key: string,
): Partial<Sides<Rendering>> {
  const { loaded, rendered, stored, isReinstalled } = pair
  const [before, after] = [rendered.base, rendered.head].map((each) => (each instanceof Failure ? undefined : each))
  const { objects, decisive } = assumeOneAnswer({ base: before, head: after })
  const inGit = releases.base && objects.base && { release: releases.base.object, objects: objects.base }
  const head = releases.head && objects.head && { release: releases.head.object, objects: objects.head }
  const installed = inGit && asInstalled(pair, inGit, head)
  const base = installed?.revision
  const standing = base ? standingObjects(base) : []
  const common = { failures: [], unread: [] }
  const result: Partial<Sides<Rendering>> = {}

  if (rendered.base instanceof Failure)
    result.base = failedRendering(`${key} base`, [asUnknownBase(rendered.base.finding)])
  if (base) {
    const peers = releases.head ? undefined : peersOf(base.release, undefined, standing)
    const onRemoval = removalHooks(base)
    result.base = {
      ...common,
      key: `${key} base`,
      objects: standing,
      findings: [],
      installation: 'base',
      onRemoval,
      peers,
      probe: probeOf(before, loaded.base),
    }
  }
  if (rendered.head instanceof Failure)
    result.head = { ...failedRendering(`${key} head`, [rendered.head.finding]), findings: pair.findings }
  if (!head || !releases.head || !after) return result

  const { settings, tools } = releases.head.scope
  const action = actionOf(pair, base !== inGit)
  const record = stored?.record
  const isServerSide = appliesServerSide(
    head.release,
    action,
    settings,
    record ? wasAppliedServerSide(record) : undefined,
  )
  const applied = objectsAfter(base, head, { action, isServerSide, vault: tools.vault })
  const startsCorrecting = base !== undefined && correctsDrift(head.release) && !correctsDrift(base.release)
  const acts = action !== 'none' && !isSuspended(head.release)
  const undecided = acts ? decisive : undefined
  const findings = [
    ...pair.findings,
    ...(acts ? (loaded.head?.values.findings ?? []) : []),
    ...(acts || isSuspended(base?.release) ? (installed?.findings ?? []) : []),
    ...(before ? steeringFindings(before, after) : []),
    ...(acts && action === 'upgrade' ? randomValueFindings(head) : []),
    ...(startsCorrecting && !isSuspended(base.release) ? [DRIFT_CORRECTED] : []),
    undecided && undecidedFinding(undecided),
  ]
  const policy = {
    dropsUnknownFields: !isServerSide,
    ...(startsCorrecting && { correctsDrift: true, ignore: driftRules(head.release) }),
  }
  result.head = {
    ...common,
    key: `${key} head`,
    objects: applied,
    findings: findings.filter(isDefined),
    installation: isReinstalled ? 'head' : 'base',
    noiseFields: action === 'none' ? 0 : after.noiseFields,
    missing: undecided && evidenceFor(undecided, releases.head),
    peers: peersOf(head.release, undecided, gainedOrLost(standing, applied)),
    sending: { policy, asSent: (each) => withHelmMetadata(each, head.release) },
    probe: probeOf(after, loaded.head),
  }
  return result
}

const probeOf = (rendering: ChartRendering | undefined, loaded: Loaded | undefined): Rendering['probe'] =>
  loaded?.values.isIncomplete ? undefined : rendering?.probe

/** The fields and objects that drift detection leaves alone, shaped like a Kustomization's `spec.ignore`. */
function driftRules(release: KubeObject): Json[] {
  const exempt = 'helm.toolkit.fluxcd.io/driftDetection=disabled'
  return [
    ...listAt(release, 'spec', 'driftDetection', 'ignore'),
    { paths: [''], target: { labelSelector: exempt } },
    { paths: [''], target: { annotationSelector: exempt } },
  ]
}
