import { HELM_RELEASE } from './helm-release/kind.ts'
import type { ApplierKind } from './kind.ts'
import { KUSTOMIZATION } from './kustomization/kind.ts'
import { RESOURCE_SET } from './resource-set/kind.ts'

/**
 * The kinds that any applier may yield. An overlay or an nmanifest environment is only ever a root.
 */
const KINDS: readonly ApplierKind[] = [KUSTOMIZATION, HELM_RELEASE, RESOURCE_SET]

/** `followed` are rendered. `skipped` are planned as plain objects, whose contents stay unknown. */
export function kindsFor(helm: boolean): {
  followed: readonly ApplierKind[]
  skipped: readonly ApplierKind[]
} {
  const skipped: readonly ApplierKind[] = helm ? [] : [HELM_RELEASE]
  return { followed: KINDS.filter((kind) => !skipped.includes(kind)), skipped }
}
