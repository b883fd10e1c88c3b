import { textOf } from '../../files/tree.ts'
import { checkCount } from '../../kustomize/limits.ts'
import { sortBy, uniqueBy } from '../../lib/collections.ts'
import { cached, once } from '../../lib/memo.ts'
import {
  at,
  type JsonMap,
  mapScalars,
  type Scalar,
  scalarsOf,
  toJsonText,
} from '../../manifest/json.ts'
import { type ScopeTest, withDefinitions } from '../../manifest/kinds.ts'
import { isCrd, type KubeObject, keyOf, refOf } from '../../manifest/object.ts'
import type { CacheFolder } from '../../net/cache.ts'
import { asFailure, Failure, type Finding, unknowable } from '../../plan/finding.ts'
import type { HelmProgram } from '../../programs/helm.ts'
import { seal } from '../../secrets/conceal.ts'
import type { Hidden, Vault } from '../../secrets/vault.ts'
import { allowInterruption } from '../../system/interruptible.ts'
import { type Capabilities, isUndecided, servedApis, withApisOf } from './capabilities.ts'
import { isBundledCrd, isTemplate } from './chart-calls.ts'
import type { PreparedChart } from './chart-files.ts'
import { withoutChartSecrets } from './chart-secrets.ts'
import { type Renders, withoutNoise } from './noise.ts'
import { placed } from './placed.ts'
import { hookOf } from './policy.ts'
import { type PostRenderTools, postRender, strategyOf } from './post-render.ts'
import { type RenderJob, renderChart, renderOnce } from './renders.ts'
import { isIncomplete, type Values } from './values.ts'

export interface RenderedObject {
  object: KubeObject
  refusal?: Finding | undefined
  hook: string | undefined
  /** The object comes from `crds/`, where the release's CRD policy decides. */
  isBundledCrd: boolean
  /** How many fields hold a random value whose template does not look up the installed one. */
  rewrittenFields: number
  /** The release that a live cluster has installed holds exactly this object. */
  isAsInstalled?: boolean
}

export interface ChartRendering {
  objects: RenderedObject[]
  noiseFields: number
  /**
   * Hidden values that do not show in the output as they are, and so may decide what is rendered.
   */
  steeringInputs: string[]
  helm: HelmProgram
  /** Tries other values. The objects are not post-rendered or masked, and must not be shown. */
  renderWith(values: JsonMap): Promise<KubeObject[] | undefined>
  /**
   * The chart asks about APIs that nothing decides, and the opposite answer gives these objects, or
   * a failure.
   */
  undecided?: { apis: string[]; areAssumedServed: boolean; otherwise: RenderedObject[] | Failure }
}

export interface RenderTools extends PostRenderTools {
  helm: HelmProgram
  capabilities: Capabilities
  isClusterScoped: ScopeTest
  /** Hooks go through the post-renderers too, unless the release says otherwise. */
  postRendersHooks: boolean
  isUpgrade: boolean
  /** The chart is not a published one, so a Secret that is written in it may be real. */
  mayHoldSecrets: boolean
  cacheFolder: CacheFolder
}

/** A function that one major version lacks, or a chart that asks for a version of Helm. */
const DEPENDS_ON_HELM_VERSION = /function "\w+" not defined|\bhelm (version|v?[34])\b/i

const hasKeyPatterns = ({ tree }: PreparedChart): boolean =>
  [...tree.files].some(
    ([path, file]) =>
      path.endsWith('values.schema.json') && /patternProperties|propertyNames/.test(textOf(file)),
  )

/** Whether a render may have failed only because it did not get the real values. */
function mayBeStandIn(
  message: string,
  chart: PreparedChart,
  composed: Values,
  vault: Vault,
): boolean {
  const { values } = composed
  if (/^helm template failed: (parse error at|chart requires kubeVersion)/.test(message))
    return false
  if (isIncomplete(composed)) return true
  if (!message.includes('schema(s)')) return vault.hasTokens(values)
  // The schema may take the real key by a pattern.
  if (vault.entriesIn(message).some(({ isKey }) => isKey) && hasKeyPatterns(chart)) return true
  const paths = [...message.matchAll(/ - (?:at '([^']*)'|(\S+)):/g)].map((match) =>
    (match[1] ?? match[2] ?? '').split(/[/.]/).filter(Boolean),
  )
  return paths.length === 0
    ? vault.hasTokens(values)
    : paths.every(
        (path) => typeof at(values, ...path) === 'string' && vault.hasTokens(at(values, ...path)),
      )
}

/** A failure is an error only if nothing that a plan lacks may have caused it. */
function explained(
  failure: Failure,
  chart: PreparedChart,
  values: Values,
  { vault, helm }: RenderTools,
): Failure {
  const { message } = failure
  if (helm.mismatch && DEPENDS_ON_HELM_VERSION.test(message))
    return unknowable('helm-version', `${message} ${helm.mismatch.message}`, {
      remedy: helm.mismatch.remedy,
    })
  const failedTemplates = [...chart.tree.files.keys()].filter(
    (path) => isTemplate(path) && message.includes(`${path}:`),
  )
  if (failedTemplates.some((path) => chart.calls.callsLookup(path))) {
    return unknowable(
      'unsupported',
      `${message} That template reads the cluster with lookup, which a plan cannot.`,
      {
        remedy: 'Check the release by hand.',
      },
    )
  }
  if (!mayBeStandIn(message, chart, values, vault)) return failure
  const cause = 'Secret or unknown values were replaced by stand-ins, which may be the cause.'
  return unknowable('unknown-value', `${message} ${cause}`, {
    remedy: 'Render it with the real values to be sure.',
  })
}

