import { posix } from 'node:path'
import {
  ancestorsOf,
  digestOf,
  FileTree,
  type Gap,
  joinInside,
  memoryFile,
  type TreeFile,
  textOf,
} from '../files/tree.ts'
import { compileGlob, compilePathGlob, escapeRegExp } from '../lib/glob.ts'
import { goRegExp } from '../lib/go-regexp.ts'
import {
  at,
  type Json,
  listAt,
  mapAt,
  mapText,
  mergeDeep,
  textAt,
  textsAt,
  toJsonText,
} from '../manifest/json.ts'
import { parseYaml, YamlError } from '../manifest/yaml.ts'
import { ArchiveError, unpack } from '../net/archive.ts'
import { type Failure, failed } from '../plan/finding.ts'

export type LoadAlias = (alias: string) => Promise<FileTree>

const HAS_GLOB = /[*?[\]]/

function invalid(message: string): Failure {
  return failed('source-invalid', `The ArtifactGenerator fails: ${message}. Fix its copy steps.`)
}

function splitAlias(location: string | undefined): [alias: string, path: string] {
  const [, alias, path] = /^@([^/]+)\/(.*)$/s.exec(location ?? '') ?? []
  if (alias === undefined || path === undefined)
    throw invalid(`${location} is not of the form @alias/path`)
  return [alias, path]
}

/** Files and directories, where `*` and `**` both stay within one segment. */
function glob(tree: FileTree, pattern: string): string[] {
  return joinInside(pattern)
    .split('/')
    .map(compileGlob)
    .reduce(
      (found, matches) =>
        found.flatMap((directory) =>
          tree.children(directory).filter((path) => matches(posix.basename(path))),
        ),
      [''],
    )
}

function expandBraces(pattern: string): string[] {
  const [, before, choices, after] = /^(.*?)\{([^{}]*)\}(.*)$/s.exec(pattern) ?? []
  if (choices === undefined) return [pattern]
  if (pattern.split(',').length > 12) throw invalid(`${pattern} has too many alternatives`)
  return choices.split(',').flatMap((choice) => expandBraces(before + choice + after))
}

/**
 * A pattern may name the whole path, the path below the copied directory or, without a slash, the
 * file's name.
 */
function exclusionTest(step: Json, copiedFrom: string): (path: string) => boolean {
  const matchers = textsAt(step, 'exclude')
    .flatMap(expandBraces)
    .map((pattern) => compilePathGlob(pattern.includes('/') ? pattern.split('/') : ['**', pattern]))
  const fixedDepth = joinInside(copiedFrom)
    .split('/')
    .findIndex((segment) => HAS_GLOB.test(segment))
  return (path) => {
    const segments = path.split('/')
    const below = segments.slice(
      fixedDepth < 0 ? joinInside(copiedFrom).split('/').length : fixedDepth,
    )
    return matchers.some((matches) => matches(segments).length > 0 || matches(below).length > 0)
  }
}

function mergeYaml(existing: TreeFile, added: TreeFile, path: string): TreeFile {
  try {
    const [under, over] = [existing, added].map((file) =>
      mapAt(parseYaml(textOf(file), { lastKeyWins: true })[0]),
    )
    return memoryFile(toJsonText(mergeDeep(under ?? {}, over ?? {})), added.repoPath)
  } catch (error) {
    throw error instanceof YamlError ? invalid(`${path} cannot be merged: ${error.message}`) : error
  }
}

/** Pairs of a path in the source and a path in the artifact, by the rules of `cp`. */
function placements(
  source: FileTree,
  from: string,
  to: string,
  artifact: Map<string, TreeFile>,
): [string, string][] {
  const below = (path: string, target: string): [string, string][] =>
    source.files.has(path)
      ? [[path, target]]
      : source.filesUnder(path).map((file) => [file, joinInside(target, file.slice(path.length))])
  if (HAS_GLOB.test(from)) {
    const stripped = from.endsWith('/**') ? `${from.slice(0, -3)}/` : ''
    return glob(source, from).flatMap((match) =>
      below(
        match,
        joinInside(to, match.startsWith(stripped) ? match.slice(stripped.length) : match),
      ),
    )
  }
  const path = joinInside(from)
  const intoDirectory =
    !source.files.has(path) ||
    to === '' ||
    to.endsWith('/') ||
    [...artifact.keys()].some((file) => file.startsWith(`${joinInside(to)}/`))
  return below(path, intoDirectory ? joinInside(to, posix.basename(path)) : joinInside(to))
}

