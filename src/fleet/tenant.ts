import type { Query } from '../appliers/kind.ts'
import { isInFleet, isTenant } from '../roots/providers/fleet-mount.ts'
import { type Applier, lineageOf, sourceOf } from './applier.ts'
import type { SourceTools } from './workspace.ts'

/** In a tenant's plan, every source of the fleet that may stand for the checkout is looked for. */
export function tenantSourceQueries({ revisions, mappedSources }: SourceTools): Query[] {
  if (!isTenant(revisions)) return []
  const mappedKinds = [...mappedSources.keys()].map((key) =>
    key.startsWith('oci://') ? 'OCIRepository' : key.slice(0, key.indexOf('/')),
  )
  return ['GitRepository', ...mappedKinds].map((kind) => ({ kind }))
}

/** Whether an applier is the fleet's alone: neither it nor any of its owners reads the checkout. */
export function belongsToFleet(applier: Applier, { revisions }: SourceTools): boolean {
  const readsCheckout = ({ inputs }: Applier): boolean =>
    inputs.files.some(({ file }) => file.repoPath !== undefined && !isInFleet(file.repoPath))
  if (!isTenant(revisions)) return false
  const lineage = lineageOf(applier)
  // Before any download, a path can be missing only from the fleet's source or from the checkout.
  const missesPathInCheckout =
    applier.inputs.failures.some(({ code }) => code === 'path-not-found') &&
    sourceOf(applier) !== sourceOf(lineage[0] ?? applier)
  return !missesPathInCheckout && !lineage.some(readsCheckout)
}
