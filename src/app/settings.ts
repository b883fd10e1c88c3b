import { kindsFor } from '../appliers/kinds.ts'
import { Builder } from '../appliers/kustomization/cache.ts'
import { readDirectory } from '../files/disk.ts'
import type { FileTree } from '../files/tree.ts'
import { scopeInGit } from '../fleet/definitions.ts'
import type { Workspace } from '../fleet/workspace.ts'
import type { Revisions } from '../git/revisions.ts'
import { Kustomize } from '../kustomize/run.ts'
import { bothSides, type Sides } from '../lib/sides.ts'
import type { Vault } from '../secrets/vault.ts'
import { Network } from '../sources/remote/network.ts'
import type { Options } from './options.ts'
import { pathInRepository } from './repository-path.ts'

export interface Run {
  revisions: Revisions
  options: Options
  vault: Vault
  progress: (message: string) => void
}

function splitAssignment(text: string): [string, string] {
  const index = text.indexOf('=')
  return [text.slice(0, index), text.slice(index + 1)]
}

function mappedSource(directory: string, revisions: Revisions): Sides<FileTree> {
  const inside = pathInRepository(directory, revisions)
  if (inside !== undefined) return bothSides((side) => revisions.trees[side].subtree(inside))
  const outside = readDirectory(directory)
  return { base: outside, head: outside }
}

export function createWorkspace({ revisions, options, vault, progress }: Run): Workspace {
  return {
    revisions,
    vault,
    builder: new Builder(new Kustomize(options.offline), vault, (done, started) =>
      progress(`Built ${done} of ${started}`),
    ),
    network: new Network(revisions, vault, options.offline),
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
    mappedSources: new Map(
      options.source
        .map(splitAssignment)
        .map(([id, directory]) => [id, mappedSource(directory, revisions)]),
    ),
    artifacts: new Map(),
  }
}
