import type { Revisions } from '../git/revisions.ts'
import { featuresOf } from '../kustomize/controller-settings.ts'
import { errorFinding, type Finding, warning } from '../plan/finding.ts'
import type { Cluster } from '../roots/clusters.ts'

// go-git refuses these as any part of a path, on every system.
const RESERVED_BY_WINDOWS = /(^|\/)(con|prn|aux|nul|com[1-9]|lpt[1-9]|conin\$|conout\$)([ .:/]|$)/i

/**
 * The finding for a new file that source-controller cannot check out. Such a file fails the whole
 * GitRepository, whether or not a build reads the file.
 */
export function reservedNameFinding(
  cluster: Cluster,
  revisions: Revisions,
  fluxVersion: string | undefined,
): Finding | undefined {
  const { trees, changedPaths } = revisions
  const file = changedPaths.find(
    (path) => RESERVED_BY_WINDOWS.test(path) && !trees.base.files.has(path),
  )
  const entry = cluster.entries.head
  if (
    !file ||
    entry?.flavour !== 'flux' ||
    (entry.source?.kind ?? 'GitRepository') !== 'GitRepository'
  )
    return undefined
  // A repository that already holds such a name runs a Flux that accepts these names.
  if ([...trees.base.files.keys()].some((path) => RESERVED_BY_WINDOWS.test(path))) return undefined
  const details = { cluster: cluster.path, source: { file }, remedy: 'Rename the file.' }
  const cause = `${file} has a name that Windows reserves`
  if (featuresOf(fluxVersion ?? entry.installation?.().version).hasFlux29Fields)
    return errorFinding(
      'source-invalid',
      `${cause}, so Flux fails to check the commit out and applies none of it.`,
      details,
    )
  return warning(
    'source-invalid',
    `${cause}. Flux 2.9 fails to check such a commit out, and older ones may.`,
    details,
  )
}
