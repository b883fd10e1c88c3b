import { OPERATOR_GROUP } from '../manifest/flux.ts'
import { warning } from '../plan/finding.ts'
import type { Check } from './check.ts'

const UNINSTALLS = warning(
  'cluster-removed',
  'The operator then uninstalls Flux, with all its Kustomizations, HelmReleases and sources. The workloads stay, and nothing updates them.',
  {
    remedy:
      'To manage the instance elsewhere, first annotate it with kustomize.toolkit.fluxcd.io/prune: disabled.',
  },
)

/** A FluxInstance is deleted. Where the whole root goes, a warning has said so already. */
export const uninstalledFlux: Check = {
  run: ({ cluster }, { entries }) =>
    entries
      .filter(
        ({ action, ref }) =>
          action === 'deleted' && ref.group === OPERATOR_GROUP && ref.kind === 'FluxInstance',
      )
      .flatMap((subject) => (cluster.entries.head ? { ...UNINSTALLS, subject } : [])),
}