async function copy(
  step: Json,
  source: FileTree,
  from: string,
  to: string,
  artifact: Map<string, TreeFile>,
): Promise<void> {
  const isExcluded = exclusionTest(step, from)
  const found = placements(source, from, to, artifact)
  if (found.length === 0 && at(step, 'optional') !== true && source.gaps.length === 0)
    throw invalid(`${textAt(step, 'from')} matches no file`)
  const strategy = textAt(step, 'strategy')
  for (const [path, target] of found.filter(([candidate]) => !isExcluded(candidate))) {
    const file = source.files.get(path) as TreeFile
    const existing = artifact.get(target)
    if (strategy !== 'Extract')
      artifact.set(
        target,
        strategy === 'Merge' && existing ? mergeYaml(existing, file, path) : file,
      )
    else if (/\.(tar\.gz|tgz)$/.test(path)) {
      const contents = await unpack(file.read()).catch((error: unknown) => {
        throw error instanceof ArchiveError
          ? invalid(`${path} cannot be extracted, because ${error.message}`)
          : error
      })
      for (const [name, content] of contents)
        artifact.set(joinInside(to, name), memoryFile(content))
    }
  }
}

/** Runs the copy steps of one entry of `spec.artifacts`. */
export async function generateArtifact(definition: Json, load: LoadAlias): Promise<FileTree> {
  const artifact = new Map<string, TreeFile>()
  const gaps: Gap[] = []
  for (const step of listAt(definition, 'copy')) {
    const [alias, from] = splitAlias(textAt(step, 'from'))
    const [, to] = splitAlias(textAt(step, 'to'))
    const source = await load(alias)
    gaps.push(
      ...source.gaps.map((gap) => ({
        ...gap,
        path: joinInside(to),
        id: gap.id + toJsonText(step),
      })),
    )
    await copy(step, source, from, to, artifact)
  }
  // An unread kustomization file could name any of the files that are known.
  return new FileTree(artifact, {
    gaps: gaps.map((gap) => ({ ...gap, id: gap.id + digestOf(artifact) })),
  })
}

/** `{name}` captures one segment, and `*` stays within one. */
function shapeOf(pathPattern: string): ReturnType<typeof goRegExp> {
  const between = pathPattern
    .split(/\{\w+\}/)
    .map((text) => text.split('*').map(escapeRegExp).join('[^/]*'))
  return goRegExp(between.join('([^/]+)'))
}

/**
 * The generator's artifacts. With `pathPattern` they repeat for each matching directory, with
 * `{name}` filled in and the captures as `labels`.
 */
export async function artifactDefinitions(generator: Json, load: LoadAlias): Promise<Json[]> {
  const artifacts = listAt(generator, 'spec', 'artifacts')
  const pathPattern = textAt(generator, 'spec', 'pathPattern')
  if (!pathPattern) return artifacts
  const [alias, pattern] = splitAlias(pathPattern)
  const names = [...pattern.matchAll(/\{(\w+)\}/g)].map((match) => match[0])
  const shape = shapeOf(joinInside(pattern))
  const directories = new Set([...(await load(alias)).files.keys()].flatMap(ancestorsOf))
  return [...directories].flatMap((directory) => {
    const match = shape?.matcher(directory)
    if (!match?.matches()) return []
    const filled = artifacts.map((artifact) =>
      mapText(artifact, (text) =>
        names.reduce(
          (result, name, index) => result.split(name).join(match.group(index + 1) ?? ''),
          text,
        ),
      ),
    )
    const labels = Object.fromEntries(
      names.map((name, index) => [name.slice(1, -1), match.group(index + 1)?.toLowerCase()]),
    )
    return filled.map((artifact) => ({
      ...mapAt(artifact),
      name: textAt(artifact, 'name')?.toLowerCase(),
      labels,
    }))
  })
}
