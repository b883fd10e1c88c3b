import type { ApplierKind } from '../appliers/kind.ts'
import { KUSTOMIZATION } from '../appliers/kustomization/kind.ts'
import { NMANIFEST } from '../appliers/nmanifest/kind.ts'
import { OVERLAY } from '../appliers/overlay.ts'
import type { KubeObject } from '../manifest/object.ts'
import type { EntryPoint } from './entry-point.ts'

/** The applier that an entry point starts from. A plain directory gets an object of its name. */
export function rootApplier(
  entry: EntryPoint,
  kustomization: KubeObject | undefined,
): { kind: ApplierKind; object: KubeObject } {
  if (kustomization) return { kind: KUSTOMIZATION, object: kustomization }
  const directory = { apiVersion: '', metadata: { name: entry.path || '.' } }
  return entry.flavour === 'nmanifest'
    ? { kind: NMANIFEST, object: { ...directory, kind: 'Environment' } }
    : { kind: OVERLAY, object: { ...directory, kind: 'Overlay' } }
}
