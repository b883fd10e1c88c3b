import type { FileTree, Gap, TreeFile } from '../files/tree.ts'
import type { Json, JsonMap } from '../manifest/json.ts'
import type { Failure } from '../plan/finding.ts'

export type Role = 'kustomization' | 'resource' | 'patch' | 'secret-data' | 'other'

export interface InputFile {
  id: string
  role: Role
  /** Absent for a kustomization that Flux generates. */
  file: TreeFile | undefined
  /** What kustomize gets in place of the file's own content. */
  rewritten?: string | undefined
}

export interface Patch {
  text: string
  /** The text as parsed, or nothing if it does not parse. */
  documents(): Json[]
  target: Json | undefined
  /** Such as `allowNameChange`. */
  options: Json | undefined
}

/** What a build does, as far as its files tell without running it. */
export interface Traits {
  patches: Patch[]
  replacements: Json[]
  generated: { kind: string; name: string }[]
  addsAffixes: boolean
  usesPlugins: boolean
  setsOpenApi: boolean
  decryptsFiles: boolean
  /** The entries of kustomize's `vars`. */
  vars: Json[]
  /** The workspace paths of the files that generators read as `KEY=value` lines. */
  envFiles: string[]
  /** The workspace paths of the files under `configurations`. */
  configurations: string[]
  /** Keys from a Secret's env files and literals that are probably pieces of a value. */
  strayKeys: string[]
}

/** Everything that one build reads. */
export interface Inputs {
  /** Equal for builds that give equal output. */
  key: string
  generator: 'kustomize' | 'nmanifest'
  /** By their path in the build's workspace. */
  files: Map<string, InputFile>
  /** The workspace directory that is built, and the kustomization in it. */
  root: string
  kustomization: JsonMap
  traits: Traits
  /** Parts of the source that the build would read, and that were not fetched. */
  gaps: Gap[]
  /** The remote bases that were left out, each with the reason if it was tried. */
  missingRemotes: Map<string, Failure | undefined>
  /** The first reason why the build cannot work. */
  failure: Failure | undefined
}

/** A fetched remote base: a tree, and the file or directory in it that the entry names. */
export type Remotes = ReadonlyMap<string, { tree: FileTree; path: string } | Failure>

export const SOURCE_MOUNT = 'source'

export function emptyInputs(generator: Inputs['generator'], key = '', failure?: Failure): Inputs {
  const traits = {
    patches: [],
    replacements: [],
    generated: [],
    addsAffixes: false,
    usesPlugins: false,
    setsOpenApi: false,
    decryptsFiles: false,
    vars: [],
    envFiles: [],
    configurations: [],
    strayKeys: [],
  }
  return {
    key,
    generator,
    files: new Map(),
    root: SOURCE_MOUNT,
    kustomization: {},
    traits,
    gaps: [],
    missingRemotes: new Map(),
    failure,
  }
}

export function isPartial(inputs: Inputs): boolean {
  return inputs.gaps.length + inputs.missingRemotes.size > 0
}

/** A workspace path as the author knows it. */
export function displayPath(inputs: Inputs, path: string): string {
  return inputs.files.get(path)?.file?.repoPath ?? path.slice(path.indexOf('/') + 1)
}
