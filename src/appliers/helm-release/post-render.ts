import type { Kustomize } from '../../kustomize/run.ts'
import { groupBy } from '../../lib/collections.ts'
import { ownerLabels, withCommonMetadata } from '../../manifest/flux.ts'
import { listAt, mapAt, textAt, withValue } from '../../manifest/json.ts'
import {
  idOf,
  type KubeObject,
  namespaceOf,
  refOf,
  withMetadata,
  withoutMetadata,
} from '../../manifest/object.ts'
import { Failure, failed } from '../../plan/finding.ts'
import { withPatchesRevealed } from '../../secrets/embedded.ts'
import type { Vault } from '../../secrets/vault.ts'
import { isBundledCrd } from './chart-calls.ts'
import type { SteadyObject } from './noise.ts'
import { hookOf } from './policy.ts'

/** Marks an object on its way through kustomize, which may rename and reorder it. */
const POSITION = 'flux-plan.invalid/position'

export type PostRenderStrategy = 'combined' | 'separate' | 'nohooks'

export function strategyOf(release: KubeObject, postRendersHooks: boolean): PostRenderStrategy {
  const strategy = textAt(release, 'spec', 'postRenderStrategy')
  if (strategy === 'combined' || strategy === 'separate' || strategy === 'nohooks') return strategy
  return postRendersHooks ? 'combined' : 'nohooks'
}

/**
 * helm-controller passes every render through kustomize's library, which refuses what helm itself
 * accepts.
 */
function checkRepeats(objects: SteadyObject[]): void {
  const refused = 'helm template accepts that, but helm-controller does not.'
  for (const { object, template, repeatedKey } of objects) {
    if (repeatedKey === undefined) continue
    throw failed(
      'helm-failed',
      `${template} repeats the key ${repeatedKey} in ${idOf(refOf(object))}. ${refused}`,
      {
        remedy:
          'Do not set it in the values where the chart sets it too. A post-renderer cannot remove it.',
      },
    )
  }
  const identity = ({ object }: SteadyObject): string =>
    [object.apiVersion, object.kind, namespaceOf(object) ?? 'default', object.metadata.name].join()
  for (const [one, other] of groupBy(objects, identity).values()) {
    if (!one || !other) continue
    const templates = [...new Set([one.template, other.template])].join(' and ')
    const isOneHook = Boolean(hookOf(one.object)) !== Boolean(hookOf(other.object))
    throw failed(
      'helm-failed',
      `${idOf(refOf(one.object))} is rendered twice, by ${templates}. ${refused}`,
      {
        remedy: isOneHook
          ? 'One is a hook, and from Flux 2.9 hooks are post-rendered too: set postRenderStrategy to separate, or give flux-version if the cluster runs an older Flux.'
          : 'Give one of them another name, or switch it off.',
      },
    )
  }
}

async function patched(
  objects: SteadyObject[],
  release: KubeObject,
  { kustomize, vault }: PostRenderTools,
): Promise<SteadyObject[]> {
  const renderers = listAt(release, 'spec', 'postRenderers')
  if (objects.length === 0 || renderers.length === 0) return objects
  let result = objects.map(({ object }, index) =>
    withValue(object, ['metadata', 'annotations', POSITION], `${index}`),
  )
  for (const renderer of renderers) {
    const { patches, images } = mapAt(withPatchesRevealed(renderer, vault), 'kustomize')
    result = await kustomize.transform(result, { patches, images }).catch((error: unknown) => {
      if (!(error instanceof Failure)) throw error
      throw failed('helm-failed', `A post-renderer fails: ${error.message}`, {
        remedy: error.finding.remedy,
      })
    })
  }
  return result.map((object) => ({
    template: '',
    randomFields: 0,
    ...objects[Number(textAt(object, 'metadata', 'annotations', POSITION))],
    object: withoutMetadata(object, 'annotations', POSITION),
  }))
}

export interface PostRenderTools {
  kustomize: Kustomize
  vault: Vault
}

/**
 * Applies the release's post-renderers, common metadata and origin labels (helm-controller
 * postrender/build.go).
 */
export async function postRender(
  objects: SteadyObject[],
  release: KubeObject,
  strategy: PostRenderStrategy,
  tools: PostRenderTools,
): Promise<SteadyObject[]> {
  const groupOf = ({ object, template }: SteadyObject): string => {
    if (isBundledCrd(template)) return 'untouched'
    if (!hookOf(object) || strategy === 'combined') return 'manifest'
    return strategy === 'separate' ? 'hooks' : 'untouched'
  }
  const result: SteadyObject[] = []
  for (const [name, group] of groupBy(objects, groupOf)) {
    if (name === 'untouched') {
      result.push(...group)
      continue
    }
    checkRepeats(group)
    for (const each of await patched(group, release, tools)) {
      const object = withMetadata(
        withCommonMetadata(each.object, release),
        'labels',
        ownerLabels(release),
      )
      result.push({ ...each, object })
    }
  }
  return result
}
