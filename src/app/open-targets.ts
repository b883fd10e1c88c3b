import { existsSync, readFileSync, statSync } from 'node:fs'
import { readDirectory } from '../files/disk.ts'
import { type FileTree, memoryFile, type TreeFile, textOf } from '../files/tree.ts'
import type { Workspace } from '../fleet/workspace.ts'
import type { Revisions } from '../git/revisions.ts'
import { flattenLists, isCrd, isKubeObject, type KubeObject } from '../manifest/object.ts'
import { decodeText, parseYaml, YamlError } from '../manifest/yaml.ts'
import { asFailure, type Finding } from '../plan/finding.ts'
import type { Cluster } from '../roots/clusters.ts'
import type { Network } from '../sources/remote/network.ts'
import { UserError } from '../system/errors.ts'
import { GIT_TARGETS } from '../targets/git.ts'
import type { Targets } from '../targets/target.ts'
import { pathInRepository } from './repository-path.ts'
import type { Run } from './settings.ts'

function filesAt(location: string, revisions: Revisions): TreeFile[] {
  const manifestsIn = (tree: FileTree): TreeFile[] =>
    [...tree.files].filter(([path]) => /\.(ya?ml|json)$/.test(path)).map(([, file]) => file)
  const inside = pathInRepository(location, revisions)
  const file = inside === undefined ? undefined : revisions.trees.head.files.get(inside)
  if (inside !== undefined) return file ? [file] : manifestsIn(revisions.trees.head.subtree(inside))
  if (!existsSync(location))
    throw new UserError(`The definitions ${location} do not exist. Check --crds.`)
  return statSync(location).isFile()
    ? [memoryFile(readFileSync(location))]
    : manifestsIn(readDirectory(location))
}

/** The definitions of `--crds`. One that cannot be downloaded is a finding, and its kinds stay unknown. */
async function readDefinitions(
  { revisions, options }: Run,
  network: Network,
  findings: Finding[],
): Promise<KubeObject[]> {
  const read = async (location: string): Promise<KubeObject[]> => {
    try {
      const texts = /^https?:\/\//.test(location)
        ? [decodeText(await (await network.open(location)).file(location))]
        : filesAt(location, revisions).map(textOf)
      const definitions = flattenLists(
        texts.flatMap((text) => parseYaml(text, { lastKeyWins: true })),
      )
        .filter(isKubeObject)
        .filter(isCrd)
      if (definitions.length === 0)
        throw new UserError(`${location} holds no CustomResourceDefinition. Check --crds.`)
      return definitions
    } catch (error) {
      if (error instanceof YamlError)
        throw new UserError(
          `${location} holds invalid YAML at line ${error.line}: ${error.message}. Check --crds.`,
        )
      findings.push(asFailure(error).finding)
      return []
    }
  }
  return (await Promise.all(options.crds.map(read))).flat()
}

export async function openTargets(
  run: Run,
  { network }: Workspace,
  clusters: Cluster[],
): Promise<{ targets: Targets; findings: Finding[] }> {
  const { options, vault } = run
  const findings: Finding[] = []
  if (options.target === 'git') return { targets: GIT_TARGETS, findings }
  if (options.target === 'cluster') {
    const { LiveTargets } = await import('../targets/live/contexts.ts')
    return {
      targets: new LiveTargets({
        kubeconfig: options.kubeconfig,
        contexts: options.context,
        clusters,
        vault,
      }),
      findings,
    }
  }
  const { throwawayTargets } = await import('../targets/throwaway/targets.ts')
  const settings = { offline: options.offline, kubernetesVersion: options['kubernetes-version'] }
  return {
    targets: throwawayTargets(
      options.target,
      settings,
      await readDefinitions(run, network, findings),
    ),
    findings,
  }
}
