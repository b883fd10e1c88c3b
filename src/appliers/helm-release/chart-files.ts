import { writeFiles } from '../../files/disk.ts'
import {
  digestOf,
  FileTree,
  memoryFile,
  memoryTree,
  type TreeFile,
  textOf,
} from '../../files/tree.ts'
import { cached, once } from '../../lib/memo.ts'
import { isMap, type Json, mapScalars, toJsonText } from '../../manifest/json.ts'
import { growthOfText, YamlLimitError } from '../../manifest/yaml.ts'
import { ArchiveError, unpack } from '../../net/archive.ts'
import { failed } from '../../plan/finding.ts'
import { newBuildDirectory } from '../../system/temp-dirs.ts'
import { BundledDefinitions } from './bundled-definitions.ts'
import { ChartCalls, isTemplate } from './chart-calls.ts'
import { HELPERS_FILE, pinned, pinnedTpl } from './pinning.ts'
import { type ReplaceToken, rewriteTemplate } from './template-actions.ts'

const SCHEMA = /(^|\/)values\.schema\.json$/
const PACKED_SUBCHART = /(^|\/)charts\/[^/]+\.tgz$/
const PACKING_DEPTH = 10

/**
 * Helm would follow a reference in a schema to any URL or file, so those that leave the schema are
 * dropped.
 */
function selfContained(text: string): string {
  try {
    const schema = JSON.parse(text) as Json
    const embedded = new Set<string | undefined>()
    mapScalars(schema, (value, pointer) => {
      if (pointer.at(-1) === '$id') embedded.add(String(value).split('#')[0])
      return value
    })
    const prune = (value: Json | undefined): Json | undefined => {
      if (Array.isArray(value)) return value.map((item) => prune(item) ?? null)
      if (!isMap(value)) return value
      const isOutward = ([key, target]: [string, Json | undefined]): boolean => {
        if (typeof target !== 'string') return false
        if (key === '$schema') return !/^https?:\/\/json-schema\.org\//.test(target)
        return (
          /^\$(dynamic|recursive)?ref$/i.test(key) &&
          !target.startsWith('#') &&
          !(URL.canParse(target) && embedded.has(target.split('#')[0]))
        )
      }
      return Object.fromEntries(
        Object.entries(value).flatMap((entry) =>
          isOutward(entry) ? [] : [[entry[0], prune(entry[1])]],
        ),
      )
    }
    return toJsonText(prune(schema))
  } catch {
    // Helm refuses it for the same reason, with a better message.
    return '{'
  }
}

/** Packed subcharts are unpacked, so that their schemas and templates are seen too. */
async function unpacked(chart: FileTree, depth = 0): Promise<[string, TreeFile][]> {
  const files: [string, TreeFile][] = []
  for (const [path, file] of chart.files) {
    if (PACKED_SUBCHART.test(path) && depth < PACKING_DEPTH) {
      const contents = [...(await unpack(file.read()))].map(
        ([name, content]) =>
          [path.replace(/\.tgz$/, name.slice(name.indexOf('/'))), content] as const,
      )
      files.push(...(await unpacked(memoryTree(contents), depth + 1)))
    } else files.push([path, isSchema(path) ? memoryFile(selfContained(textOf(file))) : file])
  }
  return files
}

const isSchema = (path: string): boolean => SCHEMA.test(path)

/** How a chart is written out for helm. */
export interface Edition {
  /**
   * The pinned templates and their helpers. Without it, the templates are as the chart has them.
   */
  pinning?: { helpers: string; includesTpl: boolean } | undefined
  withSchemas: boolean
}

export interface PreparedChart {
  /** Equal for equal files. */
  digest: string
  tree: FileTree
  calls: ChartCalls
  definitions: BundledDefinitions
  /** Whether pinning alters any template. */
  hasPinnedCalls: boolean
  /** A directory that holds the edition until the run ends. */
  directoryOf(edition: Edition): string
  /** Equal for editions that are written as equal files, in any run. */
  digestOf(edition: Edition): string
}

/** helm expands the aliases in a chart's values without any limit on their size. */
function checkAliases(files: readonly [string, TreeFile][]): void {
  for (const [path, file] of files) {
    const text = /(^|\/)values\.yaml$/.test(path) ? textOf(file) : ''
    try {
      growthOfText(text)
    } catch (error) {
      if (!(error instanceof YamlLimitError)) throw error
      throw failed('limit-exceeded', `The chart's ${path} is refused: ${error.message}.`, {
        remedy: 'Simplify it.',
      })
    }
  }
}

async function prepare(chart: FileTree, digest: string): Promise<PreparedChart> {
  const files = await unpacked(chart).catch((error: unknown) => {
    if (!(error instanceof ArchiveError)) throw error
    throw failed('helm-failed', `A subchart cannot be unpacked, because ${error.message}.`, {
      remedy: 'Replace it.',
    })
  })
  checkAliases(files)
  const tree = new FileTree(files)
  const rewritten = (replace: ReplaceToken): [string, string][] =>
    files.flatMap(([path, file]): [string, string][] => {
      if (!isTemplate(path)) return []
      const text = file.read().toString()
      const result = rewriteTemplate(text, replace)
      return result === text ? [] : [[path, result]]
    })
  const plain = once(() => rewritten(pinned))
  const withTpl = once(() => rewritten((token) => pinned(token) ?? pinnedTpl(token)))
  const filesOf = ({ pinning, withSchemas }: Edition): Map<string, TreeFile> => {
    const kept = files.filter(([path]) => withSchemas || !isSchema(path))
    if (!pinning) return new Map(kept)
    const templates = pinning.includesTpl ? withTpl() : plain()
    const added = [...templates, [HELPERS_FILE, pinning.helpers] as const]
    return new Map([...kept, ...added.map(([path, text]) => [path, memoryFile(text)] as const)])
  }
  const write = (edition: Edition): string => {
    const directory = newBuildDirectory()
    writeFiles(
      directory,
      [...filesOf(edition)].map(([path, file]) => [path, file.read()]),
    )
    return directory
  }
  const digests = new Map<string, string>()
  const directories = new Map<string, string>()
  return {
    digest,
    tree,
    calls: new ChartCalls(tree),
    definitions: new BundledDefinitions(tree),
    hasPinnedCalls: plain().length > 0,
    directoryOf: (edition) => cached(directories, JSON.stringify(edition), () => write(edition)),
    digestOf: (edition) =>
      cached(digests, JSON.stringify(edition), () => digestOf(filesOf(edition))),
  }
}

/** Many releases share a chart, so each distinct one is read once for all who share `known`. */
export function prepareChart(
  chart: FileTree,
  known = new Map<string, Promise<PreparedChart>>(),
): Promise<PreparedChart> {
  const digest = digestOf(chart.files)
  return cached(known, digest, () => prepare(chart, digest))
}