const isDigest = (value: Scalar): boolean => /^[0-9a-f]{32}[0-9a-f]*$/.test(String(value))

/** A checksum says nothing to a reader, and may be the hash of a Secret. */
function concealChecksums(object: KubeObject, vault: Vault): KubeObject {
  if (!scalarsOf(object).some(isDigest)) return object
  return mapScalars(object, (value, pointer) => {
    const isChecksum =
      pointer.at(-2) === 'annotations' &&
      /checksum|hash/i.test(String(pointer.at(-1))) &&
      isDigest(value)
    return isChecksum ? vault.conceal({ secret: true }, String(value)) : value
  }) as KubeObject
}

async function finish(
  renders: Renders,
  release: KubeObject,
  chart: PreparedChart,
  tools: RenderTools,
): Promise<{ objects: RenderedObject[]; noiseFields: number }> {
  const { vault } = tools
  checkCount(renders.first.length)
  await allowInterruption()
  const all = await postRender(
    withoutNoise(renders, vault),
    release,
    strategyOf(release, tools.postRendersHooks),
    tools,
  )
  const isClusterScoped = withDefinitions(
    tools.isClusterScoped,
    all.map(({ object }) => object),
  )
  const objects = all.map(({ object, template, randomFields }): RenderedObject => {
    return {
      ...seal(concealChecksums(placed(object, release, isClusterScoped), vault), vault, 'anywhere'),
      hook: hookOf(object),
      isBundledCrd: isBundledCrd(template),
      rewrittenFields: randomFields > 0 && !chart.calls.readsCluster(template) ? randomFields : 0,
    }
  })
  // helm-controller ignores whatever else lies in crds/.
  const wanted = objects.filter((each) => !each.isBundledCrd || isCrd(each.object))
  // Of several of one name, the last in the release's manifest is the one that stays in the
  // cluster.
  const manifestFirst = sortBy(wanted.toReversed(), ({ hook, isBundledCrd }) =>
    hook || isBundledCrd ? '1' : '0',
  )
  const keyOfObject = ({ object }: RenderedObject): string => keyOf(refOf(object))
  return {
    objects: sortBy(uniqueBy(manifestFirst, keyOfObject), keyOfObject),
    noiseFields: all.reduce((sum, { randomFields }) => sum + randomFields, 0),
  }
}

/** Helm applies `crds/` before it asks the cluster what it serves. */
function withOwnDefinitions(
  capabilities: Capabilities,
  { definitions, calls }: PreparedChart,
): Capabilities {
  return withApisOf(capabilities, calls.asksAboutApis ? definitions.all() : [])
}

/**
 * What helm-controller would install, with tokens for what is random or secret. Helm never sees a
 * secret.
 */
export async function renderRelease(
  release: KubeObject,
  chart: PreparedChart,
  composed: Values,
  tools: RenderTools,
): Promise<ChartRendering> {
  const { helm, vault, capabilities, isUpgrade } = tools
  const apis = servedApis(withOwnDefinitions(capabilities, chart), chart.calls.askedApis())
  const job: RenderJob = {
    helm,
    chart,
    vault,
    apis,
    isUpgrade,
    release,
    cacheFolder: tools.cacheFolder,
    values: composed.values,
    targetPaths: composed.targetPaths,
    kubernetesVersion: capabilities.kubernetesVersion,
    validatesSchema:
      at(release, 'spec', isUpgrade ? 'upgrade' : 'install', 'disableSchemaValidation') !== true,
    postRendersHooks: strategyOf(release, tools.postRendersHooks) !== 'nohooks',
  }
  const {
    renders,
    otherwise,
    areAssumedServed = false,
  } = await renderChart(job).catch(async (error: unknown) => {
    if (!(error instanceof Failure)) throw error
    const quotable = tools.mayHoldSecrets ? await withoutChartSecrets(error, job) : error
    throw explained(quotable, chart, composed, tools)
  })
  const { objects, noiseFields } = await finish(renders, release, chart, tools).catch(
    (error: unknown) => {
      const isDoubtful =
        error instanceof Failure &&
        (isIncomplete(composed) || error.message.startsWith('A post-renderer'))
      throw isDoubtful ? explained(error, chart, composed, tools) : error
    },
  )
  const copied = once(() => new Set(vault.entriesIn(objects.map(({ object }) => object))))
  const steeringInputs = vault
    .tokensIn(composed.values)
    .filter((token) => !vault.entry(token)?.isKey && !copied().has(vault.entry(token) as Hidden))
  const probed = new Map<string, Promise<KubeObject[] | undefined>>()
  const renderWith = (values: JsonMap) =>
    cached(probed, toJsonText(values), () => renderOnce({ ...job, values }))
  const rendering = { objects, noiseFields, steeringInputs, helm, renderWith }
  if (!otherwise) return rendering
  const other =
    otherwise instanceof Failure
      ? otherwise
      : await finish(otherwise, release, chart, tools).then((result) => result.objects, asFailure)
  const undecidedApis = chart.calls.askedApis().filter((api) => isUndecided(api, apis))
  return { ...rendering, undecided: { apis: undecidedApis, areAssumedServed, otherwise: other } }
}
