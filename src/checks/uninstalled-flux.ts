import { OPERATOR_GROUP } from '../manifest/flux.ts'
import { warning } from '../plan/finding.ts'
import type { Check } from './check.ts'

const UNINSTALLS = warning(
  'cluster-removed',
  'The operator then uninstalls Flux, with all its Kustomizations, HelmReleases and sources. ' +
    'The workloads stay, and nothing updates them.',
  {
    remedy:
      'To manage the instance elsewhere, first annotate it with ' +
      'kustomize.toolkit.fluxcd.io/prune: disabled.',
  },
)

/** Warns of a deleted FluxInstance, unless the whole cluster goes, which has its own warning. */
export const uninstalledFlux: Check = {
  run: ({ cluster }, { entries }) =>
    entries
      .filter(
        ({ action, ref }) =>
          action === 'deleted' && ref.group === OPERATOR_GROUP && ref.kind === 'FluxInstance',
      )
      .flatMap((subject) => (cluster.entries.head ? { ...UNINSTALLS, subject } : [])),
}
