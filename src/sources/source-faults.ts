import { isSuspended, SOURCE_GROUP } from '../manifest/flux.ts'
import { at, mapAt, textAt } from '../manifest/json.ts'
import { groupOf, idOf, type KubeObject, refOf } from '../manifest/object.ts'
import { type Failure, failed, unknowable } from '../plan/finding.ts'

// What source-controller does with a source, as far as its manifest shows.

export interface Stall {
  /** Continues a sentence whose subject is the source. */
  reason: string
  remedy: string
}

const isOciHelmRepository = (source: KubeObject): boolean =>
  source.kind === 'HelmRepository' && textAt(source, 'spec', 'type') === 'oci'

export const isFluxSource = (object: KubeObject): boolean =>
  groupOf(object.apiVersion) === SOURCE_GROUP

/** An OCI HelmRepository is never reconciled, so `suspend` means nothing on it. */
export const isPaused = (source: KubeObject): boolean =>
  isFluxSource(source) && isSuspended(source) && !isOciHelmRepository(source)

/** Why source-controller refuses the address of a source. */
export function stallOf(source: KubeObject): Stall | undefined {
  const url = textAt(source, 'spec', 'url') ?? ''
  // parseRepository in ocirepository_controller.go
  if (source.kind === 'OCIRepository' && /^oci:\/\/[^/]+\/.*:[\w.+-]+$/.test(url))
    return {
      reason: 'has a tag or a digest inside spec.url, which source-controller refuses',
      remedy: 'Move it to spec.ref.tag or spec.ref.digest.',
    }
  if (source.kind !== 'HelmRepository') return undefined
  // reconcileSource in helmrepository_controller.go
  if (url.startsWith('oci://') && !isOciHelmRepository(source))
    return {
      reason: 'has an oci:// address without "type: oci", which source-controller refuses',
      remedy: 'Add "type: oci" to its spec.',
    }
  // buildFromHelmRepository in helmchart_controller.go
  if (/^https?:\/\//.test(url) && isOciHelmRepository(source))
    return {
      reason: 'has "type: oci" without an oci:// address, which source-controller refuses',
      remedy: 'Remove "type: oci", or use the oci:// address of the charts.',
    }
  return undefined
}

/**
 * A source with the spec that its artifact was fetched by. A suspended source keeps the artifact of
 * the base, even if the same change suspends and edits it. A new one has fetched nothing, and is
 * left with `suspend` alone.
 */
export function asLastFetched(head: KubeObject, base: KubeObject | undefined): KubeObject {
  return isPaused(head) ? { ...head, spec: { ...mapAt(base, 'spec'), suspend: true } } : head
}

/** Why whatever reads this source gets no artifact. The source has been through `asLastFetched`. */
export function whyNoArtifact(source: KubeObject): Failure | undefined {
  const name = `Its source ${idOf(refOf(source))}`
  const stall = stallOf(source)
  if (stall) return failed('source-invalid', `${name} ${stall.reason}.`, { remedy: stall.remedy })
  const hasAddress = ['url', 'endpoint', 'sourceRef'].some((field) => at(source, 'spec', field))
  if (hasAddress || !isPaused(source)) return undefined
  const message = `${name} is suspended before its first fetch, so Flux has nothing to apply yet.`
  return unknowable('source-unknown', message, { remedy: 'Remove spec.suspend from the source.' })
}
