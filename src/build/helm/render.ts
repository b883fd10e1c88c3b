import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { ownerLabels, withCommonMetadata } from '../../manifest/flux.ts'
import { at, type Json, listAt, mapAt, mapScalars, textAt, toJsonText, withValue } from '../../manifest/json.ts'
import { type ScopeTest, withDefinitions } from '../../manifest/kinds.ts'
import {
  isKubeObject,
  type KubeObject,
  keyOf,
  namespaceOf,
  refOf,
  withMetadata,
  withoutMetadata,
} from '../../manifest/object.ts'
import { tryParseYaml } from '../../manifest/yaml.ts'
import { Failure, type Finding, failed, unknowable } from '../../plan/failure.ts'
import { seal } from '../../secrets/seal.ts'
import type { Vault } from '../../secrets/vault.ts'
import { writeFiles } from '../../sources/disk.ts'
import type { FileTree } from '../../sources/tree.ts'
import { ArchiveError } from '../../tools/archive.ts'
import { inTemporaryDirectory } from '../../tools/cleanup.ts'
import { uniqueBy } from '../../tools/collections.ts'
import type { Kustomize } from '../kustomize.ts'
import { checkCount, ORIGIN } from '../objects.ts'
import { chartFiles } from './chart-files.ts'
import { type Release, releaseNamespace } from './release.ts'
import { type Capabilities, helmTemplate, type Templated, type TemplateRun } from './template.ts'
import { composeValues, type Values } from './values.ts'
import { alternative, concealDerived, GENERATED, withoutNoise } from './variation.ts'

export interface RenderedObject {
  object: KubeObject
  refusal?: Finding | undefined
  hook: string | undefined
  /** It comes from `crds/`, where the release's CRD policy decides. */
  isBundledCrd: boolean
}

export interface Rendering {
  objects: RenderedObject[]
  noiseFields: number
  findings: Finding[]
}

export interface RenderTools {
  helm: string
  kustomize: Kustomize
  vault: Vault
  capabilities: Capabilities
  isClusterScoped: ScopeTest
  /** Hooks go through the post-renderers too. */
  postRendersHooks: boolean
}

// Its offset is no whole number of hours, so even a time printed to the minute differs from UTC.
const OTHER_TIME_ZONE = 'Asia/Kathmandu'

const hookOf = (object: KubeObject): string | undefined => textAt(object, 'metadata', 'annotations', 'helm.sh/hook')
const isBundledCrd = (template: string): boolean => /^(charts\/[^/]+\/)*crds\//.test(template)

function withStandIns(values: Json, vault: Vault, other: boolean): Json {
  return mapScalars(values, (value) => {
    if (typeof value !== 'string') return value
    const type = vault.entry(value)?.type
    if (type) return type === 'boolean' || 1024 + (Number.parseInt(value.slice(2, 8), 16) % 60_000) + Number(other)
    return other ? alternative(value, vault) : value
  })
}

/** Whether a render may have failed only because it did not get the real values. */
function mayBeStandIn(message: string, { values, isIncomplete }: Values, vault: Vault): boolean {
  if (/^helm template failed: (parse error at|chart requires kubeVersion)/.test(message)) return false
  if (isIncomplete || !message.includes('schema(s)')) return isIncomplete || vault.hasTokens(values)
  const paths = [...message.matchAll(/ - (?:at '([^']*)'|(\S+)):/g)].map((match) =>
    (match[1] ?? match[2] ?? '').split(/[/.]/).filter(Boolean),
  )
  return paths.length === 0
    ? vault.hasTokens(values)
    : paths.every((path) => typeof at(values, ...path) === 'string' && vault.hasTokens(at(values, ...path)))
}

/** Without a live cluster the APIs are a guess, so a chart that insists on one is given all those that it asks about. */
async function firstRender(run: TemplateRun, chartText: string): Promise<[Templated[], TemplateRun]> {
  try {
    return [await helmTemplate(run), run]
  } catch (error) {
    const asked = [...chartText.matchAll(/APIVersions\.Has\s+"([\w./-]+)"/g)].map((match) => match[1] as string)
    if (run.capabilities.isComplete || asked.length === 0) throw error
    const generous = {
      ...run,
      capabilities: { ...run.capabilities, apiVersions: [...new Set([...run.capabilities.apiVersions, ...asked])] },
    }
    return [await helmTemplate(generous).catch(() => Promise.reject(error)), generous]
  }
}

