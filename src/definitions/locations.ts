import { existsSync, readFileSync, statSync } from 'node:fs'
import { readDirectory } from '../files/disk.ts'
import { type FileTree, memoryFile, type TreeFile, textOf } from '../files/tree.ts'
import type { Json } from '../manifest/json.ts'
import { flattenLists, isCrd, isKubeObject, type KubeObject } from '../manifest/object.ts'
import { decodeText, parseYaml, YamlError } from '../manifest/yaml.ts'
import { asFailure, type Finding } from '../plan/finding.ts'
import type { Network } from '../sources/remote/network.ts'
import { UserError } from '../system/errors.ts'

/** Where the locations of `--crds` and `--schemas` are looked up. */
export interface LocationContext {
  network: Network
  head: FileTree
  /** The path inside the repository that a location means, if the repository has that path. */
  pathInRepository(location: string): string | undefined
}

const isUrl = (location: string): boolean => /^https?:\/\//.test(location)

const manifestsIn = (tree: FileTree): TreeFile[] =>
  [...tree.files].filter(([path]) => /\.(ya?ml|json)$/.test(path)).map(([, file]) => file)

function filesAt(location: string, context: LocationContext): TreeFile[] | undefined {
  const inside = context.pathInRepository(location)
  if (inside !== undefined) {
    const file = context.head.files.get(inside)
    return file ? [file] : manifestsIn(context.head.subtree(inside))
  }
  if (!existsSync(location)) return undefined
  return statSync(location).isFile()
    ? [memoryFile(readFileSync(location))]
    : manifestsIn(readDirectory(location))
}

/** The documents at a URL, a file or a directory. Undefined for a path that does not exist. */
export async function documentsAt(
  location: string,
  option: string,
  context: LocationContext,
): Promise<Json[] | undefined> {
  const texts = isUrl(location)
    ? [decodeText(await (await context.network.open(location)).file(location))]
    : filesAt(location, context)?.map(textOf)
  try {
    return texts?.flatMap((text) => parseYaml(text, { lastKeyWins: true }))
  } catch (error) {
    if (!(error instanceof YamlError)) throw error
    throw new UserError(
      `${location} holds invalid YAML at line ${error.line}: ${error.message}. Check ${option}.`,
    )
  }
}

/** The definitions of `--crds`. A failed download is a finding, and leaves its kinds unknown. */
export async function readCrds(
  locations: readonly string[],
  context: LocationContext,
  findings: Finding[],
): Promise<KubeObject[]> {
  const read = async (location: string): Promise<KubeObject[]> => {
    const documents = await documentsAt(location, '--crds', context)
    if (!documents) throw new UserError(`The definitions ${location} do not exist. Check --crds.`)
    const definitions = flattenLists(documents).filter(isKubeObject).filter(isCrd)
    if (definitions.length > 0) return definitions
    throw new UserError(`${location} holds no CustomResourceDefinition. Check --crds.`)
  }
  const orNothing = (error: unknown): KubeObject[] => {
    findings.push(asFailure(error).finding)
    return []
  }
  return (await Promise.all(locations.map((location) => read(location).catch(orNothing)))).flat()
}
