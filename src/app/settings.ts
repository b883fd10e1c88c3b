import { existsSync, readFileSync, realpathSync, statSync } from 'node:fs'
import { isAbsolute, relative, resolve } from 'node:path'
import { Builder } from '../appliers/kustomization/cache.ts'
import { readDirectory } from '../files/disk.ts'
import { type FileTree, joinInside, memoryFile, type TreeFile, textOf } from '../files/tree.ts'
import type { Workspace } from '../fleet/applier.ts'
import type { Revisions } from '../git/revisions.ts'
import { Kustomize } from '../kustomize/run.ts'
import { bothSides, SIDES, type Sides } from '../lib/sides.ts'
import type { Json } from '../manifest/json.ts'
import { flattenLists, isCrd, isKubeObject, type KubeObject } from '../manifest/object.ts'
import { decodeText, parseYaml, YamlError } from '../manifest/yaml.ts'
import { asFailure, type Finding } from '../plan/finding.ts'
import type { Vault } from '../secrets/vault.ts'
import { Network } from '../sources/remote/network.ts'
import { UserError } from '../system/errors.ts'
import { parseIgnoreFile } from '../targets/ignore-rules.ts'
import type { Options } from './options.ts'
import type { Progress } from './pipeline.ts'

export interface Run {
  revisions: Revisions
  options: Options
  vault: Vault
  progress: Progress
}

function splitAssignment(text: string): [string, string] {
  const index = text.indexOf('=')
  return [text.slice(0, index), text.slice(index + 1)]
}

/** The path inside the repository that an option means, if either revision has it. It may count from there or from the current directory. */
function pathInRepository(typed: string, { git, trees }: Revisions): string | undefined {
  const fromHere = relative(git.directory, existsSync(typed) ? realpathSync(typed) : resolve(typed))
  return [fromHere, typed]
    .filter((path) => !isAbsolute(path) && !/^\.\.(\/|$)/.test(path))
    .map((path) => joinInside(path))
    .find((path) => SIDES.some((side) => trees[side].files.has(path) || trees[side].hasDirectory(path)))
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
    helm: options.helm,
    fluxVersion: options['flux-version'],
    variables: new Map(options.var.map(splitAssignment)),
    mappedSources: new Map(
      options.source.map(splitAssignment).map(([id, directory]) => [id, mappedSource(directory, revisions)]),
    ),
    artifacts: new Map(),
  }
}

/** From the base, so that a pull request cannot hide its own changes. */
export function readIgnoreRules({ revisions, options: { ignore } }: Run): Json[] {
  if (ignore === undefined) return []
  const inside = pathInRepository(ignore, revisions)
  if (inside === undefined && !statSync(ignore, { throwIfNoEntry: false })?.isFile())
    throw new UserError(`The ignore file ${ignore} does not exist. Check the path.`)
  const file = inside === undefined ? memoryFile(readFileSync(ignore)) : revisions.trees.base.files.get(inside)
  return file ? parseIgnoreFile(ignore, textOf(file)) : []
}

function filesAt(location: string, revisions: Revisions): TreeFile[] {
  const manifestsIn = (tree: FileTree): TreeFile[] =>
    [...tree.files].filter(([path]) => /\.(ya?ml|json)$/.test(path)).map(([, file]) => file)
  const inside = pathInRepository(location, revisions)
  const file = inside === undefined ? undefined : revisions.trees.head.files.get(inside)
  if (inside !== undefined) return file ? [file] : manifestsIn(revisions.trees.head.subtree(inside))
  if (!existsSync(location)) throw new UserError(`The definitions ${location} do not exist. Check --crds.`)
  return statSync(location).isFile() ? [memoryFile(readFileSync(location))] : manifestsIn(readDirectory(location))
}

/** The definitions of `--crds`. One that cannot be downloaded is a finding, and its kinds stay unknown. */
export async function readDefinitions(
  { revisions, options }: Run,
  network: Network,
  findings: Finding[],
): Promise<KubeObject[]> {
  const read = async (location: string): Promise<KubeObject[]> => {
    try {
      const texts = /^https?:\/\//.test(location)
        ? [decodeText(await (await network.open(location)).file(location))]
        : filesAt(location, revisions).map(textOf)
      const definitions = flattenLists(texts.flatMap((text) => parseYaml(text, { lastKeyWins: true })))
        .filter(isKubeObject)
        .filter(isCrd)
      if (definitions.length === 0) throw new UserError(`${location} holds no CustomResourceDefinition. Check --crds.`)
      return definitions
    } catch (error) {
      if (error instanceof YamlError)
        throw new UserError(`${location} holds invalid YAML at line ${error.line}: ${error.message}. Check --crds.`)
      findings.push(asFailure(error).finding)
      return []
    }
  }
  return (await Promise.all(options.crds.map(read))).flat()
}