async function renderSteady(
  run: TemplateRun,
  chartText: string,
  values: Json,
  vault: Vault,
): Promise<{ rendered: Templated[]; count: number }> {
  const [first, working] = await firstRender(run, chartText)
  if (/\{\{[^}]*\bnow\b/.test(chartText + toJsonText(values))) await sleep(1000 - (Date.now() % 1000))
  const [second, other] = await Promise.all([
    helmTemplate({ ...working, timeZone: OTHER_TIME_ZONE }),
    vault.hasTokens(values) ? helmTemplate({ ...working, values: withStandIns(values, vault, true) }) : undefined,
  ])
  const steady = withoutNoise(first, second)
  return other
    ? { ...steady, rendered: concealDerived(steady.rendered, withNoiseOf(steady.rendered, other), vault) }
    : steady
}

/** Copies the blanked fields over, so that they do not pass for fields that depend on a stand-in. */
function withNoiseOf(steady: Templated[], other: Templated[]): Templated[] {
  return other.map(({ object, template }, index) => {
    const blanked = mapScalars(object, (value, pointer) => {
      const own = at(steady[index]?.object, ...pointer)
      return typeof own === 'string' && own.includes(GENERATED) ? own : value
    })
    return { object: blanked as KubeObject, template }
  })
}

async function postRender(objects: KubeObject[], release: KubeObject, kustomize: Kustomize): Promise<KubeObject[]> {
  let result = objects
  for (const renderer of objects.length > 0 ? listAt(release, 'spec', 'postRenderers') : []) {
    const { patches, images } = mapAt(renderer, 'kustomize')
    const documents = await kustomize.transform(result, { patches, images }).catch((error: unknown) => {
      throw error instanceof Failure ? failed('helm-failed', `A post-renderer fails: ${error.message}`) : error
    })
    result = documents
      .flatMap(tryParseYaml)
      .filter(isKubeObject)
      .map((object) => withoutMetadata(object, 'annotations', ORIGIN))
  }
  return result.map((object) => withMetadata(withCommonMetadata(object, release), 'labels', ownerLabels(release)))
}

/** A checksum says nothing to a reader, and may be the hash of a Secret. */
function concealChecksums(object: KubeObject, vault: Vault): KubeObject {
  return mapScalars(object, (value, pointer) => {
    const isChecksum =
      pointer.at(-2) === 'annotations' &&
      /checksum|hash/i.test(String(pointer.at(-1))) &&
      /^[0-9a-f]{32,}$/.test(String(value))
    return isChecksum ? vault.conceal({ secret: true }, String(value)) : value
  }) as KubeObject
}

async function finish(templated: Templated[], release: KubeObject, tools: RenderTools): Promise<RenderedObject[]> {
  const all = uniqueBy(templated, ({ object }) => keyOf(refOf(object)))
  const crds = new Set(all.filter(({ template }) => isBundledCrd(template)).map(({ object }) => object))
  const strategy = textAt(release, 'spec', 'postRenderStrategy')
  const skipsHooks = strategy ? strategy === 'nohooks' : !tools.postRendersHooks
  const isLeftAlone = (object: KubeObject): boolean => crds.has(object) || (skipsHooks && hookOf(object) !== undefined)
  const objects = all.map(({ object }) => object)
  const isClusterScoped = withDefinitions(tools.isClusterScoped, objects)
  const finished = [
    ...objects.filter(isLeftAlone),
    ...(await postRender(
      objects.filter((object) => !isLeftAlone(object)),
      release,
      tools.kustomize,
    )),
  ]
  return finished.map((object) => {
    const placed = withValue(
      object,
      ['metadata', 'namespace'],
      isClusterScoped(object) ? undefined : (namespaceOf(object) ?? releaseNamespace(release)),
    )
    return {
      ...seal(concealChecksums(placed, tools.vault), tools.vault, true),
      hook: hookOf(object),
      isBundledCrd: crds.has(object),
    }
  })
}

/** What helm-controller would install, with noise blanked and secrets as tokens. Helm never sees a secret. */
export async function renderRelease(release: Release, chart: FileTree, tools: RenderTools): Promise<Rendering> {
  const { helm, vault, capabilities } = tools
  const composed = composeValues(release, vault)
  const validates = ['install', 'upgrade'].some(
    (action) => at(release.object, 'spec', action, 'disableSchemaValidation') !== true,
  )
  const files = await chartFiles(chart, validates).catch((error: unknown) => {
    throw error instanceof ArchiveError
      ? failed('helm-failed', `A subchart cannot be unpacked, because ${error.message}. Replace it.`)
      : error
  })
  const chartText = files
    .flatMap(([path, content]) => (path.includes('templates/') ? [content.toString()] : []))
    .join('\n')
  try {
    const { rendered, count } = await inTemporaryDirectory('helm', (workspace) => {
      writeFiles(join(workspace, 'chart'), files)
      const run = {
        helm,
        workspace,
        release: release.object,
        values: withStandIns(composed.values, vault, false),
        capabilities,
      }
      return renderSteady(run, chartText, composed.values, vault)
    })
    checkCount(rendered.length)
    return { objects: await finish(rendered, release.object, tools), noiseFields: count, findings: composed.findings }
  } catch (error) {
    if (!(error instanceof Failure) || !mayBeStandIn(error.message, composed, vault)) throw error
    throw unknowable(
      'unknown-value',
      `${error.message.replace(/ Mend .*$/, '')} Secret or unknown values were replaced by stand-ins, which may be the cause. Render it with the real values to be sure.`,
    )
  }
}
