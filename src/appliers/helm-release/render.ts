import { join } from 'node:path'
import { writeFiles } from '../../files/disk.ts'
import type { FileTree } from '../../files/tree.ts'
import { checkCount } from '../../kustomize/limits.ts'
import type { Kustomize } from '../../kustomize/run.ts'
import { sortBy, uniqueBy } from '../../lib/collections.ts'
import { ownerLabels, withCommonMetadata } from '../../manifest/flux.ts'
import { at, listAt, mapAt, mapScalars, mapText, textAt, withValue } from '../../manifest/json.ts'
import { type ScopeTest, withDefinitions } from '../../manifest/kinds.ts'
import { type KubeObject, keyOf, namespaceOf, refOf, withMetadata } from '../../manifest/object.ts'
import { ArchiveError } from '../../net/archive.ts'
import { Failure, type Finding, failed, unknowable } from '../../plan/finding.ts'
import { seal } from '../../secrets/conceal.ts'
import { withPatchesRevealed } from '../../secrets/embedded.ts'
import type { Hidden, Vault } from '../../secrets/vault.ts'
import { inBuildDirectory } from '../../system/temp-dirs.ts'
import { chartFiles } from './chart-files.ts'
import { type Release, releaseNamespace } from './inputs.ts'
import { generatedToken } from './noise.ts'
import { renderSteady, withStandIns } from './steady-render.ts'
import { type Capabilities, GENERATED, type Templated } from './template.ts'
import { composeValues, type Values } from './values.ts'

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
  /** Hidden values that do not show in the output as they are, and so may decide what is rendered. */
  steeringInputs: string[]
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
  isUpgrade: boolean
}

const hookOf = (object: KubeObject): string | undefined => textAt(object, 'metadata', 'annotations', 'helm.sh/hook')
const isBundledCrd = (template: string): boolean => /^(charts\/[^/]+\/)*crds\//.test(template)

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

async function postRender(
  objects: KubeObject[],
  release: KubeObject,
  { kustomize, vault }: RenderTools,
): Promise<KubeObject[]> {
  let result = objects
  for (const renderer of objects.length > 0 ? listAt(release, 'spec', 'postRenderers') : []) {
    const { patches, images } = mapAt(withPatchesRevealed(renderer, vault), 'kustomize')
    result = await kustomize.transform(result, { patches, images }).catch((error: unknown) => {
      throw error instanceof Failure ? failed('helm-failed', `A post-renderer fails: ${error.message}`) : error
    })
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
  // Of a hook and an ordinary object of one name, the ordinary one stays in the cluster.
  const hooksLast = sortBy(templated.toReversed(), ({ object }) => (hookOf(object) ? '1' : '0'))
  const all = uniqueBy(hooksLast, ({ object }) => keyOf(refOf(object)))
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
      tools,
    )),
  ]
  return finished.map((object) => {
    const placed = withValue(
      object,
      ['metadata', 'namespace'],
      isClusterScoped(object) ? undefined : (namespaceOf(object) ?? releaseNamespace(release)),
    )
    // As a token it is valid in any field, should a server be asked about the object.
    const withToken = mapText(placed, (text) => text.replaceAll(GENERATED, () => generatedToken(tools.vault)))
    return {
      ...seal(concealChecksums(withToken, tools.vault), tools.vault, 'anywhere'),
      hook: hookOf(object),
      isBundledCrd: crds.has(object),
    }
  })
}

/** What helm-controller would install, with noise blanked and secrets as tokens. Helm never sees a secret. */
export async function renderRelease(release: Release, chart: FileTree, tools: RenderTools): Promise<Rendering> {
  const { helm, vault, capabilities, isUpgrade } = tools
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
    const { rendered, count } = await inBuildDirectory((workspace) => {
      writeFiles(join(workspace, 'chart'), files)
      const run = {
        helm,
        workspace,
        release: release.object,
        values: withStandIns(composed.values, vault, false),
        capabilities,
        isUpgrade,
      }
      return renderSteady(run, chartText, composed.values, vault)
    })
    checkCount(rendered.length)
    const objects = await finish(rendered, release.object, tools)
    const copied = new Set(vault.entriesIn(objects.map(({ object }) => object)))
    const steeringInputs = vault.tokensIn(composed.values).filter((token) => !copied.has(vault.entry(token) as Hidden))
    return { objects, noiseFields: count, steeringInputs, findings: composed.findings }
  } catch (error) {
    if (!(error instanceof Failure)) throw error
    if (
      files.some(
        ([path, content]) => error.message.includes(`${path}:`) && /\{\{[^}]*\blookup\s/.test(content.toString()),
      )
    ) {
      throw unknowable(
        'unsupported',
        `${error.message.replace(/ Mend .*$/, '')} That template reads the cluster with lookup, which a plan cannot. Check the release by hand.`,
      )
    }
    if (!mayBeStandIn(error.message, composed, vault)) throw error
    throw unknowable(
      'unknown-value',
      `${error.message.replace(/ Mend .*$/, '')} Secret or unknown values were replaced by stand-ins, which may be the cause. Render it with the real values to be sure.`,
    )
  }
}
