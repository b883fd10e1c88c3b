import { kindsFor } from '../appliers/kinds.ts'
import { Builder } from '../appliers/kustomization/cache.ts'
import { scopeInGit } from '../fleet/definitions.ts'
import type { Workspace } from '../fleet/workspace.ts'
import type { Revisions } from '../git/revisions.ts'
import { Kustomize } from '../kustomize/run.ts'
import { Walks } from '../kustomize/walks.ts'
import type { Vault } from '../secrets/vault.ts'
import { Network } from '../sources/remote/network.ts'
import { readMappedSources, splitAssignment } from './mapped-sources.ts'
import type { Options } from './options.ts'

export interface Run {
  revisions: Revisions
  options: Options
  vault: Vault
  progress: (message: string) => void
}

export function createWorkspace({ revisions, options, vault, progress }: Run): Workspace {
  // A fleet's files neither count as a mapped directory's nor earn a host the runner's credentials.
  const own = { ...revisions, trees: revisions.ownTrees ?? revisions.trees }
  return {
    revisions,
    vault,
    walks: new Walks(),
    builder: new Builder(new Kustomize(options.offline), vault, (done, started) =>
      progress(`Built ${done} of ${started}`),
    ),
    network: new Network(own, vault, options.offline),
    all: options.all,
    checksImages: options['check-images'],
    offline: options.offline,
    kinds: kindsFor(options.helm),
    isClusterScoped: scopeInGit(revisions),
    server: {
      kubernetesVersion: options['kubernetes-version'],
      apiVersions: options['api-versions'],
    },
    fluxVersion: options['flux-version'],
    variables: new Map(options.var.map(splitAssignment)),
    mappedSources: readMappedSources(options, own),
    artifacts: new Map(),
  }
}
