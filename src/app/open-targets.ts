import { versionOnPath } from '../cluster/sandbox.ts'
import { DefinitionCatalog } from '../definitions/catalog.ts'
import type { Cluster } from '../roots/clusters.ts'
import type { Network } from '../sources/remote/network.ts'
import { GIT_TARGET, GIT_TARGETS } from '../targets/git.ts'
import type { Targets } from '../targets/target.ts'
import { Validator } from '../validate/validator.ts'
import { pathInRepository } from './repository-path.ts'
import type { Run } from './settings.ts'

export async function openTargets({ options, vault }: Run, clusters: Cluster[]): Promise<Targets> {
  const { target: name, kubeconfig, context: contexts } = options
  if (name === 'git') return GIT_TARGETS
  if (name === 'cluster') {
    const { LiveTargets } = await import('../targets/live/contexts.ts')
    return new LiveTargets({ kubeconfig, contexts, clusters, vault })
  }
  // The validator supplies the verdicts of a throwaway target. Its deletions follow from Git.
  const server = async () => ({
    kubernetesVersion:
      options['kubernetes-version'] ?? (name === 'sandbox' ? await versionOnPath() : undefined),
  })
  return {
    ...GIT_TARGETS,
    facts: () => ({ server }),
    open: async () => ({ target: { ...GIT_TARGET, name }, findings: [] }),
  }
}

/** Undefined if nothing is to be validated. */
export async function openValidator(
  { options, revisions, vault }: Run,
  network: Network,
): Promise<Validator | undefined> {
  const { target, validate, offline } = options
  const isTarget = target === 'sandbox' || target === 'kind'
  if (!isTarget && validate === 'off') return undefined
  const catalog = new DefinitionCatalog(options, {
    network,
    head: revisions.trees.head,
    pathInRepository: (location) => pathInRepository(location, revisions),
  })
  // A wrong path in --crds ends the run, even if this change needs no definition.
  if (isTarget) await catalog.given()
  return new Validator({
    server: (isTarget ? target : validate) === 'kind' ? 'kind' : 'sandbox',
    isTarget,
    isRequired: isTarget || validate !== 'auto',
    offline,
    kubernetesVersion: options['kubernetes-version'],
    catalog,
    vault,
  })
}
