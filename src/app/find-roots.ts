import { checkoutRoots, type FoundRoots, type RootProvider } from '../roots/providers/provider.ts'
import { pathInRepository } from './repository-path.ts'
import type { Run } from './settings.ts'

async function providerFor({ revisions, options, vault }: Run): Promise<RootProvider> {
  const { fleet, kubeconfig, context, offline } = options
  if (fleet !== undefined) {
    const { fleetRoots } = await import('../roots/providers/fleet-repository.ts')
    const trackedPath = (typed: string) => pathInRepository(typed, revisions)
    return fleetRoots({ address: fleet, offline, trackedPath })
  }
  if (options.target !== 'cluster' && kubeconfig === undefined) return checkoutRoots
  const { liveRoots } = await import('../roots/providers/live-cluster.ts')
  return liveRoots({ kubeconfig, contexts: context, vault })
}

/** Finds the clusters that apply the checkout: in a fleet, in a live cluster or in the checkout. */
export async function findRoots(run: Run): Promise<FoundRoots> {
  const provider = await providerFor(run)
  return provider({
    revisions: run.revisions,
    paths: run.options.path,
    sources: run.options.source,
  })
}
