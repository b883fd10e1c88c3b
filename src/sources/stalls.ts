import { textAt } from '../manifest/json.ts'
import { idOf, type KubeObject, refOf } from '../manifest/object.ts'
import { failed } from '../plan/finding.ts'

export interface Stall {
  /** Continues a sentence whose subject is the source. */
  reason: string
  remedy: string
}

const isOciHelmRepository = (source: KubeObject): boolean =>
  source.kind === 'HelmRepository' && textAt(source, 'spec', 'type') === 'oci'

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

/** Whatever reads a stalled source gets no new artifact. */
export function checkNotStalled(source: KubeObject): void {
  const stall = stallOf(source)
  if (!stall) return
  const message = `Its source ${idOf(refOf(source))} ${stall.reason}.`
  throw failed('source-invalid', message, { remedy: stall.remedy })
}
