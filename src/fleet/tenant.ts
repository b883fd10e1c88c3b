import type { Query } from '../appliers/kind.ts'
import { isInFleet, isTenant } from '../roots/providers/fleet-mount.ts'
import { type Applier, lineageOf } from './applier.ts'
import type { Workspace } from './workspace.ts'

/** In a tenant's plan, every source of the fleet that may stand for the checkout is looked for. */
export function tenantSourceQueries({ revisions, mappedSources }: Workspace): Query[] {
  if (!isTenant(revisions)) return []
  const mappedKinds = [...mappedSources.keys()].map((key) =>
    key.startsWith('oci://') ? 'OCIRepository' : key.slice(0, key.indexOf('/')),
  )
  return ['GitRepository', ...mappedKinds].map((kind) => ({ kind }))
}

/** Whether an applier is the fleet's alone: neither it nor any of its owners reads the checkout. */
export function belongsToFleet(applier: Applier, { revisions }: Workspace): boolean {
  const readsCheckout = ({ inputs }: Applier): boolean =>
    inputs.files.some(({ file }) => file.repoPath !== undefined && !isInFleet(file.repoPath))
  return isTenant(revisions) && !lineageOf(applier).some(readsCheckout)
}
