import { readableText } from '../files/readable-text.ts'
import type { FileTree } from '../files/tree.ts'
import { featuresOf } from '../kustomize/controller-settings.ts'
import { best, isDefined } from '../lib/collections.ts'
import { once } from '../lib/memo.ts'
import { bothSides, type Sides } from '../lib/sides.ts'
import type { EntryPoint, Installation } from './entry-point.ts'

type PairedEntries = Sides<EntryPoint | undefined>

/** The files in which mise, asdf and aqua pin the programs of a repository. */
const TOOL_FILES = [
  'mise.toml',
  '.mise.toml',
  '.mise/config.toml',
  '.config/mise.toml',
  '.tool-versions',
  'aqua.yaml',
]
/**
 * As in `flux2 = "2.7.5"`, `"aqua:fluxcd/flux2" = "2.7"`, `flux2 2.7.5` and `fluxcd/flux2@v2.7.5`.
 */
const CLI_PIN = /^[^#\n]*?\bflux2["']?[ \t=@]+["']?v?(\d+\.\d+(?:\.\d+)?)/m

const installationOf = (entry: EntryPoint | undefined): Installation | undefined =>
  entry?.flavour === 'flux' ? entry.installation?.() : undefined

function oldest(versions: string[]): string | undefined {
  return best(versions, (version) => {
    const [major = 0, minor = 0] = version.match(/\d+/g)?.map(Number) ?? []
    return -(major * 1000 + minor)
  })
}

/** The oldest Flux that any cluster pins, or else the version of the `flux` command. */
function versionOfFleet(clusters: readonly PairedEntries[], tree: FileTree): string | undefined {
  const pinned = clusters.map(({ base, head }) => installationOf(base ?? head)?.version)
  const ofCli = TOOL_FILES.map((path) => CLI_PIN.exec(readableText(tree.files.get(path)))?.[1])
  const version = oldest(pinned.filter(isDefined)) ?? ofCli.find(isDefined)
  // Findings say when the newest Flux is only assumed, and an estimate would take that away.
  return featuresOf(version).hasFlux29Fields ? undefined : version
}

/**
 * Gives an estimate to each root that shows no version of Flux: what its own base showed, or else
 * what the rest of the repository shows. Estimates come from the base, since the upgrade of one
 * cluster, or of a tool, does not upgrade another cluster.
 */
export function withGuessedVersions<Cluster extends { entries: PairedEntries }>(
  clusters: readonly Cluster[],
  baseTree: FileTree,
): Cluster[] {
  const ofFleet = once(() =>
    versionOfFleet(
      clusters.map(({ entries }) => entries),
      baseTree,
    ),
  )
  const completed = (
    entry: EntryPoint | undefined,
    { base }: PairedEntries,
  ): EntryPoint | undefined => {
    if (entry?.flavour !== 'flux' || !entry.installation) return entry
    const own = entry.installation
    const estimate = (): string | undefined =>
      own().estimate ?? installationOf(base)?.estimate ?? ofFleet()
    return { ...entry, installation: once(() => ({ ...own(), estimate: estimate() })) }
  }
  return clusters.map((cluster) => ({
    ...cluster,
    entries: bothSides((side) => completed(cluster.entries[side], cluster.entries)),
  }))
}
